//! Delays between retries.

use std::time::Duration;

/// Exponential backoff, jittered so that a fleet that failed together does not retry together.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// A backoff whose delays double from `first` up to `max`.
    pub fn new(first: Duration, max: Duration) -> Self {
        Self { first, max, ceiling: first.min(max) }
    }

    /// The next delay: between half of the present ceiling and all of it.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.ceiling.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.ceiling = self.ceiling.saturating_mul(2).min(self.max);
        delay
    }

    /// The next delay on top of what a server asked for, which it gives to all its clients alike.
    pub fn next_delay_after(&mut self, retry_after: Option<Duration>) -> Duration {
        self.next_delay().saturating_add(retry_after.unwrap_or_default())
    }

    /// Starts again from the first delay.
    pub fn reset(&mut self) {
        self.ceiling = self.first.min(self.max);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit_and_start_again_after_a_reset() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        for ceilings in [&[1, 2, 4, 5, 5][..], &[1, 2]] {
            for &ceiling in ceilings {
                let ceiling = Duration::from_secs(ceiling);
                assert!((ceiling / 2..=ceiling).contains(&backoff.next_delay()));
            }
            backoff.reset();
        }
    }

    #[test]
    fn clients_told_the_same_retry_after_wait_that_long_and_spread_out() {
        let asked = Duration::from_secs(3);
        let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        let delays: std::collections::BTreeSet<_> =
            (0..100).map(|_| backoff.clone().next_delay_after(Some(asked))).collect();
        assert!(delays.len() > 90);
        assert!(delays.iter().all(|delay| *delay >= asked));
    }
}

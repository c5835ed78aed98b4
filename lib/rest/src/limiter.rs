//! A client-side limit on the rate of requests or retries.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::lock;
use tokio::time::{Instant, sleep_until};

/// A token bucket, shared by its clones. The default limits nothing.
#[derive(Clone, Debug, Default)]
pub struct Limiter {
    interval: Duration,
    burst: u32,
    /// When all tokens taken so far will have been replaced.
    full_at: Arc<Mutex<Option<Instant>>>,
}

impl Limiter {
    /// A rate of 0 is no limit.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval = Duration::try_from_secs_f64(per_second.recip()).unwrap_or_default();
        Self { interval, burst, full_at: Arc::default() }
    }

    /// Takes a token, and tells when it may be used.
    pub fn reserve(&self, now: Instant) -> Instant {
        let mut full_at = lock(&self.full_at);
        let later = full_at.map_or(now, |at| at.max(now)) + self.interval;
        *full_at = Some(later);
        now + (later - now).saturating_sub(self.interval * self.burst)
    }

    /// Takes a token, and waits until it may be used.
    pub async fn wait(&self) {
        let now = Instant::now();
        let turn = self.reserve(now);
        if turn > now {
            sleep_until(turn).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_the_rest_is_spaced_and_idleness_earns_one_burst() {
        let (limiter, start) = (Limiter::new(4.0, 2), Instant::now());
        for now in [start, start + Duration::from_secs(60)] {
            let waits = [(); 4].map(|()| (limiter.clone().reserve(now) - now).as_millis());
            assert_eq!(waits, [0, 0, 250, 500]);
        }
        let off = Limiter::new(0.0, 1);
        assert!((0..100).all(|_| off.reserve(start) == start));
    }
}

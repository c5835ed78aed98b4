//! A client-side limit on the rate of requests or retries.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::lock;
use tokio::time::{Instant, sleep_until};

/// A token bucket, shared by its clones. The default limits nothing.
#[derive(Clone, Debug, Default)]
pub struct Limiter(Option<Arc<Bucket>>);

#[derive(Debug)]
struct Bucket {
    interval: Duration,
    burst: u32,
    /// When all tokens taken so far will have been replaced.
    full_at: Mutex<Instant>,
}

impl Limiter {
    /// A rate of 0 is no limit.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval = Duration::try_from_secs_f64(per_second.recip()).ok();
        let full_at = Mutex::new(Instant::now());
        Self(interval.map(|interval| Arc::new(Bucket { interval, burst, full_at })))
    }

    /// Takes a token, and tells when it may be used.
    pub fn reserve(&self, now: Instant) -> Instant {
        let Some(bucket) = &self.0 else { return now };
        let mut full_at = lock(&bucket.full_at);
        *full_at = full_at.max(now) + bucket.interval;
        now + (*full_at - now).saturating_sub(bucket.interval * bucket.burst)
    }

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

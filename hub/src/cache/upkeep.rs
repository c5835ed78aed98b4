//! What the cache does by the clock.

use std::time::Duration;

use tokio::time::sleep;

use super::Cache;

const TRIM_EVERY: Duration = Duration::from_secs(5);
/// A bookmark comes every minute. Losing some to a power cut costs less than writing each.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(600);

impl Cache {
    pub(super) async fn upkeep(&self) {
        let checkpoint = || self.views.all().iter().for_each(|view| self.checkpoint(view));
        let trims = async {
            loop {
                sleep(TRIM_EVERY).await;
                self.views.trim();
                self.runs.trim();
                self.catalog.trim();
                self.accepted.trim(self.settings.access_check_every);
            }
        };
        let checkpoints = async {
            loop {
                sleep(CHECKPOINT_EVERY).await;
                checkpoint();
            }
        };
        let repairs = async {
            let mut losses = self.catalog.store.losses();
            while losses.changed().await.is_ok() {
                self.catalog.reread().await;
                checkpoint();
            }
        };
        let sweeps = async {
            let mut awaited = Default::default();
            loop {
                sleep(self.settings.gc_every.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                self.online().await;
                self.sweep(&mut awaited).await;
            }
        };
        tokio::join!(trims, checkpoints, repairs, sweeps);
    }
}

//! Shows on each mirror pod, in `PodImageReady`, how far the pull for its upgrade has come.

use std::collections::BTreeMap;

use bothy_api::daemon_set::IMAGE_READY;
use bothy_static_pods::Engine;
use tokio::time::Instant;

use super::{Pacing, Upgrades, decide, status};

impl Upgrades {
    pub(super) async fn mark_mirrors(&self, engine: &Engine) {
        let (mut changes, mut pacing) = (self.changes(engine), Pacing::default());
        // By UID, for as long as the view lags behind.
        let mut written = BTreeMap::new();
        loop {
            let (began, seen) = (Instant::now(), self.seen.borrow().clone());
            written.retain(|uid, _| seen.mirrors.values().any(|pod| pod.uid == *uid));
            for (set, pod) in seen.mirrors.iter().filter(|_| seen.live_node().is_some()) {
                let (status, offered) = (status(engine, set), self.note(set).offered);
                let wanted = status.as_ref().and_then(|status| {
                    let hash = decide::pending(seen.order(set), offered.as_deref(), status)?;
                    decide::images(hash, status)
                });
                if pod.images == wanted {
                    written.remove(&pod.uid);
                } else if written.get(&pod.uid) != Some(&wanted) && pacing.is_ready() {
                    let outcome = self.set_condition(pod, IMAGE_READY, wanted.as_ref()).await;
                    pacing.note(&outcome);
                    match outcome {
                        Ok(()) => drop(written.insert(pod.uid.clone(), wanted)),
                        Err(trouble) => {
                            tracing::debug!(%set, "cannot write {IMAGE_READY}: {trouble}")
                        }
                    }
                }
            }
            changes.next(pacing.not_before.filter(|time| *time > began)).await;
        }
    }
}

//! What the cache does by the clock.

use std::time::Duration;

use bothy_link::Pace;
use tokio::time::sleep;

use super::{About, Cache, Verdict, answers::Subject};
use crate::{
    request::Representation,
    upstream::{self, Failure},
};

const TRIM_EVERY: Duration = Duration::from_secs(5);
/// A bookmark comes every minute. Losing some to a power cut costs less than writing each.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(600);
const SWEEP_GAP: Duration = Duration::from_millis(100);

impl Cache {
    pub(super) async fn upkeep(&self) {
        let checkpoint = || self.views.all().iter().for_each(|view| self.checkpoint(view));
        let trims = async {
            loop {
                sleep(TRIM_EVERY).await;
                self.views.trim();
                self.runs.trim();
                self.catalog.trim();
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
            loop {
                sleep(self.settings.gc_every.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                self.online().await;
                self.sweep().await;
            }
        };
        tokio::join!(trims, checkpoints, repairs, sweeps);
    }

    /// Removes what upstream would no longer give the node, such as the Secrets of departed pods.
    async fn sweep(&self) {
        let subjects = self.catalog.find("", |name, header| {
            let subject = match &header.about {
                About::View(saved) => {
                    Some(Subject { uri: saved.key.uri("limit=1"), uid: String::new() })
                }
                About::Answer(recorded) if recorded.verdict() == Verdict::Denied => None,
                About::Answer(recorded) => recorded.subject.clone(),
            };
            Some((name.to_owned(), header.tick, subject))
        });
        for (name, tick, subject) in subjects {
            let gone = match subject {
                _ if name.split(' ').nth(1) != Some(&self.identity) => self.link.is_up(),
                Some(subject) if self.views.get(&name).is_none() => {
                    sleep(SWEEP_GAP).await;
                    match self.still_stands(&subject).await {
                        Ok(stands) => !stands,
                        Err(Failure::Link(_)) => return,
                        Err(failure) => matches!(failure.code(), Some(403 | 404)),
                    }
                }
                _ => false,
            };
            if gone && self.catalog.header(&name).is_some_and(|header| header.tick == tick) {
                tracing::debug!(name, "removing from the cache what upstream no longer gives");
                self.catalog.remove(&name);
            }
        }
    }

    async fn still_stands(&self, Subject { uri, uid }: &Subject) -> Result<bool, Failure> {
        if !uid.is_empty() {
            return Ok(upstream::uid(&self.link, uri).await? == *uid);
        }
        let accept = Representation::METADATA.header(uri.contains('?'));
        upstream::get(&self.link, uri, &accept, Pace::Prompt).await.map(|_| true)
    }
}

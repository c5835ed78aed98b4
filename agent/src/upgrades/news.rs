//! Tells what has become of static pods, in Events on the Node and in metrics.

use bothy_daemon::lock;
use bothy_link::Timestamp;
use bothy_static_pods::{Engine, Failure, Phase, Reason, Status};
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use serde_json::json;

use super::{Upgrades, decide::shortened};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    Changed,
    UpgradeFailed,
    RolledBack,
    Restored,
}

#[derive(Default)]
pub struct Metrics {
    pending: Gauge,
    changes: Counter,
    failures: Counter,
    repairs: Counter,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (it, pods) = (Self::default(), registry.sub_registry_with_prefix("bothy_static_pod"));
        pods.register("pending", "Releases that wait to be confirmed", it.pending.clone());
        pods.register("changes", "Releases that have come into place", it.changes.clone());
        pods.register("failures", "Releases that have failed", it.failures.clone());
        pods.register("repairs", "Manifests restored after a change by hand", it.repairs.clone());
        it
    }
}

pub fn between(before: &Status, now: &Status) -> Vec<(News, String)> {
    let name =
        |hash: &str| if hash.is_empty() { "one with no hash".into() } else { hash.to_owned() };
    let mut news = Vec::new();
    // A rollback may add to the message.
    let is_known = |new: &Failure| {
        let old = before.failure(&new.hash);
        old.is_some_and(|old| (old.reason, &old.retry) == (new.reason, &new.retry))
    };
    for failure in now.failures.iter().filter(|it| !is_known(it)) {
        let Failure { hash, reason, message, .. } = failure;
        let kind =
            if *reason == Reason::RolledBack { News::RolledBack } else { News::UpgradeFailed };
        news.push((kind, format!("release {hash}: {reason:?}: {message}")));
    }
    if now.hash != before.hash {
        let (old, new) = (name(&before.hash), name(&now.hash));
        news.push((News::Changed, format!("the release is {new}, in place of {old}")));
    }
    if now.repairs > before.repairs {
        news.push((News::Restored, now.last_repair.clone()));
    }
    news
}

impl Upgrades {
    pub(super) async fn tell_news(&self, engine: &Engine) {
        let (mut statuses, metrics) = (engine.statuses(), &self.metrics);
        let mut before = statuses.borrow().clone();
        loop {
            let now = statuses.borrow_and_update().clone();
            let waiting = now.values().filter(|it| {
                !it.confirmed && matches!(it.phase, Phase::Offered | Phase::Pulling | Phase::Staged)
            });
            metrics.pending.set(waiting.count().try_into().unwrap_or(i64::MAX));
            for (set, status) in &now {
                let first = Status { hash: status.hash.clone(), ..Status::default() };
                let old = before.get(set).unwrap_or(&first);
                metrics.repairs.inc_by(status.repairs.saturating_sub(old.repairs).into());
                if old.hash != status.hash {
                    // What was offered is overtaken, unless it is what was rolled back.
                    let left = status.failure(&old.hash).map_or(&status.hash, |left| &left.hash);
                    lock(&self.notes).entry(set.clone()).or_default().offered = Some(left.clone());
                }
                for (news, words) in between(old, status) {
                    metrics.changes.inc_by((news == News::Changed).into());
                    metrics.failures.inc_by((news == News::UpgradeFailed).into());
                    self.record(news, &format!("Static pod {set}: {words}"));
                }
            }
            before = now;
            if statuses.changed().await.is_err() {
                return;
            }
        }
    }

    fn record(&self, news: News, message: &str) {
        let (node, now) = (&self.settings.node_name, Timestamp::now());
        let stem = node.split('.').next().unwrap_or_default();
        let warns = matches!(news, News::UpgradeFailed | News::Restored);
        let event = json!({
            "metadata": {"name": format!("{stem}.{:x}", now.as_nanosecond())},
            // The UID under which kubelet files its own, and `kubectl describe` looks.
            "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
            "type": if warns { "Warning" } else { "Normal" },
            "reason": format!("StaticPod{news:?}"),
            "message": shortened(message),
            "source": {"component": "bothy-agent", "host": node},
            "firstTimestamp": now.to_string(),
            "lastTimestamp": now.to_string(),
            "count": 1,
        });
        if !self.own.record("default", event.to_string().into()) {
            tracing::warn!(message, "the queue of Events is full");
        }
    }
}

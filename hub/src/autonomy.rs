//! Keeps the Node's `Autonomy` condition, which says whether the cache could carry a reboot.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bothy_api::autonomy::{Autonomy, CONDITION, EDGE_WORKER, SIGNATURE};
use bothy_daemon::Backoff;
use bothy_link::Timestamp;
use bothy_wire::{Field, Message};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    cache::Cache,
    filter::fields::{ANNOTATIONS, LABELS},
    proxy::needs::{self, Need},
    request::{Proof, Resource, Version},
    upstream,
    view::{Phase, View, ViewKey},
};

const CHECK_EVERY: Duration = Duration::from_secs(5);
/// A fault that is gone within this many checks is not worth two writes.
const PATIENCE: u32 = 3;
const MAX_RETRY: Duration = Duration::from_secs(600);

/// A condition's status, reason and message. The first two are as YurtHub has them.
type Condition = [String; 3];

fn condition(autonomous: bool, lack: Option<&str>) -> Condition {
    let (status, reason) = match (autonomous, lack) {
        (false, _) => ("False", "autonomy disabled"),
        (true, None) => ("True", "autonomy enabled successfully"),
        (true, Some(_)) => ("Unknown", "cache failed"),
    };
    let binding = if autonomous { "" } else { "the node is not marked as autonomous; " };
    let cache = lack.map_or("the cache could carry a reboot".into(), |lack| {
        format!("the cache could not carry a reboot: {lack}")
    });
    [status.into(), reason.into(), format!("{SIGNATURE}{binding}{cache}")]
}

fn present(node: &Message) -> Option<Condition> {
    let conditions = node.each(&[Field("status", 3), Field("conditions", 4)]);
    let ours = conditions.iter().find(|it| it.text(&[Field("type", 1)]) == CONDITION)?;
    let fields = [Field("status", 2), Field("reason", 5), Field("message", 6)];
    Some(fields.map(|field| ours.text(&[field]).into()))
}

pub(crate) fn is_autonomous(node: &Message) -> bool {
    matches!(Autonomy::of(|name| node.entry(ANNOTATIONS, name)), Ok(Some(_)))
        && node.entry(LABELS, EDGE_WORKER).is_none_or(|edge| edge != "false")
}

/// What the running pods need, worked out anew only when they change.
#[derive(Default)]
struct Needs {
    since: u64,
    all: BTreeSet<Need>,
}

impl Needs {
    /// What an offline boot would miss.
    fn lack(&mut self, cache: &Cache) -> Option<String> {
        if !cache.catalog.keeps {
            return Some("a cloud node keeps none".into());
        }
        if cache.catalog.store.behind() {
            return Some("it cannot be written to disk".into());
        }
        let holds = |prefix: String| {
            let names = cache.catalog.find(&prefix, |name, _| Some(name.to_owned()));
            names.iter().any(|name| cache.catalog.holds(name))
        };
        let services = ViewKey::family(&cache.identity, &Resource::core("services", "", ""));
        for (what, prefix) in [
            ("the Node", cache.own_node().query_name()),
            ("the node's pods", cache.node_pods().query_name()),
            ("Services", services),
        ] {
            if !holds(prefix) {
                return Some(format!("it lacks {what}"));
            }
        }
        let pods = cache.views.get(&cache.node_pods().name());
        let since = pods.and_then(|pods| Some(pods.state().replica.as_ref()?.unchanged_since));
        if let Some(since) = since.filter(|since| *since != self.since)
            && let Some(all) = needs::of_node(cache)
        {
            *self = Self { since, all };
        }
        let (uri, _) = self.all.iter().find(|need| !needs::is_met(cache, need))?;
        Some(format!("it lacks {}", uri.trim_end_matches("&resourceVersion=0")))
    }
}

pub(crate) async fn report(cache: Arc<Cache>) {
    // A hub that no kubelet uses has nothing to say of the node, and would watch it for nothing.
    let mut opened = cache.views.openings();
    let key = loop {
        let query = cache.own_node().query_name();
        let views = cache.views.all();
        let mut whole = views.iter().filter(|view| !view.key.representation.metadata);
        if let Some(view) = whole.find(|view| view.name.starts_with(&query)) {
            break view.key.clone();
        }
        drop(views);
        let _ = opened.changed().await;
    };
    let mut backoff = Backoff::new(CHECK_EVERY, MAX_RETRY);
    loop {
        if let Some(view) = cache.lease(key.clone(), Proof::Node, Version::Any, true) {
            view.ended.run_until_cancelled(keep(&cache, &view)).await;
        }
        sleep(backoff.next_delay()).await;
    }
}

async fn keep(cache: &Cache, view: &View) {
    let (mut changes, mut needs, mut faults) = (view.changes(), Needs::default(), 0);
    let mut backoff = Backoff::new(CHECK_EVERY, MAX_RETRY);
    let path = Resource::core("nodes", "", &cache.settings.node_name).path() + "/status";
    loop {
        let checked = timeout(CHECK_EVERY, changes.changed()).await.is_err();
        let Some(node) = live_node(view) else { continue };
        let (lack, present) = (needs.lack(cache), present(&node));
        faults = if lack.is_some() { faults + u32::from(checked) } else { 0 };
        let wanted = condition(is_autonomous(&node), lack.as_deref());
        let ours = present.as_ref().is_some_and(|[.., message]| message.starts_with(SIGNATURE));
        if present.as_ref() == Some(&wanted) || ours && lack.is_some() && faults < PATIENCE {
            continue;
        }
        // What was cached in the last second has yet to reach the disk.
        if lack.is_none()
            && !matches!(timeout(CHECK_EVERY, cache.catalog.store.flush()).await, Ok(Ok(())))
        {
            continue;
        }
        let ([status, reason, message], now) = (&wanted, Timestamp::now().to_string());
        let mut patch = json!({
            "type": CONDITION, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": now,
        });
        if present.is_none_or(|[was, ..]| was != *status) {
            patch["lastTransitionTime"] = now.into();
        }
        let patch = json!({"status": {"conditions": [patch]}});
        let pause = match upstream::patch(&cache.link, &path, &patch).await {
            Ok(()) => {
                backoff.reset();
                CHECK_EVERY
            }
            Err(failure) => {
                if failure.is_verdict() {
                    tracing::warn!(%failure, "cannot write the node's {CONDITION} condition");
                }
                backoff.next_delay_after(failure.retry_after())
            }
        };
        // Also after a success, should another hub under the same name write the opposite.
        sleep(pause).await;
    }
}

fn live_node(view: &View) -> Option<Message> {
    let state = view.state();
    let replica = state.replica.as_ref().filter(|_| state.phase == Phase::Live)?;
    Some(Message::new(replica.shape.encoding, replica.items.values().next()?.clone()))
}

#[cfg(test)]
mod tests {
    use bothy_api::autonomy::{BINDING, DURATION};
    use bothy_wire::Encoding;

    use super::*;

    #[test]
    fn the_condition_is_true_only_for_an_autonomous_node_whose_cache_lacks_nothing() {
        for (metadata, lack, status) in [
            (json!({}), None, "False"),
            (json!({"annotations": {BINDING: "true"}}), None, "True"),
            (json!({"annotations": {DURATION: "1h"}}), Some("it lacks x"), "Unknown"),
            (json!({"annotations": {DURATION: "soon"}}), None, "False"),
            (
                json!({"annotations": {BINDING: "true"}, "labels": {EDGE_WORKER: "false"}}),
                None,
                "False",
            ),
        ] {
            let node = json!({"metadata": metadata}).to_string();
            let node = Message::new(Encoding::Json, node.into());
            let [found, _, message] = condition(is_autonomous(&node), lack);
            assert_eq!(found, status, "{metadata}");
            assert_eq!(message.ends_with("could carry a reboot"), lack.is_none(), "{message}");
        }
    }
}

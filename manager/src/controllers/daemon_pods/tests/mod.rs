mod ota;
mod properties;
mod reading;
mod rolling;

use std::{sync::Arc, time::Duration};

use bothy_api::daemon_set::{Phase, Record, message};
use bothy_api::{heartbeat, node_pool::Taint};
use k8s_openapi::jiff::Timestamp;
use serde_json::{from_value, json};

use super::{
    placement::Fit,
    set::DaemonSet,
    spot::{Goal, Spot, Wait},
};
use crate::cache::{Node, Pod, daemon_pod::Condition};

/// When pods were made, and turned Ready.
const START: i64 = 1_000_000;

fn daemon_set() -> DaemonSet {
    let health_timeout = Duration::from_mins(2);
    DaemonSet { uid: "set".into(), health_timeout, ..Default::default() }
}

fn goal<'a>(set: &'a DaemonSet, hash: &'a str) -> Goal<'a> {
    Goal { set, hash, can_pull: true }
}

/// Its Ready condition has had this status since so many seconds after [`START`].
fn node(name: &str, status: &str, since: i64) -> Arc<Node> {
    let since = Timestamp::from_second(START + since).unwrap().to_string();
    let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": since});
    let node = json!({"metadata": {"name": name}, "status": {"conditions": [ready]}});
    Arc::new(from_value(node).unwrap())
}

fn condition(holds: bool, reason: &str, message: String) -> Option<Condition> {
    let status = if holds { "True" } else { "False" }.into();
    Some(Condition { status, reason: reason.into(), message, ..Default::default() })
}

/// From its revision, and after dots whatever sets it apart from a Ready pod.
fn pod(words: &str) -> Pod {
    let mut words = words.split('.');
    let mut pod = Pod { is_ready: true, ..Default::default() };
    let it = &mut pod.daemon;
    it.hash = words.next().unwrap().into();
    (it.created, it.ready_since, it.containers_are_ready) = (START, START, true);
    for word in words {
        if ["unready", "crashing", "creating", "gated"].contains(&word) {
            (pod.is_ready, it.containers_are_ready) = (false, false);
        }
        match word {
            "unready" | "steady" => {}
            "marked" => pod.is_ready = false,
            "stopping" => pod.is_terminating = true,
            "replaced" => (pod.is_terminating, it.successor) = (true, "new".into()),
            "crashing" => (it.exits, it.trouble) = (3, "code 3".into()),
            "creating" => it.is_creating = true,
            "gated" => it.is_gated = true,
            "asked" => it.image = condition(false, "", message("new")),
            "pulled" => it.image = condition(true, "PullImageSuccess", message("new")),
            "unpulled" => it.image = condition(false, "PullImageFail", message("new") + ": gone"),
            "Upgrade" | "Rollback" | "Other" => it.request = condition(true, word, message("new")),
            _ => panic!("{word}"),
        }
    }
    pod
}

/// From its pods, and words for whatever sets it apart from a Ready node that is to have one.
fn spot(words: &str) -> Spot {
    let (node, is_steady) = (self::node("n", "True", 0), words.contains(".steady"));
    let mut spot = Spot { node, fit: Fit::Wanted, pods: Vec::new(), record: None, is_steady };
    for word in words.split_whitespace() {
        match word {
            "lost" => spot.node = self::node("n", "Unknown", 60),
            "lost-before" => spot.node = self::node("n", "Unknown", -60),
            "lost-later" => spot.node = self::node("n", "Unknown", 3600),
            "vouched" | "vouched-later" => {
                let since = START + if word == "vouched" { 60 } else { 3600 };
                let time_added = Some(Timestamp::from_second(since).unwrap().to_string());
                let taint = Taint { key: heartbeat::TAINT.into(), time_added, ..Taint::default() };
                Arc::make_mut(&mut spot.node).taints.push(taint);
            }
            "sick" => spot.node = self::node("n", "False", 60),
            "tainted" => spot.fit = Fit::Barred("gpu".into()),
            "returning" => spot.fit = Fit::Later,
            "unwanted" => spot.fit = Fit::Unwanted,
            _ => spot.pods.push(Arc::new(pod(word))),
        }
    }
    spot
}

/// Of a node that is to run `old`, and has come from `older`.
fn record(phase: Phase) -> Record {
    let attempted = if phase == Phase::Idle { "" } else { "new" }.into();
    let (current, previous) = ("old".into(), "older".into());
    Record { uid: "set".into(), phase, current, previous, attempted, ..Default::default() }
}

fn after(seconds: u64) -> impl Fn(&Spot, Wait) -> Duration {
    move |_, _| Duration::from_secs(seconds)
}

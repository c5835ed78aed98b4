//! One node's way through an OTA upgrade: pull, replace, gate, and roll back.
//!
//! The upgrade begins with the node's request, or with the old pod going, which is how YurtHub asks.
//! Each step is one write whose precondition fails if the object has changed, and a request is
//! removed only once the record has taken it over. So a stale cache or a restart loses nothing.

use std::time::Duration;

use bothy_api::daemon_set::{Phase, REQUEST, ROLLBACK, Record, UPGRADE};

use super::{
    gate, notes,
    placement::Fit,
    spot::{Clock, Goal, Spot, Step, Wait},
};
use crate::cache::{
    Pod,
    daemon_pod::{Images, clipped},
};

/// Kubernetes keeps its own pod if that was there first. Then the rollback begins again, so often.
const MAX_TRIES: u8 = 5;
/// For a pod that was made to reach the cache.
const PAUSE: Duration = Duration::from_secs(5);

pub fn step<'a>(goal: &Goal, spot: &'a Spot, clock: Clock) -> Option<Step<'a>> {
    if spot.fit == Fit::Unwanted {
        return spot.record.is_some().then_some(Step::Record(None));
    }
    let Some(record) = spot.record.as_ref().filter(|record| record.uid == goal.set.uid) else {
        let pod = spot.pod().filter(|pod| !goal.is_met_by(pod))?;
        return write(Record {
            namespace: goal.set.namespace.clone(),
            name: goal.set.name.clone(),
            uid: goal.set.uid.clone(),
            current: pod.daemon.hash.clone(),
            ..Default::default()
        });
    };
    let begin = |hash: &str| {
        let pulled = record.phase == Phase::Pulling && record.attempted == hash && goal.can_pull;
        write(Record { pulled, ..moved(record, Phase::Upgrading, hash) })
    };
    match (record.phase, spot.pod()) {
        (Phase::RollingBack, _) => roll_back(goal, spot, record, clock),
        (Phase::Upgrading, _) => judge(goal, spot, record, clock),
        (_, Some(pod)) if pod.daemon.hash != record.current => begin(&pod.daemon.hash),
        (Phase::Pulling, Some(pod)) => prepare(goal, spot, pod, record),
        (_, Some(pod)) => accept(goal, pod, record),
        (_, None) if spot.live().count() > 1 || spot.fit != Fit::Wanted => None,
        (_, None) if record.current == goal.hash => None,
        (_, None) => begin(goal.hash),
    }
}

/// The record of a rollback that cannot be carried out, and so leaves the node on the newer revision.
pub fn given_up(record: &Record, why: &str) -> Record {
    let why = format!("cannot roll back to {}: {}", record.current, clipped(why));
    Record {
        current: record.attempted.clone(),
        previous: record.current.clone(),
        ..failed(record, also(&record.reason, &why))
    }
}

/// Why a rollback is not to go on, given how the older template fits the node.
pub fn obstacle(record: &Record, fit: &Fit) -> Option<String> {
    match fit {
        Fit::Unwanted => Some("that revision is not meant for this node".into()),
        // A pod that has failed is no loss, and the older one starts when the taint goes.
        Fit::Barred(key) if record.reason.is_empty() => Some(barred(key)),
        _ => None,
    }
}

fn barred(key: &str) -> String {
    format!("the node's taint {key} would keep its pod away")
}

fn accept<'a>(goal: &Goal, pod: &'a Pod, record: &Record) -> Option<Step<'a>> {
    let request = pod.daemon.request.as_ref()?;
    match (&*request.reason, pod.daemon.images(goal.hash)) {
        _ if !request.holds() => drop_request(pod),
        (UPGRADE, _) if goal.is_met_by(pod) => drop_request(pod),
        (UPGRADE, Some(Images::Failed(_))) if goal.can_pull => ask_for_images(goal, pod),
        (UPGRADE, _) => write(moved(record, Phase::Pulling, clipped(request.revision()))),
        (ROLLBACK, _) if !record.previous.is_empty() => write(Record {
            current: record.previous.clone(),
            previous: String::new(),
            ..moved(record, Phase::RollingBack, &record.current)
        }),
        _ => drop_request(pod),
    }
}

fn prepare<'a>(goal: &Goal, spot: &Spot, pod: &'a Pod, record: &Record) -> Option<Step<'a>> {
    let images = if goal.can_pull { pod.daemon.images(goal.hash) } else { Some(Images::Pulled) };
    let why = match (images, &spot.fit) {
        _ if pod.daemon.request.is_some() => return drop_request(pod),
        _ if record.attempted != goal.hash => format!("revision {} has taken its place", goal.hash),
        (_, Fit::Barred(key)) => barred(key),
        (Some(Images::Failed(cause)), _) => format!("its images cannot be pulled: {cause}"),
        (None, _) => return ask_for_images(goal, pod),
        (Some(Images::Pulled), Fit::Wanted) if spot.is_heard() => return Some(Step::Delete(pod)),
        _ => return None,
    };
    write(failed(record, why))
}

fn judge<'a>(goal: &Goal, spot: &'a Spot, record: &Record, clock: Clock) -> Option<Step<'a>> {
    if let Some(pod) = spot.pod() {
        let hash = &pod.daemon.hash;
        match &pod.daemon.request {
            // The template has gone back meanwhile, or on.
            _ if *hash == record.current => return write(moved(record, Phase::Idle, "")),
            _ if *hash != record.attempted => return write(moved(record, Phase::Upgrading, hash)),
            Some(request) if request.holds() && request.reason == ROLLBACK => {
                return write(moved(record, Phase::RollingBack, hash));
            }
            Some(_) => return drop_request(pod),
            None if spot.is_steady && spot.node.is_online() => {
                let (current, previous) = (hash.clone(), record.current.clone());
                return write(Record { current, previous, ..moved(record, Phase::Idle, "") });
            }
            None => {}
        }
    }
    let is_stopping = |pod: &Pod| pod.daemon.hash == record.current && !pod.is_finished;
    if !spot.is_heard() || spot.pods.iter().any(|pod| is_stopping(pod)) {
        return None;
    }
    let reason = gate::failure(goal, spot, record.pulled, clock)?;
    write(Record { reason, ..moved(record, Phase::RollingBack, &record.attempted) })
}

fn roll_back<'a>(goal: &Goal, spot: &'a Spot, record: &Record, clock: Clock) -> Option<Step<'a>> {
    if let Some(pod) = spot.live().find(|pod| pod.daemon.request.is_some()) {
        return drop_request(pod);
    }
    let Some(old) = spot.live().find(|pod| pod.daemon.hash == record.current) else {
        return match record.tries {
            _ if !spot.is_heard() => None,
            tries @ 1.. if clock(spot, Wait::Restored(tries)) < PAUSE => None,
            MAX_TRIES.. => write(given_up(record, "its pod is removed as often as it is made")),
            tries => Some(Step::Restore(Record { tries: tries + 1, ..record.clone() })),
        };
    };
    if let Some(rival) = spot.live().find(|pod| pod.daemon.hash != record.current) {
        return Some(Step::Delete(rival));
    }
    if old.daemon.is_gated {
        return release(spot);
    }
    if old.is_ready && record.reason.is_empty() {
        write(moved(record, Phase::RolledBack, &record.attempted))
    } else if old.is_ready {
        write(failed(record, record.reason.clone()))
    } else if spot.is_heard() && clock(spot, Wait::OldPod) >= goal.set.health_timeout {
        let why = format!("revision {} is back, but is not Ready", record.current);
        write(failed(record, also(&record.reason, &why)))
    } else {
        None
    }
}

/// Lets a rollback's pod start once it is alone, as two of a daemon must not run side by side.
pub fn release(spot: &Spot) -> Option<Step<'_>> {
    let is_alone = spot.pods.iter().filter(|pod| !pod.is_finished).count() == 1;
    spot.pod().filter(|pod| pod.daemon.is_gated && is_alone).map(Step::Ungate)
}

/// In another phase, with nothing left of the last.
fn moved(record: &Record, phase: Phase, attempted: &str) -> Record {
    let (attempted, reason) = (attempted.into(), String::new());
    Record { phase, attempted, reason, pulled: false, tries: 0, ..record.clone() }
}

fn failed(record: &Record, reason: String) -> Record {
    Record { reason, ..moved(record, Phase::Failed, &record.attempted) }
}

fn also(first: &str, second: &str) -> String {
    if first.is_empty() { second.into() } else { format!("{first}; {second}") }
}

fn write<'a>(record: Record) -> Option<Step<'a>> {
    Some(Step::Record(Some(record)))
}

fn drop_request(pod: &Pod) -> Option<Step<'_>> {
    Some(Step::Note(pod, vec![notes::remove(REQUEST)]))
}

fn ask_for_images<'a>(goal: &Goal, pod: &'a Pod) -> Option<Step<'a>> {
    Some(Step::Note(pod, vec![notes::ask_for_images(goal.hash)]))
}

//! The conditions that are put on pods, as items of a strategic merge patch.

use bothy_api::daemon_set::{IMAGE_READY, NEED_UPGRADE, REPLACED, REQUEST, message};
use bothy_rest::{Detail, Rest, Result, Verb};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::spot::Goal;
use crate::cache::Pod;

pub fn set(kind: &str, holds: bool, reason: Option<&str>, message: &str) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": reason, "message": message})
}

pub fn remove(kind: &str) -> Value {
    json!({"type": kind, "$patch": "delete"})
}

pub fn ask_for_images(hash: &str) -> Value {
    set(IMAGE_READY, false, None, &message(hash))
}

pub(super) fn replaced(hash: &str) -> Value {
    set(REPLACED, true, None, &message(hash))
}

/// What makes a pod under OTA say whether it has an upgrade.
pub(super) fn offer(goal: &Goal, pod: &Pod) -> Vec<Value> {
    let is_behind = !goal.is_met_by(pod);
    let said = pod.daemon.offer.as_ref().map(|offer| (offer.holds(), offer.revision()));
    let note = || set(NEED_UPGRADE, is_behind, None, &message(goal.hash));
    Vec::from_iter((said != Some((is_behind, goal.hash))).then(note))
}

/// What takes OTA's conditions off a pod, but for the state of the images of the revision `kept`.
pub(super) fn withdraw(pod: &Pod, kept: Option<&str>) -> Vec<Value> {
    let image = pod.daemon.image.as_ref().filter(|image| Some(image.revision()) != kept);
    let present = [
        (NEED_UPGRADE, pod.daemon.offer.is_some()),
        (IMAGE_READY, image.is_some()),
        (REQUEST, pod.daemon.request.is_some()),
    ];
    present.into_iter().filter(|(_, is_there)| *is_there).map(|(kind, _)| remove(kind)).collect()
}

/// Sends them, if the pod is still as it was seen.
pub async fn write(api: &Rest, pod: &Pod, mut notes: Vec<Value>) -> Result<()> {
    for note in notes.iter_mut().filter(|note| note["status"].is_string()) {
        note["lastTransitionTime"] = json!(Time(Timestamp::now()));
    }
    let patch =
        json!({"metadata": {"resourceVersion": pod.version}, "status": {"conditions": notes}});
    let path = format!("{}/status", pod.path());
    api.write::<IgnoredAny>(Verb::Strategic, &path, &patch, Detail::Metadata).await.map(drop)
}

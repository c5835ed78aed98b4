use serde_json::{Value, from_value, json};

use super::{
    decision::{self, Due, Progress, Progress::*},
    job::{self, Puller},
};
use crate::cache::{Pod, daemon_pod::Images};

#[test]
fn images_are_wanted_while_they_are_asked_for_and_on_offer() {
    let condition = |kind, (status, hash)| json!({"type": kind, "status": status, "message": format!("controllerrevision: {hash}")});
    for (offer, image, expected) in [
        (Some(("True", "b")), ("False", "b"), Some("b")),
        (None, ("False", "b"), Some("b")),
        (Some(("True", "b")), ("True", "b"), None),
        (Some(("True", "c")), ("False", "b"), None),
        (Some(("False", "b")), ("False", "b"), None),
        (None, ("False", ""), None),
    ] {
        let mut conditions = vec![condition("PodImageReady", image)];
        conditions.extend(offer.map(|offer| condition("PodNeedUpgrade", offer)));
        let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "controller": true}]});
        let pod = json!({"metadata": metadata, "status": {"conditions": conditions}});
        let pod: Pod = from_value(pod).unwrap();
        assert_eq!(decision::wanted(&pod).map(|(hash, _)| hash), expected, "{offer:?} {image:?}");
    }
}

#[test]
fn the_condition_follows_the_job_and_a_new_request_begins_afresh() {
    let (retrying, failed) = (Retrying("a".into()), Failed("a".into()));
    for (said, job, expected) in [
        (Images::Asked, None, Due::Start),
        (Images::Asked, Some(Underway), Due::Tell(Underway)),
        (Images::Asked, Some(retrying.clone()), Due::Discard),
        (Images::Pulling, None, Due::Start),
        (Images::Pulling, Some(Underway), Due::Nothing),
        (Images::Pulling, Some(retrying.clone()), Due::Tell(retrying.clone())),
        (Images::Pulling, Some(Pulled), Due::Tell(Pulled)),
        (Images::Failed("a"), Some(retrying), Due::Nothing),
        (Images::Failed("a"), Some(Pulled), Due::Tell(Pulled)),
        (Images::Failed("a"), Some(failed), Due::Discard),
        (Images::Failed("a"), None, Due::Nothing),
    ] {
        assert_eq!(decision::due(said, job.clone()), expected, "{said:?} {job:?}");
    }
}

#[test]
fn an_image_counts_as_pulled_whether_or_not_it_can_run() {
    let waits =
        |reason| json!({"name": "a", "state": {"waiting": {"reason": reason, "message": "why"}}});
    let unstartable = json!({"imageID": "i", "state": {"terminated": {"exitCode": 128}}});
    let of = |containers: Value| json!({"containerStatuses": containers});
    let (failed, absent) = (Failed("limit".into()), "container a: ErrImagePull: why");
    let cases: [(_, _, Progress); 7] = [
        (Underway, json!({}), Underway),
        (Underway, of(json!([unstartable, waits("ContainerCreating")])), Underway),
        (Underway, of(json!([unstartable, waits("ErrImagePull")])), Retrying(absent.into())),
        (failed.clone(), of(json!([unstartable, waits("CreateContainerConfigError")])), Pulled),
        (failed.clone(), json!({"phase": "Failed", "message": "full"}), Failed("full".into())),
        (failed.clone(), json!({}), failed),
        (Pulled, json!({}), Pulled),
    ];
    for (job, status, expected) in cases {
        let puller: Puller = from_value(json!({"status": status})).unwrap();
        assert_eq!(decision::progress(&job, vec![puller.progress]), expected, "{status}");
    }
}

#[test]
fn the_job_has_every_image_and_the_credentials_but_none_of_the_privileges() {
    let context = json!({"privileged": true, "runAsNonRoot": true});
    let container = json!({"name": "b", "image": "two", "securityContext": context, "ports": [{"hostPort": 1}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {
        "initContainers": [{"name": "a", "image": "one"}],
        "containers": [container],
        "imagePullSecrets": [{"name": "login"}],
        "volumes": [{"hostPath": {"path": "/"}}],
    }});
    let pod = Pod { name: "p".into(), node: "n".into(), ..Default::default() };
    let job = job::new(&pod, "5d", &template).to_string();
    for part in ["image-pre-pull-p-5d", "\"one\"", "\"two\"", "login", "\"runAsNonRoot\":true"] {
        assert!(job.contains(part), "{part}: {job}");
    }
    for part in ["privileged", "hostPort", "hostPath", "web", "Deadline"] {
        assert!(!job.contains(part), "{part}: {job}");
    }
    let long = ["x", "y"].map(|end| job::name(&format!("{}{end}", "a.".repeat(40)), "5d"));
    assert!(long[0] != long[1] && long[0].len() <= 63 && !long[0].contains(".-"), "{long:?}");
}

#[test]
fn a_rolling_update_tries_a_failed_pull_again_after_a_minute() {
    let failed = json!({"type": "PodImageReady", "lastTransitionTime": "1970-01-01T01:00:00Z"});
    let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "controller": true}]});
    let pod =
        from_value(json!({"metadata": metadata, "status": {"conditions": [failed]}})).unwrap();
    let due = [3600, 3659, 3660, 0].map(|now| decision::is_retry_due(&pod, now));
    assert_eq!(due, [false, false, true, true]);
}

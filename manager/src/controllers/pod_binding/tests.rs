use bothy_api::autonomy::{
    Autonomy::{self, Forever, Seconds},
    DURATION,
};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    pod::{Pod, text},
    readiness,
    stance::{
        Contact::{self, Gone, Heard, Silent},
        Stance,
    },
    tolerations::{self, TAINTS},
};

const KEY: &str = TAINTS[0].0;
const SAVED: &str = TAINTS[0].1;

fn stance(autonomy: Option<Autonomy>, contact: Contact) -> Stance {
    Stance { autonomy, contact, is_tainted: false }
}

fn toleration(key: &str, seconds: Option<i64>) -> Value {
    let mut toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute"});
    seconds.into_iter().for_each(|seconds| toleration["tolerationSeconds"] = seconds.into());
    toleration
}

/// The other taint is tolerated without end, and so left alone.
fn pod(tolerations: &[Value], saved: Option<&str>) -> Pod {
    let tolerations = [&[toleration(TAINTS[1].0, None)], tolerations].concat();
    let annotations = saved.map(|saved| json!({SAVED: saved}));
    let pod =
        json!({"metadata": {"annotations": annotations}, "spec": {"tolerations": tolerations}});
    serde_json::from_value(pod).unwrap()
}

/// Makes the next change, and tells whether it cancels and whether it schedules an eviction.
fn step(pod: &mut Pod, node: &Stance) -> Option<(bool, bool)> {
    let change = tolerations::change(pod, node)?;
    pod.spec.tolerations = change.tolerations;
    for (name, value) in change.annotations {
        pod.annotations_mut().remove(&name);
        pod.annotations_mut().extend(value.as_str().map(|value| (name, value.into())));
    }
    Some((change.cancels, change.schedules))
}

fn shown(pod: &Pod) -> (Vec<Value>, Option<&str>) {
    let tolerations = pod.spec.tolerations.iter().filter(|one| one["key"] != TAINTS[1].0);
    (tolerations.cloned().collect(), pod.annotations().get(SAVED).map(String::as_str))
}

#[test]
fn the_first_toleration_that_matches_is_bound_and_then_restored() {
    let (own, all) = (|seconds| toleration(KEY, seconds), |seconds| toleration("", seconds));
    let valued = json!({"key": KEY, "value": "x", "effect": "NoExecute", "tolerationSeconds": 9});
    let scheduling = json!({"key": KEY, "operator": "Exists", "effect": "NoSchedule"});
    // The pod's tolerations, those that follow the one that is bound, and the seconds to restore.
    for (given, behind, original) in [
        (vec![own(Some(300))], vec![], 300),
        (vec![own(Some(5)), all(None)], vec![all(None)], 5),
        (vec![], vec![], 0),
        (vec![valued.clone(), scheduling.clone()], vec![valued, scheduling], 0),
        (vec![all(Some(7)), own(None)], vec![all(Some(7)), own(None)], 7),
    ] {
        let (mut pod, saved) = (pod(&given, None), original.to_string());
        assert_eq!(step(&mut pod, &stance(None, Heard)), None);
        for (autonomy, seconds, saved) in [
            (Some(Forever), None, Some(&*saved)),
            (Some(Seconds(60)), Some(60), Some(&*saved)),
            (None, Some(original), None),
        ] {
            let node = stance(autonomy, Heard);
            assert_eq!([(); 2].map(|()| step(&mut pod, &node)), [Some((false, false)), None]);
            assert_eq!(shown(&pod), ([vec![own(seconds)], behind.clone()].concat(), saved));
        }
    }
}

#[test]
fn seconds_that_are_edited_during_autonomy_are_the_pods_own_from_then_on() {
    for (autonomy, edit, during) in
        [(Forever, Some(20), None), (Seconds(60), Some(20), Some(60)), (Seconds(60), None, None)]
    {
        // The manager may or may not see the edit before autonomy ends.
        for is_seen in [true, false] {
            let mut pod = pod(&[toleration(KEY, Some(300))], None);
            let node = stance(Some(autonomy), Heard);
            step(&mut pod, &node);
            pod.spec.tolerations[1] = toleration(KEY, edit);
            if is_seen {
                assert_eq!([(); 2].map(|()| step(&mut pod, &node).is_some()), [true, false]);
                assert_eq!(shown(&pod).0, [toleration(KEY, during)]);
            }
            step(&mut pod, &stance(None, Heard));
            assert_eq!(shown(&pod).0, [toleration(KEY, edit)]);
            assert!(pod.annotations().is_empty());
        }
    }
}

#[test]
fn a_pod_that_stays_by_itself_is_left_alone() {
    let (mut mirror, mut leaving) = (pod(&[], None), pod(&[], None));
    mirror.annotations_mut().insert("kubernetes.io/config.mirror".into(), "a".into());
    leaving.metadata.deletion_timestamp = serde_json::from_str("\"2026-01-01T00:00:00Z\"").ok();
    let endless = [toleration(KEY, None), json!({"operator": "Exists"}), json!({"key": KEY})];
    for mut pod in endless.map(|one| pod(&[one], None)).into_iter().chain([mirror, leaving]) {
        for autonomy in [Some(Forever), Some(Seconds(1)), None] {
            assert_eq!(step(&mut pod, &stance(autonomy, Heard)), None, "{pod:?}");
        }
    }
}

#[test]
fn what_yurt_manager_or_a_person_left_is_restored() {
    for (seconds, saved, restored) in
        [(None, "20", 20), (Some(20), "20", 20), (None, "soon", 300), (Some(8), "", 8)]
    {
        let mut pod = pod(&[toleration(KEY, seconds)], Some(saved));
        step(&mut pod, &stance(None, Heard));
        assert_eq!(shown(&pod), (vec![toleration(KEY, Some(restored))], None));
    }
}

#[test]
fn a_scheduled_eviction_is_cancelled_before_it_is_given_another_time() {
    let mut pod = pod(&[toleration(KEY, Some(300))], None);
    for (autonomy, seconds, saved) in [(Some(Seconds(900)), 900, Some("300")), (None, 300, None)] {
        let node = Stance { autonomy, contact: Silent(0), is_tainted: true };
        assert_eq!(step(&mut pod, &node), Some((true, false)));
        assert_eq!(shown(&pod), (vec![toleration(KEY, None)], Some("300")));
        assert_eq!([(); 2].map(|()| step(&mut pod, &node)), [Some((false, true)), None]);
        assert_eq!(shown(&pod), (vec![toleration(KEY, Some(seconds))], saved));
    }
}

#[test]
fn only_the_node_controllers_mark_is_undone_and_only_ours_is_withdrawn() {
    let (marked, kept, told) = (("False", ""), ("True", "NodeAutonomy"), ("True", ""));
    let alone = stance(Some(Forever), Silent(0));
    let outcome = |(status, reason), node: Stance, enabled, (path, value): (&str, Value)| {
        let mut pod = json!({
            "metadata": {"deletionTimestamp": null},
            "spec": {"readinessGates": [{"conditionType": "gate"}]},
            "status": {"phase": "Running", "conditions": [
                {"type": "ContainersReady", "status": "True"},
                {"type": "gate", "status": "True"},
                {"type": "Ready", "status": status, "reason": reason, "later": 1},
            ]},
        });
        pod.pointer_mut(path).into_iter().for_each(|field| *field = value.clone());
        let mut pod: Pod = serde_json::from_value(pod).unwrap();
        let now = Timestamp::from_second(100).unwrap();
        let conditions = readiness::change(&pod, &node, enabled, now)?;
        assert!(conditions[..2] == pod.status.conditions[..2] && conditions[2]["later"] == 1);
        let ready =
            format!("{}:{}", text(&conditions[2], "status"), text(&conditions[2], "reason"));
        pod.status.conditions = conditions;
        assert_eq!(readiness::change(&pod, &node, enabled, now), None);
        Some(ready)
    };
    let sound = || ("/nothing", Value::Null);
    let (keep, release) = (Some("True:NodeAutonomy"), Some("False:"));
    for (ready, node, expected) in [
        (marked, alone, keep),
        (("False", kept.1), alone, keep),
        (marked, stance(Some(Seconds(51)), Silent(50)), keep),
        (marked, stance(Some(Seconds(50)), Silent(50)), None),
        (marked, stance(Some(Forever), Heard), None),
        (marked, stance(None, Silent(0)), None),
        (("False", "ContainersNotReady"), alone, None),
        (told, alone, None),
        (told, stance(None, Silent(0)), None),
        (kept, alone, None),
        (kept, stance(None, Heard), None),
        (kept, stance(None, Silent(0)), release),
        (kept, stance(Some(Seconds(50)), Silent(50)), release),
        (kept, stance(Some(Forever), Gone), release),
    ] {
        assert_eq!(outcome(ready, node, true, sound()).as_deref(), expected, "{ready:?} {node:?}");
    }
    for (enabled, flaw) in [
        (false, sound()),
        (true, ("/status/conditions/0/status", json!("False"))),
        (true, ("/status/conditions/1/status", json!("False"))),
        (true, ("/status/phase", json!("Failed"))),
        (true, ("/metadata/deletionTimestamp", json!("2026-01-01T00:00:00Z"))),
    ] {
        assert_eq!(outcome(marked, alone, enabled, flaw.clone()), None, "{flaw:?}");
        assert_eq!(outcome(kept, alone, enabled, flaw.clone()).as_deref(), release, "{flaw:?}");
    }
}

#[test]
fn a_node_is_on_its_own_only_while_it_is_silent_and_not_known_to_be_off() {
    for (ready, (key, effect), contact, is_tainted) in [
        ("True", ("other", "NoExecute"), Heard, false),
        ("False", (KEY, "NoExecute"), Heard, true),
        ("Unknown", (KEY, "NoSchedule"), Silent(60), false),
        ("Unknown", ("node.kubernetes.io/out-of-service", "NoExecute"), Gone, false),
    ] {
        let ready =
            json!({"type": "Ready", "status": ready, "lastTransitionTime": "1970-01-01T00:01:00Z"});
        let node = serde_json::from_value(json!({
            "metadata": {"annotations": {DURATION: "1m"}},
            "spec": {"taints": [{"key": key, "effect": effect}]},
            "status": {"conditions": [ready]},
        }));
        let read = Stance::of(Some(&node.unwrap()));
        assert_eq!(read, Stance { autonomy: Some(Seconds(60)), contact, is_tainted });
        assert_eq!([119, 120].map(|now| read.is_on_its_own(now)), [contact == Silent(60), false]);
    }
}

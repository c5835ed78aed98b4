use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::super::{
    likeness::Form,
    member::Member,
    memory::Memory,
    objects::{Limit, Revision, Set, Strategy},
    records::history,
};
use crate::events::Repeat;

fn set(spec: Value) -> Set {
    let metadata = json!({"namespace": "shop", "name": "till", "uid": "1"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

#[test]
fn a_strategy_that_no_crd_has_checked_is_defaulted_or_refused() {
    let rolling = |limit| Some(Strategy::Rolling(limit));
    for (strategy, expected) in [
        (json!(null), rolling(Limit::Percent(10))),
        (json!({"type": "", "maxUnavailable": 3}), rolling(Limit::Count(3))),
        (
            json!({"type": "advancedrollingupdate", "maxUnavailable": "100%"}),
            rolling(Limit::Percent(100)),
        ),
        (json!({"type": "ota", "maxUnavailable": "x"}), Some(Strategy::Ota)),
        (json!({"type": "Auto"}), None),
        (json!({"maxUnavailable": -1}), None),
        (json!({"maxUnavailable": "3"}), None),
        (json!({"maxUnavailable": "101%"}), None),
    ] {
        assert_eq!(
            set(json!({"upgradeStrategy": strategy})).strategy().ok(),
            expected,
            "{strategy}"
        );
    }
}

#[test]
fn a_retry_too_long_for_the_nodes_is_refused() {
    let mut set = set(json!({}));
    set.metadata.annotations.insert("bothy.dev/retry".into(), "1".repeat(201));
    assert!(set.retry().is_empty() && set.strategy().unwrap_err().contains("200 bytes"));
}

#[test]
fn history_keeps_the_limit_and_whatever_still_runs() {
    let (set, mut all) = (set(json!({"revisionHistoryLimit": 1})), Vec::<Arc<Revision>>::new());
    for (hash, running, expected) in [
        ("a", "a", "a1"),
        ("b", "a", "a1 b2"),
        ("c", "a", "a1 b2 c3"),
        ("d", "a", "a1 c3 d4"),
        ("a", "d", "d4 a5"),
    ] {
        for (_, path, body) in history(&set, &all.clone(), (hash, hash), |hash| hash == running) {
            all.retain(|one| !path.ends_with(&one.metadata.name));
            all.extend(body.get("data").map(|_| serde_json::from_value(body.clone()).unwrap()));
        }
        let kept = all.iter().map(|one| format!("{}{}", &one.metadata.name[5..], one.number));
        assert_eq!(Vec::from_iter(kept).join(" "), expected);
        assert!(history(&set, &all, (hash, hash), |hash| hash == running).is_empty());
    }
}

#[test]
fn a_mirror_pod_is_its_template_with_what_kubernetes_adds() {
    let container = json!({
        "image": "a", "imagePullPolicy": "Never", "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "2", "memory": "1Gi"}, "requests": {"cpu": "1"}},
    });
    let spec = json!({"hostNetwork": true, "containers": [container]});
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": spec});
    let (form, mut mirror) = (Form::new(&template, &template), template.clone());
    let added = json!({
        "metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}},
        "spec": {"nodeName": "n", "tolerations": [{"operator": "Exists", "effect": "NoExecute"}]},
    });
    json_patch::merge(&mut mirror, &added);
    mirror["spec"]["containers"][0]["ports"][0]["hostPort"] = json!(80);
    mirror["spec"]["containers"][0]["resources"]["requests"]["memory"] = json!("1Gi");
    for (change, is_met, is_source) in [
        (json!({}), true, true),
        (json!({"spec": {"hostPID": true}}), true, false),
        (json!({"spec": {"tolerations": [{"key": "k"}]}}), true, false),
        (json!({"metadata": {"annotations": {"more": ""}}}), true, false),
        (json!({"metadata": {"labels": {"a": "c"}}}), false, false),
        (json!({"spec": {"containers": [{"image": "b"}]}}), false, false),
    ] {
        let mut pod = mirror.clone();
        json_patch::merge(&mut pod, &change);
        assert_eq!(
            (form.is_met_by(&pod), form.is_source_of(&pod)),
            (is_met, is_source),
            "{change}"
        );
    }
}

#[test]
fn a_missing_pull_policy_is_always_only_to_yurt_manager() {
    let pod = |policy: Option<&str>| json!({"spec": {"containers": [{"imagePullPolicy": policy}]}});
    let form =
        |policy: Option<&str>| Form::new(&pod(policy), &pod(policy.or(Some("IfNotPresent"))));
    let (theirs, ours) = ("5d9c7b8f6", "f3015a23c4b4a8fe");
    for (policy, hash, is_same) in [
        ("Always", theirs, true),
        ("IfNotPresent", theirs, false),
        ("Always", ours, false),
        ("IfNotPresent", ours, true),
    ] {
        assert_eq!(form(None).is_release(&form(Some(policy)), hash), is_same, "{policy} {hash}");
    }
}

#[test]
fn a_change_restarts_the_settle_time_and_a_lasting_warning_is_repeated() {
    let (mut memory, start) = (Memory::default(), Instant::now());
    let at = |minutes| start + Duration::from_mins(minutes);
    for (minute, is_online, is_settled, repeat) in [
        (0, true, false, Some(Repeat::IfGone)),
        (2, false, false, None),
        (4, false, false, None),
        (5, false, true, None),
        (25, false, true, Some(Repeat::Always)),
        (26, true, false, None),
    ] {
        let mut members = [Member { is_online, ..Member::default() }];
        memory.settle(&mut members, Duration::from_mins(3), at(minute));
        let due = memory.due(vec![("Odd", String::new())], at(minute));
        assert_eq!((members[0].is_settled, due.first().map(|it| it.2)), (is_settled, repeat));
        assert!(memory.next_look.take().is_some_and(|look| look > at(minute)));
    }
}

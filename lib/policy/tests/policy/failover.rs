//! When an object leaves a member, and what the others keep meanwhile.

use bothy_api::{
    binding::{BindingSpec, Eviction, Target},
    policy::{PurgeMode, StateRule},
};
use bothy_policy::{
    Member,
    binding::destinations,
    failover::{Successors::*, *},
    work::{has_old_pods, is_behind_its_share},
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn binding(placement: Value, shares: &[i32]) -> BindingSpec {
    let resource = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"resource": resource, "placement": placement, "clusters": targets(shares)});
    serde_json::from_value(spec).unwrap()
}

fn targets(shares: &[i32]) -> Vec<Target> {
    let all = ('a'..).zip(shares).filter(|(_, share)| **share > 0);
    all.map(|(name, share)| Target { name: name.into(), replicas: *share }).collect()
}

fn task(from: &str, mode: PurgeMode) -> Eviction {
    Eviction { from_cluster: from.into(), purge_mode: Some(mode), ..Default::default() }
}

#[test]
fn the_earliest_taint_that_is_not_tolerated_for_ever_sets_the_deadline() {
    let taints = json!([
        {"key": "shy", "effect": "NoSchedule"},
        {"key": "x", "effect": "NoExecute", "timeAdded": "1970-01-01T00:01:40Z"},
        {"key": "w", "value": "1", "effect": "NoExecute", "timeAdded": "1970-01-01T00:03:20Z"},
    ]);
    let member = Member { taints: serde_json::from_value(taints).unwrap(), ..Default::default() };
    for (tolerations, wanted) in [
        ("[]", Some((0, "x"))),
        ("[{key: x, operator: Exists}]", Some((0, "w"))),
        ("[{key: x}, {key: w, value: '2'}]", Some((0, "w"))),
        ("[{key: x}, {key: w, value: '1'}]", None),
        ("[{operator: Exists, effect: NoSchedule}]", Some((0, "x"))),
        ("[{operator: Exists, tolerationSeconds: 30}]", Some((130, "x"))),
        ("[{operator: Exists, tolerationSeconds: -5}]", Some((100, "x"))),
        (
            "[{key: x, tolerationSeconds: 500}, {operator: Exists, tolerationSeconds: 1}]",
            Some((201, "w")),
        ),
        ("[{operator: Exists, tolerationSeconds: 9223372036854775807}]", None),
    ] {
        let parsed: Value = serde_saphyr::from_str(tolerations).unwrap();
        let found = deadline(&binding(json!({"clusterTolerations": parsed}), &[]), &member);
        assert_eq!(found.map(|(at, taint)| (at.as_second(), &*taint.key)), wanted, "{tolerations}");
    }
}

#[test]
fn one_lost_member_is_never_a_mass_outage() {
    for (lost, ready, wanted) in
        [(1, 0, false), (1, 1, false), (2, 2, false), (2, 1, true), (55, 45, false), (56, 44, true)]
    {
        assert_eq!(is_mass_outage(lost, ready, 0.55), wanted, "{lost} and {ready}");
    }
    assert!(!is_mass_outage(9, 0, 1.0));
}

#[test]
fn a_copy_that_nothing_could_replace_has_no_timeout() {
    let [graceful, direct] =
        [PurgeMode::Gracefully, PurgeMode::Directly].map(|mode| task("a", mode));
    let [kept, let_go] =
        [true, false].map(|it| Eviction { suppress_deletion: Some(it), ..graceful.clone() });
    for (task, successors, ends_now, ends_in_time) in [
        (&graceful, Lacking, false, false),
        (&graceful, Starting, false, true),
        (&graceful, Healthy, true, true),
        (&direct, Lacking, false, true),
        (&kept, Healthy, false, false),
        (&let_go, Lacking, true, true),
    ] {
        let ends =
            [false, is_timed(task, successors)].map(|is_up| is_over(task, successors, is_up));
        assert_eq!(ends, [ends_now, ends_in_time], "{task:?} with {successors:?}");
    }
}

#[test]
fn an_eviction_keeps_its_member_among_the_destinations_unless_it_is_direct_and_can_be_undone() {
    let before = binding(json!({}), &[1, 2, 3]);
    let mut spec = before.clone();
    begin(
        &mut spec,
        vec![
            task("a", PurgeMode::Gracefully),
            task("b", PurgeMode::Directly),
            task("z", PurgeMode::Never),
        ],
    );
    assert_eq!(destinations(&spec), ["a", "c"]);
    assert_eq!(
        ["a", "b", "c"].map(|name| leaving(&spec, name).map(|it| it.replicas)),
        [Some(Some(1)), Some(Some(2)), None]
    );
    assert!(withdraw(&mut spec, |_| true));
    assert_eq!(spec, before);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Default::default() })]

    /// Whatever the scheduler makes of the replicas that are left.
    #[test]
    fn no_member_loses_a_replica_when_an_eviction_begins(had in vec(0..5, 5), evicted in 1..5, homes in vec(1..6_usize, 25)) {
        let had = [&[evicted][..], &had].concat();
        let (total, mut chosen) = (had.iter().sum::<i32>(), [0; 6]);
        homes[..total as usize].iter().for_each(|home| chosen[*home] += 1);
        let mut spec = binding(json!({"replicaScheduling": {"replicaSchedulingType": "Divided"}}), &had);
        begin(&mut spec, vec![task("a", PurgeMode::Gracefully)]);
        let before = std::mem::replace(&mut spec.clusters, targets(&chosen));
        cushion(&mut spec, &before);
        prop_assert_eq!(spec.clusters.iter().map(|it| it.replicas).sum::<i32>(), total);
        for Target { name, replicas } in targets(&had) {
            let share = spec.clusters.iter().find(|it| it.name == name).map(|it| it.replicas);
            prop_assert!(share.or(leaving(&spec, &name).and_then(|it| it.replicas)) >= Some(replicas));
        }
        for Target { name, replicas } in &spec.clusters {
            let at = usize::from(name.as_bytes()[0] - b'a');
            prop_assert!((1..=had[at].max(chosen[at])).contains(replicas));
        }
    }
}

#[test]
fn state_is_taken_by_a_json_path_and_must_fit_a_label() {
    let status = json!({"job": {"id": "j-1", "a.b": 7, "up": true, "note": "a b"}, "all": [{"type": "A", "at": "x"}, {"type": "B", "at": "y"}]});
    for (path, wanted) in [
        ("{.job.id}", Ok("j-1")),
        ("{ $.job.up }", Ok("true")),
        (r"{.job.a\.b}", Ok("7")),
        ("{.job['a.b']}", Ok("7")),
        ("{.all[0].at}", Ok("x")),
        ("{.all[-1].at}", Ok("y")),
        (r#"{.all[?(@.type=="B")].at}"#, Ok("y")),
        ("{.all[-3].at}", Err("no single value")),
        ("{.job}", Err("no single value")),
        ("{.job.note}", Err("cannot be the value of l")),
        (".job.id", Err("not of the form")),
        ("{.all[*].at}", Err("not of the form")),
        ("{..id}", Err("not of the form")),
        ("{.job.id}{.job.up}", Err("not of the form")),
        ("{}", Err("not of the form")),
    ] {
        let rule = StateRule { alias_label_name: "l".into(), json_path: path.into() };
        match (preserved_state(&[rule], &status), wanted) {
            (Ok(labels), Ok(value)) => assert_eq!(labels["l"], value),
            (Err(why), Err(part)) => assert!(why.contains(part), "{path}: {why}"),
            other => panic!("{path}: {other:?}"),
        }
    }
}

#[test]
fn health_without_a_generation_counts_only_with_the_whole_share() {
    for (generation, counted, wanted) in
        [(json!(null), 2, true), (json!(null), 4, false), (json!(3), 2, false)]
    {
        let work = json!({
            "spec": {"workload": {"manifests": [{"spec": {"replicas": 4}}]}},
            "status": {
                "conditions": [{"type": "Applied", "observedGeneration": generation}],
                "manifestStatuses": [{"status": {"replicas": counted}}],
            },
        });
        assert_eq!(is_behind_its_share(&work), wanted, "{work}");
    }
}

#[test]
fn a_deployment_has_old_pods_only_if_both_counts_say_so() {
    for (status, wanted) in [
        (json!({"replicas": 2, "updatedReplicas": 1}), true),
        (json!({"replicas": 2, "updatedReplicas": 2}), false),
        (json!({"replicas": 2}), false),
    ] {
        let work = json!({
            "spec": {"workload": {"manifests": [{"apiVersion": "apps/v1", "kind": "Deployment"}]}},
            "status": {"manifestStatuses": [{"status": status}]},
        });
        assert_eq!(has_old_pods(&work), wanted, "{status}");
    }
}

//! What ClusterTaintPolicies make of a member's taints.
//!
//! A policy is written `ADD ON; REMOVE ON; TAINTS`, a test as `Ready=False,Unknown` or `Ready!=True`,
//! and a taint as `key=value:Effect@time`.

use bothy_api::taint_policy::{MatchCondition, TaintPolicySpec};
use bothy_policy::{
    Member,
    taints::{Tainter, unheeded},
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

fn taints(text: &str) -> Vec<Value> {
    let one = |text: &str| {
        let (mut rest, mut taint) = (text, json!({}));
        for (mark, field) in [('@', "timeAdded"), (':', "effect"), ('=', "value")] {
            if let Some((before, value)) = rest.split_once(mark) {
                (rest, taint[field]) = (before, value.into());
            }
        }
        taint["key"] = rest.into();
        taint
    };
    text.split_whitespace().map(one).collect()
}

fn policy(text: &str) -> TaintPolicySpec {
    let test = |text: &str| {
        let (left, values) = text.split_once('=').unwrap();
        MatchCondition {
            condition_type: left.trim_end_matches('!').into(),
            operator: if left.ends_with('!') { "NotIn" } else { "In" }.into(),
            status_values: values.split(',').map(String::from).collect(),
        }
    };
    let parts = Vec::from_iter(text.split(';'));
    TaintPolicySpec {
        target_clusters: None,
        add_on_conditions: parts[0].split_whitespace().map(test).collect(),
        remove_on_conditions: parts[1].split_whitespace().map(test).collect(),
        taints: serde_json::from_value(taints(parts[2]).into()).unwrap(),
    }
}

/// For the member `a`, which is not Ready and has a good Disk.
fn after(policies: &[TaintPolicySpec], allows: bool, present: &[Value], now: &str) -> Vec<Value> {
    let conditions = [
        json!(7),
        json!({"type": "Ready", "status": "False"}),
        json!({"type": "Disk", "status": "True"}),
    ];
    let tainter = Tainter { policies: &Vec::from_iter(policies), allows_no_execute: allows };
    let member = Member { name: "a".into(), ..Member::default() };
    tainter.taints(&member, &conditions, present, &json!(now))
}

/// Each line is `POLICY | POLICY... / TAINTS BEFORE / TAINTS AFTER`.
#[track_caller]
fn check(allows: bool, table: &str) {
    for row in table.trim().lines() {
        let parts = Vec::from_iter(row.split(" /"));
        let policies = Vec::from_iter(parts[0].split('|').map(policy));
        assert_eq!(after(&policies, allows, &taints(parts[1]), "now"), taints(parts[2]), "{row}");
    }
}

#[test]
fn all_tests_must_hold_and_none_or_an_absent_condition_never_does() {
    let table = "
        Ready=False,Unknown;; k=v:NoSchedule / / k=v:NoSchedule@now
        Ready!=True Disk=True;; k:NoSchedule l:NoExecute / / k:NoSchedule@now l:NoExecute@now
        Ready=False Disk=False;; k:NoSchedule / /
        Ready!=False;; k:NoSchedule / /
        Power!=True;; k:NoSchedule / /
        ;; k:NoSchedule l:NoSchedule / k:NoSchedule / k:NoSchedule
        ; Power!=True; k:NoSchedule / k:NoSchedule / k:NoSchedule
        ; Disk=True Ready=True; k:NoSchedule / k:NoSchedule / k:NoSchedule
        ; Disk=True Ready=False; k:NoSchedule / k:NoSchedule /";
    check(true, table);
}

#[test]
fn a_taint_is_known_by_key_and_effect_and_keeps_its_time() {
    let table = "
        Ready=False;; k=new:NoExecute / k=old:NoExecute@then / k=old:NoExecute@then
        Ready=False;; k:NoExecute / k:NoSchedule@then / k:NoSchedule@then k:NoExecute@now
        ; Disk=True; k=new:NoExecute / k:NoSchedule k=old:NoExecute l:NoExecute / k:NoSchedule l:NoExecute";
    check(true, table);
}

#[test]
fn removal_follows_addition_and_the_newest_policy_has_the_last_word() {
    let table = "
        Ready=False; Disk=True; k:NoSchedule / /
        Ready=False; Disk=True; k:NoSchedule / k:NoSchedule /
        Ready=False;; k:NoSchedule | ; Disk=True; k:NoSchedule / /
        Ready=False;; k=1:NoSchedule | Disk=True;; k=2:NoSchedule / / k=1:NoSchedule@now
        ; Disk=True; k:NoExecute | Ready=False;; k:NoExecute / k:NoExecute@then l:NoSchedule / k:NoExecute@then l:NoSchedule
        ; Disk=True; k:NoExecute | Ready=False;; k=2:NoExecute / k=1:NoExecute@then / k=2:NoExecute@then";
    check(true, table);
}

#[test]
fn no_execute_needs_leave_to_be_added_but_not_to_be_removed() {
    let table = "
        Ready=False;; k:NoExecute k:NoSchedule / / k:NoSchedule@now
        Ready=False;; k:NoExecute / k:NoExecute@then / k:NoExecute@then
        ; Disk=True; k:NoExecute / k:NoExecute@then /";
    check(false, table);
    let adding = policy("Ready=False;; k:NoExecute k:NoSchedule");
    let said = unheeded(&adding, false);
    assert!(matches!(&said[..], [it] if it.contains("--allow-no-execute-taint-policy")));
    assert!(unheeded(&adding, true).is_empty());
    assert!(unheeded(&policy("; Ready=True; k:NoExecute"), false).is_empty());
}

#[test]
fn the_taints_that_follow_ready_and_what_makes_no_sense_are_left_alone_and_named() {
    let table = "
        Disk=True;; KEY:NoSchedule KEY:NoExecute k:PreferNoSchedule / / KEY:NoExecute@now
        ; Disk=True; KEY:NoSchedule KEY:NoExecute / KEY:NoSchedule KEY:NoExecute / KEY:NoSchedule";
    for key in ["cluster.karmada.io/not-ready", "cluster.karmada.io/unreachable"] {
        check(true, &table.replace("KEY", key));
        let mut odd = policy(&format!("Disk=True;; {key}:NoSchedule k:Never l:NoSchedule"));
        odd.add_on_conditions[0].operator = "Exists".into();
        let said = unheeded(&odd, true);
        let wanted = ["follows Ready", "k:Never", "\"Exists\" is not"];
        assert!(said.len() == 3 && said.iter().zip(wanted).all(|(it, part)| it.contains(part)));
        assert!(after(&[odd], true, &[], "now").is_empty());
    }
}

#[test]
fn a_member_that_is_no_target_keeps_what_it_has() {
    for (name, wanted) in [("a", "l:NoSchedule@now"), ("b", "k:NoSchedule")] {
        let policies = ["; Disk=True; k:NoSchedule", "Disk=True;; l:NoSchedule"].map(|text| {
            let target_clusters = serde_json::from_value(json!({"clusterNames": [name]})).unwrap();
            TaintPolicySpec { target_clusters, ..policy(text) }
        });
        assert_eq!(after(&policies, true, &taints("k:NoSchedule"), "now"), taints(wanted));
    }
}

const ANY_TAINT: &str = "[kl](=[12])?:(NoSchedule|NoExecute)";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(10),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_policies_settle_at_once_and_renew_no_time(
        policies in vec((vec(select(&["", "Disk=True", "Ready=True"][..]), 2), ANY_TAINT), 0..8),
        present in ANY_TAINT,
        allows: bool,
    ) {
        let written = policies.iter().map(|(on, taint)| format!("{};{taint}", on.join(";")));
        let policies = Vec::from_iter(written.map(|text| policy(&text)));
        let before = taints(&format!("other:NoExecute@then {present}@then"));
        let first = after(&policies, allows, &before, "now");
        assert_eq!(first[0], before[0]);
        let is_old = |it: &&Value| ["key", "effect"].iter().all(|field| it[field] == before[1][field]);
        assert!(first.iter().filter(is_old).all(|it| it["timeAdded"] == "then"));
        assert_eq!(after(&policies, allows, &first, "later"), first);
    }
}

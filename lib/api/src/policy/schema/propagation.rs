//! Defaults and rules for the spec of a propagation policy.
//!
//! A default that depends on another field cannot be stated here: the code supplies it.

use serde_json::{Value, json};

use super::{
    each, filled, object, rule,
    selectors::{cluster_affinity, label_key, resource_selectors},
};
use crate::policy::DEFAULT_SCHEDULER;

const MAX_TERMS: usize = 128;
const MAX_OVERFLOWS: usize = 32;
const MAX_SPREADS: usize = 32;
const MAX_WEIGHTS: usize = 4096;

pub fn spec() -> Value {
    let mut selectors = resource_selectors();
    selectors["minItems"] = 1.into();
    let fixed = rule("self == oldSelf", "schedulerName cannot be changed");
    let one_way = rule(
        &format!(
            "!self.?dispatching.orValue(false) || !has(self.dispatchingOnClusters) || !{}",
            filled("self.dispatchingOnClusters.clusterNames")
        ),
        "give either dispatching or dispatchingOnClusters",
    );
    let fields = json!({
        "resourceSelectors": selectors,
        "placement": placement(),
        "priority": {"default": 0},
        "preemption": {"default": "Never"},
        "conflictResolution": {"default": "Abort"},
        "schedulerName": {"default": DEFAULT_SCHEDULER, "x-kubernetes-validations": [fixed]},
        "failover": failover(),
        "suspension": {"x-kubernetes-validations": [one_way]},
        "schedulePriority": {"properties": {"priorityClassSource": {"enum": ["KubePriorityClass"]}}},
    });
    let rules = [
        rule(
            "self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) && s.name != '')",
            "with preemption Always, every resource selector needs a name",
        ),
        // A policy for a ServiceImport has propagateDeps whether it says so or not.
        rule(
            "!has(self.failover) || !has(self.failover.application) \
             || self.?propagateDeps.orValue(false) \
             || self.resourceSelectors.exists(s, s.kind == 'ServiceImport')",
            "failover.application needs propagateDeps",
        ),
    ];
    object(fields, &rules)
}

fn placement() -> Value {
    let mut weights = each(json!({"targetCluster": cluster_affinity(), "weight": {"minimum": 1}}));
    weights["maxItems"] = MAX_WEIGHTS.into();
    let group = json!({"properties": {"groupByLabelKey": label_key()}});
    let apart = rule(
        "!has(self.affinity) || !has(self.antiAffinity) \
         || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey",
        "affinity and antiAffinity need different keys",
    );
    let fields = json!({
        "clusterAffinity": cluster_affinity(),
        "clusterAffinities": terms(),
        "clusterTolerations": each(json!({
            "operator": {"enum": ["", "Equal", "Exists"]},
            "effect": {"enum": ["", "NoSchedule", "PreferNoSchedule", "NoExecute"]},
        })),
        "spreadConstraints": spread_constraints(),
        "replicaScheduling": {"properties": {
            "replicaSchedulingType": {"default": "Divided"},
            "weightPreference": {"properties": {"staticWeightList": weights}},
        }},
        "workloadAffinity": object(json!({"affinity": group, "antiAffinity": group}), &[apart]),
    });
    let (termed, overflows) = (filled("self.clusterAffinities"), filled("t.overflowAffinities"));
    let by_capacity = "has(self.replicaScheduling) \
        && self.replicaScheduling.replicaSchedulingType == 'Divided' \
        && (self.replicaScheduling.?replicaDivisionPreference.orValue('') == 'Aggregated' \
        || self.replicaScheduling.?weightPreference.?dynamicWeight.hasValue())";
    let rules = [
        rule(
            &format!("!has(self.clusterAffinity) || !{termed}"),
            "give either clusterAffinity or clusterAffinities",
        ),
        rule(
            &format!(
                "!{termed} || !self.clusterAffinities.exists(t, {overflows}) || {by_capacity}"
            ),
            "overflowAffinities need replicas that are Divided by dynamicWeight or Aggregated",
        ),
    ];
    object(fields, &rules)
}

fn terms() -> Value {
    let mut named = cluster_affinity();
    named["properties"]["affinityName"] = label_key();
    named["properties"]["affinityName"]["maxLength"] = 32.into();
    let unique = rule(
        "self.all(a, self.exists_one(b, a.affinityName == b.affinityName))",
        "no two terms may have the same affinityName",
    );
    let list = |most: usize, term: &Value| json!({"maxItems": most, "items": term, "x-kubernetes-validations": [unique]});
    let mut term = named.clone();
    term["properties"]["overflowAffinities"] = list(MAX_OVERFLOWS, &named);
    let [overflows, names, excludes] =
        ["self.overflowAffinities", "self.clusterNames", "self.exclude"].map(filled);
    let selects = "has(self.labelSelector) || has(self.fieldSelector)";
    let apart = "self.overflowAffinities.all(o, o.affinityName != self.affinityName)";
    term["x-kubernetes-validations"] = json!([
        rule(
            &format!("!{overflows} || {selects} || {names} || {excludes}"),
            "a term that selects every cluster cannot have overflowAffinities",
        ),
        rule(
            &format!("!{overflows} || {apart}"),
            "a term and its overflowAffinities cannot have the same affinityName",
        ),
    ]);
    list(MAX_TERMS, &term)
}

fn spread_constraints() -> Value {
    let fields = json!({"minGroups": {"minimum": 0, "default": 1}, "maxGroups": {"minimum": 0}});
    let rules = [
        rule(
            "!has(self.spreadByField) || self.?spreadByLabel.orValue('') == ''",
            "give either spreadByField or spreadByLabel",
        ),
        rule(
            "!has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups",
            "maxGroups cannot be less than minGroups",
        ),
    ];
    let by_field = "c.?spreadByLabel.orValue('') == ''";
    let by = |field| format!("{by_field} && c.?spreadByField.orValue('cluster') == '{field}'");
    let once = ["cluster", "region", "zone", "provider"].map(|field| {
        rule(
            &format!("!self.exists(c, {0}) || self.exists_one(c, {0})", by(field)),
            &format!("only one constraint may spread by {field}"),
        )
    });
    let with_cluster = rule(
        &format!("!self.exists(c, {by_field}) || self.exists(c, {})", by("cluster")),
        "a constraint by region, zone or provider needs one by cluster beside it",
    );
    json!({
        "maxItems": MAX_SPREADS,
        "items": object(fields, &rules),
        "x-kubernetes-validations": Vec::from_iter(once.into_iter().chain([with_cluster])),
    })
}

fn failover() -> Value {
    let state = json!({"properties": {"rules": each(json!({"aliasLabelName": label_key()}))}});
    let application = json!({
        "decisionConditions": {"properties": {"tolerationSeconds": {"minimum": 0, "default": 300}}},
        "purgeMode": {"default": "Gracefully"},
        "gracePeriodSeconds": {"minimum": 1},
        "statePreservation": state,
    });
    let graceful = rule(
        "!has(self.gracePeriodSeconds) || self.purgeMode in ['Gracefully', 'Graciously']",
        "gracePeriodSeconds needs purgeMode Gracefully",
    );
    json!({"properties": {
        "application": object(application, &[graceful]),
        "cluster": {"properties": {
            "purgeMode": {"enum": ["Directly", "Gracefully"], "default": "Gracefully"},
            "statePreservation": state,
        }},
    }})
}

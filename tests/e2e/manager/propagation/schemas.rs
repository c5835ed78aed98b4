//! What the CRDs of policies and bindings refuse, accept and fill in, by dry runs.

use bothy_tests::{Api, eventually};
use serde_json::{Value, json};

use super::support::shared;

const POLICY: &str = "policy.karmada.io/v1alpha1";
const PODS: &str = "resourceSelectors: [{apiVersion: v1, kind: Pod}]";

/// The spec as it would be stored, or the refusal. `fields` is the inside of a YAML map.
async fn stored(api: &Api, version: &str, kind: &str, fields: &str) -> Result<Value, String> {
    let scope = if kind.starts_with("Cluster") { "" } else { "/namespaces/default" };
    let plural = kind.to_lowercase().replace("policy", "policie") + "s";
    let path = format!("/apis/{version}{scope}/{plural}?dryRun=All&fieldValidation=Strict");
    let metadata = json!({"name": "n".repeat(253)});
    let object =
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": map(fields)});
    let send = async || {
        let reply = api.request("POST", &path).json(&object).send().await;
        anyhow::ensure!(reply.status != 404);
        Ok(reply)
    };
    let mut answer = eventually("the kind", send).await.json();
    match answer["message"].as_str() {
        Some(refusal) => Err(refusal.into()),
        None => Ok(answer["spec"].take()),
    }
}

fn map(fields: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(&format!("{{{fields}}}"), options).unwrap()
}

/// Each line is `FIELDS => PART OF THE REFUSAL`, or `FIELDS` that are accepted. They replace `_` in `frame`.
async fn check(kind: &str, frame: &str, table: &str) {
    let api = shared().await.0.admin().keep_alive();
    for row in table.trim().lines().map(str::trim) {
        let (fields, refusal) = row.split_once(" => ").map_or((row, None), |(a, b)| (a, Some(b)));
        for kind in [kind.into(), format!("Cluster{kind}")] {
            match (stored(&api, POLICY, &kind, &frame.replace('_', fields)).await, refusal) {
                (Ok(_), None) => {}
                (Err(found), Some(wanted)) if found.contains(wanted) => {}
                (found, _) => panic!("{kind} {row}: {found:?}"),
            }
        }
    }
}

#[tokio::test]
async fn propagation_policies_are_checked() {
    let table = "
        resourceSelectors: [] => at least 1 items
        resourceSelectors: [{apiVersion: v1, kind: Pod, name: a}], preemption: Always
        resourceSelectors: [{apiVersion: a/v1, kind: ServiceImport}], failover: {application: {decisionConditions: {}}}
        resourceSelectors: [{apiVersion: v1, kind: Pod, labelSelector: {matchLabels: {a b: c}}}] => the key a b is not";
    check("PropagationPolicy", "_", table).await;
    let table = "
        preemption: Always => every resource selector needs a name
        priority: null, placement: null, suspension: null, association: true, activationPreference: Lazy
        suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [a]}} => give either dispatching
        suspension: {dispatching: false, dispatchingOnClusters: {clusterNames: [a]}}
        suspension: {dispatching: true, dispatchingOnClusters: {}}
        schedulePriority: {priorityClassSource: Other, priorityClassName: a} => KubePriorityClass
        failover: {cluster: {purgeMode: Never}} => Unsupported value
        failover: {application: {decisionConditions: {}}} => needs propagateDeps
        propagateDeps: true, failover: {application: {decisionConditions: {}, gracePeriodSeconds: 1}}
        propagateDeps: true, failover: {application: {decisionConditions: {}, gracePeriodSeconds: 1, purgeMode: Never}} => needs purgeMode";
    check("PropagationPolicy", &format!("{PODS}, _"), table).await;
    let table = "
        clusterAffinity: {}, clusterAffinities: [{affinityName: a}] => give either clusterAffinity or
        clusterAffinity: {}, clusterAffinities: []
        clusterAffinities: [{affinityName: a}, {affinityName: a}] => the same affinityName
        clusterAffinities: [{affinityName: a b}] => affinityName in body should match
        clusterAffinities: [{affinityName: a123456789012345678901234567890123}] => Too long
        clusterAffinities: [{affinityName: a, exclude: [x], overflowAffinities: [{affinityName: b}]}] => need replicas that are Divided
        clusterAffinities: [{affinityName: a, exclude: [x], overflowAffinities: [{affinityName: b}]}], replicaScheduling: {replicaDivisionPreference: Aggregated}
        clusterAffinities: [{affinityName: a, exclude: [x], overflowAffinities: [{affinityName: b}]}], replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}
        clusterAffinities: [{affinityName: a, exclude: [x], overflowAffinities: [{affinityName: a}]}] => cannot have the same affinityName
        clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b}]}] => selects every cluster
        clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}}
        clusterAffinity: {fieldSelector: {matchExpressions: [{key: city, operator: In}]}} => \"provider\", \"region\", \"zone\"
        clusterAffinity: {fieldSelector: {matchExpressions: [{key: zone, operator: Exists}]}} => \"In\", \"NotIn\"
        clusterAffinity: {labelSelector: {matchLabels: {a.io/B_1: ''}, matchExpressions: [{key: a, operator: Exists}]}}
        clusterAffinity: {labelSelector: {matchExpressions: [{key: a, operator: Gt}]}} => Unsupported value
        clusterAffinity: {labelSelector: {matchExpressions: [{key: a, operator: In}]}} => In and NotIn need values
        clusterTolerations: [{operator: Exists}, {key: a, effect: NoExecute, tolerationSeconds: 5}]
        clusterTolerations: [{key: a, operator: Lt}] => Unsupported value
        spreadConstraints: [{maxGroups: 2}, {spreadByField: region, minGroups: 2, maxGroups: 0}, {spreadByLabel: a}]
        spreadConstraints: [{spreadByField: region}] => needs one by cluster
        spreadConstraints: [{}, {spreadByField: cluster}] => only one constraint may spread by cluster
        spreadConstraints: [{spreadByField: cluster, spreadByLabel: a}] => give either spreadByField
        spreadConstraints: [{minGroups: 3, maxGroups: 2}] => maxGroups cannot be less
        spreadConstraints: [{minGroups: -1}] => greater than or equal to 0
        replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {}, weight: 0}]}} => greater than or equal to 1
        workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: a}} => need different keys";
    check("PropagationPolicy", &format!("{PODS}, placement: {{_}}"), table).await;
}

#[tokio::test]
async fn override_policies_are_checked() {
    let table = "
        overrideRules: [{overriders: {}}], overriders: {}
        overrideRules: [{overriders: {}}], targetCluster: {} => targetCluster cannot stand beside
        overrideRules: [{overriders: {}}], overriders: {plaintext: [{path: /a, operator: remove}]} => overriders cannot stand beside
        overrideRules: [], targetCluster: {}, overriders: {labelsOverrider: [{operator: remove, value: {a: '*'}}]}
        overriders: {argsOverrider: [{containerName: a, operator: replace}]} => \"add\", \"remove\"";
    check("OverridePolicy", "_", table).await;
    let table = "
        plaintext: [{path: spec/replicas, operator: remove}] => plaintext[0].path: Invalid value
        plaintext: [{path: /a, operator: move}] => Unsupported value
        imageOverrider: [{component: Digest, operator: add}] => Unsupported value
        imageOverrider: [{component: Tag, operator: add, predicate: {path: image}}] => must be a JSON Pointer
        commandOverrider: [{containerName: a, operator: replace}] => \"add\", \"remove\"
        labelsOverrider: [{operator: add, value: {a--b.io/C_d.e: f, g: ''}}]
        labelsOverrider: [{operator: add, value: {a: b c}}] => value.a in body should match
        labelsOverrider: [{operator: add, value: {a-: b}}] => the key a- is not a name
        labelsOverrider: [{operator: add, value: {A.io/b: c}}] => the key A.io/b has something other than a domain
        annotationsOverrider: [{operator: add, value: {A.io/b: any text}}]
        annotationsOverrider: [{operator: add, value: {a/b/c: d}}] => something other than a domain
        fieldOverrider: [{fieldPath: /a, yaml: [{subPath: /b, operator: remove}, {subPath: '', operator: add, value: null}]}]
        fieldOverrider: [{fieldPath: /a}] => give either json or yaml
        fieldOverrider: [{fieldPath: /a, json: [{subPath: /b, operator: remove}], yaml: [{subPath: /b, operator: remove}]}] => give either json or yaml
        fieldOverrider: [{fieldPath: a, json: [{subPath: /b, operator: remove}]}] => must be a JSON Pointer
        fieldOverrider: [{fieldPath: /a, json: [{subPath: b, operator: remove}]}] => must be a JSON Pointer
        fieldOverrider: [{fieldPath: /a, json: [{subPath: /b, operator: add}]}] => value: Required value";
    check("OverridePolicy", "overrideRules: [{overriders: {_}}]", table).await;
}

#[tokio::test]
async fn policies_get_defaults_and_bindings_keep_what_they_are_given() {
    let api = shared().await.0.admin().keep_alive();
    let sparse =
        "placement: {replicaScheduling: {}, spreadConstraints: [{}]}, failover: {cluster: {}}";
    let filled = format!(
        "{PODS}, priority: 0, preemption: Never, conflictResolution: Abort, \
         schedulerName: default-scheduler, failover: {{cluster: {{purgeMode: Gracefully}}}}, placement: \
         {{replicaScheduling: {{replicaSchedulingType: Divided}}, spreadConstraints: [{{minGroups: 1}}]}}"
    );
    let found = stored(&api, POLICY, "PropagationPolicy", &format!("{PODS}, {sparse}")).await;
    assert_eq!(found, Ok(map(&filled)));

    let values = ["1", "a", "null", "[{a: null}]", "{a: {b: 1.5}}"];
    let patches =
        values.map(|value| format!("{{path: /a, operator: add, value: {value}}}")).join(",");
    let any = format!("overriders: {{plaintext: [{patches}, {{path: /a, operator: add}}]}}");
    assert_eq!(stored(&api, POLICY, "OverridePolicy", &any).await, Ok(map(&any)));

    let older = "replicas: 1, resourcePerReplicas: {cpu: 1, memory: 1Gi}";
    let given = format!("resource: {{apiVersion: v1, kind: Pod, name: a, {older}}}, {sparse}");
    for version in ["work.karmada.io/v1alpha1", "work.karmada.io/v1alpha2"] {
        for kind in ["ResourceBinding", "ClusterResourceBinding"] {
            let wanted = map(&format!("{given}, conflictResolution: Abort"));
            assert_eq!(stored(&api, version, kind, &given).await, Ok(wanted));
        }
    }
}

#[tokio::test]
async fn a_policy_with_a_rule_or_a_weight_for_each_of_500_members_is_within_the_cost_limits() {
    let target = "targetCluster: {labelSelector: {matchLabels: {example.com/site: a}}}";
    let labels = "overriders: {labelsOverrider: [{operator: add, value: {example.com/site: a}}]}";
    let many = |fields: &str| format!("{{{target}, {fields}}},").repeat(500);
    check("OverridePolicy", "overrideRules: [_]", &many(labels)).await;
    let weights = "placement: {replicaScheduling: {weightPreference: {staticWeightList: [_]}}}";
    check("PropagationPolicy", &format!("{PODS}, {weights}"), &many("weight: 1")).await;
}

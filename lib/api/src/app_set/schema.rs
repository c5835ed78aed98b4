//! The CRDs of YurtAppSet and YurtAppDaemon: their versions, defaults and validation.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{HISTORY_LIMIT, YurtAppDaemon, YurtAppSet};
use crate::crds::{add_rules, merge};

/// The API server accepts a rule only if it can bound its cost.
const MAX_POOLS: usize = 5000;
const MAX_EXPRESSIONS: usize = 32;

/// Both definitions, with every version.
pub fn definitions() -> serde_json::Result<[CustomResourceDefinition; 2]> {
    let (mut set, daemon) = (json!(YurtAppSet::crd()), json!(YurtAppDaemon::crd()));
    let mut stored = set["spec"]["versions"][0].take();
    // Workloads name their set in a label.
    let name =
        json!({"type": "object", "properties": {"name": {"type": "string", "maxLength": 63}}});
    stored["schema"]["openAPIV3Schema"]["properties"]["metadata"] = name;
    let columns = [
        ("READY", "integer", ".status.readyReplicas"),
        ("WorkloadTemplate", "string", ".status.templateType"),
        ("AGE", "date", ".metadata.creationTimestamp"),
    ];
    let columns =
        columns.map(|(name, kind, at)| json!({"name": name, "type": kind, "jsonPath": at}));
    let mut older = stored.clone();
    merge(
        &mut older,
        json!({"name": "v1alpha1", "storage": false, "additionalPrinterColumns": columns}),
    );
    set["spec"]["versions"] = json!([older, stored]);
    // Said outright, or an apply over OpenYurt's definition would keep its webhook.
    set["spec"]["conversion"] = json!({"strategy": "None"});
    Ok([serde_json::from_value(set)?, serde_json::from_value(daemon)?])
}

pub(super) fn constrain_set(schema: &mut Schema) {
    constrain_daemon(schema);
    let rules = json!({
        "x-kubernetes-validations": [
            rule(
                "has(self.workload) || has(self.workloadTemplate) && has(self.selector)",
                "give workload, or else v1alpha1's workloadTemplate and selector",
            ),
            rule(
                "has(self.workload) \
                 ? !has(self.workloadTemplate) && !has(self.selector) && !has(self.topology) \
                 : !has(self.pools) && !has(self.nodepoolSelector)",
                "workload, pools and nodepoolSelector cannot be mixed with v1alpha1's \
                 workloadTemplate, selector and topology",
            ),
        ],
        "properties": {
            "workload": {
                "x-kubernetes-validations": [rule(
                    "has(self.workloadTemplate.deploymentTemplate) \
                     == has(oldSelf.workloadTemplate.deploymentTemplate)",
                    "the kind of the template cannot be changed",
                )],
                "properties": {"workloadTweaks": {"maxItems": MAX_POOLS}},
            },
            "topology": {"properties": {"pools": {
                "maxItems": MAX_POOLS,
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["name"],
                "items": {"properties": {
                    "name": {"maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"},
                }},
            }}},
        },
    });
    add_rules(schema, rules);
}

pub(super) fn constrain_daemon(schema: &mut Schema) {
    let selects = rule(
        "size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0",
        "cannot be empty",
    );
    let rules = json!({"properties": {
        "revisionHistoryLimit": {"minimum": 0, "default": HISTORY_LIMIT},
        "selector": {"x-kubernetes-validations": [selects]},
    }});
    add_rules(schema, rules);
}

pub(super) fn one_template(schema: &mut Schema) {
    let one = rule(
        "has(self.deploymentTemplate) != has(self.statefulSetTemplate)",
        "give either deploymentTemplate or statefulSetTemplate",
    );
    add_rules(schema, json!({"x-kubernetes-validations": [one]}));
}

pub(super) fn selector(_: &mut SchemaGenerator) -> Schema {
    let mut expressions = requirements(&["In", "NotIn", "Exists", "DoesNotExist"]);
    expressions["maxItems"] = MAX_EXPRESSIONS.into();
    expressions["items"]["x-kubernetes-validations"] = json!([rule(
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        "In and NotIn need values, and the other operators take none",
    )]);
    json_schema!({"type": "object", "x-kubernetes-map-type": "atomic", "properties": {
        "matchLabels": {"type": "object", "additionalProperties": {"type": "string"}},
        "matchExpressions": expressions,
    }})
}

pub(super) fn node_term(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-map-type": "atomic", "properties": {
        "matchExpressions": requirements(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
        "matchFields": requirements(&["In", "NotIn"]),
    }})
}

pub(super) fn tolerations(_: &mut SchemaGenerator) -> Schema {
    let text = json!({"type": "string"});
    json_schema!({"type": "array", "items": {"type": "object", "properties": {
        "key": text, "operator": text, "value": text, "effect": text,
        "tolerationSeconds": {"type": "integer", "format": "int64"},
    }}})
}

pub(super) fn operation(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "enum": ["add", "remove", "replace"]})
}

pub(super) fn anything(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}

fn requirements(operators: &[&str]) -> Value {
    json!({"type": "array", "items": {
        "type": "object",
        "required": ["key", "operator"],
        "properties": {
            "key": {"type": "string"},
            "operator": {"type": "string", "enum": operators},
            "values": {"type": "array", "items": {"type": "string"}},
        },
    }})
}

fn rule(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

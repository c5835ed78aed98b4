//! The NodePool CRD: its versions, defaults and validation.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceConversion, CustomResourceDefinition, CustomResourceDefinitionVersion,
    JSONSchemaProps,
};
use kube::CustomResourceExt;
use schemars::Schema;
use serde_json::{Value, json};

use super::{
    CLOUD, EDGE, EFFECTS, MARK, NodePool, RANDOM, SHARED_BY_DEFAULT,
    keys::{RESERVED_ANNOTATIONS, RESERVED_LABELS, RESERVED_TAINTS},
};
use crate::crds::add_rules;

pub(crate) const DOMAIN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
pub(crate) const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
/// The API server accepts a rule only if it can bound its cost.
const MAX_ENTRIES: usize = 256;

/// The definition, with every version.
pub fn definition() -> CustomResourceDefinition {
    let mut crd = NodePool::crd();
    let mut stored = crd.spec.versions.remove(0);
    if let Some(root) = stored.schema.as_mut().and_then(|all| all.open_api_v3_schema.as_mut()) {
        let typed = |kind: &str| JSONSchemaProps { type_: Some(kind.into()), ..Default::default() };
        // Nodes name their pool in a label.
        let name = JSONSchemaProps { max_length: Some(63), ..typed("string") };
        let properties = Some([("name".into(), name)].into());
        let metadata = JSONSchemaProps { properties, ..typed("object") };
        root.properties.get_or_insert_default().insert("metadata".into(), metadata);
        root.required = None;
    }
    let older = ["v1alpha1", "v1beta1"].map(|name| CustomResourceDefinitionVersion {
        name: name.into(),
        storage: false,
        ..stored.clone()
    });
    crd.spec.versions = older.into_iter().chain([stored]).collect();
    // Said outright, or an apply over OpenYurt's definition would keep its webhook.
    crd.spec.conversion = Some(CustomResourceConversion { strategy: "None".into(), webhook: None });
    crd
}

/// Adds the defaults and the rules to the schema of `spec`.
pub(super) fn constrain(schema: &mut Schema) {
    let (key, value) = (format!("^({DOMAIN}/)?{WORD}$"), format!("^({WORD})?$"));
    let value = json!({"maxLength": 63, "pattern": value});
    let keys = |spelt: &str, reserved: &[&str]| {
        let valid = format!("{spelt}.matches('{key}') && k.indexOf('/') <= 253");
        let free = format!("!(k in {})", json!(reserved));
        json!([
            every_key(&valid, "is not a name of up to 63 characters, with or without DOMAIN/"),
            every_key(&free, "is set by the manager or by Kubernetes, and not by a pool"),
        ])
    };
    let shared = SHARED_BY_DEFAULT.map(|(group, version, resource)| {
        json!({"group": group, "version": version, "resource": resource})
    });
    let rules = json!({
        "default": {"type": EDGE},
        "x-kubernetes-validations": [
            fixed("type", |spec| format!("{spec}.type")),
            fixed("hostNetwork", |spec| format!("{spec}.?hostNetwork.orValue(false)")),
            fixed("interConnectivity", |spec| format!("{spec}.?interConnectivity.orValue(false)")),
            {
                "rule": format!("!self.?hostNetwork.orValue(false) || self.type != '{CLOUD}'"),
                "fieldPath": ".hostNetwork",
                "message": "a Cloud pool cannot have hostNetwork",
            },
        ],
        "properties": {
            "type": {"enum": [EDGE, CLOUD], "default": EDGE},
            "labels": {
                "maxProperties": MAX_ENTRIES,
                "additionalProperties": value,
                "x-kubernetes-validations": keys("k", RESERVED_LABELS),
            },
            "annotations": {
                "maxProperties": MAX_ENTRIES,
                "x-kubernetes-validations": keys("k.lowerAscii()", RESERVED_ANNOTATIONS),
            },
            "taints": {
                "maxItems": MAX_ENTRIES,
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["key", "effect"],
                "items": {"properties": {
                    "key": {"maxLength": 317, "pattern": key, "x-kubernetes-validations": [
                        {
                            "rule": "self.indexOf('/') <= 253",
                            "message": "the domain may have 253 characters",
                        },
                        {
                            "rule": format!("!(self in {})", json!(RESERVED_TAINTS)),
                            "message": "this taint is set by Kubernetes, and not by a pool",
                        },
                    ]},
                    "value": value,
                    "effect": {"enum": EFFECTS},
                }},
            },
            "leaderElectionStrategy": {"enum": [RANDOM, MARK], "default": RANDOM},
            "leaderReplicas": {"minimum": 0, "default": 1},
            "poolScopeMetadata": {"default": shared},
        },
    });
    add_rules(schema, rules);
}

/// A rule on each key `k` of a map, which names the first that breaks it.
pub(crate) fn every_key(holds: &str, complaint: &str) -> Value {
    json!({
        "rule": format!("self.all(k, {holds})"),
        "message": format!("a key {complaint}"),
        "messageExpression":
            format!("'the key %s {complaint}'.format([self.filter(k, !({holds}))[0]])"),
    })
}

/// `value` spells the field of a spec.
fn fixed(field: &str, value: fn(&str) -> String) -> Value {
    json!({
        "rule": format!("{} == {}", value("self"), value("oldSelf")),
        "fieldPath": format!(".{field}"),
        "message": format!("{field} cannot be changed: make another pool, and move the nodes there"),
    })
}

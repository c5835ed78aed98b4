//! The Cluster CRD's validation. Its defaults are the manager's, since they need a clock or a sort.
//!
//! Each rule sits on the smallest field that it can. The API server lets an unchanged field pass, so
//! a Cluster that was stored before a rule can still be updated.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::Cluster;
use crate::{
    crds::merge,
    node_pool::schema::{DOMAIN, WORD},
};

/// The definition, with its rules.
pub(crate) fn definition() -> serde_json::Result<CustomResourceDefinition> {
    // It has to fit in the name of a namespace.
    let name =
        json!({"type": "string", "maxLength": 48, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"});
    let fields =
        json!({"metadata": {"type": "object", "properties": {"name": name}}, "spec": spec()});
    let mut crd = serde_json::to_value(Cluster::crd())?;
    merge(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"], fields);
    serde_json::from_value(crd)
}

fn spec() -> Value {
    let value = json!({"maxLength": 63, "pattern": format!("^({WORD})?$")});
    // The manager moves a zone to zones, and the same file may then be applied again.
    let agree = "!has(self.zone) || self.zone == '' || !has(self.zones) || size(self.zones) == 0 \
                 || self.zones == [self.zone]";
    // With `dyn` this also compiles before Kubernetes 1.30, which has no optional `oldSelf`.
    let old = "dyn(oldSelf).value()";
    let had_both = format!("dyn(oldSelf).hasValue() && has({old}.zone) && has({old}.zones)");
    json!({
        "x-kubernetes-validations": [{
            "rule": format!("{agree} || {had_both}"),
            "optionalOldSelf": true,
            "fieldPath": ".zone",
            "message": "zone and zones cannot both be set: use zones",
        }],
        "properties": {
            "provider": value,
            "region": value,
            "zone": value,
            "zones": {"items": value},
            "proxyURL": {"x-kubernetes-validations": [{
                "rule": "self == '' || self.matches('^(?i)(https?|socks5)://')",
                "message": "expected a URL that starts with http://, https:// or socks5://",
            }]},
            "taints": {
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["key", "effect"],
                "items": {"properties": {
                    "key": {"maxLength": 317, "pattern": format!("^({DOMAIN}/)?{WORD}$")},
                    "value": value,
                    "effect": {"enum": ["NoSchedule", "NoExecute"]},
                }},
            },
            "resourceModels": models(),
        },
    })
}

/// In any order. The API server cannot bound the cost of parsing a quantity, nor of `==` on one, so
/// amounts are compared as they are written, and by `in`.
fn models() -> Value {
    let names = |model: &str| format!("{model}.ranges.map(r, r.name)");
    let amounts = |model: &str, bound: &str| {
        format!(
            "{model}.ranges.map(r, type(r.{bound}) in [int] ? string(int(r.{bound})) : r.{bound})"
        )
    };
    let apart =
        "high.grade <= low.grade || self.exists(m, low.grade < m.grade && m.grade < high.grade)";
    // Only minimums decide a node's grade, so a grade may be written without an end.
    let endless = format!("low.ranges.all(r, r.max in ['{}'])", i64::MAX);
    let (ends, starts) = (amounts("low", "max"), amounts("high", "min"));
    json!({
        "maxItems": 32,
        "items": {"properties": {"ranges": {"maxItems": 8}}},
        "x-kubernetes-validations": [
            {
                "rule": "self.all(m, self.exists_one(other, other.grade == m.grade))",
                "message": "two models have the same grade",
            },
            {
                "rule": format!("self.all(m, {} in [{}])", names("m"), names("self[0]")),
                "message": "every grade needs the same resources, in the same order",
            },
            {
                "rule": format!("self.all(low, self.all(high, {apart} || {endless} || {ends} in [{starts}]))"),
                "message": "the ranges must be contiguous: write each min just as the max of the grade below",
            },
        ],
    })
}

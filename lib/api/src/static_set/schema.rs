//! The YurtStaticSet CRD's defaults and validation.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{HISTORY_LIMIT, MAX_UNAVAILABLE, OTA, ROLLING, YurtStaticSet, release::MAX_NAME};
use crate::crds::add_rules;

/// The definition.
pub fn definition() -> CustomResourceDefinition {
    YurtStaticSet::crd()
}

/// Only the outline of a pod. The manager has the API server check the rest.
pub(super) fn template(_: &mut SchemaGenerator) -> Schema {
    let text = json!({"type": "string", "minLength": 1});
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "required": ["spec"],
        "properties": {"spec": {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            "required": ["containers"],
            "properties": {"containers": {"type": "array", "minItems": 1, "items": {
                "type": "object",
                "x-kubernetes-preserve-unknown-fields": true,
                "required": ["name", "image"],
                "properties": {"name": text, "image": text},
            }}},
        }},
    })
}

/// Adds the defaults and the rules to the schema of `spec`.
pub(super) fn constrain(schema: &mut Schema) {
    let rule = |rule: &str, message: &str| json!([{"rule": rule, "message": message}]);
    let kinds = json!([ROLLING, OTA].map(str::to_ascii_lowercase));
    let rules = json!({
        "required": ["staticPodManifest", "template"],
        "properties": {
            "staticPodManifest": {"maxLength": MAX_NAME, "x-kubernetes-validations": rule(
                "self.matches('^[-_A-Za-z0-9][-_.A-Za-z0-9]*$')",
                "must be a bare file name: letters, digits, '-', '_' and '.', with no '.' first",
            )},
            "revisionHistoryLimit": {"minimum": 0, "default": HISTORY_LIMIT},
            "upgradeStrategy": {
                "default": {"type": ROLLING, "maxUnavailable": MAX_UNAVAILABLE},
                "properties": {
                    "type": {"default": ROLLING, "maxLength": 32, "x-kubernetes-validations": rule(
                        &format!("self.lowerAscii() in {kinds}"),
                        &format!("must be {ROLLING} or {OTA}"),
                    )},
                    "maxUnavailable": {"default": MAX_UNAVAILABLE, "x-kubernetes-validations": rule(
                        "type(self) == int ? self >= 0 && self <= 2147483647 \
                         : self.matches('^(100|[0-9]{1,2})%$')",
                        "must be a number from 0, or a percentage from 0% to 100%",
                    )},
                },
            },
        },
    });
    add_rules(schema, rules);
}

//! Rules for the spec of an override policy.

use serde_json::{Value, json};

use super::{
    each, filled, object, rule,
    selectors::{annotations, cluster_affinity, labels, resource_selectors},
};
use crate::crds::merge;

const MAX_RULES: usize = 512;
/// Of labelsOverrider and of annotationsOverrider, in one rule.
const MAX_MAP_OVERRIDERS: usize = 16;

pub fn spec() -> Value {
    let mut checked = overriders();
    merge(&mut checked, checks());
    let mut rules = each(json!({"targetCluster": cluster_affinity(), "overriders": checked}));
    rules["maxItems"] = MAX_RULES.into();
    let fields = json!({
        "resourceSelectors": resource_selectors(),
        "overrideRules": rules,
        "targetCluster": cluster_affinity(),
        // Karmada does not check this form, so stored policies may rely on that.
        "overriders": overriders(),
    });
    let kinds = ["image", "command", "args", "labels", "annotations", "field"];
    let lists = kinds.map(|kind| filled(&format!("self.overriders.{kind}Overrider"))).join(" || ");
    let (ruled, plaintext) = (filled("self.overrideRules"), filled("self.overriders.plaintext"));
    let rules = [
        rule(
            &format!("!{ruled} || !has(self.targetCluster)"),
            "targetCluster cannot stand beside overrideRules: move it into a rule",
        ),
        rule(
            &format!("!{ruled} || !has(self.overriders) || !({plaintext} || {lists})"),
            "overriders cannot stand beside overrideRules: move them into a rule",
        ),
    ];
    object(fields, &rules)
}

fn overriders() -> Value {
    let patches =
        each(json!({"value": {"nullable": true, "x-kubernetes-preserve-unknown-fields": true}}));
    let words = each(json!({"operator": {"enum": ["add", "remove"]}}));
    json!({"properties": {
        "plaintext": patches,
        "commandOverrider": words,
        "argsOverrider": words,
        "fieldOverrider": each(json!({"json": patches, "yaml": patches})),
    }})
}

fn checks() -> Value {
    let maps = |value: Value| json!({"maxItems": MAX_MAP_OVERRIDERS, "items": {"properties": {"value": value}}});
    let inner = json!({"items": {
        "x-kubernetes-validations": [pointer("subPath")],
        // CEL cannot see a field that has no type. The error is that of the closer alternative.
        "anyOf": [
            {"properties": {"operator": {"enum": ["add", "replace"]}}, "required": ["value"]},
            {"properties": {"operator": {"enum": ["remove"]}}},
        ],
    }});
    let one_format = rule(
        &format!("{} != {}", filled("self.json"), filled("self.yaml")),
        "give either json or yaml",
    );
    let field = object(json!({"json": inner, "yaml": inner}), &[pointer("fieldPath"), one_format]);
    let path = json!({"x-kubernetes-validations": [pointer("path")]});
    json!({"properties": {
        "plaintext": {"items": path},
        "imageOverrider": each(json!({"predicate": path})),
        "labelsOverrider": maps(labels()),
        "annotationsOverrider": maps(annotations()),
        "fieldOverrider": {"items": field},
    }})
}

fn pointer(field: &str) -> Value {
    json!({
        "rule": format!("self.{field} == '' || self.{field}.startsWith('/')"),
        "fieldPath": format!(".{field}"),
        "message": "must be a JSON Pointer, such as /spec/replicas",
    })
}

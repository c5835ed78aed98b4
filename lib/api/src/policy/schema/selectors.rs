//! Rules for labels, and for what selects objects and members.

use serde_json::{Value, json};

use super::{each, filled, object, rule};
use crate::node_pool::schema::{DOMAIN, WORD, every_key};

const MAX_SELECTORS: usize = 4096;
const MAX_KEYS: usize = 64;

pub fn label_key() -> Value {
    json!({"maxLength": 317, "pattern": format!("^({DOMAIN}/)?{WORD}$")})
}

fn label_value() -> Value {
    json!({"pattern": format!("^({WORD})?$")})
}

pub fn labels() -> Value {
    let mut map = keyed("");
    map["additionalProperties"] = label_value();
    map
}

pub fn annotations() -> Value {
    keyed("(?i)")
}

/// A rule is priced by the length of its pattern, so there are two, and they are terse.
fn keyed(flags: &str) -> Value {
    let name = r"k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$')";
    let domain = format!(r"k.matches(r'{flags}^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$')");
    json!({"maxProperties": MAX_KEYS, "x-kubernetes-validations": [
        every_key(name, "is not a name of up to 63 characters, with or without DOMAIN/"),
        every_key(&domain, "has something other than a domain before its slash"),
    ]})
}

fn label_selector() -> Value {
    let fields = json!({
        "key": label_key(),
        "operator": {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
        "values": {"items": label_value()},
    });
    let values = rule(
        &format!("(self.operator in ['In', 'NotIn']) == {}", filled("self.values")),
        "In and NotIn need values, and Exists and DoesNotExist take none",
    );
    json!({"properties": {
        "matchLabels": labels(),
        "matchExpressions": {"items": object(fields, &[values])},
    }})
}

pub fn resource_selectors() -> Value {
    let mut list = each(json!({"labelSelector": label_selector()}));
    list["maxItems"] = MAX_SELECTORS.into();
    list
}

pub fn cluster_affinity() -> Value {
    let tests = each(json!({
        "key": {"enum": ["provider", "region", "zone"]},
        "operator": {"enum": ["In", "NotIn"]},
    }));
    json!({"properties": {
        "labelSelector": label_selector(),
        "fieldSelector": {"properties": {"matchExpressions": tests}},
    }})
}

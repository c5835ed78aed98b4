//! Tables and properties for the decisions. What needs an API server is in `tests/e2e/works`.

mod conditions;
mod fields;
mod manifest;
mod options;
mod plan;
mod replica;
mod retained;
mod revision;
mod status;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json, value::to_raw_value};

use super::work::Pulled;

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn pulled(work: &Value) -> Pulled {
    Pulled::parse(&to_raw_value(work).unwrap()).unwrap()
}

/// An element of `managedFields`. Ours is an apply, the others are updates.
fn owner(manager: &str, fields: Value) -> Value {
    let operation = if manager == "bothy" { "Apply" } else { "Update" };
    json!({
        "manager": manager,
        "operation": operation,
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    })
}

/// `base` after a JSON merge patch.
fn merged(base: &Value, patch: &Value) -> Value {
    let Some(patch) = patch.as_object() else { return patch.clone() };
    let mut map = base.as_object().cloned().unwrap_or_default();
    for (key, value) in patch {
        let old = map.remove(key).unwrap_or_default();
        if !value.is_null() {
            map.insert(key.clone(), merged(&old, value));
        }
    }
    map.into()
}

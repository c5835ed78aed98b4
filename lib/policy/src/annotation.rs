//! Reads the annotations of Bothy's own on a policy, which no schema has checked.

use bothy_api::policy::ClusterAffinity;
use bothy_flags::values::quoted;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::words::clipped;

/// A fault goes into a condition, and may quote a long value.
const LONGEST: usize = 300;

/// From JSON or YAML.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let value: Value = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        clipped(error.render_with_formatter(&serde_saphyr::UserMessageFormatter), LONGEST)
    })?;
    T::deserialize(value).map_err(|error| clipped(error.to_string(), LONGEST))
}

/// A field that is misspelt would select every member, and a misspelt operator none.
pub fn affinity(written: &Value) -> Result<ClusterAffinity, String> {
    if !written.is_object() {
        return Err("expected clusterNames, labelSelector, fieldSelector or exclude".into());
    }
    let read = ClusterAffinity::deserialize(written)
        .map_err(|error| clipped(error.to_string(), LONGEST))?;
    if let Some(field) = lost_field(written, &json!(read)) {
        return Err(format!("the field {} is unknown or empty", quoted(field)));
    }
    let mut of_labels =
        read.label_selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
    let mut of_fields = read.field_selector.iter().flat_map(|it| &it.match_expressions);
    let is_listing = |operator: &str| ["In", "NotIn"].contains(&operator);
    if let Some(test) = of_labels.find(|it| {
        !is_listing(&it.operator) && !["Exists", "DoesNotExist"].contains(&&*it.operator)
    }) {
        return Err(format!("labelSelector has no operator {}", quoted(&test.operator)));
    }
    if of_fields
        .any(|it| !is_listing(&it.operator) || !["provider", "region", "zone"].contains(&&*it.key))
    {
        return Err("fieldSelector takes provider, region or zone, with In or NotIn".into());
    }
    Ok(read)
}

fn lost_field<'v>(written: &'v Value, kept: &Value) -> Option<&'v str> {
    match written {
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            kept.get(name).map_or(Some(&**name), |it| lost_field(value, it))
        }),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, it)| lost_field(it, &kept[at]))
        }
        _ => None,
    }
}

//! The fields of a Cluster's spec that its agent sets.

use serde_json::{Map, Value, json};

use super::Settings;

/// What the flags say of the member. Whatever is empty stays as the control plane has it.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub api_endpoint: String,
    pub proxy_url: String,
    pub provider: String,
    pub region: String,
    pub zones: Vec<String>,
}

/// The merge patch that brings `spec` in line with the settings.
pub fn changes(settings: &Settings, id: &str, insecure: bool, spec: &Value) -> Map<String, Value> {
    let Settings { name, description, secrets, .. } = settings;
    let secret = |wanted: bool, name: &str| {
        if wanted { json!({"namespace": secrets.namespace, "name": name}) } else { Value::Null }
    };
    let wanted = [
        ("syncMode", json!("Pull")),
        ("id", json!(id)),
        ("apiEndpoint", json!(description.api_endpoint)),
        ("proxyURL", json!(description.proxy_url)),
        ("provider", json!(description.provider)),
        ("region", json!(description.region)),
        ("zones", json!(description.zones)),
        ("secretRef", secret(secrets.credentials, name)),
        ("impersonatorSecretRef", secret(secrets.impersonator, &format!("{name}-impersonator"))),
    ];
    let is_empty = |value: &Value| value.is_null() || value == "" || *value == json!([]);
    let mut changes: Map<_, _> = (wanted.into_iter())
        .filter(|(field, value)| !is_empty(value) && spec[field] != *value)
        .map(|(field, value)| (field.to_owned(), value))
        .collect();
    if spec["insecureSkipTLSVerification"].as_bool().unwrap_or(false) != insecure {
        changes.insert("insecureSkipTLSVerification".into(), insecure.into());
    }
    // Karmada refuses a Cluster that has both.
    if changes.contains_key("zones") && !spec["zone"].is_null() {
        changes.insert("zone".into(), Value::Null);
    }
    changes
}

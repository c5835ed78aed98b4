//! The kinds that steer propagation. A field that one of them does not have is a mistake.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use bothy_api::{
    cluster::{ClusterSpec, ClusterStatus},
    interpreter::{self, ResourceInterpreterWebhookConfiguration},
    policy::{OverrideSpec, PropagationSpec},
};
use bothy_interpreter::files::{self, Parsed};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{objects::text, workloads::kinds::group};

const POLICY: &str = "policy.karmada.io/v1alpha1";

#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Propagation,
    Override,
    Cluster,
    Customization,
    Webhooks,
}

impl Own {
    /// Each with its API version and kind.
    pub const ALL: [(Self, &str, &str); 7] = [
        (Self::Propagation, POLICY, "PropagationPolicy"),
        (Self::Propagation, POLICY, "ClusterPropagationPolicy"),
        (Self::Override, POLICY, "OverridePolicy"),
        (Self::Override, POLICY, "ClusterOverridePolicy"),
        (Self::Cluster, "cluster.karmada.io/v1alpha1", "Cluster"),
        (Self::Customization, interpreter::API_VERSION, files::CUSTOMIZATION),
        (Self::Webhooks, interpreter::API_VERSION, "ResourceInterpreterWebhookConfiguration"),
    ];

    pub fn of(object: &Value) -> Option<Self> {
        let is_it = |(_, version, kind): &(Self, &str, &str)| {
            object["apiVersion"] == *version && object["kind"] == *kind
        };
        Self::ALL.into_iter().find(is_it).map(|(own, ..)| own)
    }
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<Spec, Status = Value> {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    spec: Spec,
    status: Option<Status>,
}

/// Checks `object`, which is at `index` in `file`.
pub fn check(object: &Value, file: &Parsed, index: usize) -> Result<()> {
    let checked = match Own::of(object) {
        Some(Own::Propagation) => strictly::<Whole<PropagationSpec>>(object)?,
        Some(Own::Override) => strictly::<Whole<OverrideSpec>>(object)?,
        Some(Own::Cluster) => strictly::<Whole<ClusterSpec, ClusterStatus>>(object)?,
        Some(Own::Customization) => files::customization(object, Path::new("")).map(drop),
        Some(Own::Webhooks) => strictly::<ResourceInterpreterWebhookConfiguration>(object)?,
        None => return check_lookalike(object),
    };
    Ok(checked.map_err(|error| file.locate(index, error))?)
}

/// The outer error is a value of the wrong type, and the inner one a field too many.
fn strictly<T: DeserializeOwned + Serialize>(
    object: &Value,
) -> Result<bothy_interpreter::Result<()>> {
    let object = without_nulls(object);
    serde_path_to_error::deserialize::<_, T>(&object).map_err(|error| anyhow!("{error}"))?;
    Ok(files::strictly::<T>(&object).map(drop))
}

/// A server takes a key with nothing after it for absent.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            // What an overrider puts in may hold nulls of its own.
            let inner =
                |key: &str, it: &Value| if key == "value" { it.clone() } else { without_nulls(it) };
            set.map(|(key, value)| (key.clone(), inner(key, value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

/// With no server to refuse it, a policy with a misspelt kind or version would just not count.
fn check_lookalike(object: &Value) -> Result<()> {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let has_selectors = !object["spec"]["resourceSelectors"].is_null();
    for (own, known_version, known) in Own::ALL {
        let is_ours = own != Own::Cluster || group(version).contains("karmada");
        if is_ours && kind.eq_ignore_ascii_case(known) {
            bail!("expected apiVersion {known_version} and kind {known}");
        }
    }
    ensure!(version != POLICY || !has_selectors, "{version} has no kind {kind}");
    Ok(())
}

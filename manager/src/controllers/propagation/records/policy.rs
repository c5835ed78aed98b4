//! Propagation and override policies.

use bothy_api::policy::{OverrideSpec, ResourceSelector};
use bothy_interpreter::{items, text};
use bothy_policy::{
    matching::Policy,
    names::{Named, POLICY_MARKS, REPLICA_LIMITS, ROLLOUT, scoped},
    overrides::OverridePolicy,
    select::Labels,
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{TwoScopes, strings};
use crate::{cache::Version, events::Subject};

const API_VERSION: &str = "policy.karmada.io/v1alpha1";
/// The annotations of a propagation policy that count as part of it, and pass to its bindings.
pub const NOTES: [&str; 2] = [REPLICA_LIMITS, ROLLOUT];

#[derive(Deserialize, PartialEq)]
#[serde(try_from = "Value")]
pub struct Propagation {
    pub policy: Policy,
    pub notes: Labels,
    pub uid: String,
    pub generation: i64,
    pub version: Version,
    pub changed_at: Timestamp,
    pub has_id: bool,
    pub is_deleted: bool,
    pub finalizers: Vec<String>,
}

impl TryFrom<Value> for Propagation {
    type Error = serde_json::Error;

    fn try_from(mut object: Value) -> Result<Self, Self::Error> {
        let spec = serde_json::from_value(object["spec"].take())?;
        let metadata = &object["metadata"];
        let field = |name: &str| text(&metadata[name]).to_owned();
        let named = Named { namespace: field("namespace"), name: field("name") };
        let id = metadata["labels"][scoped(POLICY_MARKS, &named.namespace).id].as_str();
        let note = |key: &str| Some((key.into(), metadata["annotations"][key].as_str()?.into()));
        Ok(Self {
            notes: NOTES.into_iter().filter_map(note).collect(),
            policy: Policy { named, id: id.map_or_else(|| field("uid"), String::from), spec },
            uid: field("uid"),
            generation: metadata["generation"].as_i64().unwrap_or(0),
            version: Version::deserialize(&metadata["resourceVersion"])?,
            changed_at: changed_at(metadata),
            has_id: id.is_some(),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            finalizers: strings(&metadata["finalizers"]),
        })
    }
}

impl TwoScopes for Propagation {
    const CRDS: [&str; 2] =
        ["propagationpolicies.policy.karmada.io", "clusterpropagationpolicies.policy.karmada.io"];

    fn group(&self) -> Option<&str> {
        Some(&self.policy.named.namespace)
    }
}

impl Propagation {
    pub fn subject(&self) -> Subject<'_> {
        let Named { namespace, name } = &self.policy.named;
        subject(self.policy.kind(), namespace, name, &self.uid, self.generation)
    }
}

#[derive(Deserialize, PartialEq)]
#[serde(from = "Unread")]
pub struct Override {
    pub policy: OverridePolicy,
    pub uid: String,
    pub generation: i64,
}

/// To skip a policy that is nested too deeply would send objects out without its changes.
#[derive(Deserialize)]
struct Unread {
    metadata: Identity,
    spec: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selectors {
    resource_selectors: Vec<ResourceSelector>,
}

impl From<Unread> for Override {
    fn from(Unread { metadata, spec }: Unread) -> Self {
        let Identity { namespace, name, uid, generation } = metadata;
        let text = spec.as_deref().map_or("{}", RawValue::get);
        let (spec, fault) = match serde_json::from_str(text) {
            Ok(spec) => (spec, None),
            Err(error) => {
                let Selectors { resource_selectors } =
                    serde_json::from_str(text).unwrap_or_default();
                (OverrideSpec { resource_selectors, ..Default::default() }, Some(error.to_string()))
            }
        };
        Self { policy: OverridePolicy { namespace, name, spec, fault }, uid, generation }
    }
}

impl TwoScopes for Override {
    const CRDS: [&str; 2] =
        ["overridepolicies.policy.karmada.io", "clusteroverridepolicies.policy.karmada.io"];

    fn group(&self) -> Option<&str> {
        Some(&self.policy.namespace)
    }
}

impl Override {
    pub fn subject(&self) -> Subject<'_> {
        let OverridePolicy { namespace, name, .. } = &self.policy;
        let kind = scoped(["OverridePolicy", "ClusterOverridePolicy"], namespace);
        subject(kind, namespace, name, &self.uid, self.generation)
    }
}

fn subject<'a>(
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
    generation: i64,
) -> Subject<'a> {
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    Subject { api_version: API_VERSION, kind, namespace, name, uid, generation: Some(generation) }
}

/// When a user last changed an object, to the second.
pub fn changed_at(metadata: &Value) -> Timestamp {
    let by_users = items(&metadata["managedFields"]).iter().filter(|entry| {
        let manager = text(&entry["manager"]);
        entry["subresource"] != "status" && manager != crate::NAME && !manager.starts_with("kube-")
    });
    let times = by_users.map(|entry| &entry["time"]).chain([&metadata["creationTimestamp"]]);
    times.filter_map(|time| text(time).parse().ok()).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use bothy_policy::{Member, overrides::apply};

    use super::*;

    #[test]
    fn an_override_policy_that_cannot_be_read_blocks_what_it_selects() {
        let value = "[".repeat(200) + &"]".repeat(200);
        let spec = format!(
            r#"{{"overriders": {{"plaintext": [{{"path": "/a", "operator": "add", "value": {value}}}]}}, "resourceSelectors": [{{"apiVersion": "v1", "kind": "Pod"}}]}}"#
        );
        let Override { policy, .. } =
            serde_json::from_str(&format!(r#"{{"metadata": {{"name": "deep"}}, "spec": {spec}}}"#))
                .unwrap();
        assert_eq!(policy.spec.resource_selectors[0].kind, "Pod");
        let error = apply(&[&policy], &Member::default(), &mut Value::Null).unwrap_err();
        assert!(error.message.contains("deep: it cannot be read: recursion limit"), "{error}");
    }
}

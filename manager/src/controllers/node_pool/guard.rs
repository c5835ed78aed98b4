//! The admission policy that refuses to delete a pool with members, and its binding.

use serde::Deserialize;
use serde_json::Value;

use crate::cache::{Cache, Cached, Source};

const NAME: &str = "bothy-nodepool-deletion";

#[derive(Deserialize, PartialEq)]
pub struct Policy {}

impl Cached for Policy {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies\
         ?fieldSelector=metadata.name%3Dbothy-nodepool-deletion",
    );
}

#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Binding {
    /// Whether it has the policy refuse for every pool and every node.
    denies: bool,
}

impl Cached for Binding {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings\
         ?fieldSelector=metadata.name%3Dbothy-nodepool-deletion",
    );
}

impl From<Value> for Binding {
    fn from(binding: Value) -> Self {
        let spec = &binding["spec"];
        let mut actions = spec["validationActions"].as_array().into_iter().flatten();
        let denies = spec["policyName"] == NAME
            && actions.any(|action| action == "Deny")
            && spec["matchResources"].is_null()
            && spec["paramRef"]["selector"].as_object().is_some_and(|terms| terms.is_empty());
        Self { denies }
    }
}

pub struct Guard {
    pub policy: Cache<Policy>,
    pub binding: Cache<Binding>,
}

impl Guard {
    pub fn is_in_force(&self) -> bool {
        self.policy.get(NAME).is_some() && self.binding.get(NAME).is_some_and(|one| one.denies)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_binding_that_denies_throughout_counts() {
        for (field, value, denies) in [
            ("validationActions", json!(["Audit", "Deny"]), true),
            ("validationActions", json!(["Warn"]), false),
            ("policyName", json!("other"), false),
            ("matchResources", json!({"objectSelector": {"matchLabels": {"a": "b"}}}), false),
            ("paramRef", json!({"selector": {"matchLabels": {"a": "b"}}}), false),
            ("paramRef", json!({"name": "a"}), false),
        ] {
            let mut spec = json!({
                "policyName": NAME, "validationActions": ["Deny"], "paramRef": {"selector": {}},
            });
            spec[field] = value;
            assert_eq!(Binding::from(json!({"spec": spec})).denies, denies, "{spec}");
        }
    }
}

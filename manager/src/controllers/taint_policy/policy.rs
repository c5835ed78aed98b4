//! What is kept of a ClusterTaintPolicy.

use bothy_api::taint_policy::TaintPolicySpec;
use serde::Deserialize;

use crate::{
    cache::{Cached, Source},
    events::Subject,
};

#[derive(Deserialize, PartialEq)]
pub struct Policy {
    pub metadata: Metadata,
    pub spec: TaintPolicySpec,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    uid: String,
    generation: i64,
    /// In UTC and whole seconds, so it sorts as text.
    pub creation_timestamp: String,
}

impl Cached for Policy {
    const SOURCE: Source = Source::Custom("clustertaintpolicies.policy.karmada.io");
}

impl Policy {
    pub fn subject(&self) -> Subject<'_> {
        let Metadata { name, uid, generation, .. } = &self.metadata;
        Subject {
            api_version: "policy.karmada.io/v1alpha1",
            kind: "ClusterTaintPolicy",
            namespace: None,
            name,
            uid,
            generation: Some(*generation),
        }
    }
}

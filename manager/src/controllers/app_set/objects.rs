//! What is kept of sets, daemons and their workloads. Below, "set" stands for a daemon too.

use bothy_api::app_set::{POOL_NAME, REVISION, SET_NAME};
use bothy_interpreter::text;
use bothy_policy::select::Labels;
use serde::Deserialize;
use serde_json::{Value, json};

use super::seal::Seal;
use crate::{
    cache::{Cached, Source, Version},
    events::Subject,
};

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub generate_name: String,
    pub uid: String,
    pub resource_version: Version,
    pub generation: i64,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: Labels,
    pub owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Owner {
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Metadata {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_owned_by(&self, set: &Set) -> bool {
        self.controller().is_some_and(|owner| owner.uid == set.metadata.uid)
    }
}

/// Under OpenYurt's CRDs nothing in it has been defaulted or checked.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Set {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Value,
    pub status: Value,
}

impl Set {
    pub fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// A deletion raises the generation too.
    pub fn has_spec_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.metadata, &other.metadata);
        own.uid == other.uid && own.generation == other.generation
    }

    pub fn reference(&self) -> Value {
        json!({
            "apiVersion": self.api_version, "kind": self.kind,
            "name": self.metadata.name, "uid": self.metadata.uid,
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    /// For Events.
    pub fn subject(&self) -> Subject<'_> {
        let Self { api_version, kind, metadata, .. } = self;
        let Metadata { namespace, name, uid, generation, .. } = metadata;
        let (namespace, generation) = (Some(namespace.as_str()), Some(*generation));
        Subject { api_version, kind, namespace, name, uid, generation }
    }
}

/// A set in its cache. Its group is its namespace.
#[derive(Deserialize, PartialEq)]
pub struct Stored<const IS_DAEMON: bool>(pub Set);

impl<const IS_DAEMON: bool> Stored<IS_DAEMON> {
    pub const CRD: &str =
        if IS_DAEMON { "yurtappdaemons.apps.openyurt.io" } else { "yurtappsets.apps.openyurt.io" };
}

impl<const IS_DAEMON: bool> Cached for Stored<IS_DAEMON> {
    const SOURCE: Source = Source::Custom(Self::CRD);

    fn group(&self) -> Option<&str> {
        Some(&self.0.metadata.namespace)
    }

    fn is_wanted(&self) -> bool {
        self.0.metadata.deletion_timestamp.is_none()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
        }
    }

    pub fn collection(self, namespace: &str) -> String {
        format!("/apis/apps/v1/namespaces/{namespace}/{}s", self.name().to_lowercase())
    }
}

/// A Deployment or a StatefulSet, without its spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub metadata: Metadata,
    pub pool: String,
    /// The revision in which its pods last changed.
    pub revision: String,
    pub seal: Option<Seal>,
    /// Whether it still is as it was sealed.
    pub is_intact: bool,
    /// Whether a yurt-manager made it that had only v1alpha1.
    pub is_from_1_3: bool,
    pub replicas: i64,
    pub ready_replicas: i64,
    pub is_ready: bool,
    pub has_rolled_out: bool,
}

impl Workload {
    pub fn new(kind: Kind, object: &Value) -> Self {
        let (labels, spec) = (&object["metadata"]["labels"], &object["spec"]);
        let count = |name: &str| object["status"][name].as_i64().unwrap_or(0);
        let first = |own: &Value, other: &Value| own.as_str().unwrap_or(text(other)).to_owned();
        let (seal, metadata) = (Seal::on(object), Metadata::deserialize(&object["metadata"]));
        let metadata = metadata.unwrap_or_default();
        Self {
            kind,
            // The selector cannot be edited.
            pool: first(&spec["selector"]["matchLabels"][POOL_NAME], &labels[POOL_NAME]),
            revision: match &seal {
                Some(seal) => seal.revision.clone(),
                None => first(&spec["template"]["metadata"]["labels"][REVISION], &labels[REVISION]),
            },
            is_intact: seal.as_ref().is_some_and(|seal| seal.fits(object)),
            is_from_1_3: match &seal {
                Some(seal) => seal.is_from_1_3,
                // Later ones add this label, which a change of form may take away.
                None => !metadata.generate_name.is_empty() && labels[SET_NAME].is_null(),
            },
            seal,
            replicas: spec["replicas"].as_i64().unwrap_or(0),
            ready_replicas: count("readyReplicas"),
            is_ready: count("replicas") > 0 && count("readyReplicas") == count("replicas"),
            has_rolled_out: count("observedGeneration") >= metadata.generation
                && count("updatedReplicas") == count("replicas"),
            metadata,
        }
    }

    /// yurt-manager has the API server choose the name.
    pub fn is_theirs(&self) -> bool {
        !self.metadata.generate_name.is_empty()
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.collection(&self.metadata.namespace), self.metadata.name)
    }
}

/// A workload in its cache. Its group is its namespace.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Listed<const IS_STATEFUL: bool>(pub Workload);

impl<const IS_STATEFUL: bool> From<Value> for Listed<IS_STATEFUL> {
    fn from(object: Value) -> Self {
        Self(Workload::new(if IS_STATEFUL { Kind::StatefulSet } else { Kind::Deployment }, &object))
    }
}

impl<const IS_STATEFUL: bool> Cached for Listed<IS_STATEFUL> {
    const SOURCE: Source = Source::BuiltIn(match IS_STATEFUL {
        true => "/apis/apps/v1/statefulsets?labelSelector=apps.openyurt.io/pool-name",
        false => "/apis/apps/v1/deployments?labelSelector=apps.openyurt.io/pool-name",
    });

    fn group(&self) -> Option<&str> {
        Some(&self.0.metadata.namespace)
    }
}

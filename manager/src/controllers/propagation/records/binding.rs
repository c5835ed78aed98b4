//! ResourceBindings and ClusterResourceBindings.

use bothy_api::{
    binding::{BindingSpec, BindingStatus, SCHEDULED},
    policy::Placement,
    workload::Dependency,
};
use bothy_interpreter::{items, text};
use bothy_policy::{
    names::{
        APPLIED_PLACEMENT, BINDING_FINALIZERS, BINDING_MARKS, DEPENDENCIES, Named, POLICY_MARKS,
        scoped,
    },
    select::{Labels, strings},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::TwoScopes;
use crate::{
    cache::Version,
    events::{Subject, fingerprint},
};

/// A digest of the template's content when the binding last followed it.
pub const TEMPLATE_DIGEST: &str = "bothy.dev/template-digest";
/// The term of `clusterAffinities` in use. Unlike the status, it is written together with the members.
pub const AFFINITY: &str = "bothy.dev/affinity";

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(try_from = "Value")]
pub struct Binding {
    pub named: Named,
    pub uid: String,
    pub version: Version,
    pub generation: i64,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    /// The UID of the object that it goes with. Deleting that with `--cascade=orphan` removes it.
    pub owner: Option<String>,
    pub is_deleted: bool,
    pub spec: BindingSpec,
    /// Without the members' reports.
    pub status: BindingStatus,
    /// A digest of those.
    pub reports: u64,
    pub dependencies: Vec<Dependency>,
}

impl TryFrom<Value> for Binding {
    type Error = serde_json::Error;

    fn try_from(mut object: Value) -> Result<Self, Self::Error> {
        let reports = object["status"].as_object_mut().and_then(|it| it.remove("aggregatedStatus"));
        let spec = serde_json::from_value(object["spec"].take())?;
        let status = serde_json::from_value::<Option<_>>(object["status"].take())?;
        let metadata = &object["metadata"];
        let field = |name: &str| text(&metadata[name]).to_owned();
        let dependencies = serde_json::from_str(text(&metadata["annotations"][DEPENDENCIES]));
        let owner = items(&metadata["ownerReferences"]).iter().find(|it| it["controller"] == true);
        Ok(Self {
            named: Named { namespace: field("namespace"), name: field("name") },
            uid: field("uid"),
            version: Version::deserialize(&metadata["resourceVersion"])?,
            generation: metadata["generation"].as_i64().unwrap_or(0),
            labels: strings(&metadata["labels"]),
            annotations: strings(&metadata["annotations"]),
            finalizers: super::strings(&metadata["finalizers"]),
            owner: owner.map(|owner| text(&owner["uid"]).into()),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            spec,
            status: status.unwrap_or_default(),
            reports: fingerprint(&reports.unwrap_or(json!([]))),
            dependencies: dependencies.unwrap_or_default(),
        })
    }
}

impl TwoScopes for Binding {
    const CRDS: [&str; 2] =
        ["resourcebindings.work.karmada.io", "clusterresourcebindings.work.karmada.io"];

    /// Those that need something, by namespace.
    fn group(&self) -> Option<&str> {
        (!self.dependencies.is_empty()).then_some(&self.named.namespace)
    }
}

impl Binding {
    pub fn kind(&self) -> &'static str {
        scoped(["ResourceBinding", "ClusterResourceBinding"], &self.named.namespace)
    }

    pub fn is_scheduling_suspended(&self) -> bool {
        self.spec.suspension.as_ref().is_some_and(|it| it.scheduling == Some(true))
    }

    /// Keeps it until its Works are deleted.
    pub fn finalizer(&self) -> &'static str {
        scoped(BINDING_FINALIZERS, &self.named.namespace)
    }

    pub fn id(&self) -> &str {
        self.labels.get(scoped(BINDING_MARKS, &self.named.namespace).id).unwrap_or(&self.uid)
    }

    /// The policy that it was last claimed for.
    pub fn claim(&self) -> Option<Named> {
        Named::by(POLICY_MARKS, |key| self.annotations.get(key).map(String::as_str))
    }

    pub fn applied_placement(&self) -> Option<Placement> {
        serde_json::from_str(self.annotations.get(APPLIED_PLACEMENT)?).ok()
    }

    /// Whether the last scheduling that its status tells of was a success.
    pub fn is_scheduled(&self) -> bool {
        self.status.conditions.iter().any(|it| it.type_ == SCHEDULED && it.status == "True")
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            api_version: "work.karmada.io/v1alpha2",
            kind: self.kind(),
            namespace: Some(self.named.namespace.as_str()).filter(|it| !it.is_empty()),
            name: &self.named.name,
            uid: &self.uid,
            generation: Some(self.generation),
        }
    }

    /// Whether the two differ at most in their status.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        self.spec == other.spec
            && self.labels == other.labels
            && self.annotations == other.annotations
            && self.finalizers == other.finalizers
            && self.owner == other.owner
            && (&self.uid, self.is_deleted) == (&other.uid, other.is_deleted)
    }
}

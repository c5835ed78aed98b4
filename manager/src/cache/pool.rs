//! What is kept of a NodePool. Under OpenYurt's CRD nothing in it has been defaulted or checked.

use std::collections::BTreeMap;

use bothy_api::node_pool::{NodePoolSpec, NodePoolStatus, PoolCondition, keys::HELD};
use serde::Deserialize;

use super::{Cached, Source, Version};
use crate::events::Subject;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Pool {
    pub api_version: String,
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub generation: i64,
    /// Its own, not those for its nodes.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub is_deleted: bool,
    pub spec: NodePoolSpec,
    pub status: NodePoolStatus,
}

impl Pool {
    /// Whether it is deleted and has no nodes left. Until then it works as before.
    pub fn is_spent(&self) -> bool {
        self.is_deleted
            && self.status.nodes.is_empty()
            && !self.finalizers.iter().any(|name| name == HELD)
    }

    /// All its conditions, if that of this `kind` is not as `wanted`: a status, a reason and a message.
    pub fn conditions_with(
        &self,
        kind: &str,
        wanted: Option<(bool, &str, String)>,
        now: &str,
    ) -> Option<Vec<PoolCondition>> {
        let mut conditions = self.status.conditions.clone();
        let old = conditions.extract_if(.., |one| one.kind == kind).last();
        let new = wanted.map(|(holds, reason, message)| {
            let status = if holds { "True" } else { "False" };
            let since = old.clone().filter(|old| old.status == status);
            PoolCondition {
                kind: kind.into(),
                status: status.into(),
                reason: reason.into(),
                message,
                last_transition_time: since
                    .and_then(|old| old.last_transition_time)
                    .or_else(|| Some(now.into())),
            }
        });
        (old != new).then(|| conditions.into_iter().chain(new).collect())
    }

    /// For Events.
    pub fn subject(&self) -> Subject<'_> {
        let Self { api_version, name, uid, .. } = self;
        let generation = Some(self.generation);
        Subject { api_version, kind: "NodePool", namespace: None, name, uid, generation }
    }
}

impl Cached for Pool {
    const SOURCE: Source = Source::Custom("nodepools.apps.openyurt.io");
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Whole {
    api_version: String,
    metadata: Metadata,
    spec: NodePoolSpec,
    status: NodePoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: Version,
    generation: i64,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    finalizers: Vec<String>,
    deletion_timestamp: Option<String>,
}

impl From<Whole> for Pool {
    fn from(Whole { api_version, metadata, spec, status }: Whole) -> Self {
        Self {
            api_version,
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            generation: metadata.generation,
            labels: metadata.labels,
            annotations: metadata.annotations,
            finalizers: metadata.finalizers,
            is_deleted: metadata.deletion_timestamp.is_some(),
            spec,
            status,
        }
    }
}

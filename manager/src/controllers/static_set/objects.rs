//! What is kept of a set, its ConfigMap and its revisions. Under OpenYurt's CRD nothing in a set
//! has been defaulted or checked.

use std::collections::BTreeMap;

use bothy_api::static_set::{
    self, HISTORY_LIMIT, MAX_UNAVAILABLE, OTA, RETRY, ROLLING, YurtStaticSetStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    cache::{Cached, Source, Version},
    events::Subject,
};

pub const API_VERSION: &str = "apps.openyurt.io/v1alpha1";
pub const KIND: &str = "YurtStaticSet";
/// On the ConfigMaps and revisions of sets, so that no others are watched.
pub const LABEL: &str = "bothy.dev/static-set";
/// It is copied to every member's Node, whose annotations share 256 KiB.
const MAX_RETRY: usize = 200;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: Version,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
}

impl Metadata {
    /// Empty if there is none.
    pub fn annotation(&self, key: &str) -> &str {
        self.annotations.get(key).map_or("", String::as_str)
    }

    pub fn owner(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.kind == KIND)
    }
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Set {
    pub metadata: Metadata,
    pub spec: Value,
    pub status: YurtStaticSetStatus,
}

impl Cached for Set {
    const SOURCE: Source = Source::Custom("yurtstaticsets.apps.openyurt.io");

    fn is_wanted(&self) -> bool {
        self.metadata.deletion_timestamp.is_none()
    }
}

/// Who decides when a node upgrades.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Ota,
    Rolling(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Count(usize),
    Percent(usize),
}

impl Limit {
    pub fn of(self, members: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (members * percent).div_ceil(100),
        }
    }
}

impl Set {
    pub fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn manifest(&self) -> &str {
        self.spec["staticPodManifest"].as_str().unwrap_or_default()
    }

    /// Empty if it is too long, which [`strategy`](Self::strategy) reports.
    pub fn retry(&self) -> &str {
        Some(self.metadata.annotation(RETRY)).filter(|it| it.len() <= MAX_RETRY).unwrap_or_default()
    }

    pub fn digest(&self) -> String {
        static_set::digest(&json!({"spec": self.spec}))
    }

    pub fn render(&self, hash: &str) -> Result<Value, &'static str> {
        self.render_from(&self.spec, hash)
    }

    /// The same for an earlier spec.
    pub fn render_from(&self, spec: &Value, hash: &str) -> Result<Value, &'static str> {
        let metadata = json!({"namespace": self.metadata.namespace, "name": self.metadata.name});
        static_set::render(&json!({"metadata": metadata, "spec": spec}), hash)
    }

    pub fn history_limit(&self) -> usize {
        let limit = self.spec["revisionHistoryLimit"].as_i64().unwrap_or(HISTORY_LIMIT.into());
        limit.try_into().unwrap_or(0)
    }

    pub fn strategy(&self) -> Result<Strategy, String> {
        if self.retry() != self.metadata.annotation(RETRY) {
            return Err(format!("the annotation {RETRY} has more than {MAX_RETRY} bytes"));
        }
        let strategy = &self.spec["upgradeStrategy"];
        let kind = strategy["type"].as_str().filter(|kind| !kind.is_empty()).unwrap_or(ROLLING);
        if kind.eq_ignore_ascii_case(OTA) {
            return Ok(Strategy::Ota);
        }
        if !kind.eq_ignore_ascii_case(ROLLING) {
            return Err(format!("spec.upgradeStrategy.type must be {ROLLING} or {OTA}"));
        }
        let percent = |text: &str| {
            let percent = text.strip_suffix('%')?.parse().ok();
            percent.filter(|percent| *percent <= 100).map(Limit::Percent)
        };
        let limit = match &strategy["maxUnavailable"] {
            Value::Null => percent(MAX_UNAVAILABLE),
            Value::String(text) => percent(text),
            number => number.as_u64().and_then(|count| count.try_into().ok()).map(Limit::Count),
        };
        let rule = "must be a number from 0, or a percentage from 0% to 100%";
        limit.map(Strategy::Rolling).ok_or(format!("spec.upgradeStrategy.maxUnavailable {rule}"))
    }

    /// For Events.
    pub fn subject(&self) -> Subject<'_> {
        let Metadata { namespace, name, uid, generation, .. } = &self.metadata;
        let (namespace, generation) = (Some(namespace.as_str()), Some(*generation));
        Subject { api_version: API_VERSION, kind: KIND, namespace, name, uid, generation }
    }
}

/// Its group is its set's key.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "WholeConfig")]
pub struct Config {
    set: Option<String>,
    pub metadata: Metadata,
    pub data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholeConfig {
    metadata: Metadata,
    data: BTreeMap<String, String>,
}

impl From<WholeConfig> for Config {
    fn from(WholeConfig { metadata, data }: WholeConfig) -> Self {
        let set = metadata.name.strip_prefix(&static_set::config_map_name(""));
        Self { set: set.map(|set| format!("{}/{set}", metadata.namespace)), metadata, data }
    }
}

impl Cached for Config {
    const SOURCE: Source = Source::BuiltIn("/api/v1/configmaps?labelSelector=bothy.dev/static-set");

    fn group(&self) -> Option<&str> {
        self.set.as_deref()
    }
}

/// Its group is its set's key.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "WholeRevision")]
pub struct Revision {
    set: Option<String>,
    pub metadata: Metadata,
    /// The set's `staticPodManifest` and `template`.
    pub spec: Value,
    pub number: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholeRevision {
    metadata: Metadata,
    data: Value,
    revision: i64,
}

impl From<WholeRevision> for Revision {
    fn from(WholeRevision { metadata, data, revision }: WholeRevision) -> Self {
        // By its name, since deleting a set with `--cascade=orphan` takes the owner away.
        let set = metadata.name.rsplit_once('-').map(|(set, _)| set);
        let set = set.map(|set| format!("{}/{set}", metadata.namespace));
        Self { set, metadata, spec: data["spec"].clone(), number: revision }
    }
}

impl Cached for Revision {
    const SOURCE: Source =
        Source::BuiltIn("/apis/apps/v1/controllerrevisions?labelSelector=bothy.dev/static-set");

    fn group(&self) -> Option<&str> {
        self.set.as_deref()
    }
}

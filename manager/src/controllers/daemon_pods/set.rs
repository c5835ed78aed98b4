//! What is kept of a DaemonSet, and what its annotations ask for.

use std::{collections::BTreeMap, time::Duration};

use bothy_api::{
    daemon_set::{HEALTH_TIMEOUT, MAX_UNAVAILABLE, PRE_PULL, STRATEGY},
    static_set::{OTA, ROLLING},
};
use bothy_flags::values::{boolean, nanoseconds, quoted};
use serde::Deserialize;

use super::placement::Placement;
use crate::{
    cache::{Cached, Source},
    events::Subject,
};

const DEFAULT_LIMIT: Limit = Limit::Percent(10);
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct DaemonSet {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// Whether Kubernetes has recorded this generation's template as a revision.
    pub is_observed: bool,
    pub template_generation: String,
    /// Its template's, which its newest revision has too.
    pub labels: BTreeMap<String, String>,
    pub placement: Placement,
    pub min_ready_seconds: i64,
    /// None if it is not ours, is being deleted, or has a fault that rules upgrades out.
    pub strategy: Option<Strategy>,
    pub health_timeout: Duration,
    /// What is wrong with its settings.
    pub faults: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Ota,
    Rolling { limit: Limit, pre_pulls: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Count(usize),
    Percent(usize),
}

impl Limit {
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (nodes * percent).div_ceil(100).max(1),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let percent = text.strip_suffix('%');
        match (percent.unwrap_or(text).parse(), percent) {
            // As in yurt-manager.
            (Ok(0), _) => Ok(DEFAULT_LIMIT),
            (Ok(count), None) => Ok(Self::Count(count)),
            (Ok(percent @ ..=100), Some(_)) => Ok(Self::Percent(percent)),
            _ => Err("expected a number, or a percentage up to 100%".into()),
        }
    }
}

impl DaemonSet {
    /// Its pods' group in their cache.
    pub fn family(&self) -> String {
        format!("DaemonSet/{}", self.uid)
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            api_version: "apps/v1",
            kind: "DaemonSet",
            namespace: Some(&self.namespace),
            name: &self.name,
            uid: &self.uid,
            generation: Some(self.generation),
        }
    }
}

impl Cached for DaemonSet {
    const SOURCE: Source = Source::BuiltIn("/apis/apps/v1/daemonsets");

    fn group(&self) -> Option<&str> {
        Some(&self.uid)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    generation: i64,
    deletion_timestamp: Option<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    template: Template,
    update_strategy: UpdateStrategy,
    min_ready_seconds: i64,
    revision_history_limit: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Metadata,
    spec: Placement,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UpdateStrategy {
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
}

impl From<Whole> for DaemonSet {
    fn from(Whole { mut metadata, spec, status }: Whole) -> Self {
        let mut faults = Vec::new();
        let strategy = strategy(&metadata, &spec).unwrap_or_else(|why| {
            faults.push(format!("{why}. The manager upgrades no pod"));
            None
        });
        // A slip here must not end the gates that are under way.
        let timeout = metadata.setting(HEALTH_TIMEOUT, timeout).unwrap_or_else(|why| {
            faults.push(format!("{why}. The default applies"));
            None
        });
        if strategy == Some(Strategy::Ota) && spec.revision_history_limit == Some(0) {
            faults.push("revisionHistoryLimit is 0, so no upgrade can be rolled back".into());
        }
        Self {
            is_observed: status.observed_generation >= metadata.generation,
            template_generation: metadata
                .annotations
                .remove(TEMPLATE_GENERATION)
                .unwrap_or_default(),
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            generation: metadata.generation,
            labels: spec.template.metadata.labels,
            placement: spec.template.spec,
            min_ready_seconds: spec.min_ready_seconds,
            strategy: strategy.filter(|_| metadata.deletion_timestamp.is_none()),
            health_timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            faults,
        }
    }
}

impl Metadata {
    fn setting<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let read = |text| parse(text).map_err(|why| format!("{key} is {}: {why}", quoted(text)));
        self.annotations.get(key).map(String::as_str).map(read).transpose()
    }
}

fn strategy(metadata: &Metadata, spec: &Spec) -> Result<Option<Strategy>, String> {
    let is_ota = metadata.setting(STRATEGY, |text| {
        match [OTA, ROLLING, "Auto"].iter().position(|name| name.eq_ignore_ascii_case(text)) {
            None => Err(format!("expected {OTA}, {ROLLING} or Auto")),
            Some(_) if spec.update_strategy.kind != "OnDelete" => {
                Err("that needs spec.updateStrategy.type OnDelete".into())
            }
            Some(place) => Ok(place == 0),
        }
    })?;
    Ok(match is_ota {
        None => None,
        Some(true) => Some(Strategy::Ota),
        Some(false) => Some(Strategy::Rolling {
            limit: metadata.setting(MAX_UNAVAILABLE, Limit::parse)?.unwrap_or(DEFAULT_LIMIT),
            pre_pulls: metadata.setting(PRE_PULL, boolean)?.unwrap_or_default(),
        }),
    })
}

fn timeout(text: &str) -> Result<Duration, String> {
    let span = u64::try_from(nanoseconds(text)?).map(Duration::from_nanos);
    span.ok().filter(|span| span.as_secs() > 0).ok_or("expected 1s or more".into())
}

//! The APIs that the member serves.

use std::collections::{BTreeMap, BTreeSet};

use bothy_api::cluster::{ApiEnablement, ApiResource};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::survey::ask;
use crate::works::rest::Result;

/// All groups in one answer, from servers that can. Older ones name the groups alone.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
const PARALLEL_REQUESTS: usize = 8;
const FAILURES_NAMED: usize = 10;

/// The default is a discovery that failed as a whole.
#[derive(Default)]
pub struct Discovery {
    /// By group and version.
    pub served: BTreeMap<String, Vec<ApiResource>>,
    /// Those that exist and did not answer.
    pub failed: BTreeSet<String>,
}

impl Discovery {
    /// The sorted list, with what `before` said of whatever failed.
    pub fn over(&self, before: &[ApiEnablement]) -> Vec<ApiEnablement> {
        let kept = (before.iter())
            .filter(|api| self.served.is_empty() || self.failed.contains(&api.group_version))
            .map(|api| (&api.group_version, &api.resources));
        let all: BTreeMap<_, _> = kept.chain(&self.served).collect();
        (all.into_iter())
            .map(|(name, all)| ApiEnablement {
                group_version: name.clone(),
                resources: all.clone(),
            })
            .collect()
    }

    pub fn failures(&self) -> String {
        if self.served.is_empty() {
            return "any API".into();
        }
        let named: Vec<_> = self.failed.iter().take(FAILURES_NAMED).map(String::as_str).collect();
        named.join(", ") + if self.failed.len() > named.len() { " and more" } else { "" }
    }

    fn add(&mut self, group_version: String, resources: impl Iterator<Item = ApiResource>) {
        let mut resources: Vec<_> = resources.filter(|one| !one.name.contains('/')).collect();
        resources.sort();
        self.served.insert(group_version, resources);
    }

    /// Takes in the answer of `/apis`, and returns the versions that must be asked one by one.
    pub fn add_groups(&mut self, answer: &str) -> Result<Vec<String>> {
        let Groups { items, groups } = serde_json::from_str(answer)?;
        for Group { metadata, versions } in items.into_iter().flatten() {
            for Version { version, freshness, resources, .. } in versions.into_iter().flatten() {
                let name = format!("{}/{version}", metadata.name);
                if freshness == "Stale" {
                    self.failed.insert(name);
                    continue;
                }
                // A resource without a kind is there only for its subresources.
                let resources = resources.into_iter().flatten().filter_map(|one| {
                    let kind = one.response_kind.map(|kind| kind.kind).filter(|k| !k.is_empty())?;
                    Some(ApiResource { name: one.resource, kind })
                });
                self.add(name, resources);
            }
        }
        let versions = groups.into_iter().flatten().filter_map(|group| group.versions).flatten();
        Ok(versions.map(|version| version.group_version).collect())
    }
}

pub async fn read(client: &kube::Client) -> Result<Discovery> {
    let mut discovery = Discovery::default();
    let mut singly = discovery.add_groups(&ask(client, "/apis", AGGREGATED).await?)?;
    singly.push("v1".into());
    let answers = stream::iter(singly).map(|name| async move {
        let path = format!("/{}/{name}", if name == "v1" { "api" } else { "apis" });
        let answer = ask(client, &path, "application/json").await.ok();
        (name, answer.and_then(|answer| serde_json::from_str::<Resources>(&answer).ok()))
    });
    let mut answers = answers.buffer_unordered(PARALLEL_REQUESTS);
    while let Some((name, answer)) = answers.next().await {
        match answer {
            Some(list) => discovery.add(name, list.resources.into_iter().flatten()),
            None => drop(discovery.failed.insert(name)),
        }
    }
    Ok(discovery)
}

#[derive(Deserialize)]
struct Groups {
    items: Option<Vec<Group>>,
    groups: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    metadata: Name,
    versions: Option<Vec<Version>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Name {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    version: String,
    group_version: String,
    freshness: String,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<Kind>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Option<Vec<ApiResource>>,
}

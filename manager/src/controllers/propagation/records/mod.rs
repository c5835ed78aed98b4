//! What is cached of policies, Clusters, bindings and Works.

mod binding;
mod policy;
mod work;

use std::sync::Arc;

use bothy_api::cluster::{Cluster, NOT_READY, READY, UNREACHABLE};
use bothy_policy::{
    Member,
    names::scoped,
    prune::{forget_managers, remove},
};
use bothy_rest::escape;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    cache::{Cache, Cached, Needed, Served, Source},
    context::Context,
};
pub use binding::{AFFINITY, Binding, TEMPLATE_DIGEST};
pub use policy::{NOTES, Override, Propagation, changed_at};
pub use work::{MANAGED_BY, Progress, SHARE, Work};

/// A Cluster.
#[derive(Deserialize, PartialEq)]
#[serde(try_from = "Value")]
pub struct Site {
    pub member: Member,
    pub generation: i64,
    pub presence: Presence,
    created_at: i64,
}

/// What the condition Ready says.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Presence {
    /// It has never reported.
    New,
    Ready,
    NotReady,
    Silent,
}

impl Presence {
    fn of(cluster: &Value) -> Self {
        let conditions = bothy_interpreter::items(&cluster["status"]["conditions"]);
        match conditions.iter().find(|it| it["type"] == READY) {
            None => Self::New,
            Some(ready) if ready["status"] == "True" => Self::Ready,
            Some(ready) if ready["status"] == "False" => Self::NotReady,
            Some(ready) if ready["reason"] == "ClusterStatusNeverUpdated" => Self::New,
            Some(_) => Self::Silent,
        }
    }
}

/// Among `sites`, which are in the order of their names.
pub fn site<'s>(sites: &'s [Arc<Site>], name: &str) -> Option<&'s Site> {
    let place = sites.binary_search_by(|site| site.member.name.as_str().cmp(name));
    place.ok().map(|at| &*sites[at])
}

impl TryFrom<Value> for Site {
    type Error = serde_json::Error;

    /// A member writes its own Cluster. What cannot be read of it must not make it seem gone.
    fn try_from(mut object: Value) -> Result<Self, Self::Error> {
        forget_managers(&mut object);
        let presence = Presence::of(&object);
        remove(&mut object, "/status", &["conditions", "nodeSummary"]);
        let cluster = Cluster::deserialize(&object).or_else(|_| {
            remove(&mut object, "/status", &["resourceSummary"]);
            remove(&mut object, "/spec", &["resourceModels"]);
            let taints = object.pointer_mut("/spec/taints").and_then(Value::as_array_mut);
            taints.into_iter().flatten().for_each(|taint| remove(taint, "", &["timeAdded"]));
            Cluster::deserialize(&object)
        })?;
        let generation = cluster.metadata.generation.unwrap_or(0);
        Ok(Self {
            generation,
            presence,
            created_at: created_at(&object["metadata"]),
            member: cluster.into(),
        })
    }
}

impl Site {
    /// Whether it means that a Work is unwanted if no binding names this member. A Cluster that is
    /// removed takes its Works along, and one that was lost and made anew has yet to be chosen again.
    pub fn can_disown(&self, work: &Work) -> bool {
        let Member { is_leaving, apis, taints, .. } = &self.member;
        let is_unwell = taints.iter().any(|it| [NOT_READY, UNREACHABLE].contains(&it.key.as_str()));
        !is_leaving && (self.created_at <= work.created_at || !is_unwell && !apis.trim().is_empty())
    }
}

fn created_at(metadata: &Value) -> i64 {
    let time = bothy_interpreter::text(&metadata["creationTimestamp"]).parse::<Timestamp>();
    time.map_or(0, Timestamp::as_second)
}

impl Cached for Site {
    const SOURCE: Source = Source::Custom("clusters.cluster.karmada.io");
}

/// A kind that has a namespaced and a cluster-wide form.
pub trait TwoScopes: DeserializeOwned + PartialEq + Send + Sync + 'static {
    const CRDS: [&str; 2];

    /// What [`Both::group`] finds a namespaced one by.
    fn group(&self) -> Option<&str>;
}

#[derive(Deserialize, PartialEq)]
struct Scoped<T, const SCOPE: usize>(Arc<T>);

impl<T: TwoScopes, const SCOPE: usize> Cached for Scoped<T, SCOPE> {
    const SOURCE: Source = Source::Custom(T::CRDS[SCOPE]);

    fn group(&self) -> Option<&str> {
        self.0.group().filter(|_| SCOPE == 0)
    }
}

/// The caches of both forms, as one.
pub struct Both<T>(Cache<Scoped<T, 0>>, Cache<Scoped<T, 1>>);

impl<T> Clone for Both<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<T: TwoScopes> Both<T> {
    pub fn new(context: &Context) -> Self {
        Self(context.cache(), context.cache())
    }

    pub fn needed(&self) -> [&dyn Needed; 2] {
        [&self.0, &self.1]
    }

    /// Whether the CRD of either is being deleted.
    pub fn is_uninstalled(&self) -> bool {
        self.0.served().is_deleted || self.1.served().is_deleted
    }

    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        match key.contains('/') {
            true => self.0.get(key).map(|it| it.0.clone()),
            false => self.1.get(key).map(|it| it.0.clone()),
        }
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.all().iter().map(|it| it.0.clone()).chain(self.cluster_wide()).collect()
    }

    pub fn group(&self, group: &str) -> Vec<Arc<T>> {
        self.0.group(group).iter().map(|it| it.0.clone()).collect()
    }

    /// The policies that can select an object in `namespace`.
    pub fn reaching(&self, namespace: &str) -> Vec<Arc<T>> {
        self.group(namespace).into_iter().chain(self.cluster_wide()).collect()
    }

    fn cluster_wide(&self) -> impl Iterator<Item = Arc<T>> {
        self.1.all().into_iter().map(|it| it.0.clone())
    }

    /// Where those of `namespace` are, which is empty for the cluster-wide ones.
    pub fn served(&self, namespace: &str) -> Arc<Served> {
        scoped([&self.0.served(), &self.1.served()], namespace).clone()
    }

    pub fn path(&self, key: &str) -> String {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        format!("{}/{}", self.served(namespace).within(namespace), escape(name))
    }

    pub async fn reaches(&self, key: &str, version: &str) {
        match key.contains('/') {
            true => self.0.reaches(version).await,
            false => self.1.reaches(version).await,
        }
    }

    pub async fn follow(&self, each: impl Fn(Option<&T>, Option<&T>)) {
        tokio::join!(
            self.0.follow(|old, new| each(old.map(|it| &*it.0), new.map(|it| &*it.0))),
            self.1.follow(|old, new| each(old.map(|it| &*it.0), new.map(|it| &*it.0))),
        );
    }
}

/// The items of a list of strings.
fn strings(list: &Value) -> Vec<String> {
    bothy_interpreter::items(list).iter().filter_map(Value::as_str).map(String::from).collect()
}

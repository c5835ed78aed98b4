//! Asks the API server itself, where acting on a cache that is behind would do harm.

use std::collections::{HashMap, HashSet};

use bothy_rest::{Detail, Rest, Result, escape, found};
use serde::Deserialize;
use serde_json::Value;

use super::{
    history::{self, Revision},
    objects::{Metadata, Set, Workload},
    plan::Plan,
    recipe::{Form, Recipe},
};
use crate::cache::{Pool, Served, is_installed};

pub struct Witness<'a> {
    pub api: &'a Rest,
    pub set: &'a Set,
    pub recipe: &'a Recipe,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
}

impl Witness<'_> {
    /// The set's workloads that are not `known`: those just made, or stripped of their labels.
    pub async fn unknown_workloads(&self, known: &[Workload]) -> Result<Vec<Workload>> {
        let known = HashSet::<&str>::from_iter(known.iter().map(|it| &*it.metadata.uid));
        let (kind, mut all) = (self.recipe.kind, Vec::new());
        let collection = kind.collection(&self.set.metadata.namespace);
        for listed in self.list(&collection).await? {
            if !known.contains(&*listed.uid)
                && (listed.is_owned_by(self.set) || self.recipe.claims(&listed))
            {
                let object = found(self.api.get(&format!("{collection}/{}", listed.name)).await)?;
                all.extend(object.map(|object: Value| Workload::new(kind, &object)));
            }
        }
        Ok(all)
    }

    /// Whether the set and its pools still are what `plan` was made for. If not, another manager
    /// may have acted on what is newer.
    pub async fn confirms(&self, plan: &Plan, sets: &Served, pools: &Served) -> Result<bool> {
        let Metadata { namespace, name, .. } = &self.set.metadata;
        let live = found(self.api.get::<Set>(&format!("{}/{name}", sets.within(namespace))).await)?;
        if !live
            .is_some_and(|it| it.has_spec_of(self.set) && it.metadata.deletion_timestamp.is_none())
        {
            return Ok(false);
        }
        if self.recipe.form == Form::Topology {
            return Ok(true);
        }
        let listed = self.list(&pools.collection()).await?.into_iter();
        let listed = listed.map(|Metadata { name, labels, generation, .. }| {
            Pool { name, labels, generation, ..Pool::default() }.into()
        });
        let wanted = self.recipe.pools(&Vec::from_iter(listed));
        let wanted = HashMap::<_, _>::from_iter(wanted.iter().map(|it| (&it.name, it)));
        let is_same = |own: &Pool| {
            wanted
                .get(&own.name)
                .is_some_and(|it| it.labels == own.labels && it.generation == own.generation)
        };
        Ok(wanted.len() == plan.places.len()
            && plan.places.iter().all(|place| is_same(&place.pool))
            // The pools go before their CRD does.
            && (plan.surplus.is_empty() || is_installed(self.api, "nodepools.apps.openyurt.io").await?))
    }

    /// The namespace's. Only the set's own have their data, and those with its labels: they may be
    /// of an earlier set of this name, whose workloads it is adopting.
    pub async fn revisions(&self) -> Result<Vec<Revision>> {
        let (collection, labels) = (history::collection(self.set), self.recipe.claimed_labels());
        let is_labelled =
            |it: &Metadata| labels.iter().all(|(key, value)| it.labels.get(key) == Some(value));
        let is_wanted = |it: &Metadata| it.is_owned_by(self.set) || is_labelled(it);
        let (wanted, others): (Vec<_>, Vec<_>) =
            self.list(&collection).await?.into_iter().partition(is_wanted);
        let mut all = Vec::from_iter(others.into_iter().map(Revision::from));
        // Those from before a change of selector, or of form, have other labels.
        let narrows = wanted.iter().all(is_labelled);
        let pairs = labels.iter().filter(|_| narrows).map(|(key, value)| format!("{key}={value}"));
        let selector = escape(&Vec::from_iter(pairs).join(",")).to_string();
        let path = format!("{collection}?labelSelector={selector}&");
        let listing = self.api.list(&path, Detail::Whole, |object| {
            let revision = serde_json::from_str::<Revision>(object.get()).ok();
            all.extend(revision.filter(|it| is_wanted(&it.metadata)));
            Ok(())
        });
        listing.await?;
        Ok(all)
    }

    async fn list(&self, collection: &str) -> Result<Vec<Metadata>> {
        let (path, mut all) = (format!("{collection}?"), Vec::new());
        let listing = self.api.list(&path, Detail::Metadata, |object| {
            all.push(serde_json::from_str::<Item>(object.get())?.metadata);
            Ok(())
        });
        listing.await?;
        Ok(all)
    }
}

//! Keeps each pool's objects as they should be, and deletes those of a pool that is gone.

use anyhow::{Context as _, Result};
use bothy_interpreter::text;
use bothy_rest::{self as rest, Detail, Verb, escape, found};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Config, Fleet,
    objects::{self, KINDS, Kept},
};
use crate::{
    cache::{Cache, Pool, while_complete},
    context::Context,
    queue::Queue,
    reconcile::{self, Next, unless_stale},
};

pub async fn act(fleet: &Fleet, Config { workers, namespace }: &Config) {
    // Only now, so that a control plane without NodePools has three watches less.
    let context = &fleet.context;
    let roles = Shelf::<0> { context, namespace, cache: context.cache() };
    let bindings = Shelf::<1> { context, namespace, cache: context.cache() };
    let maps = Shelf::<2> { context, namespace, cache: context.cache() };
    let publish = async |name: &str| {
        let outcomes = match fleet.pools.get(name) {
            // No node could join a pool of a longer name.
            Some(pool) if pool.is_spent() || name.len() > 63 => return Ok(Next::Rest),
            Some(pool) => {
                let [role, binding, map] = objects::wanted(&pool, &fleet.nodes.group(name));
                // Hubs that can read it should have the ConfigMap, whatever became of the rights.
                [roles.keep(&role).await, bindings.keep(&binding).await, maps.keep(&map).await]
            }
            // The control plane may have no garbage collector.
            None => [maps.clear(name).await, bindings.clear(name).await, roles.clear(name).await],
        };
        outcomes.into_iter().find(|it| !matches!(it, Ok(Next::Rest))).unwrap_or(Ok(Next::Rest))
    };
    let act = async || {
        let queue = Queue::default();
        let on_pool = |old: Option<&Pool>, new: Option<&Pool>| {
            new.or(old).iter().for_each(|pool| queue.push(&pool.name));
        };
        tokio::join!(
            fleet.follow_members(&queue, |node| node.address),
            fleet.pools.follow(on_pool),
            roles.follow(&queue),
            bindings.follow(&queue),
            maps.follow(&queue),
            reconcile::work(context, &queue, *workers, &publish),
        );
    };
    while_complete(&[&roles.cache, &bindings.cache, &maps.cache], act).await;
}

/// The objects of one of [`KINDS`].
struct Shelf<'a, const KIND: usize> {
    context: &'a Context,
    namespace: &'a str,
    cache: Cache<Kept<KIND>>,
}

impl<const KIND: usize> Shelf<'_, KIND> {
    async fn follow(&self, queue: &Queue) {
        let changed = |old: Option<&Kept<KIND>>, new: Option<&Kept<KIND>>| {
            new.or(old).iter().flat_map(|kept| &kept.pool).for_each(|pool| queue.push(pool));
        };
        self.cache.follow(changed).await;
    }

    async fn keep(&self, wanted: &Value) -> Result<Next> {
        let name = text(&wanted["metadata"]["name"]);
        let kept = self.cache.get(&format!("{}/{name}", self.namespace));
        if kept.is_some_and(|kept| kept.content == objects::content(wanted)) {
            return Ok(Next::Rest);
        }
        let written = unless_stale(self.write(name, wanted).await);
        written.with_context(|| format!("cannot write the {} {name}", KINDS[KIND].name))
    }

    async fn write(&self, name: &str, wanted: &Value) -> rest::Result<()> {
        let (api, collection) = (&self.context.api, KINDS[KIND].collection(self.namespace));
        // The cache has only digests, and lacks yurt-manager's. The manager may list roles, not get them.
        let query = format!("{collection}?fieldSelector=metadata.name%3D{}", escape(name));
        let mut list: Value = api.get(&query).await?;
        if let Some(live) = list.pointer_mut("/items/0").map(Value::take) {
            if objects::content(&live) == objects::content(wanted) {
                return Ok(());
            }
            if let Some(mended) = objects::mended(live.clone(), wanted) {
                let (verb, body) = match KINDS[KIND].is_patched {
                    true => (Verb::Merge, objects::as_patch(mended, &live)),
                    false => (Verb::Replace, mended),
                };
                return api.write_tersely(verb, &self.path(name), &body).await.map(drop);
            }
            self.delete(name, text(&live["metadata"]["uid"])).await?;
        }
        api.write_tersely(Verb::Create, &collection, wanted).await.map(drop)
    }

    async fn clear(&self, pool: &str) -> Result<Next> {
        let name = KINDS[KIND].name_for(pool);
        let kept = self.cache.get(&format!("{}/{name}", self.namespace));
        let Some(kept) = kept.filter(|kept| kept.is_owned) else { return Ok(Next::Rest) };
        let deleted = unless_stale(self.delete(&name, &kept.uid).await);
        deleted.with_context(|| format!("cannot delete the {} {name}", KINDS[KIND].name))
    }

    async fn delete(&self, name: &str, uid: &str) -> rest::Result<()> {
        let (path, options) = (self.path(name), json!({"preconditions": {"uid": uid}}));
        let deleted =
            self.context.api.write::<IgnoredAny>(Verb::Delete, &path, &options, Detail::Whole);
        found(deleted.await).map(drop)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{}", KINDS[KIND].collection(self.namespace), escape(name))
    }
}

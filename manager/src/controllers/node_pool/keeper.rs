//! Writes what a pool lacks, and tells what is wrong with it.

use anyhow::{Context as _, Result};
use bothy_api::node_pool::{CLOUD, EDGE};
use bothy_rest::{self as rest, Detail, Verb};
use serde_json::{Value, json};
use tracing::info;

use super::{Settings, guard::Guard, membership, review::Review, status};
use crate::{
    cache::{Cache, Node, Pool},
    context::Context,
    reconcile::{Next, unless_stale},
};

pub const DEFAULT_POOLS: [(&str, &str); 2] =
    [("default-nodepool", CLOUD), ("default-edge-nodepool", EDGE)];

pub struct Keeper {
    pub settings: Settings,
    pub context: Context,
    pub nodes: Cache<Node>,
    pub pools: Cache<Pool>,
    pub guard: Guard,
}

impl Keeper {
    pub async fn pool(&self, name: &str) -> Result<Next> {
        let Some(pool) = self.pools.get(name) else { return self.create_if_default(name).await };
        let (review, members) = (Review::of(&pool, self.settings.sync), self.nodes.group(name));
        for (reason, message) in review.complaints() {
            self.context.events.warn_about(pool.subject(), reason, &message);
        }
        let served = self.pools.served();
        // Deleting the CRD takes every pool, and would wait for those that are held.
        let is_needed = !members.is_empty() && !served.is_deleted;
        if pool.is_deleted && is_needed {
            let way = membership::way_out(name);
            let message = format!("It goes once it has no nodes. Move them, or run: {way}");
            self.context.events.warn_about(pool.subject(), "PoolNotEmpty", &message);
        }

        // Before the status, so that a pool that shows a member is held. A finalizer is only the
        // stand-in for the policy: it would keep a pool that was emptied while no manager ran.
        let hold = is_needed && (pool.is_deleted || !self.guard.is_in_force());
        let mut version = json!(pool.version);
        let (path, mut metadata) = (served.path(name), status::metadata(&pool, &review, hold));
        let mut marked = Ok(Next::Rest);
        if !metadata.is_empty() {
            metadata.insert("resourceVersion".into(), version.clone());
            let written = self.patch(&path, json!({"metadata": metadata})).await;
            if let Ok(answer) = &written {
                version = answer["metadata"]["resourceVersion"].clone();
            }
            marked = unless_stale(written).context("cannot write its labels and finalizers");
        }

        let mut patch = json!({"status": status::counts(&pool, &members)});
        if served.has_conditions
            && let Some(conditions) = status::conditions(&pool, &review, &status::now())
        {
            patch["status"]["conditions"] = json!(conditions);
            // The list has others' conditions too.
            patch["metadata"] = json!({"resourceVersion": version});
        }
        if patch["status"] == json!({}) {
            return marked;
        }
        let written = self.patch(&format!("{path}/status"), patch).await;
        match unless_stale(written).context("cannot write its status")? {
            Next::Rest => marked,
            again => Ok(again),
        }
    }

    async fn create_if_default(&self, name: &str) -> Result<Next> {
        let default = DEFAULT_POOLS.iter().find(|(default, _)| *default == name);
        let served = self.pools.served();
        let can_create = self.pools.is_complete() && !served.is_deleted;
        let Some((_, kind)) = default.filter(|_| self.settings.default_pools && can_create) else {
            return Ok(Next::Rest);
        };
        let pool = json!({
            "apiVersion": served.api_version,
            "kind": "NodePool",
            "metadata": {"name": name},
            "spec": {"type": kind},
        });
        let created = self.context.api.create(&served.collection(), &pool).await;
        unless_stale(created.inspect(|_| info!(pool = name, "created a default pool")))
            .context("cannot create it")
    }

    pub async fn patch(&self, path: &str, patch: Value) -> rest::Result<Value> {
        self.context.api.write(Verb::Merge, path, &patch, Detail::Metadata).await
    }
}

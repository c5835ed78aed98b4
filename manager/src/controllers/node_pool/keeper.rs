//! Writes what a pool or a node lacks, and tells what is wrong with it.

use anyhow::{Context as _, Result};
use bothy_api::node_pool::{CLOUD, EDGE};
use bothy_rest::{self as rest, Detail, Verb, escape};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::info;

use super::{Settings, attributes, membership, review::Review, status};
use crate::{
    cache::{Cache, Cached, Node, Pool, Source},
    context::Context,
    reconcile::{Next, unless_stale},
};

pub const DEFAULT_POOLS: [(&str, &str); 2] =
    [("default-nodepool", CLOUD), ("default-edge-nodepool", EDGE)];

/// The binding of the admission policy that refuses to delete a pool with members.
#[derive(Deserialize, PartialEq)]
pub struct Guard {}

impl Cached for Guard {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings\
         ?fieldSelector=metadata.name%3Dbothy-nodepool-deletion",
    );
}

pub struct Keeper {
    pub settings: Settings,
    pub context: Context,
    pub nodes: Cache<Node>,
    pub pools: Cache<Pool>,
    pub guard: Cache<Guard>,
}

impl Keeper {
    pub async fn pool(&self, name: &str) -> Result<Next> {
        let Some(pool) = self.pools.get(name) else { return self.create_if_default(name).await };
        let (review, members) = (Review::of(&pool, self.settings.sync), self.nodes.group(name));
        for (reason, message) in review.complaints() {
            self.context.events.warn_about(pool.subject(), reason, &message);
        }
        if pool.is_deleted && !members.is_empty() {
            let way = membership::way_out(name);
            let message = format!("It goes once it has no nodes. Move them, or run: {way}");
            self.context.events.warn_about(pool.subject(), "PoolNotEmpty", &message);
        }

        // Before the status, so that a pool that shows a member is held. A finalizer is only the
        // stand-in for the policy: it would keep a pool that was emptied while no manager ran.
        let hold = !members.is_empty() && (pool.is_deleted || self.guard.all().is_empty());
        let (served, mut version) = (self.pools.served(), json!(pool.version));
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
        let now = json!(Time(Timestamp::now())).as_str().unwrap_or_default().into();
        if served.has_conditions
            && let Some(conditions) = status::conditions(&pool, &review, now)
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
        let Some((_, kind)) = default.filter(|_| self.settings.default_pools) else {
            return Ok(Next::Rest);
        };
        let served = self.pools.served();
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

    pub async fn node(&self, name: &str) -> Result<Next> {
        let Some(node) = self.nodes.get(name) else { return Ok(Next::Rest) };
        // In two writes, so that attributes that are refused do not keep a node out of its pool.
        let Some(mut patch) = membership::patch(&node).or_else(|| self.attributes(&node)) else {
            return Ok(Next::Rest);
        };
        patch["metadata"]["resourceVersion"] = json!(node.version);
        let written = self.patch(&format!("/api/v1/nodes/{}", escape(name)), patch).await;
        if let Err(error @ rest::Error { code: 400 | 403 | 413 | 422, .. }) = &written {
            let message = format!("Cannot bring the node into line with its pool: {error}");
            self.context.events.warn_about(node.subject(), "NodePoolNotApplied", &message);
        }
        unless_stale(written).context("cannot write the node")
    }

    fn attributes(&self, node: &Node) -> Option<Value> {
        let warn = |reason, text: String| {
            self.context.events.warn_about(node.subject(), reason, &text);
        };
        let pool = node.pool().and_then(|name| self.pools.get(name));
        if let (Some(name), None) = (node.pool(), &pool) {
            warn("NodePoolNotFound", format!("The node is labelled for {name}, which is no pool"));
        }
        for key in attributes::unreadable(node) {
            let loss = "what a pool put on the node earlier now counts as the node's own";
            warn("NodePoolRecordLost", format!("The annotation {key} is unreadable: {loss}"));
        }
        let sync = self.settings.sync;
        let review = pool.map(|pool| Review::of(&pool, sync)).unwrap_or_default();
        let wanted = sync.then_some(&review.attributes);
        attributes::patch(node, &attributes::converge(node, wanted, review.host_network))
    }

    async fn patch(&self, path: &str, patch: Value) -> rest::Result<Value> {
        self.context.api.write(Verb::Merge, path, &patch, Detail::Metadata).await
    }
}

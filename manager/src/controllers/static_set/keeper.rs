//! One look at a set: what is read, and in which order the results are written.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use bothy_api::{
    autonomy::SIGNATURE,
    static_set::{self, Action, Order, config_map_name},
};
use bothy_rest::{Detail, Verb, found};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::json;
use tokio::time::Instant;

use super::{
    memory::Memory,
    objects::{Config, Revision, Set},
    plan::{Fault, Goal, plan},
    records,
    release::{self, Sources},
    status::Account,
    survey::{Survey, talk},
    writer::Writer,
};
use crate::{
    cache::{Cache, Cached, Node, Pod},
    context::Context,
    reconcile::Next,
    services::syntax::is_subdomain,
};

/// The API server's complaint about a template, of which the rest is cut off.
const MAX_COMPLAINT: usize = 4096;

pub struct Keeper {
    pub context: Context,
    settle_time: Duration,
    pub sets: Cache<Set>,
    pub nodes: Cache<Node>,
    pub pods: Cache<Pod>,
    pub configs: Cache<Config>,
    pub revisions: Cache<Revision>,
}

impl Keeper {
    pub fn new(context: Context, settle_time: Duration) -> Self {
        let (sets, nodes, pods) = (context.cache(), context.cache(), context.cache());
        let (configs, revisions) = (context.cache(), context.cache());
        Self { context, settle_time, sets, nodes, pods, configs, revisions }
    }

    pub async fn keep(&self, key: &str, memory: &mut Memory) -> Result<Next> {
        self.sets.settled().await;
        let Some(set) = self.sets.get(key) else { return self.clear(key).await };
        if memory.uid != set.metadata.uid {
            *memory = Memory::default();
            memory.uid = set.metadata.uid.clone();
        }
        let (pods, revisions) = (self.pods.group(key), self.revisions.group(key));
        let config = self.config(&set).await.context("cannot read its ConfigMap")?;
        let (api, config) = (&self.context.api, config.as_deref());
        let sources = Sources { api, set: &set, config, revisions: &revisions, pods: &pods };
        let fault = |reason, mut message: String| {
            message.truncate(message.floor_char_boundary(MAX_COMPLAINT));
            Fault { reason, message }
        };
        let strategy = match sources.update(&mut memory.release).await {
            Ok(()) => set.strategy().map_err(|why| fault("InvalidStrategy", why)),
            Err(release::Error::Invalid(why)) => Err(fault("InvalidTemplate", why)),
            Err(release::Error::Request(error)) => {
                Err(error).context("cannot check its template")?
            }
        };
        let mut writer = Writer::new(api);
        let mut order = order(&set.metadata.namespace, &set.metadata.name);
        (order.manifest, order.retry) = (set.manifest().into(), set.retry().into());
        if let Some(release) = &memory.release {
            (order.hash, order.digest) = (release.hash.clone(), release.digest.clone());
            let manifest = release.manifest(&set).context("cannot write its pod as YAML")?;
            // Before any pod is marked, since YurtHub upgrades to what the ConfigMap has.
            writer
                .all("its ConfigMap", records::config(&set, config, &order.hash, &manifest))
                .await;
            let is_running = |hash: &str| pods.iter().any(|pod| pod.static_hash == hash);
            let history =
                records::history(&set, &revisions, (&order.digest, &order.hash), is_running);
            writer.all("its history", history).await;
        } else {
            // The refusal may be a policy's, which can change.
            writer.look_again();
        }

        let goal = Goal { order, strategy };
        let caches = (self.nodes.all(), &*pods);
        let is_current = |pod: &Pod| memory.release.as_ref().is_some_and(|it| it.is_run_by(pod));
        let mut survey = Survey::of(&goal.order, is_current, caches, &mut memory.promises);
        memory.settle(&mut survey.members, self.settle_time, Instant::now());
        let steps = plan(&goal, &survey.members);
        let applies = |order: &Order| order.action == Action::Apply;
        if !memory.has_caught_up && steps.iter().filter_map(|step| step.order.as_ref()).any(applies)
        {
            memory.has_caught_up = self.has_caught_up().await.context("cannot list nodes")?;
            memory.look_by(Instant::now() + super::GATHER);
            return writer.outcome();
        }
        if writer.members(&goal.order, &survey, &steps, &mut memory.promises).await {
            memory.look_by(Instant::now() + super::GATHER);
        }
        let account = Account { goal: &goal, members: &survey.members, steps: &steps };
        self.tell(&set, &account, memory, &mut writer).await;
        writer.outcome()
    }

    /// yurt-manager's has no label, and so is not in the cache.
    async fn config(&self, set: &Set) -> bothy_rest::Result<Option<Arc<Config>>> {
        let (namespace, name) = (&set.metadata.namespace, config_map_name(&set.metadata.name));
        match self.configs.get(&format!("{namespace}/{name}")) {
            None => found(
                self.context.api.get(&format!("{}/{name}", records::configs(namespace))).await,
            ),
            cached => Ok(cached),
        }
    }

    /// An order that the last leader gave and the cache lacks would not be counted.
    async fn has_caught_up(&self) -> bothy_rest::Result<bool> {
        let mut is_same = true;
        let listing = self.context.api.list("/api/v1/nodes?", Detail::Metadata, |object| {
            let live: Node = serde_json::from_str(object.get())?;
            let cached = self.nodes.get(&live.name).unwrap_or_default();
            is_same &= talk(&live.annotations) == talk(&cached.annotations);
            Ok(())
        });
        listing.await?;
        Ok(is_same)
    }

    async fn tell(
        &self,
        set: &Set,
        account: &Account<'_>,
        memory: &mut Memory,
        writer: &mut Writer<'_>,
    ) {
        let is_ours = self.sets.served().has_conditions;
        let status = account.status(set, is_ours, &Time(Timestamp::now()));
        if status != set.status {
            let metadata = json!({"resourceVersion": set.metadata.resource_version});
            let mut patch = json!({"metadata": metadata, "status": status});
            if status.hash.is_empty() {
                patch["status"]["hash"] = json!(null);
            }
            let path = static_set::path(&set.metadata.namespace, &set.metadata.name) + "/status";
            writer.all("its status", [(Verb::Merge, path, patch)]).await;
        }
        let has_agent = |name: &str| {
            let autonomy = self.nodes.get(name).and_then(|node| node.autonomy.clone());
            autonomy.is_some_and(|condition| condition.message.starts_with(SIGNATURE))
        };
        let mut warnings = account.warnings(has_agent);
        warnings.extend(writer.refusal().map(|text| ("WriteRefused", text)));
        for (reason, text, repeat) in memory.due(warnings, Instant::now()) {
            self.context.events.tell(set.subject(), reason, &text, repeat);
        }
    }

    /// Takes back all that a deleted set has put anywhere. Its manifests stay as they are.
    async fn clear(&self, key: &str) -> Result<Next> {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        // The key may come from a Node's annotation.
        if !is_subdomain(namespace) || !is_subdomain(name) {
            return Ok(Next::Rest);
        }
        // The cache of sets may be behind the others, and these records cannot be made again.
        let live = found(self.context.api.get::<Set>(&static_set::path(namespace, name)).await);
        if live.context("cannot read it")?.is_some_and(|set| set.is_wanted()) {
            return Ok(Next::LookAgain);
        }
        let (order, mut writer) = (order(namespace, name), Writer::new(&self.context.api));
        let (order_key, nodes) = (order.key(), self.nodes.all());
        for node in nodes.iter().filter(|node| node.annotations.contains_key(&order_key)) {
            writer.annotate(node, json!({&order_key: null})).await;
        }
        for pod in self.pods.group(key).iter().filter(|pod| pod.needs_upgrade == Some(true)) {
            writer.mark(pod, false).await;
        }
        // The control plane may have no garbage collector.
        for config in self.configs.group(key) {
            let write = records::delete(&records::configs(namespace), &config.metadata);
            writer.all("its ConfigMap", [write]).await;
        }
        for revision in self.revisions.group(key) {
            let write = records::delete(&records::revisions(namespace), &revision.metadata);
            writer.all("its history", [write]).await;
        }
        writer.outcome()
    }
}

fn order(namespace: &str, name: &str) -> Order {
    Order {
        namespace: namespace.into(),
        name: name.into(),
        action: Action::Apply,
        ..Order::default()
    }
}

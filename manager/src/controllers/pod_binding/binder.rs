//! Finds the nodes whose pods need a change, and makes it.
//!
//! No pod is kept in memory. Each is judged as it passes in the watch, and a node with one to change
//! has its pods listed.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    pin::pin,
    time::Duration,
};

use anyhow::{Context as _, Result};
use bothy_daemon::Backoff;
use bothy_rest::Error;
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{self, Event, watcher},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::{
    PodBinding,
    pod::Pod,
    readiness,
    stance::{self, Stance},
    tolerations,
};
use crate::{
    cache::{Cache, Node},
    context::Context,
    queue::Queue,
    reconcile::{self, LAST_WATCH_RETRY, Next},
};

/// For kube-controller-manager to see that an eviction is cancelled. It reads only a pod's latest state.
const CANCELLING: Duration = Duration::from_secs(10);
const PAGE: u32 = 250;

pub struct Binder<'a> {
    settings: &'a PodBinding,
    context: &'a Context,
    nodes: &'a Cache<Node>,
    /// Of nodes.
    queue: Queue,
    /// The version of the newest pod that the watch has shown.
    newest: Cell<u64>,
    /// By node: until when no eviction is to be scheduled.
    cancelling: RefCell<HashMap<String, Instant>>,
}

impl<'a> Binder<'a> {
    pub fn new(settings: &'a PodBinding, context: &'a Context, nodes: &'a Cache<Node>) -> Self {
        let (queue, newest, cancelling) = Default::default();
        Self { settings, context, nodes, queue, newest, cancelling }
    }

    pub async fn run(&self) {
        let settle = async |node: &str| self.settle(node).await;
        let work = reconcile::work(self.context, &self.queue, self.settings.workers, settle);
        tokio::join!(biased; self.follow_nodes(), self.follow_pods(), work);
    }

    async fn follow_nodes(&self) {
        // The listing of all pods covers these.
        let mut first: HashSet<_> = self.nodes.all().iter().map(|node| node.uid.clone()).collect();
        let each = |old: Option<&Node>, new: Option<&Node>| {
            let Some(node) = new.or(old) else { return };
            if let Some(Err(why)) = new.map(stance::autonomy) {
                let text = format!("The node is not autonomous: {why}");
                self.context.events.warn_about(node.subject(), "InvalidAutonomy", &text);
            }
            let stance = Stance::of(new);
            if first.remove(&node.uid) {
                self.await_end(&node.name, &stance, Timestamp::now());
            } else if stance.unsettles(&Stance::of(old)) {
                self.queue.push(&node.name);
            }
        };
        self.nodes.follow(each).await;
    }

    async fn follow_pods(&self) {
        let bound = watcher::Config::default().fields("spec.nodeName!=").page_size(PAGE);
        let mut events = pin!(watcher(Api::<Pod>::all(self.context.client.clone()), bound));
        let mut backoff = Backoff::new(Duration::from_millis(500), LAST_WATCH_RETRY);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                    backoff.reset();
                    self.notice(&pod);
                }
                Ok(Event::Init) => self.newest.set(0),
                Ok(Event::InitDone | Event::Delete(_)) => {}
                Err(error) => {
                    self.context.faults.note_watcher(self.context.name, &error);
                    sleep(backoff.next_delay()).await;
                }
            }
        }
    }

    fn notice(&self, pod: &Pod) {
        let version = pod.resource_version().and_then(|version| version.parse().ok());
        self.newest.set(self.newest.get().max(version.unwrap_or_default()));
        let node = &pod.spec.node_name;
        let stance = Stance::of(self.nodes.get(node).as_deref());
        if readiness::change(pod, &stance, self.settings.keeps_ready, Timestamp::now()).is_some() {
            self.queue.push_first(node);
        } else if tolerations::change(pod, &stance).is_some() {
            self.queue.push(node);
        }
    }

    fn await_end(&self, node: &str, stance: &Stance, now: Timestamp) {
        let left = stance.end().and_then(|end| u64::try_from(end - now.as_second()).ok());
        if let Some(seconds) = left.filter(|seconds| *seconds > 0) {
            self.queue.push_after(node, Duration::from_secs(seconds));
        }
    }

    async fn settle(&self, name: &str) -> Result<Next> {
        let (node, now) = (self.nodes.get(name), Timestamp::now());
        let stance = Stance::of(node.as_deref());
        self.await_end(name, &stance, now);
        self.cancelling.borrow_mut().retain(|_, until| *until > Instant::now());

        let mut failure = None;
        let pods = Pod::all_on(&self.context.api, name, self.newest.get()).await;
        for pod in pods.context("cannot list the node's pods")? {
            // One pod that cannot be written holds up no other.
            if let Err(error) = self.mend(&pod, &stance, now).await {
                let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
                let text = format!("cannot change pod {namespace}/{name}: {error}");
                if let Some(node) = node.as_ref().filter(|_| matches!(error.code, 400..429)) {
                    self.context.events.warn_about(node.subject(), "PodBindingFailed", &text);
                }
                failure.get_or_insert(text);
            }
        }
        if let Some(until) = self.cancelling.borrow().get(name) {
            self.queue.push_after(name, until.saturating_duration_since(Instant::now()));
        }
        failure.map_or(Ok(Next::Rest), |text| Err(anyhow::Error::msg(text)))
    }

    /// Makes one write at most. The watch then shows the pod again.
    async fn mend(&self, pod: &Pod, stance: &Stance, now: Timestamp) -> Result<(), Error> {
        if let Some(conditions) = readiness::change(pod, stance, self.settings.keeps_ready, now) {
            let patch = json!({"status": {"conditions": conditions}});
            return self.write(pod, "readiness", "/status", patch).await;
        }
        let Some(change) = tolerations::change(pod, stance) else { return Ok(()) };
        let node = &pod.spec.node_name;
        if change.schedules && !change.cancels && self.cancelling.borrow().contains_key(node) {
            return Ok(());
        }
        let patch = json!({
            "metadata": {"annotations": change.annotations},
            "spec": {"tolerations": change.tolerations},
        });
        self.write(pod, "tolerations", "", patch).await?;
        if change.cancels {
            self.cancelling.borrow_mut().insert(node.clone(), Instant::now() + CANCELLING);
        }
        Ok(())
    }

    async fn write(
        &self,
        pod: &Pod,
        part: &'static str,
        subresource: &str,
        patch: Value,
    ) -> Result<(), Error> {
        // Otherwise the watch brings whatever came between.
        if pod.patch(&self.context.api, subresource, patch).await? {
            debug!(namespace = pod.namespace(), name = pod.name_any(), part, "changed a pod");
            self.settings.writes.get_or_create(&[("part", part)]).inc();
        }
        Ok(())
    }
}

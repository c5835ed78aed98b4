//! Turns changes into passes over one DaemonSet, and gathers what a pass decides on.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use bothy_api::daemon_set::{PRE_PULL, Phase, RECORD_PREFIX, Record};
use bothy_rest::found;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{
    DaemonPods, gate,
    memory::Memory,
    notes, ota,
    placement::Fit,
    revisions, rolling,
    set::{DaemonSet, Strategy},
    spot::{Clock, Goal, Spot, Step},
    writer::{Writer, tell_failure},
};
use crate::{
    cache::{Cache, Node, Pod, daemon_pod::seconds},
    context::Context,
    queue::Queue,
    reconcile::{self, Next},
};

/// Between passes while a node waits, since neither time nor heartbeats are watched.
const POLL: Duration = Duration::from_secs(1);
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

pub struct Updater<'a> {
    settings: &'a DaemonPods,
    context: &'a Context,
    sets: &'a Cache<DaemonSet>,
    nodes: &'a Cache<Node>,
    pods: &'a Cache<Pod>,
    /// Of DaemonSets, which need not exist.
    queue: Queue,
    memories: RefCell<HashMap<String, Memory>>,
}

impl<'a> Updater<'a> {
    pub fn new(
        settings: &'a DaemonPods,
        context: &'a Context,
        sets: &'a Cache<DaemonSet>,
        nodes: &'a Cache<Node>,
        pods: &'a Cache<Pod>,
    ) -> Self {
        let (queue, memories) = Default::default();
        Self { settings, context, sets, nodes, pods, queue, memories }
    }

    pub async fn run(&self) {
        let sets = self.sets.follow(|old, new| {
            new.or(old).into_iter().for_each(|set| self.push(&set.namespace, &set.name));
        });
        let nodes = self.nodes.follow(|old, new| self.notice_node(old, new));
        let pods = self.pods.follow(|old, new| self.notice_pod(new.or(old)));
        let settle = async |key: &str| self.settle(key).await;
        let work = reconcile::work(self.context, &self.queue, self.settings.workers, settle);
        tokio::join!(biased; sets, nodes, pods, work);
    }

    fn push(&self, namespace: &str, name: &str) {
        self.queue.push(&format!("{namespace}/{name}"));
    }

    fn notice_pod(&self, pod: Option<&Pod>) {
        let Some(pod) = pod else { return };
        let owner = pod.family.as_deref().and_then(|family| family.strip_prefix("DaemonSet/"));
        for set in owner.map(|uid| self.sets.group(uid)).unwrap_or_default() {
            self.push(&set.namespace, &set.name);
        }
    }

    fn notice_node(&self, old: Option<&Node>, new: Option<&Node>) {
        let annotations = old.into_iter().chain(new).flat_map(|node| &node.annotations);
        for (key, value) in annotations.filter(|(key, _)| key.starts_with(RECORD_PREFIX)) {
            let changed = old.map(|node| node.annotations.get(key))
                != new.map(|node| node.annotations.get(key));
            if changed && let Some(record) = Record::read(key, value) {
                self.push(&record.namespace, &record.name);
            }
        }
        let is_alike = old.zip(new).is_some_and(|(old, new)| {
            (&old.ready, &old.labels, &old.taints) == (&new.ready, &new.labels, &new.taints)
        });
        if !is_alike {
            let ours = self.sets.all().into_iter().filter(|set| set.strategy.is_some());
            ours.for_each(|set| self.push(&set.namespace, &set.name));
        }
    }

    async fn settle(&self, key: &str) -> Result<Next> {
        // No two workers have the same key.
        let mut memory = self.memories.borrow_mut().remove(key).unwrap_or_default();
        let set = self.sets.get(key);
        let outcome = self.pass(key, set.as_deref(), &mut memory).await;
        if set.is_some() {
            self.memories.borrow_mut().insert(key.into(), memory);
        }
        outcome
    }

    async fn pass(&self, key: &str, set: Option<&DaemonSet>, memory: &mut Memory) -> Result<Next> {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let record_key = Record::key(namespace, name);
        let strategy = set.and_then(|set| self.strategy(set));
        if let Some(set) = set.filter(|_| strategy.is_some())
            && memory.read_for != (set.uid.clone(), set.generation)
        {
            if !set.is_observed {
                return Ok(Next::Rest);
            }
            let newest = revisions::newest(&self.context.api, set).await;
            let Some(hash) = newest.context("cannot list the revisions")? else {
                return Ok(Next::LookAgain);
            };
            (memory.read_for, memory.hash) = ((set.uid.clone(), set.generation), hash);
            (memory.steady, memory.waits) = Default::default();
        }
        let (hash, can_pull) = (memory.hash.clone(), self.settings.can_pull);
        let goal =
            set.filter(|_| strategy.is_some()).map(|set| Goal { set, hash: &hash, can_pull });

        let mut spots = self.spots(set, &record_key, memory);
        let mut is_waiting = false;
        if let Some(goal) = &goal {
            is_waiting = self.find_steady(goal, &mut spots, memory).await?;
        }
        let clock = |spot: &Spot, wait| memory.waits.elapsed(&spot.node.name, wait);
        let steps = self.decide(goal.as_ref(), &spots, &clock);
        if memory.waits.end_pass() || is_waiting {
            self.queue.push_after(key, POLL);
        }
        let (settings, context) = (self.settings, self.context);
        let deleted = &mut memory.deleted;
        Writer { settings, context, set, record_key, deleted }.carry_out(&spots, steps).await
    }

    /// Also tells of what is wrong with the settings.
    fn strategy(&self, set: &DaemonSet) -> Option<Strategy> {
        let warn = |text: &str| {
            self.context.events.warn_about(set.subject(), "InvalidUpdateStrategy", text);
        };
        set.faults.iter().for_each(|fault| warn(fault));
        if matches!(set.strategy, Some(Strategy::Rolling { pre_pulls: true, .. }))
            && !self.settings.can_pull
        {
            warn(&format!(
                "{PRE_PULL} needs imagepreheat, which is off. The manager upgrades no pod"
            ));
            return None;
        }
        set.strategy
    }

    /// In the order of the nodes' names, and without those that have nothing to do with the set.
    fn spots(&self, set: Option<&DaemonSet>, record_key: &str, memory: &mut Memory) -> Vec<Spot> {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        let mut deleted = HashSet::new();
        for mut pod in set.map(|set| self.pods.group(&set.family())).unwrap_or_default() {
            if !pod.is_terminating && memory.deleted.contains(&pod.uid) {
                deleted.insert(pod.uid.clone());
                Arc::make_mut(&mut pod).is_terminating = true;
            }
            by_node.entry(pod.node.clone()).or_default().push(pod);
        }
        memory.deleted = deleted;
        let spot = |node: Arc<Node>| Spot {
            fit: set.map_or(Fit::Unwanted, |set| set.placement.fit(&node)),
            pods: by_node.remove(&node.name).unwrap_or_default(),
            record: node.annotations.get(record_key).and_then(|one| Record::read(record_key, one)),
            is_steady: false,
            node,
        };
        let matters =
            |spot: &Spot| spot.fit == Fit::Wanted || !spot.pods.is_empty() || spot.record.is_some();
        self.nodes.all().into_iter().map(spot).filter(matters).collect()
    }

    /// True if a pod is Ready and not yet steady.
    async fn find_steady(
        &self,
        goal: &Goal<'_>,
        spots: &mut [Spot],
        memory: &mut Memory,
    ) -> Result<bool> {
        let is_ota = goal.set.strategy == Some(Strategy::Ota);
        let is_due = |spot: &Spot| {
            use rolling::Standing::{Ailing, Behind};
            matches!(rolling::standing(goal, spot), Behind(_) | Ailing(_))
        };
        let is_rolling = !is_ota && spots.iter().any(is_due);
        let (mut steady, mut is_waiting) = (HashSet::new(), false);
        for spot in spots.iter_mut().filter(|spot| spot.node.is_ready()) {
            let Some(pod) = spot.pod().filter(|pod| pod.is_ready) else { continue };
            let is_gated = spot.record.as_ref().is_some_and(|one| one.phase == Phase::Upgrading);
            if !(is_ota && is_gated || is_rolling && goal.is_met_by(pod)) {
                continue;
            }
            let mark = (pod.uid.clone(), pod.daemon.ready_since);
            spot.is_steady = memory.steady.contains(&mark) || {
                let (heartbeat, now) = (self.heartbeat(&pod.node).await?, Timestamp::now());
                gate::is_steady(pod, goal.set.min_ready_seconds, heartbeat, now.as_second())
            };
            is_waiting |= !spot.is_steady;
            steady.extend(spot.is_steady.then_some(mark));
        }
        memory.steady = steady;
        Ok(is_waiting)
    }

    async fn heartbeat(&self, node: &str) -> Result<Option<i64>> {
        let lease = found(self.context.api.get::<Value>(&format!("{LEASES}/{node}")).await);
        let lease = lease.with_context(|| format!("cannot read the Lease of node {node}"))?;
        Ok(lease.and_then(|lease| seconds(lease["spec"]["renewTime"].as_str()?)))
    }

    /// At most one step for each spot, the urgent ones first.
    fn decide<'s>(
        &self,
        goal: Option<&Goal>,
        spots: &'s [Spot],
        clock: Clock,
    ) -> Vec<(usize, Step<'s>)> {
        let (mut steps, mut kept) = (Vec::new(), None);
        let ota = goal.filter(|goal| goal.set.strategy == Some(Strategy::Ota));
        if let Some(goal) = ota {
            let step = |(place, spot)| Some((place, ota::step(goal, spot, clock)?));
            steps.extend(spots.iter().enumerate().filter_map(step));
            steps.sort_by_key(|(place, _)| spots[*place].record.is_none());
        } else if let Some(goal) = goal
            && let Some(Strategy::Rolling { limit, pre_pulls }) = goal.set.strategy
        {
            let plan = rolling::plan(goal, limit, pre_pulls, spots, clock);
            for (node, why) in plan.failures {
                tell_failure(self.context, goal.set, goal.hash, node, &why, false);
            }
            (steps, kept) = (plan.steps, pre_pulls.then_some(goal.hash));
        }
        let busy: HashSet<_> = steps.iter().map(|(place, _)| *place).collect();
        for (place, spot) in spots.iter().enumerate().filter(|(place, _)| !busy.contains(place)) {
            let note = spot.pod().and_then(|pod| {
                let notes =
                    ota.map_or_else(|| notes::withdraw(pod, kept), |to| notes::offer(to, pod));
                (!notes.is_empty()).then_some(Step::Note(pod, notes))
            });
            let forget = (ota.is_none() && spot.record.is_some()).then_some(Step::Record(None));
            steps.extend(ota::release(spot).or(note).or(forget).map(|step| (place, step)));
        }
        steps
    }
}

//! Turns changes into passes over one DaemonSet, and gathers what a pass decides on.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use bothy_api::daemon_set::{PRE_PULL, Phase, RECORD_PREFIX, Record};
use k8s_openapi::jiff::Timestamp;

use super::{
    DaemonPods, gate,
    heartbeats::Beats,
    memory::Memory,
    notes, ota,
    placement::Fit,
    revisions,
    rolling::{self, Standing},
    set::{DaemonSet, Strategy},
    spot::{Clock, Goal, Spot, Step},
    writer::{Writer, tell_failure},
};
use crate::{
    cache::{Cache, Node, Pod},
    context::Context,
    queue::Queue,
    reconcile::{self, Next},
};

/// Between passes while a node waits, since neither time nor heartbeats are watched.
const POLL: Duration = Duration::from_secs(1);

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
        let pods = self.pods.follow(|old, new| {
            // The old one too: a node's next step may wait for its pod's leftovers to go.
            old.into_iter().chain(new).for_each(|pod| self.notice_pod(pod));
        });
        let settle = async |key: &str| self.settle(key).await;
        let work = reconcile::work(self.context, &self.queue, self.settings.workers, settle);
        tokio::join!(biased; sets, nodes, pods, work);
    }

    fn push(&self, namespace: &str, name: &str) {
        self.queue.push(&format!("{namespace}/{name}"));
    }

    fn notice_pod(&self, pod: &Pod) {
        let owner = pod.family.as_deref().and_then(|family| family.strip_prefix("DaemonSet/"));
        let has_leftovers = pod.daemon.is_gated || !notes::withdraw(pod, None).is_empty();
        for set in owner.map(|uid| self.sets.group(uid)).unwrap_or_default() {
            if set.strategy.is_some() || has_leftovers {
                self.push(&set.namespace, &set.name);
            }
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
            let Some((hash, _)) = newest.context("cannot list the revisions")? else {
                return Ok(Next::LookAgain);
            };
            (memory.read_for, memory.hash) = ((set.uid.clone(), set.generation), hash);
            (memory.heartbeats, memory.waits) = Default::default();
        }
        let (hash, can_pull) = (memory.hash.clone(), self.settings.can_pull);
        let goal =
            set.filter(|_| strategy.is_some()).map(|set| Goal { set, hash: &hash, can_pull });

        let mut spots = self.spots(set, &record_key, memory);
        let is_ota = strategy == Some(Strategy::Ota);
        let any = |spots: &[Spot], is: fn(Standing) -> bool| {
            let goal = goal.as_ref().filter(|_| !is_ota);
            goal.is_some_and(|goal| spots.iter().any(|spot| is(rolling::standing(goal, spot))))
        };
        // What befalls a pod when no update is under way is none of the manager's business.
        let is_rolling = memory.is_rolling || any(&spots, |one| one.is_due());
        let active = goal.as_ref().filter(|_| is_ota || is_rolling);
        if let Some(goal) = active {
            self.find_steady(goal, &mut spots, memory).await?;
        }
        memory.is_rolling =
            is_rolling && any(&spots, |one| one.is_due() || one == Standing::Changing);
        let clock = |spot: &Spot, wait| memory.waits.elapsed(&spot.node.name, wait);
        let steps = self.decide(goal.as_ref(), is_rolling, &spots, &clock);
        let steps = self.without_silent_nodes(steps, memory).await?;
        // At rest the heartbeats are kept, or each node that returns would have them all read again.
        if memory.waits.end_pass() | (active.is_some() && memory.heartbeats.end_pass()) {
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
        let mut pods = set.map(|set| self.pods.group(&set.family())).unwrap_or_default();
        // A pod of any namespace can claim the set as its owner.
        pods.retain(|pod| set.is_some_and(|set| set.namespace == pod.namespace));
        for mut pod in pods {
            if !pod.is_terminating && memory.deleted.contains(&pod.uid) {
                deleted.insert(pod.uid.clone());
                let pod = Arc::make_mut(&mut pod);
                (pod.is_terminating, pod.daemon.successor) = (true, memory.hash.clone());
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

    async fn find_steady(
        &self,
        goal: &Goal<'_>,
        spots: &mut [Spot],
        memory: &mut Memory,
    ) -> Result<()> {
        let is_ota = goal.set.strategy == Some(Strategy::Ota);
        for spot in spots.iter_mut().filter(|spot| spot.node.is_online()) {
            let Some(pod) = spot.pod().filter(|pod| pod.is_ready) else { continue };
            let is_gated = spot.record.as_ref().is_some_and(|one| one.phase == Phase::Upgrading);
            let is_on_trial = if is_ota { is_gated } else { goal.is_met_by(pod) };
            if is_on_trial {
                let (needed, now) = (goal.set.min_ready_seconds, Timestamp::now().as_second());
                let short = |beats| gate::shortfall(pod, needed, beats, now);
                spot.is_steady = memory.heartbeats.suffice(&self.context.api, pod, short).await?;
            }
        }
        Ok(())
    }

    /// A node stays Ready for most of a minute after it is cut off, and a deletion cannot be taken
    /// back. So its turn waits for its next heartbeat, or until it is missed.
    async fn without_silent_nodes<'s>(
        &self,
        steps: Vec<(usize, Step<'s>)>,
        memory: &mut Memory,
    ) -> Result<Vec<(usize, Step<'s>)>> {
        let short = |beats: Option<Beats>| beats.is_some_and(|it| it.last == it.first).into();
        let mut kept = Vec::new();
        for (place, step) in steps {
            if let Step::Replace(pod, _) = step
                && !memory.heartbeats.suffice(&self.context.api, pod, short).await?
            {
                continue;
            }
            kept.push((place, step));
        }
        Ok(kept)
    }

    /// At most one step for each spot, the urgent ones first.
    fn decide<'s>(
        &self,
        goal: Option<&Goal>,
        is_rolling: bool,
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
            let plan = is_rolling.then(|| rolling::plan(goal, limit, pre_pulls, spots, clock));
            let plan = plan.unwrap_or_default();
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

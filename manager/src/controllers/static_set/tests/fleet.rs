//! Random fleets, whose links fail, whose writes come late, and whose manager's caches lag.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use bothy_api::static_set::{Action, Order, Phase, Report, report_key};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    super::{
        member::Standing,
        objects::{Limit, Strategy},
        plan::{Goal, Step, plan},
        survey::Survey,
    },
    goal,
};
use crate::cache::{Node, Pod};

/// A node as the API server has it.
#[derive(Clone, Default)]
struct Stored {
    version: usize,
    is_ready: bool,
    order: Option<Order>,
    report: Option<Report>,
}

#[derive(Default)]
struct Machine {
    is_cut: bool,
    /// What its agent would report. Its pod is down while that is `Upgrading`.
    truth: Report,
    /// The cache has the first of each, and the API server the last.
    nodes: VecDeque<Stored>,
    pods: VecDeque<Option<(String, bool)>>,
}

impl Machine {
    fn stored(&self) -> &Stored {
        self.nodes.back().unwrap()
    }

    fn store(&mut self, edit: impl FnOnce(&mut Stored)) {
        let mut new = self.stored().clone();
        new.version += 1;
        edit(&mut new);
        self.nodes.push_back(new);
    }

    /// One move of the agent. True if it has claimed an order.
    fn work(&mut self) -> bool {
        let order = self.stored().order.clone().filter(|order| order.action == Action::Apply);
        let (truth, mut has_claimed) = (&mut self.truth, false);
        let wanted = order.map(|order| order.hash);
        match (
            truth.phase,
            wanted.filter(|hash| *hash != truth.hash && !truth.has_failed(hash, "")),
        ) {
            (Phase::Upgrading, _) if truth.attempted.starts_with("bad") => {
                truth.phase = Phase::Failed
            }
            (Phase::Upgrading, _) => {
                *truth = Report { hash: truth.attempted.clone(), ..<_>::default() }
            }
            _ if self.is_cut => {}
            (Phase::Pulling, Some(hash)) if hash == truth.attempted => {
                (truth.phase, has_claimed) = (Phase::Upgrading, true);
            }
            (_, Some(hash)) => (truth.phase, truth.attempted) = (Phase::Pulling, hash),
            (Phase::Pulling, None) => truth.phase = Phase::Idle,
            _ => {}
        }
        let report = self.stored().order.as_ref().map(|_| self.truth.clone());
        if !self.is_cut && self.stored().report != report {
            self.store(|node| node.report = report);
        }
        has_claimed
    }

    /// What kubelet and the node controller make of it.
    fn show(&mut self, is_between_pods: bool) {
        let is_ready = !self.is_cut;
        if self.stored().is_ready != is_ready {
            self.store(|node| node.is_ready = is_ready);
        }
        let pod = match self.truth.phase {
            Phase::Upgrading if is_between_pods => None,
            Phase::Upgrading => Some((self.truth.attempted.clone(), false)),
            _ => Some((self.truth.hash.clone(), true)),
        };
        if is_ready && self.pods.back() != Some(&pod) {
            self.pods.push_back(pod);
        }
    }

    fn catch_up<T>(versions: &mut VecDeque<T>, by: usize) {
        versions.drain(..by.min(versions.len() - 1));
    }
}

struct Fleet {
    goal: Goal,
    machines: Vec<Machine>,
    promises: HashMap<String, Value>,
    /// Writes on their way: to which machine, over which version, and what.
    sent: Vec<(usize, usize, Step)>,
}

impl Fleet {
    fn new(size: usize, limit: Limit) -> Self {
        let machine = |_| Machine {
            truth: Report { hash: "first".into(), ..Report::default() },
            nodes: [Stored { is_ready: true, ..Stored::default() }].into(),
            pods: [Some(("first".into(), true))].into(),
            is_cut: false,
        };
        let (goal, machines) = (goal("first", Strategy::Rolling(limit)), (0..size).map(machine));
        Self { goal, machines: machines.collect(), promises: HashMap::new(), sent: Vec::new() }
    }

    fn release(&mut self, hash: String) {
        (self.goal.order.digest, self.goal.order.hash) = (hash.clone(), hash);
    }

    fn look(&mut self, random: &mut Rng) {
        let (order, mut nodes, mut pods) = (&self.goal.order, Vec::new(), Vec::new());
        for (place, machine) in self.machines.iter().enumerate() {
            let (name, stored) = (place.to_string(), &machine.nodes[0]);
            let ready = json!({"type": "Ready", "status": if stored.is_ready { "True" } else { "Unknown" }});
            let metadata = json!({"name": name, "resourceVersion": stored.version.to_string()});
            let node = json!({"metadata": metadata, "status": {"conditions": [ready]}});
            let mut node: Node = serde_json::from_value(node).unwrap();
            let report = stored
                .report
                .as_ref()
                .map(|it| (report_key("shop", "till"), json!(it).to_string()));
            node.annotations
                .extend(stored.order.as_ref().map(|it| (it.key(), json!(it).to_string())));
            node.annotations.extend(report);
            nodes.push(Arc::new(node));
            pods.extend(machine.pods[0].clone().map(|(static_hash, is_ready)| {
                Arc::new(Pod {
                    node: name,
                    is_mirror: true,
                    static_hash,
                    is_ready,
                    ..Pod::default()
                })
            }));
        }
        let is_current = |pod: &Pod| pod.static_hash == order.hash;
        let mut members = Survey::of(order, is_current, (nodes, &pods), &mut self.promises).members;
        for member in &mut members {
            // An upgrade ends within the settle time, and a cache is not behind by as much.
            let machine = &self.machines[member.node.parse::<usize>().unwrap()];
            let is_calm = machine.truth.phase != Phase::Upgrading && machine.nodes.len() == 1;
            member.is_settled = is_calm && random.u8(..8) == 0;
        }
        let steps = plan(&self.goal, &members);
        let is_halted = steps.iter().any(|step| step.standing == Standing::Failed);
        for (member, step) in members.iter().zip(steps).filter(|(it, step)| it.order != step.order)
        {
            let place: usize = member.node.parse().unwrap();
            let version = self.machines[place].nodes[0].version;
            if step.order.as_ref().is_some_and(|order| order.action == Action::Apply) {
                assert!(!is_halted && member.is_online, "{member:?}");
                self.promises.insert(member.node.clone(), json!(version.to_string()));
            }
            self.sent.push((place, version, step));
        }
    }

    fn deliver(&mut self, which: usize) {
        let (place, version, step) = self.sent.swap_remove(which);
        if self.machines[place].stored().version == version {
            self.machines[place].store(|node| {
                node.order = step.order;
                node.report.take_if(|_| step.doubts_report);
            });
        }
    }

    fn down(&self) -> usize {
        self.machines.iter().filter(|machine| machine.truth.phase == Phase::Upgrading).count()
    }
}

#[test]
fn the_limit_is_never_exceeded_a_bad_release_stops_and_a_good_one_reaches_all() {
    let (mut at_the_limit, mut failures) = (0, 0);
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let size = random.usize(2..=7);
        let limit = [Limit::Count(random.usize(1..=3)), Limit::Percent(random.usize(1..=60))];
        let limit = limit[random.usize(..2)];
        let (mut fleet, most) = (Fleet::new(size, limit), limit.of(size));
        let mut tried = HashMap::<String, HashSet<usize>>::new();
        for turn in 0..1500 {
            let machine = random.usize(..size);
            match random.u8(..200) {
                0 => fleet.release(format!("bad{turn}")),
                1 => fleet.release(format!("good{}", random.u8(..3))),
                2..6 => fleet.machines[machine].is_cut = random.u8(..3) == 0,
                6..20 => fleet.look(random),
                20..70 if !fleet.sent.is_empty() => fleet.deliver(random.usize(..fleet.sent.len())),
                70..95 => Machine::catch_up(&mut fleet.machines[machine].nodes, random.usize(1..4)),
                95..120 => Machine::catch_up(&mut fleet.machines[machine].pods, random.usize(1..4)),
                120..150 => fleet.machines[machine].show(random.bool()),
                _ if fleet.machines[machine].work() => {
                    assert!(fleet.down() <= most, "seed {seed}: {} are down", fleet.down());
                    at_the_limit += usize::from(fleet.down() == most);
                    let hash = &fleet.machines[machine].truth.attempted;
                    if hash.starts_with("bad") {
                        let victims = tried.entry(hash.clone()).or_default();
                        assert!(victims.insert(machine) && victims.len() <= most, "seed {seed}");
                        failures += 1;
                    }
                }
                _ => {}
            }
        }

        fleet.release("last".into());
        let is_done = |fleet: &Fleet| fleet.machines.iter().all(|it| it.truth.hash == "last");
        for round in 0.. {
            assert!(round < 200 && fleet.down() <= most, "seed {seed}");
            if is_done(&fleet) {
                break;
            }
            fleet.look(random);
            (0..fleet.sent.len()).for_each(|_| fleet.deliver(0));
            for machine in &mut fleet.machines {
                machine.is_cut = false;
                machine.work();
                machine.show(false);
                Machine::catch_up(&mut machine.nodes, usize::MAX);
                Machine::catch_up(&mut machine.pods, usize::MAX);
            }
        }
    }
    assert!(at_the_limit > 200 && failures > 50, "too tame: {at_the_limit}, {failures}");
}

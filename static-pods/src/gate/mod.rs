//! Decides whether a release's pod is well, from one look at the runtime after another. No I/O.
//!
//! It reads no clock and no timestamp: it is told how long it has been since the last look. A
//! container belongs to a release by its sandbox's hash annotation, and never by its age.

mod member;

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use crate::{
    Reason,
    cri::{Container, Pod, State},
    pod,
    probe::Probe,
};
use member::{Life, Member};

/// kubelet restarts a container at once and then after 10 s, so a third exit is a loop.
const MAX_EXITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// To become Ready.
    pub timeout: Duration,
    /// To stay so.
    pub steady: Duration,
    /// For the pod before it to stop and for kubelet to begin this one, which is not counted.
    pub grace: Duration,
    /// Whether a container that keeps exiting ends the wait.
    pub exits_count: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Wait(String),
    Pass,
    Fail(Reason, String),
}

/// What has to be found out before a verdict.
#[derive(Default)]
pub struct Chores {
    pub sandbox: String,
    /// Containers that have exited since the last look.
    pub exited: Vec<Container>,
    pub probes: Vec<Due>,
}

/// A probe that is to be run.
pub struct Due {
    pub container: String,
    pub probe: Probe,
    pub is_liveness: bool,
}

pub struct Gate {
    hash: String,
    limits: Limits,
    members: Vec<Member>,
    /// Containers whose exit is accounted for. None before the first look.
    buried: Option<BTreeSet<String>>,
    /// Why there is no pod to judge.
    absence: Option<&'static str>,
    spent: Duration,
    leaving: Duration,
    blind: Duration,
    /// For how long the same containers have been Ready.
    steady: Option<Duration>,
    was_ready: bool,
    needs_registry: bool,
    unpulled: Duration,
}

impl Gate {
    pub fn new(pod: &Value, limits: Limits) -> Self {
        let (spec, zero) = (&pod["spec"], Duration::ZERO);
        Self {
            hash: pod::hash(pod),
            limits,
            members: pod::containers(spec)
                .map(|it| Member::new(spec, it, limits.timeout))
                .collect(),
            buried: None,
            absence: None,
            spent: zero,
            leaving: zero,
            blind: zero,
            steady: None,
            was_ready: false,
            needs_registry: false,
            unpulled: zero,
        }
    }

    /// The runtime does not answer, which is not the release's time. But the release may be why.
    pub fn miss(&mut self, passed: Duration, why: String) -> Verdict {
        (self.blind, self.steady) = (self.blind + passed, None);
        if self.blind >= self.limits.timeout.saturating_mul(3) {
            return Verdict::Fail(Reason::Interrupted, why);
        }
        Verdict::Wait(why)
    }

    pub fn look(&mut self, pod: &Pod, passed: Duration) -> Chores {
        let running = || pod.containers.iter().filter(|it| it.state == State::Running);
        let ours = pod.sandboxes.iter().filter(|it| it.ready && it.hash == self.hash);
        let sandbox = ours.max_by_key(|it| running().any(|container| container.sandbox == it.id));
        let inside = |it: &&Container| sandbox.is_some_and(|sandbox| sandbox.id == it.sandbox);
        // On the node's network, the old pod would answer the new one's probes.
        let crowded = running().any(|it| !inside(&it));
        self.absence = match (crowded, sandbox) {
            (true, _) => Some("the pod before it still runs"),
            (false, None) => Some("kubelet has not started the pod"),
            (false, Some(_)) => None,
        };
        if self.absence.is_some() && self.leaving < self.limits.grace {
            self.leaving += passed;
        } else {
            self.spent += passed;
        }
        self.steady = self.steady.map(|steady| steady + passed);

        let dead = pod.containers.iter().filter(|it| it.state == State::Exited);
        let ids = dead.clone().map(|it| it.id.clone()).collect();
        // Those that were dead at the first look may be of an earlier try, or of the last boot.
        let buried = self.buried.replace(ids);
        let fresh = |it: &&Container| buried.as_ref().is_some_and(|known| !known.contains(&it.id));
        let exited = dead.filter(inside).filter(fresh).cloned().collect();

        let mut probes = Vec::new();
        for member in &mut self.members {
            let now = running().filter(inside).find(|it| it.name == member.name && !crowded);
            match (&mut member.life, now) {
                (Some(life), Some(now)) if life.id == now.id => life.age += passed,
                (None, None) => {}
                (life, now) => {
                    *life = now.map(|now| Life::new(&now.id));
                    self.steady = None;
                }
            }
            probes.extend(member.due().into_iter().chain(member.liveness_due()));
        }
        let made =
            |member: &Member| pod.containers.iter().filter(inside).any(|it| it.name == member.name);
        self.needs_registry =
            self.members.iter().any(|member| member.always_pulls && !made(member));
        let unpulled = self.needs_registry
            && self.absence.is_none()
            && !self.members.iter().any(|member| member.runs_once && member.life.is_some());
        self.unpulled = if unpulled { self.unpulled + passed } else { Duration::ZERO };
        Chores { sandbox: sandbox.map(|it| it.id.clone()).unwrap_or_default(), exited, probes }
    }

    /// Whether kubelet has yet to make a container whose image it always pulls.
    pub fn needs_registry(&self) -> bool {
        self.needs_registry
    }

    /// For how long nothing else has held that container up.
    pub fn unpulled(&self) -> Duration {
        self.unpulled
    }

    pub fn exited(&mut self, name: &str, code: i32, words: &str) {
        let member = self.members.iter_mut().find(|member| member.name == name);
        if let Some(member) = member.filter(|member| code != 0 || !member.runs_once) {
            member.exits += 1;
            member.last_exit = format!("container {name} exited with code {code} ({words})");
        }
    }

    pub fn probed(&mut self, due: &Due, outcome: Result<(), String>) {
        let has_it =
            |it: &&mut Member| it.life.as_ref().is_some_and(|life| life.id == due.container);
        match self.members.iter_mut().find(has_it) {
            Some(member) if due.is_liveness => member.liveness_probed(outcome),
            Some(member) => member.probed(outcome),
            None => {}
        }
    }

    pub fn verdict(&mut self) -> Verdict {
        let Limits { timeout, steady, exits_count, .. } = self.limits;
        let crashing = self.members.iter().filter(|it| it.exits > 0).max_by_key(|it| it.exits);
        if let Some(member) = crashing.filter(|member| exits_count && member.exits >= MAX_EXITS) {
            let message = format!("{}, {} times", member.last_exit, member.exits);
            return Verdict::Fail(Reason::Crashed, message);
        }
        let lasting = || self.members.iter().filter(|member| !member.runs_once);
        let unready = self.absence.map(Into::into).or_else(|| lasting().find_map(Member::unready));
        let Some(why) = unready else {
            self.was_ready = true;
            let held = *self.steady.get_or_insert_default() >= steady;
            // A pod is Ready until enough probes have failed, but passes only on a success.
            let doubt = lasting().find_map(|member| member.life.as_ref()?.doubt());
            return match doubt {
                None if held => Verdict::Pass,
                _ if self.spent >= timeout.saturating_add(steady * 2) => {
                    let why = doubt.unwrap_or("it kept being interrupted");
                    Verdict::Fail(Reason::NotReady, format!("the pod did not stay Ready: {why}"))
                }
                Some(doubt) => Verdict::Wait(format!("the pod is Ready, but {doubt}")),
                None => {
                    Verdict::Wait(format!("the pod is Ready, and has to stay so for {steady:?}"))
                }
            };
        };
        self.steady = None;
        match crashing {
            _ if self.spent < timeout => Verdict::Wait(why),
            Some(member) => Verdict::Fail(Reason::Crashed, member.last_exit.clone()),
            None if self.was_ready => {
                Verdict::Fail(Reason::NotReady, format!("the pod did not stay Ready: {why}"))
            }
            None => Verdict::Fail(Reason::NotReady, format!("not Ready within {timeout:?}: {why}")),
        }
    }
}

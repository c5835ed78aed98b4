//! Whether one container is Ready, by kubelet's rules for probes.

use std::time::Duration;

use serde_json::Value;

use super::Due;
use crate::{
    pod::{self, string},
    probe::Probe,
};

/// A probe is run at least this often, so that a short gate sees enough of it.
const MAX_PERIOD: Duration = Duration::from_secs(2);

/// A container of the manifest.
pub struct Member {
    pub name: String,
    pub runs_once: bool,
    pub always_pulls: bool,
    startup: Option<Probe>,
    readiness: Option<Probe>,
    /// kubelet may not have acted on it by the end of the gate.
    liveness: Option<Probe>,
    pub exits: u32,
    pub last_exit: String,
    pub life: Option<Life>,
}

/// One run of a container.
#[derive(Default)]
pub struct Life {
    pub id: String,
    pub age: Duration,
    next_probe: Duration,
    started: bool,
    ready: bool,
    successes: u64,
    failures: u64,
    complaint: Option<String>,
    next_liveness: Duration,
    ailment: Option<String>,
}

impl Life {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// Which probe failed when it was last run.
    pub fn doubt(&self) -> Option<&str> {
        self.complaint.as_deref().or(self.ailment.as_deref())
    }
}

impl Member {
    pub fn new(spec: &Value, (container, runs_once): (&Value, bool), timeout: Duration) -> Self {
        // A release's have been checked. kubelet runs no old manifest whose probes are invalid.
        let probe = |field| Probe::read(container, field).ok().flatten().filter(|_| !runs_once);
        Self {
            name: string(&container["name"]).into(),
            runs_once,
            always_pulls: pod::always_pulls(spec, container),
            startup: probe("startupProbe"),
            readiness: probe("readinessProbe"),
            // One with a longer delay has the right to fail throughout the gate.
            liveness: probe("livenessProbe").filter(|probe| probe.delay < timeout),
            exits: 0,
            last_exit: String::new(),
            life: None,
        }
    }

    /// The probe that counts at present, and its name.
    fn probe(&self) -> Option<(&Probe, &'static str)> {
        let started = self.life.as_ref()?.started;
        let startup = self.startup.as_ref().filter(|_| !started).map(|it| (it, "startup"));
        startup.or(self.readiness.as_ref().map(|it| (it, "readiness")))
    }

    pub fn due(&mut self) -> Option<Due> {
        let probe = self.probe()?.0.clone();
        let life =
            self.life.as_mut().filter(|life| life.age >= life.next_probe.max(probe.delay))?;
        life.next_probe = life.age + probe.period.min(MAX_PERIOD);
        Some(Due { container: life.id.clone(), probe, is_liveness: false })
    }

    /// Its delay is not waited out: an early failure only makes the gate wait.
    pub fn liveness_due(&mut self) -> Option<Due> {
        let (probe, life) = (self.liveness.as_ref()?, self.life.as_mut()?);
        if life.age < life.next_liveness || self.startup.is_some() && !life.started {
            return None;
        }
        life.next_liveness = life.age + probe.period.min(MAX_PERIOD);
        Some(Due { container: life.id.clone(), probe: probe.clone(), is_liveness: true })
    }

    pub fn liveness_probed(&mut self, outcome: Result<(), String>) {
        let (name, Some(life)) = (&self.name, &mut self.life) else { return };
        life.ailment = outcome.err().map(|it| format!("the liveness probe of {name} fails: {it}"));
    }

    pub fn probed(&mut self, outcome: Result<(), String>) {
        let Some((&Probe { successes, failures, .. }, kind)) = self.probe() else { return };
        let Some(life) = &mut self.life else { return };
        let name = &self.name;
        life.complaint = outcome.err().map(|it| format!("the {kind} probe of {name} fails: {it}"));
        if life.complaint.is_some() {
            (life.successes, life.failures) = (0, life.failures + 1);
            life.ready &= life.failures < failures;
        } else if self.startup.is_some() && !life.started {
            (life.started, life.failures, life.next_probe) = (true, 0, Duration::ZERO);
        } else {
            (life.successes, life.failures) = (life.successes + 1, 0);
            life.ready |= life.successes >= successes;
        }
    }

    pub fn unready(&self) -> Option<String> {
        let Some(life) = &self.life else {
            let idle = || format!("container {} is not running", self.name);
            return Some(if self.exits > 0 { self.last_exit.clone() } else { idle() });
        };
        let (_, kind) = self.probe().filter(|_| !life.ready)?;
        let untried = || format!("the {kind} probe of {} has yet to pass", self.name);
        Some(life.complaint.clone().unwrap_or_else(untried))
    }
}

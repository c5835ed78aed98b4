//! Watches a pod through the runtime, and runs its probes, until the gate has decided.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{
    Phase, Reason, Settings,
    cri::{self, Runtime, grpc::Fault},
    gate::{Due, Gate, Limits, Verdict},
    journal::Journal,
    pod, probe,
};

const TICK: Duration = Duration::from_millis(500);
const MAX_STEADY: Duration = Duration::from_secs(30);
/// The old pod has proved itself before. This only shows that kubelet is not about to stop it.
const MAX_STEADY_AGAIN: Duration = Duration::from_secs(5);
/// kubelet looks only every 10 to 15 s whether a static pod's predecessor has gone.
const HANDOVER: Duration = Duration::from_secs(20);
const MAX_GRACE: Duration = Duration::from_secs(3600);

pub enum Outcome {
    Ready,
    Failed(Reason, String),
    /// The old pod waits for a registry.
    Unpulled,
}

/// Judges the pod whose manifest a gate or a rollback has put in place.
pub async fn run(
    settings: &Settings,
    journal: &Journal,
    may_stop_pulling: bool,
    show: &(dyn Fn(String) + Send + Sync),
) -> Outcome {
    let forward = journal.phase() == Phase::Verifying;
    let target = journal.target.as_ref().map(|target| &target.version);
    let before = target.filter(|_| !forward).unwrap_or(&journal.current);
    let read = |text| pod::parse(text).unwrap_or_default();
    let timeout = settings.health_timeout;
    let steady = (timeout / 4).min(MAX_STEADY);
    let limits = Limits {
        timeout,
        steady: if forward { steady } else { steady.min(MAX_STEADY_AGAIN) },
        grace: pod::grace(&read(&before.text)).min(MAX_GRACE) + HANDOVER,
        exits_count: forward,
    };
    let mut gate = Gate::new(&read(&journal.wanted().text), limits);
    let (mut last, mut probing) = (Instant::now(), Duration::ZERO);
    loop {
        let found = Runtime(&settings.cri_socket).pod(&journal.set, &settings.node_name).await;
        // A machine that was paused has given the pod no time.
        let now = Instant::now();
        let passed = (now - std::mem::replace(&mut last, now)).min(cri::PATIENCE + probing);
        let verdict = match found {
            Ok(found) => {
                probing = examine(settings, &mut gate, &found, passed).await;
                gate.verdict()
            }
            Err(fault) => gate.miss(passed, fault.message),
        };
        // Offline there is no waiting to see: kubelet would first sit out a pull that hangs.
        let stranded = gate.needs_registry() && !(settings.online)() || gate.unpulled() >= steady;
        match verdict {
            Verdict::Pass => return Outcome::Ready,
            _ if !forward && may_stop_pulling && stranded => {
                return Outcome::Unpulled;
            }
            Verdict::Fail(reason, message) => return Outcome::Failed(reason, message),
            Verdict::Wait(why) => show(why),
        }
        sleep(TICK).await;
    }
}

/// Tells the gate what it asks, and returns how long its probes were allowed to take.
async fn examine(
    settings: &Settings,
    gate: &mut Gate,
    found: &cri::Pod,
    passed: Duration,
) -> Duration {
    let runtime = Runtime(&settings.cri_socket);
    let mut chores = gate.look(found, passed);
    for container in &chores.exited {
        // kubelet may have removed it since. A loop will bring another.
        if let Ok((code, words)) = runtime.exit(&container.id).await {
            gate.exited(&container.name, code, &words);
        }
    }
    if chores.probes.is_empty() {
        return Duration::ZERO;
    }
    for Due { probe, .. } in &mut chores.probes {
        probe.timeout = probe.timeout.min(settings.health_timeout);
    }
    let address = runtime.address(&chores.sandbox).await;
    let address = address.as_deref().map_err(Fault::to_string);
    let mut runs = Vec::new();
    for Due { container, probe, .. } in &chores.probes {
        let address = address.clone();
        runs.push(async move { probe::run(probe, runtime, container, address?).await });
    }
    for (due, outcome) in chores.probes.iter().zip(join_all(runs).await) {
        gate.probed(due, outcome);
    }
    chores.probes.iter().map(|due| due.probe.timeout).max().unwrap_or_default()
}

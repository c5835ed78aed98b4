//! Hands due Works through the gate to a bounded number of passes.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use bothy_api::work::APPLIED;
use bothy_daemon::apart;
use bothy_interpreter::Interpreter;
use futures::{StreamExt, stream, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{Instant, interval, sleep},
};
use tracing::warn;

use super::{
    conditions::find,
    entry::{Entry, Presence},
    gate::{Gate, explain_wait},
    kinds::Kinds,
    manifest::Target,
    pass::{Outcome, Pass},
    queue::Next,
    rest::Rest,
    state::State,
    status::Reflection,
    turns::{Rank, SLOW, Turns},
};

const SWEEP_EVERY: Duration = Duration::from_secs(30);

fn rank(entry: &Entry, drifted: bool) -> Rank {
    match (entry.verdict.is_none(), entry.lays_foundations()) {
        (true, true) => Rank::Foundation,
        (true, false) if entry.change > 0 && !was_applied(entry) => Rank::Changed,
        _ if entry.faults().next().is_some() => Rank::Failing,
        _ if entry.verdict.as_ref().is_some_and(|it| it.problem().is_some()) => Rank::Failing,
        _ if drifted => Rank::Drifted,
        _ => Rank::Recheck,
    }
}

/// Works that wait for the same scripts or webhooks share a lane.
fn lane(entry: &Entry, interpreter: &Interpreter) -> u64 {
    let kinds = entry.targets.iter().map(|target| &target.of);
    kinds.map(|of| interpreter.revision(&of.api_version, &of.kind)).max().unwrap_or_default()
}

/// After a lost store or a takeover every Work is new to us, but few are news to the member.
fn was_applied(entry: &Entry) -> bool {
    let generation = entry.work.metadata.generation;
    let applied = find(entry.work.conditions(), APPLIED).filter(|it| it.status == "True");
    entry.is_wanted()
        && applied.is_some_and(|it| it.observed_generation.is_none_or(|at| Some(at) == generation))
}

pub async fn run(
    state: &Arc<State>,
    member: &Rest,
    mut interpreters: watch::Receiver<Arc<Interpreter>>,
) {
    let settings = &state.settings;
    let mut interpreter = interpreters.borrow_and_update().clone();
    let kinds = Kinds::new(state.clone(), member.clone());
    let gate = Gate::new(state, member, &settings.cluster_name);
    let mut batches =
        pin!(stream::unfold(gate, |mut gate| apart(async { Some((gate.next().await, gate)) })));
    let mut pool = Pool::new(state, settings.workers);
    let mut passes = FuturesUnordered::new();
    let mut sweep = interval(SWEEP_EVERY);
    let mut resync = pin!(sleep(settings.resync.unwrap_or_default()));
    loop {
        while let Some(entry) = pool.start_next() {
            let (kinds, interpreter) = (&kinds, interpreter.clone());
            passes.push(async move {
                let outcome = Pass::new(state, member, kinds, &entry, interpreter).run().await;
                (entry, outcome)
            });
        }
        state.metrics.waiting.set(pool.turns.waiting() as i64);
        tokio::select! {
            Ok(()) = interpreters.changed() => {
                let new = interpreters.borrow_and_update().clone();
                let old = std::mem::replace(&mut interpreter, new);
                let differs = |Target { of, .. }: &Target| {
                    let revision = |of_it: &Interpreter| of_it.revision(&of.api_version, &of.kind);
                    revision(&old) != revision(&interpreter)
                };
                state.edit(|replica| replica.recheck(|entry| entry.targets.iter().any(differs)));
                state.read(|replica| pool.turns.regroup(|uid| {
                    replica.entries().get(uid).map_or(0, |entry| lane(entry, &interpreter))
                }));
            }
            Some(batch) = batches.next() => {
                if batch.disk_fault.is_some() && batch.disk_fault != pool.disk_fault {
                    warn!(error = batch.disk_fault, "changes to Works wait until they can be stored");
                }
                (pool.cleared, pool.disk_fault) = (batch.cleared, batch.disk_fault);
                batch.uids.into_iter().for_each(|uid| pool.admit(uid, &interpreter));
            }
            Some((entry, outcome)) = passes.next() => pool.finish(&entry, outcome),
            () = sleep(SLOW / 4), if pool.turns.waiting() > 0 => {}
            () = &mut resync, if settings.resync.is_some() => {
                resync.set(sleep(settings.resync.unwrap_or_default()));
                kinds.keep_only(&HashSet::new());
                state.edit(|replica| replica.recheck(|_| true));
            }
            _ = sweep.tick() => kinds.keep_only(&state.read(|replica| {
                let wanted = replica.listed().flat_map(|entry| &entry.targets);
                wanted.map(|target| target.of.clone()).collect::<HashSet<_>>()
            })),
        }
    }
}

struct Pool<'a> {
    state: &'a State,
    cleared: u64,
    disk_fault: Option<String>,
    turns: Turns,
}

impl<'a> Pool<'a> {
    fn new(state: &'a State, workers: usize) -> Self {
        Self { state, cleared: 0, disk_fault: None, turns: Turns::new(workers) }
    }

    fn admit(&mut self, uid: String, interpreter: &Interpreter) {
        let drifted = self.state.to_apply.take_drift(&uid);
        let place = |entry: &Entry| (rank(entry, drifted), lane(entry, interpreter));
        match self.state.read(|replica| replica.entries().get(&uid).map(place)) {
            Some((rank, lane)) => self.turns.add(uid, rank, lane, Instant::now()),
            None => self.state.to_apply.forget(&uid),
        }
    }

    fn start_next(&mut self) -> Option<Entry> {
        let queue = &self.state.to_apply;
        loop {
            let uid = self.turns.start(Instant::now())?;
            match self.state.read(|replica| replica.entries().get(&uid).cloned()) {
                None => queue.forget(&uid),
                Some(entry) if entry.presence == Presence::Held => queue.finish(&uid, Next::Rest),
                Some(entry) if entry.change > self.cleared => {
                    if let Some(fault) = &self.disk_fault {
                        let why = format!("the agent cannot store the Work: {fault}");
                        explain_wait(self.state, &uid, &why);
                    }
                    queue.finish(&uid, Next::RetryWithin(Duration::from_secs(5)));
                }
                Some(entry) => return Some(entry),
            }
            self.turns.finish(&uid);
        }
    }

    fn finish(&mut self, entry: &Entry, outcome: Outcome) {
        let (state, uid) = (self.state, entry.work.uid());
        let took = self.turns.finish(uid).map(|began| began.elapsed());
        let problem = outcome.verdict.problem();
        state.metrics.passed(took.unwrap_or_default(), problem.is_some());
        state.metrics.retries.inc_by((outcome.next != Next::Rest).into());
        if let Some(problem) = problem.filter(|_| entry.verdict.as_ref() != Some(&outcome.verdict))
        {
            warn!(work = entry.work.name(), "{problem}");
        }
        let reflections = outcome.ledger.reflections.as_deref().unwrap_or_default();
        for fault in reflections.iter().flat_map(Reflection::faults) {
            if entry.faults().all(|known| known != fault) {
                warn!(work = entry.work.name(), "{fault}");
            }
        }
        state.edit(|replica| replica.passed(uid, entry.change, outcome.ledger, outcome.verdict));
        match state.read(|replica| replica.entries().contains_key(uid)) {
            true => state.to_apply.finish(uid, outcome.next),
            false => state.to_apply.forget(uid),
        }
        if outcome.laid_foundations {
            state.to_apply.retry_now();
        }
    }
}

//! Runs the parts that act only while this replica leads and the identity check allows it.

use std::{pin::pin, sync::Mutex};

use bothy_daemon::{
    election::{Candidate, Standing, Timing},
    lock,
};
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Admission, lease::Lease};
use crate::works::rest::Rest;

/// Where in the member the election is held, and at what pace.
#[derive(Clone, Debug)]
pub struct Election {
    pub namespace: String,
    pub timing: Timing,
}

pub struct Leadership {
    candidate: Mutex<Option<Candidate<Lease>>>,
    standing: watch::Sender<Standing>,
    admission: watch::Receiver<Admission>,
    gauge: Gauge,
}

impl Leadership {
    pub(super) fn new(
        cluster_name: &str,
        identity: &str,
        election: Option<Election>,
        member: &Rest,
        admission: watch::Receiver<Admission>,
        registry: &mut Registry,
    ) -> Self {
        let (name, gauge) = (format!("karmada-agent-{cluster_name}"), Gauge::default());
        let candidate = election.map(|Election { namespace, timing }| Candidate {
            lease: Lease::new(member, &namespace, &name),
            identity: identity.into(),
            timing,
        });
        let mut standing = Standing::Leading;
        if candidate.is_some() {
            standing = Standing::Unsure("the member has not answered yet".into());
            let registry = registry.sub_registry_with_label(("name".into(), name.into()));
            let help = "Whether this replica holds the leader's Lease";
            registry.register("leader_election_master_status", help, gauge.clone());
        }
        let (candidate, standing) = (Mutex::new(candidate), watch::Sender::new(standing));
        Self { candidate, standing, admission, gauge }
    }

    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
    }

    /// Runs `report` throughout and `act` whenever it is allowed. At `shutdown` both end before the
    /// Lease is released. Returns early only if one of them does.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        report: impl Future<Output = ()>,
        act: impl Fn(CancellationToken) -> F,
        shutdown: CancellationToken,
    ) {
        let (candidate, done) = (lock(&self.candidate).take(), CancellationToken::new());
        let elect = async {
            if let Some(candidate) = candidate {
                candidate.run(&self.standing, &done).await;
            }
        };
        let work = async {
            let report = shutdown.run_until_cancelled(report);
            tokio::select! {
                biased;
                () = self.act_while_allowed(act, &shutdown) => {}
                Some(()) = report => {}
                () = self.measure() => {}
            }
            done.cancel();
        };
        // In this order, a process that wakes from a pause steps down before it does anything else.
        tokio::join!(biased; elect, work);
    }

    async fn act_while_allowed<F: Future<Output = ()>>(
        &self,
        act: impl Fn(CancellationToken) -> F,
        shutdown: &CancellationToken,
    ) {
        while shutdown.run_until_cancelled(self.until_allowed(true)).await.is_some() {
            let stop = shutdown.child_token();
            let mut parts = pin!(act(stop.clone()));
            tokio::select! {
                biased;
                () = self.until_allowed(false) => stop.cancel(),
                () = &mut parts => return,
            }
            parts.await;
        }
    }

    async fn until_allowed(&self, wanted: bool) {
        let (mut standing, mut admission) = (self.standing(), self.admission.clone());
        loop {
            let leads = *standing.borrow_and_update() == Standing::Leading;
            if (leads & admission.borrow_and_update().allows_acting()) == wanted {
                return;
            }
            tokio::select! {
                _ = standing.changed() => {}
                Ok(()) = admission.changed() => {}
            }
        }
    }

    async fn measure(&self) {
        let mut standing = self.standing();
        loop {
            self.gauge.set((*standing.borrow_and_update() == Standing::Leading).into());
            // The sender lives in `self`, so the wait cannot fail.
            let _ = standing.changed().await;
        }
    }
}

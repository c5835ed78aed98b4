//! Runs the controllers while this replica leads and the API server is there.

use std::{fs, future::pending};

use bothy_daemon::election::{Candidate, Standing, Timing};
use bothy_link::Link;
use bothy_rest::{Limiter, Rest, lease::Lease};
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::client;

/// Where the election is held, and at what pace.
#[derive(Debug)]
pub struct Election {
    pub namespace: String,
    pub name: String,
    pub timing: Timing,
}

pub struct Leadership {
    candidate: Option<Candidate<Lease>>,
    standing: watch::Sender<Standing>,
    link: Link,
    gauge: Gauge,
}

impl Leadership {
    pub fn new(election: Option<Election>, link: &Link, registry: &mut Registry) -> Self {
        let (mut standing, gauge) = (Standing::Leading, Gauge::default());
        let candidate = election.map(|Election { namespace, name, timing }| {
            standing = Standing::Unsure("the API server has yet to answer".into());
            // Outside the rate limit, so that a busy leader stays the leader.
            let api = Rest::new(client::over(link, Limiter::default()));
            let lease = Lease::new(&api, &namespace, &name);
            let registry = registry.sub_registry_with_label(("name".into(), name.into()));
            registry.register("leader_election_master_status", "1 on the leader", gauge.clone());
            let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
            let identity = format!("{}_{:016x}", host.trim(), fastrand::u64(..));
            Candidate { lease, identity, timing }
        });
        Self { candidate, standing: watch::Sender::new(standing), link: link.clone(), gauge }
    }

    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
    }

    /// Starts `act` whenever it is allowed, and drops it the moment that it is not. At `shutdown`
    /// it is dropped before the Lease is released.
    pub async fn run(mut self, act: impl AsyncFn(), shutdown: &CancellationToken) {
        let (candidate, done) = (self.candidate.take(), CancellationToken::new());
        let elect = async {
            if let Some(candidate) = candidate {
                candidate.run(&self.standing, &done).await;
            }
        };
        let work = async {
            shutdown.run_until_cancelled(self.terms(act)).await;
            done.cancel();
        };
        // In this order, a process that wakes from a pause steps down before it does anything else.
        tokio::join!(biased; elect, work);
    }

    async fn terms(&self, act: impl AsyncFn()) {
        let mut standing = self.standing();
        loop {
            // The sender lives in `self`, so the waits cannot fail.
            let _ = standing.wait_for(|standing| *standing == Standing::Leading).await;
            self.gauge.set(1);
            tokio::select! {
                biased;
                _ = standing.wait_for(|standing| *standing != Standing::Leading) => {}
                () = self.while_connected(&act) => {}
            }
            self.gauge.set(0);
        }
    }

    /// Starts afresh after each outage: a watch from before an etcd restore would stay silent.
    async fn while_connected(&self, act: &impl AsyncFn()) {
        loop {
            self.link.up().await;
            let acting = async {
                act().await;
                pending::<()>().await;
            };
            tokio::select! {
                biased;
                () = self.link.down() => {}
                () = acting => {}
            }
        }
    }
}

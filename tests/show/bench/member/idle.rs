//! What a member with nothing to do costs its link.

use std::time::Duration;

use bothy_tests::{Agent, Cluster, unique};
use tokio::time::sleep;

use super::Contender;
use super::site::{self, Limits, Site, has_condition};
use crate::bench::report::{Figure, Goal, Report};

/// Load does not change the bytes, so this many agents idle together, each in a member of its own.
const AT_ONCE: usize = 6;
/// One status period, and time for its write.
const SETTLING: Duration = Duration::from_secs(12);
/// Six heartbeats, and one bookmark on each watch.
const MINUTE: Duration = Duration::from_secs(60);
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";

const BYTES: Figure = Figure::new("A member's idle link bytes", "kB/min", Goal::Share(1, 5));

pub async fn run(turns: &[Contender<'_>], report: &mut Report) {
    for turns in turns.chunks(AT_ONCE) {
        eprintln!("==> Starting {} members, and leaving them idle for {MINUTE:?}", turns.len());
        let control_plane = site::control_plane().await;
        let mut idlers = Vec::new();
        for &who in turns {
            let member = site::member().await;
            let site = Site::new(&control_plane, &unique("member")).await;
            let agent = site.join(who, Limits::Default, &member).await;
            idlers.push(Idler { agent, site, _member: member });
        }
        sleep(SETTLING).await;
        let readings = futures::future::join_all(idlers.iter().map(Idler::measure)).await;
        for (who, bytes) in turns.iter().zip(readings) {
            report.record(BYTES, 1, who.side(), bytes as f64 / 1e3);
        }
    }
}

struct Idler<'a> {
    agent: Agent,
    site: Site<'a>,
    _member: Cluster,
}

impl Idler<'_> {
    /// The minute starts between two heartbeats, so that it holds neither five nor seven.
    async fn measure(&self) -> u64 {
        let Self { agent, site, .. } = self;
        let query = format!("{LEASES}?fieldSelector=metadata.name%3D{}", site.name);
        let list = site.central.get(&query).await;
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        let mut renewals = site.central.watch(&format!("{query}&resourceVersion={version}")).await;
        renewals.next().await;
        sleep(Duration::from_secs(5)).await;
        let before = site.link_bytes();
        sleep(MINUTE).await;
        let bytes = site.link_bytes() - before;
        for _ in 0..6 {
            let renewal = tokio::time::timeout(Duration::from_secs(1), renewals.next()).await;
            let lease = renewal.expect("a heartbeat is missing")["object"].take();
            assert_eq!(lease["spec"]["holderIdentity"], site.name);
        }
        assert!(
            agent.is_running()
                && has_condition(&site.central.get(&site.cluster()).await["status"], "Ready")
        );
        bytes
    }
}

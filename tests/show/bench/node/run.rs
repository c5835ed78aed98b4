//! One hub after another through the same life, on a cluster with many Services.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bothy_tests::{Api, Cluster, HubProcess, Joined, Link, MeteredDisk, Network};
use tokio::time::{Instant, sleep};

use super::clients::Clients;
use super::truth::Truth;
use super::{Turn, churn, figure, furnish, latency, outage};
use crate::bench::report::{Figure, Report, Side, mebibytes};
use crate::bench::services::{self, COUNT, NEAR_NODES, NODE, Topology, node_name};

const PEAK: Figure =
    figure("Peak RSS, 5,000 Services and 5,000 EndpointSlices, three clients", "MiB", Some(5));
const FILL_CPU: Figure = figure("  CPU to fill the cache and the clients", "s", None);
const FILL_WRITTEN: Figure = figure("  written to disk for that", "MiB", None);

/// How long a hub gets for one step, for each multiple of the load's size.
const PATIENCE: Duration = Duration::from_secs(150);
/// Longer than either hub holds back a write.
const QUIET: Duration = Duration::from_secs(1);
const QUIET_CPU: Duration = Duration::from_millis(5);

/// What the steps of one turn share.
pub struct Run<'a> {
    pub network: &'a Network,
    pub cluster: &'a Cluster,
    pub upstream: Api,
    pub link: Link,
    pub joined: Joined,
    /// How many Services there are.
    pub count: usize,
    /// Differs from turn to turn, so that each write is a change.
    pub number: usize,
    scale: u32,
    side: Side,
    report: &'a mut Report,
}

pub async fn measure(turns: &[Turn<'_>], scale: u32, report: &mut Report) {
    let Some(network) = Network::or_skip() else {
        return report.note("The load of Services was not measured: it needs root and ip.".into());
    };
    let (network, count) = (&network, COUNT * scale as usize);
    eprintln!("==> Creating {count} Services and {count} EndpointSlices");
    let cluster = &services::cluster(count, Topology::EvenNumbers).await;
    furnish(cluster, (0..NEAR_NODES).map(node_name).chain([NODE.into()])).await;
    latency::prepare(cluster).await;

    for (number, &Turn { side, yurthub }) in turns.iter().enumerate() {
        eprintln!("==> Turn {} of {}", number + 1, turns.len());
        let (link, disk) = (Link::to(cluster), MeteredDisk::new(512 * u64::from(scale)));
        let joined = Joined::new(yurthub, disk, cluster, &link.url(), NODE);
        let upstream = cluster.admin();
        let mut run =
            Run { network, cluster, upstream, link, joined, count, number, scale, side, report };
        match (run.life().await, side) {
            (Ok(()), _) => {}
            (Err(fault), Side::Bothy) => panic!("{fault:#}"),
            (Err(fault), Side::Peer) => {
                let note = format!("A turn of YurtHub's at x{scale} ended early: {fault:#}.");
                eprintln!("    {note}");
                report.note(note);
            }
        }
    }
}

impl Run<'_> {
    async fn life(&mut self) -> Result<()> {
        let (hub, empty) = (self.joined.spawn(self.network), self.joined.disk.written());
        let online = self.online(&hub, empty).await;
        let truth = online.inspect_err(|_| eprintln!("{}", hub.last_words()))?;
        self.link.refuse();
        hub.terminate().await;
        outage::start_offline(self, &truth).await.context("after a start with the link down")
    }

    /// Returns upstream's last state.
    async fn online(&mut self, hub: &HubProcess, empty: u64) -> Result<Truth> {
        let clients = Clients::start(&hub.api());
        self.until(async || clients.have_listed()).await?;
        self.quiet(hub).await?;
        let (cpu, written) = (hub.cpu(), self.joined.disk.written() - empty);
        clients.hold(&Truth::read(&self.upstream).await).context("in the first lists")?;
        self.record(FILL_CPU, cpu.as_secs_f64());
        self.record(FILL_WRITTEN, mebibytes(written));

        churn::move_endpoints(self, hub, &clients).await.context("under churn")?;
        self.record(PEAK, mebibytes(hub.peak_rss()));
        churn::add_and_remove_services(self, hub, &clients).await.context("as Services came")?;
        let truth = Truth::read(&self.upstream).await;
        clients.hold(&truth).context("after the churn")?;
        latency::measure(self).await.context("in a GET")?;
        self.link.refuse();
        outage::list_offline(self, &truth).await.context("with the link down")?;
        outage::recover(self, hub, &clients).await.context("after a compaction")
    }

    pub fn record(&mut self, figure: Figure, value: f64) {
        self.report.record(figure, self.scale, self.side, value);
    }

    /// Tries until it succeeds, so often that a wait ends at most 2% late.
    pub async fn until<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match attempt().await {
                Err(_) if start.elapsed() < PATIENCE * self.scale => {}
                outcome => return outcome,
            }
            sleep(start.elapsed() / 50).await;
        }
    }

    /// Waits until the hub has done all that it does behind its answers.
    pub async fn quiet(&self, hub: &HubProcess) -> Result<()> {
        self.until(async || {
            let before = hub.cpu();
            sleep(QUIET).await;
            ensure!(hub.cpu() - before < QUIET_CPU, "the hub stays busy");
            Ok(())
        })
        .await
    }
}

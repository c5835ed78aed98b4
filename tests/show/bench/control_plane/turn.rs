//! One side's turn: members join, Deployments are propagated, nothing happens, and its programs restart.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::ensure;
use bothy_tests::{Api, Cluster, eventually_within};
use serde_json::json;
use tokio::time::sleep;

use super::Karmada;
use super::fleet::Fleet;
use super::load::{self, Size};
use super::programs::Programs;
use super::stored::{self, Facts};
use super::writes::Audit;
use crate::bench::member::objects::NAMESPACE;
use crate::bench::member::site::CLUSTERS;
use crate::bench::report::{Figure, Goal, Report, Side, mebibytes};

/// For any one step.
const LIMIT: Duration = Duration::from_mins(45);
/// Three heartbeats of each member.
const IDLE: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(200);
/// A side is quiet after this many ticks with no write, and with less than a twentieth of a core.
const QUIET_TICKS: u32 = 25;

const FIFTH: Goal = Goal::Share(1, 5);
const JOIN_CPU: Figure =
    Figure::new("Control plane: CPU to start and take in the members", "s", Goal::None);
const WORKS_TIME: Figure = Figure::new("Control plane: until all Works exist", "s", Goal::None);
const STATUS_TIME: Figure = Figure::new("  until all status is summed", "s", Goal::None);
const CPU: Figure = Figure::new("  CPU for that", "s", FIFTH);
const SERVER_CPU: Figure = Figure::new("  the API server's CPU for that", "s", Goal::None);
const ETCD_CPU: Figure = Figure::new("  etcd's CPU for that", "s", Goal::None);
const WRITES: Figure = Figure::new("  write requests for that", "", Goal::None);
const EVENTS: Figure = Figure::new("  of which for Events", "", Goal::None);
const PEAK: Figure = Figure::new("  peak RSS", "MiB", FIFTH);
const SETTLED: Figure = Figure::new("Control plane at rest: RSS", "MiB", FIFTH);
const IDLE_CPU: Figure = Figure::new("  CPU at rest", "ms/min", FIFTH);
const IDLE_WRITES: Figure = Figure::new("  write requests at rest", "", Goal::Budget(0.0));
const RESTART_TIME: Figure =
    Figure::new("Control plane's restart: until it is quiet", "s", Goal::None);
const RESTART_CPU: Figure = Figure::new("  CPU for the restart", "s", FIFTH);
const RESTART_SERVER_CPU: Figure =
    Figure::new("  the API server's CPU for the restart", "s", Goal::None);
const RESTART_PEAK: Figure = Figure::new("  peak RSS since the restart", "MiB", FIFTH);
const RESTART_WRITES: Figure =
    Figure::new("  write requests since the restart", "", Goal::Budget(0.0));
const REWRITTEN: Figure = Figure::new("  objects rewritten", "", Goal::Budget(0.0));

struct Turn<'a> {
    size: Size,
    side: Side,
    api: Api,
    cluster: &'a Cluster,
    audit: &'a Audit,
    fleet: &'a Fleet,
    programs: &'a Programs,
    report: &'a mut Report,
}

/// Measures Bothy, or else the peer, and returns what its Works deliver.
pub async fn take(size: Size, peer: Option<&Karmada>, report: &mut Report) -> Facts {
    let side = if peer.is_some() { Side::Peer } else { Side::Bothy };
    eprintln!("==> Propagating {} Works with {}", size.works(), name(side));
    let audit = Audit::new();
    let cluster = audit.of(Cluster::builder()).start().await;
    let api = cluster.admin().keep_alive();
    let fleet = Fleet::new(cluster.admin().keep_alive(), size.members).await;
    for name in [NAMESPACE, "karmada-system", "karmada-cluster"] {
        api.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
    }
    let programs = match peer {
        Some(karmada) => karmada.install(&cluster).await,
        None => Programs::bothy(&cluster).await,
    };
    cluster
        .kubectl()
        .run(&["wait", "crd", "--all", "--for=condition=Established", "--timeout=100s"])
        .await;
    programs.start().await;
    let (cluster, audit, fleet, programs) = (&cluster, &audit, &fleet, &programs);
    let mut turn = Turn { size, side, api, cluster, audit, fleet, programs, report };
    let steps = async {
        turn.join().await;
        turn.propagate().await;
        turn.rest().await;
        turn.restart().await;
        load::summed(&turn.api, size).await.expect("the status after the restart");
        stored::checked_works(&turn.api, size).await
    };
    tokio::select! {
        works = Box::pin(steps) => works,
        () = fleet.run() => unreachable!("members do not stop"),
    }
}

fn name(side: Side) -> &'static str {
    if side == Side::Peer { "Karmada" } else { "Bothy" }
}

impl Turn<'_> {
    async fn join(&mut self) {
        self.until("each member to get the namespace", async || {
            ensure!(self.fleet.reported.get() >= self.size.members, "{:?}", self.fleet.reported);
            let clusters = self.api.try_get(CLUSTERS).await?;
            let mut clusters = clusters["items"].as_array().unwrap().iter();
            ensure!(clusters.all(|it| it["spec"]["taints"][0].is_null()), "a Cluster has a taint");
            Ok(())
        })
        .await;
        load::create_policies(&self.api).await;
        self.quiet().await;
        self.record(JOIN_CPU, self.programs.cpu().as_secs_f64());
    }

    async fn propagate(&mut self) {
        let (cpu, position) = (self.programs.cpu(), self.audit.position());
        let (server, etcd, began) =
            (self.cluster.api_server_cpu(), self.cluster.etcd_cpu(), Instant::now());
        let all = self.size.works() + self.size.members;
        load::create_deployments(&self.api, self.size).await;
        self.until("all Works", async || {
            ensure!(self.fleet.seen.get() >= all, "{} of {all}", self.fleet.seen.get());
            Ok(())
        })
        .await;
        self.record(WORKS_TIME, began.elapsed().as_secs_f64());
        self.until("the status to be summed", async || {
            ensure!(
                self.fleet.reported.get() >= all,
                "{} reports of {all}",
                self.fleet.reported.get()
            );
            load::summed(&self.api, self.size).await
        })
        .await;
        self.record(STATUS_TIME, began.elapsed().as_secs_f64());
        self.quiet().await;
        self.record(CPU, (self.programs.cpu() - cpu).as_secs_f64());
        self.record(SERVER_CPU, (self.cluster.api_server_cpu() - server).as_secs_f64());
        self.record(ETCD_CPU, (self.cluster.etcd_cpu() - etcd).as_secs_f64());
        let writes = self.audit.since(position);
        self.record(WRITES, writes.total());
        self.record(EVENTS, writes.events());
        self.record(PEAK, mebibytes(self.programs.peak_rss()));
        self.report.note(format!("{}'s writes to propagate: {writes}.", name(self.side)));
    }

    async fn rest(&mut self) {
        let (cpu, position, began) = (self.programs.cpu(), self.audit.position(), Instant::now());
        sleep(IDLE).await;
        let share = (self.programs.cpu() - cpu).div_duration_f64(began.elapsed());
        self.record(SETTLED, mebibytes(self.programs.rss()));
        self.record(IDLE_CPU, share * 60e3);
        self.record(IDLE_WRITES, self.audit.since(position).total());
    }

    async fn restart(&mut self) {
        let before = stored::versions(&self.api).await;
        self.programs.kill();
        let (server, position, began) =
            (self.cluster.api_server_cpu(), self.audit.position(), Instant::now());
        self.programs.start().await;
        // A side that waits for its first lists is quiet too.
        let ended = eventually_within(LIMIT, "a look at every binding", async || {
            let ended = self.quiet().await;
            (self.programs.passes().await >= self.size.deployments.into()).then_some(ended)
        })
        .await;
        self.record(RESTART_TIME, (ended - began).as_secs_f64());
        self.record(RESTART_CPU, self.programs.cpu().as_secs_f64());
        self.record(RESTART_SERVER_CPU, (self.cluster.api_server_cpu() - server).as_secs_f64());
        self.record(RESTART_PEAK, mebibytes(self.programs.peak_rss()));
        let (writes, after) = (self.audit.since(position), stored::versions(&self.api).await);
        self.record(RESTART_WRITES, writes.total());
        self.record(REWRITTEN, stored::differing(&before, &after).len() as f64);
        self.report.note(format!("{}'s writes after its restart: {writes}.", name(self.side)));
    }

    /// Fails at once if a program has ended.
    async fn until(&self, what: &str, condition: impl AsyncFn() -> anyhow::Result<()>) {
        eventually_within(LIMIT, what, async || {
            self.programs.cpu();
            condition().await
        })
        .await;
    }

    /// Waits until the side is quiet, and returns when that began.
    async fn quiet(&self) -> Instant {
        let (mut ticks, deadline) = (VecDeque::new(), Instant::now() + LIMIT);
        loop {
            let (now, cpu, position) = (Instant::now(), self.programs.cpu(), self.audit.position());
            assert!(now < deadline, "{} does not fall quiet", name(self.side));
            ticks.push_back((now, cpu, position));
            if ticks.len() > QUIET_TICKS as usize
                && let Some((since, cpu_then, position_then)) = ticks.pop_front()
                && position == position_then
                && cpu - cpu_then < TICK * QUIET_TICKS / 20
            {
                // The allowance may hide the last of the work, which shows as busy ticks at the start.
                let (mut ended, mut used) = (since, cpu_then);
                for &(at, cpu, _) in &ticks {
                    if cpu - used < TICK / 10 {
                        break;
                    }
                    (ended, used) = (at, cpu);
                }
                return ended;
            }
            sleep(TICK).await;
        }
    }

    fn record(&mut self, figure: Figure, value: f64) {
        self.report.record(figure, 1, self.side, value);
    }
}

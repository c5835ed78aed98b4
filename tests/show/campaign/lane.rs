//! One agent in both roles, with its own link, disk, clock, clients and churn.

use std::path::Path;

use anyhow::Result;
use bothy_tests::{Agent, Clock, Link, User};
use fastrand::Rng;

use super::churn::Churn;
use super::clients::{Getter, Informer, Query};
use super::damage::Damaged;
use super::disk::{Disk, shell};
use super::world::World;

pub struct Lane<'a> {
    pub world: &'a World,
    pub name: &'a str,
    // Before the disk, which it must leave first.
    pub agent: Agent,
    pub link: Link,
    pub disk: Disk,
    pub clock: Clock,
    pub churn: Churn,
    pub queries: Vec<Query>,
    pub informers: Vec<Informer>,
    pub getter: Getter,
    /// For each query, the version that is known to be on the disk.
    pub durable: Vec<u64>,
    /// The member's history is judged up to this revision.
    pub judged: u64,
    /// Since the last check.
    pub damaged: Damaged,
    /// Whether files were damaged before the agent last started.
    pub started_damaged: bool,
    /// Its clock is before every certificate, so that it cannot trust the member either.
    pub in_1970: bool,
    /// The details of the present trial.
    pub notes: Vec<String>,
}

impl<'a> Lane<'a> {
    /// Returns once it has passed its first check.
    pub async fn start(world: &'a World, name: &'a str, seed: u64) -> Result<Self> {
        let (central, mut random) = (&world.central.cluster, Rng::with_seed(seed));
        let churn = Churn::prepare(&central.admin(), name, random.u64(..)).await;
        let ((link, url), disk, clock) =
            (world.packets.link_to(central), Disk::new().await, Clock::new());
        let as_member = User::new(&format!("system:karmada:agent:{name}"), &[]);
        let in_member = world.member.cluster.kubeconfig(&User::admin());
        let agent = Agent::builder()
            .node(name, &url, &central.kubeconfig(&User::node(name)))
            .member(name, &central.kubeconfig_at(&as_member, &url), &in_member)
            // A power cut may bring another loop device, and the agent then waits out its own Lease.
            .flag("leader-elect-lease-duration", "5s")
            .flag("leader-elect-renew-deadline", "4s")
            .flag("leader-elect-retry-period", "1s")
            .root_dir(&disk.state())
            .clock(&clock)
            .start()
            .await;
        let queries = Query::all(&agent.api(), name);
        let mut lane = Self {
            informers: queries.iter().map(|query| Informer::start(query, &mut random)).collect(),
            getter: Getter::start(&agent.api(), name),
            durable: vec![0; queries.len()],
            judged: 0,
            damaged: Damaged::default(),
            started_damaged: false,
            in_1970: false,
            notes: Vec::new(),
            world,
            name,
            agent,
            link,
            disk,
            clock,
            churn,
            queries,
        };
        lane.check().await?;
        Ok(lane)
    }

    /// Keeps the agent's log and files.
    pub async fn save_evidence(&self, dir: &Path) {
        let dir = dir.join(self.name);
        std::fs::create_dir_all(&dir).unwrap();
        self.agent.kill();
        std::fs::write(dir.join("agent.log"), self.agent.log()).unwrap();
        shell(r#"cp -r "$1" "$2""#, &[&self.disk.state(), &dir]).await;
    }
}

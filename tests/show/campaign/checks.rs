//! What must hold after every fault.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bothy_tests::{PATIENCE, insist};
use fastrand::Rng;
use serde_json::json;
use tokio::time::sleep;

use super::clients::Informer;
use super::damage::Damaged;
use super::lane::Lane;
use super::objects::{Kind, PAYLOAD, PERMANENT, delivered, slot_name};
use super::oracle::Delivery;

/// How long a view may take to come from the disk.
const LOADING: Duration = Duration::from_secs(30);
/// After damage, an object that no Work wants is taken for an orphan once all else has been right for this long.
const ORPHANED: Duration = Duration::from_secs(3);

/// Paces a wait, and ends it with the last reason to go on.
struct Wait {
    deadline: Instant,
    failure: &'static str,
}

impl Wait {
    fn new(limit: Duration, failure: &'static str) -> Self {
        Self { deadline: Instant::now() + limit, failure }
    }

    async fn again(&self, reason: anyhow::Error) -> Result<()> {
        if Instant::now() > self.deadline {
            return Err(reason.context(self.failure));
        }
        sleep(Duration::from_millis(150)).await;
        Ok(())
    }
}

impl Lane<'_> {
    /// Stops the churn, so that no later write can cover up a lost one, and waits for everything to converge.
    pub async fn check(&mut self) -> Result<()> {
        self.churn.pause().await;
        self.world.central.record.catch_up().await;
        self.clients_converge().await?;
        self.member_converges().await?;
        if self.damaged.works {
            // The member may have been right all along, while a store that was put back is still stale.
            self.churn.change_a_work().await;
            self.member_converges().await?;
        }
        self.views_converge().await?;
        let gets = self.getter.judge(&self.world.central.record).await?;
        self.world.count("judged: gets", gets as u64);
        self.store_is_sound().await?;
        self.damaged = Damaged::default();
        let log = self.agent.log();
        // sled reports damage by panicking, and the store catches that.
        let panic =
            log.lines().find(|line| line.contains("panicked at") && !line.contains("sled-"));
        panic.map_or(Ok(()), |line| bail!("the agent says: {line}"))
    }

    /// What must hold when the agent has started with no link: it has all that it had at the last check.
    pub async fn check_offline(&mut self, random: &mut Rng) -> Result<()> {
        self.views_are_kept().await?;
        if !self.damaged.works && !self.in_1970 {
            self.drift_is_repaired(random).await?;
        }
        self.world.count("starts with no link", 1);
        Ok(())
    }

    /// Puts a new client in the place of one that has converged.
    pub fn replace_a_client(&mut self, random: &mut Rng) {
        let index = random.usize(..self.queries.len());
        self.informers[index] = Informer::start(&self.queries[index], random);
    }

    fn runs(&self) -> Result<()> {
        ensure!(self.agent.is_running(), "the agent has ended");
        Ok(())
    }

    async fn clients_converge(&mut self) -> Result<()> {
        let (record, wait) = (&self.world.central.record, Wait::new(PATIENCE, "no convergence"));
        for index in 0..self.informers.len() {
            loop {
                self.runs()?;
                let judged = self.informers[index].judge(record).await?;
                self.world.count("judged: lists and watch events", judged as u64);
                let current = self.informers[index].is_current(&record.history());
                let Err(reason) = current else { break };
                wait.again(reason).await?;
            }
        }
        Ok(())
    }

    /// A client can be ahead of its view, by a relayed list.
    async fn views_converge(&mut self) -> Result<()> {
        let (record, wait) = (&self.world.central.record, Wait::new(PATIENCE, "no convergence"));
        for (query, durable) in self.queries.iter().zip(&mut self.durable) {
            *durable = query.scope.last_change(&record.history());
            loop {
                let reason = match query.view().await {
                    Ok(list) if query.judge(record, &list).await? >= *durable => break,
                    Ok(_) => anyhow::anyhow!("it is behind {durable}"),
                    Err(error) => error,
                };
                wait.again(reason.context(format!("the view of {}", query.path))).await?;
            }
        }
        Ok(())
    }

    pub async fn views_are_kept(&self) -> Result<()> {
        let wait = Wait::new(LOADING, "a committed view is lost");
        for (query, durable) in self.queries.iter().zip(&self.durable) {
            let list = loop {
                self.runs()?;
                match query.view().await {
                    Ok(list) => break Some(list),
                    Err(_) if self.damaged.hub => break None,
                    Err(error) => wait.again(error.context(query.path.clone())).await?,
                }
            };
            let Some(list) = list else {
                self.world.count("views after damage: refused", 1);
                continue;
            };
            let version = query.judge(&self.world.central.record, &list).await?;
            let (kept, path) = (version >= *durable, &query.path);
            ensure!(
                kept || self.damaged.hub,
                "a commit is lost: {path} is at {version}, not {durable}"
            );
            let outcome = match (self.damaged.hub, kept) {
                (false, _) => "judged: views with no link",
                (true, true) => "views after damage: whole",
                (true, false) => "views after damage: older",
            };
            self.world.count(outcome, 1);
        }
        Ok(())
    }

    async fn store_is_sound(&self) -> Result<()> {
        let wait = Wait::new(PATIENCE, "the store does not catch up");
        for metric in ["bothy_store_behind", "bothy_store_unsaved"] {
            while self.agent.metric(metric).await != Some(0.0) {
                wait.again(anyhow::anyhow!("{metric} is set")).await?;
            }
        }
        let damage = self.agent.metric("bothy_store_damage_total").await;
        ensure!(self.started_damaged || damage == Some(0.0), "the store has damaged itself");
        Ok(())
    }

    fn delivery<T>(&self, look: impl FnOnce(Delivery) -> T) -> T {
        look(Delivery {
            central: &self.world.central.record.history(),
            works: &Kind::Work.prefix(self.name),
            member: &self.world.member.record.history(),
            objects: &delivered(self.name).map(|(_, prefix)| prefix),
        })
    }

    pub async fn judge_member(&mut self) -> Result<()> {
        self.world.member.record.catch_up().await;
        let until = self.world.member.record.history().revision;
        self.world.central.record.catch_up().await;
        let after = std::mem::replace(&mut self.judged, until);
        let judged =
            self.delivery(|delivery| delivery.judge(after, until)).context("the member")?;
        self.world.count("judged: writes to the member", judged as u64);
        Ok(())
    }

    pub async fn member_converges(&mut self) -> Result<()> {
        self.judge_member().await?;
        let (wait, mut since) = (Wait::new(PATIENCE, "no convergence"), Instant::now());
        loop {
            self.runs()?;
            match self.delivery(|delivery| delivery.surplus()) {
                Ok(surplus) if surplus.is_empty() => return self.judge_member().await,
                Ok(surplus) => {
                    if self.damaged.works && since.elapsed() > ORPHANED {
                        self.clear_up(&surplus).await;
                        since = Instant::now();
                    }
                    wait.again(anyhow::anyhow!("no Work wants {surplus:?}")).await?;
                }
                Err(reason) => {
                    wait.again(reason).await?;
                    since = Instant::now();
                }
            }
        }
    }

    /// Does as an operator must when Works went while the store was lost or stale: ends a hold, or deletes orphans.
    async fn clear_up(&mut self, surplus: &[String]) {
        let member = self.world.member.cluster.admin();
        let record = format!("/api/v1/namespaces/kube-system/configmaps/bothy-works-{}", self.name);
        let Ok(found) = member.try_get(&record).await else { return };
        if let Some((_, answer)) =
            found["data"]["held"].as_str().and_then(|held| held.rsplit_once('='))
        {
            let patch = json!({"metadata": {"annotations": {"bothy.dev/held-works": answer}}});
            if found["metadata"]["annotations"] != patch["metadata"]["annotations"] {
                insist(&member, "PATCH", &record, &patch, 200).await;
                self.world.count("Works after damage: holds that were answered", 1);
            }
            return;
        }
        for (path, prefix) in delivered(self.name) {
            for name in surplus.iter().filter_map(|key| key.strip_prefix(&prefix)) {
                insist(&member, "DELETE", &format!("{path}/{name}"), &json!({}), 404).await;
                self.notes.push(format!("orphaned {name}"));
                self.world.count("Works after damage: objects orphaned", 1);
            }
        }
    }

    async fn drift_is_repaired(&self, random: &mut Rng) -> Result<()> {
        let (member, name) = (&self.world.member, slot_name(random.usize(..PERMANENT)));
        let [(path, prefix), _] = delivered(self.name);
        let drift = json!({"metadata": {"annotations": {PAYLOAD: "drift"}}});
        insist(&member.cluster.admin(), "PATCH", &format!("{path}/{name}"), &drift, 200).await;
        member.record.catch_up().await;
        let (key, wait) = (prefix + &name, Wait::new(PATIENCE, "the stored Works are lost"));
        let repaired = || member.record.history().versions(&key).last()?.state.as_ref()?.serial;
        while repaired().is_none() {
            self.runs()?;
            wait.again(anyhow::anyhow!("{key} is not repaired with no link")).await?;
        }
        self.world.count("repairs with no link", 1);
        Ok(())
    }
}

//! Carries out the manager's orders and keeps the reports, as `bothy_api::static_set` lays down.

use std::collections::BTreeMap;

use bothy_api::static_set::{self, Order, Phase, Report, report_key};
use bothy_daemon::lock;
use bothy_static_pods::{Engine, Error, Release, SetName};
use serde_json::{Map, Value, json};

use super::{
    Pacing, Upgrades,
    decide::{self, Step},
    pod::VERSION,
    seen::Node,
    status,
    upstream::Trouble,
};

#[derive(Default)]
struct Follower {
    /// Each order as it was when its pacing began.
    paced: BTreeMap<SetName, (Order, Pacing)>,
    writes: Pacing,
    /// A version that the Node is known to have left, though its view may still show it.
    spent: String,
}

impl Upgrades {
    pub(super) async fn follow_orders(&self, engine: &Engine) {
        let (mut changes, mut follower) = (self.changes(engine), Follower::default());
        loop {
            let began = tokio::time::Instant::now();
            let node = self.seen.borrow().live_node().cloned();
            if let Some(node) = node {
                self.obey(engine, &node, &mut follower).await;
            }
            let pacings = follower.paced.values().map(|(_, it)| it).chain([&follower.writes]);
            changes
                .next(pacings.filter_map(|it| it.not_before).filter(|at| *at > began).min())
                .await;
        }
    }

    async fn obey(&self, engine: &Engine, node: &Node, follower: &mut Follower) {
        follower.paced.retain(|set, (order, _)| node.orders.get(set) == Some(order));
        let (mut reports, mut claims) = (Map::new(), Vec::new());
        for (set, order) in &node.orders {
            let fresh = || (order.clone(), Pacing::default());
            let (_, pacing) = follower.paced.entry(set.clone()).or_insert_with(fresh);
            let mut claim = false;
            if pacing.is_ready() {
                let outcome = self.prepare(engine, set, order).await;
                claim = outcome == Ok(Step::Claim);
                if !claim {
                    pacing.note(&outcome);
                    self.note_outcome(set, &outcome.map(drop));
                }
            }
            let key = report_key(&set.namespace, &set.name);
            let before = node.reports.get(&key).and_then(|text| serde_json::from_str(text).ok());
            let mut report = decide::report(
                order,
                status(engine, set).as_ref(),
                self.note(set).trouble.as_ref(),
                before.as_ref().unwrap_or(&Report::default()),
            );
            if claim {
                report.phase = Phase::Upgrading;
                claims.push((set, order));
            }
            if claim || before.as_ref() != Some(&report) {
                reports.insert(key, json!(report).to_string().into());
            }
        }
        self.let_go(engine, node, &mut reports).await;
        if reports.is_empty() || !self.write(node, reports, follower).await {
            return;
        }
        for (set, order) in claims {
            let outcome = engine.confirm(set, &order.hash).await.map_err(Trouble::from);
            follower.paced.get_mut(set).into_iter().for_each(|(_, pacing)| pacing.note(&outcome));
            self.note_outcome(set, &outcome);
        }
    }

    /// Takes the steps that an order allows without a claim, and returns the one that remains.
    pub(super) async fn prepare(
        &self,
        engine: &Engine,
        set: &SetName,
        order: &Order,
    ) -> Result<Step, Trouble> {
        let next = || decide::next(order, status(engine, set).as_ref());
        if next() == Step::Manage {
            let managed = engine.manage(set, &order.manifest, true).await;
            managed.map_err(|error| Trouble::Refused(error.to_string()))?;
        }
        if next() == Step::Withdraw {
            engine.withdraw(set).await?;
        }
        if let (Step::NoteRetry, Some(status)) = (next(), status(engine, set)) {
            // Of an offer of what is in place, only the retry counts.
            let (set, retry) = (set.clone(), order.retry.clone());
            offer(engine, Release { set, hash: status.hash, text: String::new(), retry }).await?;
        }
        if next() == Step::Fetch {
            // What was on offer before must not go in while its successor cannot be had.
            if status(engine, set).is_some_and(|it| it.target.as_ref() != Some(&order.hash)) {
                engine.withdraw(set).await?;
            }
            let release = self.fetch(set, order).await?;
            if next() == Step::Fetch {
                offer(engine, release).await?;
            }
        }
        if next() == Step::Pull {
            engine.pull(set, &order.hash).await?;
        }
        Ok(next())
    }

    async fn fetch(&self, set: &SetName, order: &Order) -> Result<Release, Trouble> {
        let object = self.get_value(&static_set::path(&set.namespace, &set.name)).await?;
        if static_set::digest(&object) != order.digest {
            return Err(Trouble::Failed("the set has changed since the manager's order".into()));
        }
        let pod = static_set::render(&object, &order.hash);
        let text = format!("{:#}\n", pod.map_err(|why| Trouble::Failed(why.into()))?);
        Ok(Release { set: set.clone(), hash: order.hash.clone(), text, retry: order.retry.clone() })
    }

    /// Lets go of each set whose order has gone, and only then of its report.
    async fn let_go(&self, engine: &Engine, node: &Node, reports: &mut Map<String, Value>) {
        let key_of = |set: &SetName| report_key(&set.namespace, &set.name);
        let mut kept: Vec<_> = node.orders.keys().map(key_of).collect();
        let statuses = engine.statuses().borrow().clone();
        for (set, status) in statuses.iter().filter(|(_, status)| status.guarded) {
            let unordered = !node.orders.contains_key(set);
            if unordered && (decide::is_committed(status) || engine.let_go(set).await.is_err()) {
                kept.push(key_of(set));
            }
        }
        for key in node.reports.keys().filter(|key| !kept.contains(key)) {
            lock(&self.notes).retain(|set, _| key_of(set) != *key);
            reports.insert(key.clone(), Value::Null);
        }
    }

    /// Whether the reports were written to the Node as it was seen. Each write has that
    /// precondition, so one that a slow link delivers late cannot undo a claim.
    async fn write(
        &self,
        node: &Node,
        reports: Map<String, Value>,
        follower: &mut Follower,
    ) -> bool {
        if follower.spent == node.version || !follower.writes.is_ready() {
            return false;
        }
        let patch = json!({"metadata": {"resourceVersion": node.version, "annotations": reports}});
        let outcome = self.patch(&self.node_path(), &patch).await;
        match &outcome {
            Ok(now) if now.text(VERSION) == node.version => {}
            Ok(_) => follower.spent.clone_from(&node.version),
            Err(Trouble::Upstream(409, _)) => {
                follower.spent.clone_from(&node.version);
                return false;
            }
            Err(Trouble::Offline(_)) => {}
            Err(trouble) => tracing::warn!("cannot report on static pods: {trouble}"),
        }
        follower.writes.note(&outcome);
        outcome.is_ok()
    }
}

/// A release that fails is no trouble here, since the set's status tells of it.
pub async fn offer(engine: &Engine, release: Release) -> Result<(), Trouble> {
    match engine.offer(release).await {
        Ok(()) | Err(Error::Failed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

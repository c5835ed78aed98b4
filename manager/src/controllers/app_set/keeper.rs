//! One look at a set: what is read, and in which order the results are written.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Context as _, Result};
use bothy_rest::{Detail, Verb};
use futures::FutureExt;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    history,
    objects::{Kind, Listed, Set, Workload},
    plan::Plan,
    recipe::{Form, Recipe},
    round::{Repairs, Round},
    status::{Account, NO_POOLS},
    witness::Witness,
    writer::{Writer, is_stale},
};
use crate::{
    cache::{Cache, Pool, Served},
    context::Context,
    events::fingerprint,
    reconcile::{Next, unless_stale},
};

pub struct Keeper {
    pub context: Context,
    pub pools: Cache<Pool>,
    pub deployments: Cache<Listed<false>>,
    pub stateful_sets: Cache<Listed<true>>,
}

const MAX_HELD_ROUNDS: u8 = 5;

/// What spares requests. Nothing is lost with it.
#[derive(Default)]
pub struct Memory {
    /// A digest of all that the history depended on when it was last right, and the revision's name.
    history: Option<(u64, String)>,
    /// By pool, or by the UID of a workload that is to be deleted.
    repairs: Repairs,
    /// The set's version after the last write of its status.
    pub status_version: String,
    /// How many rounds in a row have had a write overtaken.
    overtaken: u8,
}

impl Memory {
    /// Whether the status waits for another round, in which an overtaken pool has its turn. A
    /// workload that never stops changing must not silence it.
    fn holds_status(&mut self, is_overtaken: bool) -> bool {
        self.overtaken = if is_overtaken { self.overtaken.saturating_add(1) } else { 0 };
        (1..=MAX_HELD_ROUNDS).contains(&self.overtaken)
    }
}

impl Keeper {
    pub fn new(context: Context) -> Self {
        let (pools, deployments, stateful_sets) =
            (context.cache(), context.cache(), context.cache());
        Self { context, pools, deployments, stateful_sets }
    }

    pub async fn keep(
        &self,
        set: &Set,
        served: &Served,
        memory: &mut Memory,
        is_superseded: &dyn Fn() -> bool,
    ) -> Result<Next> {
        let recipe = match Recipe::new(set) {
            Ok(recipe) => recipe,
            Err(cause) => return self.halt(set, served, memory, ("InvalidFields", &cause)).await,
        };
        if recipe.form != Form::Topology
            && (!self.pools.is_complete() || self.pools.served().is_deleted)
        {
            if self.pools.settled().now_or_never().is_some() {
                let cause = "the NodePool CRD is missing, so the workloads stay as they are";
                self.halt(set, served, memory, ("NoFindPools", cause)).await?;
            }
            return Ok(Next::LookAgain);
        }
        let witness = Witness { api: &self.context.api, set, recipe: &recipe };
        let (pools, mut workloads) = (self.pools.all(), self.workloads(set));
        let mut plan = Plan::new(set, &recipe, &pools, &workloads);
        let mut round = Round::new(set, &mut memory.repairs, Instant::now());
        if plan.places.iter().any(|place| place.workload.is_none() && round.is_due(place)) {
            let unknown = witness.unknown_workloads(&workloads).await;
            workloads.extend(unknown.context("cannot list its workloads")?);
            plan = Plan::new(set, &recipe, &pools, &workloads);
        }

        let in_use = BTreeSet::from_iter(plan.workloads().map(|it| &*it.revision));
        let mark = fingerprint(&json!([set.metadata.uid, set.metadata.generation, in_use]));
        let mut due = plan.places.iter().filter(|place| round.is_due(place));
        let adopts = due.any(|it| it.workload.as_ref().is_some_and(|it| it.seal.is_none()));
        let (mut revisions, mut records) = (Vec::new(), Vec::new());
        let revision = match memory.history.take() {
            Some((earlier, name)) if earlier == mark && !adopts => name,
            _ => {
                revisions =
                    witness.revisions().await.inspect_err(|error| self.no_history(set, error))?;
                let name;
                (name, records) = history::revise(set, &recipe, &revisions, &in_use);
                name
            }
        };
        if !records.is_empty() || round.has_work(&plan) {
            let is_so = witness.confirms(&plan, served, &self.pools.served()).await;
            if !is_so.context("cannot read it, or its pools")? {
                return Ok(Next::LookAgain);
            }
        }
        let mut is_recorded = true;
        for (verb, path, body) in records {
            let written =
                self.context.api.write::<IgnoredAny>(verb, &path, &body, Detail::Whole).await;
            is_recorded &= written.inspect_err(|error| self.no_history(set, error)).is_ok();
        }
        memory.history = is_recorded.then(|| (mark, revision.clone()));

        let (context, kind) = (&self.context, recipe.kind);
        let writer = Writer { context, set, kind, revision: &revision, history: &revisions };
        let mut tally = round.run(&writer, &mut plan, is_superseded).await?;
        if !tally.version.is_empty() {
            match kind {
                Kind::Deployment => self.deployments.reaches(&tally.version).await,
                Kind::StatefulSet => self.stateful_sets.reaches(&tally.version).await,
            }
        }
        // `observedGeneration` says that every pool has had its turn.
        if is_superseded() || memory.holds_status(!tally.overtaken.is_empty()) {
            return Ok(Next::LookAgain);
        }
        tally.faults.append(&mut tally.overtaken);
        let (faults, revision) = (&tally.faults, Some(&*revision));
        let account = Account { set, recipe: Ok(&recipe), plan: &plan, faults, revision };
        if let Some(ignored) = account.ignored() {
            context.events.warn_about(set.subject(), "UnsupportedFields", &ignored);
        }
        if plan.places.is_empty() && recipe.form == Form::Tweaked {
            context.events.warn_about(set.subject(), "NoFindPools", NO_POOLS);
        }
        let next = self.report(&account, served, memory).await?;
        Ok(if tally.is_unfinished || !is_recorded { Next::LookAgain } else { next })
    }

    /// Of the set's namespace.
    fn workloads(&self, set: &Set) -> Vec<Workload> {
        let namespace = &set.metadata.namespace;
        let deployments = self.deployments.group(namespace).into_iter().map(|it| it.0.clone());
        let all = deployments
            .chain(self.stateful_sets.group(namespace).into_iter().map(|it| it.0.clone()));
        all.filter(|it| it.metadata.controller().is_none() || it.metadata.is_owned_by(set))
            .collect()
    }

    fn no_history(&self, set: &Set, error: &bothy_rest::Error) {
        if error.code != 0 && !is_stale(error) {
            self.context.events.warn_about(
                set.subject(),
                "FailedRevisionProvision",
                &error.message,
            );
        }
    }

    /// Says why the workloads are left as they are.
    async fn halt(
        &self,
        set: &Set,
        served: &Served,
        memory: &mut Memory,
        why: (&str, &str),
    ) -> Result<Next> {
        self.context.events.warn_about(set.subject(), why.0, why.1);
        let own = self.workloads(set).into_iter().filter(|it| it.metadata.is_owned_by(set));
        let plan = Plan { places: Vec::new(), surplus: own.collect() };
        let account = Account { set, recipe: Err(why), plan: &plan, faults: &[], revision: None };
        self.report(&account, served, memory).await
    }

    async fn report(
        &self,
        account: &Account<'_>,
        served: &Served,
        memory: &mut Memory,
    ) -> Result<Next> {
        let Some(status) = account.patch(&json!(Time(Timestamp::now()))) else {
            return Ok(Next::Rest);
        };
        let metadata = &account.set.metadata;
        let path = format!("{}/{}/status", served.within(&metadata.namespace), metadata.name);
        let patch =
            json!({"metadata": {"resourceVersion": metadata.resource_version}, "status": status});
        let written =
            self.context.api.write::<Set>(Verb::Merge, &path, &patch, Detail::Metadata).await;
        let written = written
            .map(|set| memory.status_version = set.metadata.resource_version.as_str().into());
        unless_stale(written).context("cannot write its status")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overtaken_write_holds_the_status_for_a_few_rounds_in_a_row() {
        let mut memory = Memory::default();
        let held = |memory: &mut Memory| (0..300).filter(|_| memory.holds_status(true)).count();
        assert!(!memory.holds_status(false));
        assert_eq!(held(&mut memory), 5);
        assert!(!memory.holds_status(false));
        assert_eq!(held(&mut memory), 5);
    }
}

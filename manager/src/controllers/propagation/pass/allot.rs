//! Settles a binding's members: failover and scheduling, within the quota.

use std::sync::Arc;

use anyhow::Result;
use bothy_policy::{binding::is_divided, failover::keeps_copy};

use super::{
    super::{
        agenda::Depth,
        quotas::Charge,
        records::{Binding, Site},
        stopwatches::Laps,
        templates::Template,
    },
    Pass, Stale,
    bind::Bound,
    place::Placed,
};

impl Pass<'_> {
    pub(super) async fn allot(
        &self,
        new: &mut Binding,
        template: &Template,
        sites: &[Arc<Site>],
        bound: &mut Bound,
    ) -> Result<()> {
        let (old, mut laps) = (self.binding.as_deref(), self.failovers.of(self.key));
        self.recover_members(new);
        let wished = new.clone();
        bound.placed = match bound.is_frozen {
            true => self.place(new, sites, true),
            false => self.fail_over(new, template, sites, &mut laps),
        };
        if let Some(refusal) = self.refusal(new).await? {
            *new = self.within_quota(wished, template, sites, bound, &mut laps).await?;
            bound.placed.get_or_insert_with(Placed::refused).refusal = Some(refusal);
        }
        if let Some(old) = old {
            let is_placed = match &bound.placed {
                Some(placed) => placed.suffices(),
                None => {
                    old.is_scheduled() && old.status.scheduler_observed_generation == old.generation
                }
            };
            // The Works have yet to follow what changes now.
            let is_at_rest = (&old.spec.clusters, &old.spec.graceful_eviction_tasks)
                == (&new.spec.clusters, &new.spec.graceful_eviction_tasks);
            self.end_evictions(&mut new.spec, sites, is_placed && is_at_rest, &mut laps);
            self.avoid(old, new, &mut laps);
        }

        let tasks = &new.spec.graceful_eviction_tasks;
        let watches_health = new.spec.failover.as_ref().is_some_and(|it| it.application.is_some());
        if let Some(delay) = laps.soonest {
            self.agenda.push_after(self.key, Depth::Binding, delay);
        } else if watches_health
            || tasks.iter().any(|it| it.suppress_deletion.is_none() || !keeps_copy(it))
        {
            // So the next report is more than summed up.
            self.agenda.deepen(self.key, Depth::Binding);
        }
        Ok(())
    }

    async fn refusal(&self, new: &Binding) -> Result<Option<String>> {
        match self.charge(self.binding.as_deref(), new).await? {
            Charge::Granted => Ok(None),
            Charge::Refused(why) => Ok(Some(why)),
            Charge::NotYet => Err(Stale.into()),
        }
    }

    /// What a binding becomes when its wish is refused. If it only wanted more replicas, it is placed
    /// with those that it has, so that it still follows its template and can fail over.
    async fn within_quota(
        &self,
        mut wished: Binding,
        template: &Template,
        sites: &[Arc<Site>],
        bound: &mut Bound,
        laps: &mut Laps<'_>,
    ) -> Result<Binding> {
        let old = self.binding.as_deref().map(|old| &old.spec);
        let resized = old.filter(|old| {
            (&old.replica_requirements, &old.components)
                != (&wished.spec.replica_requirements, &wished.spec.components)
        });
        let shares = wished.spec.clusters.iter().map(|target| target.replicas);
        let had = if is_divided(&wished.spec) {
            shares.reduce(i32::saturating_add)
        } else {
            shares.max()
        };
        let had = had.filter(|had| Some(*had) < wished.spec.replicas && *had > 0);
        if had.is_some() && resized.is_none() && !bound.is_frozen {
            let mut smaller = wished.clone();
            smaller.spec.replicas = had;
            bound.placed = self.fail_over(&mut smaller, template, sites, laps);
            smaller.spec.replicas = wished.spec.replicas;
            if self.refusal(&smaller).await?.is_none() {
                return Ok(smaller);
            }
        }
        if let Some(old) = resized.filter(|old| !old.clusters.is_empty()) {
            wished.spec.replicas = old.replicas;
            wished.spec.replica_requirements.clone_from(&old.replica_requirements);
            wished.spec.components.clone_from(&old.components);
            bound.is_frozen = true;
        }
        self.place(&mut wished, sites, true);
        bound.placed = Some(Placed::refused());
        Ok(wished)
    }
}

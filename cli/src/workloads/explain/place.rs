//! Runs the scheduler as the manager would.

use anyhow::Result;
use bothy_api::{
    binding::{BindingStatus, Target},
    policy::{DEFAULT_SCHEDULER, Placement},
};
use bothy_policy::{
    names::{APPLIED_LIMITS, APPLIED_PLACEMENT, REPLICA_LIMITS},
    schedule::{self, Reason, Request},
};
use serde_json::Value;

use super::{
    answer::Placed,
    plan::Plan,
    settings::Settings,
    world::{World, typed},
};
use crate::objects::text;

impl Plan {
    /// Sets the members. `live` is the binding that there is, or null.
    pub fn place(
        &mut self,
        live: &Value,
        is_new: bool,
        world: &World,
        settings: &Settings,
    ) -> Result<()> {
        let (spec, notes) = (&self.spec, &mut self.answer.notes);
        if spec.suspension.as_ref().is_some_and(|it| it.scheduling == Some(true)) {
            notes.push("Its binding suspends scheduling, so it stays where it is.".into());
            return Ok(());
        }
        let scheduler = Some(spec.scheduler_name.as_str()).filter(|name| !name.is_empty());
        if scheduler.unwrap_or(DEFAULT_SCHEDULER) != settings.scheduler {
            notes.push(format!("Its placement is left to the scheduler {}.", spec.scheduler_name));
            return Ok(());
        }
        let status: BindingStatus = typed(live, "status")?;
        let applied = text(&live["metadata"]["annotations"][APPLIED_PLACEMENT]);
        let applied: Option<Placement> = serde_json::from_str(applied).ok();
        let limits = self.annotations.get(REPLICA_LIMITS).map(String::as_str);
        let applied =
            applied.filter(|_| limits == live["metadata"]["annotations"][APPLIED_LIMITS].as_str());
        let members = Vec::from_iter(&world.members);
        let request = Request {
            spec,
            status: &status,
            applied: applied.as_ref(),
            keeps_empty: settings.keeps_empty,
        };
        let outcome = schedule::schedule_within(request, limits, &members, &mut |_| {});
        let mut placed = Placed {
            reason: format!("{:?}", outcome.reason),
            message: outcome.message,
            affinity: outcome.affinity,
            replicas: spec.replicas,
            alternative: None,
        };
        self.whys = outcome.verdicts.into_iter().map(|it| (it.member, it.why)).collect();
        if !schedule::is_due(request, &members) && outcome.clusters != spec.clusters {
            let afresh = shares(&outcome.clusters);
            notes.push(format!(
                "Divided replicas stay until their number or the placement changes. Placed now: {afresh}."
            ));
            self.whys.values_mut().for_each(|why| *why = format!("as placed before. Now: {why}"));
            (placed.reason, placed.message) =
                (format!("{:?}", Reason::Success), "it stays as placed".into());
            placed.affinity.clone_from(&status.scheduler_observing_affinity_name);
        } else {
            if is_new {
                // Ties go by the parity of the UID's hash, and no UID counts as even.
                let mut odd = spec.clone();
                odd.resource.uid = ODD_UID.into();
                let other = schedule::schedule_within(
                    Request { spec: &odd, ..request },
                    limits,
                    &members,
                    &mut |_| {},
                );
                placed.alternative = Some(other.clusters).filter(|it| *it != outcome.clusters);
            }
            self.spec.clusters = outcome.clusters;
        }
        notes.extend(placed.alternative.iter().map(|other| {
            format!(
                "A tie in rounding goes by the UID that the object will get. It may also be: {}.",
                shares(other)
            )
        }));
        self.answer.placement = Some(placed);
        Ok(())
    }
}

/// One whose hash is odd.
pub const ODD_UID: &str = "b";

fn shares(targets: &[Target]) -> String {
    let all = Vec::from_iter(targets.iter().map(|it| format!("{}={}", it.name, it.replicas)));
    if all.is_empty() { "nowhere".into() } else { all.join(", ") }
}

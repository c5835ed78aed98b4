//! Gathers what the members report of their ResourceQuotas, and writes a quota's status.

use std::collections::HashMap;

use anyhow::Result;
use bothy_api::{
    quantity::Quantity,
    quota::{MemberUsage, QuotaStatus, Resources},
};
use bothy_policy::quota::overall_used;
use bothy_rest::Verb;
use serde_json::{Value, json};

use super::{Keeper, Quota, WORKERS};
use crate::{
    cache::Cache,
    context::Context,
    reconcile::{self, Next, unless_stale},
};

pub async fn run(keeper: &Keeper<'_>) {
    let gather = async |key: &str| keeper.gather(key).await;
    tokio::join!(keeper.follow(), reconcile::work(keeper.context, &keeper.queue, WORKERS, gather));
}

impl Keeper<'_> {
    async fn gather(&self, key: &str) -> Result<Next> {
        let Some(quota) = self.quotas.get(key).filter(|it| !it.is_deleted) else {
            return Ok(Next::Rest);
        };
        let assigned = quota.spec.static_assignments.iter().map(|it| (&it.cluster_name, &it.hard));
        let assigned = HashMap::<_, _>::from_iter(assigned);
        let mut status = QuotaStatus { aggregated_status: Vec::new(), ..quota.status.clone() };
        for work in self.works.group(key).iter().filter(|it| !it.is_deleted) {
            let Some(hard) = assigned.get(&work.member) else { continue };
            if let Some(failure) = &work.failure {
                self.complain(&quota, &format!("{}: {failure}", work.member));
            }
            status.aggregated_status.extend(work.report.as_ref().map(|it| within(it, hard)));
        }
        status.aggregated_status.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
        // Otherwise these two are written where the bindings are counted.
        if !self.settings.is_enforced {
            status.overall.clone_from(&quota.spec.overall);
            status.overall_used = overall_used(&status.overall, &status.aggregated_status, None);
            if assigned.is_empty() {
                let text = "It has no effect: it has no staticAssignments, and enforcement is off";
                self.context.events.warn_about(quota.subject(), "NotEnforced", text);
            }
        }
        write_status(self.context, self.quotas, &quota, &status, "AggregateStatus").await
    }
}

/// A member speaks only for the resources that it is assigned, and cannot lower what others use.
fn within(report: &MemberUsage, assigned: &Resources) -> MemberUsage {
    let kept = |all: &Resources| {
        let mut all = all.clone();
        all.retain(|name, amount| assigned.contains_key(name) && *amount >= Quantity::default());
        all
    };
    MemberUsage {
        cluster_name: report.cluster_name.clone(),
        hard: kept(&report.hard),
        used: kept(&report.used),
    }
}

/// Gives `quota` this status, unless it has it. `step` begins the reasons of the Events.
pub async fn write_status(
    context: &Context,
    quotas: &Cache<Quota>,
    quota: &Quota,
    new: &QuotaStatus,
    step: &str,
) -> Result<Next> {
    let old = &quota.status;
    if old == new {
        return Ok(Next::Rest);
    }
    let replacing = |old: &Resources, new: &Resources| {
        let gone = old.keys().map(|name| (name, Value::Null));
        Value::from_iter(gone.chain(new.iter().map(|(name, amount)| (name, json!(amount)))))
    };
    let status = json!({
        "overall": replacing(&old.overall, &new.overall),
        "overallUsed": replacing(&old.overall_used, &new.overall_used),
        "aggregatedStatus": Some(&new.aggregated_status).filter(|all| !all.is_empty()),
    });
    let patch = json!({"metadata": {"resourceVersion": quota.version}, "status": status});
    let path = format!("{}/status", quota.path());
    let written = context.api.write_tersely(Verb::Merge, &path, &patch).await;
    if let Ok(written) = &written {
        context.events.inform(
            quota.subject(),
            &format!("{step}Succeed"),
            "Its status is up to date",
        );
        quotas.reaches(&written.version).await;
    }
    Ok(unless_stale(written).inspect_err(|error| {
        context.events.warn_about(quota.subject(), &format!("{step}Failed"), &error.message);
    })?)
}

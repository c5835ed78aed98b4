//! What rules a member out.

use bothy_api::{
    binding::Reference,
    policy::{Placement, SpreadField},
};
use k8s_openapi::api::core::v1::Taint;

use super::{attempt::Case, rules::Term};
use crate::{
    Member,
    select::{mismatch, tolerates},
};

type Filter = fn(&Case, &Term, &Member) -> Option<String>;

/// Those that spare current targets come last, so that a target is ruled out for the same reason
/// before and after it is dropped.
pub(super) const FILTERS: [(&str, Filter); 5] = [
    ("ClusterAffinity", outside_affinity),
    ("ClusterEviction", evicted),
    ("SpreadConstraint", without_group),
    ("TaintToleration", tainted),
    ("APIEnablement", without_api),
];

fn outside_affinity(_: &Case, term: &Term, member: &Member) -> Option<String> {
    let (own, overflow) = term.tiers.split_first()?;
    let field = mismatch(own, member)?;
    let is_outside = overflow.iter().all(|tier| mismatch(tier, member).is_some());
    is_outside.then(|| format!("ruled out by the affinity's {field}"))
}

fn evicted(case: &Case, _: &Term, member: &Member) -> Option<String> {
    let mut tasks = case.request.spec.graceful_eviction_tasks.iter();
    tasks.any(|task| task.from_cluster == member.name).then(|| "being evicted from".into())
}

fn without_group(case: &Case, _: &Term, member: &Member) -> Option<String> {
    let Placement { spread_constraints, .. } = case.rules.placement;
    let lacking = spread_constraints.iter().find_map(|it| match it.spread_by_field? {
        SpreadField::Cluster => None,
        SpreadField::Region => member.region.is_empty().then_some("region"),
        SpreadField::Zone => member.zones.is_empty().then_some("zone"),
        SpreadField::Provider => member.provider.is_empty().then_some("provider"),
    });
    lacking.map(|field| format!("no {field} to spread by"))
}

/// Why a member would be ruled out if it were no target.
pub(super) fn bars_newcomer(case: &Case, member: &Member) -> Option<String> {
    untolerated(case, member).or_else(|| unserved(case, member))
}

fn tainted(case: &Case, _: &Term, member: &Member) -> Option<String> {
    case.held(member).is_none().then(|| untolerated(case, member))?
}

fn untolerated(case: &Case, member: &Member) -> Option<String> {
    let tolerations = &case.rules.placement.cluster_tolerations;
    let Taint { key, value, effect, .. } = member.taints.iter().find(|taint| {
        ["NoSchedule", "NoExecute"].contains(&taint.effect.as_str())
            && !tolerations.iter().any(|toleration| tolerates(toleration, taint))
    })?;
    Some(match value.as_deref().unwrap_or_default() {
        "" => format!("untolerated taint {key}:{effect}"),
        value => format!("untolerated taint {key}={value}:{effect}"),
    })
}

fn without_api(case: &Case, _: &Term, member: &Member) -> Option<String> {
    case.held(member).is_none().then(|| unserved(case, member))?
}

fn unserved(case: &Case, member: &Member) -> Option<String> {
    let Reference { api_version, kind, .. } = &case.request.spec.resource;
    let lacks = !member.serves(api_version, kind);
    lacks.then(|| format!("no API for {api_version} {kind} reported"))
}

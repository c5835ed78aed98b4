//! How many more replicas a member has room for, by its last report.

use bothy_api::{
    cluster::{ResourceModel, ResourceSummary, Resources},
    quantity::Quantity,
    workload::ReplicaRequirements,
};

use crate::Member;

const PODS_PER_NODE: i64 = 110;
/// No workload has more, and sums of it cannot overflow, whatever members report.
const MOST: i64 = i32::MAX as i64;

pub(super) fn room(member: &Member, needs: Option<&ReplicaRequirements>) -> i64 {
    let Some(summary) = &member.summary else { return 0 };
    let slots = free(summary, "pods").units().clamp(0, MOST);
    let Some(ReplicaRequirements { resource_request: request, .. }) = needs else { return slots };
    let is_graded = !member.models.is_empty() && !summary.allocatable_modelings.is_empty();
    let models = if is_graded { &member.models[..] } else { &[] };
    // Grades say nothing of the resources that they leave out, such as GPUs.
    let is_modelled =
        |name: &str| models.iter().flat_map(|model| &model.ranges).any(|it| it.name == name);
    let by_sums = request.iter().filter(|(name, _)| !is_modelled(name));
    let by_sums = by_sums.map(|(name, each)| times(name, *each, free(summary, name)));
    let by_grades = is_graded.then(|| on_graded_nodes(summary, models, request));
    by_sums.chain(by_grades).fold(slots, i64::min)
}

fn free(summary: &ResourceSummary, name: &str) -> Quantity {
    let of = |all: &Resources| all.get(name).copied().unwrap_or_default();
    of(&summary.allocatable) - of(&summary.allocated) - of(&summary.allocating)
}

/// Each node is taken to have the least of its grade free.
fn on_graded_nodes(
    summary: &ResourceSummary,
    models: &[ResourceModel],
    request: &Resources,
) -> i64 {
    let on_one_node = |model: &ResourceModel| {
        let ranges = model.ranges.iter();
        let fits = ranges.filter_map(|it| Some(times(&it.name, *request.get(&it.name)?, it.min)));
        fits.fold(PODS_PER_NODE, i64::min)
    };
    let by_grade = summary.allocatable_modelings.iter().filter_map(|nodes| {
        let model = models.iter().find(|model| model.grade == nodes.grade)?;
        Some(nodes.count.clamp(0, MOST) * on_one_node(model))
    });
    by_grade.fold(0, i64::saturating_add)
}

/// How often `each` goes into `all`, in the units in which Kubernetes counts the resource.
fn times(name: &str, each: Quantity, all: Quantity) -> i64 {
    let count = if name == "cpu" { Quantity::millis } else { Quantity::units };
    if count(each) > 0 { count(all).max(0) / count(each) } else { MOST }
}

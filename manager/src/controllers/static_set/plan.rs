//! Who is upgraded next.

use bothy_api::static_set::{Action, Order, Phase};

use super::{
    member::{Member, Standing},
    objects::Strategy,
};

/// What a set asks for.
#[derive(Clone, Debug)]
pub struct Goal {
    /// The order to apply the release. Its hash is empty if the template is not valid.
    pub order: Order,
    pub strategy: Result<Strategy, Fault>,
}

/// Why a set cannot be acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

/// What is to be true of one member.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub standing: Standing,
    pub order: Option<Order>,
    /// Whether its report is to go. An agent writes it again, so only a stale one stays away.
    pub doubts_report: bool,
    /// What `PodNeedUpgrade` is to say. With `None` it need only not be True.
    pub needs_upgrade: Option<bool>,
}

/// A step for each member.
pub fn plan(goal: &Goal, members: &[Member]) -> Vec<Step> {
    let Order { hash, retry, .. } = &goal.order;
    let standings = Vec::from_iter(members.iter().map(|member| member.standing(hash, retry)));
    let is_halted = standings.contains(&Standing::Failed);
    let mut has_turn = vec![false; members.len()];
    if let (Ok(Strategy::Rolling(limit)), false) = (&goal.strategy, is_halted) {
        let total = standings.iter().filter(|standing| **standing != Standing::Outside).count();
        turns(members, &standings, limit.of(total)).for_each(|place| has_turn[place] = true);
    }
    let each = members.iter().zip(standings).zip(has_turn);
    each.map(|((member, standing), has_turn)| match goal.strategy {
        _ if standing == Standing::Outside => step(standing, None),
        Ok(Strategy::Ota) => offer(goal, member, standing, is_halted),
        _ => roll(goal, member, standing, has_turn),
    })
    .collect()
}

/// The places of the members that may begin. An order that is being withdrawn still counts.
fn turns(members: &[Member], standings: &[Standing], limit: usize) -> impl Iterator<Item = usize> {
    let (mut line, mut room) = (Vec::new(), limit);
    for (place, (member, standing)) in members.iter().zip(standings).enumerate() {
        if *standing == Standing::Waiting && !is_silent(member) && !may_be_current(member) {
            line.push(place);
        } else if standing.is_down() || member.may_apply() {
            room = room.saturating_sub(1);
        }
    }
    // Pods that are down anyway go before any that serves, and a node that has found an earlier
    // release wanting is the best test of the next.
    line.sort_by_key(|place| {
        let member = &members[*place];
        let has_failed = member.report.as_ref().is_some_and(|one| one.phase == Phase::Failed);
        (!member.may_apply(), member.is_serving(), !has_failed)
    });
    line.into_iter().take(room)
}

/// As when the node has gone back to YurtHub, and its agent's last report is still there.
fn is_silent(member: &Member) -> bool {
    member.is_settled && member.owes_answer()
}

/// Of a manifest with no hash only the mirror pod can tell, and kubelet soon replaces a missing one.
fn may_be_current(member: &Member) -> bool {
    let is_unmarked = member.report.as_ref().is_some_and(|report| report.hash.is_empty());
    is_unmarked && member.pod.is_none() && !member.is_settled && !member.may_apply()
}

fn roll(goal: &Goal, member: &Member, standing: Standing, has_turn: bool) -> Step {
    let hash = &goal.order.hash;
    let has_passed = standing == Standing::Done && member.is_settled;
    let is_at_it = member.report.as_ref().is_some_and(|report| {
        report.phase == Phase::Upgrading && report.attempted == *hash && member.may_apply()
    });
    let order = if has_turn || is_at_it && member.is_on_probation(hash) {
        goal.order.clone()
    } else if member.is_on_probation(hash) && member.has_release(hash) && !has_passed {
        Order { hash: hash.clone(), ..keep(goal) }
    } else {
        keep(goal)
    };
    let doubts_report = standing == Standing::Waiting && is_silent(member);
    Step { doubts_report, ..step(standing, Some(order)) }
}

fn offer(goal: &Goal, member: &Member, standing: Standing, is_halted: bool) -> Step {
    // Where it has failed, the owner may try again.
    let is_offered = !is_halted || standing == Standing::Failed;
    let has_release = member.has_release(&goal.order.hash) && standing != Standing::Failed;
    // An agent goes by the hash, and would offer a pod that has none its own template.
    let is_unmarked = has_release && member.pod.as_ref().is_some_and(|pod| pod.hash.is_empty());
    let order = match is_offered && !is_unmarked {
        true => Order { action: Action::Stage, ..goal.order.clone() },
        false => keep(goal),
    };
    let is_current = member.pod.as_ref().is_some_and(|pod| pod.is_current);
    Step { needs_upgrade: Some(is_offered && !is_current), ..step(standing, Some(order)) }
}

fn keep(goal: &Goal) -> Order {
    let (hash, digest) = Default::default();
    Order { action: Action::Keep, hash, digest, ..goal.order.clone() }
}

fn step(standing: Standing, order: Option<Order>) -> Step {
    Step { standing, order, doubts_report: false, needs_upgrade: None }
}

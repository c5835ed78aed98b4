//! Division by static weights within limits, with the same results as KubeFed's.

use std::cmp::Reverse;

use bothy_api::{binding::Reference, policy::StaticWeight};

use super::{
    attempt::{Candidate, Case},
    divide::{Share, static_weight},
    filter::bars_newcomer,
    limits::{Limits, Range},
};
use crate::names::REPLICA_LIMITS;

struct Bid<'a> {
    candidate: Candidate<'a>,
    weight: i64,
    range: Range,
    replicas: i64,
}

/// One share for each of `selected`, and what the limits stood in the way of.
pub(super) fn divide<'a>(
    case: &Case,
    selected: &[Candidate<'a>],
    weights: &[StaticWeight],
    limits: &Limits,
) -> (Vec<Share<'a>>, Option<String>) {
    let mut bids = Vec::from_iter(selected.iter().map(|&candidate| {
        let weight = if weights.is_empty() { 1 } else { static_weight(weights, candidate.member) };
        Bid { candidate, weight, range: limits.of(candidate.member), replicas: 0 }
    }));
    bids.sort_by_cached_key(|bid| {
        let Candidate { member, index, .. } = bid.candidate;
        (Reverse(bid.weight), lot(&member.name, &case.request.spec.resource), index)
    });
    let mut shares = Vec::with_capacity(bids.len());
    // Even a member that gets nothing sways this rounding. So one that fits only as long as it is a
    // target, and is to be none, is left out now rather than the next time.
    let left = loop {
        let (left, count) = (allot(case.replicas(), &mut bids), bids.len());
        bids.retain(|&Bid { candidate, replicas, .. }| {
            let is_dropped = replicas == 0 && candidate.is_target && !case.request.keeps_empty;
            let bar = is_dropped.then(|| bars_newcomer(case, candidate.member)).flatten();
            bar.map(|why| shares.push(Share { candidate, replicas, why })).is_none()
        });
        if bids.len() == count {
            break left;
        }
    };
    let all = case.replicas();
    let note = if left > 0 {
        let why = "leaves no room for more in the clusters that have a weight";
        Some(format!("only {} of {all} replicas are placed: {REPLICA_LIMITS} {why}", all - left))
    } else {
        let is_short = all > 0 && bids.iter().any(|bid| bid.replicas < bid.range.min);
        is_short.then(|| format!("there are too few replicas for the minimums of {REPLICA_LIMITS}"))
    };
    shares.extend(bids.iter().map(Bid::share));
    (shares, note)
}

/// Gives out `total` in the order of `bids`, and returns what nobody may take.
///
/// After the minimums, each round offers all that is left by weight, rounded up. So a round either
/// is the last or takes a member past its maximum, which then has no part in the later ones.
fn allot(total: i64, bids: &mut [Bid]) -> i64 {
    let mut left = total;
    for bid in bids.iter_mut() {
        bid.replicas = bid.range.min.min(left);
        left -= bid.replicas;
    }
    let mut open = Vec::from_iter(bids.iter_mut().filter(|bid| bid.weight > 0));
    while left > 0 && !open.is_empty() {
        let (pot, sum) = (left as u128, open.iter().map(|bid| bid.weight as u128).sum());
        open.retain_mut(|bid| {
            let offer = left.min((pot * bid.weight as u128).div_ceil(sum) as i64);
            let taken = bid.range.max.map_or(offer, |max| offer.min(max - bid.replicas));
            bid.replicas += taken;
            left -= taken;
            taken == offer
        });
    }
    left
}

/// Orders equal weights, differently for each object: FNV-1 of the member's name and the object's.
fn lot(member: &str, Reference { namespace, name, .. }: &Reference) -> u32 {
    let slash = if namespace.is_empty() { "" } else { "/" };
    let bytes = [member, namespace, slash, name].into_iter().flat_map(str::bytes);
    bytes.fold(0x811c_9dc5, |sum, byte| sum.wrapping_mul(0x0100_0193) ^ u32::from(byte))
}

impl<'a> Bid<'a> {
    fn share(&self) -> Share<'a> {
        let mut why = match self.weight {
            0 => "no rule of staticWeightList matches".into(),
            weight => format!("weight {weight}"),
        };
        why.extend((self.range.min > 0).then(|| format!(", at least {}", self.range.min)));
        why.extend(self.range.max.map(|max| format!(", at most {max}")));
        Share { candidate: self.candidate, replicas: self.replicas, why }
    }
}

//! Webster's method: each replica in turn goes to the greatest `weight / (2 × held + 1)`.

use std::{cmp::Ordering, collections::BinaryHeap};

use bothy_api::binding::Target;

use crate::names::fnv;

/// A member's claim to the next replica. The greatest gets it.
#[derive(Eq, PartialEq)]
struct Claim<'a> {
    weight: u128,
    held: u128,
    name: &'a str,
    favours_last: bool,
    index: usize,
}

impl Ord for Claim<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) =
            (self.weight * (2 * other.held + 1), other.weight * (2 * self.held + 1));
        ours.cmp(&theirs).then(other.held.cmp(&self.held)).then_with(|| {
            let by_name = self.name.cmp(other.name);
            if self.favours_last { by_name } else { by_name.reverse() }
        })
    }
}

impl PartialOrd for Claim<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The share of each of `weights`, in their order. If none is positive, all count the same.
pub(super) fn apportion(total: i64, weights: &[(&str, i64)], uid: &str) -> Vec<i64> {
    let wide = |number: i64| u128::try_from(number).unwrap_or(0);
    let least = u128::from(weights.iter().all(|(_, weight)| *weight <= 0));
    let sum: u128 = weights.iter().map(|(_, weight)| wide(*weight).max(least)).sum();
    let favours_last = !uid.is_empty() && fnv(uid) % 2 == 1;
    // All claims above sum / (2 × bulk) are met before any other, so they are met at once. That
    // rounds each share of `bulk` by half a replica at most, so it never hands out too many.
    let bulk = wide(total).saturating_sub(weights.len() as u128);
    let claims = weights.iter().enumerate().map(|(index, &(name, weight))| {
        let weight = wide(weight).max(least);
        Claim { weight, held: (2 * bulk * weight).div_ceil(sum) / 2, name, favours_last, index }
    });
    let mut claims = BinaryHeap::from_iter(claims);
    for _ in claims.iter().map(|claim| claim.held).sum()..wide(total) {
        let Some(mut greatest) = claims.peek_mut() else { break };
        greatest.held += 1;
    }
    let mut shares = vec![0; weights.len()];
    for claim in claims {
        shares[claim.index] = claim.held as i64;
    }
    shares
}

/// `total` shared out in proportion to the replicas of `targets`, rounded as replicas are. It has an
/// entry for every target. `uid` is the template's, which breaks ties.
pub fn in_proportion(total: i32, targets: &[Target], uid: &str) -> Vec<Target> {
    let weights = Vec::from_iter(targets.iter().map(|it| (it.name.as_str(), it.replicas.into())));
    let shares = targets.iter().zip(apportion(total.into(), &weights, uid));
    shares.map(|(it, share)| Target { name: it.name.clone(), replicas: share as i32 }).collect()
}

//! How many replicas each selected member gets.

use std::{cmp::Reverse, collections::BTreeMap};

use bothy_api::policy::StaticWeight;

use super::{
    attempt::{Candidate, Case, capacity},
    rounding::apportion,
    rules::Strategy,
};
use crate::{Member, select::mismatch};

/// A member's replicas, and how they came about.
pub(super) struct Share<'a> {
    pub candidate: Candidate<'a>,
    pub replicas: i64,
    pub why: String,
}

/// One for each of `selected`, or nothing if they lack the room.
pub(super) fn divide<'a>(case: &Case, selected: &[Candidate<'a>]) -> Option<Vec<Share<'a>>> {
    let whole = |why: &str| {
        let share = |&candidate| Share { candidate, replicas: case.replicas(), why: why.into() };
        Some(selected.iter().map(share).collect())
    };
    match case.rules.strategy {
        _ if case.request.spec.replicas.is_none() => whole("selected"),
        Strategy::Duplicated => whole("selected for a full copy"),
        Strategy::Static(rules) => Some(by_static_weight(case, selected, rules)),
        Strategy::Available | Strategy::Aggregated => by_room(case, selected),
    }
}

/// The largest that matches, or 0.
pub(super) fn static_weight(rules: &[StaticWeight], member: &Member) -> i64 {
    let matching = rules.iter().filter(|it| mismatch(&it.target_cluster, member).is_none());
    matching.map(|rule| rule.weight).max().unwrap_or(0)
}

fn by_static_weight<'a>(
    case: &Case,
    selected: &[Candidate<'a>],
    rules: &[StaticWeight],
) -> Vec<Share<'a>> {
    let members = selected.iter().map(|it| it.member);
    let weights = Vec::from_iter(members.map(|it| (it.name.as_str(), static_weight(rules, it))));
    let sum: i128 = weights.iter().map(|(_, weight)| i128::from(*weight)).sum();
    let shares = apportion(case.replicas(), &weights, &case.request.spec.resource.uid);
    let share = |((&candidate, (_, weight)), replicas)| {
        let why = match (weight, sum) {
            (_, 0) => "equal weight".into(),
            (0, _) => "no rule of staticWeightList matches".into(),
            _ => format!("weight {weight} of {sum}"),
        };
        Share { candidate, replicas, why }
    };
    selected.iter().zip(weights).zip(shares).map(share).collect()
}

/// What there is to divide, and by what.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// All replicas, by what members have and could add.
    Fresh,
    /// The missing ones, by what members could add.
    Up,
    /// All replicas, by what members have.
    Down,
}

fn by_room<'a>(case: &Case, selected: &[Candidate<'a>]) -> Option<Vec<Share<'a>>> {
    if capacity(selected) < case.replicas() {
        return None;
    }
    let held: i64 = selected.iter().map(|it| it.held).sum();
    let (mode, mut left, weight): (_, _, fn(&Candidate) -> i64) = match case.replicas() {
        all if case.is_fresh => (Mode::Fresh, all, |it| it.capacity()),
        all if all >= held => (Mode::Up, all - held, |it| it.room),
        all => (Mode::Down, all, |it| it.held),
    };
    let mut tiers = BTreeMap::<usize, Vec<Candidate>>::new();
    for candidate in selected {
        tiers.entry(candidate.tier).or_default().push(*candidate);
    }
    let mut shares = Vec::with_capacity(selected.len());
    for mut tier in tiers.into_values() {
        let part = left.min(tier.iter().map(weight).sum());
        left -= part;
        if mode == Mode::Down {
            tier.sort_by_key(|it| it.index);
        }
        tier.sort_by_key(|it| Reverse((mode == Mode::Up && it.held > 0, weight(it))));
        let is_aggregated = matches!(case.rules.strategy, Strategy::Aggregated);
        let mut gathered = 0;
        let weights = Vec::from_iter(tier.iter().map(|it| {
            let counted = if is_aggregated && gathered >= part { 0 } else { weight(it) };
            gathered += counted;
            (it.member.name.as_str(), counted)
        }));
        let given = apportion(part, &weights, &case.request.spec.resource.uid);
        shares.extend(tier.into_iter().zip(given).map(|(candidate, given)| {
            let replicas = if mode == Mode::Up { candidate.held + given } else { given };
            Share { candidate, replicas, why: candidate.describe_room() }
        }));
    }
    Some(shares)
}

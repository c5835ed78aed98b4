//! Which of the members that pass the filters are used.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    attempt::{Candidate, Case, capacity},
    rules::{Bounds, Strategy},
};
use crate::words::counted;

/// `ranked` has the best first. An error says which constraint cannot be met.
pub(super) fn select<'a>(
    case: &Case,
    ranked: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>, String> {
    let Some(clusters) = case.rules.clusters else { return Ok(ranked.to_vec()) };
    let needed = if case.rules.strategy.needs_room() { case.replicas() } else { 0 };
    // Selected members that got no replica are no targets. Their fate must not move the others.
    if needed > 0 && !case.request.keeps_empty && case.is_settled_in(ranked) {
        return Ok(ranked.iter().filter(|it| it.is_target).copied().collect());
    }
    if ranked.len() < clusters.min {
        return Err(too_few(clusters.min, "cluster", ranked.len()));
    }
    let Some(regions) = case.rules.regions else {
        return Ok(by_cluster(ranked, clusters.max, needed));
    };
    let regions = Bounds { max: regions.max.min(clusters.max), ..regions };
    // For want of room it gives up its regions first, and then its targets within them.
    for stays in [!case.is_fresh, false] {
        let selected = by_region(case, ranked, clusters, regions, stays)?;
        if capacity(&selected) >= needed {
            return Ok(selected);
        }
    }
    let mut by_size = ranked.to_vec();
    by_size.sort_by_key(|it| Reverse(it.capacity()));
    by_region(case, &by_size, clusters, regions, false)
}

fn too_few(min: usize, group: &str, found: usize) -> String {
    format!("minGroups asks for {}, and only {found} can be used", counted(min, group))
}

/// The best `max`. While they are too small, the last gives way to the largest of the others.
fn by_cluster<'a>(ranked: &[Candidate<'a>], max: usize, needed: i64) -> Vec<Candidate<'a>> {
    let (taken, others) = ranked.split_at(max.min(ranked.len()));
    let (mut taken, mut others) = (taken.to_vec(), others.to_vec());
    let mut short = needed - capacity(&taken);
    for place in taken.iter_mut().rev() {
        if short <= 0 {
            break;
        }
        let largest = others.iter_mut().min_by_key(|it| Reverse(it.capacity()));
        if let Some(largest) = largest.filter(|it| it.capacity() > place.capacity()) {
            short -= largest.capacity() - place.capacity();
            std::mem::swap(place, largest);
        }
    }
    taken
}

/// The best member of each chosen region, then the best of their others. If it `stays`, the
/// regions that have a target come first.
fn by_region<'a>(
    case: &Case,
    ranked: &[Candidate<'a>],
    clusters: Bounds,
    bounds: Bounds,
    stays: bool,
) -> Result<Vec<Candidate<'a>>, String> {
    let mut by_name = BTreeMap::<&str, Vec<Candidate>>::new();
    for candidate in ranked {
        by_name.entry(&candidate.member.region).or_default().push(*candidate);
    }
    if by_name.len() < bounds.min {
        return Err(too_few(bounds.min, "region", by_name.len()));
    }
    let is_used = |region: &[Candidate]| region.iter().any(|it| it.is_target);
    let mut regions = Vec::from_iter(by_name.into_values());
    regions.sort_by_cached_key(|region| {
        let score = score(case, region, bounds.min);
        Reverse((stays && is_used(region), score, is_used(region), region.len()))
    });
    let kept = regions.iter().filter(|region| stays && is_used(region)).count();
    let chosen = choose(&regions, kept, bounds, clusters.min).ok_or_else(|| {
        let (wanted, allowed) = (counted(clusters.min, "cluster"), counted(bounds.max, "region"));
        format!("minGroups asks for {wanted}, which cannot be found in {allowed}")
    })?;
    let mut spare = clusters.max - chosen.len();
    let mut is_served = BTreeMap::from_iter(chosen.into_iter().map(|name| (name, false)));
    let selected = ranked.iter().filter(|it| match is_served.get_mut(it.member.region.as_str()) {
        Some(is_served) if !*is_served => {
            *is_served = true;
            true
        }
        Some(_) if spare > 0 => {
            spare -= 1;
            true
        }
        _ => false,
    });
    Ok(selected.copied().collect())
}

/// How many of a region's members could run a full copy, or how much of its part it can take.
fn score(case: &Case, region: &[Candidate], parts: usize) -> i64 {
    let (replicas, parts) = (case.replicas(), parts as i64);
    match case.rules.strategy {
        Strategy::Duplicated => region.iter().filter(|it| it.capacity() >= replicas).count() as i64,
        _ => capacity(region).min((replicas + parts - 1) / parts),
    }
}

/// Takes `regions` in order until there are enough of them and of their members, and the first
/// `kept` in any case. It passes over one that would leave `needed` members out of reach, so it
/// finds a choice whenever there is one, without trying combinations.
fn choose<'a>(
    regions: &[Vec<Candidate<'a>>],
    kept: usize,
    bounds: Bounds,
    needed: usize,
) -> Option<Vec<&'a str>> {
    let mut later = Vec::from_iter(regions.iter().map(Vec::len));
    later.sort_unstable();
    let (mut chosen, mut members) = (Vec::new(), 0);
    for (rank, region) in regions.iter().enumerate() {
        let is_enough = chosen.len() >= bounds.min && members >= needed;
        if chosen.len() == bounds.max || is_enough && rank >= kept {
            break;
        }
        later.remove(later.partition_point(|size| *size < region.len()));
        let at_best: usize = later.iter().rev().take(bounds.max - chosen.len() - 1).sum();
        if members + region.len() + at_best >= needed {
            chosen.push(region.first()?.member.region.as_str());
            members += region.len();
        }
    }
    (members >= needed).then_some(chosen)
}

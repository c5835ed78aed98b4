//! Which workload is which pool's, and which are left over.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    json::Outcome,
    objects::{Set, Workload},
    recipe::Recipe,
    render::{Goal, render},
    seal::Digests,
};
use crate::cache::Pool;

#[derive(Default)]
pub struct Plan {
    pub places: Vec<Place>,
    /// The set's own, which are to be deleted.
    pub surplus: Vec<Workload>,
}

/// A pool that is to have a workload.
pub struct Place {
    pub pool: Arc<Pool>,
    pub goal: Outcome<Goal>,
    pub workload: Option<Workload>,
}

impl Place {
    pub fn is_settled(&self, set: &Set) -> bool {
        let (Ok(goal), Some(workload)) = (&self.goal, &self.workload) else { return false };
        is_settled(set, goal, workload)
    }
}

pub fn is_settled(set: &Set, goal: &Goal, workload: &Workload) -> bool {
    workload.is_intact
        && workload.metadata.is_owned_by(set)
        && workload.seal.as_ref().is_some_and(|seal| seal.goal == Digests::of(goal))
}

impl Plan {
    /// `workloads` may have others' too.
    pub fn new(set: &Set, recipe: &Recipe, pools: &[Arc<Pool>], workloads: &[Workload]) -> Self {
        let is_own = |it: &Workload| it.metadata.is_owned_by(set);
        let is_going = |it: &Workload| it.metadata.deletion_timestamp.is_some();
        let mut by_pool = BTreeMap::<&str, Vec<&Workload>>::new();
        for workload in workloads.iter().filter(|it| is_own(it) || recipe.claims(&it.metadata)) {
            by_pool.entry(&workload.pool).or_default().push(workload);
        }
        let mut places = Vec::new();
        for pool in recipe.pools(pools) {
            let mut none = Vec::new();
            let rivals = by_pool.get_mut(pool.name.as_str()).unwrap_or(&mut none);
            let fit = rivals.iter().enumerate().filter(|(_, it)| it.kind == recipe.kind);
            // By what does not change, so that two managers choose the same.
            let best = fit.min_by_key(|(_, it)| {
                (is_going(it), !is_own(it), &it.metadata.creation_timestamp, &it.metadata.name)
            });
            let workload = best.map(|(at, _)| at).map(|at| rivals.remove(at).clone());
            let goal = render(recipe, &pool, workload.as_ref().is_some_and(|it| it.is_from_1_3));
            // One of the other kind serves until it has a successor.
            if workload.is_none() {
                rivals.clear();
            }
            places.push(Place { pool, goal, workload });
        }
        let left = by_pool.into_values().flatten();
        let surplus = left.filter(|it| is_own(it) && !is_going(it) && !it.pool.is_empty());
        Self { places, surplus: surplus.cloned().collect() }
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.places.iter().filter_map(|place| place.workload.as_ref()).chain(&self.surplus)
    }
}

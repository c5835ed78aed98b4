//! Which members get a MultiClusterIngress's traffic. No I/O.

use std::collections::BTreeSet;

use bothy_policy::select::tolerates;
use k8s_openapi::api::core::v1::Taint;

use super::records::{Bound, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Open,
    /// The backend is to leave it, and may still run there.
    Draining,
    Down,
}

/// `bindings` are those of the Service, and of the workloads behind it.
pub fn standing(member: &str, site: &Site, bindings: &[&Bound]) -> Standing {
    let there = || bindings.iter().filter(|it| it.members.contains(member));
    let placed = Vec::from_iter(there().filter_map(|it| it.tolerations.as_ref()));
    let is_tolerated = |taint: &Taint| {
        !placed.is_empty() && placed.iter().all(|all| all.iter().any(|it| tolerates(it, taint)))
    };
    if site.is_down {
        Standing::Down
    } else if there().any(|it| it.evicted.contains(member)) || !site.taints.iter().all(is_tolerated)
    {
        Standing::Draining
    } else {
        Standing::Open
    }
}

/// The members that get none. Each comes with whether it has a ready endpoint. Those that drain are
/// kept for as long as nobody else could answer.
pub fn blocked(members: &[(&str, Standing, bool)]) -> BTreeSet<String> {
    let is_served =
        members.iter().any(|(_, standing, serves)| *standing == Standing::Open && *serves);
    let blocked = members.iter().filter(|(_, standing, serves)| match standing {
        Standing::Open => false,
        Standing::Draining => is_served || !serves,
        Standing::Down => true,
    });
    blocked.map(|(name, ..)| (*name).into()).collect()
}

//! What a pool's spec asks of its hubs. OpenYurt's CRD has neither defaults nor rules.

use std::collections::{BTreeMap, BTreeSet};

use bothy_api::node_pool::{MARK, NodePoolSpec, RANDOM, SHARED_BY_DEFAULT, SharedResource};
use bothy_flags::values::{is_label, quoted};

/// Each costs every hub a view, and the manager two reviews.
const MAX_RESOURCES: usize = 64;

/// A group, a version and a resource.
pub type Resource<'a> = (&'a str, &'a str, &'a str);

pub struct Terms<'a> {
    /// How many are to lead.
    pub seats: usize,
    /// The labels that a leader must have, if there are any.
    pub marks: Option<&'a BTreeMap<String, String>>,
    pub resources: BTreeSet<Resource<'a>>,
    /// What was left out, and why.
    pub faults: Vec<String>,
}

impl<'a> Terms<'a> {
    pub fn of(spec: &'a NodePoolSpec) -> Self {
        let (strategy, mut faults) = (spec.leader_election_strategy.as_str(), Vec::new());
        let is_known = ["", RANDOM, MARK].contains(&strategy);
        if !is_known {
            let strategy = quoted(strategy);
            faults.push(format!("leaderElectionStrategy {strategy} is neither random nor mark"));
        }
        // yurt-manager's webhook adds these to whatever a new pool lists, and makes 1 of 0 replicas.
        let mut resources = BTreeSet::from(SHARED_BY_DEFAULT);
        let replicas = spec.leader_replicas.and_then(|count| usize::try_from(count).ok());
        for SharedResource { group, version, resource } in &spec.pool_scope_metadata {
            let one = (group.as_str(), version.as_str(), resource.as_str());
            let is_group = group.is_empty() || group.len() <= 253 && group.split('.').all(is_name);
            let fault = if !(is_group && is_name(version) && is_name(resource)) {
                "is not a group, a version and a plural in lower case".into()
            } else if resources.len() == MAX_RESOURCES && !resources.contains(&one) {
                format!("is beyond the limit of {MAX_RESOURCES}")
            } else {
                resources.insert(one);
                continue;
            };
            faults.push(format!("{} of poolScopeMetadata {fault}", quoted(&spell(one))));
        }
        let elects = spec.enable_leader_election && is_known;
        Self {
            seats: if elects { replicas.unwrap_or(1).max(1) } else { 0 },
            marks: (strategy == MARK).then_some(&spec.leader_node_label_selector),
            resources,
            faults,
        }
    }
}

/// As the ConfigMap has it.
pub fn spell((group, version, resource): Resource) -> String {
    format!("{group}/{version}/{resource}")
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_label(text)
}

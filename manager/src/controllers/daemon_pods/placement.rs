//! Which nodes Kubernetes' controller gives a DaemonSet's pod.
//!
//! Without this, a node whose pod has yet to be made could not be told from one that is to have none.

use std::collections::BTreeMap;

use bothy_api::node_pool::Taint;
use serde::Deserialize;

use crate::cache::{
    Node,
    daemon_pod::{Affinity, Requirement, Term},
};

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// What that controller has every pod tolerate, as key and effect. The last is for the host's network only.
const IMPLIED: [(&str, &str); 7] = [
    (NOT_READY, "NoExecute"),
    (UNREACHABLE, "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
    ("node.kubernetes.io/network-unavailable", "NoSchedule"),
];

pub fn implied_tolerations(host_network: bool) -> &'static [(&'static str, &'static str)] {
    &IMPLIED[..IMPLIED.len() - usize::from(!host_network)]
}

/// Of a pod's `spec`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    node_name: String,
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    host_network: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    /// The node is given a pod.
    Wanted,
    /// It keeps its pod but is given no other, while it is tainted as not ready.
    Later,
    /// The same, for a taint with this key.
    Barred(String),
    /// Its pod is taken away.
    Unwanted,
}

impl Placement {
    pub fn fit(&self, node: &Node) -> Fit {
        let labelled = |(key, value)| node.labels.get(key) == Some(value);
        let suits = (self.node_name.is_empty() || self.node_name == node.name)
            && self.node_selector.iter().all(labelled)
            && self.affinity.terms().is_none_or(|terms| terms.iter().any(|one| admits(one, node)));
        let against = |effect: &'static str| {
            node.taints.iter().filter(move |taint| taint.effect == effect && !self.tolerates(taint))
        };
        if !suits || against("NoExecute").next().is_some() {
            return Fit::Unwanted;
        }
        let lasts = |taint: &&Taint| ![NOT_READY, UNREACHABLE].contains(&&*taint.key);
        match (against("NoSchedule").find(lasts), against("NoSchedule").next()) {
            (Some(taint), _) => Fit::Barred(taint.key.clone()),
            (None, Some(_)) => Fit::Later,
            (None, None) => Fit::Wanted,
        }
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        let covers = |one: &Toleration| {
            (one.effect.is_empty() || one.effect == taint.effect)
                && (one.key.is_empty() || one.key == taint.key)
                && (one.operator == "Exists" || one.value == taint.value)
        };
        implied_tolerations(self.host_network).contains(&(&taint.key, &taint.effect))
            || self.tolerations.iter().any(covers)
    }
}

fn admits(term: &Term, node: &Node) -> bool {
    let Term { match_expressions: labels, match_fields: fields } = term;
    labels.len() + fields.len() > 0
        && labels.iter().all(|one| meets(one, node.labels.get(&one.key)))
        && fields.iter().all(|one| meets(one, Some(&node.name)))
}

fn meets(Requirement { operator, values, .. }: &Requirement, value: Option<&String>) -> bool {
    let is_listed = value.is_some_and(|value| values.contains(value));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match &**operator {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

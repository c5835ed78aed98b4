//! Sets of clusters. An empty list of names means none to KubeFed and all to a policy, so a set
//! that is known to be empty is never a [`Clusters`].

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use bothy_policy::select::{Labels, has_labels};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::{Value, json};

use super::spec::{Placement, Requirement, Selector};
use crate::workloads::labels::{check_key, check_value};

/// What a policy's CRD takes in `matchLabels`.
const MOST_LABELS: usize = 64;

/// By default, all of them.
#[derive(Clone, Default, PartialEq)]
pub struct Clusters {
    names: Option<BTreeSet<String>>,
    excluded: BTreeSet<String>,
    selector: LabelSelector,
}

/// Why an object goes to no cluster.
#[derive(Clone)]
pub struct Nowhere {
    pub field: &'static str,
    pub why: String,
}

pub type Placed = Result<Clusters, Nowhere>;

pub fn nowhere<T>(field: &'static str, why: impl Into<String>) -> Result<T, Nowhere> {
    Err(Nowhere { field, why: why.into() })
}

impl Clusters {
    pub fn of(placement: Option<&Placement>) -> Placed {
        match placement.and_then(|it| it.clusters.as_ref()) {
            Some(listed) => match Self::named(listed.iter().map(|it| it.name.clone())) {
                Some(named) => Ok(named),
                None => nowhere("spec.placement.clusters", "an empty list selects nothing"),
            },
            None => Self::by_selector(placement),
        }
    }

    /// Those of its `clusterSelector`, whatever it names.
    pub fn by_selector(placement: Option<&Placement>) -> Placed {
        match placement.and_then(|it| it.cluster_selector.as_ref()).map(checked) {
            Some(Ok(selector)) => Ok(Self { selector, ..Self::default() }),
            Some(Err(error)) => nowhere("spec.placement.clusterSelector", error.to_string()),
            None => nowhere("spec.placement", "it has neither clusters nor a clusterSelector"),
        }
    }

    pub fn named(names: impl IntoIterator<Item = String>) -> Option<Self> {
        let names = BTreeSet::from_iter(names);
        (!names.is_empty()).then(|| Self { names: Some(names), ..Self::default() })
    }

    pub fn all_but(excluded: impl IntoIterator<Item = String>) -> Self {
        Self { excluded: excluded.into_iter().collect(), ..Self::default() }
    }

    /// Those that are in both, unless there can be none.
    pub fn and(mut self, other: &Self) -> Option<Self> {
        self.excluded.extend(other.excluded.iter().cloned());
        self.names = self.names.or_else(|| other.names.clone());
        if let Some(names) = &mut self.names {
            let excluded = std::mem::take(&mut self.excluded);
            names.retain(|name| other.may_have(name) && !excluded.contains(name));
        }
        for (key, value) in other.selector.match_labels.iter().flatten() {
            if !require_label(&mut self.selector, key, value) {
                return None;
            }
        }
        for test in other.selector.match_expressions.iter().flatten() {
            require(&mut self.selector, test.clone());
        }
        self.names.as_ref().is_none_or(|names| !names.is_empty()).then_some(self)
    }

    /// Whether it has this cluster, given the right labels.
    pub fn may_have(&self, name: &str) -> bool {
        !self.excluded.contains(name) && self.names.as_ref().is_none_or(|all| all.contains(name))
    }

    /// Whether it surely has a cluster, whose labels may be unknown.
    pub fn has(&self, name: &str, labels: Option<&Labels>) -> bool {
        self.may_have(name)
            && labels.map_or(!self.uses_labels(), |labels| has_labels(&self.selector, labels))
    }

    pub fn uses_labels(&self) -> bool {
        self.selector != LabelSelector::default()
    }

    /// As a policy's `clusterAffinity`.
    pub fn affinity(&self) -> Value {
        let mut affinity = json!({});
        if let Some(names) = &self.names {
            affinity["clusterNames"] = json!(names);
        }
        if !self.excluded.is_empty() {
            affinity["exclude"] = json!(self.excluded);
        }
        if self.uses_labels() {
            affinity["labelSelector"] = json!(self.selector);
        }
        affinity
    }
}

/// Returns false if the selector wants another value there.
fn require_label(selector: &mut LabelSelector, key: &str, value: &str) -> bool {
    let labels = selector.match_labels.get_or_insert_default();
    if labels.len() < MOST_LABELS || labels.contains_key(key) {
        return labels.entry(key.into()).or_insert_with(|| value.into()) == value;
    }
    let (key, operator, values) = (key.into(), "In".into(), Some(vec![value.into()]));
    require(selector, LabelSelectorRequirement { key, operator, values });
    true
}

fn require(selector: &mut LabelSelector, test: LabelSelectorRequirement) {
    let tests = selector.match_expressions.get_or_insert_default();
    if !tests.contains(&test) {
        tests.push(test);
    }
}

fn checked(given: &Selector) -> Result<LabelSelector> {
    let mut selector = LabelSelector::default();
    for (key, value) in given.match_labels.iter().flatten() {
        check_key(key).and_then(|()| check_value(value))?;
        require_label(&mut selector, key, value);
    }
    for Requirement { key, operator, values } in given.match_expressions.iter().flatten() {
        let values = values.clone().filter(|values| !values.is_empty());
        check_key(key)?;
        values.iter().flatten().try_for_each(|value| check_value(value))?;
        match operator.as_str() {
            "In" | "NotIn" => ensure!(values.is_some(), "{operator} needs values"),
            "Exists" | "DoesNotExist" => ensure!(values.is_none(), "{operator} takes no values"),
            _ => bail!("{operator:?} is not In, NotIn, Exists or DoesNotExist"),
        }
        let (key, operator) = (key.clone(), operator.clone());
        require(&mut selector, LabelSelectorRequirement { key, operator, values });
    }
    Ok(selector)
}

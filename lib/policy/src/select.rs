//! Selectors of objects and of members.

use std::collections::BTreeMap;

use bothy_api::policy::{ClusterAffinity, ResourceSelector};
use bothy_interpreter::text;
use k8s_openapi::{
    api::core::v1::{Taint, Toleration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde_json::Value;

use crate::Member;

/// Labels, or annotations.
pub type Labels = BTreeMap<String, String>;

/// What selectors look at in an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Empty if its kind has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
}

impl Subject {
    /// That of a whole object.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            api_version: text(&object["apiVersion"]).into(),
            kind: text(&object["kind"]).into(),
            namespace: text(&metadata["namespace"]).into(),
            name: text(&metadata["name"]).into(),
            labels: strings(&metadata["labels"]),
        }
    }
}

/// The labels or annotations in `map`.
pub fn strings(map: &Value) -> Labels {
    let pairs = map.as_object().into_iter().flatten();
    pairs.map(|(key, value)| (key.clone(), text(value).into())).collect()
}

/// How closely a selector names an object: its implicit priority.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Closeness {
    /// By its kind alone.
    Kind,
    /// By its labels.
    Labels,
    /// By its name.
    Name,
}

/// That of the closest selector that takes `subject`, if any does. `home` is the namespace of the
/// policy, to which its selectors are confined, or empty for a cluster-wide one.
pub fn closeness(
    selectors: &[ResourceSelector],
    home: &str,
    subject: &Subject,
) -> Option<Closeness> {
    let within = |namespace: &str| namespace.is_empty() || namespace == subject.namespace;
    let of_one = |selector: &ResourceSelector| {
        if selector.kind != subject.kind
            || selector.api_version != subject.api_version
            || !within(&selector.namespace)
        {
            return None;
        }
        match &selector.label_selector {
            _ if !selector.name.is_empty() => {
                (selector.name == subject.name).then_some(Closeness::Name)
            }
            Some(labels) => has_labels(labels, &subject.labels).then_some(Closeness::Labels),
            None => Some(Closeness::Kind),
        }
    };
    within(home).then(|| selectors.iter().filter_map(of_one).max()).flatten()
}

/// An operator that Kubernetes does not know selects nothing.
pub fn has_labels(selector: &LabelSelector, labels: &Labels) -> bool {
    let mut pairs = selector.match_labels.iter().flatten();
    pairs.all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|test| {
            let value = labels.get(&test.key);
            let is_listed = test.values.iter().flatten().any(|listed| Some(listed) == value);
            match test.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                _ => false,
            }
        })
}

/// The field of `affinity` that rules `member` out, if one does.
pub fn mismatch(affinity: &ClusterAffinity, member: &Member) -> Option<&'static str> {
    let mut fields = affinity.field_selector.iter().flat_map(|all| &all.match_expressions);
    let has_fields = fields.all(|test| {
        let own = match test.key.as_str() {
            "provider" => std::slice::from_ref(&member.provider),
            "region" => std::slice::from_ref(&member.region),
            "zone" => &member.zones,
            _ => return false,
        };
        let is_listed = test.values.iter().flatten().any(|listed| own.contains(listed));
        test.operator == if is_listed { "In" } else { "NotIn" }
    });
    let names = &affinity.cluster_names;
    if affinity.exclude.contains(&member.name) {
        Some("exclude")
    } else if !names.is_empty() && !names.contains(&member.name) {
        Some("clusterNames")
    } else if affinity.label_selector.as_ref().is_some_and(|all| !has_labels(all, &member.labels)) {
        Some("labelSelector")
    } else {
        (!has_fields).then_some("fieldSelector")
    }
}

/// Whether a toleration is for this taint, however long it lasts.
pub fn tolerates(
    Toleration { key, operator, value, effect, .. }: &Toleration,
    taint: &Taint,
) -> bool {
    let [key, operator, value, effect, theirs] =
        [key, operator, value, effect, &taint.value].map(|it| it.as_deref().unwrap_or_default());
    ["", taint.key.as_str()].contains(&key)
        && ["", taint.effect.as_str()].contains(&effect)
        && (operator == "Exists" || value == theirs)
}

//! Which policy claims a template.

use std::cmp::Reverse;

use bothy_api::policy::{Preemption, PropagationSpec};
use bothy_interpreter::set_field;
use serde_json::Value;

use crate::{
    names::{Named, POLICY_MARKS, scoped},
    prune::remove,
    select::{Closeness, Subject, closeness},
};

/// A PropagationPolicy or a ClusterPropagationPolicy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// Its name. A ClusterPropagationPolicy has no namespace.
    pub named: Named,
    /// Its permanent ID: that of its label, or else its UID.
    pub id: String,
    /// Its spec.
    pub spec: PropagationSpec,
}

impl Policy {
    /// Its explicit priority.
    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// `PropagationPolicy` or `ClusterPropagationPolicy`.
    pub fn kind(&self) -> &'static str {
        scoped(["PropagationPolicy", "ClusterPropagationPolicy"], &self.named.namespace)
    }

    /// The fields that it sets and that nothing acts on.
    pub fn unsupported(&self) -> Vec<&'static str> {
        let (spec, placement) = (&self.spec, &self.spec.placement);
        let by_label = placement.spread_constraints.iter().any(|it| !it.spread_by_label.is_empty());
        let fields = [
            ("association", spec.association),
            ("schedulePriority", spec.schedule_priority.is_some()),
            ("placement.workloadAffinity", placement.workload_affinity.is_some()),
            ("placement.spreadConstraints[].spreadByLabel", by_label),
        ];
        fields.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect()
    }
}

/// A policy that selects a template.
#[derive(Clone, Copy, Debug)]
pub struct Contender<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// Its implicit priority.
    pub closeness: Closeness,
    /// The template, at the version that the policy names.
    pub subject: &'a Subject,
}

/// Those of `policies` that select a template, best first. `versions` is the template at each API
/// version that it can be read at. See [`is_generated`](crate::scope::is_generated).
pub fn contenders<'a>(
    policies: impl IntoIterator<Item = &'a Policy>,
    versions: &[&'a Subject],
    is_generated: bool,
) -> Vec<Contender<'a>> {
    let contend = |policy: &'a Policy| {
        let each = versions.iter().filter_map(|&subject| {
            let closeness =
                closeness(&policy.spec.resource_selectors, &policy.named.namespace, subject)?;
            Some(Contender { policy, closeness, subject })
        });
        each.max_by_key(|it| (it.closeness, &it.subject.api_version))
    };
    let mut all = Vec::from_iter(policies.into_iter().filter_map(contend));
    all.retain(|it| !is_generated || it.closeness == Closeness::Name);
    all.sort_by_key(|Contender { policy, closeness, .. }| {
        let named = &policy.named;
        (named.namespace.is_empty(), Reverse(policy.priority()), Reverse(*closeness), &named.name)
    });
    all
}

/// Why a policy has a template.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Title {
    /// It is the best, and no policy that still selects the template had claimed it.
    Best,
    /// It had claimed the template before.
    Holder,
    /// It takes the template from the holder.
    Preemptor,
}

/// The one of `contenders` that gets a template which bears `claim`.
pub fn winner<'a>(
    contenders: &[Contender<'a>],
    claim: Option<&Named>,
    allows_preemption: bool,
) -> Option<(Contender<'a>, Title)> {
    let Some(holder) = contenders.iter().find(|it| Some(&it.policy.named) == claim) else {
        return contenders.first().map(|best| (*best, Title::Best));
    };
    let rank = |policy: &Policy| (!policy.named.namespace.is_empty(), policy.priority());
    let preemptor = contenders.iter().find(|it| {
        allows_preemption
            && it.policy.spec.preemption == Some(Preemption::Always)
            && it.closeness == Closeness::Name
            && rank(it.policy) > rank(holder.policy)
    });
    Some(preemptor.map_or((*holder, Title::Holder), |it| (*it, Title::Preemptor)))
}

/// The policy that has claimed `object`.
pub fn claim_of(object: &Value) -> Option<Named> {
    Named::by(POLICY_MARKS, |key| object["metadata"]["annotations"][key].as_str())
}

/// Leaves the claim of `policy` on a template or a binding, and no other.
pub fn claim(object: &mut Value, policy: Option<&Policy>) {
    for marks in POLICY_MARKS {
        remove(object, "/metadata/labels", &[marks.id]);
        remove(
            object,
            "/metadata/annotations",
            &[marks.name, marks.namespace.unwrap_or(marks.name)],
        );
    }
    if let Some(policy) = policy {
        mark(object, POLICY_MARKS, &policy.named, &policy.id);
    }
}

/// Puts the marks of a policy or a binding on `object`.
pub fn mark(object: &mut Value, marks: [crate::names::Marks; 2], named: &Named, id: &str) {
    let marks = scoped(marks, &named.namespace);
    set_field(object, &["metadata", "labels", marks.id], id.into());
    set_field(object, &["metadata", "annotations", marks.name], named.name.as_str().into());
    if let Some(key) = marks.namespace {
        set_field(object, &["metadata", "annotations", key], named.namespace.as_str().into());
    }
}

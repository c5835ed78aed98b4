//! What ClusterTaintPolicies make of a member's taints.
//!
//! Conditions and taints stay JSON: a member writes its own, and others' taints are kept as they are.

use bothy_api::{
    cluster::{NOT_READY, UNREACHABLE},
    taint_policy::{MatchCondition, PolicyTaint, TaintPolicySpec},
};
use bothy_interpreter::text;
use serde_json::{Value, json};

use crate::{Member, select::mismatch};

/// The policies, as a whole.
#[derive(Clone, Copy)]
pub struct Tainter<'a> {
    /// Oldest first.
    pub policies: &'a [&'a TaintPolicySpec],
    /// Whether they may add NoExecute taints. They may always remove them.
    pub allows_no_execute: bool,
}

impl Tainter<'_> {
    /// What is to take the place of `present`. Asked again with that, it changes nothing.
    ///
    /// Only the net effect counts: a taint that one policy removes and a later one adds keeps its
    /// place and its `timeAdded`, from which tolerations are counted.
    pub fn taints(
        &self,
        member: &Member,
        conditions: &[Value],
        present: &[Value],
        now: &Value,
    ) -> Vec<Value> {
        // Each with whether it is on the member at this point.
        let mut all = Vec::from_iter(present.iter().map(|taint| (taint.clone(), true)));
        for policy in self.policies {
            if policy.target_clusters.as_ref().is_some_and(|it| mismatch(it, member).is_some()) {
                continue;
            }
            let adds = hold(&policy.add_on_conditions, conditions);
            let removes = hold(&policy.remove_on_conditions, conditions);
            for taint in policy.taints.iter().filter(|taint| why_untouched(taint).is_none()) {
                if removes {
                    all.iter_mut().filter(|(it, _)| is(it, taint)).for_each(|it| it.1 = false);
                } else if adds && (self.allows_no_execute || taint.effect != "NoExecute") {
                    add(&mut all, taint, now);
                }
            }
        }
        all.into_iter().filter_map(|(taint, is_on)| is_on.then_some(taint)).collect()
    }
}

fn add(all: &mut Vec<(Value, bool)>, taint: &PolicyTaint, now: &Value) {
    match all.iter_mut().find(|(it, _)| is(it, taint)) {
        Some((_, true)) => {}
        Some((old, is_on)) => {
            if text(&old["value"]) != taint.value {
                *old = dated(taint, &old["timeAdded"]);
            }
            *is_on = true;
        }
        None => all.push((dated(taint, now), true)),
    }
}

fn dated(taint: &PolicyTaint, time: &Value) -> Value {
    let mut taint = json!(taint);
    if !time.is_null() {
        taint["timeAdded"] = time.clone();
    }
    taint
}

fn is(taint: &Value, wanted: &PolicyTaint) -> bool {
    taint["key"] == wanted.key && taint["effect"] == wanted.effect
}

fn hold(tests: &[MatchCondition], conditions: &[Value]) -> bool {
    let holds = |test: &MatchCondition| {
        conditions.iter().find(|it| it["type"] == test.condition_type).is_some_and(|condition| {
            let is_listed = test.status_values.iter().any(|it| condition["status"] == *it);
            test.operator == if is_listed { "In" } else { "NotIn" }
        })
    };
    !tests.is_empty() && tests.iter().all(holds)
}

/// Why no policy adds or removes this taint, if none does.
fn why_untouched(taint: &PolicyTaint) -> Option<&'static str> {
    match taint.effect.as_str() {
        // The controller `cluster` would undo it, for ever.
        "NoSchedule" if [NOT_READY, UNREACHABLE].contains(&taint.key.as_str()) => {
            Some("it follows Ready, whatever a policy says")
        }
        "NoSchedule" | "NoExecute" => None,
        _ => Some("its effect is not NoSchedule or NoExecute"),
    }
}

/// What a policy asks for in vain. Karmada's CRD lets in more than ours.
pub fn unheeded(policy: &TaintPolicySpec, allows_no_execute: bool) -> Vec<String> {
    let taints = policy.taints.iter().filter_map(|taint| {
        let PolicyTaint { key, effect, .. } = taint;
        if let Some(why) = why_untouched(taint) {
            return Some(format!("The taint {key}:{effect} is neither added nor removed: {why}"));
        }
        let is_barred =
            effect == "NoExecute" && !allows_no_execute && !policy.add_on_conditions.is_empty();
        is_barred.then(|| {
            format!(
                "The taint {key}:{effect} is not added: bothy-manager needs \
                 --allow-no-execute-taint-policy"
            )
        })
    });
    let tests = policy.add_on_conditions.iter().chain(&policy.remove_on_conditions);
    let odd = tests.filter(|test| !["In", "NotIn"].contains(&test.operator.as_str())).map(|test| {
        let MatchCondition { condition_type, operator, .. } = test;
        format!("The test of {condition_type} never holds: {operator:?} is not In or NotIn")
    });
    taints.chain(odd).collect()
}

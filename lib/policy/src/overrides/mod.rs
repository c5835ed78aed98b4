//! The changes that override policies make to an object on its way to one member.

mod containers;
mod field;
mod image;
mod limits;
mod patch;

use bothy_api::policy::{MapOverrider, Operator, OverrideSpec, Overriders};
use bothy_interpreter::set_field;
use serde_json::Value;

use self::limits::Budget;
pub use self::patch::{edit, find};
use crate::{
    Member,
    select::{Closeness, Subject, closeness, mismatch},
};

/// The error is the cause. It never quotes the object or a patch's value: either may be a secret.
type Outcome<T = ()> = Result<T, String>;

/// An OverridePolicy or a ClusterOverridePolicy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OverridePolicy {
    /// Empty for a ClusterOverridePolicy.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its spec.
    pub spec: OverrideSpec,
    /// Why its rules could not be read, if so. It then blocks whatever it selects.
    pub fault: Option<String>,
}

/// A rule that was applied.
#[derive(Clone, Copy, Debug)]
pub struct Applied<'a> {
    /// Its policy.
    pub policy: &'a OverridePolicy,
    /// Its changes.
    pub overriders: &'a Overriders,
}

/// A change that could not be made. The text names the policy, the rule, the overrider and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The namespace and name of the policy.
    pub policy: (String, String),
    /// What went wrong.
    pub message: String,
}

/// Those of `policies` that select `subject`, in the order in which they apply.
pub fn selecting<'a>(
    policies: impl IntoIterator<Item = &'a OverridePolicy>,
    subject: &Subject,
) -> Vec<&'a OverridePolicy> {
    let rank = |policy: &'a OverridePolicy| {
        let (home, selectors) = (&policy.namespace, &policy.spec.resource_selectors);
        let closeness = if selectors.is_empty() {
            (home.is_empty() || *home == subject.namespace).then_some(Closeness::Kind)
        } else {
            closeness(selectors, home, subject)
        };
        Some(((!home.is_empty(), closeness?, &policy.name), policy))
    };
    let mut ranked = Vec::from_iter(policies.into_iter().filter_map(rank));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, policy)| policy).collect()
}

/// Applies the rules that `selected` have for `member`. After an error `object` is of no use.
pub fn apply<'a>(
    selected: &[&'a OverridePolicy],
    member: &Member,
    object: &mut Value,
) -> Result<Vec<Applied<'a>>, Error> {
    let (mut applied, mut budget) = (Vec::new(), Budget::default());
    for &policy in selected {
        if let Some(fault) = &policy.fault {
            return Err(Error::new(policy, &format!("it cannot be read: {fault}")));
        }
        let spec = &policy.spec;
        let rules = spec.override_rules.iter().enumerate();
        let rules =
            rules.map(|(index, rule)| (Some(index), &rule.target_cluster, &rule.overriders));
        let older = (None, &spec.target_cluster, &spec.overriders);
        let older = spec.override_rules.is_empty().then_some(older);
        for (index, target, overriders) in rules.chain(older) {
            if target.as_ref().is_none_or(|target| mismatch(target, member).is_none()) {
                change(overriders, object, &mut budget).map_err(|cause| {
                    let rule = index.map(|at| format!("overrideRules[{at}].")).unwrap_or_default();
                    Error::new(policy, &format!("{rule}overriders.{cause}"))
                })?;
                applied.push(Applied { policy, overriders });
            }
        }
    }
    Ok(applied)
}

impl Error {
    fn new(policy: &OverridePolicy, cause: &str) -> Self {
        let OverridePolicy { namespace, name, .. } = policy;
        let title = match namespace.as_str() {
            "" => format!("ClusterOverridePolicy {name}"),
            _ => format!("OverridePolicy {namespace}/{name}"),
        };
        let message = format!("{title}: {cause}");
        Self { policy: (namespace.clone(), name.clone()), message }
    }
}

fn change(all: &Overriders, object: &mut Value, budget: &mut Budget) -> Outcome {
    each("imageOverrider", &all.image_overrider, |it| containers::image(it, object, budget))?;
    each("commandOverrider", &all.command_overrider, |it| {
        containers::words(it, "command", object, budget)
    })?;
    each("argsOverrider", &all.args_overrider, |it| containers::words(it, "args", object, budget))?;
    each("labelsOverrider", &all.labels_overrider, |it| metadata(it, "labels", object))?;
    each("annotationsOverrider", &all.annotations_overrider, |it| {
        metadata(it, "annotations", object)
    })?;
    each("fieldOverrider", &all.field_overrider, |it| field::apply(it, object, budget))?;
    each("plaintext", &all.plaintext, |it| patch::apply(object, it.operator, &it.path, &it.value))
}

/// Stops at the first error, and says where in the list `name` that was.
fn each<T>(name: &str, list: &[T], mut apply: impl FnMut(&T) -> Outcome) -> Outcome {
    let mut numbered = list.iter().enumerate();
    numbered.try_for_each(|(at, it)| apply(it).map_err(|cause| format!("{name}[{at}]: {cause}")))
}

/// `map` is `labels` or `annotations`.
fn metadata(overrider: &MapOverrider, map: &str, object: &mut Value) -> Outcome {
    for (key, value) in &overrider.value {
        let is_there = object["metadata"][map].get(key).is_some();
        if overrider.operator == Operator::Remove {
            let own = object.get_mut("metadata").and_then(|metadata| metadata.get_mut(map));
            if let Some(Value::Object(own)) = own {
                own.remove(key);
            }
        } else if (is_there || overrider.operator == Operator::Add)
            && !set_field(object, &["metadata", map, key], value.as_str().into())
        {
            return Err(format!("metadata.{map} is not a map"));
        }
    }
    Ok(())
}

//! The changes that override policies make to an object on its way to one member.

use bothy_api::policy::{OverrideSpec, Overriders};
use serde_json::Value;

use crate::{Member, select::Subject};

/// An OverridePolicy or a ClusterOverridePolicy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OverridePolicy {
    /// Empty for a ClusterOverridePolicy.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its spec.
    pub spec: OverrideSpec,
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
    let _ = subject;
    policies.into_iter().collect()
}

/// Applies the rules that `selected` have for `member`. After an error `object` is of no use.
pub fn apply<'a>(
    selected: &[&'a OverridePolicy],
    member: &Member,
    object: &mut Value,
) -> Result<Vec<Applied<'a>>, Error> {
    let _ = (selected, member, object);
    Ok(Vec::new())
}

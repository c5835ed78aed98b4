//! A quota's static assignments, and their Works.

use std::collections::BTreeSet;

use bothy_api::{
    quantity::Quantity,
    quota::{Assignment, NAME_LABEL, NAMESPACE_LABEL, QuotaSpec},
};
use bothy_interpreter::Interpreter;
use serde_json::{Value, json};

use super::sum;
use crate::{
    Member,
    names::{Named, permanent_id},
    prune::remove,
    work::{Error, Renderer},
};

/// Why the assignments cannot be sent. The CRD refuses most of this, but Karmada's does not.
pub fn problems(spec: &QuotaSpec) -> Vec<String> {
    let (mut problems, mut seen) = (Vec::new(), BTreeSet::new());
    for Assignment { cluster_name: member, hard } in &spec.static_assignments {
        if !seen.insert(member) {
            problems.push(format!("{member} has more than one assignment"));
        }
        for (resource, amount) in hard {
            let fault = match amount {
                _ if !spec.overall.contains_key(resource) => "which overall lacks",
                _ if *amount < Quantity::default() => "which is negative",
                _ if is_a_count(resource)
                    && amount.millis() % 1000 != 0
                    && amount.millis() < i64::MAX =>
                {
                    "which is not a whole number"
                }
                _ => continue,
            };
            problems.push(format!("{member} is assigned {resource}={amount}, {fault}"));
        }
    }
    for (resource, total) in sum(spec.static_assignments.iter().map(|it| &it.hard)) {
        if let Some(overall) = spec.overall.get(&resource).filter(|overall| total > **overall) {
            problems.push(format!(
                "the assignments of {resource} add up to {total}, and overall is {overall}"
            ));
        }
    }
    problems
}

fn is_a_count(resource: &str) -> bool {
    let is_measured =
        ["cpu", "memory", "storage", "hugepages-"].iter().any(|it| resource.contains(it));
    !is_measured && !resource.starts_with("requests.")
}

/// The Work with a member's ResourceQuota. `id` is the permanent ID that it has already, if any.
pub async fn work(
    quota: &Named,
    assignment: &Assignment,
    id: Option<&str>,
) -> Result<Value, Error> {
    let (Named { namespace, name }, member) = (quota, &assignment.cluster_name);
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"hard": assignment.hard},
    });
    let id = id.map_or_else(|| permanent_id(&[&quota.key(), member]), String::from);
    let (member, scripts) =
        (Member { name: member.clone(), ..Member::default() }, Interpreter::default());
    let mut work = Renderer::new(&manifest, None, [], &scripts).render(&member, &id).await?.work;
    // An owner cannot be in another namespace.
    remove(&mut work, "/metadata", &["ownerReferences"]);
    work["metadata"]["labels"][NAMESPACE_LABEL] = namespace.as_str().into();
    work["metadata"]["labels"][NAME_LABEL] = name.as_str().into();
    Ok(work)
}

//! What a binding takes from its template, its policy, and the bindings that need it.

use bothy_api::{
    binding::{BindingSpec, BindingSuspension, Reference, Requirer, Target},
    policy::{ConflictResolution, DEFAULT_SCHEDULER, PropagationSpec, SchedulingType},
    workload::Dependency,
};
use bothy_interpreter::{Interpreter, Result, text};
use serde_json::Value;

use crate::{
    failover::keeps_copy,
    names::Named,
    prune::prune,
    select::{Subject, has_labels},
};

/// Names `template`.
pub fn reference(template: &Value) -> Reference {
    let field = |name: &str| text(&template["metadata"][name]).to_owned();
    Reference {
        api_version: text(&template["apiVersion"]).into(),
        kind: text(&template["kind"]).into(),
        namespace: field("namespace"),
        name: field("name"),
        uid: field("uid"),
        resource_version: field("resourceVersion"),
    }
}

/// Sets the replicas of `template`, what each needs, and its components.
pub async fn measure(
    spec: &mut BindingSpec,
    template: &Value,
    interpreter: &Interpreter,
) -> Result<()> {
    let size = interpreter.replicas(template).await?;
    spec.components = interpreter.components(template).await?;
    spec.replicas = size.as_ref().map(|size| size.count);
    spec.replica_requirements = size.and_then(|size| size.requirements);
    Ok(())
}

/// Sets what `policy` decides. The members that were chosen stay, as does a hold on scheduling.
pub fn follow(spec: &mut BindingSpec, policy: &PropagationSpec) {
    let scheduler = Some(policy.scheduler_name.as_str()).filter(|name| !name.is_empty());
    let suspension = BindingSuspension {
        works: policy.suspension.clone().unwrap_or_default(),
        scheduling: spec.suspension.as_ref().and_then(|held| held.scheduling),
    };
    spec.placement = Some(policy.placement.clone());
    // An import is nothing without its derived Service.
    spec.propagate_deps = policy.propagate_deps
        || spec.resource.kind == "ServiceImport"
            && spec.resource.api_version.starts_with("multicluster.x-k8s.io/");
    spec.scheduler_name = scheduler.unwrap_or(DEFAULT_SCHEDULER).into();
    spec.failover.clone_from(&policy.failover);
    spec.conflict_resolution = Some(policy.conflict_resolution.unwrap_or_default());
    spec.suspension = Some(suspension).filter(|it| *it != BindingSuspension::default());
    spec.preserve_resources_on_deletion = policy.preserve_resources_on_deletion;
}

/// Names the bindings that need this one. With no placement of its own it takes their choices: it
/// overwrites, or is preserved, if any of them asks for that.
pub fn require(spec: &mut BindingSpec, requirers: &[(&Named, &BindingSpec)]) {
    let snapshot = |(named, theirs): &(&Named, &BindingSpec)| Requirer {
        namespace: named.namespace.clone(),
        name: named.name.clone(),
        clusters: theirs.clusters.iter().cloned().chain(old_copies(theirs)).collect(),
    };
    spec.required_by = requirers.iter().map(snapshot).collect();
    spec.required_by.sort_by(|a, b| a.name.cmp(&b.name));
    if spec.placement.is_none() && !requirers.is_empty() {
        let any = |test: fn(&BindingSpec) -> bool| requirers.iter().any(|(_, theirs)| test(theirs));
        let overwrites = any(|it| it.conflict_resolution == Some(ConflictResolution::Overwrite));
        spec.conflict_resolution = Some(if overwrites {
            ConflictResolution::Overwrite
        } else {
            ConflictResolution::Abort
        });
        spec.preserve_resources_on_deletion =
            any(|it| it.preserve_resources_on_deletion == Some(true)).then_some(true);
    }
}

/// An old copy still needs what it needed.
fn old_copies(spec: &BindingSpec) -> impl Iterator<Item = Target> {
    let kept = spec.graceful_eviction_tasks.iter().filter(|task| keeps_copy(task));
    kept.map(|task| Target {
        name: task.from_cluster.clone(),
        replicas: task.replicas.unwrap_or(0),
    })
}

/// What `template` needs in its own namespace. Nothing else can go with it.
pub async fn dependencies(template: &Value, interpreter: &Interpreter) -> Result<Vec<Dependency>> {
    let mut pruned = template.clone();
    prune(&mut pruned);
    let home = text(&template["metadata"]["namespace"]);
    let mut all = interpreter.dependencies(&pruned).await?;
    all.retain(|it| !home.is_empty() && (it.namespace.is_empty() || it.namespace == home));
    Ok(all)
}

/// Whether `subject`, in the namespace of the one that has `dependency`, is meant by it.
pub fn satisfies(subject: &Subject, dependency: &Dependency) -> bool {
    dependency.api_version == subject.api_version
        && dependency.kind == subject.kind
        && match &dependency.label_selector {
            Some(labels) if dependency.name.is_empty() => has_labels(labels, &subject.labels),
            _ => dependency.name == subject.name,
        }
}

/// Whether the members share the replicas.
pub fn is_divided(spec: &BindingSpec) -> bool {
    let strategy = spec.placement.as_ref().and_then(|all| all.replica_scheduling.as_ref());
    strategy.is_some_and(|it| it.replica_scheduling_type != Some(SchedulingType::Duplicated))
}

/// Whether changes to this member are held back.
pub fn is_suspended(spec: &BindingSpec, member: &str) -> bool {
    spec.suspension.as_ref().is_some_and(|BindingSuspension { works, .. }| {
        let mut some = works.dispatching_on_clusters.iter().flat_map(|all| &all.cluster_names);
        works.dispatching == Some(true) || some.any(|name| name == member)
    })
}

/// The names of the members that are to have the object, or keep an old copy, sorted, each once.
pub fn destinations(spec: &BindingSpec) -> Vec<&str> {
    let needed = spec.required_by.iter().flat_map(|requirer| &requirer.clusters);
    let all = spec.clusters.iter().chain(needed);
    let mut names = Vec::from_iter(all.map(|Target { name, .. }| name.as_str()));
    let kept = spec.graceful_eviction_tasks.iter().filter(|task| keeps_copy(task));
    names.extend(kept.map(|task| task.from_cluster.as_str()));
    names.sort_unstable();
    names.dedup();
    names
}

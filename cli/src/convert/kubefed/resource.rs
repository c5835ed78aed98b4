//! One Federated resource as a template and its policies.

use std::collections::BTreeSet;

use bothy_api::names::label::RETAIN_REPLICAS;
use bothy_interpreter::set_field;
use bothy_policy::names::{self, REPLICA_LIMITS, SKIP_AUTO_PROPAGATION};
use serde_json::{Value, json};

use super::{
    copies::Copies,
    division::Division,
    input::{Resource, Settings},
    lifecycle, overrides,
    placement::{Clusters, Nowhere, Placed, nowhere},
    shape::{self, is_blank},
};
use crate::{convert::notes::About, objects::Id};

/// What a policy's CRD takes in `overrideRules`.
const MOST_RULES: usize = 512;

pub struct Converted {
    pub template: Value,
    pub overrides: Vec<Value>,
    /// With the clusters that it selects. None if there are none.
    pub policy: Option<(Value, Clusters)>,
}

pub fn convert(
    resource: &Resource,
    placed: Placed,
    division: Option<&Division>,
    settings: &Settings,
    notes: &mut About,
) -> Converted {
    let mut copies = Copies::of(resource, division.map(|it| it.total), notes);
    let complete = complete(&mut copies, notes);
    let mut template = copies.common.clone();
    if division.is_none() {
        keep_when_empty(&mut template, notes);
    }
    if is_blank(&template["metadata"]["labels"]) {
        shape::take(&mut template["metadata"], "labels");
    }
    let retains = retains_replicas(resource, division, notes);
    let rules = overrides::rules(&template, &copies, retains);
    if retains {
        set_field(&mut template, &["metadata", "labels", RETAIN_REPLICAS], "true".into());
    }
    if resource.target.is_namespace() {
        set_field(&mut template, &["metadata", "labels", SKIP_AUTO_PROPAGATION], "true".into());
    }
    lifecycle::carry_delete_options(resource, &mut template, notes);
    lifecycle::tell_of_the_rest(&resource.metadata, notes);

    let id = Id::of(&template);
    let overrides = override_policies(&id, &rules);
    let clusters = match narrow(placed, complete, copies) {
        Ok(clusters) => clusters,
        Err(Nowhere { field, why }) => {
            notes.say(field, format_args!("no propagation policy: {why}"));
            return Converted { template, overrides, policy: None };
        }
    };
    let mut policy = policy(&id, ["PropagationPolicy", "ClusterPropagationPolicy"], &name(&id, 0));
    if let Some(division) = division {
        policy["metadata"]["annotations"][REPLICA_LIMITS] = division.limits().into();
    }
    let spec = &mut policy["spec"];
    spec["placement"]["clusterAffinity"] = clusters.affinity();
    spec["placement"]["replicaScheduling"] =
        division.map_or(json!({"replicaSchedulingType": "Duplicated"}), Division::scheduling);
    spec["conflictResolution"] =
        if settings.refuses_adoption { "Abort" } else { "Overwrite" }.into();
    if !overrides.is_empty() {
        spec["dependentOverrides"] =
            overrides.iter().map(|it| it["metadata"]["name"].clone()).collect();
    }
    if lifecycle::is_orphaned(resource, notes) {
        spec["preserveResourcesOnDeletion"] = true.into();
    }
    Converted { template, overrides, policy: Some((policy, clusters)) }
}

fn override_policies(id: &Id, rules: &[Value]) -> Vec<Value> {
    let parts = rules.chunks(MOST_RULES);
    // They apply in the order of their names.
    let names = BTreeSet::from_iter((0..parts.len()).map(|part| name(id, part)));
    let with_rules = |(name, rules): (&String, &[Value])| {
        let mut policy = policy(id, ["OverridePolicy", "ClusterOverridePolicy"], name);
        policy["spec"]["overrideRules"] = rules.into();
        policy
    };
    names.iter().zip(parts).map(with_rules).collect()
}

/// That which `bothy apply` gives to a policy for `id`. A further `part` gets another suffix.
fn name(id: &Id, part: usize) -> String {
    let kind = if part == 0 { id.kind.clone() } else { format!("{} {part}", id.kind) };
    names::policy(&id.api_version, &kind, &id.namespace, &id.name)
}

/// A policy that selects `id`, of the first of `kinds` if that has a namespace.
fn policy(id: &Id, kinds: [&str; 2], called: &str) -> Value {
    let Id { api_version, kind, namespace, name } = id;
    let own = names::scoped(kinds, namespace);
    let mut policy = Id::new("policy.karmada.io/v1alpha1", own, namespace, called).object();
    policy["spec"]["resourceSelectors"] =
        json!([{"apiVersion": api_version, "kind": kind, "name": name}]);
    policy
}

/// Leaves out the clusters for which KubeFed cannot make the object.
fn narrow(placed: Placed, complete: Clusters, copies: Copies) -> Placed {
    let clusters = placed?;
    copies.fault.map_or(Ok(()), Err)?;
    let failed = copies.failed.into_iter().filter(|name| clusters.may_have(name));
    let sound = Clusters::all_but(Vec::from_iter(failed));
    match clusters.and(&sound).and_then(|clusters| clusters.and(&complete)) {
        Some(clusters) => Ok(clusters),
        None => nowhere("spec.overrides", "they leave none of its clusters a sound object"),
    }
}

/// The control plane refuses a template that is valid only after overrides, so one cluster's copy
/// takes its place. Returns the clusters that can have the object.
fn complete(copies: &mut Copies, notes: &mut About) -> Clusters {
    let Some(lack) = shape::missing(&copies.common) else { return Clusters::default() };
    let whole = || copies.own.iter().filter(|(_, copy)| shape::missing(&copy.object).is_none());
    let clusters = Clusters::named(whole().map(|(name, _)| name.clone()));
    let Some((clusters, (name, first))) = clusters.zip(whole().next()) else {
        notes
            .say("spec.template", format_args!("it lacks {lack}, so an API server will refuse it"));
        return Clusters::default();
    };
    notes.say(
        "spec.template",
        format_args!(
            "it lacks {lack}, so the template is what {name} gets, and it goes only to clusters \
             whose overrides fill that in"
        ),
    );
    let mut common = first.object.clone();
    for field in ["apiVersion", "metadata"] {
        common[field] = copies.common[field].clone();
    }
    copies.common = common;
    // Edits of the old template, such as one that appends, would now be made twice.
    let is_repeatable = |path: &str| !path.ends_with(|c: char| c == '-' || c.is_ascii_digit());
    for copy in copies.own.values_mut() {
        copy.edits.retain(|edit| is_repeatable(&edit.path));
    }
    clusters
}

/// A workload of no replicas is placed nowhere, whatever its overrides make of it.
fn keep_when_empty(template: &mut Value, notes: &mut About) {
    let field = match shape::kind_of(template).as_str() {
        "apps/v1 Deployment" | "apps/v1 ReplicaSet" | "apps/v1 StatefulSet" => "replicas",
        "batch/v1 Job" => "parallelism",
        _ => return,
    };
    if template["spec"][field] == 0 {
        set_field(template, &["spec", field], 1.into());
        let why = "a template with 0 may be sent nowhere, so it has 1, and an override for all \
                   clusters sets 0";
        notes.say(format_args!("spec.template.spec.{field}"), why);
    }
}

fn retains_replicas(resource: &Resource, division: Option<&Division>, notes: &mut About) -> bool {
    if resource.spec.retain_replicas != Some(true) {
        return false;
    }
    if division.is_some() {
        let why = "left out: in KubeFed too, the ReplicaSchedulingPreference sets the replicas";
        notes.say("spec.retainReplicas", why);
    } else if resource.target.kind != "Deployment" {
        notes.say("spec.retainReplicas", "karmada-agent retains them only for a Deployment");
    }
    division.is_none()
}

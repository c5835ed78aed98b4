//! `bothy convert kubefed`.
//!
//! It works out what KubeFed would put in each cluster ([`reach`], [`copies`]), and then writes the
//! template and policies that lead to the same ([`resource`], [`overrides`]).

mod copies;
mod defaults;
mod division;
mod input;
mod lifecycle;
mod overrides;
mod patch;
mod placement;
mod reach;
mod resource;
mod shape;
mod spec;
mod template;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bothy_policy::{
    names::{self, SKIP_AUTO_PROPAGATION},
    select::Subject,
};
use clap::Args;
use serde_json::{Value, json};

use self::{
    input::{Input, Resource},
    reach::Reach,
    resource::Converted,
};
use super::notes::{About, Notes};
use crate::{
    objects::{Id, flags::member_name},
    workloads::{
        files::Files,
        flags::{self, Skipped},
        kinds::is_definition,
    },
};

/// KubeFed never sends these Namespaces themselves, nor its own.
const SYSTEM_NAMESPACES: [&str; 3] = ["default", "kube-public", "kube-system"];

#[derive(Args)]
#[command(mut_arg("filename", |flag| flag.required(true)))]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_parser = flags::namespace)]
    namespace: String,
    /// Take a FederatedNamespace that is not in the input to select every cluster, rather than none
    #[arg(long)]
    assume_federated_namespaces: bool,
    #[command(flatten)]
    skipped: Skipped,
}

/// The order in which objects are applied. Policies precede templates, so the first Work is right.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Stage {
    Clusters,
    WideOverrides,
    Namespaces,
    Definitions,
    Overrides,
    Policies,
    Templates,
}

impl Options {
    pub fn convert(&self, notes: &mut Notes) -> Result<Vec<Value>> {
        let scope = self.skipped.scope()?;
        let input = Input::sort(self.files.read()?, &self.namespace, notes)?;
        let mut reach = Reach::new(&input, self.assume_federated_namespaces);
        let mut output = clusters(&input, notes);
        let mut bindings = BTreeMap::new();
        for resource in &input.resources {
            let notes = &mut notes.about(&resource.id);
            if is_unsent_namespace(resource, &input, notes) {
                continue;
            }
            let (preference, division) = reach.division(resource, notes).unzip();
            let placed = reach.placement(resource, division.as_ref(), notes);
            let Converted { template, overrides, policy } =
                resource::convert(resource, placed, division.as_ref(), &input.settings, notes);
            let subject = Subject::of(&template);
            let binding = (subject.namespace.clone(), names::binding(&subject.kind, &subject.name));
            if let Some(first) = bindings.get(&binding) {
                notes.give_up("metadata.name", format_args!("{first} would have the same binding"));
                continue;
            }
            bindings.insert(binding, format!("{} of {}", resource.id, resource.id.api_version));
            if let Some((policy, clusters)) = policy {
                if let Some(why) = scope.bars(&subject) {
                    notes.say("metadata", format_args!("the manager will not send it: {why}"));
                }
                if clusters.uses_labels() && input.clusters.is_empty() {
                    let why = "no KubeFedCluster is in the input, so give the Clusters their labels first";
                    notes.say("spec.placement", why);
                }
                if let Some((id, division)) = preference.zip(division) {
                    division.check(&clusters, &input.clusters, &mut notes.other(id));
                }
                output.push((Stage::Policies, policy));
            }
            let is_wide = subject.namespace.is_empty();
            let stage = if is_wide { Stage::WideOverrides } else { Stage::Overrides };
            output.extend(overrides.into_iter().map(|policy| (stage, policy)));
            let stage = match resource.target.is_namespace() {
                true => Stage::Namespaces,
                false if is_definition(&template) => Stage::Definitions,
                false => Stage::Templates,
            };
            output.push((stage, template));
        }
        for (id, why) in reach.idle_preferences() {
            notes.about(id).say("spec.targetKind", format_args!("left out: {why}"));
        }
        output.extend(self.other_namespaces(&input, &output, notes));
        output.sort_by_key(|(stage, _)| *stage);
        Ok(output.into_iter().map(|(_, object)| object).collect())
    }

    /// The Namespaces that no FederatedNamespace gave, and that are to stay at the control plane.
    fn other_namespaces(
        &self,
        input: &Input,
        output: &[(Stage, Value)],
        notes: &mut Notes,
    ) -> Vec<(Stage, Value)> {
        let ids = || output.iter().map(|(stage, object)| (*stage, Id::of(object)));
        let made =
            BTreeSet::from_iter(ids().filter(|it| it.0 == Stage::Namespaces).map(|it| it.1.name));
        let mut needed = BTreeSet::from_iter(ids().map(|(_, id)| id.namespace));
        needed.retain(|name| !name.is_empty() && !SYSTEM_NAMESPACES.contains(&name.as_str()));
        for (name, plain) in &input.namespaces {
            let mut notes = notes.about(format_args!("Namespace {name}"));
            if !made.contains(name) && (!needed.contains(name) || self.assume_federated_namespaces)
            {
                notes.say("kind", "left out: it is not Federated, so KubeFed does not send it");
                continue;
            }
            lifecycle::tell_of_the_rest(&plain["metadata"], &mut notes);
        }
        // One that is taken to be federated is converted in another run, and must not be overwritten.
        needed.retain(|name| !made.contains(name) && !self.assume_federated_namespaces);
        let namespace = |name: String| {
            let mut object = Id::new("v1", "Namespace", "", &name).object();
            object["metadata"]["labels"] = json!({SKIP_AUTO_PROPAGATION: "true"});
            (Stage::Namespaces, object)
        };
        needed.into_iter().map(namespace).collect()
    }
}

fn is_unsent_namespace(resource: &Resource, input: &Input, notes: &mut About) -> bool {
    let Id { name, namespace, .. } = &resource.id;
    let is_system =
        SYSTEM_NAMESPACES.contains(&name.as_str()) || input.settings.home.as_ref() == Some(name);
    let why = match resource.target.is_namespace() {
        true if name != namespace => {
            "left out: KubeFed ignores one that is not named as its namespace"
        }
        true if is_system => {
            "only its placement is used: KubeFed does not send this Namespace itself"
        }
        _ => return false,
    };
    notes.say("metadata.name", why);
    true
}

/// A Cluster for each KubeFedCluster, so that selectors find the same labels.
fn clusters(input: &Input, notes: &mut Notes) -> Vec<(Stage, Value)> {
    let mut all = Vec::new();
    for (name, labels) in &input.clusters {
        if let Err(why) = member_name(name) {
            let why = format!("{why}. Rename the cluster throughout the input");
            notes.about(format_args!("KubeFedCluster {name}")).give_up("metadata.name", why);
            continue;
        }
        let mut cluster = Id::new("cluster.karmada.io/v1alpha1", "Cluster", "", name).object();
        if !labels.is_empty() {
            cluster["metadata"]["labels"] = json!(labels);
        }
        cluster["spec"] = json!({"syncMode": "Pull"});
        all.push((Stage::Clusters, cluster));
    }
    all
}

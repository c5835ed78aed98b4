//! The input, sorted by what each object is to KubeFed.

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::{Context, Result, bail, ensure};
use bothy_policy::select::{Labels, strings};
use serde_json::Value;

use super::{
    spec::{self, Config, Federated, Preference, Scope, Switch},
    types::{Target, Types},
};
use crate::{
    convert::notes::Notes,
    objects::{Id, is_leaving, text},
    workloads::{
        files::Document,
        kinds::{group, is_definition},
    },
};

const CORE: &str = "core.kubefed.io";

/// A Federated resource.
pub struct Resource {
    /// Its namespace is empty if its target has none, but for a FederatedNamespace.
    pub id: Id,
    pub metadata: Value,
    pub spec: Federated,
    pub target: Target,
}

/// What the KubeFedConfig says, or else KubeFed's defaults.
#[derive(Default)]
pub struct Settings {
    /// KubeFed's own namespace, if there is a config.
    pub home: Option<String>,
    pub is_namespaced: bool,
    pub refuses_adoption: bool,
    pub is_sync_off: bool,
    pub is_scheduler_off: bool,
}

#[derive(Default)]
pub struct Input {
    pub settings: Settings,
    pub resources: Vec<Resource>,
    pub preferences: Vec<(Id, Preference)>,
    pub clusters: BTreeMap<String, Labels>,
    /// The plain Namespaces, by name.
    pub namespaces: BTreeMap<String, Value>,
}

impl Input {
    /// `namespace` is that of objects which name none.
    pub fn sort(documents: Vec<Document>, namespace: &str, notes: &mut Notes) -> Result<Self> {
        let documents = distinct(documents)?;
        let mut types = Types::default();
        for Document { object, place } in &documents {
            if is_type_config(object) {
                types.configure(object).with_context(|| place.clone())?;
            } else if is_definition(object) {
                types.define(object);
            } else if object["kind"] == "FederatedCustomResourceDefinition" {
                types.define(&object["spec"]["template"]);
            }
        }
        let mut input = Self::default();
        for Document { object, place } in documents {
            input.add(object, &types, namespace, notes).context(place)?;
        }
        Ok(input)
    }

    fn add(&mut self, object: Value, types: &Types, home: &str, notes: &mut Notes) -> Result<()> {
        let given = Id::of(&object);
        let namespace = if given.namespace.is_empty() { home } else { &given.namespace };
        let id = Id { namespace: namespace.into(), ..given.clone() };
        let mut notes = notes.about(&given);
        match (group(&id.api_version), id.kind.as_str()) {
            _ if is_type_config(&object) => {}
            _ if is_leaving(&object) => {
                notes.say("metadata.deletionTimestamp", "left out: it is being deleted");
            }
            (CORE, "KubeFedConfig") => {
                ensure!(self.settings.home.is_none(), "there is another KubeFedConfig");
                self.settings = Settings::of(&spec::read(&object)?, namespace);
                notes.say("spec", self.settings.describe());
            }
            (CORE, "KubeFedCluster") => {
                let labels = strings(&object["metadata"]["labels"]);
                let earlier = self.clusters.insert(id.name, labels);
                ensure!(earlier.is_none(), "another KubeFedCluster has that name");
                let why = "only its name and labels are carried over: the member pulls its work, \
                           so it needs `bothy register`";
                notes.say("spec", why);
            }
            ("scheduling.kubefed.io", "ReplicaSchedulingPreference") => {
                let preference: Preference = spec::read(&object)?;
                let fits = i32::try_from(preference.total_replicas).is_ok();
                ensure!(fits, "spec.totalReplicas: expected at most {}", i32::MAX);
                let is_new = self.preferences.iter().all(|(known, _)| !known.is(&id));
                ensure!(is_new, "it is given twice");
                self.preferences.push((id, preference));
            }
            ("", "Namespace") => drop(self.namespaces.insert(id.name, object)),
            _ if types.is_federated(&object) => {
                let spec = spec::read(&object)?;
                let Some(target) = types.target(&object, &mut notes) else {
                    let why = "nothing says which kind it stands for. Add its FederatedTypeConfig";
                    notes.give_up("kind", why);
                    return Ok(());
                };
                let namespace = match target.is_namespaced {
                    true => id.namespace,
                    false if !target.is_namespace() => String::new(),
                    false if given.namespace.is_empty() => id.name,
                    false => id.namespace,
                };
                let (id, metadata) = (Id { namespace, ..given }, object["metadata"].clone());
                self.resources.push(Resource { id, metadata, spec, target });
            }
            (CORE, "PropagatedVersion" | "ClusterPropagatedVersion" | "FederatedServiceStatus") => {
                notes.say("kind", "left out: it is KubeFed's own record");
            }
            (group, _) if group.ends_with(".kubefed.io") => {
                notes.give_up("kind", "Bothy has nothing like it");
            }
            _ => notes.say("kind", "left out: it is not Federated, so KubeFed does not send it"),
        }
        Ok(())
    }
}

impl Settings {
    fn of(config: &Config, home: &str) -> Self {
        let is_off = |name: &str| {
            let mut gates = config.feature_gates.iter().flatten();
            gates.any(|gate| gate.name == name && gate.configuration == Switch::Disabled)
        };
        let adoption = config.sync_controller.as_ref().and_then(|it| it.adopt_resources);
        Self {
            home: Some(home.into()),
            is_namespaced: config.scope == Some(Scope::Namespaced),
            refuses_adoption: adoption == Some(Switch::Disabled),
            is_sync_off: is_off("PushReconciler"),
            is_scheduler_off: is_off("SchedulerPreferences"),
        }
    }

    fn describe(&self) -> String {
        let used = "only scope, featureGates and syncController.adoptResources bear on the output";
        let adoption = ". Adoption is off, so an object that KubeFed made is taken over only once \
                        it has the label karmada.io/managed=true";
        format!("{used}{}", if self.refuses_adoption { adoption } else { "" })
    }
}

fn is_type_config(object: &Value) -> bool {
    group(text(&object["apiVersion"])) == CORE && object["kind"] == "FederatedTypeConfig"
}

/// In an order that does not depend on the files. An exact repeat counts once.
fn distinct(documents: Vec<Document>) -> Result<Vec<Document>> {
    let mut all = BTreeMap::new();
    for document in documents {
        let Id { api_version, kind, namespace, name } = Id::of(&document.object);
        match all.entry([namespace, kind, name, group(&api_version).into()]) {
            Entry::Vacant(entry) => drop(entry.insert(document)),
            Entry::Occupied(first) if first.get().object == document.object => {}
            Entry::Occupied(first) => {
                bail!("{}: it is given twice, first in {}", document.place, first.get().place)
            }
        }
    }
    Ok(all.into_values().collect())
}

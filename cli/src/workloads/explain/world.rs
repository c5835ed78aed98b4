//! All that the manager would know: what the control plane has, with the files laid over it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use bothy_api::cluster::Cluster;
use bothy_interpreter::{Interpreter, Sources, files::read_directory};
use bothy_policy::{
    Member,
    matching::Policy,
    names::{self, Named, POLICY_MARKS},
    overrides::OverridePolicy,
    select::{Labels, strings},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{answer::UNASSIGNED, template::Template};
use crate::{
    connect::{Api, code, unless},
    objects::{Id, is_leaving, name, text},
    output::{harmless, note},
    workloads::{
        files::{Manifest, Own, without_nulls},
        kinds::Kind,
        trial::trial,
    },
};

#[derive(Default)]
pub struct World {
    /// By name.
    pub members: Vec<Member>,
    pub policies: Vec<Policy>,
    /// The annotations of each.
    pub annotations: BTreeMap<Named, Labels>,
    /// The policies that the files add or change.
    pub edited: BTreeSet<Named>,
    pub overrides: Vec<OverridePolicy>,
    pub interpreter: Interpreter,
    /// Those in the templates' namespaces, and the cluster-wide ones if a template is.
    pub bindings: BTreeMap<Named, Value>,
}

pub fn named(object: &Value) -> Named {
    Named { namespace: text(&object["metadata"]["namespace"]).into(), name: name(object).into() }
}

pub fn typed<T: DeserializeOwned + Default>(object: &Value, field: &str) -> Result<T> {
    let read = Option::<T>::deserialize(without_nulls(&object[field]));
    Ok(read
        .with_context(|| format!("cannot read the {field} of {}", Id::of(object)))?
        .unwrap_or_default())
}

fn whole<T: DeserializeOwned>(object: &Value) -> Result<T> {
    T::deserialize(without_nulls(object)).with_context(|| format!("cannot read {}", Id::of(object)))
}

impl World {
    pub async fn load(
        api: Option<&Api>,
        files: &[Manifest],
        templates: &[Template],
        directory: Option<&Path>,
    ) -> Result<Self> {
        let namespaces =
            BTreeSet::from_iter(templates.iter().map(|it| named(&it.object).namespace));
        let (mut world, mut sources) = (Self::default(), Sources::default());
        for (own, api_version, kind) in Own::ALL {
            let kind = Kind::guess(api_version, kind);
            let mut all = BTreeMap::new();
            let homes = namespaces.iter().map(String::as_str).filter(|it| !it.is_empty());
            for home in if kind.is_namespaced { homes.collect() } else { vec![""] } {
                list(api, &kind, home, &mut all).await?;
            }
            for file in files.iter().filter(|it| it.kind.has(api_version, &kind.kind)) {
                let live = all.remove(&named(&file.object));
                let object = laid_over(api, file, live.as_ref()).await?;
                if own == Own::Propagation && live.is_none_or(|it| it["spec"] != object["spec"]) {
                    world.edited.insert(named(&object));
                }
                all.insert(named(&object), object);
            }
            for object in all.into_values().filter(|it| own == Own::Cluster || !is_leaving(it)) {
                world.add(own, &object, &mut sources)?;
            }
        }
        for namespace in &namespaces {
            let kind = names::scoped(["ResourceBinding", "ClusterResourceBinding"], namespace);
            let kind = Kind::guess("work.karmada.io/v1alpha2", kind);
            list(api, &kind, namespace, &mut world.bindings).await?;
        }
        world.assume_apis(files, templates);
        world.interpreter = interpreter(api, sources, directory).await?;
        Ok(world)
    }

    fn add(&mut self, own: Own, object: &Value, sources: &mut Sources) -> Result<()> {
        let (named, metadata) = (named(object), &object["metadata"]);
        match own {
            Own::Propagation => {
                let label = &metadata["labels"][names::scoped(POLICY_MARKS, &named.namespace).id];
                let id = label.as_str().or(metadata["uid"].as_str()).unwrap_or(UNASSIGNED).into();
                self.annotations.insert(named.clone(), strings(&metadata["annotations"]));
                self.policies.push(Policy { named, id, spec: typed(object, "spec")? });
            }
            Own::Override => {
                let Named { namespace, name } = named;
                self.overrides.push(OverridePolicy {
                    fault: None,
                    namespace,
                    name,
                    spec: typed(object, "spec")?,
                });
            }
            Own::Cluster => self.members.push(whole::<Cluster>(object)?.into()),
            Own::Customization => sources.customizations.push(whole(object)?),
            Own::Webhooks => sources.webhooks.push(whole(object)?),
        }
        Ok(())
    }

    /// A Cluster that is only in a file has reported no API, and so would get nothing.
    fn assume_apis(&mut self, files: &[Manifest], templates: &[Template]) {
        let clusters = files.iter().filter(|it| Own::of(&it.object) == Some(Own::Cluster));
        let clusters = BTreeSet::from_iter(clusters.map(|it| name(&it.object)));
        let mut silent = Vec::new();
        for member in self.members.iter_mut().filter(|it| clusters.contains(it.name.as_str())) {
            if member.apis.trim().is_empty() {
                let kinds = templates.iter().map(|it| &it.kind);
                member.apis.extend(kinds.map(|it| format!("{} {}\n", it.api_version, it.kind)));
                silent.push(member.name.as_str());
            }
        }
        if !silent.is_empty() {
            let silent = crate::objects::some(silent);
            note(&harmless(&format!(
                "With no status.apiEnablements, taken to serve every kind: {silent}"
            )));
        }
    }
}

async fn list(
    api: Option<&Api>,
    kind: &Kind,
    namespace: &str,
    all: &mut BTreeMap<Named, Value>,
) -> Result<()> {
    let Some(api) = api else { return Ok(()) };
    let keep = |mut item: Value| {
        bothy_policy::prune::remove(&mut item, "/metadata", &["managedFields"]);
        all.insert(named(&item), kind.label(item));
    };
    api.scan(&kind.collection(namespace), keep).await
}

/// A file's object in place of the live one.
async fn laid_over(api: Option<&Api>, file: &Manifest, live: Option<&Value>) -> Result<Value> {
    if Own::of(&file.object) == Some(Own::Cluster) {
        // Most of a Cluster is what its agent and the manager wrote.
        let mut cluster = live.unwrap_or(&file.object).clone();
        let spec = file.object["spec"].as_object().into_iter().flatten();
        spec.for_each(|(key, value)| cluster["spec"][key] = value.clone());
        for path in [&["metadata", "labels"][..], &["status"]] {
            let given = path.iter().fold(&file.object, |value, key| &value[key]);
            if !given.is_null() {
                bothy_interpreter::set_field(&mut cluster, path, given.clone());
            }
        }
        return Ok(cluster);
    }
    Ok(as_stored(api, file, live).await?.0)
}

/// What the server would store for a file's object, and whether the server has said so.
pub async fn as_stored(
    api: Option<&Api>,
    file: &Manifest,
    live: Option<&Value>,
) -> Result<(Value, bool)> {
    let tried = match api {
        Some(api) => match trial(api, &file.kind, &file.object, live).await {
            // To read is enough. And the server knows nothing of a definition in the files.
            Err(error) if file.is_defined_here || matches!(code(&error), Some(403 | 404)) => None,
            other => other.with_context(|| file.place.clone())?,
        },
        None => None,
    };
    let is_tried = tried.is_some();
    let mut object = tried.unwrap_or_else(|| file.object.clone());
    match live {
        Some(live) => object["metadata"]["uid"] = live["metadata"]["uid"].clone(),
        // That of a dry run is not the one that it will get.
        None => bothy_policy::prune::remove(&mut object, "/metadata", &["uid"]),
    }
    Ok((object, is_tried))
}

async fn interpreter(
    api: Option<&Api>,
    mut sources: Sources,
    directory: Option<&Path>,
) -> Result<Interpreter> {
    if let Some(directory) = directory {
        let found = read_directory(directory).context("--interpreter-dir")?;
        ensure!(found.problems.is_empty(), "{}", found.problems.join("\n"));
        sources.directory = found.customizations;
    }
    if let Some(api) = api {
        for (namespace, name) in sources.service_references() {
            let path = Kind::guess("v1", "Service").path(&namespace, &name);
            sources.services.extend(unless(&[403], api.get(&path).await)?.flatten());
        }
    }
    let interpreter = Interpreter::new(&sources);
    interpreter.problems().iter().for_each(|it| note(&harmless(&format!("warning: {it}"))));
    Ok(interpreter)
}

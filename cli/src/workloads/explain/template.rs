//! The objects that are explained, as the control plane has them or would store them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use bothy_policy::{
    matching::{Policy, claim_of},
    names::Named,
    prune::forget_managers,
};
use serde_json::Value;

use super::{answer::UNASSIGNED, world::as_stored};
use crate::{
    connect::Api,
    objects::{Id, items, name, text},
    workloads::{
        files::{Manifest, Own},
        kinds::{Discovery, Kind},
        trial::substance,
    },
};

pub struct Template {
    pub object: Value,
    pub kind: Kind,
    /// The same at the other versions that policies name.
    pub others: Vec<Value>,
    pub file: Option<String>,
    pub claim: Option<Named>,
    /// Whether a file makes it, or changes it.
    pub is_edited: bool,
    /// Whether it was asked about. The files' other objects still count as its surroundings.
    pub is_shown: bool,
    pub notes: Vec<String>,
}

impl Template {
    fn live(mut object: Value, kind: Kind) -> Self {
        forget_managers(&mut object);
        let (claim, others, notes) = (claim_of(&object), Vec::new(), Vec::new());
        Self { object, kind, others, file: None, claim, is_edited: false, is_shown: true, notes }
    }

    async fn of_file(api: Option<&Api>, file: &Manifest) -> Result<Self> {
        let mut live = None;
        if let Some(api) = api {
            live = api
                .get(&file.kind.path_of(&file.object))
                .await
                .with_context(|| file.place.clone())?;
        }
        let (object, is_tried) = as_stored(api, file, live.as_ref()).await?;
        let stored = substance(object.clone());
        let mut template = Self::live(object, file.kind.clone());
        if api.is_some() && !is_tried {
            template
                .notes
                .push("The server has not checked it, nor filled in its defaults.".into());
        }
        if file.is_defined_here && api.is_some() {
            let text =
                "A member gets it only once it has reported this kind, after its definition.";
            template.notes.push(text.into());
        }
        if file.kind.has("v1", "Service") {
            unassign_node_ports(&mut template.object, [&file.object].into_iter().chain(&live));
        }
        template.claim = live.as_ref().and_then(claim_of);
        template.is_edited = live.is_none_or(|live| substance(live) != stored);
        Ok(Self { file: Some(file.place.clone()), ..template })
    }

    pub fn is_new(&self) -> bool {
        self.object["metadata"]["uid"].is_null()
    }

    /// Reads it at each other version that one of `policies` names.
    pub async fn read_others(&mut self, api: &Api, policies: &[Policy]) -> Result<()> {
        let selectors = policies.iter().flat_map(|it| &it.spec.resource_selectors);
        let selectors = selectors.filter(|it| self.kind.has(&it.api_version, &it.kind));
        let mut versions = BTreeSet::from_iter(selectors.map(|it| &it.api_version));
        versions.remove(&self.kind.api_version);
        for version in versions {
            let served = Discovery::new(api).exactly(version, &self.kind.kind).await?;
            let Some(kind) = served else { continue };
            let mut other = match self.is_edited {
                true => kind.label(self.object.clone()),
                false => {
                    api.get(&kind.path_of(&self.object)).await?.context("it has been deleted")?
                }
            };
            forget_managers(&mut other);
            self.others.push(other);
        }
        Ok(())
    }
}

/// A dry run makes up the node ports that none of the `known` Services has.
fn unassign_node_ports<'a>(service: &mut Value, known: impl Iterator<Item = &'a Value>) {
    let mut real = Vec::new();
    for spec in known.map(|it| &it["spec"]) {
        real.extend(items(&spec["ports"]).iter().map(|port| &port["nodePort"]));
        real.push(&spec["healthCheckNodePort"]);
    }
    let count = items(&service["spec"]["ports"]).len();
    let places = (0..count).map(|index| format!("/spec/ports/{index}/nodePort"));
    for place in places.chain(["/spec/healthCheckNodePort".into()]) {
        if let Some(port) = service.pointer_mut(&place).filter(|port| !real.contains(&&**port)) {
            *port = UNASSIGNED.into();
        }
    }
}

/// The objects of the files, and those that `asked` names by a kind and names.
pub async fn gather(
    api: Option<&Api>,
    files: &[Manifest],
    asked: Option<(&str, Vec<&str>)>,
    namespace: &str,
) -> Result<Vec<Template>> {
    let mut all = Vec::new();
    for file in files.iter().filter(|it| Own::of(&it.object).is_none()) {
        all.push(Template { is_shown: asked.is_none(), ..Template::of_file(api, file).await? });
    }
    let Some((word, names)) = asked else {
        ensure!(
            !all.is_empty(),
            "the files hold only policies and the like. Add an object, or name a live one: \
             bothy explain deployment/NAME -f FILE"
        );
        return Ok(all);
    };
    ensure!(!names.is_empty(), "name an object: bothy explain {word}/NAME");
    let mut served = None;
    if let Some(api) = api {
        served = Discovery::new(api).named(word).await?;
    }
    for wanted in names {
        let is_it = |it: &&mut Template| {
            let Kind { api_version, kind, .. } = &it.kind;
            served.as_ref().map_or_else(|| it.kind.answers_to(word), |it| it.has(api_version, kind))
                && name(&it.object) == wanted
                && ["", namespace].contains(&text(&it.object["metadata"]["namespace"]))
        };
        if let Some(template) = all.iter_mut().find(is_it) {
            template.is_shown = true;
            continue;
        }
        let Some(api) = api else {
            bail!("the files hold no {word} {wanted} in the namespace {namespace}")
        };
        let kind =
            served.clone().with_context(|| format!("the control plane has no kind {word}"))?;
        let id = Id::new("", &kind.kind, if kind.is_namespaced { namespace } else { "" }, wanted);
        let object = api.get(&kind.path(namespace, wanted)).await?;
        all.push(Template::live(object.with_context(|| format!("there is no {id}"))?, kind));
    }
    Ok(all)
}

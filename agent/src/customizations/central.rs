//! The interpreter configurations on the control plane, and the Services that they name.

use std::collections::{BTreeMap, BTreeSet};

use bothy_api::interpreter::{
    ResourceInterpreterCustomization, ResourceInterpreterWebhookConfiguration,
};
use bothy_interpreter::{Sources, text};
use kube::Resource;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    mirror::{Items, Mirror, Source, Standing},
    works::rest::escape,
};

/// A field selector that no Service matches.
const NOTHING: &str = "metadata.name=-";

/// What is known of the control plane, as it is stored.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Snapshot {
    customizations: Items<Value>,
    webhooks: Items<Value>,
    services: Items<Value>,
}

impl Snapshot {
    /// What can be understood. The rest is explained in `problems`.
    pub fn sources(&self, problems: &mut Vec<String>) -> Sources {
        Sources {
            customizations: typed(&self.customizations, problems),
            webhooks: typed(&self.webhooks, problems),
            services: self.services.values().map(|item| item.value.clone()).collect(),
            ..Sources::default()
        }
    }
}

pub struct Central {
    source: Source,
    customizations: Mirror<Value>,
    webhooks: Mirror<Value>,
    /// The register RBAC cannot get a Service, and a watch on all would be costly.
    services: BTreeMap<(String, String), Mirror<Value>>,
    /// Newly named Services. Until they are looked up, their webhooks would be sought in DNS.
    awaited: BTreeSet<(String, String)>,
}

impl Central {
    pub fn follow(source: Source, known: Snapshot) -> Self {
        let mut central = Self {
            customizations: mirror::<ResourceInterpreterCustomization>(
                &source,
                known.customizations,
            ),
            webhooks: mirror::<ResourceInterpreterWebhookConfiguration>(&source, known.webhooks),
            services: BTreeMap::new(),
            awaited: BTreeSet::new(),
            source,
        };
        central.follow_services(&known.services);
        central.awaited.clear();
        central
    }

    /// `None` while a newly named Service is being looked up.
    pub fn snapshot(&mut self) -> Option<Snapshot> {
        self.follow_services(&Items::new());
        let stale = |mirror: &Mirror<_>| mirror.view().standing == Standing::Stale;
        self.awaited.retain(|service| self.services.get(service).is_some_and(stale));
        self.awaited.is_empty().then(|| Snapshot {
            customizations: self.customizations.view().items.clone(),
            webhooks: self.webhooks.view().items.clone(),
            services: self.services.values().flat_map(|one| one.view().items.clone()).collect(),
        })
    }

    /// Whether the control plane has listed both kinds, or refused to.
    pub fn has_answered(&self) -> bool {
        [&self.customizations, &self.webhooks]
            .iter()
            .all(|mirror| mirror.view().standing != Standing::Stale)
    }

    fn follow_services(&mut self, known: &Items<Value>) {
        let webhooks = typed(&self.webhooks.view().items, &mut Vec::new());
        let named: BTreeSet<_> = Sources { webhooks, ..Sources::default() }.service_references();
        self.services.retain(|service, _| named.contains(service));
        for service in named {
            self.services.entry(service).or_insert_with_key(|(namespace, name)| {
                self.awaited.insert((namespace.clone(), name.clone()));
                let key = format!("{namespace}/{name}");
                let known = known.get(&key).map(|item| (key.clone(), item.clone()));
                let selector = format!("metadata.namespace={namespace},metadata.name={name}");
                // A name that cannot exist must find nothing, and not be an error for ever.
                let plain = |name: &String| !name.contains([',', '=', '\\']);
                let selector = if plain(namespace) && plain(name) { &selector } else { NOTHING };
                let path = format!("/api/v1/services?fieldSelector={}&", escape(selector));
                let what = format!("Services named {key}");
                self.source.mirror(&what, path, known.into_iter().collect(), essentials)
            });
        }
    }
}

fn mirror<K: Resource<DynamicType = ()>>(source: &Source, known: Items<Value>) -> Mirror<Value> {
    let (what, path) = (format!("{}s", K::kind(&())), format!("{}?", K::url_path(&(), None)));
    source.mirror(&what, path, known, essentials)
}

/// An object without its status and bookkeeping, in which kubectl keeps a second copy of it.
fn essentials(mut object: Value) -> Value {
    let mut metadata = object["metadata"].take();
    object["metadata"] = json!({"name": metadata["name"].take()});
    if !metadata["namespace"].is_null() {
        object["metadata"]["namespace"] = metadata["namespace"].take();
    }
    object.as_object_mut().map(|object| object.remove("status"));
    object
}

fn typed<K: DeserializeOwned>(items: &Items<Value>, problems: &mut Vec<String>) -> Vec<K> {
    let parsed = items.iter().filter_map(|(name, item)| {
        let kind = text(&item.value["kind"]);
        let complain = |error| problems.push(format!("{kind} {name} is unreadable: {error}"));
        K::deserialize(&item.value).map_err(complain).ok()
    });
    parsed.collect()
}

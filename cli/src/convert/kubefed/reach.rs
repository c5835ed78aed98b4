//! Where KubeFed sends a resource: its placement, its namespace's, and its preference.

use std::collections::BTreeMap;

use super::{
    division::Division,
    input::{Input, Resource},
    placement::{Clusters, Placed, nowhere},
    spec::Preference,
};
use crate::{convert::notes::About, objects::Id};

const SCALED_KINDS: [&str; 2] = ["FederatedDeployment", "FederatedReplicaSet"];

pub struct Reach<'a> {
    input: &'a Input,
    /// The FederatedNamespaces that count.
    pub namespaces: BTreeMap<&'a str, &'a Resource>,
    /// Whether any other namespace is taken to be in every cluster.
    is_lenient: bool,
    /// The preferences that no resource has taken yet, by namespace, name and target kind.
    preferences: BTreeMap<[&'a str; 3], &'a (Id, Preference)>,
}

impl<'a> Reach<'a> {
    pub fn new(input: &'a Input, is_lenient: bool) -> Self {
        let counts = |it: &&Resource| it.target.is_namespace() && it.id.name == it.id.namespace;
        let namespaces = input.resources.iter().filter(counts).map(|it| (it.id.name.as_str(), it));
        let preferences = input.preferences.iter().map(|both @ (id, preference)| {
            ([&id.namespace, &id.name, &preference.target_kind].map(String::as_str), both)
        });
        Self {
            input,
            namespaces: namespaces.collect(),
            is_lenient,
            preferences: preferences.collect(),
        }
    }

    pub fn placement(
        &self,
        resource: &Resource,
        division: Option<&Division>,
        notes: &mut About,
    ) -> Placed {
        let (settings, namespace) = (&self.input.settings, &resource.id.namespace);
        if settings.is_sync_off {
            return nowhere("spec.placement", "the KubeFedConfig disables PushReconciler");
        } else if !resource.target.is_enabled {
            return nowhere("kind", "its FederatedTypeConfig disables propagation");
        } else if settings.is_namespaced && settings.home.as_ref() != Some(namespace) {
            return nowhere(
                "metadata.namespace",
                "the KubeFedConfig limits KubeFed to its own namespace",
            );
        }
        let placement = resource.spec.placement.as_ref();
        let own = match division {
            Some(division) => {
                if placement.is_some_and(|it| {
                    it.clusters.is_some()
                        || it.cluster_selector.is_some() && !division.among.uses_labels()
                }) {
                    notes.say(
                        "spec.placement",
                        "the ReplicaSchedulingPreference chooses the clusters, as in KubeFed",
                    );
                }
                division.among.clone()
            }
            None => {
                if placement
                    .is_some_and(|it| it.clusters.is_some() && it.cluster_selector.is_some())
                {
                    notes.say(
                        "spec.placement.clusterSelector",
                        "left out: KubeFed ignores it beside clusters",
                    );
                }
                Clusters::of(placement)?
            }
        };
        if !resource.target.is_namespaced {
            return Ok(own);
        }
        let Some(federated) = self.namespaces.get(namespace.as_str()) else {
            if settings.is_namespaced {
                return Ok(own);
            } else if self.is_lenient {
                let why = "its FederatedNamespace is not in the input, and is taken to select every cluster";
                notes.say("metadata.namespace", why);
                return Ok(own);
            }
            return nowhere(
                "metadata.namespace",
                "its FederatedNamespace is not in the input, and without one KubeFed sends \
                 nothing. Add it, or give --assume-federated-namespaces",
            );
        };
        match Clusters::of(federated.spec.placement.as_ref()).ok().and_then(|it| own.and(&it)) {
            Some(both) => Ok(both),
            None => {
                nowhere("spec.placement", "it has no cluster in common with its FederatedNamespace")
            }
        }
    }

    /// The preference that acts on `resource`, if one does.
    pub fn division(
        &mut self,
        resource: &'a Resource,
        notes: &mut About,
    ) -> Option<(&'a Id, Division)> {
        let Id { namespace, name, kind, .. } = &resource.id;
        if !SCALED_KINDS.contains(&kind.as_str()) || self.input.settings.is_scheduler_off {
            return None;
        }
        let (id, preference) =
            self.preferences.remove(&[namespace, name, kind].map(String::as_str))?;
        let mut notes = notes.other(id);
        let mut among = Some(Clusters::default());
        if preference.intersect_with_cluster_selector == Some(true) {
            let selected = |it: &Resource| Clusters::by_selector(it.spec.placement.as_ref()).ok();
            let outer = match self.namespaces.get(namespace.as_str()) {
                Some(federated) => selected(federated),
                None => self.is_lenient.then(Clusters::default),
            };
            among = selected(resource).zip(outer).and_then(|(own, outer)| own.and(&outer));
        }
        let Some(among) = among else {
            let why = "left out, as it has no effect in KubeFed: the resource and its \
                       FederatedNamespace each need a clusterSelector, and a cluster that meets both";
            notes.say("spec.intersectWithClusterSelector", why);
            return None;
        };
        Some((id, Division::of(preference, among, &mut notes)))
    }

    /// The preferences that act on nothing, each with the reason.
    pub fn idle_preferences(&self) -> impl Iterator<Item = (&Id, &'static str)> {
        self.preferences.values().map(|(id, preference)| match preference.target_kind.as_str() {
            _ if self.input.settings.is_scheduler_off => {
                (id, "the KubeFedConfig disables SchedulerPreferences")
            }
            kind if SCALED_KINDS.contains(&kind) => {
                (id, "the resource that it is for is not in the input")
            }
            _ => (id, "KubeFed schedules only FederatedDeployment and FederatedReplicaSet"),
        })
    }
}

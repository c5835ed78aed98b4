//! Which Services are exported, and their slices in the member.

use std::collections::{BTreeMap, BTreeSet};

use bothy_interpreter::text;
use serde_json::Value;

use super::{
    plan::{Exported, MANAGED_BY, MULTI_CLUSTER_SERVICE},
    slice::{SERVICE_NAME, Service, Slice},
};
use crate::{
    mirror::{Items, Mirror, Source},
    works::rest::escape,
};

/// Slices that Karmada brought from other members must not go back as ours.
const NOT_IMPORTED: &str = "endpointslice.kubernetes.io/managed-by notin \
    (endpointslice-controller.karmada.io,endpointslice-dispatch-controller.karmada.io)";
const LONGEST_SERVICE_NAME: usize = 63;

pub type Exporters = Mirror<Option<Service>>;

/// The member's ServiceExports.
pub fn service_exports(member: &Source) -> Exporters {
    let path = "/apis/multicluster.x-k8s.io/v1alpha1/serviceexports?";
    member.mirror("ServiceExports", path.into(), Items::new(), |export| Some(named(&export)))
}

/// The MultiClusterServices that the member provides. Each is in a suspended Work.
pub fn multi_cluster_services(control_plane: &Source, works: &str) -> Exporters {
    let selector = escape(&format!("{},!{MANAGED_BY}", MULTI_CLUSTER_SERVICE.name_label));
    let path = format!("{works}?labelSelector={selector}&");
    control_plane.mirror("the Works of MultiClusterServices", path, Items::new(), |work| {
        let manifest = &work["spec"]["workload"]["manifests"][0];
        let wanted = work["metadata"]["deletionTimestamp"].is_null();
        (wanted && manifest["kind"] == MULTI_CLUSTER_SERVICE.kind).then(|| named(manifest))
    })
}

/// All the Services of these exporters, if that is known.
pub fn all(exporters: &Exporters) -> Option<BTreeSet<Service>> {
    Some(exporters.current()?.items.values().filter_map(|item| item.value.clone()).collect())
}

fn named(object: &Value) -> Service {
    let metadata = &object["metadata"];
    (text(&metadata["namespace"]).into(), text(&metadata["name"]).into())
}

/// One watch for each namespace that has exports, which selects the exported Services' slices.
#[derive(Default)]
pub struct Slices(BTreeMap<String, (String, Mirror<Slice>)>);

impl Slices {
    pub fn follow(&mut self, member: &Source, exported: &Exported) {
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for (namespace, name) in exported.iter().flat_map(|(_, services)| services) {
            // No Service has a longer name, and one would spoil the selector for the others.
            if name.len() <= LONGEST_SERVICE_NAME {
                wanted.entry(namespace).or_default().insert(name.as_str());
            }
        }
        self.0.retain(|namespace, _| wanted.contains_key(namespace));
        for (namespace, names) in wanted {
            let names = Vec::from_iter(names).join(",");
            if self.0.get(namespace).is_some_and(|(followed, _)| *followed == names) {
                continue;
            }
            let path = format!(
                "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices?labelSelector={}&",
                escape(namespace),
                escape(&format!("{SERVICE_NAME} in ({names}),{NOT_IMPORTED}")),
            );
            let what = format!("the EndpointSlices in {namespace}");
            let mirror = member.mirror(&what, path, Items::new(), Slice::new);
            self.0.insert(namespace.clone(), (names, mirror));
        }
    }

    pub fn mirrors(&self) -> impl Iterator<Item = (&String, &Mirror<Slice>)> {
        self.0.iter().map(|(namespace, (_, mirror))| (namespace, mirror))
    }
}

//! What a derived Service is to be. No I/O.

use bothy_api::networking::DERIVED;
use serde_json::{Value, json};

use super::records::{DERIVED_FOR, Derived, Import, Kind, Port, SOURCE, Service};

#[derive(Debug, PartialEq)]
pub struct Wanted {
    pub derived: Derived,
    pub ports: Vec<Port>,
    affinity: Option<i64>,
}

impl Wanted {
    /// `backend` is the Service `source`, if a MultiClusterIngress names it.
    pub fn new(source: &str, import: Option<&Import>, backend: Option<&Service>) -> Option<Self> {
        let import = import.filter(|it| !it.is_headless && !it.ports.is_empty());
        let backend = backend.filter(|it| it.type_ != "ExternalName" && !it.ports.is_empty());
        let affinity = import.map(|it| it.affinity).or(backend.map(|it| it.affinity))?;
        let mut ports = import.map(|it| it.ports.clone()).unwrap_or_default();
        backend.iter().flat_map(|it| &it.ports).for_each(|port| add(&mut ports, port));
        let (for_import, for_ingress) = (import.is_some(), backend.is_some());
        let derived = Derived { source: source.into(), for_import, for_ingress };
        Some(Self { derived, ports, affinity })
    }

    pub fn is_met_by(&self, live: &Service) -> bool {
        live.derived.as_ref() == Some(&self.derived)
            && (&live.ports, live.affinity) == (&self.ports, self.affinity)
            && live.selector.is_empty()
            && live.type_ == "ClusterIP"
    }

    /// The Service less its name. It serves as a merge patch too.
    pub fn object(&self) -> Value {
        let Derived { source, for_import, for_ingress } = &self.derived;
        let kinds = [(for_import, Kind::IMPORT), (for_ingress, Kind::MULTI_INGRESS)];
        let kinds = Vec::from_iter(kinds.iter().filter(|(is, _)| **is).map(|(_, kind)| kind.name));
        json!({
            "metadata": {
                "labels": {DERIVED: "true"},
                "annotations": {SOURCE: source, DERIVED_FOR: kinds.join(",")},
            },
            "spec": {
                "type": "ClusterIP",
                "selector": null,
                "ports": self.ports,
                "ipFamilyPolicy": "PreferDualStack",
                "sessionAffinity": if self.affinity.is_some() { "ClientIP" } else { "None" },
                "sessionAffinityConfig": self.affinity.map(|it| json!({"clientIP": {"timeoutSeconds": it}})),
            },
        })
    }
}

/// Adds a port of the Service to those of its import, if a Service can have both.
fn add(ports: &mut Vec<Port>, new: &Port) {
    let collides = |old: &Port| (old.port, &old.protocol) == (new.port, &new.protocol);
    match &mut ports[..] {
        // Endpoints are found by the port's name.
        [only] if only.name.is_empty() && collides(only) => only.name.clone_from(&new.name),
        all => {
            let are_named = |old: &Port| !old.name.is_empty() && !new.name.is_empty();
            if all.iter().all(|old| are_named(old) && old.name != new.name && !collides(old)) {
                ports.push(new.clone());
            }
        }
    }
}

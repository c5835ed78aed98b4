//! What is wrong with a Service's `listen` and `topologyKeys` annotations. No I/O.

use std::collections::{BTreeSet, HashSet};

use bothy_api::pools::{LISTEN, Scope, TOPOLOGY_KEYS, listens};
use bothy_flags::values::{items, quoted};

use crate::services::{
    Fault, Fleet, Service,
    syntax::{is_label_value, is_subdomain},
};

const INVALID_LISTEN: &str = "InvalidListenAnnotation";
const INVALID_TOPOLOGY: &str = "InvalidTopologyAnnotation";
const UNKNOWN_POOL: &str = "UnknownNodePool";
const EMPTY_POOL: &str = "NoEndpointsInPool";
const EMPTY_NODE: &str = "NoEndpointsOnNode";

/// The faults that the Service alone shows.
pub fn of_form(service: &Service) -> Vec<Fault> {
    let mut faults = Vec::new();
    let kind = &service.spec.r#type;
    if let Some(value) = listen(service) {
        faults.extend(of_listen(value));
    } else if service.annotation(LISTEN).is_some() {
        let cause = format!("{LISTEN} does nothing to a Service of type {kind}");
        let effect =
            "It confines only NodePort and LoadBalancer Services; this one is in every pool";
        faults.push(Fault::new(INVALID_LISTEN, cause, effect));
    }
    match service.annotation(TOPOLOGY_KEYS) {
        Some(_) if kind == "ExternalName" => {
            let cause = format!("{TOPOLOGY_KEYS} does nothing to a Service of type {kind}");
            faults.push(Fault::new(INVALID_TOPOLOGY, cause, "It has no endpoints to confine"));
        }
        Some(value) if Scope::of(value).is_none() => {
            let cause = format!(
                "{TOPOLOGY_KEYS} is {}, but must be exactly one of kubernetes.io/hostname, \
                 openyurt.io/nodepool and kubernetes.io/zone",
                quoted(value)
            );
            let effect = "Traffic is not confined, and goes to the endpoints of every pool";
            faults.push(Fault::new(INVALID_TOPOLOGY, cause, effect));
        }
        _ => {}
    }
    faults
}

/// The value of [`LISTEN`], if hubs act on it.
fn listen(service: &Service) -> Option<&str> {
    let has_node_ports = matches!(&*service.spec.r#type, "NodePort" | "LoadBalancer");
    service.annotation(LISTEN).filter(|_| has_node_ports)
}

fn of_listen(value: &str) -> impl Iterator<Item = Fault> {
    let fault = |what: &str, effect| Fault::new(INVALID_LISTEN, format!("{LISTEN} {what}"), effect);
    let terms = BTreeSet::from_iter(items(value));
    let bad = terms.iter().filter(|term| **term != "*" && pool_in(term).is_none());
    let denied = terms.iter().filter_map(|term| term.strip_prefix('-'));
    let both = denied.filter(|pool| is_pool_name(pool) && terms.contains(pool));
    let closed = match terms.iter().all(|term| term.starts_with('-')) {
        true if terms.is_empty() => Some("is empty"),
        true => Some("only excludes pools, and lacks a * for the others"),
        false => None,
    };
    let everywhere = "The Service is closed in every pool, its cluster IP too";
    [
        closed.map(|what| fault(what, everywhere)),
        fault("has entries that are not *, POOL or -POOL", "They open and close nothing")
            .of(bad.map(|term| quoted(term))),
        fault("both names and excludes", "Only a pool's first mention counts").of(both),
    ]
    .into_iter()
    .flatten()
}

/// A pool's name is that of an object, and the value of its nodes' label.
fn is_pool_name(name: &str) -> bool {
    is_subdomain(name) && is_label_value(name)
}

fn pool_in(term: &str) -> Option<&str> {
    Some(term.strip_prefix('-').unwrap_or(term)).filter(|name| is_pool_name(name))
}

/// The faults that show in the cluster. `ready` has the nodes of the ready endpoints, with an empty
/// name for those that have none.
pub fn in_fleet(service: &Service, fleet: &Fleet, ready: &HashSet<&str>) -> Vec<Fault> {
    if service.spec.r#type == "ExternalName" {
        return Vec::new();
    }
    let mut faults = Vec::new();
    if let Some(value) = listen(service) {
        let named = BTreeSet::from_iter(items(value).filter_map(pool_in));
        let cause = format!("{LISTEN} names pools that do not exist");
        let fault = Fault::new(UNKNOWN_POOL, cause, "Those entries open and close nothing");
        faults.push(fault.of(named.into_iter().filter(|pool| !fleet.knows(pool))));
    }
    if service.scope() == Some(Scope::Pool) && fleet.pools.is_empty() {
        let cause = format!("{TOPOLOGY_KEYS} keeps traffic in its pool, but there is no NodePool");
        let effect = "A node in no pool reaches only the endpoints on itself";
        faults.push(Some(Fault::new(UNKNOWN_POOL, cause, effect)));
    }
    faults.push(unserved(service, fleet, ready));
    faults.into_iter().flatten().map(Fault::passing).collect()
}

fn unserved(service: &Service, fleet: &Fleet, ready: &HashSet<&str>) -> Option<Fault> {
    let listen = listen(service);
    let is_open = |pool: &str| listen.is_none_or(|value| listens(value, pool));
    let empty_pools = fleet.pools.iter().filter(|(pool, members)| {
        !members.is_empty() && !members.iter().any(|node| ready.contains(&**node)) && is_open(pool)
    });
    let empty_pools = empty_pools.map(|(pool, _)| pool);
    let refused = match ready.contains("") {
        true => "Connections from there fail. Endpoints without a nodeName are used nowhere",
        false => "Connections from there fail; nothing falls back to other endpoints",
    };
    match service.scope() {
        Some(Scope::Node) => {
            let empty = fleet.hubs.iter().filter(|(node, pool)| {
                !ready.contains(node.as_str()) && pool.as_deref().is_none_or(is_open)
            });
            let cause =
                format!("{TOPOLOGY_KEYS} keeps traffic on its node; no endpoint is ready on");
            Fault::new(EMPTY_NODE, cause, refused).of(empty.map(|(node, _)| node))
        }
        Some(Scope::Pool) => {
            let cause =
                format!("{TOPOLOGY_KEYS} keeps traffic in its pool; no endpoint is ready in");
            Fault::new(EMPTY_POOL, cause, refused).of(empty_pools)
        }
        None => {
            let effect = match &*service.spec.external_traffic_policy {
                _ if listen.is_none() => return None,
                _ if ready.is_empty() => "Nor is one ready elsewhere, so connections fail",
                "Local" => "With externalTrafficPolicy Local, connections from outside fail there",
                _ => return None,
            };
            let cause = format!("{LISTEN} opens the Service where no endpoint is ready");
            Fault::new(EMPTY_POOL, cause, effect).of(empty_pools)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const POOL: &str = "openyurt.io/nodepool";
    const NODE: &str = "kubernetes.io/hostname";

    /// `kind` may end in `/Local`, and `-` stands for no annotation.
    fn service(kind: &str, listen: &str, topology: &str) -> Service {
        let all = [(LISTEN, listen), (TOPOLOGY_KEYS, topology)];
        let annotations = Value::from_iter(all.into_iter().filter(|(_, value)| *value != "-"));
        let (kind, policy) = kind.split_once('/').unwrap_or((kind, "Cluster"));
        let spec = json!({"type": kind, "externalTrafficPolicy": policy});
        serde_json::from_value(json!({"metadata": {"annotations": annotations}, "spec": spec}))
            .unwrap()
    }

    #[track_caller]
    fn check(faults: &[Fault], expected: &[&str]) {
        let said = Vec::from_iter(faults.iter().map(|f| format!("{} {}", f.reason, f.message())));
        let fits = said.iter().zip(expected).all(|(said, part)| said.contains(part));
        assert!(fits && said.len() == expected.len(), "{said:#?} against {expected:?}");
    }

    #[test]
    fn a_malformed_annotation_is_named_with_its_effect() {
        let long = "a".repeat(64);
        for (kind, listen, topology, expected) in [
            ("NodePort", "-", "-", &[][..]),
            ("NodePort", " a , b.c,a,", POOL, &[]),
            ("LoadBalancer", "*,-a", "kubernetes.io/zone", &[]),
            ("NodePort", "", "-", &["is empty. The Service is closed in every pool"]),
            ("NodePort", " , ", "-", &["is empty"]),
            ("NodePort", "-a,-b", "-", &["only excludes"]),
            ("NodePort", "a;b,A,c,--d,-*", "-", &[r#": "-*", "--d", "A", "a;b". They"#]),
            ("NodePort", &long, "-", &["not *, POOL or -POOL"]),
            ("NodePort", "- a", "-", &["only excludes", "not *, POOL or -POOL"]),
            ("NodePort", "a,b,-a", "-", &["both names and excludes: a. Only"]),
            ("ClusterIP", "", NODE, &["does nothing to a Service of type ClusterIP"]),
            ("ClusterIP", "-", "", &["InvalidTopologyAnnotation"]),
            ("ClusterIP", "-", "kubernetes.io/hostname,*", &["Traffic is not confined"]),
            ("ClusterIP", "-", "openyurt.io/nodepool ", &["exactly one of"]),
            ("ExternalName", "a", POOL, &["InvalidListen", "no endpoints to confine"]),
        ] {
            check(&of_form(&service(kind, listen, topology)), expected);
        }
    }

    #[test]
    fn pools_and_nodes_that_reach_no_endpoint_are_listed() {
        let mut fleet = Fleet::sketch("a=a1,a2 b=b1 idle=");
        fleet.hubs.insert("x1".into(), Some("labelled".into()));
        for (kind, listen, topology, ready, expected) in [
            ("ClusterIP", "-", "-", &[][..], &[][..]),
            ("ClusterIP", "-", POOL, &["a2", "b1"], &[]),
            ("ClusterIP", "-", POOL, &["a1"], &["ready in: b. Connections from there fail;"]),
            ("ClusterIP", "-", POOL, &["", "cloud"], &["in: a, b. Connections from there fail. E"]),
            ("ClusterIP", "a,typo", POOL, &["a1"], &["ready in: b."]),
            ("NodePort", "a,labelled", POOL, &["a1"], &[]),
            ("NodePort", "a,-typo,Bad,z", "-", &["b1"], &["do not exist: typo, z."]),
            ("NodePort", "a", "-", &[], &["ready: a. Nor is one ready elsewhere"]),
            ("NodePort/Local", "*", "-", &["b1"], &["ready: a. With externalTrafficPolicy"]),
            ("NodePort/Local", "-", "-", &["b1"], &[]),
            ("ClusterIP", "-", NODE, &["a1"], &["ready on: a2, b1, x1."]),
            ("NodePort", "a", NODE, &["a1"], &["ready on: a2."]),
            ("ExternalName", "-", POOL, &[], &[]),
        ] {
            let ready = ready.iter().copied().collect();
            check(&in_fleet(&service(kind, listen, topology), &fleet, &ready), expected);
        }
        let alone = in_fleet(&service("ClusterIP", "-", POOL), &Fleet::default(), &HashSet::new());
        check(&alone, &["there is no NodePool"]);
    }
}

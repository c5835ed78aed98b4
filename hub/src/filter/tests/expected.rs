//! What each filter is to make of an object, said again on trees.

use std::net::IpAddr;

use bothy_api::pools::{self, Scope};

use super::tree::{Tree, text};
use crate::filter::{Elsewhere, Inputs, chain::Kind, statuses::PodStatus};

const SUBSET_LISTS: [(&str, u64); 2] = [("addresses", 1), ("notReadyAddresses", 2)];

/// `None` if it is hidden.
pub fn of(filter: &str, kind: Kind, mut object: Tree, inputs: &Inputs) -> Option<Tree> {
    let namespace = object.text("metadata.namespace");
    let key = format!("{namespace}/{}", object.text("metadata.name"));
    let service = match object.entry("metadata.labels", "kubernetes.io/service-name") {
        name if kind == Kind::EndpointSlice => format!("{namespace}/{}", name.unwrap_or_default()),
        _ => key.clone(),
    };
    let (service, hub) = (inputs.service(&service), inputs.hub.unwrap());
    let (host, port) = (text(&hub.ip().to_string()), Tree::Number(hub.port().into()));
    let redirect = |holder: &mut Tree| {
        let https = holder.each("ports").filter(|it| it.text("name") == "https");
        https.for_each(|it| it.set("port", 3, port.clone()));
    };
    let near = |node: &str| match service.scope {
        Some(Scope::Node) => node == "here",
        Some(Scope::Pool) => node == "here" || inputs.neighbours.contains(node),
        None => true,
    };
    let (annotation, exposure) =
        (|name| object.entry("metadata.annotations", name), object.text("spec.type"));
    let version = object.text("metadata.resourceVersion").parse().unwrap_or(0);
    let status = |holder: &Tree| {
        let field = |name| holder.text(&format!("targetRef.{name}"));
        let name = format!("{}/{}", field("namespace"), field("name"));
        let pod = match inputs.elsewhere.get(node_of(holder)) {
            Some(Elsewhere::Ahead(pods)) if pods.noted.contains_key(&name) => &pods.noted[&name],
            _ => inputs.pods.get(&name)?,
        };
        let address = match holder.find("addresses") {
            Some(Tree::List(addresses)) => addresses.first(),
            _ => holder.find("ip"),
        };
        let overtaken = pod.written.is_some_and(|written| written <= version)
            && address != Some(&text(&pod.former[0].to_string()));
        (field("kind") == "Pod" && field("uid") != "earlier" && !overtaken).then_some(pod)
    };
    let lives = |holder: &Tree| {
        let is_dead = inputs.elsewhere.get(node_of(holder)) == Some(&Elsewhere::Dead);
        !is_dead || service.publishes_unready || status(holder).is_some()
    };
    let family = object.text("addressType").to_owned();
    match (filter, kind) {
        ("nodeportisolation", _) => {
            let closed = annotation(pools::LISTEN).is_some_and(|listen| match &inputs.pool {
                _ if !inputs.placed => true,
                Some(pool) => !pools::listens(listen, pool),
                None => false,
            });
            if closed && ["NodePort", "LoadBalancer"].contains(&exposure) {
                return None;
            }
        }
        ("discardcloudservice", _) => {
            let marked = annotation("svc.openyurt.io/discard") == Some("true");
            if marked && exposure == "LoadBalancer" || key.starts_with("kube-system/x-tunnel") {
                return None;
            }
        }
        ("masterservice", _) if key == "default/kubernetes" => {
            let spec = object.child("spec", 2);
            spec.set("clusterIP", 3, host.clone());
            spec.set("clusterIPs", 18, Tree::List(vec![host]));
            redirect(spec);
        }
        ("forwardkubesvctraffic", _)
            if key == "default/kubernetes" && family == family_of(hub.ip()) =>
        {
            let ready = Tree::Struct(vec![("ready", 1, Tree::Flag(true))]);
            let hub = vec![("addresses", 1, Tree::List(vec![host])), ("conditions", 2, ready)];
            object.set("endpoints", 2, Tree::List(vec![Tree::Struct(hub)]));
            redirect(&mut object);
        }
        ("inclusterconfig", _) if key == "kube-system/kube-proxy" => {
            if let Some(Tree::Map(files)) = object.find_mut("data")
                && let Some((_, file)) = files.iter_mut().find(|file| file.0 == "config.conf")
            {
                *file = file.replace("  kubeconfig: /", "  #kubeconfig: /");
                *file = file.replace("kubeconfig: a", "#kubeconfig: a");
                *file = file.replace("\"\nkubeconfig:", "\"\n#kubeconfig:");
            }
        }
        ("serviceenvupdater", _) => {
            for variable in object.each("spec.containers").flat_map(|it| it.each("env")) {
                match variable.text("name") {
                    "KUBERNETES_SERVICE_HOST" => variable.set("value", 2, host.clone()),
                    "KUBERNETES_SERVICE_PORT" => {
                        variable.set("value", 2, text(&hub.port().to_string()))
                    }
                    _ => {}
                }
            }
        }
        ("servicetopology", Kind::EndpointSlice) if let Some(all) = object.list("endpoints") => {
            all.retain(|it| near(node_of(it)));
        }
        ("servicetopology", _)
            if let Some(all) = object.list("subsets").filter(|_| service.scope.is_some()) =>
        {
            all.retain_mut(|subset| {
                let left = SUBSET_LISTS.map(|(name, _)| {
                    subset
                        .list(name)
                        .into_iter()
                        .for_each(|l| l.retain(|at| near(at.text("nodeName"))));
                    subset.each(name).count()
                });
                left != [0, 0]
            });
        }
        ("localendpoints", Kind::EndpointSlice) => {
            object.list("endpoints").into_iter().for_each(|all| all.retain(lives));
            for endpoint in object.each("endpoints") {
                if let Some(pod) = status(endpoint) {
                    follow_pod(endpoint, pod, &family, service.publishes_unready);
                }
            }
        }
        ("localendpoints", _) => {
            let keeps = |subset: &mut Tree| {
                let counts = SUBSET_LISTS.map(|(name, _)| {
                    let before = subset.each(name).count();
                    subset.list(name).into_iter().for_each(|all| all.retain(lives));
                    (before, subset.each(name).count())
                });
                counts.iter().any(|(_, left)| *left > 0) || counts == [(0, 0); 2]
            };
            object.list("subsets").into_iter().for_each(|all| all.retain_mut(keeps));
            object
                .each("subsets")
                .for_each(|it| follow_pods(it, status, service.publishes_unready));
        }
        ("masterservice" | "forwardkubesvctraffic" | "inclusterconfig" | "servicetopology", _) => {}
        _ => panic!("say here what {filter} is to do"),
    }
    Some(object)
}

fn node_of(endpoint: &Tree) -> &str {
    match endpoint.text("nodeName") {
        "" => endpoint.entry("topology", "kubernetes.io/hostname").unwrap_or_default(),
        node => node,
    }
}

fn family_of(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

fn address_in(pod: &PodStatus, family: &str) -> Option<Tree> {
    let address = pod.addresses.iter().find(|address| family_of(**address) == family)?;
    Some(text(&address.to_string()))
}

fn follow_pod(endpoint: &mut Tree, pod: &PodStatus, family: &str, always_ready: bool) {
    if let Some(address) = address_in(pod, family) {
        endpoint.set("addresses", 1, Tree::List(vec![address]));
    }
    if let Some(serving) = pod.ready {
        let conditions = endpoint.child("conditions", 2);
        let ending = conditions.find("terminating") == Some(&Tree::Flag(true));
        conditions.set("ready", 1, Tree::Flag(always_ready || serving && !ending));
        conditions.set("serving", 2, Tree::Flag(serving));
    }
}

fn follow_pods<'a>(
    subset: &mut Tree,
    status: impl Fn(&Tree) -> Option<&'a PodStatus>,
    always_ready: bool,
) {
    let mut sorted = [Vec::new(), Vec::new()];
    for (side, (name, _)) in SUBSET_LISTS.into_iter().enumerate() {
        for at in subset.each(name) {
            let (pod, family) = (status(at), at.text("ip").parse().map_or("", family_of));
            if let Some(address) = pod.and_then(|pod| address_in(pod, family)) {
                at.set("ip", 1, address);
            }
            let ready = pod.and_then(|pod| pod.ready);
            sorted[ready.map_or(side, |ready| usize::from(!ready && !always_ready))]
                .push(at.clone());
        }
    }
    for ((name, number), list) in SUBSET_LISTS.into_iter().zip(sorted) {
        if !list.is_empty() || subset.find(name).is_some() {
            subset.set(name, number, Tree::List(list));
        }
    }
}

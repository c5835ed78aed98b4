//! Whether the node's pods would come back after a reboot with the link down.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use bothy_api::status::{MAX_LINES, Reboot};
use bothy_daemon::lock;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    Own, autonomy,
    cache::{About, Cache},
    proxy::needs::{self, Need},
    request::{Call, Resource},
    view::ViewKey,
};

/// kubelet renews its Lease every ten seconds, and goes on trying with the link down.
const KUBELET_SILENCE: Duration = Duration::from_secs(120);
/// kube-proxy renews its watches within ten minutes.
const PROXY_SILENCE: Duration = Duration::from_mins(15);
/// The longest that it waits before it tries a hub again that was away.
const PROXY_BACKOFF: Duration = Duration::from_secs(60);
const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";

/// When kubelet and kube-proxy last asked. A full cache is of no use to one that does not.
#[derive(Default)]
pub(crate) struct Clients(Mutex<[Option<Instant>; 2]>);

impl Clients {
    pub fn note(&self, call: &Call) {
        if call.is_essential() {
            let is_kubelet = call.client.0 == "kubelet" && call.token().is_none();
            lock(&self.0)[usize::from(!is_kubelet)] = Some(Instant::now());
        }
    }

    fn are_present(&self) -> [bool; 2] {
        let [kubelet, proxy] = *lock(&self.0);
        [(kubelet, KUBELET_SILENCE), (proxy, PROXY_SILENCE)]
            .map(|(heard, limit)| heard.is_some_and(|heard| heard.elapsed() < limit))
    }
}

/// What one running pod needs in order to start again.
struct Pod {
    name: String,
    needs: Vec<Need>,
    pulls: BTreeSet<String>,
    is_kube_proxy: bool,
}

pub(crate) async fn judge(own: &Own) -> Reboot {
    let cache = &*own.0;
    if !cache.catalog.keeps {
        let why = "a cloud node keeps no cache; --working-mode=edge does";
        return Reboot::new(vec![why.into()], Vec::new());
    }
    let (mut missing, mut cautions) = (of_store(cache), Vec::new());
    let [kubelet, proxy] = cache.clients.are_present();
    if !kubelet {
        missing.push("kubelet is not using the hub; `bothy doctor` shows how it is wired".into());
    }
    let services = ViewKey::family(&cache.identity, &Resource::core("services", "", ""));
    let view = cache.node_pods().name();
    let pods = cache.read(&view, |pods| {
        let pods = pods.items.values().filter_map(|pod| serde_json::from_slice(pod).ok());
        pods.filter_map(|pod| Pod::new(&pod)).collect::<Vec<_>>()
    });
    // kubelet's own list may be there without this one, but then no pod's needs are known.
    let pods = pods.await.filter(|_| cache.catalog.holds(&view));
    let lists = [
        ("the Node", has_view(cache, &cache.own_node().query_name())),
        ("the list of the node's pods", pods.is_some()),
        ("the list of Services", has_view(cache, &services)),
    ];
    let lacking = lists.into_iter().filter(|(_, held)| !held);
    missing.extend(lacking.map(|(what, _)| format!("{what} is not cached")));
    let pods = pods.unwrap_or_default();
    let slices = format!("view {} {SLICES} ", cache.identity);
    match (proxy, has_view(cache, &slices)) {
        (true, true) => {}
        (true, false) => missing.push("the list of EndpointSlices is not cached".into()),
        (false, _) if pods.iter().any(|pod| pod.is_kube_proxy) => {
            missing.push("kube-proxy is not using the hub, so Services would have no rules".into());
        }
        (false, false) if cache.started.elapsed() < PROXY_BACKOFF => {
            missing.push("kube-proxy, if there is one, has yet to come to the hub".into());
        }
        (false, _) => {
            cautions.push("no kube-proxy is using the hub, so Services may need the link".into())
        }
    }
    let unstored = cache.views.all().into_iter().filter(|view| view.is_essential_and_unfit());
    missing.extend(unstored.map(|view| {
        format!("the list of {} does not fit in --cache-size-limit", view.key.collection.plural)
    }));
    for pod in &pods {
        missing.extend(pod.lacks(cache).await);
    }
    if own.node().is_some_and(|node| !autonomy::is_autonomous(&node)) {
        cautions.push("the node is not marked as autonomous, so the control plane evicts its pods in a long outage".into());
    }
    if missing.len() > MAX_LINES {
        let more = missing.drain(MAX_LINES..).count();
        missing.push(format!("{more} more"));
    }
    Reboot::new(missing, cautions)
}

fn of_store(cache: &Cache) -> Vec<String> {
    let behind = cache.catalog.store.behind().then_some("changes cannot be written to disk");
    let foreign = (!cache.may_serve()).then_some("the cache may be another cluster's");
    let volatile = cache.settings.volatile.as_deref();
    [volatile, behind, foreign].into_iter().flatten().map(String::from).collect()
}

fn has_view(cache: &Cache, prefix: &str) -> bool {
    let whole = cache.catalog.find(prefix, |name, header| match &header.about {
        About::View(saved) if !saved.key.representation.metadata => Some(name.to_owned()),
        _ => None,
    });
    whole.iter().any(|name| cache.catalog.holds(name))
}

impl Pod {
    fn new(pod: &Value) -> Option<Self> {
        let meta = &pod["metadata"];
        let containers = needs::containers(&pod["spec"]);
        let always = containers.filter(|container| container["imagePullPolicy"] == "Always");
        let images = always.filter_map(|container| container["image"].as_str());
        (pod["status"]["phase"] == "Running").then_some(Self {
            name: format!("{}/{}", meta["namespace"].as_str()?, meta["name"].as_str()?),
            needs: needs::of_pod(pod),
            pulls: images.filter(|image| !is_on_the_node(image)).map(String::from).collect(),
            is_kube_proxy: meta["labels"]["k8s-app"] == "kube-proxy",
        })
    }

    async fn lacks(&self, cache: &Cache) -> Vec<String> {
        let mut all = BTreeSet::from_iter(self.needs.iter().cloned());
        all.extend(needs::volumes(cache, &all).await);
        let unmet = all.iter().filter(|need| !needs::is_met(cache, need));
        let unmet =
            unmet.map(|need| format!("needs {}, which is not cached", needs::describe(need)));
        let pulls = self.pulls.iter().map(|image| {
            format!("starts only if the registry of {image} answers: its imagePullPolicy is Always")
        });
        unmet.chain(pulls).map(|lack| format!("pod {} {lack}", self.name)).collect()
    }
}

fn is_on_the_node(image: &str) -> bool {
    let registry = image.split_once('/').map_or("", |(registry, _)| registry);
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    ["localhost", "127.0.0.1"].contains(&host)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pull_from_elsewhere_needs_the_link() {
        let container = |image, policy| json!({"image": image, "imagePullPolicy": policy});
        let mut pod = json!({
            "metadata": {"namespace": "n", "name": "web"},
            "status": {"phase": "Running"},
            "spec": {
                "initContainers": [container("localhost", "Always")],
                "containers": [
                    container("localhost:5000/a", "Always"),
                    container("localhost.example/b", "Always"),
                    container("c", "IfNotPresent"),
                ],
            },
        });
        assert_eq!(
            Vec::from_iter(Pod::new(&pod).unwrap().pulls),
            ["localhost", "localhost.example/b"]
        );
        pod["status"]["phase"] = "Succeeded".into();
        assert!(Pod::new(&pod).is_none());
    }
}

//! Has an agent in both roles store one of everything, and keeps what it leaves.

use std::{fs, path::Path};

use anyhow::ensure;
use bothy_api::{
    ota::{self, State},
    static_set::{self, Action, Order},
};
use bothy_tests::{Agent, Api, Cluster, JSON, Link, StaticPod, User, eventually, temp_dir};
use serde_json::{Value, json};

use super::sample::{DESCRIPTION, Exchange, ISSUED, STATE, Sample, copy, digest_of};
use crate::{
    hub::support::{PREFER_PROTOBUF, noise, pod, settle},
    upgrades::owner::{Owner, static_set},
    works::site::{Site, install_interpreters, metric_is, path},
};

const WEB: StaticPod = StaticPod { name: "web", port: 8100 };
/// The static token of a person.
const VISITOR: &str = "visitor";

pub async fn write(name: &str, to: &Path) {
    let scratch = temp_dir();
    let (tokens, scripts) = (scratch.path().join("tokens"), scratch.path().join("scripts"));
    fs::write(&tokens, format!("{VISITOR},visitor,1,system:masters\n")).unwrap();
    fs::create_dir(&scripts).unwrap();
    fs::write(scripts.join("secrets.json"), retention("Secret").to_string()).unwrap();

    // One cluster is both the control plane and the member.
    let cluster = Cluster::builder().flag(&format!("--token-auth-file={}", tokens.display()));
    let cluster = cluster.start().await;
    let api = cluster.admin();
    cluster.deploy("rbac/node.yaml").await;
    cluster.deploy("crds/yurtstaticsets.apps.openyurt.io.yaml").await;
    install_interpreters(&cluster).await;
    api.apply(&path(&retention("ConfigMap")), retention("ConfigMap")).await;
    let uid = populate(&api, name).await;
    let (site, to_member) = (Site::named(name, &cluster, &cluster, name).await, Link::to(&cluster));
    let agent = (site.agent_as(&cluster.kubeconfig_at(&User::admin(), &to_member.url())))
        .node(name, &site.link.url(), &cluster.kubeconfig(&User::node(name)))
        .flag("leader-elect", "false")
        .flag("interpreter-dir", &scripts)
        .relative_manifest_dir()
        .start()
        .await;

    let manifest = stage_static_pod(&api, &agent, name).await;
    let dropped = deliver_and_drop(&site, &to_member).await;
    let (mut exchanges, mut issued) = (exchanges(name, &uid), String::new());
    for exchange in &mut exchanges {
        exchange.digest = eventually(&exchange.path, async || {
            let reply = exchange.send(&agent, &mut issued).await;
            ensure!(reply.status == exchange.status, "{reply:?}");
            Ok(digest_of(&reply))
        })
        .await;
    }

    site.link.refuse();
    metric_is(&agent, "bothy_link_up", 0.0).await;
    write_offline(&agent, name, &uid).await;
    // These have no answer of the API server's to be held against.
    let slices = "/apis/discovery.k8s.io/v1/endpointslices?resourceVersion=0";
    for (path, shows) in [(slices, "10.1.0.7"), (ota::UPGRADES, r#""pending":"two""#)] {
        let mut exchange = get("kube-proxy", path, JSON);
        exchange.digest = eventually(path, async || {
            let reply = exchange.send(&agent, &mut issued).await;
            reply.text().contains(shows).then(|| digest_of(&reply)).ok_or(reply.text())
        })
        .await;
        exchanges.retain(|online| {
            (&online.path, &online.program) != (&exchange.path, &exchange.program)
        });
        exchanges.push(exchange);
    }
    assert!(agent.terminate().await.success());

    let system = api.get("/api/v1/namespaces/kube-system").await;
    let member = system["metadata"]["uid"].as_str().unwrap().into();
    let sample =
        Sample { name: name.into(), authority: cluster.ca(), member, manifest, dropped, exchanges };
    copy(agent.root_dir(), &to.join(STATE));
    fs::write(to.join(DESCRIPTION), format!("{:#}\n", json!(sample))).unwrap();
}

fn retention(kind: &str) -> Value {
    let script = "function Retain(d, o) d.data.theirs = o.data.theirs return d end";
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": kind.to_lowercase()},
        "spec": {
            "target": {"apiVersion": "v1", "kind": kind},
            "customizations": {"retention": {"luaScript": script}},
        },
    })
}

/// Makes a node with a pod behind a Service, and returns the pod's UID.
async fn populate(api: &Api, name: &str) -> Value {
    let named = |name: &str| json!({"metadata": {"name": name}});
    let at = |plural: &str| format!("/api/v1/namespaces/{name}/{plural}");
    api.create("/api/v1/namespaces", named(name)).await;
    api.create("/api/v1/nodes", named(name)).await;
    api.create(&at("serviceaccounts"), named("default")).await;
    // Too long for one record, so that it is stored in pieces.
    let map = json!({"metadata": {"name": "web"}, "data": {"long": noise(1, 9000)}});
    api.create(&at("configmaps"), map).await;
    let mut web = pod("web", name);
    let volume = json!({"name": "map", "configMap": {"name": "web"}});
    web["spec"]["volumes"].as_array_mut().unwrap().push(volume);
    let uid = api.create(&at("pods"), web).await["metadata"]["uid"].take();
    let service = json!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    api.create(&at("services"), service).await;
    let target = json!({"kind": "Pod", "namespace": name, "name": "web", "uid": uid});
    let slice = json!({
        "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["10.1.0.2"], "nodeName": name, "targetRef": target}],
    });
    let slices = format!("/apis/discovery.k8s.io/v1/namespaces/{name}/endpointslices");
    api.create(&slices, slice).await;
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "default"}],
    });
    api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await;
    for collection in [at("configmaps"), at("pods"), at("services"), slices] {
        settle(api, &collection).await;
    }
    uid
}

/// Leaves a journal with one release in place and the next on offer. Returns the manifest.
async fn stage_static_pod(api: &Api, agent: &Agent, node: &str) -> String {
    let manifest = WEB.render(&WEB.template("v1"), "one");
    fs::write(agent.manifest_dir().join("web.yaml"), &manifest).unwrap();
    agent.restart().await;
    let set = static_set("web", &WEB.template("v2"));
    let order = Order {
        namespace: "default".into(),
        name: "web".into(),
        manifest: "web".into(),
        action: Action::Stage,
        hash: "two".into(),
        digest: static_set::digest(&api.apply(&static_set::path("default", "web"), set).await),
        ..Order::default()
    };
    let patch = json!({"metadata": {"annotations": {order.key(): json!(order).to_string()}}});
    let node = format!("/api/v1/nodes/{node}");
    api.patch(&node, patch).await;
    eventually("the release to be staged", async || {
        let report =
            &api.get(&node).await["metadata"]["annotations"]["report.bothy.dev/default.web"];
        report.as_str().is_some_and(|report| report.contains("Staged"))
    })
    .await;
    Owner::of_agent(agent).finds("web", State::Pending).await;
    manifest
}

/// Delivers a Work, then takes an object out of it while the member is out of reach, and returns that.
async fn deliver_and_drop(site: &Site<'_>, to_member: &Link) -> Value {
    let delivered = |kind, value| {
        site.manifest("v1", kind, "delivered", json!({"data": {"ours": value, "theirs": value}}))
    };
    let all = [
        delivered("ConfigMap", "one"),
        delivered("Secret", "b25l"),
        site.config_map("dropped", ""),
    ];
    site.deliver("app", &all).await;
    let mut dropped = site.has("dropped", "").await;
    let ties = ["name", "namespace", "labels", "annotations"];
    dropped["metadata"].as_object_mut().unwrap().retain(|key, _| ties.contains(&key.as_str()));
    to_member.refuse();
    site.set_manifests("app", &all[..2]).await;
    site.failed("app", "cannot use the member").await;
    dropped
}

fn get(program: &str, path: &str, accept: &str) -> Exchange {
    let (program, path, accept) = (program.into(), path.into(), accept.into());
    Exchange { program, path, accept, status: 200, ..Exchange::default() }
}

/// Views in each form, recorded answers, a token, and what two kinds of bearer have read.
fn exchanges(name: &str, uid: &Value) -> Vec<Exchange> {
    const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    let at = |rest: &str| format!("/api/v1/namespaces/{name}/{rest}");
    let pods = format!("/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D{name}");
    let bound = json!({"kind": "Pod", "apiVersion": "v1", "name": "web", "uid": uid});
    let token = get("kubelet", &at("serviceaccounts/default/token"), JSON);
    let bearing = |bearer: &str, path: &str, accept| Exchange {
        bearer: bearer.into(),
        ..get("app", path, accept)
    };
    vec![
        get("kubelet", &pods, PREFER_PROTOBUF),
        get("kubelet", &at("configmaps/web"), PREFER_PROTOBUF),
        Exchange { status: 403, ..get("kubelet", &at("secrets/forbidden"), JSON) },
        get("kubelet", "/apis/discovery.k8s.io/v1", JSON),
        get("kubelet", "/apis/apps.openyurt.io/v1alpha1/yurtstaticsets?resourceVersion=0", JSON),
        get("kube-proxy", "/api/v1/services?resourceVersion=0", PREFER_PROTOBUF),
        get("kube-proxy", "/apis/discovery.k8s.io/v1/endpointslices?resourceVersion=0", JSON),
        Exchange { body: json!({"spec": {"boundObjectRef": bound}}), status: 201, ..token },
        bearing(ISSUED, &at("services?resourceVersion=0"), PREFER_PROTOBUF),
        bearing(ISSUED, &at("pods?resourceVersion=0"), METADATA),
        bearing(VISITOR, &at("serviceaccounts?resourceVersion=0"), JSON),
    ]
}

/// Leaves an Event in the queue, and a pod's new address that upstream has not heard of.
async fn write_offline(agent: &Agent, name: &str, uid: &Value) {
    let kubelet = agent.api().with_header("user-agent", "kubelet");
    let event = json!({"metadata": {"name": "web.1"}, "involvedObject": {"namespace": name}});
    kubelet.create(&format!("/api/v1/namespaces/{name}/events"), event).await;
    let patch = json!({"metadata": {"uid": uid}, "status": {"podIP": "10.1.0.7"}});
    let request = kubelet.request("PATCH", &format!("/api/v1/namespaces/{name}/pods/web/status"));
    let request = request.json(&patch).header("content-type", "application/merge-patch+json");
    assert_eq!(request.send().await.status, 503);
}

//! The OTA routes, a node's rights and its reports, as far as they need no kubelet.

use std::fs;

use anyhow::ensure;
use bothy_api::{
    ota::{
        self,
        Action::{Pull, Rollback, Upgrade},
        State,
    },
    static_set::{self, Action, Order, Phase, Report},
};
use bothy_tests::{Agent, Api, Cluster, Link, StaticPod, User, eventually};
use serde_json::{Value, json};

use super::owner::{Owner, condition, events, set_condition, static_set};

const PODS: &str = "/api/v1/namespaces/default/pods";
const WEB: StaticPod = StaticPod { name: "web", port: 8100 };

#[tokio::test]
async fn the_routes_answer_as_yurthubs_and_a_node_reports_on_its_orders() {
    let cluster = Cluster::builder().start().await;
    cluster.deploy("rbac/node.yaml").await;
    cluster.deploy("crds/yurtstaticsets.apps.openyurt.io.yaml").await;
    let api = cluster.admin();
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
    api.apply("/api/v1/namespaces/default/serviceaccounts/default", account).await;
    rights(&cluster).await;
    routes(&cluster).await;
    orders(&cluster).await;
}

async fn rights(cluster: &Cluster) {
    let node = cluster.api(&User::node("edge"));
    let sets = "/apis/apps.openyurt.io/v1alpha1/yurtstaticsets";
    eventually("the right to read sets", async || node.try_get(sets).await).await;
    assert_eq!(node.status(&static_set::path("any", "absent")).await, 404);
    assert_eq!(node.request("DELETE", &static_set::path("any", "absent")).send().await.status, 403);
    for path in ["", "/namespaces/default", "/namespaces/kube-system"] {
        assert_eq!(node.status(&format!("/api/v1{path}/configmaps")).await, 403, "{path}");
    }
    assert_eq!(node.status("/api/v1/namespaces/default/configmaps/yurt-static-set-web").await, 403);
}

async fn pod(api: &Api, name: &str, node: &str, owner: &str, need: &str) -> String {
    let owners = [json!({"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": name})];
    let labels = json!({"controller-revision-hash": "old"});
    let metadata = json!({"name": name, "labels": labels, "ownerReferences": owners});
    let spec = json!({"nodeName": node, "containers": [{"name": "c", "image": "c:1"}]});
    api.create(PODS, json!({"metadata": metadata, "spec": spec})).await;
    let path = format!("{PODS}/{name}");
    let need =
        json!({"type": "PodNeedUpgrade", "status": need, "message": "controllerrevision: new"});
    set_condition(api, &path, need).await.unwrap();
    path
}

async fn start(cluster: &Cluster, url: &str, name: &str, mode: &str) -> Agent {
    cluster.admin().create("/api/v1/nodes", json!({"metadata": {"name": name}})).await;
    let kubeconfig = cluster.kubeconfig(&User::node(name));
    Agent::builder().node(name, url, &kubeconfig).patient().flag("working-mode", mode).start().await
}

async fn routes(cluster: &Cluster) {
    let (api, link) = (cluster.admin(), Link::to(cluster));
    let daemon = pod(&api, "daemon", "edge", "DaemonSet", "True").await;
    pod(&api, "current", "edge", "DaemonSet", "False").await;
    pod(&api, "replica", "edge", "ReplicaSet", "True").await;
    pod(&api, "orphan-edge", "edge", "Node", "True").await;
    let far = pod(&api, "far", "other", "DaemonSet", "True").await;
    let agent = start(cluster, &link.url(), "edge", "edge").await;
    let owner = Owner::of_agent(&agent);
    let as_node = cluster.api(&User::node("edge"));
    let last = format!("{PODS}/orphan-edge");
    eventually("the node's right to its pods", async || as_node.try_get(&last).await).await;
    owner.sees_link(true).await;

    for (method, path, status) in [
        ("GET", Upgrade.path("default", "daemon"), 405),
        ("POST", "/pods".into(), 405),
        ("POST", Upgrade.path("default", "a%2Fb"), 404),
        ("POST", "/openyurt.io/v1/other".into(), 404),
        ("GET", format!("{}?latest=a/b", ota::UPGRADES), 400),
    ] {
        assert_eq!(owner.send(method, &path).await.unwrap().status, status, "{method} {path}");
    }
    for action in [Pull, Upgrade] {
        owner.gets(action, "absent", 500, "cannot get the pod").await;
        owner.gets(action, "far", 500, "cannot get the pod").await;
        owner.gets(action, "current", 403, "PodNeedUpgrade").await;
        owner.gets(action, "replica", 400, "only static pods").await;
        owner.gets(action, "orphan-edge", 403, "has no set").await;
    }
    assert!(api.get(&far).await["metadata"]["deletionTimestamp"].is_null());
    owner.gets(Rollback, "daemon", 403, "only bothy-manager").await;
    owner.bothy("apply absent").await.fails(3, "no upgradable pod");
    let entry = owner.finds("daemon", State::Pending).await;
    assert_eq!((&*entry.current, &*entry.pending), ("old", "new"));

    link.refuse();
    owner.sees_link(false).await;
    for action in [Pull, Upgrade] {
        owner.gets(action, "daemon", 503, "out of reach").await;
    }
    link.heal();
    owner.sees_link(true).await;

    owner.gets(Pull, "daemon", 200, "Image pre-pull requested for pod default/daemon").await;
    let mut images = condition(&api.get(&daemon).await, "PodImageReady").clone();
    assert_eq!([&images["status"], &images["message"]], ["False", "controllerrevision: new"]);
    owner.gets(Upgrade, "daemon", 403, "not pulled yet").await;
    images["status"] = "True".into();
    set_condition(&api, &daemon, images).await.unwrap();
    assert_eq!(
        owner.bothy("pull daemon").await.success(),
        "default/daemon has the images of new\n"
    );
    assert!(api.get(&daemon).await["metadata"]["deletionTimestamp"].is_null());
    owner.gets(Upgrade, "daemon", 200, "Start updating pod default/daemon").await;
    assert!(api.get(&daemon).await["metadata"]["deletionTimestamp"].is_string());
    owner.gets(Upgrade, "daemon", 403, "being deleted").await;

    agent.kill();
    owner.bothy("list").await.fails(4, "is bothy-agent running?");
}

/// On a cloud node, which keeps no views unless it has static pods. It has no runtime either.
async fn orders(cluster: &Cluster) {
    let (api, agent) = (cluster.admin(), start(cluster, &cluster.url(), "cloud", "cloud").await);
    let (owner, file) = (Owner::of_agent(&agent), agent.manifest_dir().join("web.yaml"));
    fs::create_dir(agent.manifest_dir()).unwrap();
    fs::write(agent.manifest_dir().join("other.yaml"), "").unwrap();
    agent.restart().await;

    let path = static_set::path("default", "web");
    let publish =
        async |template| static_set::digest(&api.apply(&path, static_set("web", &template)).await);
    let (namespace, name, manifest) = ("default".into(), "web".into(), "web".into());
    let mut order = Order { namespace, name, manifest, hash: "two".into(), ..Order::default() };
    let give = async |order: &Order, text: Value| {
        let patch = json!({"metadata": {"annotations": {order.key(): text}}});
        api.patch("/api/v1/nodes/cloud", patch).await;
    };
    let report = async || {
        let node = api.get("/api/v1/nodes/cloud").await;
        let text = node["metadata"]["annotations"]["report.bothy.dev/default.web"].as_str()?;
        Some(serde_json::from_str::<Report>(text).unwrap())
    };
    let answers = async |order: &Order, phase, words: &str| {
        give(order, json!(order).to_string().into()).await;
        eventually(&format!("the report {phase:?}"), async || {
            let report = report().await;
            let suits = |it: &Report| it.phase == phase && it.reason.contains(words);
            ensure!(report.as_ref().is_some_and(suits), "{report:?}");
            Ok(())
        })
        .await;
    };

    answers(&order, Phase::Refused, "no such file").await;
    let first = WEB.render(&WEB.template("v1"), "one");
    fs::write(&file, &first).unwrap();
    answers(&order, Phase::Idle, "").await;
    owner.gets(Upgrade, "web-cloud", 403, "no upgrade pending").await;
    let mut unfit = WEB.template("v2");
    unfit["spec"]["serviceAccountName"] = "web".into();
    (order.action, order.digest) = (Action::Stage, publish(unfit).await);
    answers(&order, Phase::Failed, "InvalidManifest").await;
    // A retry counts before the node has its turn.
    (order.action, order.retry) = (Action::Keep, "1".into());
    answers(&order, Phase::Idle, "").await;
    order.action = Action::Stage;
    let digest = publish(WEB.template("v2")).await;
    order.digest = "stale".into();
    answers(&order, Phase::Idle, "has changed since").await;
    order.digest = digest;
    answers(&order, Phase::Staged, "").await;
    order.action = Action::Apply;
    answers(&order, Phase::Pulling, "").await;
    owner.gets(Upgrade, "web-cloud", 403, "rolling update").await;

    let erase = json!({"metadata": {"annotations": {"report.bothy.dev/default.web": null}}});
    api.patch("/api/v1/nodes/cloud", erase).await;
    answers(&order, Phase::Pulling, "").await;
    fs::remove_file(&file).unwrap();
    events(&api, &["StaticPodRestored"]).await;
    assert_eq!(fs::read_to_string(&file).unwrap(), first);
    owner.measures("bothy_static_pod_repairs_total 1\n").await;

    order.action = Action::Keep;
    answers(&order, Phase::Idle, "").await;
    order.action = Action::Stage;
    answers(&order, Phase::Staged, "").await;
    let (pull, ()) = tokio::join!(owner.bothy("pull web"), async {
        owner.finds("web", State::Pulling).await;
        give(&order, Value::Null).await;
    });
    pull.fails(1, "called off");
    eventually("the report to go", async || report().await.is_none()).await;
    assert_eq!(owner.bothy("list -o json").await.success(), "[]\n");
    assert_eq!(fs::read_to_string(&file).unwrap(), first);
}

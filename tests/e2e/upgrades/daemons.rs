//! DaemonSets on real kubelets: one rolls past a node that is cut off, while another is upgraded over the air.

use bothy_tests::{Api, Node, Registry, Scheduler, Site, StaticPod, eventually, programs};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::manager::daemon_sets::{
    CONTROLLERS,
    set::{MAX_UNAVAILABLE, STRATEGY, Set, TIMEOUT, text},
};

/// Only their templates and ports are used.
const ROLLED: StaticPod = StaticPod { name: "web", port: 8100 };
const CONFIRMED: StaticPod = StaticPod { name: "web", port: 8101 };

/// It claims its port, so that two of it cannot be on one node.
fn template(web: StaticPod, version: &str) -> Value {
    let mut template = web.template(version);
    template["spec"]["containers"][0]["ports"] = json!([{"containerPort": web.port}]);
    template
}

#[tokio::test]
async fn daemon_sets_roll_past_a_cut_and_upgrade_over_the_air_with_a_way_back() {
    let builder = Site::builder().with_manager();
    let builder = CONTROLLERS.into_iter().fold(builder, |site, name| site.controller(name));
    let Some(site) = builder.or_skip().await else { return };
    let (_scheduler, registry) = (Scheduler::spawn(site.cluster()), Registry::start(&site));
    // The one that is cut off comes first in the order of a rolling update.
    let (far, near) = tokio::join!(site.node("far").start(), site.node("near").start());
    tokio::join!(Box::pin(rolling(&far, &near)), Box::pin(over_the_air(&near, &registry)));
}

async fn rolling(far: &Node<'_>, near: &Node<'_>) {
    let annotations = json!({STRATEGY: "AdvancedRollingUpdate", MAX_UNAVAILABLE: "1"});
    let set = Set::create(far.cluster(), annotations, template(ROLLED, "v1")).await;
    let release = async |version| {
        set.change(json!({"minReadySeconds": 1, "template": template(ROLLED, version)})).await;
    };
    let life = ROLLED.serving(far, "v1").await;
    set.says("far", "Ready", "True").await;
    far.cut();
    far.missed().await;
    release("v2").await;
    ROLLED.serving(near, "v2").await;
    assert_eq!(ROLLED.serving(far, "v1").await, life);
    far.heal();
    ROLLED.serving(far, "v2").await;
    set.says("far", "Ready", "True").await;

    let life = ROLLED.serving(near, "v2").await;
    release("crash").await;
    set.warns("UpgradeFailed", &["node far", "exited with code 3"]).await;
    assert_eq!(ROLLED.serving(near, "v2").await, life);
}

/// The exit code of `bothy upgrade`, and all that it printed.
async fn bothy(node: &Node<'_>, words: &str) -> (i32, String) {
    let run = async {
        let mut command = Command::new(programs::cli());
        command.arg("upgrade").args(words.split(' ')).kill_on_drop(true).output().await.unwrap()
    };
    let output = bothy_tests::in_time(words, node.inside(run)).await;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.code().unwrap(), printed)
}

async fn over_the_air(node: &Node<'_>, registry: &Registry) {
    let of = |version, image: &str| {
        let mut template = template(CONFIRMED, version);
        template["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "near"});
        template["spec"]["containers"][0]["image"] = image.into();
        template
    };
    let (old, new) = ("localhost/busybox:1", &*registry.push("app:2"));
    let set = Set::create(node.cluster(), json!({STRATEGY: "OTA"}), of("v1", old)).await;
    let offer = async |version, image: &str| {
        set.change(json!({"minReadySeconds": 1, "template": of(version, image)})).await;
        let (pod, message) = set.offered("near").await;
        let hash = message.trim_start_matches("controllerrevision: ");
        eventually("the offer", async || bothy(node, "list").await.1.contains(hash)).await;
        pod
    };
    let ends = async |verb: &str, code, part: &str| {
        let ended = bothy(node, &format!("{verb} {}/web", set.namespace)).await;
        assert!(ended.0 == code && ended.1.contains(part), "{verb}: {ended:?}");
    };
    let life = CONFIRMED.serving(node, "v1").await;

    offer("v2", &registry.name("app:absent")).await;
    ends("apply", 1, "not found").await;

    registry.hold();
    let pod = offer("v2", new).await;
    let post = async |route: &str| {
        let (namespace, name) = (&set.namespace, text(&pod["metadata"]["name"]));
        let path = format!("/openyurt.io/v1/namespaces/{namespace}/pods/{name}/{route}");
        node.inside(Api::plain("http://127.0.0.1:10267").request("POST", &path).send()).await.status
    };
    assert_eq!(post("imagepull").await, 200);
    set.says("near", "PodImageReady", "WaitPullImage").await;
    assert_eq!(post("upgrade").await, 403);
    registry.release();
    ends("pull", 0, "has the images").await;
    set.says("near", "PodImageReady", "PullImageSuccess").await;
    assert_eq!(CONFIRMED.serving(node, "v1").await, life);

    let requests = registry.requests("app");
    ends("apply", 0, "runs").await;
    assert_eq!(CONFIRMED.version(node).await.unwrap(), "v2");
    assert_eq!(registry.requests("app"), requests);
    ends("rollback", 0, "runs").await;
    assert_eq!(CONFIRMED.version(node).await.unwrap(), "v1");

    offer("crash", new).await;
    ends("apply", 1, "exited with code 3").await;
    assert_eq!(CONFIRMED.version(node).await.unwrap(), "v1");
    ends("apply", 3, "--retry").await;

    set.annotate(TIMEOUT, Some("8s")).await;
    offer("unready", new).await;
    ends("apply", 1, "after 8s").await;
    CONFIRMED.serving(node, "v1").await;
    set.warns("UpgradeFailed", &["node near", "after 8s"]).await;
}

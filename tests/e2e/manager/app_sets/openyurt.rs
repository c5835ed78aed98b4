//! From no rights and no CRD, through OpenYurt's of 1.3 and of later releases, to ours.

use bothy_tests::{Cluster, ControllerManager, Manager, User, eventually, repository};
use serde_json::{Value, json};

use super::{
    App, POOL, Shop, drift, image_for, in_pool, name, running, template,
    their_objects::{definition, deploy},
};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const SETS: &str = "yurtappsets.apps.openyurt.io";
const FLAGS: [&str; 2] = ["--controllers=yurtappset,yurtappdaemon", "--leader-elect=false"];

async fn manager(cluster: &Cluster) -> Manager {
    let kubeconfig = cluster.token_kubeconfig(Manager::token(cluster).await, &cluster.url());
    Manager::builder(&kubeconfig).arg(FLAGS[0]).arg(FLAGS[1]).start().await
}

#[tokio::test]
async fn workloads_are_adopted_under_their_crds_and_kept_under_ours() {
    let cluster = Cluster::start().await;
    let _deployments = ControllerManager::builder(&cluster).controller("deployment").spawn();
    let shop = Shop::open(&cluster).await;
    let powerless = Manager::builder(&cluster.kubeconfig(&User::node("nobody")));
    let powerless = powerless.arg(FLAGS[0]).arg(FLAGS[1]).start().await;
    eventually("the rights to be missed", async || powerless.log().contains("it starts once"))
        .await;
    assert!(!powerless.probes().request("GET", "/readyz").send().await.text().contains("yurtapp"));
    drop(powerless);

    shop.api.create(CRDS, definition("YurtAppSet", "v1alpha1")).await;
    shop.api.create(CRDS, definition("YurtAppDaemon", "v1alpha1")).await;
    cluster.deploy("rbac/manager.yaml").await;
    Box::pin(from_1_3(&cluster, &shop)).await;
    shop.api.delete(&format!("{CRDS}/{SETS}")).await;
    eventually("1.3's CRD to go", async || shop.api.status(&format!("{CRDS}/{SETS}")).await == 404)
        .await;
    shop.api.create(CRDS, definition("YurtAppSet", "v1beta1")).await;
    let (set, first) = Box::pin(from_later(&cluster, &shop)).await;

    let ours = repository().join(format!("deploy/crds/{SETS}.yaml"));
    let (kubectl, replace) = (cluster.kubectl(), ["replace", "-f", ours.to_str().unwrap()]);
    eventually("our CRD", async || kubectl.try_run(&replace).await).await;
    let second = manager(&cluster).await;
    Box::pin(drift::is_repaired_and_no_other_pool_restarts(&cluster, &shop)).await;
    Box::pin(two_managers_make_one_workload_for_a_pool(&shop)).await;
    drop((first, second));

    // The managers were killed at any point, so one more may have something to finish.
    let mut last = manager(&cluster).await;
    for attempt in 0.. {
        if is_silent(&last).await {
            break;
        }
        assert!(attempt < 3, "each new manager writes");
        last = manager(&cluster).await;
    }

    shop.api.delete(&format!("{CRDS}/nodepools.apps.openyurt.io")).await;
    set.says("Accepted", "False", "the NodePool CRD is missing").await;
    set.runs_in(["moor", "quay"]).await;
}

/// Waits until the workload is sealed, and checks that its pods are untouched.
async fn is_adopted(app: &App<'_>, theirs: &Value) -> String {
    let path = format!("{}/{}", app.shop.all("deployments"), name(theirs));
    let is_sealed = async || {
        app.shop.api.get(&path).await["metadata"]["annotations"]["bothy.dev/rendered"].is_string()
    };
    eventually("the adoption", is_sealed).await;
    assert_eq!(app.rollouts(&path).await, 1);
    let now = app.shop.api.get(&path).await;
    assert_eq!(now["metadata"]["uid"], theirs["metadata"]["uid"]);
    assert_eq!(now["spec"]["template"].to_string(), theirs["spec"]["template"].to_string());
    path
}

async fn from_1_3(cluster: &Cluster, shop: &Shop) {
    let spec = |app: &str, is_defaulted: bool| {
        let mut base = template(app);
        base["spec"]["replicas"] = 2.into();
        let pod = &mut base["spec"]["template"]["spec"];
        pod["hostNetwork"] = true.into();
        let till = &mut pod["containers"][0];
        till["ports"] = json!([{"containerPort": 80}]);
        if is_defaulted {
            till["imagePullPolicy"] = "Always".into();
            till["ports"] = json!([{"containerPort": 80, "hostPort": 80, "protocol": "TCP"}]);
        }
        json!({"selector": base["spec"]["selector"], "workloadTemplate": {"deploymentTemplate": base}})
    };
    let (mut of_set, mut of_daemon) = (spec("old", true), spec("daemon", true));
    of_set["topology"] = json!({"pools": [
        {"name": "quay", "replicas": 1, "nodeSelectorTerm": in_pool("quay")},
        {"name": "moor", "nodeSelectorTerm": in_pool("moor")},
    ]});
    of_daemon["nodepoolSelector"] = shop.selector();
    let set = shop.create("v1alpha1/YurtAppSet", "old", &of_set).await;
    let daemon = shop.create("v1alpha1/YurtAppDaemon", "daemon", &of_daemon).await;
    let theirs =
        [deploy(&set, "quay", "till:1").await, deploy(&daemon, "quay", "till:by-hand").await];
    let edited = deploy(&set, "moor", "till:by-hand").await;
    // The daemon's file is applied before any manager runs, and the set's afterwards.
    shop.api.patch(&daemon.path, json!({"spec": spec("daemon", false)})).await;

    let first = manager(cluster).await;
    is_adopted(&set, &theirs[0]).await;
    let status =
        json!({"currentRevision": "old-7c9d5b6f48", "poolReplicas": {"quay": 1, "moor": 0}});
    shop.sees(&set.path, json!({"status": status})).await;
    // The user's file, without what the webhook had added.
    set.edit(spec("old", false)).await;
    is_adopted(&set, &theirs[0]).await;
    shop.sees(&is_adopted(&set, &edited).await, json!({"spec": {"replicas": 0}})).await;
    set.says("Accepted", "False", "moor has no replicas").await;

    daemon.says("Accepted", "False", "the NodePool CRD is missing").await;
    daemon.runs_in(["quay"]).await;
    // A new CRD has no pools at first, and the workload of a pool that does not exist is deleted.
    drop(first);
    cluster.deploy("crds/nodepools.apps.openyurt.io.yaml").await;
    shop.pool("moor", json!({})).await;
    shop.pool("quay", json!({})).await;
    let _manager = manager(cluster).await;
    is_adopted(&daemon, &theirs[1]).await;
    daemon.runs_in(["moor", "quay"]).await;
    daemon.says("Accepted", "True", "").await;
}

async fn from_later<'a>(cluster: &Cluster, shop: &'a Shop) -> (App<'a>, Manager) {
    let workload = json!({"workloadTemplate": {"deploymentTemplate": template("till")}});
    let spec = json!({"nodepoolSelector": shop.selector(), "workload": workload});
    let set = shop.create("v1beta1/YurtAppSet", "till", &spec).await;
    // yurt-manager has let a hand edit stand in `moor`, and `quay` is changed while no manager runs.
    let theirs = deploy(&set, "moor", "till:by-hand").await;
    deploy(&set, "quay", "till:1").await;
    let [_, quay] = set.runs_in(["moor", "quay"]).await;
    assert_eq!(set.rollouts(&quay).await, 1);
    let mut tweaks = vec![image_for("quay", "till:2")];
    shop.api.patch(&set.path, json!({"spec": {"workload": {"workloadTweaks": tweaks}}})).await;

    let manager = manager(cluster).await;
    let moor = is_adopted(&set, &theirs).await;
    set.hears("AdoptedAsItIs", name(&theirs)).await;
    shop.sees(&quay, running("till:2")).await;
    tweaks.push(json!({"pools": ["moor"], "tweaks": {"replicas": 2}}));
    set.tweak(json!(tweaks)).await;
    shop.sees(&moor, json!({"spec": {"replicas": 2}})).await;
    // Its name is random, so only a listing shows that the pool has one.
    drift::undoes(&set, &moor, json!({"metadata": {"labels": {POOL: null}}})).await;
    is_adopted(&set, &theirs).await;

    set.edit(
        json!({"nodepoolSelector": {"matchExpressions": [{"key": "shop", "operator": "Inn"}]}}),
    )
    .await;
    set.says("Accepted", "False", "InvalidFields").await;
    set.runs_in(["moor", "quay"]).await;
    tweaks.push(image_for("moor", "till:3"));
    set.edit(json!({"nodepoolSelector": {"matchExpressions": null}, "workload": {"workloadTweaks": tweaks}})).await;
    shop.sees(&moor, running("till:3")).await;
    assert_eq!([set.rollouts(&moor).await, set.rollouts(&quay).await], [2, 2]);
    (set, manager)
}

async fn two_managers_make_one_workload_for_a_pool(shop: &Shop) {
    let mut changes =
        shop.api.watch(&(shop.all("deployments") + "?watch=true&labelSelector=app%3Dtwice")).await;
    let (base, pools) = (template("twice"), ["a", "b", "c", "d"]);
    let entries = pools.map(|name| json!({"name": name, "nodeSelectorTerm": in_pool(name)}));
    let spec = json!({
        "selector": base["spec"]["selector"], "workloadTemplate": {"deploymentTemplate": base},
        "topology": {"pools": entries},
    });
    let set = shop.create("v1alpha1/YurtAppSet", "twice", &spec).await;
    let paths = set.runs_in(pools).await;
    set.edit(json!({"workloadTemplate": {"deploymentTemplate": {"spec": {"minReadySeconds": 1}}}}))
        .await;
    let mut made = 0;
    loop {
        let event = changes.next().await;
        made += usize::from(event["type"] == "ADDED");
        if event["object"]["spec"]["minReadySeconds"] == 1 {
            break;
        }
    }
    assert_eq!(made, pools.len());
    for path in paths {
        shop.sees(&path, json!({"spec": {"minReadySeconds": 1}})).await;
        assert_eq!(set.rollouts(&path).await, 1);
    }
}

/// Whether it has looked at everything without a write, or even a dry run.
async fn is_silent(manager: &Manager) -> bool {
    for (controller, objects) in [("yurtappset", 3.0), ("yurtappdaemon", 1.0)] {
        let looks = format!(
            r#"controller_runtime_reconcile_total{{controller="{controller}",result="success"}}"#
        );
        eventually("a look at each", async || manager.metric(&looks).await >= Some(objects)).await;
    }
    let mut writes = None;
    for method in ["POST", "PATCH", "DELETE"] {
        writes = writes.or(manager
            .metric(&format!(r#"rest_client_requests_total{{method="{method}"}}"#))
            .await);
    }
    writes.is_none()
}

//! `servicetopology`, beside Kubernetes' own controllers of slices and Endpoints.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bothy_tests::{Cluster, ControllerManager, eventually};
use serde_json::{Value, json};

use super::{BY_NODE, BY_POOL, Space, TOPOLOGY, create_pool, manager, set_members};

const FLAGS: &str = "--controllers=servicetopologyendpointslices,serviceisolation \
    --service-topology-delay=100ms --service-report-delay=1h";
const TRIGGER: &str = "openyurt.io/update-trigger";
const DIGEST: &str = "bothy.dev/topology-digest";

/// The triggers of the objects that have endpoints, 0 for none. A slice that Kubernetes named goes
/// by `SERVICE-own`, and Endpoints by their name.
type Triggers = BTreeMap<String, u64>;

async fn triggers(space: &Space) -> Triggers {
    let objects = [space.list("endpointslices").await, space.list("endpoints").await].concat();
    let filled = objects.iter().filter(|one| {
        one["endpoints"][0].is_object() || one["subsets"][0]["addresses"][0].is_object()
    });
    let entry = |object: &Value| {
        let metadata = &object["metadata"];
        let labels = &metadata["labels"];
        let own = labels["endpointslice.kubernetes.io/managed-by"].as_str();
        let own =
            own.and(labels["kubernetes.io/service-name"].as_str()).map(|of| format!("{of}-own"));
        let trigger = metadata["annotations"][TRIGGER].as_str().map_or(0, |at| at.parse().unwrap());
        (own.unwrap_or(metadata["name"].as_str().unwrap().into()), trigger)
    };
    filled.map(entry).collect()
}

/// Waits until these have a later trigger, and checks that no other has.
async fn refreshed(space: &Space, known: &mut Triggers, names: &str) {
    let what = format!("a refresh of {names}");
    let now = eventually(&what, async || -> Result<_> {
        let now = triggers(space).await;
        ensure!(names.split_whitespace().all(|name| now[name] > known[name]), "{now:?}");
        Ok(now)
    });
    let now = now.await;
    known.extend(names.split_whitespace().map(|name| (name.into(), now[name])));
    assert_eq!(*known, now);
}

/// Lets the manager see all changes of Services so far.
async fn catch_up(space: &Space, word: &str) {
    space.annotate("clock", json!({TOPOLOGY: word})).await;
    space.told("clock", "InvalidTopologyAnnotation", word, 1).await;
}

async fn report(space: &Space, message: &str) {
    let conditions = json!([{"type": "Autonomy", "status": "True", "message": message}]);
    space.api.patch("/api/v1/nodes/n1/status", json!({"status": {"conditions": conditions}})).await;
}

/// `web` has a pod in the north, `db` Endpoints in the south, and `two` a slice in each pool.
async fn populate(space: &Space) {
    let api = &space.api;
    for (pool, node) in [("north", "n1"), ("south", "s1")] {
        create_pool(api, pool, json!({})).await;
        set_members(api, pool, &[node]).await;
        space.slice(&format!("two-{pool}"), &[(node, true)]).await;
    }
    let labels = json!({"apps.openyurt.io/nodepool": "north"});
    api.create("/api/v1/nodes", json!({"metadata": {"name": "n1", "labels": labels}})).await;
    let spec = json!({"nodeName": "n1", "containers": [{"name": "web", "image": "none"}]});
    let pod = json!({"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": spec});
    api.create(&space.path("pods"), pod).await;
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let status = json!({"podIP": "10.1.0.9", "podIPs": [{"ip": "10.1.0.9"}], "conditions": ready});
    space.patch("pods/web/status", json!({"status": status})).await;
    space.slice("free-1", &[("n1", true)]).await;

    for (name, scope) in
        [("db", Some(BY_POOL)), ("two", Some(BY_POOL)), ("free", None), ("clock", None)]
    {
        space.service(name, Value::from_iter(scope.map(|key| (TOPOLOGY, key))), json!({})).await;
    }
    space.service("web", json!({TOPOLOGY: BY_POOL}), json!({"selector": {"app": "web"}})).await;
    // As it starts, Kubernetes deletes Endpoints whose Service it has not seen.
    eventually("web's Endpoints", async || api.try_get(&space.path("endpoints/web")).await).await;
    let subset =
        json!({"addresses": [{"ip": "10.2.0.9", "nodeName": "s1"}], "ports": [{"port": 80}]});
    let endpoints = json!({"metadata": {"name": "db"}, "subsets": [subset]});
    api.create(&space.path("endpoints"), endpoints).await;
}

#[tokio::test]
async fn what_a_change_concerns_is_sent_again_while_a_node_may_run_yurthub() {
    let cluster = Box::pin(Cluster::start()).await;
    let names = ["endpoint", "endpointslice", "endpointslicemirroring"];
    let builder = ControllerManager::builder(&cluster);
    let _controllers = names.iter().fold(builder, |all, name| all.controller(name)).spawn();
    cluster.deploy("rbac/manager.yaml").await;
    cluster.deploy("crds/nodepools.apps.openyurt.io.yaml").await;
    let (space, api) = (Space::new(&cluster).await, cluster.admin());
    populate(&space).await;
    report(&space, "bothy-agent: all is well").await;
    let all = "db db-own free-1 two-north two-south web web-own";
    let mut known = Triggers::from_iter(all.split(' ').map(|name| (name.into(), 0)));
    eventually("Kubernetes' slices", async || triggers(&space).await == known).await;

    let first = manager(&cluster, FLAGS).await;
    catch_up(&space, "first").await;
    refreshed(&space, &mut known, "").await;
    report(&space, "from another hub").await;
    refreshed(&space, &mut known, &all.replace("free-1", "")).await;

    set_members(&api, "north", &["n1", "n2"]).await;
    refreshed(&space, &mut known, "web web-own two-north").await;
    // These follow each other within a second, unless the machine is busy.
    for scope in [json!(BY_NODE), json!(BY_POOL), Value::Null] {
        space.annotate("free", json!({TOPOLOGY: scope})).await;
        refreshed(&space, &mut known, "free-1").await;
    }
    assert_eq!(
        space.get("endpointslices/free-1").await["metadata"]["annotations"][DIGEST],
        json!(null)
    );

    // Kubernetes keeps the annotations when it rewrites its objects.
    space.patch("services/web", json!({"metadata": {"labels": {"new": "label"}}})).await;
    for kind in ["endpoints", "endpointslices"] {
        let query = format!("{kind}?labelSelector=new");
        eventually("the label", async || !space.list(&query).await.is_empty()).await;
    }
    first.terminate().await;

    set_members(&api, "south", &[]).await;
    let second = manager(&cluster, FLAGS).await;
    refreshed(&space, &mut known, "db db-own two-south").await;

    report(&space, "bothy-agent: back again").await;
    eventually("the last YurtHub to go", async || second.log().contains("no node runs")).await;
    space.annotate("web", json!({TOPOLOGY: BY_NODE})).await;
    catch_up(&space, "second").await;
    refreshed(&space, &mut known, "").await;
    assert!(second.metric("bothy_topology_refreshes_total").await <= Some(2.0));
}

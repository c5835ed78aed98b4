//! While a pool's nodes cannot be read, no other pool's endpoints get through.

use bothy_tests::{Api, Cluster, crd, eventually, in_some_round};
use serde_json::{Value, json};

use super::support::{Edge, POOL, TOPOLOGY, Watchers, grant_nodes};

const DEFINITION: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.apps.openyurt.io";
const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/bothy:node";
const ALONE: [&str; 1] = ["web 10.1.0.1"];
const WITH_NEAR: [&str; 1] = ["web 10.1.0.1 10.1.0.4"];
const WITH_NEXT: [&str; 1] = ["web 10.1.0.1 10.1.0.3"];

/// Defines NodePools with only one of the older versions served, and returns their path.
async fn serve_only(api: &Api, served: &str) -> String {
    let mut definition = crd("apps.openyurt.io/v1alpha1", "NodePool");
    let schema = definition["spec"]["versions"][0]["schema"].take();
    let version = |name| json!({"name": name, "served": name == served, "storage": name == "v1alpha1", "schema": schema});
    definition["spec"]["versions"] = json!([version("v1alpha1"), version("v1beta1")]);
    definition["spec"]["scope"] = "Cluster".into();
    api.apply(DEFINITION, definition).await;
    let pools = format!("/apis/apps.openyurt.io/{served}/nodepools");
    eventually("NodePools", async || api.try_get(&pools).await).await;
    pools
}

async fn put(edge: &Edge<'_>, pools: &str, name: &str, neighbour: &str) {
    let pool = json!({
        "apiVersion": pools.trim_start_matches("/apis/").trim_end_matches("/nodepools"),
        "kind": "NodePool", "metadata": {"name": name}, "status": {"nodes": [edge.name, neighbour]},
    });
    edge.upstream.apply(&format!("{pools}/{name}"), pool).await;
}

/// Gives nodes these rules, and waits until the right to NodePools is as `allowed` says.
async fn set_rules(edge: &Edge<'_>, rules: &[Value], pools: &str, allowed: bool) {
    edge.upstream.patch(ROLE, json!({"rules": rules})).await;
    let node = edge.cluster.api(&bothy_tests::User::node(&edge.name));
    eventually("the node's rights", async || (node.status(pools).await == 200) == allowed).await;
}

#[tokio::test]
async fn a_pool_that_is_undefined_missing_or_forbidden_confines_traffic_to_the_node() {
    let cluster = Cluster::start().await;
    grant_nodes(&cluster).await;
    let (edge, api) = (Edge::on(&cluster, |agent| agent).await, cluster.admin());
    edge.service("web", "ClusterIP", json!({TOPOLOGY: "openyurt.io/nodepool"})).await;
    edge.set_endpoints("web", &[&edge.name, "far", "next", "near"]).await;
    let slices = edge.slices_for("kube-proxy");
    let watch = async |first: &[&str]| Watchers {
        forbidden: &["10.1.0.2"],
        ..Watchers::start(&[&slices], first).await
    };
    slices.comes_to(&ALONE).await;
    in_some_round("a confined first answer", async |_| {
        edge.agent.restart().await;
        slices.gives(&ALONE).await
    })
    .await;
    let mut watchers = watch(&ALONE).await;

    let pools = serve_only(&api, "v1alpha1").await;
    put(&edge, &pools, "elsewhere", "far").await;
    put(&edge, &pools, &edge.pool, "near").await;
    watchers.are_told(&WITH_NEAR).await;
    api.delete(&format!("{pools}/{}", edge.pool)).await;
    watchers.are_told(&ALONE).await;

    // An upgrade of the CRD takes away the version that the hub reads.
    let pools = serve_only(&api, "v1beta1").await;
    put(&edge, &pools, &edge.pool, "near").await;
    put(&edge, &pools, "next", "next").await;
    watchers.are_told(&WITH_NEAR).await;
    edge.reboot_offline().await;
    let mut watchers = watch(&WITH_NEAR).await;
    edge.go_online().await;

    // The old pool is another pool now, whether or not the new one can be read.
    let rules = api.get(ROLE).await["rules"].as_array().unwrap().clone();
    let mut fewer = rules.clone();
    fewer.retain(|rule| rule["apiGroups"] != json!(["apps.openyurt.io"]));
    set_rules(&edge, &fewer, &pools, false).await;
    edge.label(json!({POOL: "next"})).await;
    watchers.are_told(&ALONE).await;
    set_rules(&edge, &rules, &pools, true).await;
    watchers.are_told(&WITH_NEXT).await;
}

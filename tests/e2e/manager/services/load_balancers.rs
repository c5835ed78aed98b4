//! `loadbalancerset`. The tests play the load balancer's implementation.

use anyhow::{Result, ensure};
use bothy_tests::{eventually, unique};
use serde_json::{Value, json};

use super::{POOLS, Space, create_pool};
use crate::manager::managed;

const SELECTOR: &str = "service.openyurt.io/nodepool-labelselector";
const FINALIZER: &str = "poolservice.openyurt.io/resources";

fn balanced() -> Value {
    json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/vip"})
}

impl Space {
    async fn has_pool_services(&self, names: &[&str]) {
        eventually(&format!("the PoolServices {names:?}"), async || -> Result<()> {
            let all = self.list("poolservices").await;
            let all = Vec::from_iter(all.iter().map(|one| &one["metadata"]["name"]));
            ensure!(json!(all) == json!(names), "{all:?}");
            Ok(())
        })
        .await;
    }

    /// Waits until the object has this value at a JSON pointer, null for none.
    async fn shows(&self, object: &str, pointer: &str, value: Value) {
        eventually(&format!("{object}{pointer} to be {value}"), async || -> Result<()> {
            let found = self.get(object).await;
            ensure!(*found.pointer(pointer).unwrap_or(&Value::Null) == value, "{found}");
            Ok(())
        })
        .await;
    }
}

#[tokio::test]
async fn each_selected_pool_gets_a_pool_service_and_the_service_gets_what_they_report() {
    let cluster = &Box::pin(managed()).await.0;
    let (space, label) = (Space::new(cluster).await, unique("lb"));
    let [a, b] = ["a", "b"].map(|end| format!("{label}-{end}"));
    let [web_a, web_b] = [&a, &b].map(|pool| format!("web-{pool}"));
    let [at_a, at_b] = [&web_a, &web_b].map(|name| format!("poolservices/{name}"));
    let (web, addresses) = ("services/web", "/status/loadBalancer/ingress");

    let service = space.service("web", json!({SELECTOR: label}), balanced()).await;
    space.told("web", "NoMatchNodePool", "no load balancer", 1).await;
    let pool = create_pool(&space.api, &a, json!({&label: "a"})).await;
    create_pool(&space.api, &b, json!({})).await;
    space.has_pool_services(&[&web_a]).await;
    space.api.patch(&format!("{POOLS}/{b}"), json!({"metadata": {"labels": {&label: "b"}}})).await;
    space.has_pool_services(&[&web_a, &web_b]).await;

    let made = space.get(&at_a).await;
    let labels = json!({
        "openyurt.io/service-name": "web",
        "openyurt.io/pool-name": a,
        "poolservice.openyurt.io/managed-by": "load-balancer-set-controller",
    });
    let owners = json!([
        {"apiVersion": "v1", "kind": "Service", "name": "web", "uid": service["metadata"]["uid"],
            "controller": true, "blockOwnerDeletion": true},
        {"apiVersion": pool["apiVersion"], "kind": "NodePool", "name": a,
            "uid": pool["metadata"]["uid"], "blockOwnerDeletion": true},
    ]);
    assert_eq!(
        [&made["metadata"]["labels"], &made["metadata"]["ownerReferences"]],
        [&labels, &owners]
    );
    assert_eq!(made["spec"], json!({"loadBalancerClass": "example.com/vip"}));

    // Every field of OpenYurt's is kept.
    let port = json!({"port": 80, "protocol": "TCP", "error": "example.com/Busy"});
    let full =
        json!({"ip": "192.0.2.1", "hostname": "b.example", "ipMode": "Proxy", "ports": [port]});
    let status = json!({
        "loadBalancer": {"ingress": [full]},
        "aggregateToLabels": {"tier": "gold", "site": "b"},
        "aggregateToAnnotations": {"id": "2"},
        "conditions": [{
            "type": "Ready", "status": "True", "reason": "Up", "message": "",
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
        }],
    });
    space.patch(&format!("{at_b}/status"), json!({"status": status})).await;
    space.shows(&at_b, "/status", status).await;
    let status = json!({
        "loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]},
        "aggregateToLabels": {"tier": "gold", "site": "a"},
        "aggregateToAnnotations": {"id": "1"},
    });
    space.patch(&format!("{at_a}/status"), json!({"status": status})).await;
    let plain = json!({"ip": "192.0.2.2", "ipMode": "VIP"});
    space.shows(web, addresses, json!([full, plain])).await;
    space.shows(web, "/metadata/annotations/aggregated.id", json!("1,2")).await;
    space.shows(web, "/metadata/labels", json!({"aggregated.tier": "gold"})).await;
    space.told("web", "CannotAggregate", "aggregated.site", 1).await;

    let edit = json!({"labels": {"openyurt.io/service-name": "other"}, "ownerReferences": null});
    space.patch(&at_a, json!({"metadata": edit})).await;
    space.shows(&at_a, "/metadata/labels", labels).await;
    space.shows(&at_a, "/metadata/ownerReferences", owners).await;
    space.told(&web_a, "Modified", "set back", 1).await;

    space.annotate("web", json!({SELECTOR: format!("{label} in (a")})).await;
    space.told("web", "InvalidNodePoolSelector", "expected \")\"", 1).await;
    space.has_pool_services(&[&web_a, &web_b]).await;
    space.annotate("web", json!({SELECTOR: format!("{label} in (a)")})).await;
    space.has_pool_services(&[&web_a]).await;
    space.shows(web, addresses, json!([plain])).await;
    space.shows(web, "/metadata/labels/aggregated.site", json!("a")).await;
    assert_eq!(space.get(&at_a).await["metadata"]["uid"], made["metadata"]["uid"]);

    space.annotate("web", json!({SELECTOR: null, "mine": "stays"})).await;
    space.shows(web, "/metadata/finalizers", Value::Null).await;
    let left = space.get(web).await;
    assert_eq!(left["metadata"]["annotations"], json!({"mine": "stays"}));
    assert_eq!(
        [&left["metadata"]["labels"], &left["status"]["loadBalancer"]],
        [&json!(null), &json!({})]
    );
    space.has_pool_services(&[]).await;
}

#[tokio::test]
async fn a_clash_or_a_bad_address_holds_up_no_other_and_a_service_outlasts_its_pool_services() {
    let cluster = &Box::pin(managed()).await.0;
    let (space, label) = (Space::new(cluster).await, unique("lb"));
    let (short, longer) = (label.clone(), format!("x-{label}"));
    for (pool, of) in [(&short, "web-x"), (&longer, "web"), (&format!("y-{label}"), "web")] {
        create_pool(&space.api, pool, json!({&label: of})).await;
    }
    let [shared, own] = ["x", "y"].map(|part| format!("web-{part}-{label}"));
    let foreign = json!({
        "apiVersion": "network.openyurt.io/v1alpha1", "kind": "PoolService", "metadata": {"name": own},
    });
    let path = space.path("poolservices");
    eventually("the kind", async || {
        space.api.request("POST", &path).json(&foreign).send().await.success()
    })
    .await;

    space.service("web-x", json!({SELECTOR: format!("{label}=web-x")}), balanced()).await;
    space.has_pool_services(&[&shared, &own]).await;
    space.service("web", json!({SELECTOR: format!("{label}=web")}), balanced()).await;
    space.told("web", "ManagedConflict", &own, 1).await;
    space.told(&shared, "ManagedConflict", "/web needs this name", 1).await;
    assert_eq!(space.get(&format!("poolservices/{own}")).await["metadata"]["labels"], json!(null));

    let (held, owner) = (format!("poolservices/{shared}"), "/metadata/ownerReferences/0/name");
    space.patch(&held, json!({"metadata": {"finalizers": ["example.com/release"]}})).await;
    space.api.delete(&space.path("services/web-x")).await;
    let is_deleted = async || space.get(&held).await["metadata"]["deletionTimestamp"].is_string();
    eventually("the PoolService's deletion", is_deleted).await;
    assert_eq!(space.get("services/web-x").await["metadata"]["finalizers"], json!([FINALIZER]));
    space.shows(&held, owner, json!("web-x")).await;
    space.patch(&held, json!({"metadata": {"finalizers": null}})).await;
    let is_gone = async || space.api.status(&space.path("services/web-x")).await == 404;
    eventually("the Service to go", is_gone).await;
    space.has_pool_services(&[&shared, &own]).await;
    space.shows(&held, owner, json!("web")).await;

    let status =
        json!({"loadBalancer": {"ingress": [{"ip": "nowhere"}]}, "aggregateToLabels": {"a": "b"}});
    space.patch(&format!("{held}/status"), json!({"status": status})).await;
    space.told("web", "CannotAggregate", "nowhere", 1).await;
    space.shows("services/web", "/metadata/labels", json!({"aggregated.a": "b"})).await;
    space.api.delete(&format!("{POOLS}/{longer}")).await;
    space.has_pool_services(&[&own]).await;

    // One that is left by a Service that went without its finalizer.
    let labels = json!({
        "openyurt.io/service-name": "gone",
        "openyurt.io/pool-name": "a",
        "poolservice.openyurt.io/managed-by": "load-balancer-set-controller",
    });
    let mut left = foreign.clone();
    left["metadata"] = json!({"name": "gone-a", "labels": labels});
    Box::pin(space.api.create(&path, left)).await;
    space.has_pool_services(&[&own]).await;

    space.service("classless", json!({SELECTOR: label}), json!({"type": "LoadBalancer"})).await;
    space.told("classless", "NodePoolSelectorIgnored", "loadBalancerClass", 1).await;
}

//! EndpointSlices of exported Services, reported under the rights of `deploy/rbac`.

use anyhow::ensure;
use bothy_tests::{Cluster, User, eventually, unique};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use crate::works::site::{Site, collection, gone, path, uid, version};

const MANAGED_BY: &str = "endpointslice.karmada.io/managed-by";

/// An agent reports every export in the shared member, another test's too, so the tests take turns.
async fn site() -> (MutexGuard<'static, ()>, Site<'static>) {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let site = Site::shared().await;
    let crd = bothy_tests::crd("multicluster.x-k8s.io/v1alpha1", "ServiceExport");
    site.local().apply(&path(&crd), crd).await;
    (turn, site)
}

fn export(site: &Site<'_>, service: &str) -> Value {
    site.manifest("multicluster.x-k8s.io/v1alpha1", "ServiceExport", service, json!({}))
}

/// Makes a slice as the member's controller does for a delivered Service, whose labels it copies.
async fn add_slice(site: &Site<'_>, name: &str, service: &str, manager: &str) -> String {
    let content = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]});
    let mut slice = site.manifest("discovery.k8s.io/v1", "EndpointSlice", name, content);
    slice["metadata"]["labels"] = json!({
        "kubernetes.io/service-name": service,
        "endpointslice.kubernetes.io/managed-by": manager,
        "karmada.io/managed": "true",
    });
    site.local().create(&collection(&slice), slice.clone()).await;
    path(&slice)
}

async fn move_slice(site: &Site<'_>, path: &str, address: &str) {
    site.local().patch(path, json!({"endpoints": [{"addresses": [address]}]})).await;
}

/// Waits for exactly these reports, as `slice=address by kinds`, and returns their Works. Meanwhile
/// it lets deleted ones go, as Karmada's controllers do.
async fn reported(site: &Site<'_>, wanted: &[&str]) -> Vec<Value> {
    let selector = format!("labelSelector={MANAGED_BY}");
    eventually(&format!("the reports to be {wanted:?}"), async || {
        let list = site.central().get(&format!("{}?{selector}", site.work_path(""))).await;
        let mut works = list["items"].as_array().unwrap().clone();
        // A test that failed may have left its exports behind.
        works.retain(|work| manifest(work)["metadata"]["namespace"] == site.namespace);
        let mut found = Vec::new();
        for work in &works {
            if !work["metadata"]["deletionTimestamp"].is_null() {
                let release = json!({"metadata": {"finalizers": null}});
                site.central().patch(&work_path(site, work), release).await;
                found.push("one that is being deleted".into());
            }
            let (slice, by) = (manifest(work), &work["metadata"]["labels"][MANAGED_BY]);
            let (name, address) = (&slice["metadata"]["name"], &slice["endpoints"][0]["addresses"]);
            found.push(format!("{name}={} by {by}", address[0]).replace('"', ""));
        }
        ensure!(found == wanted, "{found:?}");
        Ok(works)
    })
    .await
}

fn manifest(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

fn work_path(site: &Site<'_>, work: &Value) -> String {
    site.work_path(work["metadata"]["name"].as_str().unwrap())
}

fn requests(cluster: &Cluster, containing: &str) -> Vec<String> {
    let ours =
        |event: &Value| event["userAgent"].as_str().is_some_and(|a| a.starts_with("bothy-agent"));
    let uris = cluster
        .audit_with(containing)
        .into_iter()
        .filter(ours)
        .map(|event| event["requestURI"].to_string());
    uris.filter(|uri| uri.contains(containing)).collect()
}

#[tokio::test]
async fn slices_of_exported_services_are_reported_through_outages_and_restarts() {
    let (_turn, site) = site().await;
    let first = add_slice(&site, "web-1", "web", "local").await;
    add_slice(&site, "web-imported", "web", "endpointslice-controller.karmada.io").await;
    add_slice(&site, "private-1", "private", "local").await;
    let agent = site.agent().start().await;
    site.deliver("export", &[export(&site, "web"), export(&site, &"long".repeat(20))]).await;
    let work = reported(&site, &["web-1=192.0.2.1 by ServiceExport"]).await.remove(0);
    assert_eq!(work["spec"]["suspendDispatching"], true);
    assert_eq!(work["metadata"]["finalizers"], json!(["karmada.io/endpointslice-controller"]));
    assert_eq!(work["metadata"]["labels"]["endpointslice.karmada.io/name"], "web");
    assert_eq!(work["metadata"]["labels"]["endpointslice.karmada.io/namespace"], site.namespace);

    // A report that loses its labels, or is deleted, comes back.
    site.central().patch(&work_path(&site, &work), json!({"metadata": {"labels": null}})).await;
    reported(&site, &["web-1=192.0.2.1 by ServiceExport"]).await;
    site.central().delete(&work_path(&site, &work)).await;
    let again = reported(&site, &["web-1=192.0.2.1 by ServiceExport"]).await.remove(0);
    assert_ne!(uid(&again), uid(&work));

    site.link.refuse();
    move_slice(&site, &first, "192.0.2.2").await;
    let second = add_slice(&site, "web-2", "web", "local").await;
    site.link.heal();
    let both = ["web-1=192.0.2.2 by ServiceExport", "web-2=192.0.2.1 by ServiceExport"];
    let kept = reported(&site, &both).await.remove(0);

    // A restart writes only what changed meanwhile.
    let puts = || site.writes().iter().filter(|write| write.starts_with("update ")).count();
    agent.terminate().await;
    let before = puts();
    site.local().delete(&second).await;
    agent.restart().await;
    let after = reported(&site, &both[..1]).await.remove(0);
    assert_eq!(after["metadata"]["generation"], kept["metadata"]["generation"]);
    assert_eq!((uid(&after), puts()), (uid(&kept), before));

    // An export that went while no agent ran takes its reports along, but not the slice.
    agent.terminate().await;
    let slice = site.local().get(&first).await;
    site.central().delete(&site.work_path("export")).await;
    agent.restart().await;
    gone(&site.central(), &site.work_path("export")).await;
    reported(&site, &[]).await;
    site.barrier().await;
    assert_eq!(version(&site.local().get(&first).await), version(&slice));

    let reads = requests(site.member, &format!("{}/endpointslices?", site.namespace));
    assert!(!reads.is_empty() && reads.iter().all(|uri| uri.contains("%28web%29")), "{reads:?}");
}

#[tokio::test]
async fn a_label_on_its_work_exports_a_service_and_a_lost_store_withdraws_no_report() {
    let (_turn, site) = site().await;
    let slice = add_slice(&site, "shop-1", "shop", "local").await;
    let agent = site.agent().start().await;
    let service =
        site.manifest("v1", "Service", "shop", json!({"spec": {"ports": [{"port": 80}]}}));
    site.deliver("shop", &[service]).await;
    let label = async |value: Value| {
        let patch = json!({"metadata": {"labels": {"bothy.dev/export": value}}});
        site.central().patch(&site.work_path("shop"), patch).await
    };
    label("true".into()).await;
    let work = reported(&site, &["shop-1=192.0.2.1 by ServiceExport"]).await.remove(0);

    agent.terminate().await;
    std::fs::remove_dir_all(agent.root_dir().join("works")).unwrap();
    move_slice(&site, &slice, "192.0.2.2").await;
    agent.restart().await;
    assert_eq!(uid(&reported(&site, &["shop-1=192.0.2.2 by ServiceExport"]).await[0]), uid(&work));
    label(Value::Null).await;
    reported(&site, &[]).await;
}

#[tokio::test]
async fn a_refused_listing_deletes_no_report_and_both_kinds_of_export_share_one() {
    let (_turn, site) = site().await;
    let name = unique("exporter");
    let role = |more: &[&str]| {
        let groups = [&["", "coordination.k8s.io", "apiextensions.k8s.io"], more].concat();
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": name},
            "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}],
        })
    };
    let allow = async |groups| site.local().apply(&path(&role(&[])), role(groups)).await;
    let all = ["discovery.k8s.io", "multicluster.x-k8s.io"];
    allow(&all).await;
    let binding = ["create", "clusterrolebinding", &name, "--clusterrole", &name, "--user", &name];
    site.member.kubectl().run(&binding).await;
    let agent = site.agent_as(&site.member.kubeconfig(&User::new(&name, &[])));
    let agent = agent.flag("feature-gates", "MultiClusterService=true").start().await;

    let slice = add_slice(&site, "api-1", "api", "local").await;
    let service =
        site.manifest("networking.karmada.io/v1alpha1", "MultiClusterService", "api", json!({}));
    site.create_with(
        "mcs",
        &[],
        json!({"suspendDispatching": true, "workload": {"manifests": [service]}}),
    )
    .await;
    let labels = json!({
        "multiclusterservice.karmada.io/namespace": site.namespace,
        "multiclusterservice.karmada.io/name": "api",
    });
    site.central().patch(&site.work_path("mcs"), json!({"metadata": {"labels": labels}})).await;
    let work = reported(&site, &["api-1=192.0.2.1 by MultiClusterService"]).await.remove(0);
    let finalizer = "karmada.io/mcs-endpointslice-dispatch-controller";
    assert_eq!(work["metadata"]["finalizers"], json!([finalizer]));
    site.deliver("export", &[export(&site, "api")]).await;
    let shared = ["api-1=192.0.2.1 by MultiClusterService.ServiceExport"];
    let generation = reported(&site, &shared).await[0]["metadata"]["generation"].clone();

    let slices = format!("cannot follow the EndpointSlices in {}", site.namespace);
    let user = site.member.api(&User::new(&name, &[]));
    for (groups, refused, complaint) in [
        (&all[1..], slice.clone(), &*slices),
        (&all[..1], path(&export(&site, "api")), "cannot follow ServiceExports"),
    ] {
        agent.terminate().await;
        allow(groups).await;
        // A watch that began under the old rights would run on.
        eventually("the right to go", async || user.status(&refused).await == 403).await;
        agent.restart().await;
        agent.logs(complaint).await;
        site.barrier().await;
        assert_eq!(reported(&site, &shared).await[0]["metadata"]["generation"], generation);
    }
    // The other kind carries on meanwhile.
    move_slice(&site, &slice, "192.0.2.2").await;
    reported(&site, &["api-1=192.0.2.2 by MultiClusterService.ServiceExport"]).await;

    allow(&all).await;
    site.central().delete(&site.work_path("mcs")).await;
    let left = reported(&site, &["api-1=192.0.2.2 by ServiceExport"]).await.remove(0);
    assert_eq!(uid(&left), uid(&work));
    assert!(left["metadata"]["labels"]["multiclusterservice.karmada.io/name"].is_null());
    site.delete("export").await;
    reported(&site, &[]).await;
}

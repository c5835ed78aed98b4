//! MultiClusterIngresses, with reports that the tests write.

use anyhow::ensure;
use bothy_tests::eventually;
use serde_json::{Value, json};

use super::{
    super::support::{DEPLOYMENT, deployment, work_path},
    Fleet, INGRESS, MULTI_INGRESS, SERVICE, backend, object, rule, service, slice,
};

const LABEL: &str = "/metadata/labels/bothy.dev~1export";

#[tokio::test]
async fn an_ingress_is_rendered_can_go_to_a_member_and_is_cleared_away() {
    let fleet = Fleet::new(&["a", "door"]).await;
    let api = &fleet.api;
    let named =
        json!({"resourceSelectors": [{"apiVersion": "v1", "kind": "Service", "name": "web"}]});
    fleet.send("web", SERVICE, &["a"], named).await;
    for name in ["web", "home"] {
        fleet.apply(service(name)).await;
    }
    let spec = |prefix: &str| {
        let to = |name: &str, port: Value| backend(&format!("{prefix}{name}"), port);
        let bucket =
            json!({"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "icons"}});
        let paths = [
            ("/icons", bucket),
            ("/lost", to("lost", json!(80))),
            ("/odd", to("web", json!(81))),
            ("/home", to("home", json!(80))),
        ];
        json!({
            "ingressClassName": "front",
            "tls": [{"hosts": ["*.example.com"], "secretName": "tls"}],
            "defaultBackend": to("web", json!("http")),
            "rules": [rule("shop.example.com", &paths)],
        })
    };
    let mut wish = object(MULTI_INGRESS, "shop", spec(""));
    wish["metadata"]["annotations"] = json!({"example.com/rewrite": "/"});
    let (wish, ingress) = (fleet.apply(wish).await, fleet.place_of(INGRESS, "shop"));
    let rendered = fleet.has(&ingress, "/spec", spec("derived-")).await;
    assert_eq!(rendered["metadata"]["annotations"]["example.com/rewrite"], "/");
    let work = work_path(&fleet.delivered("web-service", &["a"]).await[0]);
    fleet.has(&work, LABEL, json!("true")).await;
    let locations = json!([{"name": "home"}, {"name": "lost"}, {"name": "web", "clusters": [fleet.member("a")]}]);
    fleet.has(&wish, "/status/serviceLocations", locations).await;

    let theirs = json!({"defaultBackend": backend("web", json!(80))});
    let taken = fleet.apply(object(INGRESS, "taken", theirs.clone())).await;
    let rival = fleet.apply(object(MULTI_INGRESS, "taken", theirs.clone())).await;
    let refused = json!({"rules": [rule("192.0.2.1", &[("/", backend("web", json!(80)))])]});
    let refused = fleet.apply(object(MULTI_INGRESS, "refused", refused)).await;
    fleet.told(&rival, "SyncIngressFailed", "somebody else's").await;
    fleet.told(&refused, "SyncIngressFailed", "not an IP address").await;
    for fault in ["no Service lost", "web has no port 81", "home is propagated to no member"] {
        fleet.told(&wish, "SyncBackendFailed", fault).await;
    }

    let named = json!([{"apiVersion": INGRESS.0, "kind": INGRESS.1, "name": "shop"}]);
    fleet
        .send_kind(INGRESS, &["door"], json!({"resourceSelectors": named, "propagateDeps": true}))
        .await;
    fleet.report_slice("a", slice("web-1", "web", "192.0.2.1")).await;
    let imported = format!("imported-{}-web-1-endpointslice", fleet.member("a"));
    fleet.delivered(&imported, &["door"]).await;
    fleet.delivered("derived-web-service", &["door"]).await;
    let addresses = json!({"ingress": [{"ip": "198.51.100.7"}]});
    let sent = fleet.delivered("shop-ingress", &["door"]).await;
    fleet.report(&sent[0], json!({"loadBalancer": addresses})).await;
    fleet.has(&wish, "/status/loadBalancer", addresses).await;
    api.patch(&wish, json!({"metadata": {"annotations": null}, "spec": {"tls": null}})).await;
    fleet.manifests_have("shop-ingress", "/spec/tls", json!({"door": null})).await;
    fleet.has(&ingress, "/metadata/annotations/example.com~1rewrite", Value::Null).await;

    for path in [&rival, &refused, &wish] {
        api.delete(path).await;
    }
    fleet.gone(&ingress).await;
    fleet.gone(&fleet.place_of(SERVICE, "derived-web")).await;
    fleet.endpoints_are(api, "derived-web", &[]).await;
    fleet.has(&work, LABEL, Value::Null).await;
    assert_eq!(api.get(&taken).await["spec"], theirs);
}

#[tokio::test]
async fn an_import_with_other_numbers_never_diverts_a_backend() {
    let fleet = Fleet::new(&[]).await;
    let mut web = service("web");
    web["spec"]["ports"] = json!([{"name": "http", "port": 80}, {"name": "admin", "port": 9000}]);
    fleet.apply(web).await;
    let import = async |ports: Value| {
        let kind = ("multicluster.x-k8s.io/v1alpha1", "ServiceImport");
        fleet.apply(object(kind, "web", json!({"type": "ClusterSetIP", "ports": ports}))).await
    };
    let spec = json!({"defaultBackend": backend("web", json!(80)), "rules": [rule("a.example", &[("/", backend("derived-web", json!(80)))])]});
    let wish = fleet.apply(object(MULTI_INGRESS, "shop", spec)).await;
    let ingress = fleet.place_of(INGRESS, "shop");
    import(json!([{"name": "admin", "port": 80}, {"name": "http", "port": 81}])).await;
    fleet.has(&ingress, "/spec/defaultBackend", backend("derived-web", json!("http"))).await;
    fleet.told(&wish, "SyncBackendFailed", "name web instead").await;
    import(json!([{"name": "admin", "port": 80}])).await;
    fleet.told(&wish, "SyncBackendFailed", "gives the number 80 to another port").await;
    let rendered =
        fleet.has(&ingress, "/spec/defaultBackend/service/port", json!({"number": 80})).await;
    assert!(rendered["spec"]["defaultBackend"].to_string().contains("unavailable-"));
}

#[tokio::test]
async fn members_that_are_unready_tainted_or_evicted_get_no_traffic() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let api = &fleet.api;
    let selectors = [(DEPLOYMENT, "web"), (DEPLOYMENT, "other"), (SERVICE, "web")]
        .map(|(kind, name)| json!({"apiVersion": kind.0, "kind": kind.1, "name": name}));
    let placement = json!({"clusterTolerations": [{"key": "borne", "operator": "Exists"}]});
    fleet
        .send("all", SERVICE, &[], json!({"resourceSelectors": selectors, "placement": placement}))
        .await;
    for object in [deployment("web", 1), deployment("other", 1), service("web")] {
        fleet.apply(object).await;
    }
    let spec = json!({"defaultBackend": backend("web", json!(80))});
    let wish = fleet.apply(object(MULTI_INGRESS, "shop", spec)).await;
    let (a, b) = ("192.0.2.1", "192.0.2.2");
    fleet.report_slice("a", slice("web-1", "web", a)).await;
    fleet.report_slice("b", slice("web-1", "web", b)).await;
    let serves = async |addresses: &[&str], blocked: &[&str]| {
        let names = Vec::from_iter(blocked.iter().map(|short| fleet.member(short)));
        let names = json!((!names.is_empty()).then_some(names));
        fleet.has(&wish, "/status/trafficBlockClusters", names).await;
        fleet.endpoints_are(api, "derived-web", addresses).await;
    };
    let taint = async |member: &str, key: Option<&str>| {
        let taints = key.map(|key| json!([{"key": key, "effect": "NoExecute"}]));
        api.patch(&fleet.member_path(member), json!({"spec": {"taints": taints}})).await;
    };
    let evict = async |binding: &str, member: &str| {
        let task = json!({"fromCluster": fleet.member(member), "producer": "test", "reason": "Test", "suppressDeletion": true});
        let tasks = json!({"spec": {"gracefulEvictionTasks": [task]}});
        api.patch(&fleet.binding_path(binding), tasks).await;
    };
    for binding in ["web-deployment", "other-deployment", "web-service"] {
        fleet.delivered(binding, &["a", "b"]).await;
    }
    serves(&[a, b], &[]).await;

    // Neither of these counts against a.
    taint("a", Some("borne")).await;
    evict("other-deployment", "a").await;
    taint("b", Some("flood")).await;
    serves(&[a], &["b"]).await;
    taint("b", None).await;
    serves(&[a, b], &[]).await;
    evict("web-deployment", "b").await;
    serves(&[a], &["b"]).await;

    // The evicted member is the last resort, and an unready one is none.
    let set_ready = async |member: &str, status: &str| {
        let ready = json!({"type": "Ready", "status": status, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let path = format!("{}/status", fleet.member_path(member));
        api.patch(&path, json!({"status": {"conditions": [ready]}})).await;
    };
    set_ready("a", "False").await;
    serves(&[b], &["a"]).await;
    set_ready("b", "Unknown").await;
    serves(&[], &["a", "b"]).await;
    set_ready("a", "True").await;
    serves(&[a], &["b"]).await;
}

#[tokio::test]
async fn what_no_ingress_may_have_is_refused_at_once() {
    let fleet = Fleet::new(&[]).await;
    let table = "
        rules: [] => either defaultBackend or rules
        defaultBackend: {} => either service or resource
        defaultBackend: {service: {name: web}} => port: Required
        defaultBackend: {service: {name: web, port: {name: a, number: 1}}} => name or its number
        defaultBackend: {service: {name: a/b, port: {number: 1}}} => service.name
        rules: [{host: 'a.*.b'}] => host
        rules: [{http: {paths: [{path: a, pathType: Prefix, backend: {resource: {kind: K, name: a}}}]}}] => begin with /
        rules: [{http: {paths: [{path: /, pathType: Odd, backend: {resource: {kind: K, name: a}}}]}}] => Unsupported value
        rules: [{host: '*.b', http: {paths: [{pathType: ImplementationSpecific, backend: {service: {name: a, port: {name: '', number: 1}}}}]}}] => generation";
    let path = format!("{}?dryRun=All", fleet.place_of(MULTI_INGRESS, "").trim_end_matches('/'));
    for (fields, wanted) in table.trim().lines().map(|row| row.split_once(" => ").unwrap()) {
        let wish =
            object(MULTI_INGRESS, "a", serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap());
        let reply = eventually("the kind", async || {
            let reply = fleet.api.request("POST", &path).json(&wish).send().await;
            ensure!(reply.status != 404);
            Ok(reply)
        })
        .await;
        assert!(reply.text().contains(wanted), "{fields}: {reply:?}");
        assert_eq!(reply.status, if wanted == "generation" { 201 } else { 422 }, "{fields}");
    }
}

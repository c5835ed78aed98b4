//! ServiceExports and ServiceImports, with reports that the tests write.

use bothy_api::networking::derived_name;
use serde_json::{Value, json};

use super::{EXPORT, Fleet, IMPORT, SERVICE, SLICE, import, object, service, slice};

const FAILED: &str = "SyncDerivedServiceFailed";

#[tokio::test]
async fn imported_slices_follow_the_reports_of_exporting_members_and_go_with_them() {
    let fleet = Fleet::new(&["a", "a-b", "c"]).await;
    let (api, a) = (&fleet.api, fleet.member("a"));
    fleet.send_kind(EXPORT, &["a", "a-b"], json!({})).await;
    fleet.send_kind(IMPORT, &["c"], json!({})).await;
    let export = fleet.apply(object(EXPORT, "web", Value::Null)).await;
    let import = fleet.apply(import("web")).await;
    let derived = fleet.place_of(SERVICE, "derived-web");
    let ports = json!([{"name": "http", "port": 8000, "protocol": "TCP", "targetPort": 8000}]);
    assert!(fleet.has(&derived, "/spec/ports", ports).await["spec"]["selector"].is_null());
    fleet.told(&import, "SyncDerivedServiceSucceed", "derived-web").await;
    fleet.manifests_have("derived-web-service", "/spec/clusterIP", json!({"c": null})).await;

    // c exports nothing. The next two would have one name, and the API server refuses the last.
    fleet.report_slice("c", slice("web-1", "web", "192.0.2.66")).await;
    let first = fleet.report_slice("a", slice("b-web", "web", "192.0.2.1")).await;
    fleet.endpoints_are(api, "derived-web", &["192.0.2.1"]).await;
    let second = fleet.report_slice("a-b", slice("web", "web", "2001:db8::2")).await;
    fleet.report_slice("a", slice("bad", "web", "no address")).await;
    let slices = fleet.endpoints_are(api, "derived-web", &["192.0.2.1", "2001:db8::2"]).await;
    let (name, marks) = (format!("imported-{a}-b-web"), &slices[0]["metadata"]);
    assert_eq!(marks["name"], name);
    assert_eq!(
        marks["labels"]["endpointslice.kubernetes.io/managed-by"],
        "endpointslice-controller.karmada.io"
    );
    assert_eq!(slices[0]["ports"], json!([{"name": "http", "port": 8080, "protocol": "TCP"}]));
    assert_eq!(slices[1]["addressType"], "IPv6");
    fleet.told(&import, FAILED, &format!("Cannot import a slice from {a}:")).await;

    let moved = slice("b-web", "web", "192.0.2.3");
    api.patch(&first, json!({"spec": {"workload": {"manifests": [moved]}}})).await;
    let binding = format!("{name}-endpointslice");
    fleet.manifests_have(&binding, "/endpoints/0/addresses/0", json!({"c": "192.0.2.3"})).await;
    // What is changed by hand is put right.
    api.patch(&derived, json!({"spec": {"selector": {"app": "other"}}})).await;
    api.patch(&fleet.place_of(SLICE, &name), json!({"endpoints": [{"addresses": ["192.0.2.9"]}]}))
        .await;
    fleet.has(&derived, "/spec/selector", Value::Null).await;
    fleet.endpoints_are(api, "derived-web", &["192.0.2.3", "2001:db8::2"]).await;
    fleet
        .told(&import, FAILED, &format!("The endpoints of {} are left out", fleet.member("c")))
        .await;

    api.delete(&first).await;
    fleet.gone(&first).await;
    assert_eq!(api.status(&fleet.place_of(SLICE, &name)).await, 404);
    fleet.delivered(&binding, &[]).await;
    let last = fleet.report_slice("a", slice("web-4", "web", "192.0.2.4")).await;
    api.delete(&fleet.member_path("a-b")).await;
    fleet.gone(&second).await;
    fleet.endpoints_are(api, "derived-web", &["192.0.2.4"]).await;

    api.delete(&import).await;
    fleet.gone(&derived).await;
    fleet.delivered("derived-web-service", &[]).await;
    api.delete(&export).await;
    fleet.endpoints_are(api, "derived-web", &[]).await;

    let namespace = format!("/api/v1/namespaces/{}", fleet.namespace);
    let mut deleted = api.delete(&namespace).await;
    deleted["spec"] = json!({});
    deleted["metadata"]["resourceVersion"] = Value::Null;
    api.request("PUT", &format!("{namespace}/finalize"))
        .json(&deleted)
        .send()
        .await
        .success()
        .unwrap();
    fleet.gone(&namespace).await;
    api.delete(&last).await;
    fleet.gone(&last).await;
}

#[tokio::test]
async fn a_users_service_is_left_alone_karmadas_is_taken_over_and_any_name_works() {
    let fleet = Fleet::new(&["a"]).await;
    let (api, long) = (&fleet.api, "w".repeat(63));
    fleet.send_kind(EXPORT, &["a"], json!({})).await;
    fleet.send_kind(IMPORT, &["a"], json!({})).await;
    let theirs = fleet.apply(service("derived-taken")).await;
    let before = api.get(&theirs).await;
    let services = fleet.place_of(SERVICE, "");
    let as_karmada =
        format!("{}?fieldManager=karmada-controller-manager", services.trim_end_matches('/'));
    let old = api
        .create(&as_karmada, object(SERVICE, "derived-old", json!({"ports": [{"port": 1}]})))
        .await;
    for name in ["taken", &long] {
        fleet.apply(object(EXPORT, name, Value::Null)).await;
        fleet.report_slice("a", slice(&"s".repeat(253), name, "192.0.2.1")).await;
    }
    let mut odd = import("odd");
    (odd["spec"]["type"], odd["spec"]["ips"]) = ("Headless".into(), json!(["192.0.2.9"]));
    let (taken, odd) = (fleet.apply(import("taken")).await, fleet.apply(odd).await);
    fleet.apply(import(&long)).await;
    let mut sticky = import("old");
    sticky["spec"]["sessionAffinity"] = "ClientIP".into();
    fleet.apply(sticky).await;

    let derived = derived_name(&long);
    let slices = fleet.endpoints_are(api, &derived, &["192.0.2.1"]).await;
    fleet.delivered(&format!("{derived}-service"), &["a"]).await;
    let name = slices[0]["metadata"]["name"].as_str().unwrap();
    fleet.delivered(&format!("{name}-endpointslice"), &["a"]).await;
    let new =
        fleet.has(&fleet.place_of(SERVICE, "derived-old"), "/spec/ports/0/port", json!(8000)).await;
    assert_eq!(new["spec"]["clusterIP"], old["spec"]["clusterIP"]);
    assert_eq!(new["spec"]["sessionAffinity"], "ClientIP");

    fleet.told(&odd, FAILED, "Headless").await;
    fleet.told(&odd, "UnsupportedField", "spec.ips").await;
    assert_eq!(api.status(&fleet.place_of(SERVICE, "derived-odd")).await, 404);
    fleet.told(&taken, FAILED, "derived-taken is somebody else's").await;
    fleet.endpoints_are(api, "derived-taken", &[]).await;
    assert_eq!(api.get(&theirs).await["spec"], before["spec"]);
    api.delete(&theirs).await;
    fleet.has(&theirs, "/spec/ports/0/port", json!(8000)).await;
    fleet.endpoints_are(api, "derived-taken", &["192.0.2.1"]).await;
}

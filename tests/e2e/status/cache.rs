//! `bothy cache`

use std::{fs, os::unix::fs::FileExt};

use bothy_tests::PROTOBUF;
use serde_json::json;

use super::*;
use crate::hub::support::{Site, noise, settle};

/// `hunter2`, and its base64.
const SECRET: [&str; 2] = ["hunter2", "aHVudGVyM"];

#[tokio::test]
async fn the_cache_shows_what_the_api_server_has_but_for_secrets() {
    let site = Site::start().await;
    let (address, namespace) = (site.agent.admin_address(), &site.namespace);
    let metadata = json!({"name": "web", "labels": {"a": "b"}, "annotations": {"c": SECRET[0]}});
    let slices = format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices");
    let ports = json!([{"name": "a", "port": 80, "targetPort": "http"}, {"name": "b", "port": 81}]);
    let endpoint =
        json!({"addresses": ["10.0.0.1"], "conditions": {"ready": false}, "nodeName": "n"});
    for (word, path, mut object) in [
        (
            "cm",
            site.path("configmaps"),
            json!({"data": {"a": "é", "b": ""}, "binaryData": {"c": "/wA="}, "immutable": false}),
        ),
        (
            "svc",
            site.path("services"),
            json!({"spec": {"type": "NodePort", "selector": {"a": "b"}, "ports": ports}}),
        ),
        (
            "endpointslice",
            slices,
            json!({"addressType": "IPv4", "endpoints": [endpoint], "ports": [{"port": 80}]}),
        ),
    ] {
        object["metadata"] = metadata.clone();
        let mut wanted = site.upstream.create(&path, object).await;
        wanted["metadata"].as_object_mut().unwrap().remove("managedFields");
        let list = site.hub.request("GET", &format!("{path}/web")).header("accept", PROTOBUF);
        list.send().await.success().unwrap();
        let shown = ask(address, &format!("cache get {word}/web -n {namespace} -o json")).await;
        assert_eq!(shown.json(), wanted);
    }

    let secret = json!({"metadata": metadata, "stringData": {"password": SECRET[0]}});
    site.upstream.create(&site.path("secrets"), secret).await;
    settle(&site.upstream, &site.path("secrets")).await;
    let account = site.path("serviceaccounts");
    site.upstream.create(&account, json!({"metadata": {"name": "robot"}})).await;
    let token = site.hub.create(&format!("{account}/robot/token"), json!({"spec": {}})).await;
    let token = token["status"]["token"].as_str().unwrap();
    for (accept, path) in
        [(PROTOBUF, "secrets?resourceVersion=0"), ("application/json", "secrets/web")]
    {
        site.hub
            .request("GET", &site.path(path))
            .header("accept", accept)
            .send()
            .await
            .success()
            .unwrap();
        let shown = ask(address, "cache get secret web -o json").await.json();
        assert_eq!(shown["data"], json!({"password": "(hidden)"}));
    }
    site.go_offline().await;
    for words in
        ["list -o yaml", "list -o wide", "get secrets -o yaml", "get serviceaccounts -o yaml"]
    {
        let text = ask(address, &format!("cache {words}")).await.success();
        assert!(SECRET.iter().chain([&token]).all(|it| !text.contains(it)), "{words}: {text}");
    }
    let listed = ask(address, &format!("-n {namespace} cache list secrets -o json")).await.json();
    let kinds: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| [&it["kind"], &it["selection"]]).collect();
    assert_eq!(json!(kinds), json!([["answer", "web"], ["view", ""]]));
    assert!(ask(address, "cache get cm").await.success().contains("web"));
    ask(address, "cache get cm other").await.refused("has no configmaps \"other\"");
    ask(address, "cache get jobs").await.refused("There are: configmaps,");
    assert_eq!(site.agent.admin().status("/v1/cache/objects?resource=pods&x=y").await, 400);
    assert_eq!(site.agent.admin().status("/v1/cache/verify").await, 405);
}

#[tokio::test]
async fn verify_finds_damage_under_a_running_agent() {
    let site = Site::with(Site::unfiltered).await;
    let address = site.agent.admin_address();
    // Not a view, which the hub would write again from memory.
    site.maps.put("large", &noise(1, 20_000)).await;
    site.hub.get(&site.maps.item("large")).await;
    site.go_offline().await;
    let sound = &ask(address, "cache verify -o json").await.json()[0];
    assert!(sound["intact"].as_u64() >= Some(1) && sound["damaged"] == false, "{sound}");

    let log = site.agent.root_dir().join("hub/data/db");
    let bytes = fs::read(&log).unwrap();
    let written = (0..bytes.len()).filter(|&place| bytes[place] != 0);
    let file = fs::File::options().write(true).open(&log).unwrap();
    for place in written.skip(2000).step_by(2000) {
        file.write_at(&[!bytes[place]], place as u64).unwrap();
    }
    let ran = ask(address, "cache verify").await;
    let told = ran.stdout.contains("lost: answer ") && ran.stdout.contains("has been rebuilt");
    assert!(ran.code == Some(1) && told, "{ran:#?}");
    assert!(ask(address, "cache verify").await.success().contains(" 0 lost"));
}

//! The status of both roles, and its answer on an offline reboot.

use bothy_tests::{Agent, Api, Cluster, PROTOBUF, User, Volume, needs_root};
use serde_json::json;

use super::*;
use crate::{hub::support::Site, works};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Waits until one thing is missing for each of these words, and nothing else.
async fn misses(site: &Site<'_>, words: &[&str]) {
    status(site.agent.admin_address(), &format!("{words:?} to be missing"), |status| {
        let missing = status["node"]["reboot"]["missing"].as_array().unwrap();
        let named = |words: &&str| missing.iter().any(|it| it.as_str().unwrap().contains(words));
        missing.len() == words.len() && words.iter().all(named)
    })
    .await;
    // A scrape that is held up says no.
    let agrees =
        async || site.metric("bothy_offline_reboot_ready").await == f64::from(words.is_empty());
    eventually("the metric to agree", agrees).await;
}

#[tokio::test]
async fn a_node_names_all_that_an_offline_reboot_would_miss() {
    let site = Site::start().await;
    let (address, upstream) = (site.agent.admin_address(), &site.upstream);
    let ran = ask(address, "status").await;
    assert_eq!(ran.code, Some(1));
    for words in ["NO, not everything", "kubelet is not using the hub", "the Node is not cached"] {
        assert!(ran.stdout.contains(words), "{words}: {}", ran.stdout);
    }

    let volume = site.name.clone();
    let pod = json!({
        "metadata": {"name": "web", "labels": {"k8s-app": "kube-proxy"}},
        "spec": {
            "nodeName": site.name,
            "automountServiceAccountToken": false,
            "containers": [{"name": "main", "image": MARKUP, "imagePullPolicy": "Always"}],
            "volumes": [
                {"name": "a", "secret": {"secretName": "key"}},
                {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
            ],
        },
    });
    let modes = ["ReadWriteOnce"];
    let claim = json!({"volumeName": volume, "accessModes": modes, "resources": {"requests": {"storage": "1"}}});
    let disk =
        json!({"capacity": {"storage": "1"}, "accessModes": modes, "hostPath": {"path": "/data"}});
    upstream
        .create(
            &site.path("persistentvolumeclaims"),
            json!({"metadata": {"name": "data"}, "spec": claim}),
        )
        .await;
    upstream
        .create("/api/v1/persistentvolumes", json!({"metadata": {"name": volume}, "spec": disk}))
        .await;
    upstream.create(&site.path("pods"), pod).await;
    upstream.patch(&site.path("pods/web/status"), json!({"status": {"phase": "Running"}})).await;

    // Offline, nothing fetches what the pod needs before the test does.
    let kubelet = site.client("kubelet").with_header("accept", PROTOBUF);
    let read = async |client: &Api, path: &str| {
        client.request("GET", path).send().await.success().unwrap()
    };
    let node = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{}", site.name);
    for list in [&node, &site.node_pods(), "/api/v1/services?"] {
        read(&kubelet, &format!("{list}&resourceVersion=0")).await;
    }
    let (pull, proxy) = ("imagePullPolicy is Always", "kube-proxy is not using the hub");
    let has_pod = |status: &Value| status["node"]["reboot"]["missing"].to_string().contains(pull);
    status(address, "the pod", has_pod).await;
    site.go_offline().await;
    if !site.agent.log().contains("fetched what a running pod needs") {
        misses(
            &site,
            &[
                pull,
                proxy,
                "/web needs secrets/key,",
                "persistentvolumeclaims/data",
                "list of csidrivers",
            ],
        )
        .await;
    }

    let page = site.agent.admin().request("GET", "/").send().await.success().unwrap();
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    let page = page.text();
    assert!(
        page.contains("&lt;img src=x onerror=alert(1)&gt;") && !page.contains("<img"),
        "{page}"
    );

    site.go_online().await;
    read(&site.client("kube-proxy"), "/apis/discovery.k8s.io/v1/endpointslices?resourceVersion=0")
        .await;
    read(&kubelet, &site.path("secrets?fieldSelector=metadata.name%3Dkey&resourceVersion=0")).await;
    read(&kubelet, &site.path("persistentvolumeclaims/data")).await;
    read(&kubelet, "/apis/storage.k8s.io/v1/csidrivers?resourceVersion=0").await;
    site.go_offline().await;
    if !site.agent.log().contains("persistentvolumes/") {
        misses(&site, &[pull, &format!("needs persistentvolumes/{volume},")]).await;
    }
    site.go_online().await;
    read(&kubelet, &format!("/api/v1/persistentvolumes/{volume}")).await;
    let _watch =
        site.client("kubelet").watch(&format!("{}&resourceVersion=0", site.node_pods())).await;
    misses(&site, &[pull]).await;
    let image = json!([{"name": "main", "image": "localhost/web"}]);
    let patch = site.upstream.request("PATCH", &site.path("pods/web"));
    let patch = patch.header("content-type", "application/strategic-merge-patch+json");
    patch.body(json!({"spec": {"containers": image}}).to_string()).send().await.success().unwrap();
    let text = ask(address, "status --wait").await.success();
    assert!(
        text.contains("yes, its pods would come back") && text.contains(&site.link.url()),
        "{text}"
    );

    // The answer rests on the store alone, and on who has come back to the hub.
    site.reboot_offline().await;
    misses(&site, &["kubelet is not using the hub", proxy]).await;
    for program in ["kubelet", "kube-proxy"] {
        site.client(program).status("/version").await;
    }
    misses(&site, &[]).await;
    let link = &status(address, "the outage", |it| it["node"]["link"]["state"] == "down").await["node"]
        ["link"];
    assert!(link["cause"].is_string(), "{link}");

    site.stop().await;
    ask(address, "status").await.refused("is bothy-agent running?");
    upstream.delete(&format!("/api/v1/persistentvolumes/{volume}")).await;
}

async fn says(agent: &Agent, part: &str, words: &str) {
    let has = |status: &Value| status["node"]["reboot"][part].to_string().contains(words);
    status(agent.admin_address(), words, has).await;
}

#[tokio::test]
async fn pods_whose_needs_cannot_be_read_get_no_yes() {
    let site = Site::with(|agent| agent.flag("cache-size-limit", "1Mi")).await;
    // It fits in kubelet's protobuf, and not in the JSON from which its needs are read.
    let metadata = json!({"name": "web", "annotations": {"a": "\u{1}".repeat(250_000)}});
    let spec = json!({"nodeName": site.name, "containers": [{"name": "main", "image": "web"}]});
    site.upstream.create(&site.path("pods"), json!({"metadata": metadata, "spec": spec})).await;
    let list = format!("{}&resourceVersion=0", site.node_pods());
    eventually("the pod to be cached", async || {
        let kubelet = site.client("kubelet").with_header("accept", PROTOBUF);
        kubelet.request("GET", &list).send().await.success().unwrap();
        ask(site.agent.admin_address(), "cache get pod web").await.code == Some(0)
    })
    .await;
    site.reboot_offline().await;
    says(&site.agent, "missing", "the list of the node's pods is not cached").await;
}

#[tokio::test]
async fn a_key_in_memory_is_named() {
    if !needs_root("to mount a disk in memory") {
        return;
    }
    let (cluster, memory) = (Cluster::shared().await, Volume::new());
    let agent = Agent::builder().node("edge", &cluster.url(), &cluster.kubeconfig(&User::admin()));
    let agent = agent.flag("cache-key-file", memory.path.join("key")).start().await;
    says(&agent, "missing", "/key is in memory").await;
    agent.restart().await;
    says(&agent, "cautions", "/key is in memory: see that it is back at boot").await;
}

#[tokio::test]
async fn a_member_shows_its_works_and_no_secret_to_allowed_users() {
    let site = works::site::Site::shared().await;
    let agent = site.agent().start().await;
    let address = agent.probe_address();
    let secret = site.manifest("v1", "Secret", "key", json!({"stringData": {"no 7777777": "b"}}));
    site.create("good", &[site.config_map("good", "1")]).await;
    site.create("secret", &[secret]).await;
    site.create("bad", &[site.config_map(MARKUP, "1")]).await;
    assert!(site.failed("secret", "").await.contains("7777777"));
    let states = |status: &Value| {
        let works = &status["member"]["works"];
        let failed = |place: usize| works["others"][place]["state"] == "failed";
        works["applied"] == 1 && works["total"] == 3 && failed(0) && failed(1)
    };
    let found = status(address, "the Works", states).await;
    assert_eq!((&found["member"]["election"], &found["node"]), (&json!("leading"), &Value::Null));

    let text = ask(address, "status --wait").await.success();
    let page = agent.probes().request("GET", "/status").send().await.text();
    assert!(text.contains("1 of 3 applied") && text.contains(MARKUP), "{text}");
    assert!(page.contains("&lt;img") && !page.contains("<img"), "{page}");
    assert!(![text, page, found.to_string()].concat().contains("7777777"));
    ask(address, "cache list").await.refused("no node role");
    assert!(ask(address, "cache verify").await.success().starts_with("works: "));
    let checks = ask(address, "doctor").await.success();
    assert!(checks.contains("rbac in the member") && !checks.contains("kubelet"), "{checks}");

    let foreign = agent.probes().with_header("origin", "http://site.example");
    assert_eq!(foreign.status("/v1/status").await, 403);
    if needs_root("to ask as another user") {
        let stranger = agent.probes().as_user(65534);
        assert_eq!(
            [stranger.status("/status").await, stranger.status("/healthz").await],
            [403, 200]
        );
    }
}

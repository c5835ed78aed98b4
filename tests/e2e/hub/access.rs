//! Identity decides access, online and offline.

use std::fs;
use std::path::Path;

use bothy_tests::{Agent, Cluster, JSON, Link, User, eventually};
use serde_json::json;

use super::support::*;

const WHO_AM_I: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

#[tokio::test]
async fn a_caller_with_credentials_gains_nothing_of_the_nodes() {
    let site = Site::start().await;
    site.maps.fill("private", 1, 10).await;
    let reads = [site.maps.cached(), site.maps.path.clone(), site.maps.item("private-0000")];
    for path in &reads {
        site.client("kubelet").get(path).await;
    }
    let request = site.path("serviceaccounts/default/token");
    let token = site.upstream.create(&request, json!({"spec": {}})).await["status"]["token"].take();
    let bearer = format!("Bearer {}", token.as_str().unwrap());
    let pod = site.client("kubelet").with_header("authorization", &bearer);
    let account = format!("system:serviceaccount:{}:default", site.namespace);
    for (api, name) in [(&pod, &account), (&site.hub, &site.name)] {
        assert_eq!(api.create(WHO_AM_I, json!({})).await["status"]["userInfo"]["username"], *name);
    }
    let callers = [
        pod.clone(),
        site.hub.with_header("authorization", "Bearer wrong"),
        site.hub.with_header("authorization", "Basic YTpi"),
        site.hub.with_header("authorization", ""),
        site.hub.with_header("impersonate-user", &site.name),
    ];
    for (n, caller) in callers.iter().enumerate() {
        for path in reads.iter().chain([&site.maps.query("watch=true")]) {
            let status = caller.request("GET", path).stream().await.status;
            assert!([401, 403].contains(&status), "caller {n} got {status} for {path}");
        }
    }

    // What a pod reads is stored for that pod alone.
    grant(site.cluster, &site.namespace, &account, &["list"]).await;
    site.maps.fill("own", 1, 10).await;
    let own = site.maps.query("labelSelector=group%3Down");
    let online = list(&pod, &own, JSON).await;
    site.go_offline().await;
    assert_eq!(list(&pod, &own, JSON).await, online);
    assert_unavailable(&site.get(&own).await, "a pod's list, for the node");
    for (n, caller) in callers.iter().enumerate() {
        for path in &reads {
            let status = caller.status(path).await;
            assert!([401, 403, 503].contains(&status), "caller {n} got {status} for {path}");
        }
    }
    assert!(!site.agent.log().contains(token.as_str().unwrap()));
}

#[tokio::test]
async fn revoked_access_ends_watches_and_empties_the_cache() {
    let cluster = Cluster::shared().await;
    let site = Site::as_user(cluster, |name| User::new(name, &[]), |agent| agent).await;
    site.maps.fill("item", 2, 10).await;
    let reads = [site.maps.cached(), site.maps.path.clone(), site.maps.item("item-0000")];
    for path in reads.iter().chain([&site.maps.query("watch=true")]) {
        assert_eq!(site.get(path).await.status, 403, "{path}");
    }
    let binding = grant(cluster, &site.namespace, &site.name, &["get", "list", "watch"]).await;
    for path in &reads {
        eventually("access", async || site.hub.try_get(path).await).await;
    }
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;

    // The API server checks a watch only when it begins.
    site.go_offline().await;
    site.upstream.delete(&binding).await;
    let user = cluster.api(&User::new(&site.name, &[]));
    eventually("the revocation", async || user.status(&site.maps.path).await == 403).await;
    site.go_online().await;
    assert!(watch.try_next().await.unwrap().is_none_or(|event| event.change == "ERROR"));
    for path in &reads {
        assert_eq!(site.get(path).await.status, 403, "{path}");
    }
    site.reboot_offline().await;
    for path in reads.iter().chain([&site.maps.item("item-0001")]) {
        let reply = site.get(path).await;
        assert!([403, 503].contains(&reply.status), "{path}: {reply:?}");
    }
}

#[tokio::test]
async fn a_node_that_may_list_but_not_watch_gets_fresh_lists() {
    let cluster = Cluster::shared().await;
    let site = Site::as_user(cluster, |name| User::new(name, &[]), |agent| agent).await;
    grant(cluster, &site.namespace, &site.name, &["list"]).await;
    for count in 1..=2 {
        site.maps.fill("item", count, 10).await;
        assert_eq!(list(&site.hub, &site.maps.cached(), JSON).await.items.len(), count);
    }
    match Events::try_open(&site.hub, &site.maps.path, JSON).await.unwrap() {
        Ok(mut watch) => while watch.next().await.change != "ERROR" {},
        Err(refusal) => assert_eq!(refusal.status, 403),
    }
}

/// Another agent on the state that `site`'s has left.
async fn successor(site: &Site<'_>, link: &Link, kubeconfig: &Path) -> Agent {
    let agent = Agent::builder().node(&site.name, &link.url(), kubeconfig).patient();
    agent.root_dir(site.agent.root_dir()).start().await
}

#[tokio::test]
async fn the_cache_follows_the_identity_and_not_its_certificate() {
    let site = Site::start().await;
    site.maps.fill("item", 1, 10).await;
    let reads = [site.maps.cached(), site.maps.item("item-0000")];
    for path in &reads {
        site.hub.get(path).await;
    }
    site.stop().await;
    site.link.refuse();
    let renewed = User::new(&site.name, &["system:masters"]);
    for (user, status) in [(renewed, 200), (User::node("other"), 503)] {
        let agent = successor(&site, &site.link, &site.cluster.kubeconfig(&user)).await;
        for path in &reads {
            assert_eq!(agent.api().status(path).await, status, "{path} as {user:?}");
        }
    }
}

#[tokio::test]
async fn another_clusters_state_is_set_aside() {
    let site = Site::start().await;
    site.maps.fill("item", 1, 10).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    site.maps.put("a", "1").await;
    watch.next().await;
    site.stop().await;

    let other = Cluster::shared_without_watch_cache().await;
    let link = Link::to(other);
    let kubeconfig = other.kubeconfig(&User::new(&site.name, &["system:masters"]));
    link.refuse();
    let agent = successor(&site, &link, &kubeconfig).await;
    for path in [site.maps.cached(), site.maps.item("a"), site.maps.query("watch=true")] {
        assert_eq!(agent.api().status(&path).await, 503, "{path}");
    }
    link.heal();
    has_moved(&site, &agent, &link).await;
}

#[tokio::test]
async fn a_kubeconfig_that_comes_to_name_another_cluster_sets_the_state_aside_too() {
    let site = Site::start().await;
    site.stop().await;
    let (dir, user) = (bothy_tests::temp_dir(), User::new(&site.name, &["system:masters"]));
    let (kubeconfig, other) =
        (dir.path().join("conf"), Cluster::shared_without_watch_cache().await);
    fs::copy(site.cluster.kubeconfig(&user), &kubeconfig).unwrap();
    let link = Link::to(other);
    let servers = format!("{},{}", site.link.url(), link.url());
    let agent = Agent::builder().node(&site.name, &servers, &kubeconfig).patient();
    let agent = agent.root_dir(site.agent.root_dir()).start().await;
    let mut watch = Events::after_list(&agent.api(), &site.maps.path, JSON).await;
    site.maps.put("a", "1").await;
    watch.expect(&["ADDED a"]).await;

    fs::copy(other.kubeconfig(&user), &kubeconfig).unwrap();
    eventually("the watch to end", async || watch.try_next().await.unwrap().is_none()).await;
    has_moved(&site, &agent, &link).await;
}

/// Shows that `agent` has put away what `site`'s cluster gave it, and caches that behind `link`.
async fn has_moved(site: &Site<'_>, agent: &Agent, link: &Link) {
    agent.logs("set aside the cache of another cluster").await;
    let mut entries = fs::read_dir(agent.root_dir().join("hub")).unwrap().flatten();
    assert!(entries.any(|entry| entry.file_name().to_string_lossy().starts_with("aside")));
    let namespaces = list(&agent.api(), "/api/v1/namespaces", JSON).await;
    link.refuse();
    assert!(agent.terminate().await.success());
    agent.restart().await;
    assert_eq!(agent.api().status(&site.maps.cached()).await, 503);
    assert_eq!(list(&agent.api(), "/api/v1/namespaces", JSON).await, namespaces);
}

#[tokio::test]
async fn a_replaced_certificate_authority_keeps_the_cache() {
    let site = Site::start().await;
    site.maps.fill("item", 1, 10).await;
    let online = list(&site.hub, &site.maps.cached(), JSON).await;
    site.stop().await;

    // In the middle of a rotation, a node trusts both the old authority and the new.
    let dir = bothy_tests::temp_dir();
    let next = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    fs::write(dir.path().join("ca.crt"), next + &site.cluster.ca()).unwrap();
    let kubeconfig = site.cluster.kubeconfig(&User::new(&site.name, &["system:masters"]));
    let authority = format!("--certificate-authority={}", dir.path().join("ca.crt").display());
    let edit = ["config", "set-cluster", "test", &authority];
    bothy_tests::Kubectl::with_kubeconfig(&kubeconfig).run(&edit).await;

    let agent = successor(&site, &site.link, &kubeconfig).await;
    Events::after_list(&agent.api(), &site.path("secrets"), JSON).await;
    site.link.refuse();
    assert!(agent.terminate().await.success());
    agent.restart().await;
    assert_eq!(list(&agent.api(), &site.maps.path, JSON).await, online);
}

#[tokio::test]
async fn a_node_caches_a_secret_once_it_has_the_pod_and_loses_it_with_the_pod() {
    let site = Site::as_user(Cluster::shared().await, User::node, |agent| agent).await;
    let secret = json!({"metadata": {"name": "key"}, "immutable": true, "stringData": {"a": "1"}});
    site.upstream.create(&site.path("secrets"), secret).await;
    let (kubelet, object) = (site.client("kubelet"), site.path("secrets/key"));
    let by_name = site.path("secrets?fieldSelector=metadata.name%3Dkey&resourceVersion=0");
    assert_eq!(kubelet.status(&by_name).await, 403);

    let mut user = pod("a", &site.name);
    user["spec"]["imagePullSecrets"] = json!([{"name": "key"}]);
    site.upstream.create(&site.path("pods"), user).await;
    let watch = async || Events::try_open(&kubelet, &by_name, JSON).await.unwrap().ok();
    eventually("access", watch).await.expect(&["ADDED key"]).await;
    site.reboot_offline().await;
    assert_eq!(list(&kubelet, &by_name, JSON).await.names(), ["key"]);
    assert_eq!(kubelet.get(&object).await, site.upstream.get(&object).await);

    site.upstream.delete(&site.path("pods/a?gracePeriodSeconds=0")).await;
    site.go_online().await;
    eventually("the refusal", async || kubelet.status(&object).await == 403).await;
    site.reboot_offline().await;
    for accept in ENCODINGS {
        let status = kubelet.with_header("accept", accept).status(&object).await;
        assert!([403, 503].contains(&status), "{status} as {accept}");
    }
}

#[tokio::test]
async fn a_get_that_was_refused_online_is_not_answered_from_a_view_in_any_form() {
    let cluster = Cluster::shared().await;
    let site = Site::as_user(cluster, |name| User::new(name, &[]), |agent| agent).await;
    site.maps.fill("item", 1, 10).await;
    let binding = grant(cluster, &site.namespace, &site.name, &["get", "list"]).await;
    for accept in ENCODINGS {
        list(&site.hub, &site.maps.path, accept).await;
    }
    site.upstream.delete(&binding).await;
    let object = site.maps.item("item-0000");
    eventually("the refusal", async || site.get(&object).await.status == 403).await;
    site.reboot_offline().await;
    for accept in ENCODINGS {
        let status = site.hub.with_header("accept", accept).status(&object).await;
        assert!([403, 503].contains(&status), "{status} as {accept}");
    }
}

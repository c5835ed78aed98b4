//! Pods on the TLS port: as whom they reach upstream, and how long their access lasts.

use bothy_tests::{AgentBuilder, Api, Kubectl, Watch, eventually, in_time, unique};
use serde_json::{Value, json};

use super::edge::{Edge, bearing, comes_to, open_watch};

fn checking_often(agent: AgentBuilder) -> AgentBuilder {
    agent.flag("access-check-interval", "1s")
}

async fn ends(watch: &mut Watch) {
    let end = async { while watch.try_next().await.is_ok_and(|event| event.is_some()) {} };
    in_time("the watch to end", end).await;
}

/// Changes the ConfigMap `name`, and waits until the watch has it.
async fn follows(edge: &Edge, name: &str, watch: &mut Watch) {
    let (path, text) = (edge.path(&format!("configmaps/{name}")), unique("text"));
    edge.upstream.patch(&path, json!({"data": {"text": text}})).await;
    watch.until("the change", |event| event["object"]["data"]["text"] == text).await;
}

#[tokio::test]
async fn a_pods_requests_go_upstream_with_its_token_and_never_as_the_node() {
    let edge = Edge::start(|agent| agent).await;
    edge.account("web").await;
    let token = edge.pod("web", "web").await.token(&edge.plain).await;
    let (object, list) = (edge.path("configmaps/web"), edge.list_of("configmaps", "web"));
    let calling = |api: &Api, who| api.with_header("user-agent", &format!("{who}-{}", edge.name));

    assert_eq!(calling(&edge.tls, "tokenless").status(&object).await, 401);
    comes_to(&calling(&bearing(&edge.tls, "forged"), "forger"), &object, &[401]).await;
    let pod = calling(&bearing(&edge.tls, &token), "pod").with_header("x-remote-user", "admin");
    comes_to(&pod, &object, &[200]).await;
    comes_to(&pod, &list, &[200]).await;
    follows(&edge, "web", &mut open_watch(&pod, &list).await).await;
    pod.patch(&object, json!({"data": {"by": "pod"}})).await;
    comes_to(&calling(&edge.plain, "node"), &object, &[403]).await;

    let by = |event: &Value, who| event["userAgent"] == format!("{who}-{}", edge.name);
    let of_pod = |event: &Value| {
        let user = &event["user"];
        user["username"] == format!("system:serviceaccount:{}:web", edge.namespace)
            && user["extra"]["authentication.kubernetes.io/pod-name"][0] == "web"
    };
    let about_it = |event: &Value| {
        event["objectRef"]["namespace"] == edge.namespace
            && event["objectRef"]["resource"] == "configmaps"
    };
    let events = eventually("the audit log to have each request", async || {
        let events = edge.cluster.audit_with(&edge.namespace);
        let has = |verb| events.iter().any(|e| about_it(e) && of_pod(e) && e["verb"] == verb);
        let all = ["get", "list", "watch", "patch"].into_iter().all(has);
        (all && events.iter().any(|event| by(event, "node"))).then_some(events)
    })
    .await;
    for event in &events {
        assert!(!by(event, "tokenless"), "{event}");
        assert!(!by(event, "forger") || event["user"]["username"].is_null(), "{event}");
        // That covers the lists and watches that the hub makes on the pod's behalf.
        if about_it(event) && event["user"]["username"] != "admin" {
            let as_node = event["user"]["username"] == edge.user();
            assert!(if by(event, "node") { as_node } else { of_pod(event) }, "{event}");
        }
    }
}

#[tokio::test]
async fn discovery_is_answered_offline_on_both_ports_as_it_was_online() {
    const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let edge = Edge::start(|agent| agent).await;
    edge.account("dns").await;
    let (rbac, name) = ("/apis/rbac.authorization.k8s.io/v1", json!({"name": edge.name}));
    let rule =
        json!({"apiGroups": ["*"], "resources": ["customresourcedefinitions"], "verbs": ["list"]});
    let role = json!({"metadata": name, "rules": [rule]});
    edge.upstream.create(&format!("{rbac}/clusterroles"), role).await;
    let subjects = json!([
        {"kind": "ServiceAccount", "name": "dns", "namespace": edge.namespace},
        {"kind": "User", "name": edge.user()},
    ]);
    let role = json!({"kind": "ClusterRole", "name": edge.name});
    let binding = json!({"metadata": name, "roleRef": role, "subjects": subjects});
    edge.upstream.create(&format!("{rbac}/clusterrolebindings"), binding).await;
    let token = edge.pod("dns", "dns").await.token(&edge.plain).await;
    let pod = bearing(&edge.tls, &token);
    comes_to(&pod, &edge.path("configmaps/dns"), &[200]).await;

    let mut answers = Vec::new();
    for api in [&pod, &edge.plain] {
        for (path, accept, status) in [
            ("/version", "*/*", 200),
            ("/api", "application/json", 200),
            ("/apis", "application/json", 200),
            ("/apis", AGGREGATED, 200),
            ("/apis/discovery.k8s.io/v1", "application/json", 200),
            ("/apis/discovery.k8s.io/v1beta1", "application/json", 404),
            (CRDS, "application/json", 200),
        ] {
            let api = api.with_header("accept", accept);
            comes_to(&api, path, &[status]).await;
            answers.push((path, api.request("GET", path).send().await, api));
        }
    }
    let url = format!("https://{}", edge.agent.pod_address());
    let kubeconfig = edge.cluster.token_kubeconfig(&token, &url);
    let read = async || {
        let words = ["-n", &edge.namespace, "get", "cm", "dns", "-o=jsonpath={.data.text}"];
        Kubectl::with_kubeconfig(&kubeconfig).run(&words).await
    };
    assert_eq!(read().await, "text-of-dns");

    edge.restart_offline().await;
    for (path, online, api) in answers {
        let offline = api.request("GET", path).send().await;
        assert_eq!(offline.status, online.status, "{path}: {offline:?}");
        assert_eq!(offline.header("content-type"), online.header("content-type"), "{path}");
        match path {
            CRDS => assert_eq!(offline.json()["items"], online.json()["items"]),
            _ => assert_eq!(offline.text(), online.text(), "{path}"),
        }
    }
    assert_eq!(read().await, "text-of-dns");
    assert_eq!(pod.status("/apis/batch/v1beta1").await, 503, "what was never asked is unknown");
}

#[tokio::test]
async fn a_pod_keeps_its_views_when_its_token_is_replaced() {
    let edge = Edge::start(checking_often).await;
    edge.account("web").await;
    let pod = edge.pod("web", "web").await;
    let _kubelet = edge.kubelet("web").await;
    let (object, list) = (edge.path("configmaps/web"), edge.list_of("configmaps", "web"));
    let template = pod.token(&edge.upstream).await;
    comes_to(&edge.cluster.bearer(&template), &object, &[200]).await;

    // The API server takes the old token for fifteen seconds. A round that outlasts it is tried again.
    let (old, mut watch) = eventually("a round within the old token's life", async || {
        let old = edge.cluster.token_expiring_in(&template, 15 - 60);
        let first = bearing(&edge.tls, &old);
        first.try_get(&object).await.ok()?;
        let watch = first.request("GET", &format!("{list}&watch=true")).stream().await;
        bearing(&edge.tls, pod.token(&edge.plain).await).try_get(&list).await.ok()?;
        let in_time = edge.cluster.bearer(&old).status(&object).await == 200;
        (in_time && watch.status == 200).then(|| (old, Watch::new(watch)))
    })
    .await;
    comes_to(&bearing(&edge.tls, &old), &object, &[401]).await;
    edge.go_offline().await;
    edge.link.heal();
    // The view's new upstream watch can only be the new token's.
    follows(&edge, "web", &mut watch).await;

    let unused = bearing(&edge.tls, pod.token(&edge.plain).await);
    let latest = edge.upstream.get(&object).await["data"].take();
    edge.restart_offline().await;
    assert_eq!(unused.get(&list).await["items"][0]["data"], latest);
    assert_eq!(unused.get(&object).await["data"], latest);
    assert_eq!(bearing(&edge.tls, &old).status(&list).await, 401);
}

#[tokio::test]
async fn a_revoked_role_and_a_deleted_pod_end_watches_and_cached_access() {
    let edge = Edge::start(checking_often).await;
    let mut holders = Vec::new();
    for name in ["demoted", "deleted", "spared"] {
        let (binding, pod) = (edge.account(name).await, edge.pod(name, name).await);
        let api = bearing(&edge.tls, pod.token(&edge.plain).await);
        let paths = [edge.path(&format!("configmaps/{name}")), edge.list_of("configmaps", name)];
        comes_to(&api, &paths[0], &[200]).await;
        let watch = open_watch(&api, &paths[1]).await;
        holders.push((api, paths, watch, binding, pod));
    }
    let _kubelet = edge.kubelet("spared").await;

    edge.upstream.delete(&holders[0].3).await;
    edge.delete(&holders[1].4).await;
    for ((api, paths, watch, ..), status) in holders.iter_mut().zip([403, 401]) {
        ends(watch).await;
        for path in paths {
            comes_to(api, path, &[status]).await;
        }
    }
    follows(&edge, "spared", &mut holders[2].2).await;

    edge.restart_offline().await;
    for ((api, paths, ..), statuses) in holders.iter().zip([&[403, 503][..], &[401], &[200]]) {
        for path in paths {
            let reply = api.request("GET", path).send().await;
            assert!(statuses.contains(&reply.status), "{path}: {reply:?}");
        }
    }
}

//! An autonomous and an ordinary node lose the control plane, and their neighbour does not.

use anyhow::{Result, ensure};
use bothy_tests::{
    Api, ControllerManager, Manager, Site, WebPod, eventually, unique, webhooks_work,
};
use serde_json::{Value, json};

/// The seconds for which a pod tolerates an unreachable node, unless it says otherwise.
pub const TIMEOUT: i64 = 2;
pub const AUTONOMY: &str = "node.beta.openyurt.io/autonomy";
const PODS: &str = "/api/v1/namespaces/default/pods";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

async fn until_pod<T>(api: &Api, pod: &str, what: &str, holds: impl Fn(&Value) -> Option<T>) -> T {
    eventually(&format!("{pod} to {what}"), async || {
        let pod = api.get(&format!("{PODS}/{pod}")).await;
        holds(&pod).ok_or(pod)
    })
    .await
}

/// Waits until the pod's first toleration of an unreachable node has these seconds, and these are saved.
pub async fn tolerates(api: &Api, pod: &str, seconds: Option<i64>, saved: Option<i64>) {
    until_pod(api, pod, &format!("tolerate {seconds:?}, saving {saved:?}"), |pod| {
        let mut all = pod["spec"]["tolerations"].as_array()?.iter();
        let first = all.find(|one| one["key"] == UNREACHABLE || one["key"].is_null())?;
        let annotations = &pod["metadata"]["annotations"];
        let note = &annotations["apps.openyurt.io/original-unreachable-toleration-duration"];
        let is_saved = *note == json!(saved.map(|saved| saved.to_string()));
        (first["tolerationSeconds"] == json!(seconds) && is_saved).then_some(())
    })
    .await;
}

/// Waits until the pod's Ready condition is so, and returns the time of its last transition.
pub async fn readiness(api: &Api, pod: &str, status: &str, reason: &str) -> Value {
    until_pod(api, pod, &format!("have Ready={status} for {reason:?}"), |pod| {
        let ready =
            pod["status"]["conditions"].as_array()?.iter().find(|c| c["type"] == "Ready")?;
        let fits = ready["status"] == status && ready["reason"].as_str().unwrap_or("") == reason;
        fits.then(|| ready["lastTransitionTime"].clone())
    })
    .await
}

pub async fn evicted(api: &Api, pod: &str) {
    until_pod(api, pod, "be evicted", |pod| pod["metadata"].get("deletionTimestamp").map(drop))
        .await;
}

pub async fn tainted(api: &Api, node: &str) {
    eventually(&format!("{node} to be tainted"), async || -> Result<()> {
        let spec = api.get(&format!("/api/v1/nodes/{node}")).await["spec"].take();
        let mut taints = spec["taints"].as_array().into_iter().flatten();
        ensure!(
            taints.any(|one| one["key"] == UNREACHABLE && one["effect"] == "NoExecute"),
            "{spec}"
        );
        Ok(())
    })
    .await;
}

/// Returns when every eviction that was due is past: a later one on this `ordinary` node has happened.
pub async fn outlast_the_timeout(api: &Api, ordinary: &str) {
    let (name, containers) = (unique("canary"), json!([{"name": "a", "image": "a"}]));
    let longer =
        json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 2 * TIMEOUT});
    let spec = json!({"nodeName": ordinary, "tolerations": [longer], "containers": containers});
    api.create(PODS, json!({"metadata": {"name": name}, "spec": spec})).await;
    evicted(api, &name).await;
}

#[tokio::test]
async fn an_autonomous_nodes_pods_outlive_the_eviction_timeout_and_serve_their_neighbour() {
    let site = Site::builder()
        .api_server_flag(&format!("--default-unreachable-toleration-seconds={TIMEOUT}"))
        .controller_flag("--node-eviction-rate=100");
    let Some(site) = site.or_skip().await else { return };
    let (cluster, api) = (site.cluster(), site.cluster().admin());
    let _manager = Manager::on(cluster).await.webhooks().start().await;
    webhooks_work(cluster).await;
    let (edge, ordinary, neighbour) = tokio::join!(
        site.node("edge").start(),
        site.node("ordinary").start(),
        site.node("neighbour").start(),
    );
    let annotate = async |value: Option<&str>| {
        api.patch("/api/v1/nodes/edge", json!({"metadata": {"annotations": {AUTONOMY: value}}}))
            .await
    };
    let early = WebPod::create(&edge, "early", 8000).await;
    annotate(Some("true")).await;
    let late = WebPod::create(&edge, "late", 8001).await;
    WebPod::create(&ordinary, "doomed", 8000).await.ready().await;
    let endless = |spec: &mut Value| spec["tolerations"] = json!([{"operator": "Exists"}]);
    let daemon = WebPod::create_with(&ordinary, "daemon", 8001, endless).await;

    let from_next_door =
        async |pod: &WebPod<'_>| neighbour.fetch(pod.cluster_ip(), 80, "/life").await;
    let reached = async |pod: &WebPod<'_>| {
        let what = format!("the neighbour to reach {}", pod.name());
        eventually(&what, async || from_next_door(pod).await).await
    };
    let mut bound = Vec::new();
    for pod in [&early, &late] {
        tolerates(&api, pod.name(), None, Some(TIMEOUT)).await;
        bound.push((pod, reached(pod).await, pod.ready().await["metadata"]["uid"].take()));
    }
    let daemons_life = reached(&daemon).await;
    let since = readiness(&api, "late", "True", "").await;

    edge.cut();
    ordinary.cut();
    // Only now, so that a stall during the start costs no pod. Evictions need an index of pods,
    // which the DaemonSet controller makes.
    let evictions = ControllerManager::builder(cluster)
        .controller("taint-eviction-controller")
        .controller("daemonset")
        .spawn();
    tokio::join!(tainted(&api, "edge"), tainted(&api, "ordinary"));
    evicted(&api, "doomed").await;
    outlast_the_timeout(&api, "ordinary").await;
    readiness(&api, "daemon", "False", "").await;
    eventually("the neighbour to give up on the ordinary node", async || {
        from_next_door(&daemon).await.is_err()
    })
    .await;
    for (pod, life, _) in &bound {
        readiness(&api, pod.name(), "True", "NodeAutonomy").await;
        assert_eq!(reached(pod).await, *life);
    }

    // It was ready throughout, unless a stall made the API server give up on the webhook.
    let metrics = api.request("GET", "/metrics").send().await.text();
    let gave_up = metrics.contains("webhook_fail_open_count{name=\"readiness.bothy.dev\"");
    assert!(readiness(&api, "late", "True", "NodeAutonomy").await == since || gave_up);

    drop(evictions);
    edge.heal();
    ordinary.heal();
    for (pod, life, uid) in &bound {
        readiness(&api, pod.name(), "True", "").await;
        let now = pod.ready().await;
        assert_eq!(
            (&now["metadata"]["uid"], now["metadata"].get("deletionTimestamp")),
            (uid, None)
        );
        assert_eq!(now["status"]["containerStatuses"][0]["restartCount"], 0);
        assert_eq!(reached(pod).await, *life);
    }
    assert_eq!(reached(&daemon).await, daemons_life);
    let gone = async || api.status(&format!("{PODS}/doomed")).await == 404;
    eventually("the evicted pod to end", gone).await;

    annotate(None).await;
    for (pod, ..) in bound {
        tolerates(&api, pod.name(), Some(TIMEOUT), None).await;
    }
}

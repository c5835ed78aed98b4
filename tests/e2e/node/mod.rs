//! A real kubelet and kube-proxy behind the agent.

pub mod autonomy;
mod neighbours;
mod pod_port;
mod pools;
mod streams;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::{
    Api, JSON, Node, PROTOBUF, Site, WebPod, bothy, eventually, eventually_within, long,
};
use serde_json::{Value, json};

/// From power on to a pod that answers, with the link down.
const BOOT_BUDGET: Duration = Duration::from_secs(10);

/// The pod that the API server says a token belongs to.
async fn owner(node: &Node<'_>, token: &str) -> Result<String> {
    let reviews = "/apis/authentication.k8s.io/v1/tokenreviews";
    let review = node.cluster().admin().create(reviews, json!({"spec": {"token": token}})).await;
    let name = &review["status"]["user"]["extra"]["authentication.kubernetes.io/pod-name"][0];
    ensure!(review["status"]["authenticated"] == true, "{}", review["status"]["error"]);
    Ok(name.as_str().unwrap().into())
}

/// The names that the admin port's `/pods` gives.
async fn pods_on_admin_port(node: &Node<'_>) -> BTreeSet<String> {
    let list = node.inside(Api::plain("http://127.0.0.1:10267").get("/pods")).await;
    assert_eq!(list["kind"], "PodList");
    let name = |pod: &Value| {
        assert_eq!(pod["spec"]["nodeName"], node.name());
        pod["metadata"]["name"].as_str().unwrap().to_owned()
    };
    list["items"].as_array().unwrap().iter().map(name).collect()
}

/// Told that its CSINode is missing, kubelet tries to create it for a few minutes, and then exits.
async fn has_its_csi_node(node: &Node<'_>) {
    let path = format!("/apis/storage.k8s.io/v1/csinodes/{}", node.name());
    let request = Api::plain("http://127.0.0.1:10261").request("GET", &path);
    let request = request.header("accept", &format!("{PROTOBUF},{JSON}"));
    let reply = node.inside(request.send()).await;
    assert_eq!(reply.status, 200, "the CSINode that kubelet made at its first boot: {reply:?}");
}

/// A busy machine can only slow a boot down, so one within the budget is proof. Returns the number of boots.
async fn reboot_within_budget(pod: &WebPod<'_>) -> usize {
    let mut times = Vec::new();
    while times.last().is_none_or(|time| *time > BOOT_BUDGET) {
        assert!(times.len() < 6, "the pod never came back within {BOOT_BUDGET:?}: {times:?}");
        times.push(pod.time_reboot().await);
    }
    println!("from power on to the pod's answer: {times:?}");
    times.len()
}

async fn ride_out_an_offline_reboot(node: &Node<'_>) {
    let web = WebPod::create(node, "web", 8000).await;
    let fixed = WebPod::create_on_host_network(node, "fixed", 8001).await;
    let first_life = web.serving_through_service().await;
    fixed.serving_through_service().await;
    let uid = web.ready().await["metadata"]["uid"].clone();
    let token = web.read("account/token").await.unwrap();
    let both = BTreeSet::from(["fixed".to_owned(), "web".to_owned()]);
    assert_eq!(pods_on_admin_port(node).await, both);
    node.committed().await;

    node.cut();
    let reboots = reboot_within_budget(&web).await;
    let life = web.serving().await;
    assert_ne!(life, first_life);
    assert_eq!(web.read("config/text").await.unwrap(), "web config");
    assert_eq!(web.read("secret/text").await.unwrap(), "web secret");
    assert_eq!(web.read("account/ca.crt").await.unwrap(), node.cluster().ca());
    assert_eq!(web.read("account/token").await.unwrap(), token);
    // kube-proxy has rebuilt its rules from the cache.
    fixed.serving_through_service().await;
    // The hub has given it the address that this pod has now.
    assert_eq!(web.serving_through_service().await, life);
    assert_eq!(pods_on_admin_port(node).await, both);
    has_its_csi_node(node).await;

    node.missed().await;
    node.heal();
    node.ready().await;
    let reported = async || {
        let pod = web.ready().await;
        let restarts = &pod["status"]["containerStatuses"][0]["restartCount"];
        ensure!(*restarts == reboots, "{restarts} restarts in {reboots} boots");
        Ok(pod)
    };
    assert_eq!(eventually("the pod's status", reported).await["metadata"]["uid"], uid);
    assert_eq!(web.serving_through_service().await, life, "the pod was restarted");

    let log = node.log("kube-proxy");
    let refusal = log.lines().find(|line| line.contains("is forbidden"));
    assert_eq!(refusal, None, "deploy/rbac/node.yaml lacks a right");
    let (api, events) = (node.cluster().admin(), "/api/v1/events?fieldSelector=source=kube-proxy");
    eventually("kube-proxy's event", async || api.get(events).await["items"] != json!([])).await;
}

#[tokio::test]
async fn pods_run_again_after_an_offline_reboot() {
    let Some(site) = Site::or_skip().await else { return };
    ride_out_an_offline_reboot(&site.node("edge").start().await).await;
}

#[tokio::test]
async fn pods_run_again_after_an_offline_reboot_of_a_kubelet_that_streams_its_lists() {
    let Some(site) = Site::or_skip().await else { return };
    let node = site.node("edge").kubelet_gate("WatchListClient").start().await;
    ride_out_an_offline_reboot(&node).await;
    // Refused a streaming list, kubelet would have fallen back to a plain one.
    let log = node.log("kubelet");
    let of_pods = log.lines().filter(|line| line.contains("pkg/kubelet/config/apiserver.go"));
    let streamed = of_pods.filter(|line| line.contains("the end of initial events stream"));
    assert!(streamed.count() >= 2, "kubelet did not stream its pods at each boot");
    assert!(!log.contains("falling back to the standard LIST"));
}

#[tokio::test]
async fn changes_made_during_an_outage_arrive_and_outlast_the_next() {
    let Some(site) = Site::or_skip().await else { return };
    let (node, api) = (site.node("edge").start().await, site.cluster().admin());
    let kept = WebPod::create(&node, "kept", 8000).await;
    let deleted = WebPod::create(&node, "deleted", 8001).await;
    let life = kept.serving().await;
    deleted.serving().await;

    node.cut();
    api.delete(&format!("{}?gracePeriodSeconds=0", deleted.path())).await;
    let config = "/api/v1/namespaces/default/configmaps/kept";
    api.patch(config, json!({"data": {"text": "edited"}})).await;
    node.missed().await;
    // The hub cannot resume its watches, and has to find the difference.
    site.cluster().compact().await;
    assert_eq!(kept.read("config/text").await.unwrap(), "kept config");
    deleted.serving().await;

    node.heal();
    let edited = async || kept.read("config/text").await.is_ok_and(|text| text == "edited");
    eventually("the edit to reach the pod", edited).await;
    eventually("the deleted pod to stop", async || deleted.read("life").await.is_err()).await;
    assert_eq!(kept.serving().await, life);
    node.committed().await;

    node.cut();
    node.power_off();
    let earlier = node.log("kubelet").len();
    node.power_on().await;
    assert_ne!(kept.serving().await, life);
    assert_eq!(kept.read("config/text").await.unwrap(), "edited");
    assert_eq!(pods_on_admin_port(&node).await, BTreeSet::from(["kept".to_owned()]));
    let log = node.log("kubelet");
    let given: Vec<_> = log[earlier..].lines().filter(|it| it.contains("SyncLoop ADD")).collect();
    assert!(given.iter().any(|line| line.contains("default/kept")), "{given:?}");
    assert!(!given.iter().any(|line| line.contains("default/deleted")), "{given:?}");
    assert!(deleted.read("life").await.is_err());
}

#[tokio::test]
async fn each_pod_has_its_own_token_offline_and_a_valid_one_afterwards() {
    let Some(site) = Site::or_skip().await else { return };
    let node = site.node("edge").start().await;
    let mut pods = Vec::new();
    for port in 8000..8003 {
        pods.push(WebPod::create(&node, &format!("web-{port}"), port).await);
    }
    let mut tokens = Vec::new();
    for pod in &pods {
        pod.serving().await;
        tokens.push(pod.read("account/token").await.unwrap());
    }
    node.committed().await;

    let reboot = async || {
        node.reboot().await;
        let mut lives = Vec::new();
        for (pod, token) in pods.iter().zip(&tokens) {
            lives.push(pod.serving().await);
            assert_eq!(&pod.read("account/token").await.unwrap(), token);
        }
        lives
    };
    node.cut();
    reboot().await;
    if long() {
        // Ten minutes is the shortest life that the API server grants, and it allows one more for clock skew.
        for token in &tokens {
            let expired = async || {
                for program in ["bothy-agent", "kubelet", "kube-proxy"] {
                    assert!(node.runs(program), "{program} gave up while offline");
                }
                owner(&node, token).await.is_err_and(|why| why.to_string().contains("expired"))
            };
            eventually_within(Duration::from_mins(13), "a token to expire", expired).await;
        }
    }
    // The first boot, with its failed renewals, has cost no token.
    let lives = reboot().await;

    node.heal();
    node.ready().await;
    for (pod, life) in pods.iter().zip(lives) {
        let valid = async || owner(&node, &pod.read("account/token").await?).await;
        assert_eq!(eventually("a valid token", valid).await, pod.name());
        assert_eq!(pod.serving().await, life, "the pod was restarted");
    }
}

#[tokio::test]
async fn a_lost_store_fills_again_with_what_running_pods_need() {
    let Some(site) = Site::or_skip().await else { return };
    let node = site.node("edge").start().await;
    let web = WebPod::create(&node, "web", 8000).await;
    web.ready().await;

    node.wipe_agent().await;
    // As after a switch from YurtHub. A yes must mean that the power may go at once.
    let status = node.inside(bothy(["status", "--wait"])).await.success();
    assert!(!status.contains("kube-proxy"), "{status}");
    node.cut();
    node.reboot().await;
    web.serving().await;
    assert_eq!(web.read("secret/text").await.unwrap(), "web secret");
    has_its_csi_node(&node).await;
    assert_eq!(owner(&node, &web.read("account/token").await.unwrap()).await.unwrap(), "web");

    node.heal();
    eventually("the doctor to find all well", async || {
        let ran = node.inside(bothy(["doctor"])).await;
        let well = ran.code == Some(0) && !ran.stdout.contains("skipped");
        if well { Ok(()) } else { Err(ran.stdout) }
    })
    .await;
}

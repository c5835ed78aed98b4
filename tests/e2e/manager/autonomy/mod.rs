//! podbinding and the readiness webhook, against kube-controller-manager's own controllers.

mod edge;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bothy_tests::{Cluster, ControllerManager, Manager, eventually, in_some_round, webhooks_work};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::events;
use crate::node::autonomy::{
    AUTONOMY, TIMEOUT, evicted, outlast_the_timeout, readiness, tolerates,
};
use edge::{Edge, LONG_AGO, PODS, SERVICES, endpoints};

const BINDING: &str = "apps.openyurt.io/binding";
const DURATION: &str = "node.openyurt.io/autonomy-duration";
const ONLY: &str = "--controllers=podbinding";

fn endless() -> Value {
    json!([{"operator": "Exists"}])
}

#[tokio::test]
async fn pods_of_autonomous_nodes_stay_and_stay_ready_for_as_long_as_autonomy_lasts() {
    let cluster = Cluster::builder()
        .flag(&format!("--default-unreachable-toleration-seconds={TIMEOUT}"))
        .start()
        .await;
    let _controllers = ControllerManager::builder(&cluster)
        .controller("nodelifecycle")
        .controller("taint-eviction-controller")
        .controller("endpointslice")
        .controller("endpoint")
        .flag("--node-monitor-period=500ms")
        .flag("--node-monitor-grace-period=4s")
        .flag("--node-startup-grace-period=1h")
        .flag("--node-eviction-rate=100")
        .flag("--unhealthy-zone-threshold=1")
        .spawn();
    let manager = Manager::on(&cluster).await.arg(ONLY).webhooks().start().await;
    webhooks_work(&cluster).await;

    // With every node gone, nothing would be evicted.
    let healthy = Edge::new(&cluster, json!({})).await;
    let heartbeat = async {
        for beat in 0.. {
            healthy.report(beat).await;
            sleep(Duration::from_millis(500)).await;
        }
    };
    let checks = async {
        tokio::join!(
            in_some_round("endpoints without a flap", async |_| Box::pin(for_ever(&cluster)).await),
            Box::pin(for_a_duration(&cluster)),
            Box::pin(faults_are_told(&cluster)),
        );
        Box::pin(without_the_webhook(&cluster, manager)).await;
    };
    tokio::select! {
        () = heartbeat => {}
        () = checks => {}
    }
}

/// Fails only if the API server gave up on the webhook, which a stalled machine can bring about.
async fn for_ever(cluster: &Cluster) -> Result<()> {
    let api = cluster.admin();
    let (edge, ordinary) =
        tokio::join!(Edge::new(cluster, json!({})), Edge::new(cluster, json!({})));
    let mut watches = Vec::new();
    for path in edge.lists() {
        let version = api.get(&path).await["metadata"]["resourceVersion"].take();
        watches.push(
            api.watch(&format!("{path}&resourceVersion={}", version.as_str().unwrap())).await,
        );
    }
    let early = edge.pod(json!([]), true).await;
    edge.annotate(AUTONOMY, Some("true")).await;
    let brief =
        json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": TIMEOUT}]);
    // Its key keeps the default away, and its value keeps it from matching.
    let useless = json!([{"key": "node.kubernetes.io/unreachable", "value": "x"}]);
    let (brief, bare, daemon, sick) = tokio::join!(
        edge.pod(brief, true),
        edge.pod(useless, true),
        edge.pod(endless(), true),
        edge.pod(json!([]), false),
    );
    let bound = [(&early, TIMEOUT), (&brief, TIMEOUT), (&bare, 0), (&sick, TIMEOUT)];
    for (pod, original) in bound {
        tolerates(&api, pod, None, Some(original)).await;
    }

    // Once kube-controller-manager has this pod, it has seen those changes too.
    let other = ordinary.pod(json!([]), true).await;

    tokio::join!(edge.fall_silent(), ordinary.fall_silent());
    let mut flapped = false;
    for pod in [&early, &brief, &bare, &daemon] {
        flapped |= readiness(&api, pod, "True", "NodeAutonomy").await != LONG_AGO;
    }
    evicted(&api, &other).await;
    readiness(&api, &other, "False", "").await;
    outlast_the_timeout(&api, &ordinary.name).await;
    for (pod, _) in bound {
        assert!(api.get(&format!("{PODS}/{pod}")).await["metadata"]["deletionTimestamp"].is_null());
    }
    ensure!(!flapped, "the controller had to repair what the webhook missed");

    let end = json!({"metadata": {"labels": {"end": "true"}}});
    api.patch(&format!("{SERVICES}/{}", edge.name), end).await;
    for mut watch in watches {
        let last = watch.until("the Service's new label", |event| {
            let right =
                endpoints(&event["object"]).iter().all(|(pod, ready)| *ready == (*pod != sick));
            assert!(right, "{event}");
            event["object"]["metadata"]["labels"]["end"] == "true"
        });
        last.await;
    }

    edge.annotate(AUTONOMY, None).await;
    edge.serves(&daemon, false).await;
    for (pod, original) in bound {
        tolerates(&api, pod, Some(original), None).await;
        evicted(&api, pod).await;
    }
    for pod in [&early, &brief, &bare] {
        readiness(&api, pod, "False", "").await;
    }
    Ok(())
}

async fn for_a_duration(cluster: &Cluster) {
    let (api, edge) = (cluster.admin(), Edge::new(cluster, json!({DURATION: "1h"})).await);
    let pod = edge.pod(json!([]), true).await;
    tolerates(&api, &pod, Some(3600), Some(TIMEOUT)).await;
    let daemon = edge.pod(endless(), true).await;
    let start = Instant::now();
    edge.fall_silent().await;
    readiness(&api, &daemon, "True", "NodeAutonomy").await;

    // The eviction that is an hour away is moved. For the other pod only time passes.
    let length = start.elapsed().as_secs() + 2;
    edge.annotate(DURATION, Some(&format!("{length}s"))).await;
    edge.serves(&daemon, false).await;
    tolerates(&api, &pod, Some(length.cast_signed()), Some(TIMEOUT)).await;
    evicted(&api, &pod).await;
    tolerates(&api, &daemon, None, None).await;
}

async fn faults_are_told(cluster: &Cluster) {
    let (api, edge) = (cluster.admin(), Edge::new(cluster, json!({DURATION: "2d"})).await);
    let told = async |reason: &str, cause: &str| {
        let fits = |event: &Value| {
            event["reason"] == reason && event["message"].as_str().unwrap().contains(cause)
        };
        eventually(reason, async || events(cluster, &edge.name).await.iter().any(fits)).await;
    };
    told("InvalidAutonomy", "autonomy-duration is \"2d\": expected a duration").await;

    let mut pods = [edge.pod(json!([]), true).await, edge.pod(json!([]), true).await];
    pods.sort();
    let [frozen, free] = pods;
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
        "resources": ["pods"], "resourceNames": [frozen],
    });
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    let bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let binding = json!({"policyName": "frozen", "validationActions": ["Deny"]});
    for (path, spec) in [(policies, policy), (bindings, binding)] {
        api.create(path, json!({"metadata": {"name": "frozen"}, "spec": spec})).await;
    }
    eventually("the policy to hold", async || {
        let patch = api.request("PATCH", &format!("{PODS}/{frozen}?dryRun=All")).body("{}");
        patch.header("content-type", "application/merge-patch+json").send().await.status == 422
    })
    .await;

    edge.annotate(DURATION, Some("48h")).await;
    told("PodBindingFailed", &format!("default/{frozen}")).await;
    tolerates(&api, &free, Some(48 * 3600), Some(TIMEOUT)).await;
    api.delete(&format!("{bindings}/frozen")).await;
    tolerates(&api, &frozen, Some(48 * 3600), Some(TIMEOUT)).await;
}

async fn without_the_webhook(cluster: &Cluster, manager: Manager) {
    let (api, autonomous) = (cluster.admin(), json!({BINDING: "true"}));
    let (edge, former) =
        tokio::join!(Edge::new(cluster, autonomous.clone()), Edge::new(cluster, autonomous));
    let bound = async |node: &Edge, ready| {
        let pod = node.pod(json!([]), ready).await;
        tolerates(&api, &pod, None, Some(TIMEOUT)).await;
        pod
    };
    let (well, sick) = tokio::join!(bound(&edge, true), bound(&edge, false));
    let freed = bound(&former, true).await;
    assert!(manager.terminate().await.success());
    former.annotate(BINDING, None).await;
    edge.fall_silent().await;
    edge.serves(&well, false).await;

    let manager = Manager::on(cluster).await.arg(ONLY).start().await;
    edge.serves(&well, true).await;
    tolerates(&api, &freed, Some(TIMEOUT), None).await;
    readiness(&api, &sick, "False", "ContainersNotReady").await;
    assert!(manager.log().contains("outside a pod they need --webhook-url"));

    // The node is dead after all, and the administrator says so.
    let mut taints = api.get(&edge.path()).await["spec"]["taints"].take();
    let off = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"});
    taints.as_array_mut().unwrap().push(off);
    api.patch(&edge.path(), json!({"spec": {"taints": taints}})).await;
    edge.serves(&well, false).await;
}

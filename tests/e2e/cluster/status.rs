//! What the Cluster's status says, and what it keeps saying when the member fails in part.

use std::time::Instant;

use bothy_tests::{User, crd, eventually, eventually_within, long, unique};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::fleet::{Fleet, THRESHOLD, condition, node, pod};
use crate::works::site::{metric_is, uid};

const NODES: &str = "/api/v1/nodes";
const PODS: &str = "/api/v1/namespaces/default/pods";
const COMPLETE: &str = "CompleteAPIEnablements";

fn summary(cluster: &Value) -> &Value {
    &cluster["status"]["resourceSummary"]
}

fn counts(cluster: &Value) -> Vec<u64> {
    let grades = summary(cluster)["allocatableModelings"].as_array().into_iter().flatten();
    grades.map(|grade| grade["count"].as_u64().unwrap()).collect()
}

fn apis(cluster: &Value) -> Vec<String> {
    let apis = cluster["status"]["apiEnablements"].as_array().unwrap().iter();
    let each = apis.flat_map(|api| {
        let resources = api["resources"].as_array().into_iter().flatten();
        resources.map(|one| format!("{} {} {}", api["groupVersion"], one["name"], one["kind"]))
    });
    each.map(|line| line.replace('"', "")).collect()
}

#[tokio::test]
async fn sums_and_modelings_follow_the_member_and_are_written_only_on_change() {
    let fleet = Fleet::take().await;
    let local = fleet.local().keep_alive();
    for index in 0..12 {
        let room = if index == 5 { 1 } else { 110 };
        local.create(NODES, node(&format!("n{index}"), room, index != 0)).await;
    }
    for (name, node, cpu) in [("fills", "n5", "100m"), ("large", "n1", "3"), ("waits", "", "250m")]
    {
        local.create(PODS, pod(name, node, cpu)).await;
    }
    let agent = fleet.agent().start().await;
    fleet.because(COMPLETE, "Complete").await;
    let cluster = fleet.ready().await;
    let (status, version) = (&cluster["status"], local.get("/version").await);
    assert_eq!(status["kubernetesVersion"], version["gitVersion"]);
    assert_eq!(status["nodeSummary"], json!({"totalNum": 12, "readyNum": 11}));
    let sums = json!({
        "allocatable": {"cpu": "48", "memory": "192Gi", "pods": "1211"},
        "allocated": {"cpu": "3100m", "memory": "128Mi", "pods": "2"},
        "allocating": {"cpu": "250m", "memory": "64Mi", "pods": "1"},
    });
    assert_eq!(summary(&cluster), &sums);
    let apis = apis(&cluster);
    assert!(apis.is_sorted() && !apis.iter().any(|api| api.contains("/status")));
    for api in ["apps/v1 deployments Deployment", "v1 pods Pod"] {
        assert!(apis.contains(&api.into()), "{apis:?}");
    }
    assert_eq!(condition(&cluster, COMPLETE)["status"], "True");
    let lease = fleet.heartbeats(0).await;
    assert_eq!(lease["spec"]["holderIdentity"], fleet.name);
    assert_eq!(lease["spec"]["leaseDurationSeconds"], 40);
    assert_eq!(&lease["metadata"]["ownerReferences"][0]["uid"], uid(&cluster));

    let model = |grade: u32, cpu: &str, memory: &str| {
        let range = |name, min| json!({"name": name, "min": min, "max": "9223372036854775807"});
        json!({"grade": grade, "ranges": [range("cpu", cpu), range("memory", memory)]})
    };
    let models = [model(0, "0", "0"), model(1, "1", "4Gi"), model(2, "2", "16Gi")];
    let theirs = json!({"status": {"remedyActions": ["TrafficControl"]}});
    fleet.central().patch(&format!("{}/status", fleet.path()), theirs).await;
    fleet.central().patch(&fleet.path(), json!({"spec": {"resourceModels": models}})).await;
    let graded = fleet.shows("modelings", |cluster| !counts(cluster).is_empty()).await;
    assert_eq!(counts(&graded), [0, 1, 10], "the node at its pod limit is in no grade");
    for (name, value) in [
        ("ready_state", 1.0),
        ("node_number", 12.0),
        ("ready_node_number", 11.0),
        ("cpu_allocatable_number", 48.0),
        ("cpu_allocated_number", 3.1),
        ("pod_allocatable_number", 1211.0),
        ("pod_allocated_number", 2.0),
        ("memory_allocatable_bytes", 192.0 * f64::from(1 << 30)),
        ("memory_allocated_bytes", f64::from(128 << 20)),
    ] {
        let series = format!("cluster_{name}{{member_cluster=\"{}\"}}", fleet.name);
        metric_is(&agent, &series, value).await;
    }
    assert!(agent.metric("cluster_sync_status_duration_seconds_count").await > Some(0.0));
    fleet.assert_silent().await;

    local.patch(&format!("{PODS}/fills/status"), json!({"status": {"phase": "Succeeded"}})).await;
    let binding = json!({"metadata": {"name": "waits"}, "target": {"name": "n2"}});
    local.create(&format!("{PODS}/waits/binding"), binding).await;
    local.delete(&format!("{PODS}/large?gracePeriodSeconds=0")).await;
    local.delete(&format!("{NODES}/n0")).await;
    let sums = json!({
        "allocatable": {"cpu": "44", "memory": "176Gi", "pods": "1101"},
        "allocated": {"cpu": "250m", "memory": "64Mi", "pods": "1"},
        "allocatableModelings":
            [{"grade": 0, "count": 0}, {"grade": 1, "count": 1}, {"grade": 2, "count": 10}],
    });
    let changed = fleet.shows("the new sums", |cluster| *summary(cluster) == sums).await;
    assert_eq!(changed["status"]["remedyActions"], json!(["TrafficControl"]));

    fleet.heartbeats(1).await;
    let writes = fleet.status_writes();
    assert!(writes >= 3);
    agent.restart().await;
    metric_is(&agent, "cluster_node_number", 11.0).await;
    fleet.heartbeats(4).await;
    assert_eq!(fleet.status_writes(), writes);
    assert!(agent.terminate().await.success());

    let gate = "CustomizedClusterResourceModeling=false";
    let agent = fleet.agent().flag("feature-gates", gate).start().await;
    let plain = fleet.shows("no modelings", |cluster| counts(cluster).is_empty()).await;
    assert_eq!(summary(&plain)["allocated"], sums["allocated"]);
    assert!(agent.terminate().await.success());
    let _agent = fleet.agent().flag("enable-cluster-resource-modeling", "false").start().await;
    fleet.shows("no sums", |cluster| summary(cluster).is_null()).await;
}

#[tokio::test]
async fn failed_discovery_and_listings_keep_the_last_good_answers() {
    let fleet = Fleet::take().await;
    let local = fleet.local();
    local.create(NODES, node("only", 110, true)).await;
    local.create(PODS, pod("only", "only", "1")).await;
    local
        .create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            crd("flaky.example.com/v1", "Gauge"),
        )
        .await;
    let agent = fleet.agent().start().await;
    fleet.ready().await;
    let gauges = "flaky.example.com/v1 gauges Gauge".to_owned();
    let good = fleet.shows("the new API", |cluster| apis(cluster).contains(&gauges)).await;
    let assert_kept = |now: &Value| {
        for field in ["apiEnablements", "nodeSummary", "resourceSummary", "kubernetesVersion"] {
            assert_eq!(now["status"][field], good["status"][field], "{field}");
        }
        assert_eq!(condition(now, "Ready"), condition(&good, "Ready"));
    };

    // The group passes to an aggregated server whose Service does not exist.
    let service = "/apis/apiregistration.k8s.io/v1/apiservices/v1.flaky.example.com";
    let spec = json!({"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": true});
    local.patch(service, json!({"metadata": {"labels": null}, "spec": spec})).await;
    let partial = fleet.because(COMPLETE, "Partial").await;
    assert!(condition(&partial, COMPLETE)["message"].to_string().contains("flaky.example.com/v1"));
    assert_kept(&partial);
    assert!(agent.terminate().await.success());

    // A new process, which knows only what was published, and may list nothing.
    let discovery = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:discovery";
    let rules = local.get(discovery).await["rules"].take();
    local.patch(discovery, json!({"rules": []})).await;
    let name = unique("blind");
    let (rbac, user) = ("/apis/rbac.authorization.k8s.io/v1", User::new(&name, &[]));
    let rule = json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]});
    let role = json!({"metadata": {"name": name}, "rules": [rule]});
    local.create(&format!("{rbac}/clusterroles"), role).await;
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}],
    });
    local.create(&format!("{rbac}/clusterrolebindings"), binding).await;
    let agent =
        fleet.agent_by(&fleet.member_link, &user).flag("leader-elect", "false").start().await;
    agent.logs("cannot follow the member's pods").await;
    let says_all =
        |now: &Value| condition(now, COMPLETE)["message"].to_string().contains("any API");
    assert_kept(&fleet.shows("discovery to fail", says_all).await);
    fleet.assert_silent().await;

    local.patch(discovery, json!({"rules": rules})).await;
    local.delete(service).await;
    local.create(NODES, node("second", 110, true)).await;
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    local.patch(&format!("{rbac}/clusterroles/{name}"), json!({"rules": [rule]})).await;
    fleet.because(COMPLETE, "Complete").await;
    fleet.shows("both nodes", |now| now["status"]["nodeSummary"]["totalNum"] == 2).await;
}

#[tokio::test]
async fn a_member_that_is_down_is_reported_after_the_threshold_and_ends_nothing() {
    let fleet = Fleet::take().await;
    fleet.local().create(NODES, node("only", 110, true)).await;
    let threshold = format!("{THRESHOLD:?}");
    let agent = (fleet.agent().flag("cluster-failure-threshold", &threshold))
        .flag("cluster-success-threshold", &threshold)
        .flag("leader-elect-renew-deadline", "1500ms")
        .flag("leader-elect-retry-period", "200ms")
        .start()
        .await;
    let before = fleet.ready().await;
    fleet.deliver("kept", &[fleet.config_map("kept", "1")]).await;

    let began = Instant::now();
    fleet.member_link.refuse();
    let down = fleet.because("Ready", "ClusterNotReachable").await;
    assert!(began.elapsed() > THRESHOLD / 2);
    assert_eq!(condition(&down, "Ready")["status"], "False");
    assert_eq!(summary(&down), summary(&before));
    assert_eq!(apis(&down), apis(&before));
    metric_is(&agent, "leader_election_master_status", 0.0).await;
    metric_is(&agent, "cluster_ready_state", 0.0).await;
    fleet.heartbeats(2).await;
    assert_eq!(agent.probes().status("/healthz").await, 200);
    assert_eq!(agent.probes().status("/readyz").await, 503);

    fleet.local().delete(&fleet.config_map_path("kept")).await;
    let began = Instant::now();
    fleet.member_link.heal();
    fleet.ready().await;
    assert!(began.elapsed() > THRESHOLD / 2);
    fleet.has("kept", "1").await;
}

#[tokio::test]
async fn a_large_member_is_listed_in_pages_while_the_heartbeat_goes_on() {
    let (nodes, pods) = if long() { (3_000, 100_000) } else { (20, 520) };
    // The long form gets clusters of its own, since nobody should have to empty them.
    let fleet = if long() { Fleet::apart().await } else { Fleet::take().await };
    let local = fleet.local().keep_alive();
    let all_nodes = (0..nodes).map(|index| (NODES, node(&format!("n{index}"), 110, true)));
    let all_pods = (0..pods)
        .map(|index| (PODS, pod(&format!("p{index}"), &format!("n{}", index % nodes), "10m")));
    let create = async |(path, object)| drop(local.create(path, object).await);
    stream::iter(all_nodes.chain(all_pods)).for_each_concurrent(16, create).await;

    fleet.member_link.stall_after(200_000);
    let agent =
        fleet.agent().flag("leader-elect", "false").flag("cluster-cache-sync-timeout", "1h");
    let agent = agent.start().await;
    eventually("a listing to start", async || fleet.member_link.traffic().down > 200_000).await;
    fleet.heartbeats(3).await;
    assert_eq!(fleet.status_writes(), 0, "a Cluster of unknown size is not Ready");

    fleet.member_link.heal();
    let has_sums = async || agent.metric("cluster_pod_allocated_number").await;
    let counted = eventually_within(THRESHOLD * 300, "the first sums", has_sums).await;
    assert_eq!(counted, f64::from(pods));
    let cluster = fleet.ready().await;
    assert_eq!(cluster["status"]["nodeSummary"]["totalNum"], nodes);
    println!("{nodes} nodes, {pods} pods: {} KiB at the peak", agent.peak_rss() >> 10);

    let lists = (fleet.member.audit_with(r#""verb":"list""#).into_iter())
        .filter(|event| {
            event["verb"] == "list" && event["userAgent"].to_string().contains("bothy-agent")
        })
        .filter(|event| {
            ["pods", "nodes"].iter().any(|kind| event["objectRef"]["resource"] == *kind)
        });
    let lists: Vec<_> = lists.map(|event| event["requestURI"].to_string()).collect();
    assert!(lists.iter().all(|list| list.contains("limit=")), "{lists:?}");
    assert!(lists.iter().filter(|list| list.contains("continue=")).count() >= 2, "{lists:?}");
}

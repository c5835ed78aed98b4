//! Sums that the API server must accept, and writers that undo them.

use bothy_tests::eventually;
use serde_json::{Value, json};

use super::support::*;

const START: &str = "2026-01-01T00:00:00Z";

fn holds(type_: &str) -> Value {
    json!([{"type": type_, "status": "True"}])
}

/// The API server checks each kind's status, so each rule meets it here.
#[tokio::test]
async fn every_kind_takes_its_sum() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let labels = json!({"app": "x"});
    let containers = json!([{"name": "main", "image": "x:1"}]);
    let pods = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
    let job = json!({"template": {"spec": {"restartPolicy": "Never", "containers": containers}}});
    let at = |ip| json!({"loadBalancer": {"ingress": [{"ip": ip}]}});
    let storage =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let running = json!({"phase": "Running", "containerStatuses": [{"name": "main", "ready": true, "state": {"running": {}}}]});
    let ready = json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    let scheduled =
        json!({"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 1});
    let active = json!({"active": [{"kind": "Job", "name": "x-1"}], "lastScheduleTime": START});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"});
    let failed = json!({"failed": 1, "startTime": START, "conditions": holds("Failed")});
    let twice = |status: Value| [status.clone(), status];
    #[rustfmt::skip]
    let table = [
        ("apps/v1", "ReplicaSet", pods.clone(), twice(ready.clone()), "/readyReplicas", json!(2)),
        ("apps/v1", "StatefulSet", pods.clone(), twice(ready), "/availableReplicas", json!(2)),
        ("apps/v1", "DaemonSet", pods, twice(scheduled), "/desiredNumberScheduled", json!(4)),
        ("batch/v1", "Job", job.clone(), [failed, json!({"active": 1})], "/conditions/0/type", json!("Failed")),
        ("batch/v1", "CronJob", json!({"schedule": "@daily", "jobTemplate": {"spec": job}}), twice(active), "/active/1/name", json!("x-1")),
        ("v1", "Pod", json!({"containers": containers}), twice(running), "/phase", json!("Running")),
        ("v1", "Service", json!({"type": "LoadBalancer", "ports": [{"port": 80}]}), [at("192.0.2.2"), at("192.0.2.1")], "/loadBalancer/ingress/1/ip", json!("192.0.2.2")),
        ("networking.k8s.io/v1", "Ingress", json!({"rules": [{"host": "x.example"}]}), [at("192.0.2.2"), at("192.0.2.1")], "/loadBalancer/ingress/1/ip", json!("192.0.2.2")),
        ("v1", "PersistentVolumeClaim", storage, twice(json!({"phase": "Bound"})), "/phase", json!("Bound")),
        ("policy/v1", "PodDisruptionBudget", json!({"minAvailable": 1}), twice(json!({"expectedPods": 1, "disruptedPods": {"x": START}})), "/expectedPods", json!(2)),
        ("autoscaling/v2", "HorizontalPodAutoscaler", json!({"maxReplicas": 3, "scaleTargetRef": target}), twice(json!({"desiredReplicas": 2})), "/desiredReplicas", json!(4)),
    ];
    let mut paths = Vec::new();
    for (version, kind, spec, ..) in &table {
        for member in ["a", "b"] {
            fleet.serve(member, version, kind).await;
        }
        paths.push(fleet.apply(json!({"apiVersion": version, "kind": kind, "metadata": {"name": "x"}, "spec": spec})).await);
    }
    let selectors = Vec::from_iter(
        table.iter().map(|(version, kind, ..)| json!({"apiVersion": version, "kind": kind})),
    );
    fleet.send("all", DEPLOYMENT, &[], json!({"resourceSelectors": selectors})).await;
    for ((_, kind, _, statuses, pointer, wanted), path) in table.into_iter().zip(&paths) {
        let works = fleet.delivered(&format!("x-{}", kind.to_lowercase()), &["a", "b"]).await;
        for (work, status) in works.iter().zip(statuses) {
            fleet.report(work, status).await;
        }
        fleet.has(path, &format!("/status{pointer}"), wanted).await;
    }

    // Kubernetes' CronJob controller does this to Jobs that it does not find, and leaves no name.
    let (path, binding) = (format!("{}/status", paths[4]), fleet.binding_path("x-cronjob"));
    eventually("the manager to give way", async || {
        fleet.api.patch(&path, json!({"status": {"active": null}})).await;
        fleet.api.get(&binding).await["status"]["conditions"].to_string().contains("AnotherWriter")
    })
    .await;
}

#[tokio::test]
async fn a_job_shares_its_completions_and_finishes_at_the_centre() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "sum:1"}]}});
    let spec =
        json!({"parallelism": 2, "completions": 6, "ttlSecondsAfterFinished": 9, "template": pod});
    let job = fleet.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "sum"}, "spec": spec})).await;
    fleet.send("jobs", ("batch/v1", "Job"), &[], divided()).await;
    for work in fleet.delivered("sum-job", &["a", "b"]).await {
        let sent = &manifest(&work)["spec"];
        assert_eq!((&sent["parallelism"], &sent["completions"]), (&json!(1), &json!(3)));
        assert!(
            !manifest(&work).to_string().contains("controller-uid")
                && sent["ttlSecondsAfterFinished"].is_null()
        );
        let conditions = holds("Complete");
        fleet.report(&work, json!({"succeeded": 3, "conditions": conditions, "startTime": START, "completionTime": "2026-01-01T00:01:00Z"})).await;
    }
    let done = fleet.has(&job, "/status/succeeded", json!(6)).await;
    assert_eq!(done["status"]["conditions"][0]["type"], "Complete");
}

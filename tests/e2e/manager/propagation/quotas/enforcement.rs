//! `overall` at scheduling.

use std::time::SystemTime;

use super::*;

#[tokio::test]
async fn what_does_not_fit_waits_for_room() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let limit = async |cpu: &str| {
        fleet.quota("team", json!({"requests.cpu": cpu, "limits.cpu": "1"}), json!({})).await
    };
    fleet.send("all", DEPLOYMENT, &[], divided()).await;
    let quota = limit("6").await;
    fleet.apply(deployment("web", 4)).await;
    fleet.runs("web", json!({"a": 2, "b": 2})).await;
    fleet.has_used(&quota, json!({"requests.cpu": "4"})).await;
    fleet.told(&quota, "ResourceNotCounted", "limits.cpu, so nothing limits it").await;

    // A new workload goes nowhere, and comes when another shrinks.
    let api = fleet.apply(deployment("api", 4)).await;
    let text = "FederatedResourceQuota team: requests.cpu is short by 2 (this needs 4, others use 4, overall is 6)";
    fleet.is_over_quota("api", text).await;
    fleet.told(&api, "ScheduleBindingFailed", text).await;
    fleet.runs("api", json!({})).await;
    fleet.apply(deployment("web", 2)).await;
    fleet.runs("api", json!({"a": 2, "b": 2})).await;
    fleet.condition("api-deployment", "Scheduled", "Success").await;

    // One that grows keeps what it has, until the quota is raised.
    fleet.apply(deployment("web", 4)).await;
    fleet.is_over_quota("web", "short by 2").await;
    fleet.runs("web", json!({"a": 1, "b": 1})).await;
    limit("8").await;
    fleet.runs("web", json!({"a": 2, "b": 2})).await;

    // So does one whose replicas ask for more, until another is deleted.
    const CPU: &str = "/spec/template/spec/containers/0/resources/requests/cpu";
    let mut larger = deployment("web", 4);
    *larger.pointer_mut(CPU).unwrap() = "1500m".into();
    fleet.apply(larger).await;
    fleet.is_over_quota("web", "this needs 6").await;
    fleet.manifests_have("web-deployment", CPU, json!({"a": "1", "b": "1"})).await;
    fleet.api.delete(&api).await;
    fleet.manifests_have("web-deployment", CPU, json!({"a": "1500m", "b": "1500m"})).await;
    fleet.has_used(&quota, json!({"requests.cpu": "6"})).await;

    // A lower quota evicts nothing, and lets a workload shrink that is still too large.
    limit("1").await;
    fleet.apply(deployment("web", 2)).await;
    fleet.runs("web", json!({"a": 1, "b": 1})).await;
    fleet.has_used(&quota, json!({"requests.cpu": "2"})).await;

    // Every quota applies, for as long as it is there.
    let pods = fleet.quota("few", json!({"pods": 3}), json!({})).await;
    fleet.apply(deployment("web", 4)).await;
    fleet.is_over_quota("web", "few: pods is short by 1 (this needs 4, others use 0, overall is 3); FederatedResourceQuota team").await;
    limit("100").await;
    fleet.api.delete(&pods).await;
    fleet.runs("web", json!({"a": 2, "b": 2})).await;
}

#[tokio::test]
async fn a_dead_managers_reservations_count_until_they_are_fenced_off() {
    let fleet = Fleet::new(&["a"]).await;
    let quota = fleet.quota("team", json!({"cpu": 6}), json!({})).await;
    fleet.send("all", DEPLOYMENT, &[], json!({})).await;
    fleet.apply(deployment("web", 1)).await;
    let web = fleet.binding_path("web-deployment");
    // With this the binding has its last version.
    fleet.report(&fleet.delivered("web-deployment", &["a"]).await[0], json!({})).await;
    fleet.has(&web, "/status/aggregatedStatus/0/applied", json!(true)).await;
    let version = fleet.api.get(&web).await["metadata"]["resourceVersion"].take();
    let reserve = async |since: u64| {
        let update = json!({"binding": "web-deployment", "version": version, "usage": {"cpu": "3"}, "since": since});
        let create = json!({"binding": "new-deployment", "usage": {"cpu": "2"}, "since": since});
        let ledger = json!({"mark": since.to_string(), "reservations": [update, create]});
        fleet
            .api
            .patch(&quota, json!({"metadata": {"annotations": {LEDGER: ledger.to_string()}}}))
            .await;
    };
    // A little ahead, so that they are not overdue for as long as can be.
    reserve(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 9).await;
    fleet.apply(deployment("api", 5)).await;
    fleet.is_over_quota("api", "others use 5").await;

    reserve(0).await;
    fleet.runs("api", json!({"a": 5})).await;
    fleet.has_used(&quota, json!({"cpu": "6"})).await;
    let late = json!({"metadata": {"resourceVersion": version}, "spec": {"replicas": 3}});
    let request = fleet.api.request("PATCH", &web).json(&late);
    assert_eq!(
        request.header("content-type", "application/merge-patch+json").send().await.status,
        409
    );
}

//! Static assignments, and what the members report of them.

use super::*;

#[tokio::test]
async fn works_follow_the_assignments_and_reports_are_summed() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let (api, overall) = (&fleet.api, json!({"cpu": "6", "secrets": "9"}));
    let (one, two) = (json!({"cpu": "1", "secrets": "3"}), json!({"cpu": "2"}));
    let parts = json!({"a": one, "b": two, "c": two});
    let quota = fleet.quota("team", overall.clone(), parts.clone()).await;
    fleet.assigned("team", json!({"a": one, "b": two})).await;
    fleet.told(&quota, "ClusterNotFound", &fleet.member("c")).await;
    fleet.told(&quota, "ResourceNotCounted", "secrets, so it is limited only in the members").await;
    fleet.join("c").await;
    let works = fleet.assigned("team", parts.clone()).await;

    // What a member says beyond its assignment does not count.
    let used = json!({"cpu": "500m", "secrets": "2"});
    fleet.report(&works[0], json!({"hard": one, "used": used})).await;
    fleet.report(&works[1], json!({"hard": two, "used": {"cpu": "1", "secrets": "7"}})).await;
    fleet.report(&works[2], json!({"hard": {"cpu": []}, "used": {"cpu": "-5"}})).await;
    let reports = json!([
        {"clusterName": fleet.member("a"), "hard": one, "used": used},
        {"clusterName": fleet.member("b"), "hard": two, "used": {"cpu": "1"}},
        {"clusterName": fleet.member("c")},
    ]);
    let status = json!({"overall": overall, "overallUsed": {"cpu": "1500m", "secrets": "2"}, "aggregatedStatus": reports});
    fleet.has(&quota, "/status", status).await;
    let table = ["get", "federatedresourcequotas", "-n", &fleet.namespace];
    assert_eq!(
        Vec::from_iter(fleet.cluster.kubectl().run(&table).await.split_whitespace()).join(" "),
        r#"NAME OVERALL OVERALL_USED team {"cpu":"6","secrets":"9"} {"cpu":"1500m","secrets":"2"}"#
    );

    // A Work that is edited or deleted is put right, and keeps what others have added.
    let edit = json!({"metadata": {"labels": {"by": "hand"}}, "spec": {"suspendDispatching": true, "workload": {"manifests": []}}});
    api.patch(&work_path(&works[0]), edit).await;
    api.delete(&work_path(&works[1])).await;
    fleet.clean_up(&works[1]).await;
    let repaired = fleet.assigned("team", parts).await;
    assert_eq!(repaired[0]["spec"], works[0]["spec"]);
    assert_eq!(repaired[0]["metadata"]["labels"]["by"], "hand");

    // What the CRD cannot see holds every Work as it is.
    fleet.quota("team", overall.clone(), json!({"a": {"secrets": "1500m"}})).await;
    fleet.told(&quota, "SyncWorkFailed", "secrets=1500m, which is not a whole number").await;
    fleet.assigned("team", json!({"a": one, "b": two, "c": two})).await;

    fleet.quota("team", json!({"cpu": "6"}), json!({"a": two, "c": two})).await;
    fleet.assigned("team", json!({"a": two, "c": two})).await;
    fleet.has(&quota, "/status/overall", json!({"cpu": "6"})).await;
    api.delete(&fleet.member_path("c")).await;
    fleet.clean_up(&works[2]).await;
    fleet.gone(&fleet.member_path("c")).await;
    let report =
        json!({"clusterName": fleet.member("a"), "hard": {"cpu": "1"}, "used": {"cpu": "500m"}});
    fleet.has(&quota, "/status/aggregatedStatus", json!([report])).await;
    api.delete(&quota).await;
    fleet.assigned("team", json!({})).await;
}

#[tokio::test]
async fn a_work_of_that_name_which_is_somebody_elses_stays() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let spec = json!({"hard": {"pods": "7"}});
    fleet.serve("a", "v1", "ResourceQuota").await;
    fleet.apply(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec})).await;
    fleet.send("plain", ("v1", "ResourceQuota"), &["a"], json!({})).await;
    fleet.delivered("team-resourcequota", &["a"]).await;
    let one = json!({"pods": "1"});
    let quota = fleet.quota("team", json!({"pods": 2}), json!({"a": one, "b": one})).await;
    fleet.told(&quota, "SyncWorkFailed", "is there already, and is not for this quota").await;
    fleet.assigned("team", json!({"b": one})).await;
    fleet.api.delete(&quota).await;
    fleet.assigned("team", json!({})).await;
    fleet.manifests_have("team-resourcequota", "/spec", json!({"a": spec})).await;
}

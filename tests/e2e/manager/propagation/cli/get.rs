//! `bothy get`

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::support::{DEPLOYMENT, WORKS, deployment, work_path},
    Operator, lines, object,
};

#[tokio::test]
async fn get_shows_what_each_member_last_reported_and_how_long_ago() {
    let user = Operator::of(&["a", "b", "c"]).await;
    let (fleet, api) = (&user.fleet, &user.fleet.api);
    let patch = json!({"plaintext": [{"path": "/spec/none/x", "operator": "remove"}]});
    let rules =
        json!({"overrideRules": [{"targetCluster": fleet.only(&["c"]), "overriders": patch}]});
    fleet.policy("OverridePolicy", "bad", rules).await;
    fleet.seen(&fleet.send("web", DEPLOYMENT, &[], json!({})).await).await;
    fleet.apply(deployment("web", 3)).await;
    let works = fleet.delivered("web-deployment", &["a", "b", "c"]).await;
    fleet.has(&work_path(&works[2]), "/status/conditions/0/type", json!("Rendered")).await;
    let ago = |seconds| {
        format!("{:.6}", Timestamp::from_second(Timestamp::now().as_second() - seconds).unwrap())
    };
    for (member, work, ready, silence) in
        [("a", &works[0], 3, 0), ("b", &works[1], 2, 3 * 3600 + 60)]
    {
        let applied = json!({"type": "Applied", "status": "True", "reason": "AppliedSuccessful", "message": "", "observedGeneration": 1, "lastTransitionTime": ago(0)});
        let identifier = json!({"ordinal": 0, "group": "apps", "version": "v1", "kind": "Deployment", "resource": "deployments", "namespace": fleet.namespace, "name": "web"});
        let reported = json!({"identifier": identifier, "health": "Healthy", "status": {"readyReplicas": ready, "updatedReplicas": 3}});
        let status = json!({"conditions": [applied], "manifestStatuses": [reported]});
        api.patch(&format!("{}/status", work_path(work)), json!({"status": status})).await;
        let spec = json!({"renewTime": ago(silence), "leaseDurationSeconds": 3600});
        let lease = object("coordination.k8s.io/v1", "Lease", &fleet.member(member), spec);
        api.create("/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases", lease).await;
    }
    let lost = json!({"type": "Ready", "status": "Unknown", "reason": "ClusterStatusUnknown", "message": "", "lastTransitionTime": ago(3 * 3600)});
    api.patch(
        &format!("{}/status", fleet.member_path("b")),
        json!({"status": {"conditions": [lost]}}),
    )
    .await;

    let shown = async |line: &str| lines(&user.run(line).await.success(), fleet);
    let table = shown("get deploy -n @").await;
    assert_eq!(table[0], "CLUSTER NAME READY UP-TO-DATE AVAILABLE APPLIED HEALTH STATUS-AGE NOTES");
    assert!(
        table[1].starts_with("a web 3/3 3 0 True Healthy") && !table[1].contains("stale"),
        "{table:?}"
    );
    assert_eq!(table[2], "b web 2/3 3 0 True Healthy 3h (stale) -");
    assert!(
        table[3].starts_with("c web - - - False") && table[3].contains("blocked: "),
        "{table:?}"
    );
    assert!(shown("get clusters @-b").await[1].starts_with("b - Pull Unknown - 3h (stale)"));

    fleet.apply(deployment("web", 4)).await;
    fleet.has(&work_path(&works[1]), "/metadata/generation", json!(2)).await;
    let row =
        user.run("get deployments.apps/web -n @ -C @-b -o json").await.json()["items"][0].take();
    assert!(row["ageSeconds"].as_i64().unwrap() > 3 * 3600 && row["stale"] == true, "{row}");
    assert_eq!([&row["status"]["readyReplicas"], &row["applied"]], [&json!(2), &Value::Null]);
    assert_eq!(row["notes"], json!(["behind: it reported on generation 1 of 2"]));
    let both = shown("get deploy -n @ -s all -C @-a -l app=web --no-headers").await;
    assert!(both.len() == 2 && both[0].starts_with("<control-plane> web"), "{both:?}");

    let metadata =
        |name| json!({"name": name, "namespace": fleet.namespace, "labels": {"is": name}});
    let secret = |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(name), "stringData": {"pin": "hunter2"}});
    let kiln =
        json!({"apiVersion": "only.example/v1", "kind": "Furnace", "metadata": metadata("hot")});
    let spec = json!({"suspendDispatching": true, "workload": {"manifests": [secret("one"), kiln, secret("two")]}});
    let collection = format!("{WORKS}/namespaces/karmada-es-{}/works", fleet.member("b"));
    api.create(&collection, object("work.karmada.io/v1alpha1", "Work", "by-hand", spec)).await;
    assert_eq!(
        shown("get secrets -A -C @-b -l is!=one").await[1..],
        [format!("b {} two 1 Unknown - 3h (stale) suspended", fleet.namespace)]
    );
    assert!(shown("get furnaces -n @").await[1].starts_with("b hot"));
    for format in ["wide", "json", "yaml"] {
        let text = user.run(&format!("get secret -n @ -o {format}")).await.success();
        assert!(text.contains("by-hand") && !text.contains("hunter2"), "{text}");
    }
    user.run("get deploy none -n @").await.fails(1, "found no deploy named none");
    user.run("get deploy -C west").await.fails(1, "there is no cluster west");
    user.run("get gizmos -C @-a").await.fails(1, "has no kind gizmos");
    user.assert_has_written_nothing().await;
}

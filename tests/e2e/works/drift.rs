//! What is put right in the member, what is left to it, and that both come to rest.

use bothy_tests::eventually;
use serde_json::{Value, json};

use super::site::{Site, metric_is, patch_as, path, uid};

#[tokio::test]
async fn hand_edits_are_undone_and_the_members_own_additions_stay() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let deployment = site.deployment("web", "web:1");
    let at = path(&deployment);
    site.deliver("web", &[deployment]).await;
    let before = site.local().get(&at).await;
    let foreign =
        json!({"metadata": {"labels": {"foreign": "yes"}, "finalizers": ["example.com/x"]}});
    patch_as(&site.local(), "operator", &at, foreign).await;

    let kubectl = site.member.kubectl();
    let run = async |line: &str| {
        let args: Vec<_> = line.split(' ').chain(["-n", &site.namespace]).collect();
        // kubectl's read and write may fall on either side of a repair.
        eventually(line, async || kubectl.try_run(&args).await).await;
    };
    run("rollout restart deployment/web").await;
    for edit in [
        "set env deployment/web DEBUG=1",
        "set image deployment/web main=web:hacked",
        "scale deployment/web --replicas=7",
        "label deployment/web hand=yes karmada.io/managed-",
        "annotate deployment/web work.karmada.io/namespace-",
    ] {
        run(edit).await;
        site.sees(&at, |live| {
            let (metadata, spec) = (&live["metadata"], &live["spec"]);
            spec["template"]["spec"] == before["spec"]["template"]["spec"]
                && spec["replicas"] == 2
                && metadata["labels"] == json!({"foreign": "yes", "karmada.io/managed": "true"})
                && metadata["annotations"] == before["metadata"]["annotations"]
        })
        .await;
    }
    let after = site.local().get(&at).await;
    assert_eq!(uid(&after), uid(&before));
    assert_eq!(after["metadata"]["finalizers"], json!(["example.com/x"]));
    let annotations = &after["spec"]["template"]["metadata"]["annotations"];
    assert!(annotations["kubectl.kubernetes.io/restartedAt"].is_string(), "{after}");
}

#[tokio::test]
async fn any_writers_change_to_our_fields_is_undone() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let service = json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}});
    let service = site.manifest("v1", "Service", "web", service);
    let secret = site.manifest("v1", "Secret", "word", json!({"stringData": {"key": "hello"}}));
    site.deliver("app", &[service.clone(), secret.clone()]).await;

    let widened = json!({"spec": {"selector": {"tier": "none"}}});
    patch_as(&site.local(), "script", &path(&service), widened).await;
    site.sees(&path(&service), |live| live["spec"]["selector"] == json!({"app": "web"})).await;
    for damage in [json!({"data": {"key": "eA=="}}), json!({"data": null})] {
        patch_as(&site.local(), "script", &path(&secret), damage).await;
        site.sees(&path(&secret), |live| live["data"]["key"] == "aGVsbG8=").await;
    }
    let stripped =
        json!({"metadata": {"labels": null, "annotations": null, "managedFields": [{}]}});
    patch_as(&site.local(), "script", &path(&secret), stripped).await;
    site.sees(&path(&secret), |live| live["metadata"]["labels"]["karmada.io/managed"] == "true")
        .await;
}

/// One of each kind that has retained fields, as a control plane would send it.
fn retaining(site: &Site, image: &str) -> [Value; 7] {
    let mut deployment = site.deployment("scaled", image);
    deployment["metadata"]["labels"] =
        json!({"resourcetemplate.karmada.io/retain-replicas": "true"});
    let mut set = deployment.clone();
    set["kind"] = "StatefulSet".into();
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "job:1"}]});
    let job = json!({"selector": {"matchLabels": {}}, "template": {"metadata": {"labels": {}}, "spec": pod}});
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    let mut manifests = [
        deployment,
        site.manifest(
            "v1",
            "ServiceAccount",
            "runner",
            json!({"imagePullSecrets": [{"name": "central"}]}),
        ),
        site.manifest("v1", "PersistentVolumeClaim", "data", json!({"spec": claim})),
        site.manifest("v1", "Service", "web", json!({"spec": {"ports": [{"port": 80}]}})),
        site.manifest("batch/v1", "Job", "once", json!({"spec": job})),
        site.manifest("v1", "Pod", "bare", json!({"spec": pod})),
        set,
    ];
    for manifest in &mut manifests {
        manifest["metadata"]["annotations"] = json!({image.replace(':', "-"): "set"});
    }
    manifests
}

#[tokio::test]
async fn retained_fields_survive_an_update_and_a_dropped_annotation_does_not() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let paths = retaining(&site, "web:1").each_ref().map(path);
    let [deployment, account, claim, service, .., set] = &paths;
    site.deliver("app", &retaining(&site, "web:1")).await;
    let local = site.local();
    let address = local.get(service).await["spec"]["clusterIP"].clone();
    for scale in [deployment, set].map(|path| format!("{path}/scale")) {
        patch_as(&local, "kubectl", &scale, json!({"spec": {"replicas": 5}})).await;
    }
    let secrets = json!([{"name": "central"}, {"name": "local"}]);
    patch_as(&local, "kubectl-patch", account, json!({"imagePullSecrets": secrets})).await;
    patch_as(&local, "binder", claim, json!({"spec": {"volumeName": "disk"}})).await;

    let containers = json!([{"name": "main", "image": "web:1"}, {"name": "sidecar", "image": "s"}]);
    let sidecar = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    patch_as(&local, "injector", deployment, sidecar).await;

    site.set_manifests("app", &retaining(&site, "web:2")).await;
    site.applied("app").await;
    let scaled = local.get(deployment).await;
    assert_eq!(scaled["spec"]["replicas"], 5);
    assert_eq!(local.get(set).await["spec"]["replicas"], 5);
    assert_eq!(scaled["spec"]["template"]["spec"]["containers"][0]["image"], "web:2");
    assert_eq!(scaled["spec"]["template"]["spec"]["containers"][1]["name"], "sidecar");
    assert_eq!(local.get(account).await["imagePullSecrets"], secrets);
    assert_eq!(local.get(claim).await["spec"]["volumeName"], "disk");
    assert_eq!(local.get(service).await["spec"]["clusterIP"], address);
    for path in &paths {
        let annotations = &local.get(path).await["metadata"]["annotations"];
        assert!(annotations["web-1"].is_null() && annotations["web-2"] == "set", "{path}");
    }
}

#[tokio::test]
async fn nothing_is_written_while_nothing_changes_across_restarts_and_reconnects() {
    let site = Site::shared().await;
    let manifests = retaining(&site, "web:1");
    site.create("app", &manifests).await;
    let agent = site.agent().start().await;
    site.applied("app").await;
    let expected = manifests.len() + 1;
    let writes = eventually("one write for each object, and one for the status", async || {
        Some(site.writes()).filter(|writes| writes.len() >= expected)
    })
    .await;
    assert_eq!(writes.len(), expected, "{writes:#?}");

    let deployment = path(&manifests[0]);
    let local = site.local();
    patch_as(
        &local,
        "controller",
        &format!("{deployment}/status"),
        json!({"status": {"replicas": 2}}),
    )
    .await;
    patch_as(
        &local,
        "autoscaler",
        &format!("{deployment}/scale"),
        json!({"spec": {"replicas": 4}}),
    )
    .await;
    patch_as(&local, "operator", &path(&manifests[3]), json!({"metadata": {"labels": {"a": "b"}}}))
        .await;
    site.reports("app", |all| all[0]["status"]["generation"] == 2).await;
    site.barrier().await;
    let to_member = |all: &[String]| all.iter().filter(|w| !w.contains("/works/")).count();
    let writes = site.writes();
    assert_eq!(to_member(&writes), manifests.len(), "{writes:#?}");
    assert!(agent.terminate().await.success());
    let record = local.get(&site.record_path()).await;
    agent.restart().await;
    metric_is(&agent, "bothy_works_synced", 1.0).await;
    eventually("a pass", async || agent.metric("bothy_works_passes_total").await > Some(1.0)).await;
    assert_eq!(local.get(&site.record_path()).await, record);
    site.link.refuse();
    metric_is(&agent, "bothy_works_synced", 0.0).await;
    site.link.heal();
    site.barrier().await;
    assert_eq!(site.writes(), writes);
}

#[tokio::test]
async fn the_member_is_listed_and_watched_only_by_label() {
    let site = Site::shared().await;
    let user = bothy_tests::User::new(&site.name, &["system:masters"]);
    let _agent =
        site.agent_as(&site.member.kubeconfig(&user)).flag("leader-elect", "false").start().await;
    site.deliver("app", &[site.config_map("one", "1")]).await;
    let reads = eventually("a list and a watch", async || {
        let mut events = site.member.audit_with(&site.name);
        events.retain(|e| {
            e["user"]["username"] == site.name && (e["verb"] == "list" || e["verb"] == "watch")
        });
        Some(events).filter(|events| events.len() >= 2)
    })
    .await;
    for read in reads {
        let uri = read["requestURI"].as_str().unwrap();
        assert!(
            uri.starts_with("/api/v1/configmaps?labelSelector=karmada.io%2Fmanaged%3Dtrue"),
            "{uri}"
        );
    }
}

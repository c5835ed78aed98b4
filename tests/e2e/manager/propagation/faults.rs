//! Managers that die or run side by side, and a control plane whose own controllers run.

use std::{collections::BTreeMap, time::Duration};

use bothy_tests::{Cluster, ControllerManager, Link, Manager, eventually};
use serde_json::{Value, json};

use super::support::*;

const MEMBERS: [&str; 4] = ["a", "b", "c", "d"];
const EACH: usize = 4;

/// One test, since a control plane of its own is dear.
#[tokio::test]
async fn on_a_control_plane_of_their_own() {
    let cluster = control_plane().await;
    let first = manager(&cluster).await.start().await;
    let fleet = Fleet::on(&cluster, &MEMBERS).await;
    drop(first);
    dying_and_rival_managers_make_each_work_once_and_delete_no_other(&fleet).await;
    a_restart_rewrites_nothing_and_catches_up(&fleet).await;
    kubernetes_own_controllers_are_not_fought(&fleet).await;
}

/// The manager's requests with this verb, or with any that writes.
fn requests(cluster: &Cluster, verb: Option<&str>) -> Vec<Value> {
    let mut all = cluster.audit_with("\"userAgent\":\"bothy-manager");
    let writes =
        |it: &Value| ["create", "update", "patch", "delete"].iter().any(|verb| it["verb"] == *verb);
    all.retain(|it| verb.map_or(writes(it), |verb| it["verb"] == verb));
    all
}

async fn send_group(fleet: &Fleet<'_>, group: &str, members: &[&str], mut more: Value) {
    let selector = json!({"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"group": group}}});
    more["resourceSelectors"] = json!([selector]);
    fleet.send(group, CONFIG_MAP, members, more).await;
}

async fn write_group(fleet: &Fleet<'_>, group: &str, text: &str) {
    for index in 0..EACH {
        let mut map = config_map(&format!("{group}-{index}"), text);
        map["metadata"]["labels"] = json!({"group": group});
        fleet.apply(map).await;
    }
}

/// One group only gains members and the other only loses them, so any other deletion, and any second
/// creation, is wrong.
async fn dying_and_rival_managers_make_each_work_once_and_delete_no_other(fleet: &Fleet<'_>) {
    let (cluster, mut random) = (fleet.cluster, fastrand::Rng::with_seed(9));
    let start =
        fleet.api.get(&format!("{WORKS}/works")).await["metadata"]["resourceVersion"].take();
    let mut history = cluster
        .admin()
        .watch(&format!("{WORKS}/works?resourceVersion={}", start.as_str().unwrap()))
        .await;
    let link = Link::to(cluster);
    link.delay(Duration::from_millis(60));
    let kubeconfig = cluster.token_kubeconfig(Manager::token(cluster).await, &link.url());
    let flags = ["--leader-elect=false", "--controllers=binding", "--rest-config-qps=0"];
    let _slow =
        flags.iter().fold(Manager::builder(&kubeconfig), |it, flag| it.arg(flag)).start().await;
    send_group(fleet, "shrinks", &MEMBERS, json!({})).await;
    write_group(fleet, "shrinks", "0").await;
    let mut doomed = Vec::new();
    for index in 0..EACH {
        doomed.extend(
            fleet.delivered(&format!("shrinks-{index}-configmap"), &MEMBERS).await.split_off(1),
        );
    }
    // As soon as they are deleted they are gone, and could be made again.
    let finalizers = json!({"metadata": {"finalizers": null}});

    for round in 0..3 * MEMBERS.len() {
        let dying = manager(cluster).await.start().await;
        let count = round / 3 + 1;
        send_group(fleet, "grows", &MEMBERS[..count], json!({})).await;
        send_group(fleet, "shrinks", &MEMBERS[..=MEMBERS.len() - count], json!({})).await;
        write_group(fleet, ["grows", "shrinks"][round % 2], &round.to_string()).await;
        let label = json!({"operator": "add", "value": {"round": round.to_string()}});
        let rule = json!({"overriders": {"labelsOverrider": [label]}});
        fleet.policy("OverridePolicy", "round", json!({"overrideRules": [rule]})).await;
        // Not a wait for anything: it chooses the point of death.
        tokio::time::sleep(Duration::from_millis(random.u64(0..250))).await;
        drop(dying);
        for path in doomed.iter().map(work_path) {
            if fleet
                .api
                .try_get(&path)
                .await
                .is_ok_and(|it| it["metadata"]["deletionTimestamp"].is_string())
            {
                fleet.api.patch(&path, finalizers.clone()).await;
            }
        }
    }
    for index in 0..EACH {
        let everywhere = json!({"a": "10", "b": "10", "c": "10", "d": "10"});
        fleet.manifests_have(&format!("grows-{index}-configmap"), "/data/text", everywhere).await;
        fleet
            .manifests_have(&format!("shrinks-{index}-configmap"), "/data/text", json!({"a": "11"}))
            .await;
        for group in ["grows", "shrinks"] {
            let path = fleet.binding_path(&format!("{group}-{index}-configmap"));
            let generation = fleet.api.get(&path).await["metadata"]["generation"].take();
            fleet.has(&path, "/status/schedulerObservedGeneration", generation).await;
        }
    }
    // No Work has ever gone back to an earlier text or override.
    let (mut latest, mut finished) = (BTreeMap::<String, [u64; 2]>::new(), 0);
    while finished < EACH * (MEMBERS.len() + 1) {
        let work = history.next().await["object"].take();
        let number = |value: &Value| value.as_str().map_or(0, |text| text.parse::<u64>().unwrap());
        let now =
            [&manifest(&work)["data"]["text"], &manifest(&work)["metadata"]["labels"]["round"]]
                .map(number);
        let before = latest.insert(work_path(&work), now).unwrap_or_default();
        assert!(now[0] >= before[0] && now[1] >= before[1], "{before:?}, then {work}");
        let is_last = |[text, round]: [u64; 2]| {
            round == 11 && text >= 10 + u64::from(work_path(&work).contains("/shrinks-"))
        };
        finished += usize::from(is_last(now) && !is_last(before));
    }
    let done = |verb| {
        let mut counts = BTreeMap::<String, usize>::new();
        let all = requests(cluster, Some(verb));
        let all = all.iter().filter(|it| {
            it["objectRef"]["resource"] == "works"
                && it["responseStatus"]["code"].as_u64() < Some(300)
        });
        for target in all.map(|it| &it["objectRef"]) {
            *counts
                .entry(format!(
                    "{}/{}",
                    target["namespace"].as_str().unwrap(),
                    target["name"].as_str().unwrap()
                ))
                .or_default() += 1;
        }
        counts
    };
    let (created, deleted) = (done("create"), done("delete"));
    assert!(
        created.len() <= 2 * EACH * MEMBERS.len() && created.values().all(|count| *count == 1),
        "{created:?}"
    );
    assert!(
        deleted.keys().all(|key| key.contains("/shrinks-") && !key.contains("-a/")),
        "{deleted:?}"
    );
    assert!(!deleted.is_empty());
}

async fn a_restart_rewrites_nothing_and_catches_up(fleet: &Fleet<'_>) {
    let cluster = fleet.cluster;
    // It has looked at every binding three times over.
    let settled = async || {
        let manager = manager(cluster).await.arg("--resync-period=1s").start().await;
        let passes =
            "controller_runtime_reconcile_total{controller=\"binding\",result=\"success\"}";
        let is_done = async || manager.metric(passes).await >= Some((2 * EACH * 4) as f64);
        eventually("passes over all bindings", is_done).await;
        manager
    };
    fleet.apply(deployment("web", 3)).await;
    let policy = fleet.send("web", DEPLOYMENT, &[], divided()).await;
    let first = settled().await;
    for path in ["grows", "shrinks"]
        .map(|name| policy.replace("/web", &format!("/{name}")))
        .iter()
        .chain([&policy])
    {
        fleet.seen(path).await;
    }
    fleet.condition("web-deployment", "Scheduled", "Success").await;
    assert!(first.terminate().await.success());
    let writes =
        || requests(cluster, None).into_iter().filter(|it| it["objectRef"]["resource"] != "events");
    let before = writes().count();
    let second = settled().await;
    assert_eq!(
        Vec::from_iter(writes().skip(before).map(|it| it["requestURI"].clone())),
        [] as [Value; 0]
    );

    let mut lists = requests(cluster, Some("list"));
    // At each start it asks once whether any derived Service is left.
    lists.retain(|it| {
        !it["requestURI"].as_str().unwrap().contains("limit=1&labelSelector=bothy.dev/derived")
    });
    let mut watched = Vec::from_iter(lists.iter().map(|it| it["objectRef"]["resource"].clone()));
    watched.retain(|kind| {
        ["configmaps", "deployments", "secrets", "pods", "services"].iter().any(|it| kind == it)
    });
    assert!(
        watched.iter().all(|kind| kind == "configmaps" || kind == "deployments"),
        "{watched:?}"
    );
    assert_eq!(second.metric("bothy_template_kinds").await, Some(3.0), "with Namespace");

    // While no manager runs, a policy asks to preserve, and a template goes.
    drop(second);
    let works = fleet.delivered("grows-0-configmap", &MEMBERS).await;
    send_group(fleet, "grows", &MEMBERS, json!({"preserveResourcesOnDeletion": true})).await;
    fleet.api.delete(&fleet.path("v1", "ConfigMap", "grows-0")).await;
    // And so does a binding, by force, before its template.
    let binding = fleet.binding_path("grows-1-configmap");
    fleet.api.patch(&binding, json!({"metadata": {"finalizers": null}})).await;
    fleet.api.delete(&binding).await;
    fleet.api.delete(&fleet.path("v1", "ConfigMap", "grows-1")).await;
    // And a Cluster is lost.
    let (spared, lost) =
        (fleet.delivered("grows-2-configmap", &MEMBERS).await, fleet.member_path("c"));
    fleet.api.patch(&lost, json!({"metadata": {"finalizers": null}})).await;
    fleet.api.delete(&lost).await;
    let _third = manager(cluster).await.start().await;
    assert_eq!(fleet.clean_up(&works[3]).await["spec"]["preserveResourcesOnDeletion"], true);
    fleet.delivered("grows-1-configmap", &[]).await;
    fleet
        .has(
            &fleet.binding_path("grows-2-configmap"),
            "/status/aggregatedStatus/2/clusterName",
            json!(fleet.member("d")),
        )
        .await;
    // It is made anew, and has yet to be chosen again while it is not Ready.
    fleet.join("c").await;
    assert_eq!(
        fleet.delivered("grows-2-configmap", &MEMBERS).await[2]["metadata"]["uid"],
        spared[2]["metadata"]["uid"]
    );
}

async fn kubernetes_own_controllers_are_not_fought(fleet: &Fleet<'_>) {
    let (cluster, api) = (fleet.cluster, &fleet.api);
    let _manager = manager(cluster).await.start().await;
    let names = ["deployment", "replicaset", "garbagecollector", "root-ca-cert-publisher"];
    let _controllers = names
        .iter()
        .fold(ControllerManager::builder(cluster), |it, name| it.controller(name))
        .spawn();
    let kinds = [("apps/v1", "ReplicaSet"), ("v1", "Pod"), CONFIG_MAP];
    let selectors = kinds.map(|(version, kind)| json!({"apiVersion": version, "kind": kind}));
    fleet.send("everything", CONFIG_MAP, &["a"], json!({"resourceSelectors": selectors})).await;
    let template = fleet.path("apps/v1", "Deployment", "web");
    fleet.has(&template, "/status/unavailableReplicas", json!(3)).await;

    let works = fleet.works("web-deployment").await;
    assert!(!manifest(&works[0].1).to_string().contains("deployment.kubernetes.io/revision"));
    fleet
        .report(&works[0].1, json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}))
        .await;
    fleet
        .has(
            &fleet.binding_path("web-deployment"),
            "/status/aggregatedStatus/0/status/readyReplicas",
            json!(1),
        )
        .await;
    assert!(
        fleet
            .condition("web-deployment", "StatusAggregated", "AnotherWriter")
            .await
            .contains("kube-controller-manager")
    );
    fleet.told(&template, "AggregateStatusFailed", "kube-controller-manager").await;
    fleet.has(&template, "/status/readyReplicas", Value::Null).await;

    let published = fleet.path("v1", "ConfigMap", "kube-root-ca.crt");
    eventually("the CA to be published", async || api.status(&published).await == 200).await;
    fleet.apply(config_map("last", "1")).await;
    fleet.delivered("last-configmap", &["a"]).await;
    let bindings = api.get(&fleet.binding_path("")).await["items"].to_string();
    assert!(
        ["-replicaset\"", "-pod\"", "kube-root-ca"].iter().all(|name| !bindings.contains(name)),
        "{bindings}"
    );

    // An orphaned binding keeps its Works, until it is deleted itself.
    let last = fleet.path("v1", "ConfigMap", "last");
    api.delete(&format!("{last}?propagationPolicy=Orphan")).await;
    fleet.gone(&last).await;
    api.delete(&template).await;
    fleet.delivered("web-deployment", &[]).await;
    fleet.delivered("last-configmap", &["a"]).await;
    api.delete(&fleet.binding_path("last-configmap")).await;
    fleet.delivered("last-configmap", &[]).await;
}

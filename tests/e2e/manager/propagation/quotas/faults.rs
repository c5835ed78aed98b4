//! Managers that race, die or lack something, on a control plane of their own.

use std::{collections::HashMap, time::Duration};

use bothy_tests::{Agent, Cluster, Link, Manager, User};
use futures::future::join_all;

use super::*;

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/federatedresourcequotas.policy.karmada.io";
const WORKLOADS: u32 = 10;
const LIMIT: u64 = 22;

/// One test, since a control plane of its own is dear.
#[tokio::test]
async fn on_a_control_plane_of_their_own() {
    let cluster = control_plane().await;
    let first = manager(&cluster).await.start().await;
    let fleet = Fleet::on(&cluster, &["a"]).await;
    fleet.send("all", DEPLOYMENT, &[], json!({})).await;
    drop(first);
    racing_scale_ups_never_pass_the_quota(&fleet).await;
    a_restart_rewrites_nothing_and_catches_up(&fleet).await;
    without_enforcement_a_real_member_holds_its_part(&fleet).await;
    without_the_rights_or_the_crd_propagation_goes_on(&fleet).await;
}

/// One manager is slow, and so has stale caches and late writes. The other dies again and again.
async fn racing_scale_ups_never_pass_the_quota(fleet: &Fleet<'_>) {
    let (cluster, mut random) = (fleet.cluster, fastrand::Rng::with_seed(9));
    let bindings = format!("{BINDINGS}/namespaces/{}/resourcebindings", fleet.namespace);
    let start = fleet.api.get(&bindings).await["metadata"]["resourceVersion"].take();
    let mut history = cluster
        .admin()
        .watch(&format!("{bindings}?resourceVersion={}", start.as_str().unwrap()))
        .await;
    let quota = fleet.quota("team", json!({"cpu": LIMIT}), json!({})).await;
    let link = Link::to(cluster);
    link.delay(Duration::from_millis(20));
    let kubeconfig = cluster.token_kubeconfig(Manager::token(cluster).await, &link.url());
    let controllers = "--controllers=binding,federatedResourceQuotaEnforcement";
    let flags = ["--leader-elect=false", controllers, "--rest-config-qps=0"];
    let slow = flags.iter().fold(Manager::builder(&kubeconfig), |it, flag| it.arg(flag));
    let _slow = slow.start().await;
    let scale = async |replicas: u32| {
        join_all((0..WORKLOADS).map(|n| fleet.apply(deployment(&format!("w{n}"), replicas)))).await
    };
    // Waits until this many are refused and the rest run `replicas`.
    let settled = async |replicas: u32, refused: usize| {
        eventually(&format!("all but {refused} to have {replicas}"), async || -> Result<()> {
            let all = fleet.api.try_get(&bindings).await?["items"].take();
            let state = |it: &Value| {
                let mut conditions = it["status"]["conditions"].as_array()?.iter();
                let reason = &conditions.find(|it| it["type"] == "Scheduled")?["reason"];
                let is_placed = it["spec"]["clusters"][0]["replicas"] == replicas;
                (*reason == if is_placed { "Success" } else { "QuotaExceeded" })
                    .then_some(is_placed)
            };
            let states = Vec::from_iter(all.as_array().unwrap().iter().map(state));
            let count = |wanted| states.iter().filter(|it| **it == Some(wanted)).count();
            ensure!(
                (count(false), count(true)) == (refused, WORKLOADS as usize - refused),
                "{states:?}"
            );
            Ok(())
        })
        .await;
    };

    // First they race to be created, and then to grow from one replica.
    let mut rival = manager(cluster).await.start().await;
    scale(3).await;
    settled(3, 3).await;
    for (replicas, refused) in [(5, 7), (3, 4), (13, 9), (4, 6)] {
        scale(1).await;
        settled(1, 0).await;
        scale(replicas).await;
        // Not a wait for anything: it chooses the point of death.
        tokio::time::sleep(Duration::from_millis(random.u64(0..200))).await;
        drop(rival);
        rival = manager(cluster).await.start().await;
        settled(replicas, refused).await;
    }
    fleet.has_used(&quota, json!({"cpu": LIMIT.to_string()})).await;

    let last = format!("{bindings}/w0-deployment");
    fleet.api.patch(&last, json!({"metadata": {"labels": {"last": "yes"}}})).await;
    let (mut used, mut peaks) = (HashMap::new(), 0);
    loop {
        let binding = history.next().await["object"].take();
        let (metadata, before) = (&binding["metadata"], used.values().sum::<u64>());
        used.insert(
            metadata["name"].to_string(),
            binding["spec"]["clusters"][0]["replicas"].as_u64().unwrap_or(0),
        );
        let total = used.values().sum::<u64>();
        assert!(total <= LIMIT, "{total} at version {}: {used:?}", metadata["resourceVersion"]);
        peaks += usize::from(total == LIMIT && before < LIMIT);
        if metadata["labels"]["last"] == "yes" {
            break;
        }
    }
    assert!(peaks >= 4, "the quota was used up {peaks} times");
}

async fn a_restart_rewrites_nothing_and_catches_up(fleet: &Fleet<'_>) {
    let (cluster, part) = (fleet.cluster, json!({"a": {"cpu": "1"}}));
    let first = manager(cluster).await.start().await;
    let mut quotas = Vec::new();
    for name in ["kept", "gone"] {
        quotas.push(fleet.quota(name, json!({"cpu": 500}), part.clone()).await);
        fleet.assigned(name, part.clone()).await;
        fleet.has_used(quotas.last().unwrap(), json!({"cpu": LIMIT.to_string()})).await;
    }
    for n in 0..WORKLOADS {
        let (name, binding) = (format!("w{n}"), format!("w{n}-deployment"));
        let (path, work) =
            (fleet.binding_path(&binding), fleet.delivered(&binding, &["a"]).await.remove(0));
        let share = fleet.api.get(&path).await["spec"]["clusters"][0]["replicas"].take();
        if share == 1 {
            fleet.is_over_quota(&name, "short by 3 (this needs 4, others use 21").await;
        }
        fleet.runs(&name, json!({"a": share})).await;
        fleet.report(&work, json!({})).await;
        fleet.has(&path, "/status/aggregatedStatus/0/applied", json!(true)).await;
    }
    first.terminate().await;
    fleet.api.delete(&quotas[1]).await;
    let writes = || {
        let mut all = cluster.audit_with("\"userAgent\":\"bothy-manager");
        all.retain(|it| ["create", "update", "patch"].iter().any(|verb| it["verb"] == *verb));
        let targets = all.iter().map(|it| it["requestURI"].as_str().unwrap().to_owned());
        Vec::from_iter(targets.filter(|it| it.contains("karmada.io")))
    };
    let before = writes().len();
    let second =
        manager(cluster).await.arg("--federated-resource-quota-sync-period=1s").start().await;
    fleet.assigned("gone", json!({})).await;
    let looks =
        r#"controller_runtime_reconcile_total{controller="federatedResourceQuotaEnforcement"}"#;
    eventually("a second count", async || second.metric(looks).await >= Some(2.0)).await;
    assert_eq!(writes()[before..], [] as [String; 0]);
}

async fn without_enforcement_a_real_member_holds_its_part(fleet: &Fleet<'_>) {
    let (centre, member, name) = (fleet.cluster, Cluster::shared().await, fleet.member("real"));
    let gate = "--feature-gates=FederatedQuotaEnforcement=false";
    let _manager = manager(centre).await.arg(gate).start().await;
    let team = fleet.path(POLICY, KIND, "team");
    fleet.told(&team, "NotEnforced", "enforcement is off").await;
    fleet.has(&team, "/status/overallUsed", json!({})).await;
    for n in 0..WORKLOADS {
        fleet.runs(&format!("w{n}"), json!({"a": 4})).await;
    }

    centre.add_member(&name).await;
    let configs = (centre.kubeconfig(&User::member(&name)), member.kubeconfig(&User::admin()));
    let _agent = Agent::builder().member(&name, &configs.0, &configs.1).start().await;
    let api = member.admin();
    api.create("/api/v1/namespaces", json!({"metadata": {"name": fleet.namespace}})).await;
    let hard = json!({"limits.cpu": "2"});
    let quota = fleet.quota("real", hard.clone(), json!({"real": hard})).await;
    let local = fleet.path("v1", "ResourceQuota", "real");
    let found = eventually("the ResourceQuota", async || api.try_get(&local).await).await;
    assert_eq!(found["spec"]["hard"], hard);
    let used = json!({"limits.cpu": "1500m"});
    api.patch(&format!("{local}/status"), json!({"status": {"hard": hard, "used": used}})).await;
    fleet.has_used(&quota, used).await;
    fleet.api.delete(&quota).await;
    eventually("the ResourceQuota to go", async || api.status(&local).await == 404).await;
}

async fn without_the_rights_or_the_crd_propagation_goes_on(fleet: &Fleet<'_>) {
    const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let (api, builder) = (&fleet.api, manager(fleet.cluster).await);
    let (own, templates) =
        (format!("{ROLES}/bothy:manager"), format!("{ROLES}/bothy:manager:templates"));
    let rules = api.get(&own).await["rules"].take();
    let older = rules.to_string().replace("federatedresourcequotas", "others");
    api.patch(&own, json!({"rules": older.parse::<Value>().unwrap()})).await;
    let apps = json!({"apiGroups": ["apps"], "resources": ["*"], "verbs": ["*"]});
    api.patch(&templates, json!({"rules": [apps]})).await;
    let is_allowed = async || {
        let (user, verb) = ("--as=system:serviceaccount:kube-system:bothy-manager", "list");
        let question = ["auth", "can-i", verb, "federatedresourcequotas", user];
        fleet.cluster.kubectl().try_run(&question).await.is_ok()
    };
    eventually("the rights to go", async || !is_allowed().await).await;
    let manager = builder.start().await;
    fleet.apply(deployment("w0", 30)).await;
    fleet.runs("w0", json!({"a": 30})).await;
    assert!(manager.log().contains("quotas are not enforced"));

    api.patch(&own, json!({"rules": rules})).await;
    eventually("the rights to return", is_allowed).await;
    fleet.apply(deployment("w0", 31)).await;
    fleet.is_over_quota("w0", "team: cpu").await;
    fleet.has(&fleet.path(POLICY, KIND, "kept"), "/status/overallUsed/cpu", json!("66")).await;

    api.delete(CRD).await;
    fleet.gone(CRD).await;
    fleet.runs("w0", json!({"a": 31})).await;
    let is_missed = async || manager.log().contains("a CRD is missing");
    eventually("the manager to miss the CRD", is_missed).await;
    fleet.assigned("kept", json!({"a": {"cpu": "1"}})).await;
}

//! From objects in the member to statuses, Events and metrics, at the chosen pace.

use std::time::{Duration, Instant};

use anyhow::ensure;
use bothy_tests::{eventually, in_some_round, unique};
use futures::future::join_all;
use serde_json::{Value, json};

use super::site::{Site, metric_is, path};

const AGE: &str = "bothy_works_last_sync_age_seconds";

async fn make_ready(site: &Site<'_>, deployment: &Value, ready: u32) {
    let status = json!({"status": {
        "observedGeneration": 1, "replicas": 2, "updatedReplicas": 2,
        "readyReplicas": ready, "availableReplicas": ready,
    }});
    site.local().patch(&format!("{}/status", path(deployment)), status).await;
}

#[tokio::test]
async fn every_object_is_reported_with_one_write_for_each_change_also_after_an_outage() {
    let site = Site::shared().await;
    let namespace = json!({"metadata": {"name": site.namespace}});
    site.central().request("POST", "/api/v1/namespaces").json(&namespace).send().await;
    let template = unique("uid");
    let mut web = site.deployment("web", "web:1");
    web["metadata"]["annotations"] = json!({
        "resourcetemplate.karmada.io/uid": template,
        "resourcetemplate.karmada.io/generation": "7",
    });
    let agent = site.agent().start().await;
    site.deliver("app", &[site.config_map("one", "1"), web.clone()]).await;
    let id = |ordinal: u8, kind: &str, name: &str| {
        json!({
            "ordinal": ordinal, "version": "v1", "kind": kind, "resource": "",
            "namespace": site.namespace, "name": name,
        })
    };
    let mut web_id = id(1, "Deployment", "web");
    web_id["group"] = "apps".into();
    let status = json!({"generation": 1, "resourceTemplateGeneration": 7});
    let first = [
        json!({"identifier": id(0, "ConfigMap", "one"), "health": "Healthy"}),
        json!({"identifier": web_id, "health": "Unhealthy", "status": status}),
    ];
    assert_eq!(site.reports("app", |_| true).await, first);
    make_ready(&site, &web, 2).await;
    site.reports("app", |all| all[1]["health"] == "Healthy").await;
    let events = format!("/api/v1/events?fieldSelector=involvedObject.uid={template}");
    let on_template = async || site.central().get(&events).await["items"].take();
    eventually("the template's Event", async || on_template().await[0]["reason"] == "SyncSucceed")
        .await;
    eventually("all Events", async || site.events("app").await.len() == 4).await;
    assert_eq!(agent.metric(AGE).await, Some(0.0));
    let timed = r#"work_sync_workload_duration_seconds_count{result="success"}"#;
    assert!(agent.metric(timed).await > Some(0.0));

    // The agent has heard back of its last write once it has applied a later Work.
    let witness = site.deployment("barrier-witness", "web:1");
    site.deliver("barrier-witness", std::slice::from_ref(&witness)).await;
    site.link.refuse();
    assert!(agent.terminate().await.success());
    agent.restart().await;
    for ready in [0, 2, 1] {
        make_ready(&site, &web, ready).await;
    }
    // One watch brings those changes and this one, so its repair shows that they have arrived.
    site.local().delete(&path(&witness)).await;
    site.sees(&path(&witness), |_| true).await;
    eventually("the last sync to age", async || agent.metric(AGE).await >= Some(2.0)).await;
    site.link.heal();
    site.reports("app", |all| all[1]["status"]["readyReplicas"] == 1).await;
    metric_is(&agent, AGE, 0.0).await;

    site.deliver("barrier", &[]).await;
    site.told("barrier", "SyncSucceed").await;
    let health = "InterpretHealthSucceed";
    let reasons = [health, health, health, "ReflectStatusSucceed", "SyncSucceed"];
    assert_eq!(site.events("app").await, reasons);
    assert_eq!(on_template().await.as_array().unwrap().len(), 1);
    let writes = site.writes();
    assert_eq!(writes.iter().filter(|it| it.contains("/works/app")).count(), 3, "{writes:#?}");
    assert_eq!(writes.len(), 5, "{writes:#?}");
}

#[tokio::test]
async fn restarts_rewrite_nothing_and_a_new_work_overtakes_the_unchanged_ones() {
    let site = Site::shared().await;
    let count = if bothy_tests::long() { 2000 } else { 40 };
    let agent = site.agent().start().await;
    let names: Vec<_> = (0..count).map(|at| format!("old-{at}")).collect();
    for some in names.chunks(20) {
        let deliver = async |name: &String| site.deliver(name, &[site.config_map(name, "1")]).await;
        join_all(some.iter().map(deliver)).await;
    }
    site.barrier().await;
    let writes = site.writes();
    let requests = || {
        let mut events = site.member.audit_with(&site.namespace);
        events.retain(|event| event["objectRef"]["namespace"] == site.namespace);
        events
    };
    // Returns what the next process asks of the member, until it has been through every Work.
    let start = async || {
        let since = requests().len();
        agent.restart().await;
        let passes = async || agent.metric("bothy_works_passes_total").await;
        eventually("a pass over each", async || passes().await > Some(count.into())).await;
        site.barrier().await;
        assert_eq!(site.writes(), writes);
        requests().split_off(since)
    };

    // Passes wait only two seconds for a listing.
    in_some_round("the listing answering for the old objects", async |_| {
        assert!(agent.terminate().await.success());
        let reads = start().await.iter().filter(|event| event["verb"] == "get").count();
        ensure!(reads < 20, "{reads} reads");
        Ok(())
    })
    .await;

    // A request that the member is slow over is overtaken. Four Works do not come first by chance.
    in_some_round("the new Works going first", async |round| {
        assert!(agent.terminate().await.success());
        std::fs::remove_dir_all(agent.root_dir()).unwrap();
        let new = [0, 1, 2, 3].map(|at| format!("barrier-new-{round}-{at}"));
        for name in &new {
            site.create(name, &[site.config_map(name, "1")]).await;
        }
        let requests = start().await;
        join_all(new.iter().map(|name| site.applied(name))).await;
        let places = new.map(|name| requests.iter().position(|it| it["objectRef"]["name"] == name));
        ensure!(places.iter().all(|place| matches!(place, Some(..10))), "they came at {places:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn rates_hold_requests_back_and_a_resync_reads_the_member_again() {
    let site = Site::shared().await;
    let manifests: Vec<_> = (0..10).map(|at| site.config_map(&format!("n{at}"), "1")).collect();
    site.create("paced", &manifests).await;
    let user = bothy_tests::User::new(&site.name, &["system:masters"]);
    let agent = site.agent_as(&site.member.kubeconfig(&user)).flag("resync-period", "1s");
    let began = Instant::now();
    let agent = agent.flag("cluster-api-qps", "10").flag("cluster-api-burst", "1").start().await;
    site.applied("paced").await;
    assert!(began.elapsed() > Duration::from_secs(2), "each object takes a read and a write");

    let listings = || {
        let lists =
            site.member.audit_with(&site.name).into_iter().filter(|event| event["verb"] == "list");
        let lists = lists.filter(|event| event["objectRef"]["resource"] == "configmaps");
        lists.filter(|event| event["user"]["username"] == site.name).count()
    };
    let before = listings();
    eventually("two resyncs", async || listings() >= before + 2).await;
    assert_eq!(site.writes().len(), manifests.len() + 1);
    assert!(agent.terminate().await.success());

    let began = Instant::now();
    let _agent = site.agent().flag("kube-api-qps", "10").flag("kube-api-burst", "1").start().await;
    let names: Vec<_> = (0..20).map(|at| format!("empty-{at}")).collect();
    join_all(names.iter().map(|name| site.deliver(name, &[]))).await;
    assert!(began.elapsed() > Duration::from_secs(2), "each Work takes a write");
}

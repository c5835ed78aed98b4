//! A filter's output changes while upstream's version stands still, and client-go resumes by version alone.

use anyhow::ensure;
use bothy_tests::{AgentBuilder, Cluster, in_some_round, temp_dir};
use futures::future::join_all;
use serde_json::json;

use super::support::{Edge, LISTEN, POOL, Reading, TOPOLOGY, Watchers, grant_nodes};
use crate::hub::support::{ENCODINGS, Events, list};

/// Where a client would take up its watch again.
struct Cursor {
    reading: Reading,
    accept: &'static str,
    version: String,
}

impl Cursor {
    /// Whether it is told to list again. If not, it must have nothing to hear.
    async fn has_expired(&self) -> bool {
        let Self { reading, accept, version } = self;
        let path = reading.with(&format!("resourceVersion={version}&timeoutSeconds=1")).path;
        let mut events = match Events::try_open(&reading.client, &path, accept).await.unwrap() {
            Ok(events) => events,
            Err(refusal) if refusal.status == 410 => return true,
            Err(refusal) => panic!("{path}: {refusal:?}"),
        };
        let first = events.try_next().await.unwrap();
        first.inspect(|event| assert!(event.is_expiry(), "{path} as {accept}: {event:?}")).is_some()
    }
}

async fn expired(cursors: &[Cursor]) -> Vec<bool> {
    join_all(cursors.iter().map(Cursor::has_expired)).await
}

/// The cursors of clients that list now.
async fn listed(reading: &Reading) -> Vec<Cursor> {
    let cursor = async |accept| {
        let path = reading.with("resourceVersion=0").path;
        let version = list(&reading.client, &path, accept).await.version;
        Cursor { reading: reading.clone(), accept, version }
    };
    join_all(ENCODINGS.map(cursor)).await
}

/// The cursors of watchers that lost their last `lost` events.
fn cut_short(watchers: &Watchers, lost: usize) -> Vec<Cursor> {
    let cursors = watchers.each.iter().map(|watcher| Cursor {
        reading: watcher.reading.clone(),
        accept: watcher.accept,
        version: watcher.versions.iter().nth_back(lost).unwrap().clone(),
    });
    cursors.collect()
}

/// `switch` takes `reading` to the second of `states` or back, which differ in two objects.
async fn resume_around(
    edge: &Edge<'_>,
    reading: &Reading,
    states: [&[&str]; 2],
    switch: impl AsyncFn(bool),
) {
    let mut watchers = Watchers::start(&[reading], states[0]).await;
    let before = listed(reading).await;
    let held = Vec::from_iter(watchers.each.iter().map(|watcher| watcher.held.clone()));
    assert_eq!(expired(&before).await, [false; 2], "nothing has changed");

    switch(true).await;
    watchers.are_told(states[1]).await;
    let after = cut_short(&watchers, 0);
    assert_eq!(expired(&before).await, [true; 2], "the change was missed");
    assert_eq!(expired(&cut_short(&watchers, 2)).await, [true; 2], "half of it was missed");
    assert_eq!(expired(&after).await, [false; 2], "all of it was seen");
    assert_eq!(expired(&listed(reading).await).await, [false; 2], "it was listed");

    // After its 410 an informer lists from its last version, and hands on only what has another version.
    for (Cursor { accept, version, .. }, held) in before.iter().zip(held) {
        let path = reading.with(&format!("resourceVersion={version}")).path;
        let objects = list(&reading.client, &path, accept).await.items;
        assert_eq!(reading.lines(&objects), states[1]);
        for new in objects {
            let old = held.get(&new.name).filter(|old| reading.line(old) != reading.line(&new));
            assert!(old.is_none_or(|old| old.version != new.version), "{new:?} as {accept}");
        }
    }

    switch(false).await;
    watchers.are_told(states[0]).await;
    assert_eq!(expired(&after).await, [true; 2], "the change back was missed");

    // A hub that is held up at its start may not know its inputs in time, and must then assume a change.
    in_some_round("a resume across a restart", async |_| {
        let current = listed(reading).await;
        edge.reboot_offline().await;
        assert_eq!(expired(&after).await, [true; 2], "the restart hid a change");
        let expired = expired(&current).await;
        reading.comes_to(states[0]).await;
        ensure!(expired == [false; 2], "410 with nothing missed");
        Ok(())
    })
    .await;

    let before = listed(reading).await;
    edge.stop().await;
    switch(true).await;
    edge.link.heal();
    edge.agent.restart().await;
    reading.comes_to(states[1]).await;
    assert_eq!(expired(&before).await, [true; 2], "a change while the hub was down");
}

#[tokio::test]
async fn a_resume_gets_410_if_and_only_if_it_may_have_missed_a_change() {
    // One in which nothing else is written, so that no version moves by chance.
    let cluster = Cluster::builder().without_watch_cache().start().await;
    grant_nodes(&cluster).await;
    let edge = Edge::on(&cluster, |agent| agent).await;
    edge.service("here", "NodePort", json!({LISTEN: edge.pool})).await;
    edge.service("there", "NodePort", json!({LISTEN: "elsewhere"})).await;
    for name in ["web-1", "web-2"] {
        edge.set_endpoints(name, &[&edge.name, "far"]).await;
        let owner = json!({"metadata": {"labels": {"kubernetes.io/service-name": "here"}}});
        edge.upstream.patch(&format!("{}/{name}", edge.slices()), owner).await;
    }
    let slices = edge.slices_for("kube-proxy");

    let pool =
        async |moved| edge.label(json!({POOL: if moved { "elsewhere" } else { &edge.pool }})).await;
    resume_around(&edge, &edge.services_for("kube-proxy"), [&["here"], &["there"]], pool).await;

    let all = ["web-1 10.1.0.1 10.1.0.2", "web-2 10.1.0.1 10.1.0.2"];
    let keys = async |on: bool| {
        edge.annotate("here", json!({TOPOLOGY: on.then_some("kubernetes.io/hostname")})).await;
    };
    resume_around(&edge, &slices, [&all, &["web-1 10.1.0.1", "web-2 10.1.0.1"]], keys).await;
}

#[tokio::test]
async fn a_resume_gets_410_after_a_restart_with_other_filters() {
    let cluster = Cluster::builder().without_watch_cache().start().await;
    grant_nodes(&cluster).await;
    let dir = temp_dir();
    let config = dir.path().join("agent.yaml");
    let filter = |on| std::fs::write(&config, format!("enable-resource-filter: {on}")).unwrap();
    for mode in ["edge", "cloud"] {
        filter(true);
        let flags = |agent: AgentBuilder| agent.flag("working-mode", mode).flag("config", &config);
        let edge = Edge::on(&cluster, flags).await;
        edge.service("there", "NodePort", json!({LISTEN: "elsewhere"})).await;
        edge.service("open", "NodePort", json!({})).await;
        let services = edge.services_for("kube-proxy");
        services.comes_to(&["open"]).await;
        for (on, shown) in [(false, &["open", "there"][..]), (true, &["open"])] {
            let before = listed(&services).await;
            edge.stop().await;
            filter(on);
            edge.agent.restart().await;
            assert_eq!(expired(&before).await, [true; 2], "{mode}, filters now {on}");
            services.comes_to(shown).await;
        }
    }
}

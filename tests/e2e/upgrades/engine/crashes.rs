//! Upgrades that the agent, the runtime or the whole node does not live through.

use bothy_api::ota::{self, State};
use bothy_api::static_set::{Action, Phase};
use bothy_tests::{Node, Registry, Site, eventually};
use serde_json::Value;

use super::{Subject, edge, holds_only};

#[tokio::test]
async fn upgrades_outlast_kills_in_every_phase_and_an_offline_reboot() {
    let Some(site) = Site::or_skip().await else { return };
    let registry = Registry::start(&site);
    let node = &edge(&site).await.start().await;
    let image = registry.push("always:latest");
    let always = |spec: &mut Value| spec["containers"][0]["image"] = image.into();
    let (good, bad, pulling) = tokio::join!(
        Subject::install(node, "good", 8100),
        Subject::install(node, "bad", 8101),
        Subject::install_with(node, "pulling", 8102, always),
    );
    Box::pin(kills(&good, &bad, &registry)).await;
    Box::pin(an_offline_reboot(&good, &bad, &pulling)).await;
    holds_only(node, "bad.yaml good.yaml pulling.yaml").await;
}

/// Kills the agent, and checks which release is in the manifest while it is dead.
async fn kill(it: &Subject<'_>, release: &str) {
    it.node.kill("bothy-agent").await;
    assert_eq!(it.release(), release);
    revive(it.node).await;
}

async fn revive(node: &Node<'_>) {
    node.restart("bothy-agent").await;
    eventually("the agent to listen", async || node.fetch("127.0.0.1", 10267, "/metrics").await)
        .await;
}

async fn kills(good: &Subject<'_>, bad: &Subject<'_>, registry: &Registry) {
    let (node, life, image) = (good.node, good.is_as_it_was().await, registry.push("web:2"));
    good.order_with(Action::Stage, "v2", |spec| spec["containers"][0]["image"] = image.into())
        .await;
    good.reports(|report| report.phase == Phase::Staged).await;
    kill(good, "").await;
    good.shows(State::Pending, "").await;
    assert_eq!(registry.requests("web"), 0);

    registry.hold();
    good.gets(ota::Action::Pull).await;
    good.shows(State::Pulling, " KiB").await;
    kill(good, "").await;
    good.shows(State::Pulling, "").await;
    node.kill("containerd").await;
    good.shows(State::Pulling, "containerd.sock does not answer").await;
    registry.release();
    node.restart("containerd").await;
    good.shows(State::Pulled, "").await;
    kill(good, "").await;
    good.shows(State::Pulled, "").await;
    assert_eq!(good.is_as_it_was().await, life);

    bad.stage("unready").await;
    good.gets(ota::Action::Upgrade).await;
    bad.gets(ota::Action::Upgrade).await;
    kill(good, "v2").await;
    bad.pod.serving(node, "unready").await;
    node.kill("containerd").await;
    bad.shows(State::Upgrading, "containerd.sock does not answer").await;
    // Neither a rollback nor its journal needs the runtime.
    bad.gets(ota::Action::Rollback).await;
    kill(bad, "").await;
    bad.shows(State::RollingBack, "").await;
    node.restart("containerd").await;
    assert!(bad.fails("unready").await.starts_with("RolledBack"));
    bad.is_as_it_was().await;
    good.reports(|report| report.hash == "v2" && report.phase == Phase::Idle).await;

    let lives = (good.pod.serving(node, "v2").await, bad.is_as_it_was().await);
    kill(good, "v2").await;
    good.shows(State::Current, "").await;
    bad.shows(State::RolledBack, "").await;
    assert_eq!((good.pod.serving(node, "v2").await, bad.is_as_it_was().await), lives);
}

/// Three gates begin offline, and the node goes down in them. The old pod of `pulling` needs the registry to start.
async fn an_offline_reboot(good: &Subject<'_>, bad: &Subject<'_>, pulling: &Subject<'_>) {
    let node = good.node;
    tokio::join!(good.stage("v3"), bad.stage("unready-again"), pulling.stage("crash"));
    node.committed().await;
    node.cut();
    for it in [good, bad, pulling] {
        it.gets(ota::Action::Upgrade).await;
    }
    bad.pod.serving(node, "unready-again").await;
    node.reboot().await;

    assert_eq!(good.shows(State::Current, "").await.current, "v3");
    good.pod.serving(node, "v3").await;
    bad.shows(State::Failed, "NotReady").await;
    bad.is_as_it_was().await;
    let detail = pulling.shows(State::Failed, "Crashed").await.detail;
    assert!(detail.ends_with("its imagePullPolicy is now IfNotPresent"), "{detail}");
    pulling.pod.serving(node, "v1").await;

    node.heal();
    assert!(bad.fails("unready-again").await.contains("the readiness probe of web fails"));
    good.reports(|report| report.hash == "v3").await;
}

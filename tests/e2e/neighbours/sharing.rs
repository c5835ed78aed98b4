//! Followers take their views from a leader, and from the next best when it fails.

use bothy_tests::{Reflector, Style, eventually, in_some_round};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use super::{LED, Pool, slices, write_slice};
use crate::{
    filters::support::{furnished, shared},
    hub::support::{Events, PREFER_PROTOBUF, Site, list, with},
};

/// The least that one [flicker](Pool::flicker) costs a link.
const FLICKER_BYTES: u64 = 50_000;

impl Pool<'_> {
    /// Opens a watch of the first hub's slices on each hub.
    async fn watches(&self) -> Vec<Events> {
        let mut watches = Vec::new();
        for hub in &self.hubs {
            watches
                .push(Events::after_list(&hub.hub, &slices(&self.hubs[0]), PREFER_PROTOBUF).await);
        }
        watches
    }

    /// Makes, changes and deletes a slice, which no relist would show. A hub that misses two of these leaps over them, so
    /// the cluster must be the test's own.
    async fn flicker(&self, name: &str) -> [String; 3] {
        let home = &self.hubs[0];
        let many =
            Vec::from_iter((1..250).map(
                |n| json!({"addresses": [format!("10.1.0.{n}")], "nodeName": "n".repeat(120)}),
            ));
        write_slice(home, name, json!([])).await;
        write_slice(home, name, many.into()).await;
        home.upstream.delete(&format!("{}/{name}", slices(home))).await;
        ["ADDED", "MODIFIED", "DELETED"].map(|change| format!("{change} {name}"))
    }

    async fn all_see(&self, watches: &mut [Events], name: &str) {
        let events = self.flicker(name).await;
        for watch in watches {
            watch.expect(&events.each_ref().map(String::as_str)).await;
        }
    }
}

#[tokio::test]
async fn a_follower_moves_from_leader_to_leader_to_the_centre_to_its_store_and_loses_no_event() {
    let cluster = furnished().await;
    let pool = Pool::start(&cluster, 3, |agent| agent).await;
    let [first, second, third] = &pool.hubs[..] else { unreachable!() };
    pool.configure(json!({"leaders": pool.addresses(&[0, 1])})).await;
    pool.acquainted().await;
    let mut watches = pool.watches().await;
    pool.follows(1, 0).await;
    pool.follows(2, 0).await;
    pool.all_see(&mut watches, "once").await;

    // A follower needs no link of its own.
    third.go_offline().await;
    pool.all_see(&mut watches, "cut").await;
    third.go_online().await;

    // A leader that hangs, and then dies.
    let watches = &mut watches[1..];
    kill(Pid::from_raw(first.agent.pid() as i32), Signal::SIGSTOP).unwrap();
    pool.all_see(watches, "hung").await;
    first.agent.kill();
    pool.follows(2, 1).await;
    pool.all_see(watches, "dead").await;

    // A leader that is stale. It takes its own events from whoever is left.
    second.go_offline().await;
    pool.all_see(watches, "stale").await;
    pool.follows(1, 2).await;

    third.go_offline().await;
    second.metric_reaches(LED, |led| led == 0.0).await;
    write_slice(first, "missed", json!([])).await;
    let cached = with(&slices(first), "resourceVersion=0");
    assert_eq!(list(&third.hub, &cached, PREFER_PROTOBUF).await.names(), [] as [&str; 0]);

    // Both are still cut off, so neither has had a word from the centre.
    first.agent.restart().await;
    for (follower, watch) in [1, 2].into_iter().zip(watches) {
        pool.follows(follower, 0).await;
        watch.expect(&["ADDED missed"]).await;
    }
}

#[tokio::test]
async fn a_follower_never_steps_back_unless_the_control_plane_has() {
    let cluster = furnished().await;
    let pool = Pool::start(&cluster, 2, |agent| agent).await;
    let [leader, follower] = &pool.hubs[..] else { unreachable!() };
    pool.configure(json!({})).await;
    pool.acquainted().await;
    write_slice(leader, "old", json!([])).await;
    let (mut watches, path) = (pool.watches().await, slices(leader));

    // The leader is behind and does not know it, while the follower has read for itself.
    pool.follows(1, 0).await;
    leader.link.stall_after(0);
    pool.configure(json!({"leaders": ""})).await;
    write_slice(leader, "new", json!([])).await;
    watches[1].expect(&["ADDED new"]).await;
    pool.configure(json!({})).await;
    follower.agent.logs("it answered 503").await;
    let cached = with(&path, "resourceVersion=0");
    assert_eq!(list(&follower.hub, &cached, PREFER_PROTOBUF).await.names(), ["new", "old"]);
    leader.link.heal();
    watches[0].expect(&["ADDED new"]).await;
    pool.follows(1, 0).await;
    pool.all_see(&mut watches, "level").await;

    // The leader leaps over a compaction, and so must the follower.
    for hub in &pool.hubs {
        hub.go_offline().await;
    }
    leader.upstream.delete(&format!("{path}/old")).await;
    write_slice(leader, "later", json!([])).await;
    cluster.compact().await;
    leader.go_online().await;
    for watch in &mut watches {
        watch.expect(&["DELETED old", "ADDED later"]).await;
    }

    // A follower whose link is back first leaves the catching up to its leader.
    let asked = || {
        let mut all = cluster.audit_with(&follower.name);
        all.retain(|it| it["objectRef"]["resource"] == "endpointslices");
        all.len()
    };
    in_some_round("one hub to catch up for both", async |round| {
        for hub in &pool.hubs {
            hub.go_offline().await;
        }
        follower.metric_reaches(LED, |led| led == 0.0).await;
        let (before, name) = (asked(), format!("round-{round}"));
        write_slice(leader, &name, json!([])).await;
        follower.go_online().await;
        leader.go_online().await;
        for watch in &mut watches {
            watch.expect(&[&format!("ADDED {name}")]).await;
        }
        pool.follows(1, 0).await;
        asked() == before
    })
    .await;
    follower.go_offline().await;

    // Only the control plane's own word takes the follower back to before a backup.
    let backup = cluster.backup();
    for round in 0..20 {
        write_slice(leader, "lost", json!([{"addresses": [format!("10.1.0.{}", round + 1)]}]))
            .await;
    }
    let client = Reflector::start(&follower.hub, &path, PREFER_PROTOBUF, Style::Plain);
    client.converges(&leader.upstream).await;
    cluster.restore(&backup).await;
    follower.agent.logs("the control plane has not reached that version").await;
    assert!(list(&follower.hub, &cached, PREFER_PROTOBUF).await.names().contains(&"lost"));
    follower.go_online().await;
    client.converges(&leader.upstream).await;
    pool.follows(1, 0).await;
}

#[tokio::test]
async fn an_outage_that_the_leader_notices_first_is_made_up_for_once() {
    let cluster = furnished().await;
    let pool = Pool::start(&cluster, 2, Site::usual_timeout).await;
    let [leader, follower] = &pool.hubs[..] else { unreachable!() };
    pool.configure(json!({})).await;
    pool.acquainted().await;
    let mut watches = pool.watches().await;
    in_some_round("the follower to wait for its leader", async |round| {
        pool.follows(1, 0).await;
        eventually("an answer to record", async || {
            follower.get("/version").await.header("bothy-source").is_empty()
        })
        .await;
        follower.link.cut();
        leader.go_offline().await;
        let (name, before) = (format!("round-{round}"), follower.link.traffic().down);
        let events = pool.flicker(&name).await;
        // The link is in doubt, and comes back before it is given up.
        assert_eq!(follower.get("/version").await.header("bothy-source"), "cache");
        follower.go_online().await;
        leader.go_online().await;
        for watch in &mut watches {
            watch.expect(&events.each_ref().map(String::as_str)).await;
        }
        follower.link.traffic().down - before < FLICKER_BYTES
    })
    .await;
}

#[tokio::test]
async fn when_much_was_missed_the_pool_takes_only_the_difference() {
    let cluster = furnished().await;
    let pool = Pool::start(&cluster, 2, |agent| agent).await;
    let [leader, follower] = &pool.hubs[..] else { unreachable!() };
    pool.configure(json!({})).await;
    pool.acquainted().await;
    // Keeps the leader's view open through the outage.
    let _watches = pool.watches().await;
    let client = Reflector::start(&follower.hub, &slices(leader), PREFER_PROTOBUF, Style::Plain);
    client.converges(&leader.upstream).await;
    // In this order the leader is never led. For a while after that it would not leap.
    follower.go_offline().await;
    leader.go_offline().await;
    for round in 0..10 {
        pool.flicker(&format!("missed-{round}")).await;
    }
    write_slice(leader, "lasting", json!([])).await;
    leader.go_online().await;
    leader.agent.logs("much was missed").await;
    client.converges(&leader.upstream).await;
}

#[tokio::test]
async fn what_a_pool_shares_is_not_read_by_its_followers() {
    let pool = Pool::start(shared().await, 2, |agent| agent).await;
    let (follower, classes) = (&pool.hubs[1], "/apis/node.k8s.io/v1/runtimeclasses");
    pool.configure(json!({"pool-scoped-metadata": "node.k8s.io/v1/runtimeclasses"})).await;
    pool.acquainted().await;
    let selected = with(classes, &format!("labelSelector=pool%3D{}", pool.name));
    let mut watch =
        Events::open(&follower.hub, &with(&selected, "resourceVersion=0"), PREFER_PROTOBUF).await;
    let class =
        json!({"metadata": {"name": pool.name, "labels": {"pool": pool.name}}, "handler": "runc"});
    follower.upstream.create(classes, class).await;
    watch.expect(&[&format!("ADDED {}", pool.name)]).await;
    list(&follower.hub, &with(&slices(follower), "resourceVersion=0"), PREFER_PROTOBUF).await;

    let readers = |resource: &str| {
        let reads = |hub: &&Site| {
            let (user, all) =
                (format!("system:node:{}", hub.name), pool.cluster.audit_with(&hub.name));
            all.iter()
                .any(|it| it["user"]["username"] == user && it["objectRef"]["resource"] == resource)
        };
        Vec::from_iter(pool.hubs.iter().filter(reads).map(|hub| hub.name.as_str()))
    };
    eventually("the audit log", async || readers("endpointslices") == [&follower.name]).await;
    assert_eq!(readers("runtimeclasses"), [&pool.hubs[0].name]);
}

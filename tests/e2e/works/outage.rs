//! The link, the agent, its store and either cluster fail.

use std::{fs, path::Path, process::Command};

use bothy_tests::{Agent, Cluster, Link, Storm, User, Volume, eventually, needs_root, temp_dir};
use serde_json::{Value, json};

use super::site::{Site, gone, metric_is, patch_as, shared_member, uid, version};

/// Delivers a Work with one ConfigMap for each name, and returns the ConfigMaps.
async fn deliver_each(site: &Site<'_>, names: &[&str]) -> Vec<Value> {
    let mut objects = Vec::new();
    for name in names {
        site.deliver(name, &[site.config_map(name, "1")]).await;
        objects.push(site.has(name, "1").await);
    }
    objects
}

async fn assert_untouched(site: &Site<'_>, objects: &[Value]) {
    for object in objects {
        let live = site.local().get(&super::site::path(object)).await;
        assert_eq!((uid(&live), version(&live)), (uid(object), version(object)), "{live}");
    }
}

async fn go_offline(site: &Site<'_>, agent: &Agent) {
    site.link.refuse();
    metric_is(agent, "bothy_works_synced", 0.0).await;
}

/// Answers a hold on deletions with the command that the agent suggests.
async fn answer_hold(site: &Site<'_>, answer: &str) {
    let record = site.sees(&site.record_path(), |record| record["data"]["held"].is_string()).await;
    let (_, command) = record["data"]["held"].as_str().unwrap().split_once("kubectl ").unwrap();
    let command = command.replace("=delete-", &format!("={answer}-"));
    site.member.kubectl().run(&command.split(' ').collect::<Vec<_>>()).await;
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

#[tokio::test]
async fn drift_is_repaired_offline_and_after_a_crash_and_deletions_follow_on_reconnect() {
    let site = Site::shared().await;
    let agent = site.agent().start().await;
    deliver_each(&site, &["edited", "removed", "deleted", "forced"]).await;
    let edit = json!({"data": {"key": "drift"}, "metadata": {"labels": null}});

    site.link.cut();
    patch_as(&site.local(), "kubectl-edit", &site.config_map_path("edited"), edit.clone()).await;
    site.has("edited", "1").await;

    agent.kill();
    patch_as(&site.local(), "kubectl-edit", &site.config_map_path("edited"), edit).await;
    site.local().delete(&site.config_map_path("removed")).await;
    site.central().delete(&site.work_path("deleted")).await;
    site.force_delete("forced").await;
    site.create("new", &[site.config_map("new", "1")]).await;
    agent.restart().await;
    for name in ["edited", "removed", "deleted", "forced"] {
        site.has(name, "1").await;
    }

    site.link.heal();
    site.applied("new").await;
    gone(&site.central(), &site.work_path("deleted")).await;
    assert_eq!(site.local().status(&site.config_map_path("deleted")).await, 404);
    gone(&site.local(), &site.config_map_path("forced")).await;
}

#[tokio::test]
async fn the_agent_outlives_the_members_api_server() {
    let (control_plane, member) = tokio::join!(Cluster::shared(), Cluster::start());
    let site = Site::between(control_plane, &member).await;
    // A leader that has lost its Lease says nothing on Works.
    let agent = site.agent().flag("leader-elect-lease-duration", "1h");
    let agent = agent.flag("leader-elect-renew-deadline", "30m").start().await;
    let pid = agent.pid();
    deliver_each(&site, &["edited", "deleted"]).await;
    let web = site.deployment("web", "web:1");
    site.deliver("web", std::slice::from_ref(&web)).await;

    member.stop_api_server();
    site.central().delete(&site.work_path("deleted")).await;
    site.create("new", &[site.config_map("new", "1")]).await;
    site.failed("new", "cannot use the member").await;
    site.failed("deleted", "cannot use the member").await;
    if bothy_tests::long() {
        tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    }
    member.start_api_server().await;

    gone(&site.central(), &site.work_path("deleted")).await;
    assert_eq!(site.local().status(&site.config_map_path("deleted")).await, 404);
    site.local().patch(&site.config_map_path("edited"), json!({"data": {"key": "drift"}})).await;
    site.has("edited", "1").await;
    site.applied("new").await;
    site.applied("edited").await;
    let status = format!("{}/status", super::site::path(&web));
    site.local().patch(&status, json!({"status": {"replicas": 2}})).await;
    site.reports("web", |all| all[0]["status"]["replicas"] == 2).await;
    assert_eq!(agent.pid(), pid);
}

#[tokio::test]
async fn a_lost_store_and_failed_or_unfinished_listings_delete_nothing() {
    let site = Site::shared().await;
    let agent = site.agent().flag("leader-elect", "false").start().await;
    let objects = deliver_each(&site, &["one", "two", "orphan"]).await;
    site.deliver("bulky", &[site.config_map("bulky", &noise(300_000))]).await;
    agent.kill();
    site.force_delete("orphan").await;
    fs::remove_dir_all(agent.root_dir()).unwrap();

    let role = format!(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/karmada-es-{0}/roles/system:karmada:{0}:agent-work",
        site.name
    );
    let rules = site.central().get(&role).await["rules"].take();
    site.central().patch(&role, json!({"rules": []})).await;
    let as_agent = site.control_plane.api(&site.user());
    eventually("the right to go", async || as_agent.status(&site.work_path("")).await == 403).await;
    agent.restart().await;
    agent.logs("forbidden").await;
    assert_untouched(&site, &objects).await;

    // The connection has also carried whatever other tests did to the shared customizations.
    site.link.stall_after(150_000);
    let before = site.link.traffic().down;
    site.central().patch(&role, json!({"rules": rules})).await;
    eventually("half a listing", async || site.link.traffic().down > before + 50_000).await;
    assert_eq!(agent.metric("bothy_works_stored").await, Some(0.0));
    assert_untouched(&site, &objects).await;

    site.link.heal();
    site.barrier().await;
    assert_untouched(&site, &objects).await;
    site.delete("one").await;
    assert_eq!(site.local().status(&site.config_map_path("one")).await, 404);
}

#[tokio::test]
async fn a_stale_store_repairs_nothing_until_it_has_synced() {
    let site = Site::shared().await;
    let agent = site.agent().start().await;
    deliver_each(&site, &["changed", "deleted", "damaged"]).await;
    assert!(agent.terminate().await.success());
    let snapshot = temp_dir();
    let snapshot = snapshot.path().join("state");
    copy(agent.root_dir(), &snapshot);

    agent.restart().await;
    site.set_manifests("changed", &[site.config_map("changed", "2")]).await;
    let changed = site.has("changed", "2").await;
    site.delete("deleted").await;
    drop(agent);

    site.link.refuse();
    site.local().delete(&site.config_map_path("damaged")).await;
    let agent = site.agent().flag("leader-elect", "false").root_dir(&snapshot).start().await;
    metric_is(&agent, "bothy_works_stale", 1.0).await;
    assert_eq!(agent.metric("bothy_works_passes_total").await, Some(0.0));

    site.link.heal();
    site.has("damaged", "1").await;
    site.barrier().await;
    assert_untouched(&site, &[changed]).await;
    assert_eq!(site.local().status(&site.config_map_path("deleted")).await, 404);
    assert!(!agent.log().contains("/deleted"), "{}", agent.log());
}

#[tokio::test]
async fn a_stale_store_deletes_nothing_that_was_preserved() {
    let site = Site::shared().await;
    let agent = site.agent().flag("leader-elect", "false").start().await;
    deliver_each(&site, &["one", "two", "released", "dropped"]).await;
    assert!(agent.terminate().await.success());
    let snapshot = temp_dir();
    let snapshot = snapshot.path().join("state");
    copy(agent.root_dir(), &snapshot);

    agent.restart().await;
    let preserve = |preserve| json!({"spec": {"preserveResourcesOnDeletion": preserve}});
    let mut objects = Vec::new();
    for name in ["released", "dropped"] {
        site.central().patch(&site.work_path(name), preserve(true)).await;
    }
    site.delete("released").await;
    site.set_manifests("dropped", &[site.config_map("other", "1")]).await;
    for name in ["released", "dropped"] {
        let path = site.config_map_path(name);
        objects.push(site.sees(&path, |live| live["metadata"]["labels"].is_null()).await);
    }
    site.central().patch(&site.work_path("dropped"), preserve(false)).await;
    drop(agent);

    let _agent = site.agent().flag("leader-elect", "false").root_dir(&snapshot).start().await;
    site.applied("dropped").await;
    site.barrier().await;
    assert_untouched(&site, &objects).await;
}

#[tokio::test]
async fn a_reconnect_acts_on_the_last_state_alone_and_lists_only_if_something_changed() {
    const SIZE: usize = 40_000;
    let site = Site::shared().await;
    let agent = site.agent().start().await;
    let objects = deliver_each(&site, &["flapping", "busy", "preserved", "x", "y", "z"]).await;
    site.barrier().await;
    go_offline(&site, &agent).await;
    site.set_manifests("flapping", &[site.config_map("passing", "1")]).await;
    for _ in 0..20 {
        site.set_manifests("busy", &[site.config_map("busy", &noise(SIZE))]).await;
    }
    site.set_manifests("busy", &[site.config_map("busy", "2")]).await;
    site.set_manifests("flapping", &[site.config_map("flapping", "1")]).await;
    let preserve = json!({"spec": {"preserveResourcesOnDeletion": true}});
    site.central().patch(&site.work_path("preserved"), preserve).await;
    for name in ["preserved", "x", "y", "z"] {
        site.force_delete(name).await;
    }

    let before = site.link.traffic().down;
    site.link.heal();
    site.applied("flapping").await;
    site.has("busy", "2").await;
    for name in ["x", "y", "z"] {
        gone(&site.local(), &site.config_map_path(name)).await;
    }
    site.sees(&site.config_map_path("preserved"), |live| live["metadata"]["labels"].is_null())
        .await;
    let moved = site.link.traffic().down - before;
    println!("bytes down: {moved}");
    assert!(moved < 2 * SIZE as u64, "{moved} bytes");
    assert_untouched(&site, &objects[..1]).await;

    // A change that asks for no report, so that the agent's own writes are behind its cursor.
    site.applied("busy").await;
    site.force_delete("busy").await;
    gone(&site.local(), &site.config_map_path("busy")).await;
    let listings = || agent.log().matches("listed the Works").count();
    let listed = listings();
    go_offline(&site, &agent).await;
    site.link.heal();
    metric_is(&agent, "bothy_works_synced", 1.0).await;
    site.barrier().await;
    assert_eq!(listings(), listed);
}

/// Text that does not compress.
fn noise(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

#[tokio::test]
async fn only_the_difference_crosses_the_link_and_a_mass_disappearance_is_held() {
    const SIZE: usize = 50_000;
    let own = Cluster::builder().without_watch_cache().start();
    let (control_plane, member) = tokio::join!(own, shared_member());
    let site = Site::between(&control_plane, member).await;
    let agent = site.agent().start().await;
    let names: Vec<_> = (0..12).map(|index| format!("w{index}")).collect();
    for name in &names {
        site.deliver(name, &[site.config_map(name, &noise(SIZE))]).await;
    }

    for (compacted, changed, deleted) in [(false, "w0", "w1"), (true, "w2", "w3")] {
        site.barrier().await;
        go_offline(&site, &agent).await;
        site.set_manifests(changed, &[site.config_map(changed, "changed")]).await;
        site.force_delete(deleted).await;
        if compacted {
            control_plane.compact().await;
        }
        let before = site.link.traffic().down;
        site.link.heal();
        site.applied(changed).await;
        site.has(changed, "changed").await;
        gone(&site.local(), &site.config_map_path(deleted)).await;
        let moved = site.link.traffic().down - before;
        println!("compacted: {compacted}, bytes down: {moved}");
        // While the history has it, the last state of the deleted Work is fetched.
        let whole_works = if compacted { 0 } else { 1 };
        assert!(moved < (whole_works + 1) * SIZE as u64, "{moved} bytes");
    }

    go_offline(&site, &agent).await;
    for name in &names[4..] {
        site.force_delete(name).await;
    }
    control_plane.compact().await;
    site.link.heal();
    metric_is(&agent, "bothy_works_held", 8.0).await;
    agent.logs("holding the deletion of 8 Works").await;
    agent.restart().await;
    site.barrier().await;
    for name in &names[4..] {
        assert_eq!(site.local().status(&site.config_map_path(name)).await, 200);
    }
    answer_hold(&site, "delete").await;
    for name in &names[4..] {
        gone(&site.local(), &site.config_map_path(name)).await;
    }
    site.has("w0", "changed").await;
}

#[tokio::test]
async fn a_restored_or_replaced_control_plane_deletes_nothing_and_objects_keep_their_uids() {
    let (control_plane, member) = tokio::join!(Cluster::start(), shared_member());
    let site = Site::between(&control_plane, member).await;
    for name in ["one", "two", "three"] {
        site.create(name, &[site.config_map(name, "1")]).await;
    }
    let backup = control_plane.backup();
    let agent = site.agent().start().await;
    let mut objects = Vec::new();
    for name in ["one", "two", "three"] {
        objects.push(site.has(name, "1").await);
    }
    objects.extend(deliver_each(&site, &["later"]).await);
    for round in 0..20 {
        let label = json!({"metadata": {"labels": {"round": round.to_string()}}});
        site.central().patch(&site.work_path("one"), label).await;
    }
    site.set_manifests("later", &[site.config_map("later", "1"), site.config_map("more", "1")])
        .await;
    site.applied("later").await;

    control_plane.restore(&backup).await;
    agent.logs("gone back in time").await;
    for name in ["one", "two", "three"] {
        site.applied(name).await;
    }
    metric_is(&agent, "bothy_works_held", 1.0).await;
    assert_untouched(&site, &objects).await;
    answer_hold(&site, "keep").await;
    site.sees(&site.config_map_path("later"), |live| live["metadata"]["labels"].is_null()).await;
    objects.pop();

    // The store is ahead of the member's record again, though its cursor went back.
    site.set_manifests("three", &[site.config_map("three", "2")]).await;
    objects[2] = site.has("three", "2").await;
    go_offline(&site, &agent).await;
    agent.kill();
    site.local().delete(&site.config_map_path("two")).await;
    agent.restart().await;
    objects[1] = site.has("two", "1").await;
    assert!(agent.terminate().await.success());

    let other = Site::named(&site.name, Cluster::shared().await, member, &site.namespace).await;
    other.create("one", &[site.config_map("one", "1")]).await;
    let moved = other.agent().root_dir(agent.root_dir()).start().await;
    other.applied("one").await;
    other.barrier().await;
    assert_untouched(&site, &objects).await;
    assert_eq!(moved.metric("bothy_works_held").await, Some(0.0));
    assert!(agent.root_dir().join("works/aside-1").is_dir());
}

#[tokio::test]
async fn on_a_full_disk_new_works_wait_and_stored_ones_are_repaired() {
    if needs_root("to mount a small disk") {
        return;
    }
    let (site, volume) = (Site::shared().await, Volume::new());
    let _agent = site.agent().root_dir(&volume.path.join("state")).start().await;
    deliver_each(&site, &["stored"]).await;
    volume.fill();
    site.create("new", &[site.config_map("new", &noise(500_000))]).await;
    site.failed("new", "cannot store the Work").await;
    site.local().delete(&site.config_map_path("stored")).await;
    site.has("stored", "1").await;
    assert_eq!(site.local().status(&site.config_map_path("new")).await, 404);
    volume.free();
    site.applied("new").await;
}

#[tokio::test]
async fn a_replica_that_leads_again_with_an_old_store_rolls_nothing_back() {
    let site = Site::shared().await;
    let replica = |member: &Link| {
        let kubeconfig = site.member.kubeconfig_at(&User::admin(), &member.url());
        (site.agent_as(&kubeconfig).flag("leader-elect-lease-duration", "4s"))
            .flag("leader-elect-renew-deadline", "3s")
            .flag("leader-elect-retry-period", "200ms")
    };
    let (flaky, sound) = (Link::to(site.member), Link::to(site.member));
    let first = replica(&flaky).start().await;
    deliver_each(&site, &["moving", "steady"]).await;
    let second = replica(&sound).start().await;
    flaky.refuse();
    metric_is(&first, "bothy_works_synced", 0.0).await;
    metric_is(&second, "bothy_works_synced", 1.0).await;
    site.set_manifests("moving", &[site.config_map("moving", "2")]).await;
    site.applied("moving").await;
    let objects = [site.has("moving", "2").await, site.has("steady", "1").await];

    go_offline(&site, &second).await;
    assert!(second.terminate().await.success());
    flaky.heal();
    metric_is(&first, "bothy_works_stale", 1.0).await;
    assert_untouched(&site, &objects).await;
    site.link.heal();
    site.barrier().await;
    assert_untouched(&site, &objects).await;
    site.local().delete(&site.config_map_path("moving")).await;
    site.has("moving", "2").await;
}

#[tokio::test]
async fn a_fetch_that_is_refused_with_429_does_not_end_the_watch() {
    let site = Site::shared().await;
    let levels = "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations";
    site.central().create(levels, Storm::level(&site.name)).await;
    let agent = site.agent().start().await;
    deliver_each(&site, &["edited"]).await;

    let storm = Storm::begin(site.control_plane, &site.name).await;
    let mut edits = 1;
    eventually("a fetch to be refused", async || {
        edits += 1;
        site.set_manifests("edited", &[site.config_map("edited", &edits.to_string())]).await;
        site.control_plane.audit_with(&site.user_name()).iter().any(|request| {
            let exact = request["requestURI"].as_str().is_some_and(|uri| uri.contains("=Exact"));
            exact && request["responseStatus"]["code"] == 429
        })
    })
    .await;
    storm.end().await;
    site.has("edited", &edits.to_string()).await;
    assert!(!agent.log().contains("cannot pull Works"), "{}", agent.log());
}

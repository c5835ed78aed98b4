//! Under our CRD.

use bothy_tests::{Cluster, eventually};
use serde_json::{Value, json};

use super::{HASH, Member, Set, config_map, has_history, template};
use crate::manager::managed;

const FAILED: &str = "YurtStaticSet Upgrade Failed";

#[tokio::test]
async fn a_rolling_update_skips_halts_and_resumes() {
    let (cluster, _) = managed().await;
    let set = Set::named(cluster, "roll").await;
    let first = set.create(json!({"template": template("1"), "revisionHistoryLimit": 1})).await;
    set.says("Complete", "NoMembers", "installs none").await;
    has_the_manifest(cluster, &set, &first).await;
    let join = async |letter| Member::join(&set, letter, &template("1"), &first).await;
    let (a, b, c, hub) = (join("a").await, join("b").await, join("c").await, join("hub").await);
    for member in [&a, &b, &c] {
        member.is_told(json!({"action": "Keep", "manifest": "roll"})).await;
        member.reports(json!({"hash": first})).await;
    }
    set.counts([4, 4, 4]).await;
    set.says("Guarded", "NoAgent", "answers on roll-hub, which may still run YurtHub").await;
    set.warns("NoAgent", "answers on roll-hub, which").await;

    // A turn is taken back from a node that has gone, and a failure takes back all.
    let bad = set.change(json!({"template": template("bad")})).await;
    a.is_told(json!({"action": "Apply", "hash": bad})).await;
    a.is_ready("Unknown").await;
    b.is_told(json!({"action": "Apply", "hash": bad})).await;
    assert_eq!(a.order().await["action"], "Keep");
    let failure =
        json!({"phase": "Failed", "hash": first, "attempted": bad, "reason": "it crashed"});
    b.reports(failure).await;
    set.says("Halted", "UpgradeFailed", "roll-b (it crashed)").await;
    set.warns(FAILED, &format!("Release {bad} failed on roll-b (it crashed)")).await;
    b.is_told(json!({"action": "Keep"})).await;
    assert_eq!(c.order().await["action"], "Keep");
    let retry = json!({"metadata": {"annotations": {"bothy.dev/retry": "1"}}});
    set.api.patch(&set.path(), retry).await;
    b.is_told(json!({"action": "Apply", "hash": bad, "retry": "1"})).await;

    let mut misspelt = template("2");
    misspelt["spec"]["containers"][0]["comand"] = json!(["sh"]);
    set.change(json!({"template": misspelt})).await;
    set.says("Halted", "InvalidTemplate", "comand").await;
    b.is_told(json!({"action": "Keep"})).await;
    assert_eq!(set.api.get(&config_map(&set)).await["metadata"]["annotations"][HASH], bad);

    let second = set.change(json!({"template": template("2")})).await;
    b.upgrades(&template("2"), &second).await;
    c.upgrades(&template("2"), &second).await;
    set.says("Complete", "Skipping", "2 of 4").await;
    set.says("Skipping", "Offline", "later: roll-a. Without a Bothy agent: roll-hub").await;
    set.says("Halted", "NoFailure", "").await;

    // A node that goes soon after its upgrade may have been broken by it.
    c.is_ready("False").await;
    set.warns("NodeLost", "roll-c").await;
    a.is_ready("True").await;
    set.says("Skipping", "NoAgent", "roll-hub").await;
    assert_eq!(a.order().await["action"], "Keep");
    c.is_ready("True").await;
    a.upgrades(&template("2"), &second).await;
    hub.annotate("bothy.dev/leave-static-sets", json!("other/set, default/roll")).await;
    hub.is_told(Value::Null).await;
    set.says("Complete", "Complete", "3 of 3").await;

    // The first revision outlasts the limit, since a node runs it.
    let history = has_history(&set, &[&first, &bad, &second]).await;
    assert_eq!(set.change(history[0]["data"]["spec"].clone()).await, first);
    has_history(&set, &[&second, &first]).await;
    has_the_manifest(cluster, &set, &first).await;

    set.api.delete(&set.path()).await;
    for member in [&a, &b, &c] {
        member.is_told(Value::Null).await;
    }
    has_history(&set, &[]).await;
    eventually("the ConfigMap to go", async || set.api.status(&config_map(&set)).await == 404)
        .await;
}

/// As Go reads it.
async fn has_the_manifest(cluster: &Cluster, set: &Set, hash: &str) {
    let marked = json!({"metadata": {"annotations": {HASH: hash}}});
    let data = set.sees(&config_map(set), marked).await["data"].take();
    let (kubectl, convert) = (cluster.kubectl(), ["label", "--local", "-f-", "-ojson", "app-"]);
    let pod = kubectl.run_with_input(&convert, data[set.name].as_str().unwrap()).await;
    let pod: Value = serde_json::from_str(&pod).unwrap();
    assert_eq!((&pod["kind"], &pod["spec"]), (&json!("Pod"), &template("1")["spec"]));
    assert_eq!(pod["metadata"]["annotations"][HASH], hash);
    assert_eq!(data.as_object().unwrap().len(), 1);
}

#[tokio::test]
async fn ota_marks_stale_pods_whichever_hub_their_nodes_run() {
    let (cluster, _) = managed().await;
    let set = Set::named(cluster, "offer").await;
    let agent = Member::join(&set, "agent", &template("1"), "").await;
    let hub = Member::join(&set, "hub", &template("0"), "").await;
    agent.reports(json!({})).await;
    let first =
        set.create(json!({"template": template("1"), "upgradeStrategy": {"type": "ota"}})).await;
    agent.needs_upgrade("False").await;
    hub.needs_upgrade("True").await;
    set.counts([2, 2, 1]).await;
    set.says("Complete", "AwaitingConfirmation", "1 of 2").await;
    set.says("Guarded", "NoAgent", "offer-hub, which may still run YurtHub. YurtHub's OTA").await;
    hub.runs(&template("1"), &first).await;
    hub.needs_upgrade("False").await;
    set.says("Complete", "Complete", "2 of 2").await;

    // YurtHub takes whatever the ConfigMap has.
    set.api.patch(&config_map(&set), json!({"data": {"offer": "{", "more": ""}})).await;
    set.sees(&config_map(&set), json!({"data": {"more": null}})).await;
    has_the_manifest(cluster, &set, &first).await;

    // To spell out a default is no release.
    let mut spelt = template("1");
    spelt["spec"]["containers"][0]["imagePullPolicy"] = json!("IfNotPresent");
    assert_eq!(set.change(json!({"template": spelt})).await, first);

    let bad = set.change(json!({"template": template("bad")})).await;
    agent.is_told(json!({"action": "Stage", "hash": bad})).await;
    hub.needs_upgrade("True").await;
    agent.reports(json!({"phase": "Failed", "attempted": bad, "reason": "no image"})).await;
    set.warns(FAILED, "offer-agent (no image)").await;
    hub.needs_upgrade("False").await;
    agent.needs_upgrade("True").await;

    set.change(json!({"template": template("2")})).await;
    hub.needs_upgrade("True").await;
    set.change(json!({"upgradeStrategy": {"type": "AdvancedRollingUpdate", "maxUnavailable": 0}}))
        .await;
    set.says("Complete", "Paused", "0 of 2").await;
    hub.needs_upgrade("False").await;
    agent.is_told(json!({"action": "Keep"})).await;
}

#[tokio::test]
async fn the_crd_defaults_and_refuses() {
    let (cluster, _) = managed().await;
    let set = Set::named(cluster, "strict").await;
    for (field, value, complaint) in [
        ("staticPodManifest", json!("../kubelet"), "bare file name"),
        ("template", json!({"spec": {"containers": []}}), "containers"),
        ("upgradeStrategy", json!({"type": "Auto"}), "AdvancedRollingUpdate or OTA"),
        ("upgradeStrategy", json!({"maxUnavailable": "101%"}), "percentage"),
        ("upgradeStrategy", json!({"maxUnavailable": -1}), "number from 0"),
        ("revisionHistoryLimit", json!(-1), "revisionHistoryLimit"),
    ] {
        let mut spec = json!({"template": template("1")});
        spec[field] = value;
        let reply = set.offer(spec).await;
        assert!(reply.status == 422 && reply.text().contains(complaint), "{reply:?}");
    }
    set.create(json!({"template": template("1")})).await;
    let strategy = json!({"type": "AdvancedRollingUpdate", "maxUnavailable": "10%"});
    let spec = json!({"revisionHistoryLimit": 10, "upgradeStrategy": strategy});
    set.sees(&set.path(), json!({"spec": spec})).await;
}

//! Starts an agent on a copy of a sample, with no control plane and an empty member.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Agent, Link, User, eventually, temp_dir};
use serde_json::json;

use super::sample::{DESCRIPTION, STATE, Sample, copy, digest_of};
use crate::works::site::{collection, gone, metric_is, patch_as, path, shared_member};

pub async fn check(dir: &Path) {
    let sample: Sample = serde_json::from_slice(&fs::read(dir.join(DESCRIPTION)).unwrap()).unwrap();
    let (name, cluster, scratch) = (&sample.name, shared_member().await, temp_dir());
    let [state, scripts] = [STATE, "scripts"].map(|name| {
        fs::create_dir(scratch.path().join(name)).unwrap();
        scratch.path().join(name)
    });
    copy(&dir.join(STATE), &state);
    fs::write(scripts.join("broken.yaml"), "kind: [ResourceInterpreterCustomization").unwrap();

    // This cluster takes the place of the member, which no sample can hold.
    let member = cluster.admin();
    let system = member.get("/api/v1/namespaces/kube-system").await;
    let replica = fs::read_to_string(state.join("replica")).unwrap();
    let replica = replica.replace(&sample.member, system["metadata"]["uid"].as_str().unwrap());
    fs::write(state.join("replica"), replica).unwrap();
    member.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
    member.create(&collection(&sample.dropped), sample.dropped.clone()).await;

    let link = Link::to(cluster);
    link.refuse();
    let central = |user| trusting(cluster.kubeconfig_at(&user, &link.url()), &sample.authority);
    let agent = Agent::builder()
        .node(name, &link.url(), &central(User::node(name)))
        .member(name, &central(User::admin()), &cluster.kubeconfig(&User::admin()))
        .flag("leader-elect", "false")
        .relative_manifest_dir()
        .flag("interpreter-dir", &scripts)
        .root_dir(&state)
        .start()
        .await;

    let mut issued = String::new();
    for exchange in &sample.exchanges {
        eventually(&format!("the stored answer to {} in {dir:?}", exchange.path), async || {
            let reply = exchange.send(&agent, &mut issued).await;
            let same = reply.status == exchange.status && digest_of(&reply) == exchange.digest;
            ensure!(same, "{reply:?}");
            Ok(())
        })
        .await;
    }
    metric_is(&agent, "bothy_hub_queued_events", 1.0).await;
    eventually("the static pod's manifest to be restored", async || {
        fs::read_to_string(agent.manifest_dir().join("web.yaml"))
            .is_ok_and(|text| text == sample.manifest)
    })
    .await;

    // One Retain script came from the control plane, and the other from the directory.
    for (kind, stored, edited) in [("configmaps", "one", "two"), ("secrets", "b25l", "dHdv")] {
        let at = format!("/api/v1/namespaces/{name}/{kind}/delivered");
        eventually(&at, async || member.try_get(&at).await).await;
        let edit = json!({"data": {"ours": edited, "theirs": edited}});
        patch_as(&member, "kubectl-edit", &at, edit).await;
        eventually(&format!("{at} to be repaired"), async || {
            member.get(&at).await["data"] == json!({"ours": stored, "theirs": edited})
        })
        .await;
    }
    gone(&member, &path(&sample.dropped)).await;

    assert_eq!(agent.metric("bothy_store_damage_total").await, Some(0.0));
    assert!(agent.terminate().await.success());
    for retired in ["hub/aside-1", "hub/damaged-1", "works/aside-1", "works/damaged-1"] {
        assert!(!state.join(retired).exists(), "{retired}");
    }

    // The store also knows whose it is.
    let stranger = cluster.kubeconfig(&User::node(name));
    let agent = Agent::builder().node(name, &link.url(), &stranger).root_dir(&state).start().await;
    assert_eq!(sample.exchanges[0].send(&agent, &mut issued).await.status, 503);
}

/// The same kubeconfig with another CA.
fn trusting(kubeconfig: PathBuf, authority: &str) -> PathBuf {
    let text = fs::read_to_string(&kubeconfig).unwrap();
    let (_, rest) = text.split_once("certificate-authority-data: ").unwrap();
    let text = text.replace(rest.lines().next().unwrap(), &BASE64_STANDARD.encode(authority));
    fs::write(&kubeconfig, text).unwrap();
    kubeconfig
}

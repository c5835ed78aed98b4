//! Releases good and bad, edits by hand, a full disk, and an agent that is a static pod itself.

use std::fs;
use std::os::unix::fs::MetadataExt;

use bothy_api::ota::{self, State};
use bothy_api::static_set::{Action, Order, Phase};
use bothy_tests::{Node, Registry, Site, StaticPod, Volume, eventually};
use serde_json::{Value, json};

use super::{Subject, edge, holds_only};

#[tokio::test]
async fn only_a_sound_release_stays_and_only_managed_manifests_are_touched() {
    let Some(site) = Site::or_skip().await else { return };
    let (registry, state) = (Registry::start(&site), Volume::new());
    let root_dir = format!("--root-dir={}", state.path.display());
    let node = &edge(&site).await.agent_flag(&root_dir).start().await;
    let (bystander, cramped) = tokio::join!(
        Subject::install(node, "bystander", 8100),
        Subject::install(node, "cramped", 8107)
    );
    let stamp = || {
        fs::metadata(bystander.pod.file(node))
            .map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
            .unwrap()
    };
    let before = (stamp(), bystander.is_as_it_was().await);

    Box::pin(on_a_full_disk(&cramped, &state)).await;
    tokio::join!(
        Box::pin(one_that_kubelet_rejects(node)),
        Box::pin(one_that_crashes(node)),
        Box::pin(one_that_never_turns_ready(node)),
        Box::pin(those_that_cannot_start(node, &registry)),
        Box::pin(a_good_one_and_the_way_back(node, &registry)),
        Box::pin(edits_by_hand(node)),
    );
    assert!(cramped.fails("v2").await.starts_with("RolledBack"));
    cramped.is_as_it_was().await;
    holds_only(
        node,
        "bystander.yaml cramped.yaml crashing.yaml edited.yaml good.yaml missing.yaml rejected.yaml unready.yaml",
    )
    .await;
    assert_eq!((stamp(), bystander.is_as_it_was().await), before);
    Box::pin(the_agents_own_pod(node)).await;
}

/// The check does not know all of kubelet's rules.
async fn one_that_kubelet_rejects(node: &Node<'_>) {
    let it = Subject::install(node, "rejected", 8108).await;
    it.order_with(Action::Apply, "v2", |spec| spec["dnsPolicy"] = "Sometimes".into()).await;
    let reason = it.fails("v2").await;
    assert_eq!(reason, "NotReady: not Ready within 20s: kubelet has not started the pod");
    it.is_as_it_was().await;
}

async fn one_that_crashes(node: &Node<'_>) {
    let it = Subject::install(node, "crashing", 8101).await;
    it.order(Action::Apply, "crash").await;
    let reason = it.fails("crash").await;
    assert!(reason.starts_with("Crashed: container web exited with code 3"), "{reason}");
    it.is_as_it_was().await;
}

/// The old pod is slow to stop, and answers the same probe on the same port meanwhile.
async fn one_that_never_turns_ready(node: &Node<'_>) {
    let stubborn = |spec: &mut Value| {
        let script = &mut spec["containers"][0]["command"][2];
        *script = script.as_str().unwrap().replace("trap exit", "trap ''").into();
        spec["terminationGracePeriodSeconds"] = 10.into();
    };
    let it = Subject::install_with(node, "unready", 8102, stubborn).await;
    it.order(Action::Apply, "unready").await;
    let reason = it.fails("unready").await;
    assert_eq!(
        reason,
        "NotReady: not Ready within 20s: the readiness probe of web fails: HTTP status 404"
    );
    it.is_as_it_was().await;
}

async fn those_that_cannot_start(node: &Node<'_>, registry: &Registry) {
    let it = Subject::install(node, "missing", 8103).await;
    let life = it.is_as_it_was().await;
    let absent = registry.name("absent:1");
    for (version, change, cause) in [
        ("absent", json!({"image": absent}), "not found"),
        ("never", json!({"image": absent, "imagePullPolicy": "Never"}), "imagePullPolicy is Never"),
        ("misspelt", json!({"image": registry.name("Absent:1")}), "invalid reference format"),
        (
            "invalid",
            json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]}),
            "InvalidManifest",
        ),
        // Nothing listens on the node's own port.
        ("unreachable", json!({"image": "127.0.0.1:5001/web:1"}), "connection refused"),
    ] {
        let change = change.as_object().unwrap().clone();
        let edit = |spec: &mut Value| spec["containers"][0].as_object_mut().unwrap().extend(change);
        it.order_with(Action::Apply, version, edit).await;
        let reason = it.fails(version).await;
        assert!(reason.contains(cause), "{reason}");
        assert_eq!(it.is_as_it_was().await, life);
    }
}

/// On the pod network, with a private image, an init container and the other kinds of probe.
async fn a_good_one_and_the_way_back(node: &Node<'_>, registry: &Registry) {
    let it = Subject::install(node, "good", 8104).await;
    let (life, image) = (it.is_as_it_was().await, registry.push("private/web:2"));
    registry.log_in(node);
    registry.hold();
    it.order_with(Action::Apply, "v2", |spec| {
        spec["hostNetwork"] = false.into();
        spec["initContainers"] =
            json!([{"name": "first", "image": image, "command": ["sleep", "1"]}]);
        let web = &mut spec["containers"][0];
        web["image"] = image.as_str().into();
        web["ports"] = json!([{"name": "main", "containerPort": 8104, "hostPort": 8104}]);
        web["readinessProbe"]["httpGet"]["port"] = "main".into();
        web["livenessProbe"] = json!({"tcpSocket": {"port": "main"}, "timeoutSeconds": 5});
        web["env"] = json!([{"name": "FILE", "value": "/www/ready"}]);
        let exec = json!({"command": ["test", "-f", "$(FILE)"]});
        web["startupProbe"] =
            json!({"exec": exec, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 60});
    })
    .await;
    it.shows(State::Pulling, " KiB").await;
    assert_eq!(it.is_as_it_was().await, life);
    registry.release();
    it.reports(|report| report.hash == "v2" && report.phase == Phase::Idle).await;
    it.pod.serving(node, "v2").await;

    it.gets(ota::Action::Rollback).await;
    assert_eq!(it.fails("v2").await, "RolledBack: an operator rolled it back");
    it.is_as_it_was().await;
}

async fn edits_by_hand(node: &Node<'_>) {
    let it = Subject::install(node, "edited", 8105).await;
    let file = it.pod.file(node);
    let recorded = async |words: &str| {
        eventually(&format!("an Event with {words:?}"), async || {
            let events = node.cluster().admin().get("/api/v1/namespaces/default/events").await;
            events["items"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["message"].to_string().contains(words))
        })
        .await;
    };
    it.give(Some(it.keep())).await;
    it.reports(|report| report.phase == Phase::Idle).await;
    fs::write(&file, it.original.replace("%s v1", "%s mine")).unwrap();
    recorded("edited.yaml was edited, and has been restored").await;
    it.is_as_it_was().await;
    fs::remove_file(&file).unwrap();
    recorded("edited.yaml was deleted, and has been restored").await;
    it.is_as_it_was().await;

    let released = it.pod.render(&it.pod.template("v2"), "theirs");
    it.pod.write(node, &released);
    it.reports(|report| report.hash == "theirs").await;
    it.pod.serving(node, "v2").await;

    for (manifest, cause) in
        [("../kubelet", "not a bare file name"), ("bystander", "holds the pod default/bystander")]
    {
        it.give(Some(Order { manifest: manifest.into(), ..it.keep() })).await;
        it.reports(|report| report.phase == Phase::Refused && report.reason.contains(cause)).await;
    }
    assert_eq!(it.manifest(), released);
}

/// No upgrade begins on one, and a rollback needs no room on it.
async fn on_a_full_disk(it: &Subject<'_>, state: &Volume) {
    let life = it.is_as_it_was().await;
    it.stage("v2").await;
    state.fill();
    let refusal = it.ask(ota::Action::Upgrade).await.text();
    assert!(refusal.contains("No space left on device"), "{refusal}");
    assert_eq!(it.is_as_it_was().await, life);

    state.free();
    it.gets(ota::Action::Upgrade).await;
    state.fill();
    it.gets(ota::Action::Rollback).await;
    assert_eq!(it.manifest(), it.original);
    state.free();
}

/// The agent moves into a static pod. It still manages the others.
async fn the_agents_own_pod(node: &Node<'_>) {
    let pod = StaticPod { name: "agent", port: 0 };
    let paths = ["/etc/kubernetes", "/run/containerd", "/lib", "/lib64"];
    let paths = paths
        .iter()
        .filter(|path| !path.starts_with("/lib") || fs::exists(path).unwrap())
        .enumerate();
    let (volumes, mounts): (Vec<_>, Vec<_>) = paths
        .map(|(number, path)| {
            let name = format!("host-{number}");
            (
                json!({"name": name, "hostPath": {"path": path}}),
                json!({"name": name, "mountPath": path}),
            )
        })
        .unzip();
    let command = [
        "/etc/kubernetes/bin/bothy-agent",
        "--node-name=edge",
        "--node-kubeconfig=/etc/kubernetes/upstream.conf",
        "--proxy-secure-port=0",
    ];
    let container = json!({"name": "agent", "image": "localhost/busybox:1", "command": command, "volumeMounts": mounts});
    let template =
        json!({"spec": {"hostNetwork": true, "containers": [container], "volumes": volumes}});
    let own = Subject { node, pod, original: pod.render(&template, "") };
    node.kill("bothy-agent").await;
    pod.write(node, &own.original);

    let other = Subject::install(node, "other", 8106).await;
    other.give(Some(other.keep())).await;
    own.order(Action::Apply, "v2").await;
    let reason = own.reports(|report| report.phase == Phase::Refused).await.reason;
    assert!(reason.contains("this agent runs in that pod"), "{reason}");
    other.reports(|report| report.phase == Phase::Idle).await;
    assert_eq!(own.manifest(), own.original);
}

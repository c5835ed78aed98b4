//! What is read from a manifest, and which are refused.

use std::time::Duration;

use serde_json::{Value, json};

use super::{pod, release, text};
use crate::{
    Release, brief, check,
    cri::{Pod, Sandbox},
    pod::{MAX_MANIFEST, Policy, always_pulls, images, parse, without_pulls},
    preflight::{is_named_in, marks},
};

fn check(text: String) -> Result<(), String> {
    check::release(&Release { text, ..release("2") }, Duration::from_secs(120))
}

#[test]
fn a_release_that_could_not_pass_is_refused_with_the_cause() {
    let tcp = json!({"port": 80});
    for (path, value, cause) in [
        ("kind", json!("Deployment"), "not a v1 Pod"),
        ("metadata.name", json!("db"), "holds the pod default/db, not default/web"),
        ("metadata.namespace", json!("other"), "holds the pod other/web"),
        ("metadata.annotations", json!({}), "not the release's hash"),
        ("metadata.uid", json!("1"), "metadata.uid"),
        ("spec.containers", json!([]), "missing or empty"),
        ("spec.initContainers", json!([{"name": "web"}]), "two containers are named web"),
        ("spec.readinessGates", json!([{}]), "readinessGates"),
        ("spec.serviceAccountName", json!("web"), "cannot refer"),
        ("spec.serviceAccount", json!("web"), "cannot refer"),
        ("spec.volumes", json!([{"name": "a", "secret": {}}]), "volume a has a secret"),
        (
            "spec.volumes",
            json!([{"name": "a", "projected": {"sources": [{"configMap": {}}]}}]),
            "a configMap",
        ),
        ("web.name", json!("Web"), "not a DNS label"),
        ("web.image", json!("web:1 "), "is not a name"),
        ("web.imagePullPolicy", json!("always"), "imagePullPolicy"),
        ("web.args", json!([1]), "args is not a list of strings"),
        ("web.env", json!([{"name": "PORT", "value": 80}]), "PORT is not a string"),
        ("web.envFrom", json!([{"secretRef": {}}]), "secretRef"),
        ("web.volumeMounts", json!([{"name": "data"}]), "not a volume"),
        ("web.livenessProbe", json!({}), "livenessProbe needs exactly one"),
        ("web.readinessProbe", json!({"httpGet": {"port": "http"}}), "not one of the container's"),
        ("web.readinessProbe", json!({"tcpSocket": tcp, "periodSeconds": -1}), "periodSeconds"),
        (
            "web.startupProbe",
            json!({"tcpSocket": tcp, "initialDelaySeconds": 120}),
            "leaves no time",
        ),
    ] {
        let mut pod = pod("2");
        *path.split('.').fold(&mut pod, |at, name| match name {
            "web" => &mut at["spec"]["containers"][0],
            name => &mut at[name],
        }) = value;
        let fault = check(pod.to_string()).unwrap_err();
        assert!(fault.contains(cause), "{path}: {fault}");
    }
    let huge = text("2") + &" ".repeat(MAX_MANIFEST);
    for (text, cause) in [
        (huge, "larger than 1 MiB"),
        ("[".repeat(100_000), "YAML"),
        ("a: 1\n---\nb: 2".into(), "not one"),
    ] {
        assert!(check(text).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn yaml_unknown_fields_and_either_annotation_pass() {
    let yaml = "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  annotations: {bothy.dev/release: '2'}\n\
                spec:\n  novel: 1\n  containers:\n  - {name: web, image: web}\n";
    assert_eq!(check(yaml.into()), Ok(()));
    assert_eq!(check(text("2")), Ok(()));
}

#[test]
fn yaml_is_read_as_kubelet_reads_it() {
    for (yaml, value) in [
        ("a: 0644", json!(420)),
        (
            "a: [sleep, infinity, 1.2.3, 2030-01-01, '1']",
            json!(["sleep", "infinity", "1.2.3", "2030-01-01", "1"]),
        ),
        ("a: 1\na: 2", json!(2)),
        ("\u{feff}a: yes\r\n", json!(true)),
        ("# a pod\n---\na: 1\n---\n# the end\n", json!(1)),
        ("b: &b {c: 1}\na: {<<: *b}", json!({"c": 1})),
    ] {
        assert_eq!(parse(yaml).map(|it| it["a"].clone()), Ok(value), "{yaml}");
    }
}

#[test]
fn an_image_volume_is_kept_from_pulling_too() {
    let with = |image: Value| {
        let mut pod = pod("1");
        pod["spec"]["volumes"] = json!([{"emptyDir": {}}, {"image": image}]);
        pod
    };
    let pulling = with(json!({"reference": "data"}));
    let sparing = with(json!({"reference": "data", "pullPolicy": "IfNotPresent"}));
    let pulls = |pod: &Value| always_pulls(&pod["spec"], &pod["spec"]["containers"][0]);
    assert!(pulls(&pulling) && !pulls(&sparing));
    assert_eq!(without_pulls(&sparing.to_string()), None);
    assert_eq!(parse(&without_pulls(&pulling.to_string()).unwrap()), Ok(sparing));
}

#[test]
fn pull_policies_default_as_in_kubernetes() {
    for (image, stated, name, policy) in [
        ("web", "", "web:latest", Policy::Always),
        ("host:5000/web", "", "host:5000/web:latest", Policy::Always),
        ("web:latest@sha256:0", "", "web:latest@sha256:0", Policy::Always),
        ("web@sha256:0", "", "web@sha256:0", Policy::IfNotPresent),
        ("web:1", "", "web:1", Policy::IfNotPresent),
        ("web", "Never", "web:latest", Policy::Never),
    ] {
        let found = images(&json!({"containers": [{"image": image, "imagePullPolicy": stated}]}));
        assert_eq!((&*found[0].name, found[0].policy), (name, policy));
    }
    let spec: Value = json!({
        "initContainers": [{"image": "a:1", "imagePullPolicy": "Never"}],
        "containers": [{"image": "a:1", "imagePullPolicy": "Always"}],
        "volumes": [{"emptyDir": {}}, {"image": {"reference": "b:1"}}],
    });
    let found: Vec<_> = images(&spec).into_iter().map(|image| image.policy).collect();
    assert_eq!(found, [Policy::Always, Policy::IfNotPresent]);
}

#[test]
fn the_agent_knows_its_own_pod_from_those_that_it_only_sees() {
    let uid = "0123456789abcdef0123456789abcdef";
    let sandbox = Sandbox { id: "f".repeat(64), uid: uid.into(), hash: String::new(), ready: true };
    let pod = Pod { sandboxes: vec![sandbox], containers: Vec::new() };
    let mount = |target: &str| {
        format!("9 8 0:1 /var/lib/kubelet/pods/{uid}/x {target} rw - ext4 /dev/a rw")
    };
    assert!(is_named_in(&pod, &marks("0::/", &mount("/etc/hosts"))));
    assert!(is_named_in(&pod, &marks(&format!("0::/kubepods/pod{uid}/1"), "")));
    assert!(!is_named_in(&pod, &marks("0::/system.slice", &mount(&format!("/pods/{uid}/y")))));
}

#[test]
fn a_long_message_keeps_its_start_and_its_cause() {
    let short = brief(&format!("pulling\n{}: not found", "é".repeat(9000)));
    assert!(short.starts_with("pulling é") && short.ends_with(": not found"));
    assert_eq!(short.chars().count(), 600);
}

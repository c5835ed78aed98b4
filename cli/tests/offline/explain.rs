//! `bothy explain` from files alone, and the reading of files that `apply` shares.

use std::fs;

use serde_json::{Value, json};

use crate::{answer, assert_refused, run, text};

const SHOP: &str = include_str!("../../../docs/examples/shop.yaml");
const FLEET: &str = "explain -f shop.clusters.yaml -f -";

fn policy(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A policy for the Deployment `web`, with these further fields.
fn for_web(name: &str, mut spec: Value) -> Value {
    spec["resourceSelectors"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    policy("PropagationPolicy", name, spec)
}

fn web(replicas: i32) -> Value {
    let metadata = json!({"name": "web", "labels": {"app": "web"}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}})
}

fn first(flags: &str, objects: &[Value]) -> Value {
    answer(&format!("{FLEET} {flags}"), &json!(objects).to_string())["items"][0].take()
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row.pointer(pointer).cloned())
        .map(|it| json!(it))
        .collect()
}

#[test]
fn the_manuals_example_is_explained_as_the_manual_shows() {
    let command = "explain deploy/shop --offline -f shop.yaml -f shop.clusters.yaml";
    let manual = include_str!("../../../docs/workloads.md");
    let shown = manual.split_once(&format!("{command}\n")).unwrap().1.split_once("```").unwrap().0;
    let output = run(command, "");
    assert!(text(&output.stdout).starts_with(shown), "{}", text(&output.stdout));

    let all = answer(FLEET, SHOP);
    let [shop, till] = [0, 1].map(|index| &all["items"][index]);
    assert_eq!(column(&shop["clusters"], "/manifest/spec/replicas"), json!([null, 4, 2]));
    assert_eq!(
        column(&shop["clusters"], "/manifest/spec/template/spec/containers/0/image"),
        json!([null, "registry.example/shop:1.4", "mirror.south.example/shop:1.4"])
    );
    assert_eq!(column(&shop["clusters"], "/overrides/0/name"), json!([null, null, "mirror"]));
    assert!(shop["placement"]["alternative"].is_null());
    assert_eq!(till["requiredBy"], json!(["shop-deployment"]));
    assert_eq!(column(&till["clusters"], "/selected"), json!([false, true, true]));
    let narrow = answer(&format!("{FLEET} deployment shop -C south"), SHOP);
    assert_eq!(column(&narrow["items"][0]["clusters"], "/replicas"), json!([2]));
}

#[test]
fn secrets_are_hidden_unless_asked_for_and_text_stays_text() {
    for format in ["table", "wide", "json", "yaml"] {
        let shown = |flag| {
            String::from_utf8(run(&format!("{FLEET} -o {format} {flag}"), SHOP).stdout).unwrap()
        };
        assert!(shown("--show-secrets").contains("NDcxMQ=="), "{format}");
        let hidden = shown("");
        assert!(
            hidden.contains("(hidden)") && !hidden.contains("NDcxMQ") && !hidden.contains("4711")
        );
        let mut odd = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"});
        let all = policy("PropagationPolicy", "all", json!({"resourceSelectors": [odd]}));
        odd["metadata"] = json!({"name": "a\u{1b}[2J"});
        let input = json!([odd, all]).to_string();
        let output = run(&format!("{FLEET} -o {format}"), &input);
        assert!(output.status.success() && !output.stdout.contains(&0x1b), "{format}");
    }
}

#[test]
fn each_policy_is_told_why_it_loses_or_misses() {
    let by = |name, selector: Value| {
        policy("PropagationPolicy", name, json!({"resourceSelectors": [selector]}))
    };
    let labelled = |app| json!({"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {"matchLabels": {"app": app}}});
    let found = first(
        "",
        &[
            web(1),
            for_web("low", json!({"priority": -1})),
            by("a-labels", labelled("web")),
            for_web("c", json!({})),
            for_web("b", json!({"association": true})),
        ],
    );
    assert_eq!(column(&found["policies"], "/name"), json!(["b", "c", "a-labels", "low"]));
    let whys = [
        "it ranks first",
        "all else is equal, and its name sorts later",
        "it selects by labels, and the winner by name",
        "its priority -1 is below 0",
    ];
    assert_eq!(column(&found["policies"], "/why"), json!(whys));
    assert_eq!(found["unsupported"], json!(["association"]));

    let old = json!({"apiVersion": "apps/v1beta1", "kind": "Deployment"});
    let found = first("", &[web(1), by("a", labelled("db")), by("b", old)]);
    let whys = ["its labelSelector does not match", "it selects apps/v1beta1 Deployment"];
    assert_eq!(column(&found["policies"], "/why"), json!(whys));
    assert_eq!(found["summary"], "it goes to no member; no policy selects it");
}

#[test]
fn what_holds_an_object_back_is_in_the_summary() {
    let patch = json!({"plaintext": [{"path": "/spec/none/x", "operator": "replace", "value": 0}]});
    let rule = json!({"targetCluster": {"clusterNames": ["south"]}, "overriders": patch});
    let bad = policy("OverridePolicy", "bad", json!({"overrideRules": [rule]}));
    let held = json!({"suspension": {"dispatchingOnClusters": {"clusterNames": ["north"]}}});
    let nowhere = json!({"placement": {"clusterAffinity": {"clusterNames": ["west"]}}});
    for (flags, spec, summary) in [
        ("", held, "it goes to depot; it is suspended for north; it is blocked for south"),
        (
            "",
            json!({"dependentOverrides": ["bad", "late"]}),
            "it goes to no member: it waits for the dependentOverrides late",
        ),
        ("", nowhere, "it goes to no member; NoClusterFit: "),
        ("", json!({"schedulerName": "other"}), "it goes to no member"),
        ("--scheduler-name other", json!({"schedulerName": "other"}), "it goes to depot, north;"),
        ("-n kube-public", json!({}), "it goes to no member: --skipped-propagating-namespaces"),
        ("-n kube-public --skipped-propagating-namespaces=", json!({}), "it goes to depot, north;"),
        (
            "--skipped-propagating-apis apps",
            json!({}),
            "it goes to no member: --skipped-propagating-apis",
        ),
    ] {
        let found = first(flags, &[web(1), for_web("p", spec), bad.clone()]);
        assert!(found["summary"].as_str().unwrap().starts_with(summary), "{flags}: {found:#}");
    }
    let found = first("", &[web(1), for_web("p", json!({})), bad]);
    assert!(found["clusters"][2]["error"].as_str().unwrap().contains("/spec/none/x"), "{found:#}");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab"}});
    assert_eq!(first("", &[namespace])["summary"], "it goes to depot, north, south");
}

#[test]
fn a_tie_is_told_and_the_managers_flags_count() {
    let divided = json!({"placement": {"replicaScheduling": {"replicaSchedulingType": "Divided"}}});
    let objects = [web(1), for_web("p", divided)];
    let found = first("", &objects);
    assert_eq!(column(&found["clusters"], "/replicas"), json!([1, null, null]));
    assert_eq!(found["placement"]["alternative"], json!([{"name": "south", "replicas": 1}]));
    let found = first("--enable-empty-workload-propagation", &objects);
    assert_eq!(column(&found["clusters"], "/manifest/spec/replicas"), json!([1, 0, 0]));

    let mut policy = objects[1].clone();
    policy["metadata"]["namespace"] = "pottery".into();
    policy["spec"]["resourceSelectors"] = json!([{"apiVersion": "example.com/v1", "kind": "Kiln"}]);
    for (flags, burners) in [
        ("", json!([2, 2, 2])),
        ("-f kiln.customization.yaml", json!([1, 1, null])),
        ("--interpreter-dir .", json!([1, 1, null])),
    ] {
        let found = first(&format!("-f kiln.yaml {flags}"), std::slice::from_ref(&policy));
        assert_eq!(column(&found["clusters"], "/manifest/spec/burners"), burners, "{flags}");
    }
}

#[test]
fn a_mistake_in_a_file_is_named_with_its_place() {
    for (right, wrong, cause) in [
        (
            "propagateDeps",
            "propogateDeps",
            "standard input: object 3 (PropagationPolicy shop): unknown field spec.propogateDeps at line 35",
        ),
        ("matchLabels: {role", "matchLabel: {role", "labelSelector.matchLabel at line 39"),
        ("value: mirror", "valeu: mirror", "imageOverrider.0.valeu at line 67"),
        ("weight: 2", "weight: two", "staticWeightList[0].weight: invalid type"),
        ("Type: Divided", "Type: divided", "replicaSchedulingType: unknown variant `divided`"),
        ("kind: OverridePolicy", "kind: OverideRules", "has no kind OverideRules"),
        (
            "io/v1alpha1\nkind: Prop",
            "io/v1\nkind: Prop",
            "expected apiVersion policy.karmada.io/v1alpha1",
        ),
        ("  name: till", "  nmae: till", "object 2: it has no metadata.name"),
        ("  name: till", "  name: ../till", "is no name"),
        ("  name: till", "  name: the till", "is no name"),
        ("kind: Secret", "kind: Secret.", "is no kind"),
        ("  name: till", "  name: till\n  namespace: A/b", "no name of a namespace"),
        ("\"4711\"", "4711", "stringData.pin must be text"),
        (
            "  labels: {app: shop}\nspec",
            "  labels: {app: no}\nspec",
            "metadata.labels.app must be text",
        ),
        ("replicas: 6", "replicas: [6", "line"),
    ] {
        assert!(SHOP.contains(right), "{right}");
        for command in [FLEET, "apply -f -"] {
            assert_refused(command, &SHOP.replacen(right, wrong, 1), cause);
        }
    }
    for (arguments, input, cause) in [
        (FLEET, "", "standard input: it holds no object"),
        ("explain -f shop.clusters.yaml -f shop.yaml -f -", SHOP, "given twice"),
        ("explain -f shop.clusters.yaml", "", "only policies and the like"),
        (
            "explain -f shop.clusters.yaml -f kiln.yaml -n lab",
            "",
            "its namespace is pottery, but -n says lab",
        ),
        ("explain -f shop.yaml", "", "without --offline"),
        ("explain -f shop.clusters.yaml -f shop.yaml -C west", "", "there is no cluster west"),
        (
            "explain -f shop.clusters.yaml -f shop.yaml deploy/none",
            "",
            "the files hold no deploy none",
        ),
        ("explain -f absent.yaml", "", "absent.yaml"),
        ("apply -f - --all-clusters -C north", "", "cannot be used with"),
        ("apply", "", "--filename"),
    ] {
        assert_refused(arguments, input, cause);
    }
}

#[test]
fn blank_fields_are_no_mistake_and_directories_are_read_as_by_kubectl() {
    let spread = json!({"spreadConstraints": [{"maxGroups": 2, "minGroups": 0}], "clusterTolerations": null});
    let found =
        first("", &[web(1), for_web("p", json!({"placement": spread, "suspension": null}))]);
    assert_eq!(found["summary"], "it goes to depot, north");

    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("below")).unwrap();
    fs::write(root.path().join("below/shop.yml"), SHOP).unwrap();
    fs::write(root.path().join("README.md"), "{").unwrap();
    let command = format!("explain -f shop.clusters.yaml -f {}", root.path().display());
    assert_refused(&command, "", "-R looks further down");
    assert_eq!(
        column(&answer(&format!("{command} -R"), "")["items"], "/name"),
        json!(["shop", "till"])
    );
}

#[test]
fn replica_limits_and_waves_are_heeded() {
    let mut policy = for_web(
        "p",
        json!({"placement": {"clusterAffinity": {"exclude": ["depot"]}, "replicaScheduling": {"replicaSchedulingType": "Divided"}}}),
    );
    policy["metadata"]["annotations"] = json!({
        "bothy.dev/replica-limits": "[{targetCluster: {clusterNames: [north]}, max: 1}]",
        "bothy.dev/rollout": "waves: [{clusterNames: [south]}]",
    });
    let item = first("", &[web(6), policy.clone()]);
    assert_eq!(column(&item["clusters"], "/replicas"), json!([null, 1, 5]), "{item}");
    assert_eq!(item["notes"], json!(["A change goes out in waves: south; then north."]));
    policy["metadata"]["annotations"]["bothy.dev/rollout"] = "wave: []".into();
    assert!(first("", &[web(6), policy])["error"].as_str().unwrap().contains("unknown field"));
}

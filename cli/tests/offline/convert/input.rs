//! What users have in their files.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::*;
use crate::assert_refused;

fn type_config(scope: &str, propagation: &str) -> Value {
    let federated =
        json!({"group": "fed.example", "version": "v1", "kind": "SharedKiln", "scope": scope});
    let target = json!({"version": "v2", "kind": "Kiln", "scope": scope});
    let spec =
        json!({"federatedType": federated, "targetType": target, "propagation": propagation});
    object("core.kubefed.io/v1beta1", "FederatedTypeConfig", "kilns.pots.example", spec)
}

#[test]
fn the_output_does_not_depend_on_the_form_or_order_of_the_input() {
    let (own, outer) = (web(json!({})), namespace(everywhere()));
    let plain = run("convert kubefed -f -", &format!("---\n{own}\n---\n{outer}\n"));
    assert_eq!((text(&plain.stderr), plain.status.code()), ("", Some(0)));

    let mut saved = own.clone();
    saved["status"] = json!({"clusters": [{"name": "a"}]});
    saved["metadata"] = json!({
        "name": "web", "uid": "1", "resourceVersion": "2", "finalizers": ["kubefed.io/sync-controller"],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    });
    let directory = tempfile::tempdir().unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [outer, saved]});
    fs::write(directory.path().join("all.json"), list.to_string()).unwrap();
    let beside = object("apps/v1", "Deployment", "web", json!({"replicas": 99}));
    let command = format!("convert kubefed -n shop -f {} -f -", directory.path().display());
    let mixed = run(&command, &json!([beside, outer]).to_string());
    assert_eq!(text(&mixed.stdout), text(&plain.stdout));
    let note =
        "Deployment shop/web: kind: left out: it is not Federated, so KubeFed does not send it\n";
    assert_eq!(text(&mixed.stderr), note);
}

#[test]
fn a_type_config_says_what_a_custom_kind_is() {
    let spec =
        json!({"template": {"spec": {"heat": 9}}, "placement": {"clusters": [{"name": "a"}]}});
    let kiln = object("fed.example/v1", "SharedKiln", "big", spec);
    let converted = convert(&[kiln.clone(), type_config("Namespaced", "Enabled")]);
    assert_eq!(
        *converted.one("Kiln"),
        object("pots.example/v2", "Kiln", "big", json!({"heat": 9}))
    );
    assert_eq!(converted.delivers("Kiln", "/spec/heat"), json!({"a": 9}));
    converted.tells(
        "Kiln of pots.example/v2: kind: the control plane needs its CustomResourceDefinition",
    );

    let wide = convert_with("", &[kiln.clone(), type_config("Cluster", "Enabled")]);
    assert_eq!(wide.one("Kiln")["metadata"], json!({"name": "big"}));
    assert_eq!(
        wide.one("ClusterPropagationPolicy")["spec"]["resourceSelectors"][0]["kind"],
        "Kiln"
    );

    let disabled = convert(&[kiln, type_config("Namespaced", "Disabled")]);
    disabled.tells("SharedKiln shop/big: kind: no propagation policy");
    assert_eq!(disabled.delivers("Kiln", ""), json!({}));
}

#[test]
fn without_its_type_config_a_kind_is_inferred_or_the_command_fails() {
    let of = |kind: &str, template: Value| {
        federated(kind, "x", json!({"template": template, "placement": everywhere()}))
    };
    let known = convert(&[
        of("RoleBinding", json!({})),
        of("Kiln", json!({"apiVersion": "pots.example/v3"})),
    ]);
    known.tells(
        "RoleBinding shop/x: spec.template: as a plain object it takes effect at the control",
    );
    assert_eq!(known.one("RoleBinding")["apiVersion"], "rbac.authorization.k8s.io/v1");
    known.tells("FederatedKiln shop/x: kind: its FederatedTypeConfig is not in the input, so it is taken for a namespaced Kiln of pots.example/v3");

    let versions =
        json!([{"name": "v1", "served": true}, {"name": "v2", "served": true, "storage": true}]);
    let definition = json!({"spec": {"group": "pots.example", "names": {"kind": "Kiln"}, "scope": "Namespaced", "versions": versions}});
    let defined = convert(&[of("Kiln", json!({})), of("CustomResourceDefinition", definition)]);
    assert_eq!(defined.one("Kiln")["apiVersion"], "pots.example/v2");

    let unknown =
        convert_with("", &[of("Kiln", json!({})), web(json!({})), namespace(everywhere())]);
    unknown.tells("FederatedKiln shop/x: kind: not converted");
    assert_eq!((unknown.code, unknown.clusters().as_str()), (Some(1), "abc"));
}

#[test]
fn policies_have_names_of_their_own_that_fit() {
    let long = "n".repeat(252);
    let names = ["web".into(), format!("{long}a"), format!("{long}b")];
    let of =
        |kind| names.clone().map(|name| federated(kind, &name, json!({"placement": everywhere()})));
    let converted = convert(&[of("ConfigMap"), of("Secret")].concat());
    let policies = converted.all("PropagationPolicy").into_iter();
    let names = BTreeSet::from_iter(policies.map(|it| it["metadata"]["name"].as_str().unwrap()));
    assert!(names.len() == 6 && names.iter().all(|name| name.len() <= 253), "{names:?}");

    let role = |name| federated("ClusterRole", name, json!({"placement": everywhere()}));
    let twins = convert_with("", &[role("a:b"), role("a.b")]);
    twins.tells("FederatedClusterRole a:b: metadata.name: not converted");
    assert_eq!((twins.code, twins.all("ClusterRole").len()), (Some(1), 1));
}

#[test]
fn clusters_bring_their_labels_and_no_credentials() {
    let cluster = |name: &str| {
        let mut cluster = object(
            "core.kubefed.io/v1beta1",
            "KubeFedCluster",
            name,
            json!({"secretRef": {"name": "token"}}),
        );
        cluster["metadata"]["labels"] = json!({"coast": "east"});
        cluster
    };
    let converted = convert(&[cluster("a")]);
    let metadata = json!({"name": "a", "labels": {"coast": "east"}});
    let first = &converted.objects[0];
    assert_eq!((&first["metadata"], &first["spec"]), (&metadata, &json!({"syncMode": "Pull"})));
    convert_with("", &[cluster("a.b")]).tells("KubeFedCluster a.b: metadata.name: not converted");
}

#[test]
fn bad_input_is_refused_by_file_object_and_field() {
    for (more, cause) in [
        (
            json!({"placement": {"clusterSelector": {"matchLabel": {}}}}),
            "spec.placement.clusterSelector.matchLabel: unknown field",
        ),
        (json!({"placement": {"clusters": ["a"]}}), "spec.placement.clusters[0]: invalid type"),
        (json!({"placement": {"clusterSelector": []}}), "spec.placement.clusterSelector: "),
        (
            json!({"overrides": [{"clusterOverrides": []}]}),
            "spec.overrides[0]: missing field `clusterName`",
        ),
        (json!({"template": 1}), "spec.template: invalid type"),
    ] {
        let cause = format!("standard input: object 1 (FederatedDeployment web): {cause}");
        assert_refused("convert kubefed -f -", &web(more).to_string(), &cause);
    }
    let twice = json!([web(json!({})), web(json!({"retainReplicas": true}))]);
    assert_refused("convert kubefed -f -", &twice.to_string(), "it is given twice");
    assert_refused("convert kubefed -f -", "", "it holds no object");
    assert_refused("convert kubefed", "", "--filename");
}

/// Puts `odd` in place of the value that comes `skip` values into `value`.
fn plant(value: &mut Value, skip: &mut usize, odd: &Value) -> bool {
    if *skip == 0 {
        *value = odd.clone();
        return true;
    }
    *skip -= 1;
    match value {
        Value::Object(fields) => fields.values_mut().any(|it| plant(it, skip, odd)),
        Value::Array(items) => items.iter_mut().any(|it| plant(it, skip, odd)),
        _ => false,
    }
}

#[test]
fn no_template_or_override_is_too_odd() {
    let fixture =
        include_bytes!("../../../../tests/e2e/manager/propagation/kubefed/federated.yaml");
    let mut input = Vec::new();
    for sound in documents(&fixture[..]).unwrap() {
        let count = sound
            .pointer("/spec/overrides/0/clusterOverrides")
            .map_or(0, |it| it.as_array().unwrap().len());
        let values =
            (0..count).map(|index| format!("/spec/overrides/0/clusterOverrides/{index}/value"));
        for pointer in values.chain(["/spec/template".into()]) {
            for odd in [json!(null), json!("x"), json!([]), json!([1]), json!({})] {
                for mut skip in usize::from(pointer == "/spec/template").. {
                    let mut object = sound.clone();
                    if !object.pointer_mut(&pointer).is_some_and(|it| plant(it, &mut skip, &odd)) {
                        break;
                    }
                    object["metadata"]["name"] = format!("odd-{}", input.len()).into();
                    if object["kind"] == "FederatedNamespace" {
                        object["metadata"]["namespace"] = object["metadata"]["name"].clone();
                    }
                    input.push(object);
                }
            }
        }
    }
    let output = run("convert kubefed -f -", &json!(input).to_string());
    assert!(output.status.success() && input.len() > 500, "{}", text(&output.stderr));
    let templates =
        text(&output.stdout).split("---\n").filter(|it| !it.contains("policy.karmada.io"));
    assert_eq!(templates.filter(|it| it.contains("odd-")).count(), input.len());
}

//! `bothy apply`

use serde_json::{Value, json};

use super::{
    super::support::{config_map, deployment},
    Operator, lines, object, policy,
};

#[tokio::test]
async fn apply_checks_everything_first_and_can_be_repeated() {
    let user = Operator::of(&["a", "b"]).await;
    let (fleet, api) = (&user.fleet, &user.fleet.api);
    let mut map = config_map("map", "one");
    map["data"]["old"] = "x".into();
    let mut bad = deployment("bad", 1);
    bad["spec"]["selector"] = json!({"matchLabels": {"app": "other"}});
    let barred = policy("OverridePolicy", "o", json!({}));
    for (flags, second, cause) in [
        ("-C @-a,west", config_map("other", ""), "there is no cluster west"),
        ("--all-clusters", bad.clone(), "does not match template"),
        ("--all-clusters", barred, "own kinds are never propagated"),
        (
            "--all-clusters",
            object("apps/v1", "Deploymnet", "x", json!({})),
            "has no kind Deploymnet",
        ),
    ] {
        user.with(&format!("apply {flags}"), &[map.clone(), second]).await.fails(1, cause);
    }
    let labels = json!({"namespace.karmada.io/skip-auto-propagation": "true"});
    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "@-new", "labels": labels}});
    let in_new = async |flags: &str, objects: &[Value]| {
        user.run(&format!("apply -n @-new -f {} {flags}", user.file(objects))).await
    };
    in_new("-C @-a", &[map.clone()]).await.fails(1, "there is no namespace");
    in_new("-C @-a", &[home.clone(), bad]).await.fails(1, "does not match template");
    let planned = user.with("apply --all-clusters --dry-run -o json", &[map.clone()]).await.json();
    assert_eq!(planned["items"][0]["spec"]["placement"], json!({"clusterAffinity": {}}));
    user.assert_has_written_nothing().await;

    // What kubectl applied can be dropped too.
    let file = user.file(&[map.clone()]);
    fleet.cluster.kubectl().run(&["apply", "-n", &fleet.namespace, "-f", &file]).await;
    map["data"] = json!({"text": "one", "newer": "x"});
    user.with("apply -C @-a", &[map.clone()]).await.success();
    fleet.manifests_have("map-configmap", "/data", json!({"a": map["data"]})).await;
    let path = fleet.path("v1", "ConfigMap", "map");
    let claimed = api.get(&path).await;
    let again = user.with("apply -C @-a", &[map]).await.success();
    assert_eq!((again.matches(" unchanged").count(), api.get(&path).await), (2, claimed.clone()));
    user.with("apply -C @-b", &[config_map("map", "two")]).await.success();
    fleet.manifests_have("map-configmap", "/data", json!({"b": {"text": "two"}})).await;
    assert_eq!(api.get(&path).await["metadata"]["labels"], claimed["metadata"]["labels"]);

    // A kind and a namespace, each after what needs it.
    let group = format!("{}.example", fleet.namespace);
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let names = json!({"kind": "Cactus", "plural": "cacti", "shortNames": ["cac"]});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": versions});
    let definition =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "cacti.@.example", spec);
    let cactus = object("@.example/v1", "Cactus", "tall", json!({"size": 3}));
    fleet.serve("a", &format!("{group}/v1"), "Cactus").await;
    in_new("-C @-a", &[cactus, definition, home]).await.success();
    fleet.manifests_have("tall-cactus", "/spec/size", json!({"a": 3})).await;
    let table = user.run("get cac -n @-new --no-headers").await.success();
    assert!(lines(&table, fleet)[0].starts_with("a tall Unknown"), "{table}");
}

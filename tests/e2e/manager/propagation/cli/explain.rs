//! `bothy explain`

use serde_json::{Value, json};

use super::{
    super::support::{deployment, divided, manifest},
    Operator, foretold, object, policy,
};

/// `foretold`, with the IDs that it could not know taken from `real`.
fn with_ids(mut foretold: Value, real: &Value) -> Value {
    for map in ["labels", "annotations"] {
        for (key, value) in foretold["metadata"][map].as_object_mut().unwrap() {
            if value == "(not assigned yet)" {
                assert!(key.ends_with("/permanent-id") || key.ends_with("/uid"), "{key}");
                *value = real["metadata"][map][key].clone();
            }
        }
    }
    foretold
}

#[tokio::test]
async fn explain_foretells_the_manifests_and_writes_nothing() {
    let user = Operator::of(&["a", "b", "c"]).await;
    let fleet = &user.fleet;
    let mut web = deployment("web", 6);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "key"}}]);
    let key = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"pin": "4711"}});
    let weight = |member, weight| json!({"targetCluster": fleet.only(&[member]), "weight": weight});
    let mut spec = divided();
    spec["resourceSelectors"] = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
    spec["propagateDeps"] = true.into();
    spec["placement"]["clusterAffinity"] = fleet.only(&["a", "b"]);
    spec["placement"]["replicaScheduling"]["weightPreference"] =
        json!({"staticWeightList": [weight("a", 2), weight("b", 1)]});
    let tag =
        json!({"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "2"}]});
    let rules =
        json!({"overrideRules": [{"targetCluster": fleet.only(&["b"]), "overriders": tag}]});
    let mut files = [
        web,
        key,
        policy("PropagationPolicy", "all", spec),
        policy("OverridePolicy", "tag", rules),
    ];

    let before = user.explain("", &files).await;
    let mut wrong = files.clone();
    wrong[0]["spec"]["replica"] = 1.into();
    user.with("explain", &wrong).await.fails(1, ".spec.replica");
    let ports = json!([{"name": "a", "port": 1}, {"name": "b", "port": 2, "nodePort": 30007}]);
    let service = object("v1", "Service", "web", json!({"type": "NodePort", "ports": ports}));
    let mut sender = files[2].clone();
    sender["spec"]["resourceSelectors"] = json!([{"apiVersion": "v1", "kind": "Service"}]);
    let ports = foretold(&user.explain("", &[service, sender]).await[0])[0]["spec"]["ports"].take();
    assert_eq!(
        json!([ports[0]["nodePort"], ports[1]["nodePort"]]),
        json!(["(not assigned yet)", 30007])
    );
    user.with("apply --dry-run", &files).await.success();
    user.assert_has_written_nothing().await;

    user.with("apply", &files).await.success();
    let image = "/spec/template/spec/containers/0/image";
    fleet.manifests_have("web-deployment", image, json!({"a": "web:1", "b": "web:2"})).await;
    for (index, (name, binding)) in
        [("deploy/web", "web-deployment"), ("secret key", "key-secret")].into_iter().enumerate()
    {
        let works = fleet.delivered(binding, &["a", "b"]).await;
        let real = Vec::from_iter(works.iter().map(|work| manifest(work).clone()));
        let foreseen =
            foretold(&before[index]).into_iter().zip(&real).map(|(it, real)| with_ids(it, real));
        assert_eq!(Vec::from_iter(foreseen), real);
        assert_eq!(foretold(&user.explain(name, &[]).await[0]), real);
    }

    // Of an object that exists, the IDs and the next generation are known too.
    files[0]["spec"]["replicas"] = 9.into();
    let before = user.explain("deploy/web", &files).await;
    user.with("apply", &files).await.success();
    let [a, b] = <[Value; 2]>::try_from(foretold(&before[0])).unwrap();
    assert_eq!([&a["spec"]["replicas"], &b["spec"]["replicas"]], [6, 3]);
    fleet.manifests_have("web-deployment", "", json!({"a": a, "b": b})).await;

    let selectors = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    let placement = json!({"clusterAffinity": fleet.only(&["c"])});
    let mut rival = policy(
        "PropagationPolicy",
        "rival",
        json!({"resourceSelectors": selectors, "priority": 5, "placement": placement}),
    );
    let whys = async |flags: &str, rival: &Value| {
        let found = user.explain(&format!("deploy/web{flags}"), std::slice::from_ref(rival)).await;
        let all = found[0]["policies"].as_array().unwrap().iter();
        Vec::from_iter(all.map(|it| format!("{}: {}", it["name"], it["why"]).replace('"', "")))
    };
    let sticks = "all: it has claimed the object, and a claim sticks";
    let loses = "rival: it ranks higher, but it takes no claim without preemption: Always";
    assert_eq!(whys("", &rival).await, [sticks, loses]);
    rival["spec"]["preemption"] = "Always".into();
    assert_eq!(whys(" --feature-gates PropagationPolicyPreemption=false", &rival).await[0], sticks);
    assert_eq!(whys("", &rival).await[1], "all: it had the claim, and is preempted");

    let mut lazy = files[2].clone();
    lazy["spec"]["activationPreference"] = "Lazy".into();
    lazy["spec"]["placement"] = placement;
    let found = user.explain("deploy/web", &[lazy]).await;
    assert!(
        found[0]["notes"][0].as_str().unwrap().contains("Lazy") && foretold(&found[0]).len() == 2
    );

    let before = user.explain("deploy/web", std::slice::from_ref(&rival)).await;
    user.with("apply", &[rival]).await.success();
    let real = manifest(&fleet.delivered("web-deployment", &["c"]).await[0]).clone();
    assert_eq!(
        Vec::from_iter(foretold(&before[0]).into_iter().map(|it| with_ids(it, &real))),
        [real]
    );

    fleet.api.delete(&fleet.path("policy.karmada.io/v1alpha1", "PropagationPolicy", "all")).await;
    fleet.api.delete(&fleet.path("policy.karmada.io/v1alpha1", "PropagationPolicy", "rival")).await;
    let summary =
        format!("it stays as it is in {}: no policy selects it any more", fleet.member("c"));
    assert_eq!(user.explain("deploy/web", &[]).await[0]["summary"], summary);
}

//! Staged rollouts. `failover::real` has one with real members.

use serde_json::{Value, json};

use super::support::*;

const WEB: &str = "web-deployment";

impl Fleet<'_> {
    /// A policy for the Deployment `name`, with this rollout.
    pub async fn stage(&self, name: &str, rollout: Value, mut spec: Value) -> String {
        spec["resourceSelectors"] =
            json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}]);
        spec["placement"]["clusterAffinity"] = self.only(&[]);
        let metadata =
            json!({"name": name, "annotations": {"bothy.dev/rollout": rollout.to_string()}});
        let kind = "PropagationPolicy";
        self.apply(json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})).await
    }

    /// Waits until the binding has it too.
    pub async fn set_rollout(&self, policy: &str, rollout: Value) {
        let text = json!((!rollout.is_null()).then(|| rollout.to_string()));
        self.api
            .patch(policy, json!({"metadata": {"annotations": {"bothy.dev/rollout": text}}}))
            .await;
        let binding =
            self.binding_path(&format!("{}-deployment", policy.rsplit('/').next().unwrap()));
        self.has(&binding, "/metadata/annotations/bothy.dev~1rollout", text).await;
    }

    /// Each image needs a ConfigMap that is named after its tag.
    pub async fn release(&self, name: &str, replicas: u32, image: &str) -> String {
        let mut object = deployment(name, replicas);
        let pod = &mut object["spec"]["template"]["spec"];
        pod["containers"][0]["image"] = image.into();
        pod["volumes"] = json!([{"name": "v", "configMap": {"name": image.replace(':', "-")}}]);
        self.apply(object).await
    }

    /// Waits until the members have these tags, in the order of their names.
    async fn run(&self, tags: &str) {
        let images =
            ('a'..).zip(tags.chars()).map(|(short, tag)| (short.to_string(), format!("web:{tag}")));
        self.manifests_have(
            WEB,
            "/spec/template/spec/containers/0/image",
            Value::from_iter(images),
        )
        .await;
    }

    /// A member becomes healthy, after which the members have these tags.
    async fn then(&self, short: &str, tags: &str) {
        self.answer(WEB, short, "Healthy").await;
        self.run(tags).await;
    }
}

#[tokio::test]
async fn a_change_goes_wave_by_wave_within_the_limit_and_offline_members_catch_up() {
    let fleet = Fleet::new(&["a", "b", "c", "d"]).await;
    let rollout =
        json!({"waves": [fleet.only(&["a"]), fleet.only(&["b", "c"])], "maxConcurrent": 1});
    fleet.stage("web", rollout, json!({"propagateDeps": true})).await;
    fleet.apply(config_map("web-1", "")).await;
    fleet.release("web", 1, "web:1").await;
    fleet.run("1").await;
    for (short, tags) in [("a", "11"), ("b", "111"), ("c", "1111"), ("d", "1111")] {
        fleet.then(short, tags).await;
    }
    fleet.condition(WEB, "RolledOut", "Complete").await;

    // What a member said of the last revision does not count for this one.
    fleet.set_ready("b", "Unknown").await;
    fleet.release("web", 1, "web:2").await;
    fleet.run("2111").await;
    fleet.then("d", "2111").await;
    fleet.answer(WEB, "a", "Unhealthy").await;
    fleet.run("2111").await;
    let waiting = fleet.condition(WEB, "RolledOut", "Progressing").await;
    assert!(
        waiting.ends_with(&format!("is at wave 1, and waits for {}", fleet.member("a"))),
        "{waiting}"
    );
    for (short, tags) in [("a", "2121"), ("c", "2122"), ("d", "2122")] {
        fleet.then(short, tags).await;
    }
    assert!(fleet.condition(WEB, "RolledOut", "CatchingUp").await.ends_with(&fleet.member("b")));
    fleet.told(&fleet.binding_path(WEB), "RolloutSucceed", "has yet to reach").await;
    fleet.delivered("web-1-configmap", &["a", "b", "c", "d"]).await;

    fleet.set_ready("b", "True").await;
    fleet.run("2222").await;
    fleet.then("b", "2222").await;
    fleet.condition(WEB, "RolledOut", "Complete").await;
    fleet.delivered("web-1-configmap", &[]).await;
}

#[tokio::test]
async fn a_halt_outlasts_its_member_and_holds_back_neither_shares_nor_switches() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let policy = fleet.stage("web", json!({"waves": [fleet.only(&["a"])]}), divided()).await;
    let template = fleet.release("web", 4, "web:1").await;
    fleet.run("1").await;
    fleet.then("a", "11").await;
    fleet.then("b", "11").await;

    fleet.release("web", 6, "web:2").await;
    fleet.run("21").await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 3, "b": 3})).await;
    let canary = fleet.delivered(WEB, &["a", "b"]).await.remove(0);
    let refusal = json!({"type": "Applied", "status": "False", "reason": "AppliedFailed", "message": "it is forbidden", "observedGeneration": canary["metadata"]["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z"});
    fleet
        .api
        .patch(
            &format!("{}/status", work_path(&canary)),
            json!({"status": {"conditions": [refusal]}}),
        )
        .await;
    fleet.told(&template, "RolloutFailed", "it is forbidden").await;

    let spec = json!({"placement": {"clusterAffinity": fleet.only(&["b"])}, "preserveResourcesOnDeletion": true});
    fleet.api.patch(&policy, json!({"spec": spec})).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"b": 6})).await;
    fleet.answer(WEB, "b", "Healthy").await;
    fleet.condition(WEB, "RolledOut", "Halted").await;
    let held = fleet.delivered(WEB, &["b"]).await.remove(0);
    assert_eq!(manifest(&held)["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");
    assert_eq!(held["spec"]["preserveResourcesOnDeletion"], true);

    // A mistake in the annotation lets nothing through, and without one everything goes.
    fleet.set_rollout(&policy, json!({"waves": [{"clusterName": "a"}]})).await;
    fleet.release("web", 6, "web:3").await;
    assert!(fleet.condition(WEB, "RolledOut", "InvalidRollout").await.contains("clusterName"));
    fleet.told(&policy, "InvalidAnnotation", "wave 1").await;
    assert_eq!(fleet.delivered(WEB, &["b"]).await[0]["spec"], held["spec"]);
    fleet.set_rollout(&policy, Value::Null).await;
    fleet
        .manifests_have(WEB, "/spec/template/spec/containers/0/image", json!({"b": "web:3"}))
        .await;
    fleet.answer(WEB, "b", "Healthy").await;
    let binding = fleet.api.get(&fleet.binding_path(WEB)).await;
    assert!(
        !json!([binding["status"], binding["metadata"]["annotations"]])
            .to_string()
            .contains("ollout")
    );
    assert!(!binding["status"].to_string().contains("RolledOut"));
}

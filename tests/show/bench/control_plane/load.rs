//! The policies and Deployments, and what must come of them.

use bothy_tests::Api;
use clap::{Args, value_parser};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::bench::member::objects::{self, NAMESPACE};

const CLIENTS: usize = 8;
const POLICIES: &str = "/apis/policy.karmada.io/v1alpha1";
/// The Deployments take these in turn.
const STRATEGIES: [&str; 4] = ["duplicated", "static", "duplicated", "dynamic"];
const DUPLICATED_REPLICAS: u32 = 2;

#[derive(Args, Clone, Copy)]
pub struct Size {
    /// How many members the load control-plane simulates.
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=500))]
    pub members: u32,
    /// How many Deployments it sends to each of them.
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000))]
    pub deployments: u32,
}

impl Size {
    pub fn works(self) -> u32 {
        self.members * self.deployments
    }

    /// A Deployment's replicas in all members together.
    pub fn total(self, deployment: u32) -> u32 {
        (0..self.members).map(|member| replicas(deployment, member)).sum()
    }
}

pub fn deployments() -> String {
    format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments")
}

/// Every second member has twice the weight and twice the room.
pub fn weight(member: u32) -> u32 {
    1 + member % 2
}

fn strategy(deployment: u32) -> &'static str {
    STRATEGIES[deployment as usize % STRATEGIES.len()]
}

/// Divisions come out even, since ties are broken by the template's UID, which differs between the sides.
pub fn replicas(deployment: u32, member: u32) -> u32 {
    if strategy(deployment) == "duplicated" { DUPLICATED_REPLICAS } else { weight(member) }
}

pub fn image(member: u32) -> String {
    format!("{}.example/web:1.28", if weight(member) == 2 { "mirror" } else { "registry" })
}

pub async fn create_policies(api: &Api) {
    let weighing =
        |weight: u32| json!({"labelSelector": {"matchLabels": {"weight": weight.to_string()}}});
    let divided = |preference| {
        json!({
            "replicaSchedulingType": "Divided",
            "replicaDivisionPreference": "Weighted",
            "weightPreference": preference,
        })
    };
    let weights = [1, 2].map(|weight| json!({"targetCluster": weighing(weight), "weight": weight}));
    let create = async |kind: &str, plural: &str, name: &str, spec: Value| {
        let version = POLICIES.trim_start_matches("/apis/");
        let policy =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        api.create(&format!("{POLICIES}/namespaces/{NAMESPACE}/{plural}"), policy).await;
    };
    for (name, scheduling) in [
        ("duplicated", json!({"replicaSchedulingType": "Duplicated"})),
        ("static", divided(json!({"staticWeightList": weights}))),
        ("dynamic", divided(json!({"dynamicWeight": "AvailableReplicas"}))),
    ] {
        let labels = json!({"matchLabels": {"strategy": name}});
        let spec = json!({
            "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": labels}],
            "placement": {"replicaScheduling": scheduling},
        });
        create("PropagationPolicy", "propagationpolicies", name, spec).await;
    }
    let mirror = json!({"component": "Registry", "operator": "replace", "value": "mirror.example"});
    let spec = json!({
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}],
        "overrideRules": [{"targetCluster": weighing(2), "overriders": {"imageOverrider": [mirror]}}],
    });
    create("OverridePolicy", "overridepolicies", "mirror", spec).await;
}

pub async fn create_deployments(api: &Api, size: Size) {
    let create = async |number: u32| {
        let mut deployment = objects::deployment(number as usize);
        let strategy = strategy(number);
        deployment["metadata"]["labels"] = json!({"strategy": strategy});
        deployment["spec"]["replicas"] =
            if strategy == "duplicated" { DUPLICATED_REPLICAS } else { size.total(number) }.into();
        api.create(&deployments(), deployment).await;
    };
    futures::stream::iter(0..size.deployments).for_each_concurrent(CLIENTS, create).await;
}

/// Whether every Deployment's status has all the replicas that the members report.
pub async fn summed(api: &Api, size: Size) -> anyhow::Result<()> {
    let list = api.try_get(&deployments()).await?;
    for deployment in list["items"].as_array().unwrap() {
        let (metadata, status) = (&deployment["metadata"], &deployment["status"]);
        let name = metadata["name"].as_str().unwrap();
        let total = size.total(name.trim_start_matches("web-").parse()?);
        let sums = ["replicas", "readyReplicas", "updatedReplicas", "availableReplicas"];
        anyhow::ensure!(
            sums.iter().all(|sum| status[sum] == total)
                && status["observedGeneration"] == metadata["generation"],
            "{name} has {status}"
        );
    }
    Ok(())
}

//! What `init` wants in the cluster. The files of `deploy/` are part of the program.

use anyhow::Result;
use serde_json::{Value, json};

use super::record::Record;
use crate::objects::{
    Id, documents,
    workload::{APP, MANAGER, Workload},
};

macro_rules! embed {
    ($($path:literal,)*) => { &[$(include_str!(concat!("../../../deploy/", $path, ".yaml")),)*] };
}

const CRDS: &[&str] = embed![
    "crds/clusteroverridepolicies.policy.karmada.io",
    "crds/clusterpropagationpolicies.policy.karmada.io",
    "crds/clusterresourcebindings.work.karmada.io",
    "crds/clusters.cluster.karmada.io",
    "crds/clustertaintpolicies.policy.karmada.io",
    "crds/federatedresourcequotas.policy.karmada.io",
    "crds/multiclusteringresses.networking.karmada.io",
    "crds/nodebuckets.apps.openyurt.io",
    "crds/nodepools.apps.openyurt.io",
    "crds/overridepolicies.policy.karmada.io",
    "crds/poolservices.network.openyurt.io",
    "crds/propagationpolicies.policy.karmada.io",
    "crds/resourcebindings.work.karmada.io",
    "crds/resourceinterpretercustomizations.config.karmada.io",
    "crds/resourceinterpreterwebhookconfigurations.config.karmada.io",
    "crds/serviceexports.multicluster.x-k8s.io",
    "crds/serviceimports.multicluster.x-k8s.io",
    "crds/works.work.karmada.io",
    "crds/yurtappdaemons.apps.openyurt.io",
    "crds/yurtappsets.apps.openyurt.io",
    "crds/yurtstaticsets.apps.openyurt.io",
];
/// These are where agents expect them, wherever the manager is.
const FIXED: &[&str] = embed!["rbac/bootstrap", "rbac/node", "rbac/pools",];
const ACCOUNT: &str = include_str!("../../../deploy/rbac/manager.yaml");
/// These two are of no use under Karmada, where the manager leaves members alone.
const TEMPLATES: &str = include_str!("../../../deploy/rbac/templates.yaml");
const CONFINEMENT: &str = include_str!("../../../deploy/rbac/confinement.yaml");
const SERVICE: &str = include_str!("../../../deploy/webhook-service.yaml");

pub const CRD: &str = "CustomResourceDefinition";
/// The manager's ClusterRoleBinding.
pub const BINDING: &str = "bothy:manager";
pub const DEFAULT_NAMESPACE: &str = "kube-system";

/// In the order in which they are made.
pub fn wanted(settings: &Record, is_karmada: bool) -> Result<Vec<Value>> {
    let namespace = settings.namespace.as_str();
    let mut all = vec![Id::new("v1", "Namespace", "", namespace).object()];
    for file in CRDS.iter().chain(FIXED) {
        all.extend(documents(file)?);
    }
    let mut own = documents(ACCOUNT)?;
    if !is_karmada {
        all.extend(documents(CONFINEMENT)?);
        if settings.template_rights != Some(false) {
            own.extend(documents(TEMPLATES)?);
        }
    }
    let image = settings.image.as_deref().filter(|_| !settings.external_manager);
    if image.is_some() {
        own.extend(documents(SERVICE)?);
    }
    for mut object in own {
        rehome(&mut object, namespace);
        if object["kind"] == "Service" {
            object["metadata"]["labels"][APP] = MANAGER.into();
        }
        merge(&mut all, object);
    }
    all.extend(image.map(|image| deployment(settings, image)));
    Ok(all)
}

fn rehome(value: &mut Value, namespace: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rehome(item, namespace)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name == "namespace" && field == DEFAULT_NAMESPACE {
                    true => *field = namespace.into(),
                    false => rehome(field, namespace),
                }
            }
        }
        _ => {}
    }
}

/// In a namespace such as `default`, the Role for the manager's Lease meets another of its name.
fn merge(all: &mut Vec<Value>, object: Value) {
    match all.iter_mut().find(|other| Id::of(other) == Id::of(&object)) {
        Some(twin) => {
            if let (Some(Value::Array(rules)), Some(more)) =
                (twin.get_mut("rules"), object["rules"].as_array())
            {
                rules.extend_from_slice(more);
            }
        }
        None => all.push(object),
    }
}

fn deployment(settings: &Record, image: &str) -> Value {
    let mut args = vec![format!("--working-namespace={}", settings.namespace)];
    args.extend_from_slice(&settings.manager_args);
    let workload = Workload {
        name: MANAGER,
        namespace: &settings.namespace,
        image,
        args: &args,
        replicas: settings.replicas.unwrap_or(2),
        pull_secrets: &settings.image_pull_secrets,
        ports: &[("metrics", 10271), ("probes", 10272), ("webhooks", 10273)],
        readiness: "/readyz",
        requests: ("50m", "64Mi"),
    };
    let mut deployment = workload.deployment();
    let pod = &mut deployment["spec"]["template"]["spec"];
    // The manager is needed most when the edge is cut off.
    let central = json!({"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"});
    pod["tolerations"] = json!([central]);
    pod["tolerations"][0]["effect"] = "NoSchedule".into();
    pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"weight": 100, "preference": {"matchExpressions": [central]}}]);
    pod["topologySpreadConstraints"] = json!([{
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {APP: MANAGER}},
    }]);
    deployment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_generated_crd_is_embedded() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/crds"));
        let texts =
            files.unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        let texts = Vec::from_iter(texts);
        assert!(
            texts.len() == CRDS.len() && texts.iter().all(|text| CRDS.contains(&text.as_str()))
        );
    }

    #[test]
    fn in_the_namespace_default_the_manager_keeps_the_rights_of_both_roles() {
        let all =
            wanted(&Record { namespace: "default".into(), ..Record::default() }, false).unwrap();
        let role = Id::new(crate::objects::RBAC, "Role", "default", BINDING);
        let roles = Vec::from_iter(all.iter().filter(|one| Id::of(one) == role));
        let rules = roles[0]["rules"].to_string();
        assert!(roles.len() == 1 && rules.contains("leases") && rules.contains("services"));
    }
}

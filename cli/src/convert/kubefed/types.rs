//! Which kind a Federated kind stands for.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::spec::{self, Scope, Switch, TypeConfig};
use crate::{
    convert::notes::About,
    objects::{items, name, text},
    workloads::kinds::{Kind, group},
};

pub const GROUP: &str = "types.kubefed.io";
/// KubeFed's chart enables these.
const DEFAULT_KINDS: &str = "ClusterRole ConfigMap Deployment Ingress Job Namespace ReplicaSet \
    Secret Service ServiceAccount";
const BUILT_IN: [(&str, &str); 13] = [
    (
        "v1",
        "ConfigMap Endpoints LimitRange Namespace PersistentVolume PersistentVolumeClaim Pod \
        PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("batch/v1", "CronJob Job"),
    ("networking.k8s.io/v1", "Ingress IngressClass NetworkPolicy"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("policy/v1", "PodDisruptionBudget"),
    ("storage.k8s.io/v1", "CSIDriver StorageClass"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    ),
];

#[derive(Clone)]
pub struct Target {
    pub api_version: String,
    pub kind: String,
    pub is_namespaced: bool,
    pub is_enabled: bool,
}

impl Target {
    fn of(kind: Kind) -> Self {
        let Kind { api_version, kind, is_namespaced, .. } = kind;
        Self { api_version, kind, is_namespaced, is_enabled: true }
    }

    pub fn is_namespace(&self) -> bool {
        self.kind == "Namespace" && self.api_version == "v1"
    }
}

/// The version at which Kubernetes serves one of its own kinds today.
pub fn current_version(kind: &str) -> Option<&'static str> {
    let has_it = |(_, kinds): &(&str, &str)| kinds.split(' ').any(|known| known == kind);
    BUILT_IN.into_iter().find(has_it).map(|(version, _)| version)
}

#[derive(Default)]
pub struct Types {
    /// Each with the group and kind of its Federated type.
    configured: Vec<([String; 2], Target)>,
    defined: Vec<Kind>,
}

impl Types {
    /// Adds a FederatedTypeConfig.
    pub fn configure(&mut self, object: &Value) -> Result<()> {
        let TypeConfig { federated_type, target_type, propagation } = spec::read(object)?;
        let spec::Resource { group, version, kind, scope } = target_type;
        ensure!(!version.is_empty() && !kind.is_empty(), "spec.targetType needs version and kind");
        // The config is named PLURAL.GROUP, from which KubeFed fills in the group.
        let named = name(object).split_once('.').map(|(_, group)| group.to_owned());
        let api_version = match group.filter(|group| !group.is_empty()).or(named) {
            Some(group) => format!("{group}/{version}"),
            None => version,
        };
        let key = [federated_type.group.unwrap_or_else(|| GROUP.into()), federated_type.kind];
        let is_new = self.configured.iter().all(|(known, _)| *known != key);
        ensure!(is_new, "spec.federatedType: another FederatedTypeConfig is for {} too", key[1]);
        let is_enabled = propagation != Some(Switch::Disabled);
        let is_namespaced = scope == Scope::Namespaced;
        self.configured.push((key, Target { api_version, kind, is_namespaced, is_enabled }));
        Ok(())
    }

    /// Adds the kind of a CustomResourceDefinition, at the version that it stores.
    pub fn define(&mut self, definition: &Value) {
        let versions = items(&definition["spec"]["versions"]);
        let stored = versions.iter().find(|version| version["storage"] == true);
        let suffix = format!("/{}", stored.map_or("", |version| text(&version["name"])));
        let mut served = Kind::defined_by(definition);
        self.defined.extend(served.find(|kind| kind.api_version.ends_with(&suffix)));
    }

    fn configured(&self, object: &Value) -> Option<&Target> {
        let key = [group(text(&object["apiVersion"])), text(&object["kind"])];
        self.configured.iter().find(|(known, _)| *known == key).map(|(_, target)| target)
    }

    /// A Federated type can be in any group.
    pub fn is_federated(&self, object: &Value) -> bool {
        let has = |field| object["spec"].get(field).is_some();
        group(text(&object["apiVersion"])) == GROUP
            || self.configured(object).is_some()
            || text(&object["kind"]).starts_with("Federated")
                && (has("template") || has("placement"))
    }

    pub fn target(&self, object: &Value, notes: &mut About) -> Option<Target> {
        if let Some(target) = self.configured(object) {
            return Some(target.clone());
        }
        let kind = text(&object["kind"]).strip_prefix("Federated").filter(|it| !it.is_empty())?;
        let is_usual = group(text(&object["apiVersion"])) == GROUP;
        let built_in = current_version(kind).filter(|_| is_usual);
        let own = object["spec"]["template"]["apiVersion"].as_str().filter(|it| !it.is_empty());
        let is_it = |it: &&Kind| it.kind == kind && own.is_none_or(|own| it.has(own, kind));
        let defined = Vec::from_iter(self.defined.iter().filter(is_it));
        let is_default = DEFAULT_KINDS.split(' ').any(|known| known == kind);
        let target = match (built_in, &defined[..], own) {
            (Some(version), ..) if is_default => {
                return Some(Target::of(Kind::guess(version, kind)));
            }
            (None, [only], _) => Target::of((*only).clone()),
            (_, _, Some(version)) if current_version(kind).is_none() => Target {
                is_namespaced: !text(&object["metadata"]["namespace"]).is_empty(),
                ..Target::of(Kind::guess(version, kind))
            },
            (_, _, Some(version)) | (Some(version), ..) => Target::of(Kind::guess(version, kind)),
            _ => return None,
        };
        let scope = if target.is_namespaced { "namespaced" } else { "cluster-wide" };
        let version = &target.api_version;
        notes.say(
            "kind",
            format_args!(
                "its FederatedTypeConfig is not in the input, so it is taken for a {scope} {kind} \
                 of {version}, with propagation enabled"
            ),
        );
        Some(target)
    }
}

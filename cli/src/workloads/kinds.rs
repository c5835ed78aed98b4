//! What a kind is called, and where its objects are: from discovery, from CRDs in files, or guessed.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bothy_daemon::escape;
use bothy_policy::names::api_root;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{
    connect::{Api, unless},
    objects::{items, name, text},
};

/// For when there is no server to ask.
const CLUSTER_WIDE: &str = "APIService CSIDriver CSINode CertificateSigningRequest Cluster \
    ClusterOverridePolicy ClusterPropagationPolicy ClusterResourceBinding ClusterRole \
    ClusterRoleBinding CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass \
    MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace \
    Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice \
    ResourceInterpreterCustomization ResourceInterpreterWebhookConfiguration RuntimeClass \
    ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
    ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";
const SHORT_NAMES: &str = "cj:CronJob cm:ConfigMap crd:CustomResourceDefinition \
    deploy:Deployment ds:DaemonSet hpa:HorizontalPodAutoscaler ing:Ingress netpol:NetworkPolicy \
    ns:Namespace pdb:PodDisruptionBudget po:Pod pv:PersistentVolume pvc:PersistentVolumeClaim \
    rs:ReplicaSet sa:ServiceAccount sts:StatefulSet svc:Service";

/// A kind, at one version.
#[derive(Clone, Debug)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    short_names: Vec<String>,
}

/// The API group, which is empty for the core group.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_definition(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        && group(text(&object["apiVersion"])) == "apiextensions.k8s.io"
}

impl Kind {
    pub fn guess(api_version: &str, kind: &str) -> Self {
        let group = group(api_version);
        let is_known =
            !group.contains('.') || group.ends_with(".k8s.io") || group.ends_with(".karmada.io");
        let short = SHORT_NAMES.split(' ').filter_map(|pair| pair.split_once(':'));
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural,
            is_namespaced: !(is_known && CLUSTER_WIDE.split(' ').any(|known| known == kind)),
            short_names: short.filter(|pair| pair.1 == kind).map(|pair| pair.0.into()).collect(),
        }
    }

    /// The versions that a CustomResourceDefinition serves.
    pub fn defined_by(definition: &Value) -> impl Iterator<Item = Self> {
        let spec = &definition["spec"];
        let served = items(&spec["versions"]).iter().filter(|version| version["served"] == true);
        served.map(move |version| {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            Self::read(&api_version, &spec["names"], "plural", spec["scope"] != "Cluster")
        })
    }

    fn read(api_version: &str, names: &Value, plural: &str, is_namespaced: bool) -> Self {
        Self {
            api_version: api_version.into(),
            kind: text(&names["kind"]).into(),
            plural: text(&names[plural]).into(),
            is_namespaced,
            short_names: items(&names["shortNames"]).iter().map(|it| text(it).into()).collect(),
        }
    }

    /// Whether `word` is one of its names, alone or before `.GROUP` or `.VERSION.GROUP`.
    pub fn answers_to(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        let (name, rest) = word.split_once('.').unwrap_or((&word, ""));
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        let mut names = [&self.kind, &self.plural].into_iter().chain(&self.short_names);
        names.any(|own| own.eq_ignore_ascii_case(name))
            && (rest.is_empty() || rest == group || rest == format!("{version}.{group}"))
    }

    /// Whether an object of this API version and kind is one of these, in whichever version.
    pub fn has(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && group(&self.api_version) == group(api_version)
    }

    /// With no namespace, that of all namespaces.
    pub fn collection(&self, namespace: &str) -> String {
        let (root, plural) = (api_root(&self.api_version), escape(&self.plural));
        match self.is_namespaced && !namespace.is_empty() {
            true => format!("{root}/namespaces/{}/{plural}", escape(namespace)),
            false => format!("{root}/{plural}"),
        }
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }

    pub fn path_of(&self, object: &Value) -> String {
        self.path(text(&object["metadata"]["namespace"]), name(object))
    }

    /// The items of a list say neither their version nor their kind.
    pub fn label(&self, mut item: Value) -> Value {
        bothy_interpreter::set_field(&mut item, &["apiVersion"], self.api_version.as_str().into());
        bothy_interpreter::set_field(&mut item, &["kind"], self.kind.as_str().into());
        item
    }
}

/// A server's kinds, asked for as they are needed.
pub struct Discovery<'a> {
    api: &'a Api,
    known: BTreeMap<String, Vec<Kind>>,
}

impl<'a> Discovery<'a> {
    pub fn new(api: &'a Api) -> Self {
        Self { api, known: BTreeMap::new() }
    }

    pub async fn exactly(&mut self, api_version: &str, kind: &str) -> Result<Option<Kind>> {
        Ok(self.of(api_version).await?.iter().find(|it| it.kind == kind).cloned())
    }

    /// The first that answers to `word`, in the server's order of groups and versions.
    pub async fn named(&mut self, word: &str) -> Result<Option<Kind>> {
        let groups = self.api.get("/apis").await?.unwrap_or_default();
        let versions = items(&groups["groups"]).iter().flat_map(|group| items(&group["versions"]));
        for version in ["v1"].into_iter().chain(versions.map(|it| text(&it["groupVersion"]))) {
            // An aggregated API that is down must not hide the others.
            let kinds = unless(&[503], self.of(version).await)?.unwrap_or_default();
            if let Some(found) = kinds.iter().find(|it| it.answers_to(word)) {
                return Ok(Some(found.clone()));
            }
        }
        Ok(None)
    }

    async fn of(&mut self, api_version: &str) -> Result<&[Kind]> {
        if !self.known.contains_key(api_version) {
            let list = self.api.get(&api_root(api_version)).await;
            let list = list.with_context(|| format!("cannot list the kinds of {api_version}"))?;
            let all = list.iter().flat_map(|list| items(&list["resources"]));
            let kinds = all.filter(|it| !text(&it["name"]).contains('/'));
            let kinds =
                kinds.map(|it| Kind::read(api_version, it, "name", it["namespaced"] == true));
            self.known.insert(api_version.into(), kinds.collect());
        }
        Ok(self.known.get(api_version).map_or(&[], Vec::as_slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_answers_to_kubectls_names_for_it() {
        let kind = Kind::guess("apps/v1", "Deployment");
        for word in ["deploy", "Deployment", "deployments", "deployments.apps", "deploy.v1.apps"] {
            assert!(kind.answers_to(word), "{word}");
        }
        for word in ["", "dep", "deployments.batch", "deployments.v2.apps", "apps"] {
            assert!(!kind.answers_to(word), "{word}");
        }
    }

    #[test]
    fn names_stay_text_in_paths() {
        let role = Kind::guess("rbac.authorization.k8s.io/v1", "ClusterRole");
        assert_eq!(role.path("x", "a?b"), "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Fb");
        let other = Kind::guess("example.com/v1/../x", "Cluster");
        assert_eq!(
            other.collection("a/b"),
            "/apis/example.com/v1%2F..%2Fx/namespaces/a%2Fb/clusters"
        );
    }
}

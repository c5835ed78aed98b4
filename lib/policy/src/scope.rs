//! What is never a template, and which Namespaces go everywhere.

use bothy_api::cluster::LEASE_NAMESPACE;
use bothy_interpreter::{items, text};
use regex_lite::Regex;
use serde_json::Value;

use crate::{
    names::{SKIP_AUTO_PROPAGATION, member_of},
    select::Subject,
};

/// The default of `--skipped-propagating-namespaces`.
pub const SKIPPED_NAMESPACES: &str = "kube-.*";
const OWN_GROUPS: [&str; 8] =
    ["cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps"];

/// What may be sent to members.
#[derive(Clone, Debug)]
pub struct Scope {
    namespaces: Vec<Regex>,
    /// Groups, each with a version and a kind that may be empty.
    apis: Vec<[String; 3]>,
}

/// A value of a flag that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Scope {
    /// Leaves out the namespaces that these comma-separated regular expressions match whole.
    pub fn without_namespaces(patterns: &str) -> Result<Self, Invalid> {
        let compile = |pattern: &str| {
            let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
            whole.map_err(|error| Invalid(format!("{pattern:?} is no regular expression: {error}")))
        };
        let patterns = patterns.split(',').map(str::trim).filter(|pattern| !pattern.is_empty());
        Ok(Self { namespaces: patterns.map(compile).collect::<Result<_, _>>()?, apis: Vec::new() })
    }

    /// Also leaves out `GROUP`, `GROUP/VERSION` or `GROUP/VERSION/KIND,KIND`, parted by semicolons.
    /// The core group is written `v1` or `v1/KIND,KIND`.
    pub fn without_apis(mut self, apis: &str) -> Result<Self, Invalid> {
        for api in apis.split(';').map(str::trim).filter(|api| !api.is_empty()) {
            let bad = || {
                Invalid(format!("{api:?} is not GROUP, GROUP/VERSION or GROUP/VERSION/KIND,..."))
            };
            let mut prefix = None;
            for item in api.split(',').map(str::trim) {
                let named = match (&Vec::from_iter(item.split('/'))[..], prefix) {
                    (parts, _) if parts.contains(&"") => return Err(bad()),
                    (&[kind], Some((group, version))) => [group, version, kind],
                    (["v1"], _) => ["", "v1", ""],
                    (&["v1", kind], _) => ["", "v1", kind],
                    (&[group], _) if item == api => [group, "", ""],
                    (&[group, version], _) if item == api => [group, version, ""],
                    (&[group, version, kind], _) => [group, version, kind],
                    _ => return Err(bad()),
                };
                prefix = Some((named[0], named[1]));
                self.apis.push(named.map(String::from));
            }
        }
        Ok(self)
    }

    /// Why no object of this kind is a template, if none is.
    pub fn bars_kind(&self, api_version: &str, kind: &str) -> Option<&'static str> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_skipped = |[g, v, k]: &[String; 3]| {
            g == group && (v.is_empty() || v == version) && (k.is_empty() || k == kind)
        };
        match (group, kind) {
            ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", _) => {
                Some("Events and Leases are never propagated")
            }
            _ if group.strip_suffix(".karmada.io").is_some_and(|own| OWN_GROUPS.contains(&own)) => {
                Some("the control plane's own kinds are never propagated")
            }
            _ => self.apis.iter().any(is_skipped).then_some("--skipped-propagating-apis names it"),
        }
    }

    /// Why neither this namespace nor anything in it is a template, if so.
    pub fn bars_namespace(&self, name: &str) -> Option<&'static str> {
        if ["karmada-system", LEASE_NAMESPACE].contains(&name) || member_of(name).is_some() {
            return Some("the control plane's own namespaces are never propagated");
        }
        let is_skipped = !name.is_empty() && self.namespaces.iter().any(|it| it.is_match(name));
        is_skipped.then_some("--skipped-propagating-namespaces matches its namespace")
    }

    /// Why this object is no template, if it is none.
    pub fn bars(&self, subject: &Subject) -> Option<&'static str> {
        let namespace = if is_namespace(subject) { &subject.name } else { &subject.namespace };
        self.bars_kind(&subject.api_version, &subject.kind)
            .or_else(|| self.bars_namespace(namespace))
    }

    /// Whether this is a Namespace that goes to every member, with no policy.
    pub fn goes_everywhere(&self, subject: &Subject) -> bool {
        let is_set =
            |key| subject.labels.get(key).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        is_namespace(subject)
            && subject.name != "default"
            && self.bars(subject).is_none()
            && !is_set(SKIP_AUTO_PROPAGATION)
            && !is_set("karmada.io/system")
    }
}

fn is_namespace(subject: &Subject) -> bool {
    subject.kind == "Namespace" && subject.api_version == "v1"
}

/// Whether Kubernetes itself made this object, as it will in each member. Only a selector with its
/// name takes such a one.
pub fn is_generated(object: &Value) -> bool {
    let metadata = &object["metadata"];
    let by_workload = items(&metadata["ownerReferences"]).iter().any(|owner| {
        owner["controller"] == true && matches!(text(&owner["apiVersion"]), "apps/v1" | "batch/v1")
    });
    let manager = |key: &str| text(&metadata["labels"][key]);
    match (text(&object["apiVersion"]), text(&object["kind"]), text(&metadata["name"])) {
        ("v1", "ConfigMap", "kube-root-ca.crt") | ("v1", "ServiceAccount", "default") => true,
        ("v1", "Service" | "Endpoints", "kubernetes")
        | ("discovery.k8s.io/v1", "EndpointSlice", "kubernetes") => {
            metadata["namespace"] == "default"
        }
        ("v1", "Endpoints", _) => {
            manager("endpoints.kubernetes.io/managed-by") == "endpoint-controller"
        }
        ("discovery.k8s.io/v1", "EndpointSlice", _) => {
            manager("endpointslice.kubernetes.io/managed-by").ends_with("-controller.k8s.io")
        }
        ("v1", "Pod" | "PersistentVolumeClaim", _)
        | ("apps/v1", "ReplicaSet" | "ControllerRevision", _)
        | ("batch/v1", "Job", _) => by_workload,
        _ => manager("kubernetes.io/bootstrapping") == "rbac-defaults",
    }
}

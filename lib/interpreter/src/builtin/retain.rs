//! The fields that the member decides, whatever the manifest says.

use bothy_api::names::label::RETAIN_REPLICAS;
use serde_json::Value;

use crate::object::{get, group_kind, set};

/// A field, by the names that lead to it.
type Field = &'static [&'static str];

#[derive(Clone, Copy)]
enum Rule {
    /// The live value, if there is one.
    Live(Field),
    /// The manifest's items, and the live ones of other names.
    Union(Field),
    /// For each container in this list, its live volume mounts.
    Mounts(Field),
}

/// Never drift, on any kind. Apply leaves them alone unless the manifest sets them.
const ALWAYS: [Field; 3] = [
    &["metadata", "finalizers"],
    &["metadata", "ownerReferences"],
    &["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
];

/// The retained fields of one object.
pub struct Retention {
    of_kind: &'static [Rule],
    by_label: Option<Rule>,
}

impl Retention {
    /// The built-in rules for this manifest.
    pub fn of(desired: &Value) -> Self {
        use Rule::{Live, Mounts, Union};
        let retains_replicas = desired["metadata"]["labels"][RETAIN_REPLICAS] == "true";
        let of_kind: &[Rule] = match group_kind(desired) {
            ("batch", "Job") => {
                &[Live(&["spec", "selector"]), Live(&["spec", "template", "metadata", "labels"])]
            }
            ("", "Service") => {
                &[Live(&["spec", "clusterIP"]), Live(&["spec", "healthCheckNodePort"])]
            }
            ("", "Pod") => &[
                Live(&["spec", "nodeName"]),
                Live(&["spec", "serviceAccountName"]),
                Live(&["spec", "volumes"]),
                Mounts(&["spec", "containers"]),
                Mounts(&["spec", "initContainers"]),
            ],
            ("", "ServiceAccount") => &[Union(&["secrets"]), Union(&["imagePullSecrets"])],
            ("", "Secret") if desired["type"] == "kubernetes.io/service-account-token" => {
                &[Live(&["data"])]
            }
            ("", "PersistentVolumeClaim") => &[Live(&["spec", "volumeName"])],
            ("", "PersistentVolume") => &[Live(&["spec", "claimRef"])],
            ("rbac.authorization.k8s.io", "ClusterRole")
                if desired["aggregationRule"].is_object() =>
            {
                &[Live(&["rules"])]
            }
            _ => &[],
        };
        Self { of_kind, by_label: retains_replicas.then_some(Live(&["spec", "replicas"])) }
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.of_kind.iter().chain(&self.by_label)
    }

    /// Copies the retained values into `desired`.
    pub fn carry_over(&self, live: &Value, desired: &mut Value) {
        for rule in self.rules() {
            let (Rule::Live(field) | Rule::Union(field) | Rule::Mounts(field)) = *rule;
            let theirs = get(live, field);
            if theirs.is_null() || theirs == "" {
                continue;
            }
            let mut ours = get(desired, field).as_array().cloned().unwrap_or_default();
            let items = theirs.as_array().into_iter().flatten();
            let value = match rule {
                Rule::Live(_) => theirs.clone(),
                Rule::Union(_) => {
                    for item in items {
                        if ours.iter().all(|other| other["name"] != item["name"]) {
                            ours.push(item.clone());
                        }
                    }
                    ours.into()
                }
                Rule::Mounts(_) if ours.is_empty() => continue,
                Rule::Mounts(_) => {
                    for item in items.filter(|item| item["volumeMounts"].is_array()) {
                        if let Some(ours) = ours.iter_mut().find(|c| c["name"] == item["name"]) {
                            set(ours, &["volumeMounts"], item["volumeMounts"].clone());
                        }
                    }
                    ours.into()
                }
            };
            set(desired, field, value);
        }
    }

    /// Whether a path of `managedFields` lies in a retained field.
    pub fn covers(&self, path: &[String]) -> bool {
        let within = |field: Field| {
            let mut steps = path.iter().map(|step| step.strip_prefix("f:"));
            field.iter().all(|name| steps.next() == Some(Some(name)))
        };
        ALWAYS.into_iter().any(within)
            || self.rules().any(|rule| match *rule {
                Rule::Live(field) | Rule::Union(field) => within(field),
                Rule::Mounts(field) => {
                    within(field)
                        && path.get(field.len() + 1).is_some_and(|s| s == "f:volumeMounts")
                }
            })
    }
}

/// Copies what a whole-object write would otherwise wipe from any kind.
pub fn carry_over_common(live: &Value, desired: &mut Value) {
    for field in ALWAYS.into_iter().filter(|field| !get(live, field).is_null()) {
        set(desired, field, get(live, field).clone());
    }
}

//! The Job that pulls, and what is kept of it and of its pod.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::decision::Progress;
use crate::{
    cache::{
        Cached, Pod, Source,
        daemon_pod::{Container, Status},
    },
    events::fingerprint,
};

/// A label on the Job and its pod: the revision.
const REVISION: &str = "bothy.dev/pre-pull-revision";
/// An annotation on both: the name of the DaemonSet's pod.
const SERVES: &str = "bothy.dev/pre-pull-for";
/// A Job's name becomes a label's value.
const MAX_NAME: usize = 63;
/// kubelet gets as far as these only with the image.
const PAST_THE_PULL: [&str; 3] =
    ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

pub fn path(namespace: &str) -> String {
    format!("/apis/batch/v1/namespaces/{namespace}/jobs")
}

/// It has no deadline, as a pull may take hours. Of the `template` it takes what a pull needs, and
/// what lets it start where that would.
pub fn new(pod: &Pod, hash: &str, template: &Value) -> Value {
    let spec = &template["spec"];
    let identity = |of: &Value| {
        let context = &of["securityContext"];
        let fields = ["runAsNonRoot", "runAsUser", "seccompProfile"].into_iter();
        Value::from_iter(fields.map(|field| (field, context[field].clone())))
    };
    let lists = [&spec["initContainers"], &spec["containers"]].into_iter();
    let containers = lists.filter_map(Value::as_array).flatten().map(|container| {
        let mut context = identity(container);
        context["allowPrivilegeEscalation"] = false.into();
        context["capabilities"] = json!({"drop": ["ALL"]});
        json!({
            "name": container["name"],
            "image": container["image"],
            "imagePullPolicy": container["imagePullPolicy"],
            "command": ["true"],
            "securityContext": context,
        })
    });
    let mut puller = json!({
        "nodeName": pod.node,
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "tolerations": [{"operator": "Exists"}],
        "securityContext": identity(spec),
        "containers": Vec::from_iter(containers),
    });
    for field in ["imagePullSecrets", "serviceAccountName", "hostNetwork", "runtimeClassName"] {
        puller[field] = spec[field].clone();
    }
    let marks = json!({"labels": {REVISION: hash}, "annotations": {SERVES: pod.name}});
    let mut metadata = marks.clone();
    metadata["name"] = name(&pod.name, hash).into();
    metadata["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}]);
    let template = json!({"metadata": marks, "spec": puller});
    json!({"metadata": metadata, "spec": {"backoffLimit": 0, "template": template}})
}

/// The pod that Kubernetes would make for such a Job.
pub fn puller(job: &Value) -> Value {
    let mut pod = job["spec"]["template"].clone();
    pod["metadata"]["name"] = job["metadata"]["name"].clone();
    pod
}

pub fn name(pod: &str, hash: &str) -> String {
    let whole = format!("image-pre-pull-{pod}-{hash}");
    if whole.len() <= MAX_NAME {
        return whole;
    }
    let end = format!("-{:016x}", fingerprint(&json!(whole)));
    let start = &whole[..whole.floor_char_boundary(MAX_NAME - end.len())];
    format!("{}{end}", start.trim_end_matches('.'))
}

/// Its group is `serves`.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Job {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The key of the DaemonSet's pod.
    pub serves: String,
    /// That pod's UID.
    pub owner: String,
    pub hash: String,
    pub progress: Progress,
}

/// A Job's pod. Its group is the Job's UID.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Puller {
    pub serves: String,
    job: String,
    pub progress: Progress,
}

impl Job {
    pub fn pods_path(&self) -> String {
        let Self { namespace, uid, .. } = self;
        format!("/api/v1/namespaces/{namespace}/pods?labelSelector=controller-uid%3D{uid}")
    }
}

impl Cached for Job {
    const SOURCE: Source =
        Source::BuiltIn("/apis/batch/v1/jobs?labelSelector=bothy.dev%2Fpre-pull-revision");

    fn group(&self) -> Option<&str> {
        Some(&self.serves)
    }
}

impl Cached for Puller {
    const SOURCE: Source =
        Source::BuiltIn("/api/v1/pods?labelSelector=bothy.dev%2Fpre-pull-revision");

    fn group(&self) -> Option<&str> {
        Some(&self.job)
    }
}

/// Either kind: their conditions are alike.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    uid: String,
}

impl Metadata {
    fn serves(&self) -> String {
        format!("{}/{}", self.namespace, self.annotations.get(SERVES).map_or("", |name| name))
    }

    fn owner(&self) -> String {
        self.owner_references.first().map(|owner| owner.uid.clone()).unwrap_or_default()
    }
}

impl From<Whole> for Job {
    fn from(Whole { mut metadata, status }: Whole) -> Self {
        let holds = |kind| status.conditions.iter().find(|one| one.kind == kind && one.holds());
        Self {
            progress: match (holds("Complete"), holds("Failed")) {
                (Some(_), _) => Progress::Pulled,
                (_, Some(failed)) => Progress::Failed(failed.message.clone()),
                _ => Progress::Underway,
            },
            serves: metadata.serves(),
            owner: metadata.owner(),
            hash: metadata.labels.remove(REVISION).unwrap_or_default(),
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
        }
    }
}

impl From<Whole> for Puller {
    fn from(Whole { metadata, status }: Whole) -> Self {
        let has_image = |one: &Container| {
            let waits_for = one.state.waiting.as_ref().map_or("", |state| &state.reason);
            !one.image_id.is_empty() || PAST_THE_PULL.contains(&waits_for)
        };
        let all = &status.container_statuses;
        let trouble = all.iter().filter(|one| !has_image(one)).find_map(Container::trouble);
        let progress = match trouble {
            _ if !all.is_empty() && all.iter().all(has_image) => Progress::Pulled,
            _ if status.phase == "Failed" && !status.message.is_empty() => {
                Progress::Failed(status.message.clone())
            }
            Some(cause) => Progress::Retrying(cause),
            None => Progress::Underway,
        };
        Self { serves: metadata.serves(), job: metadata.owner(), progress }
    }
}

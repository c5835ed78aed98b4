//! A control plane with the manager, and members that are only their Clusters.

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, Manager, ManagerBuilder, eventually, unique};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
pub const BINDINGS: &str = "/apis/work.karmada.io/v1alpha2";
pub const WORKS: &str = "/apis/work.karmada.io/v1alpha1";
const CONTROLLERS: &str = "--controllers=cluster,binding,namespace,clustertaintpolicy,\
    applicationFailover,gracefulEviction,\
    federatedResourceQuotaSync,federatedResourceQuotaStatus,federatedResourceQuotaEnforcement,\
    serviceImport,endpointSlice,multiClusterIngress";
const SERVED: [(&str, &[&str]); 6] = [
    ("v1", &["ConfigMap", "Namespace", "Pod", "Secret", "Service", "ServiceAccount"]),
    ("apps/v1", &["Deployment", "ReplicaSet", "StatefulSet"]),
    ("autoscaling/v1", &["HorizontalPodAutoscaler"]),
    ("batch/v1", &["Job"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
];

/// An audited API server with the CRDs and the manager's rights, and no controllers.
pub async fn control_plane() -> Cluster {
    let cluster = Cluster::builder().audit().start().await;
    cluster.deploy("crds").await;
    cluster.deploy("rbac/templates.yaml").await;
    cluster
}

/// The manager for members that renew no Lease.
pub async fn manager(cluster: &Cluster) -> ManagerBuilder {
    let flags = [
        CONTROLLERS,
        "--cluster-monitor-grace-period=24h",
        "--cluster-startup-grace-period=24h",
        "--rest-config-qps=0",
    ];
    flags.into_iter().fold(Manager::on(cluster).await, ManagerBuilder::arg)
}

/// The pair that most tests share.
pub async fn shared() -> &'static (Cluster, Manager) {
    static SHARED: OnceCell<(Cluster, Manager)> = OnceCell::const_new();
    let start = async {
        let cluster = control_plane().await;
        let manager = manager(&cluster).await.start().await;
        (cluster, manager)
    };
    SHARED.get_or_init(|| start).await
}

/// One test's namespace and members. The member `a` is the Cluster `NAMESPACE-a`, with the labels
/// `test=NAMESPACE` and `site=a`. Methods take and give the short names.
pub struct Fleet<'a> {
    pub cluster: &'a Cluster,
    pub api: Api,
    /// It does not go to the members by itself.
    pub namespace: String,
}

impl<'a> Fleet<'a> {
    /// On the shared control plane.
    pub async fn new(members: &[&str]) -> Fleet<'static> {
        Fleet::on(&shared().await.0, members).await
    }

    /// A manager must be running.
    pub async fn on(cluster: &'a Cluster, members: &[&str]) -> Self {
        let fleet = Self { cluster, api: cluster.admin().keep_alive(), namespace: unique("test") };
        let labels = json!({"namespace.karmada.io/skip-auto-propagation": "true"});
        let namespace = json!({"metadata": {"name": fleet.namespace, "labels": labels}});
        fleet.api.create("/api/v1/namespaces", namespace).await;
        for member in members {
            fleet.join(member).await;
        }
        fleet
    }

    /// The name of a member's Cluster.
    pub fn member(&self, short: &str) -> String {
        format!("{}-{short}", self.namespace)
    }

    pub fn member_path(&self, short: &str) -> String {
        format!("{CLUSTERS}/{}", self.member(short))
    }

    /// Adds a member that is Ready, serves the usual kinds, and has room for 100 pods and 100 CPUs.
    pub async fn join(&self, short: &str) {
        let (name, path) = (self.member(short), self.member_path(short));
        let metadata = json!({"name": name, "labels": {"test": self.namespace, "site": short}});
        let cluster = json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": {"syncMode": "Pull"}});
        self.api.create(CLUSTERS, cluster).await;
        let is_tainted = async || self.api.get(&path).await["spec"]["taints"][0].is_object();
        eventually("a member with no status to be tainted", is_tainted).await;
        let ready = json!({"type": "Ready", "status": "True", "reason": "ClusterReady", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({
            "conditions": [ready],
            "apiEnablements": SERVED.map(|(version, kinds)| enablement(version, kinds)),
            "resourceSummary": {"allocatable": {"cpu": "100", "memory": "100Gi", "pods": "100"}},
        });
        self.api.patch(&format!("{path}/status"), json!({"status": status})).await;
        eventually("the member to lose its taint", async || !is_tainted().await).await;
    }

    /// Has a member report one more kind.
    pub async fn serve(&self, short: &str, api_version: &str, kind: &str) {
        let path = format!("{}/status", self.member_path(short));
        let mut served = self.api.get(&path).await["status"]["apiEnablements"].take();
        served.as_array_mut().unwrap().push(enablement(api_version, &[kind]));
        self.api.patch(&path, json!({"status": {"apiEnablements": served}})).await;
    }

    /// An affinity for these members, or for all of this test's.
    pub fn only(&self, members: &[&str]) -> Value {
        let names = Vec::from_iter(members.iter().map(|short| self.member(short)));
        json!({"clusterNames": names, "labelSelector": {"matchLabels": {"test": self.namespace}}})
    }

    /// Where an object of this test's namespace is, or one of a kind that has none.
    pub fn path(&self, api_version: &str, kind: &str, name: &str) -> String {
        let root = if api_version == "v1" { "/api" } else { "/apis" };
        let plural =
            kind.to_lowercase().replace("policy", "policie").replace("ingress", "ingresse") + "s";
        match kind.starts_with("Cluster")
            || ["Namespace", "CustomResourceDefinition"].contains(&kind)
            || kind.starts_with("ResourceInterpreter")
        {
            true => format!("{root}/{api_version}/{plural}/{name}"),
            false => format!("{root}/{api_version}/namespaces/{}/{plural}/{name}", self.namespace),
        }
    }

    /// Creates or updates an object, and returns its path.
    pub async fn apply(&self, object: Value) -> String {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let path = self.path(
            &text(&object["apiVersion"]),
            &text(&object["kind"]),
            &text(&object["metadata"]["name"]),
        );
        self.api.apply(&path, object).await;
        path
    }

    /// The same for a policy of any of the four kinds.
    pub async fn policy(&self, kind: &str, name: &str, spec: Value) -> String {
        let metadata = json!({"name": name});
        self.apply(json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})).await
    }

    /// A PropagationPolicy `name` that sends a kind to these members, with `more` merged into its spec.
    pub async fn send(
        &self,
        name: &str,
        kind: (&str, &str),
        members: &[&str],
        more: Value,
    ) -> String {
        let mut spec = json!({
            "resourceSelectors": [{"apiVersion": kind.0, "kind": kind.1}],
            "placement": {"clusterAffinity": self.only(members)},
        });
        if more["placement"]["clusterAffinities"].is_array() {
            spec["placement"] = json!({});
        }
        merge(&mut spec, more);
        self.policy("PropagationPolicy", name, spec).await
    }

    pub fn binding_path(&self, name: &str) -> String {
        format!("{BINDINGS}/namespaces/{}/resourcebindings/{name}", self.namespace)
    }

    /// Waits until the object at `path` has `wanted` at `pointer`, and returns the object. Null is absence.
    pub async fn has(&self, path: &str, pointer: &str, wanted: Value) -> Value {
        eventually(&format!("{path} to have {wanted} at {pointer}"), async || -> Result<Value> {
            let object = self.api.try_get(path).await?;
            ensure!(*object.pointer(pointer).unwrap_or(&Value::Null) == wanted, "{object}");
            Ok(object)
        })
        .await
    }

    /// Waits until the manager has seen a new propagation policy, which it shows by labelling it.
    pub async fn seen(&self, policy: &str) {
        let is_labelled = async || self.api.get(policy).await["metadata"]["labels"].is_object();
        eventually(&format!("{policy} to get its ID"), is_labelled).await;
    }

    pub async fn gone(&self, path: &str) {
        eventually(&format!("{path} to go"), async || self.api.status(path).await == 404).await;
    }

    /// Waits until a binding has a condition with this reason, and returns its message.
    pub async fn condition(&self, binding: &str, type_: &str, reason: &str) -> String {
        eventually(
            &format!("{binding} to have {type_} for {reason}"),
            async || -> Result<String> {
                let status = &self.api.try_get(&self.binding_path(binding)).await?["status"];
                let mut all = status["conditions"].as_array().into_iter().flatten();
                let found = all.find(|it| it["type"] == type_ && it["reason"] == reason);
                Ok(found.ok_or_else(|| anyhow::anyhow!("{status}"))?["message"]
                    .as_str()
                    .unwrap()
                    .into())
            },
        )
        .await
    }

    /// The Works of a binding in this test's members that are not being deleted, by member.
    pub async fn works(&self, binding: &str) -> Vec<(String, Value)> {
        let (prefix, mut found) = (format!("karmada-es-{}-", self.namespace), Vec::new());
        let members =
            self.api.get(&format!("{CLUSTERS}?labelSelector=test%3D{}", self.namespace)).await;
        for member in members["items"].as_array().unwrap() {
            let namespace = format!("karmada-es-{}", member["metadata"]["name"].as_str().unwrap());
            let works = self.api.get(&format!("{WORKS}/namespaces/{namespace}/works")).await;
            for work in works["items"].as_array().unwrap() {
                let (metadata, marks) = (&work["metadata"], &work["metadata"]["annotations"]);
                let owner = metadata["ownerReferences"][0]["name"]
                    .as_str()
                    .map(|name| format!("{name}-namespace"));
                let is_its = marks["resourcebinding.karmada.io/name"] == binding
                    || marks["clusterresourcebinding.karmada.io/name"] == binding
                    || owner.as_deref() == Some(binding);
                if is_its && metadata["deletionTimestamp"].is_null() {
                    found.push((namespace.strip_prefix(&prefix).unwrap().into(), work.clone()));
                }
            }
        }
        found
    }

    /// Waits until just these members have a Work of the binding, and returns the Works in that order.
    pub async fn delivered(&self, binding: &str, members: &[&str]) -> Vec<Value> {
        eventually(&format!("{binding} to go to {members:?}"), async || -> Result<Vec<Value>> {
            let (found, works): (Vec<_>, Vec<_>) = self.works(binding).await.into_iter().unzip();
            ensure!(found == members, "{found:?}");
            Ok(works)
        })
        .await
    }

    /// Waits until just these members have a Work, whose manifests have these values at `pointer`.
    pub async fn manifests_have(&self, binding: &str, pointer: &str, wanted: Value) {
        eventually(&format!("{binding} to have {wanted} at {pointer}"), async || -> Result<()> {
            let value = |(member, work): (String, Value)| {
                (member, manifest(&work).pointer(pointer).cloned().unwrap_or_default())
            };
            let found = Value::Object(self.works(binding).await.into_iter().map(value).collect());
            ensure!(found == wanted, "{found}");
            Ok(())
        })
        .await;
    }

    /// Does as a member that has applied a Work, and has this status for its object.
    pub async fn report(&self, work: &Value, status: Value) {
        self.report_health(work, status, "Healthy").await;
    }

    pub async fn report_health(&self, work: &Value, status: Value, health: &str) {
        let path = work_path(work);
        let work = self.api.get(&path).await;
        let (object, generation) = (manifest(&work), &work["metadata"]["generation"]);
        let applied = json!({"type": "Applied", "status": "True", "reason": "AppliedSuccessful", "message": "", "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let identifier = json!({"ordinal": 0, "version": "v1", "kind": object["kind"], "resource": "", "name": object["metadata"]["name"]});
        let reported = json!({"identifier": identifier, "status": status, "health": health});
        let status = json!({"conditions": [applied], "manifestStatuses": [reported]});
        self.api.patch(&format!("{path}/status"), json!({"status": status})).await;
    }

    /// Has a member report on its Work of a binding, and waits until the binding shows that. By then
    /// the manager has acted on it.
    pub async fn answer(&self, binding: &str, short: &str, health: &str) {
        let works = self.works(binding).await;
        let (_, work) = works.iter().find(|(member, _)| member == short).unwrap();
        let mark = unique("report");
        self.report_health(work, json!({"mark": mark}), health).await;
        let shows =
            async || self.api.get(&self.binding_path(binding)).await.to_string().contains(&mark);
        eventually(&format!("{binding} to show the report of {short}"), shows).await;
    }

    /// Sets a member's condition Ready, and waits for the taint that follows it.
    pub async fn set_ready(&self, short: &str, status: &str) {
        let path = self.member_path(short);
        let ready = json!({"type": "Ready", "status": status, "reason": "Set", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        self.api.patch(&format!("{path}/status"), json!({"status": {"conditions": [ready]}})).await;
        let is_tainted =
            async || self.api.get(&path).await["spec"]["taints"].to_string().contains("NoSchedule");
        eventually("the taint to follow", async || is_tainted().await == (status != "True")).await;
    }

    /// Waits until a Work is deleted, and lets it go as a member does. Returns its last state.
    pub async fn clean_up(&self, work: &Value) -> Value {
        let path = work_path(work);
        let is_deleted =
            async || self.api.get(&path).await["metadata"]["deletionTimestamp"].is_string();
        eventually(&format!("{path} to be deleted"), is_deleted).await;
        self.api.patch(&path, json!({"metadata": {"finalizers": null}})).await
    }

    /// Waits for an Event about the object at `path` whose message contains `text`.
    pub async fn told(&self, path: &str, reason: &str, text: &str) {
        let uid = self.api.get(path).await["metadata"]["uid"].take();
        let events =
            format!("/api/v1/events?fieldSelector=involvedObject.uid%3D{}", uid.as_str().unwrap());
        eventually(&format!("{reason} on {path}, with {text:?}"), async || -> Result<()> {
            let all = self.api.try_get(&events).await?["items"].take();
            let said = Vec::from_iter(
                all.as_array()
                    .unwrap()
                    .iter()
                    .map(|it| (&it["reason"], it["message"].as_str().unwrap())),
            );
            ensure!(
                said.iter().any(|(why, message)| *why == reason && message.contains(text)),
                "{said:?}"
            );
            Ok(())
        })
        .await;
    }
}

fn enablement(version: &str, kinds: &[&str]) -> Value {
    let resources =
        kinds.iter().map(|kind| json!({"name": kind.to_lowercase() + "s", "kind": kind}));
    json!({"groupVersion": version, "resources": Vec::from_iter(resources)})
}

fn merge(into: &mut Value, from: Value) {
    match from {
        Value::Object(fields) if into.is_object() => {
            fields.into_iter().for_each(|(name, value)| merge(&mut into[name], value))
        }
        other => *into = other,
    }
}

pub fn manifest(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

pub fn work_path(work: &Value) -> String {
    let field = |name: &str| work["metadata"][name].as_str().unwrap();
    format!("{WORKS}/namespaces/{}/works/{}", field("namespace"), field("name"))
}

pub const DEPLOYMENT: (&str, &str) = ("apps/v1", "Deployment");
pub const CONFIG_MAP: (&str, &str) = ("v1", "ConfigMap");

/// Each replica asks for one CPU.
pub fn deployment(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let container =
        json!({"name": "main", "image": "web:1", "resources": {"requests": {"cpu": "1"}}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

pub fn config_map(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}})
}

/// For [`Fleet::send`]: the members share the replicas equally.
pub fn divided() -> Value {
    json!({"placement": {"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}})
}

//! Services and Ingresses across clusters.

mod imports;
mod ingresses;
mod served;

use anyhow::{Result, ensure};
use bothy_tests::{Api, User, eventually};
use serde_json::{Value, json};

use super::support::{Fleet, WORKS, work_path};

const MCS: &str = "multicluster.x-k8s.io/v1alpha1";
const SERVICE: (&str, &str) = ("v1", "Service");
const EXPORT: (&str, &str) = (MCS, "ServiceExport");
const IMPORT: (&str, &str) = (MCS, "ServiceImport");
const SLICE: (&str, &str) = ("discovery.k8s.io/v1", "EndpointSlice");
const INGRESS: (&str, &str) = ("networking.k8s.io/v1", "Ingress");
const MULTI_INGRESS: (&str, &str) = ("networking.karmada.io/v1alpha1", "MultiClusterIngress");

fn object(kind: (&str, &str), name: &str, spec: Value) -> Value {
    let mut object = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}});
    if !spec.is_null() {
        object["spec"] = spec;
    }
    object
}

/// It selects the pods of the Deployment of its name.
fn service(name: &str) -> Value {
    let ports = json!([{"name": "http", "port": 80, "targetPort": "web"}]);
    object(SERVICE, name, json!({"selector": {"app": name}, "ports": ports}))
}

fn import(name: &str) -> Value {
    object(IMPORT, name, json!({"type": "ClusterSetIP", "ports": [{"name": "http", "port": 8000}]}))
}

/// As a member's controller makes it for a [`service`].
fn slice(name: &str, service: &str, address: &str) -> Value {
    let mut slice = object(SLICE, name, Value::Null);
    slice["metadata"]["labels"] = json!({
        "kubernetes.io/service-name": service,
        "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
    });
    slice["addressType"] = if address.contains(':') { "IPv6" } else { "IPv4" }.into();
    slice["ports"] = json!([{"name": "http", "port": 8080}]);
    let conditions = json!({"ready": true, "serving": true, "terminating": false});
    slice["endpoints"] =
        json!([{"addresses": [address], "conditions": conditions, "nodeName": "node"}]);
    slice
}

/// `port` is a name or a number.
fn backend(service: &str, port: Value) -> Value {
    let field = if port.is_string() { "name" } else { "number" };
    json!({"service": {"name": service, "port": {field: port}}})
}

fn rule(host: &str, paths: &[(&str, Value)]) -> Value {
    let path = |(path, backend): &(&str, Value)| json!({"path": path, "pathType": "Prefix", "backend": backend});
    json!({"host": host, "http": {"paths": Vec::from_iter(paths.iter().map(path))}})
}

impl Fleet<'_> {
    fn place_of(&self, kind: (&str, &str), name: &str) -> String {
        self.path(kind.0, kind.1, name)
    }

    /// Has the members serve a kind, and sends it to them.
    async fn send_kind(&self, kind: (&str, &str), members: &[&str], more: Value) -> String {
        for member in members {
            self.serve(member, kind.0, kind.1).await;
        }
        self.send(&kind.1.to_lowercase(), kind, members, more).await
    }

    /// Reports a slice as an agent does, with a member's rights. Returns the Work's path.
    async fn report_slice(&self, short: &str, slice: Value) -> String {
        let member = self.member(short);
        let labels = json!({
            "endpointslice.karmada.io/namespace": self.namespace,
            "endpointslice.karmada.io/name": slice["metadata"]["labels"]["kubernetes.io/service-name"],
        });
        let work = json!({
            "apiVersion": "work.karmada.io/v1alpha1",
            "kind": "Work",
            "metadata": {"generateName": "report-", "labels": labels, "finalizers": ["karmada.io/endpointslice-controller"]},
            "spec": {"suspendDispatching": true, "workload": {"manifests": [slice]}},
        });
        self.cluster.member_has_rights(&member).await;
        let works = format!("{WORKS}/namespaces/karmada-es-{member}/works");
        work_path(&self.cluster.api(&User::member(&member)).create(&works, work).await)
    }

    /// Waits until a Service has just these addresses in the cluster of `api`, and returns its slices.
    async fn endpoints_are(&self, api: &Api, service: &str, wanted: &[&str]) -> Vec<Value> {
        let all = self.place_of(SLICE, "");
        let path = format!(
            "{}?labelSelector=kubernetes.io/service-name%3D{service}",
            all.trim_end_matches('/')
        );
        eventually(&format!("{service} to have {wanted:?}"), async || -> Result<Vec<Value>> {
            let mut slices = api.try_get(&path).await?["items"].as_array().unwrap().clone();
            let address =
                |it: &Value| it["endpoints"][0]["addresses"][0].as_str().unwrap().to_owned();
            slices.sort_by_key(address);
            let found = Vec::from_iter(slices.iter().map(address));
            ensure!(found == wanted, "{found:?}");
            Ok(slices)
        })
        .await
    }
}

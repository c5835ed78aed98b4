//! The three CRDs: the derived structure, with rules laid over it.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{MultiClusterIngress, ServiceImport};
use crate::policy::schema::{define, each, filled, object, rule};

const AGE: (&str, &str, &str) = ("Age", "date", ".metadata.creationTimestamp");
const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// A stand-in: the kind has no spec.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "multicluster.x-k8s.io",
    version = "v1alpha1",
    kind = "ServiceExport",
    doc = "Has each member that it is propagated to share the endpoints of the Service of its name.",
    namespaced,
    shortname = "svcex",
    status = "ServiceExportStatus"
)]
pub struct ServiceExportSpec {}

/// What other implementations report.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct ServiceExportStatus {
    /// Whether the export is valid, and whether it conflicts with others.
    #[serde(default)]
    conditions: Vec<Condition>,
}

pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    Ok(vec![export()?, import()?, define(MultiClusterIngress::crd(), ingress(), &[])?])
}

fn keyed_by(key: &str) -> Value {
    json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]})
}

fn export() -> serde_json::Result<CustomResourceDefinition> {
    let fields = json!({"status": {"properties": {"conditions": keyed_by("type")}}});
    let mut crd = define(ServiceExport::crd(), fields, &[AGE])?;
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        root.required = None;
        root.properties.iter_mut().for_each(|fields| drop(fields.remove("spec")));
    }
    Ok(crd)
}

fn import() -> serde_json::Result<CustomResourceDefinition> {
    let fields = json!({
        "spec": {"properties": {
            "ips": {"maxItems": 1},
            "sessionAffinity": {"enum": ["", "None", "ClientIP"]},
            "ports": each(json!({
                "name": {"maxLength": 63, "pattern": format!("^({LABEL})?$")},
                "port": {"minimum": 1, "maximum": 65535},
                "protocol": {"enum": ["", "TCP", "UDP", "SCTP"]},
            })),
        }},
        "status": {"properties": {"clusters": keyed_by("cluster")}},
    });
    let columns = [("Type", "string", ".spec.type"), ("IP", "string", ".spec.ips"), AGE];
    define(ServiceImport::crd(), fields, &columns)
}

/// The commonest mistakes. The API server checks the rest when the Ingress is rendered.
fn ingress() -> Value {
    let domain = format!(r"{LABEL}(\.{LABEL})*");
    let host = json!({"maxLength": 253, "pattern": format!(r"^((\*\.)?{domain})?$")});
    let name = json!({"maxLength": 253, "pattern": format!("^({domain})?$")});
    let mut path = object(
        json!({
            "backend": backend(),
            "pathType": {"enum": ["Exact", "Prefix", "ImplementationSpecific"]},
        }),
        &[rule(
            "has(self.path) && size(self.path) > 0 ? self.path.startsWith('/') : self.pathType == 'ImplementationSpecific'",
            "path must begin with /",
        )],
    );
    path["properties"]["path"] = json!({"maxLength": 4096});
    let http = json!({"properties": {"paths": {"minItems": 1, "maxItems": 1000, "items": path}}});
    let mut rules = each(json!({"host": host, "http": http}));
    rules["maxItems"] = 1000.into();
    let fields = json!({
        "ingressClassName": name,
        "defaultBackend": backend(),
        "rules": rules,
        "tls": each(json!({"hosts": {"items": host}, "secretName": name})),
    });
    let routes = format!("has(self.defaultBackend) || {}", filled("self.rules"));
    json!({"spec": object(fields, &[rule(&routes, "either defaultBackend or rules must be given")])})
}

fn backend() -> Value {
    let port = object(
        json!({"name": {"maxLength": 15}, "number": {"minimum": 0, "maximum": 65535}}),
        &[rule(
            "(has(self.name) && self.name != '') != (has(self.number) && self.number != 0)",
            "give either the port's name or its number",
        )],
    );
    let name = json!({"maxLength": 63, "pattern": format!("^{LABEL}$")});
    let service = json!({"required": ["name", "port"], "properties": {"name": name, "port": port}});
    let one = rule("has(self.service) != has(self.resource)", "give either service or resource");
    object(json!({"service": service}), &[one])
}

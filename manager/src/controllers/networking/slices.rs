//! From a member's report to an imported EndpointSlice. No I/O.

use bothy_api::{names::annotation, networking::derived_name};
use bothy_interpreter::{items, text};
use serde_json::{Value, json};

use super::records::{IMPORTER, MANAGED_BY, Port, Report, SERVICE_NAME, SOURCE, Slice, tidy};
use crate::{events::fingerprint, services::syntax::is_subdomain};

/// What holds of a slice in any cluster. Its nodes, pods and hints mean nothing in another.
#[derive(Debug, PartialEq)]
pub struct Content {
    pub address_type: String,
    pub has_ready_endpoint: bool,
    ports: Vec<Port>,
    /// Text takes a tenth of the memory.
    endpoints: String,
}

impl Content {
    pub fn of(slice: &Value) -> Self {
        let endpoint = |it: &Value| {
            let state = |name: &str| it["conditions"][name].as_bool();
            tidy(json!({
                "addresses": it["addresses"],
                "conditions": {"ready": state("ready"), "serving": state("serving"), "terminating": state("terminating")},
                "hostname": it["hostname"],
                "zone": it["zone"],
            }))
        };
        let endpoints = items(&slice["endpoints"]);
        Self {
            address_type: text(&slice["addressType"]).into(),
            has_ready_endpoint: endpoints.iter().any(|it| it["conditions"]["ready"] != false),
            ports: Port::all(slice),
            endpoints: Value::from_iter(endpoints.iter().map(endpoint)).to_string(),
        }
    }
}

/// The slice for `report` of the Service `source`, less its name. It serves as a merge patch too.
pub fn imported(source: &str, report: &Report, content: &Content) -> Value {
    json!({
        "metadata": {
            "labels": {SERVICE_NAME: derived_name(source), MANAGED_BY: IMPORTER},
            "annotations": {
                SOURCE: source,
                annotation::WORK_NAMESPACE: report.id.namespace,
                annotation::WORK_NAME: report.id.name,
            },
        },
        "addressType": content.address_type,
        "ports": content.ports,
        "endpoints": serde_json::from_str::<Value>(&content.endpoints).unwrap_or_default(),
    })
}

/// The names that it may have, the best first. Members choose the end of Karmada's, so one could take
/// another's. None can take the second.
pub fn names(report: &Report, slice: &str) -> Vec<String> {
    let usual = format!("imported-{}-{slice}", report.member);
    let digest = fingerprint(&json!([report.source, report.id.namespace, report.id.name]));
    let usual = Some(usual).filter(|name| is_subdomain(name));
    usual.into_iter().chain([format!("imported.{digest:016x}")]).collect()
}

/// Whether `slice` was made from `report`, and can go on following it.
pub fn follows(slice: &Slice, report: &Report) -> bool {
    let (namespace, name) = &slice.origin;
    (namespace, name, &slice.source) == (&report.id.namespace, &report.id.name, &report.source)
        && report
            .slice
            .as_ref()
            .is_some_and(|(_, it)| it.address_type == slice.content.address_type)
}

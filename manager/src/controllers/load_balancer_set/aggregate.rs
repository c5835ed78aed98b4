//! What a Service takes over from its PoolServices. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bothy_api::pool_service::AGGREGATED;
use bothy_flags::values::quoted;
use k8s_openapi::api::core::v1::LoadBalancerIngress;
use serde_json::{Map, Value, json};

use super::share::Share;
use crate::services::{
    Fault, Service,
    syntax::{is_label_key, is_label_value},
};

pub const FAILED: &str = "CannotAggregate";

type Entries = BTreeMap<String, String>;

/// All their addresses, in the order of the IPs as text.
pub fn ingress(shares: &[Arc<Share>]) -> Vec<LoadBalancerIngress> {
    let mut all = defaulted(shares.iter().flat_map(|share| &share.status.load_balancer.ingress));
    all.sort_by(|a, b| a.ip.cmp(&b.ip));
    all
}

/// As the API server would store them in a Service, so that they can be compared.
pub fn defaulted<'a>(
    addresses: impl IntoIterator<Item = &'a LoadBalancerIngress>,
) -> Vec<LoadBalancerIngress> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let defaulted = |address: &LoadBalancerIngress| LoadBalancerIngress {
        hostname: given(&address.hostname),
        ip: given(&address.ip),
        ip_mode: address.ip_mode.clone().or_else(|| given(&address.ip).map(|_| "VIP".into())),
        ports: address.ports.clone().filter(|ports| !ports.is_empty()),
    };
    addresses.into_iter().map(defaulted).collect()
}

/// A merge patch for the Service's metadata, if it needs one, and what had to be left out.
pub fn metadata(service: &Service, shares: &[Arc<Share>]) -> (Option<Value>, Vec<Fault>) {
    let mut labels = joined(shares.iter().map(|share| &share.status.aggregate_to_labels));
    let mut annotations = joined(shares.iter().map(|share| &share.status.aggregate_to_annotations));
    let bad_labels =
        labels.extract_if(.., |key, value| !is_label_key(key) || !is_label_value(value));
    let bad_annotations = annotations.extract_if(.., |key, _| !is_label_key(&key.to_lowercase()));
    let fault = |cause| Fault::new(FAILED, cause, "The Service does not get them");
    let faults = [
        fault("Labels in aggregateToLabels differ between pools, or are not valid")
            .of(bad_labels.map(|(key, _)| quoted(&key))),
        fault("Keys in aggregateToAnnotations are not valid")
            .of(bad_annotations.map(|(key, _)| quoted(&key))),
    ];
    let labels = changes(&service.metadata.labels, &labels);
    let annotations = changes(&service.metadata.annotations, &annotations);
    let differs = !labels.is_empty() || !annotations.is_empty();
    let patch = differs.then(|| json!({"labels": labels, "annotations": annotations}));
    (patch, faults.into_iter().flatten().map(Fault::passing).collect())
}

fn joined<'a>(all: impl Iterator<Item = &'a Entries>) -> Entries {
    let mut values = BTreeMap::<_, BTreeSet<&str>>::new();
    for (key, value) in all.flatten() {
        values.entry(format!("{AGGREGATED}{key}")).or_default().insert(value);
    }
    values.into_iter().map(|(key, values)| (key, Vec::from_iter(values).join(","))).collect()
}

fn changes(present: &Entries, wanted: &Entries) -> Map<String, Value> {
    let ours = present.keys().filter(|key| key.starts_with(AGGREGATED)).chain(wanted.keys());
    let changed = ours.filter(|key| present.get(*key) != wanted.get(*key));
    changed.map(|key| (key.clone(), json!(wanted.get(key)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(status: Value) -> Arc<Share> {
        serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap()
    }

    #[test]
    fn addresses_are_sorted_and_defaulted() {
        let with = |ingress| share(json!({"loadBalancer": {"ingress": ingress}}));
        let a = with(json!([{"ip": "10.0.0.9", "ports": []}, {"ip": "", "hostname": "lb"}]));
        let b = with(json!([{"ip": "10.0.0.10", "ipMode": "Proxy"}]));
        let expected = json!([
            {"hostname": "lb"},
            {"ip": "10.0.0.10", "ipMode": "Proxy"},
            {"ip": "10.0.0.9", "ipMode": "VIP"},
        ]);
        assert_eq!(json!(ingress(&[a, share(json!({})), b])), expected);
    }

    #[test]
    fn values_are_joined_stale_keys_go_and_a_bad_one_holds_up_no_other() {
        let a = share(json!({
            "aggregateToLabels": {"same": "1", "split": "a", "x.io/kept": "k"},
            "aggregateToAnnotations": {"X.io/id": "b", "not a key": ""},
        }));
        let b = share(json!({
            "aggregateToLabels": {"same": "1", "split": "b"},
            "aggregateToAnnotations": {"X.io/id": "a"},
        }));
        let labels = json!({"app": "web", "aggregated.x.io/kept": "k", "aggregated.split": "a"});
        let service = serde_json::from_value(json!({"metadata": {"labels": labels}})).unwrap();
        let (patch, faults) = metadata(&service, &[a, b]);
        let expected = json!({
            "labels": {"aggregated.same": "1", "aggregated.split": null},
            "annotations": {"aggregated.X.io/id": "a,b"},
        });
        assert_eq!(patch, Some(expected));
        let left_out = Vec::from_iter(faults.iter().map(|fault| fault.subjects.concat()));
        assert_eq!(left_out, ["\"aggregated.split\"", "\"aggregated.not a key\""]);
    }
}

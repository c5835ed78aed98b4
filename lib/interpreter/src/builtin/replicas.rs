//! How many replicas a workload has, and what each needs.

use std::collections::BTreeMap;

use bothy_api::{
    quantity::{Format, Quantity},
    workload::{NodeClaim, ReplicaRequirements},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Error, Replicas, Result,
    object::{group_kind, items, set},
};

type Resources = BTreeMap<String, Quantity>;

/// The field of `spec` that holds the number of replicas.
fn count_field(object: &Value) -> Option<&'static str> {
    match group_kind(object) {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") => Some("replicas"),
        ("batch", "Job") => Some("parallelism"),
        _ => None,
    }
}

pub fn of(object: &Value) -> Result<Option<Replicas>> {
    let spec = &object["spec"];
    let (count, pod) = match count_field(object) {
        Some(field) => {
            // A manifest that has not been through an API server lacks its default of 1.
            let count = read::<Option<i32>>(spec, field)?.unwrap_or(1);
            let most = read::<Option<i32>>(spec, "completions")?.unwrap_or(count);
            (count.min(most), &spec["template"]["spec"])
        }
        None if group_kind(object) == ("", "Pod") => (1, spec),
        None => return Ok(None),
    };
    Ok(Some(Replicas { count, requirements: requirements(pod)? }))
}

pub fn revise(object: &Value, replicas: i32) -> Result<Value> {
    let mut revised = object.clone();
    if count_field(object).is_some_and(|field| set(&mut revised, &["spec", field], replicas.into()))
    {
        return Ok(revised);
    }
    Err(Error::new(format_args!("no rule sets the replicas of this {}", group_kind(object).1)))
}

/// What a pod with this spec needs of a node, if anything.
pub fn requirements(pod: &Value) -> Result<Option<ReplicaRequirements>> {
    let affinity = &pod["affinity"]["nodeAffinity"];
    let claim = NodeClaim {
        hard_node_affinity: read(affinity, "requiredDuringSchedulingIgnoredDuringExecution")?,
        node_selector: read(pod, "nodeSelector")?,
        tolerations: read(pod, "tolerations")?,
    };
    let mut total = Resources::new();
    let mut include = |resources: Resources, combine: fn(Quantity, Quantity) -> Quantity| {
        for (name, amount) in resources {
            let sum = total.entry(name).or_default();
            *sum = combine(*sum, amount);
        }
    };
    for container in items(&pod["containers"]) {
        include(requests(container)?, |sum, amount| sum + amount);
    }
    for container in items(&pod["initContainers"]) {
        include(requests(container)?, Quantity::max);
    }
    include(read(pod, "overhead")?, |sum, amount| sum + amount);
    total.retain(|_, amount| *amount > Quantity::default());
    let requirements = ReplicaRequirements {
        node_claim: Some(claim).filter(|claim| *claim != NodeClaim::default()),
        resource_request: total.into_iter().map(as_scheduled).collect(),
        ..Default::default()
    };
    Ok(Some(requirements).filter(|found| *found != ReplicaRequirements::default()))
}

/// A limit stands in for a request that is absent.
fn requests(container: &Value) -> Result<Resources> {
    let mut resources: Resources = read(&container["resources"], "limits")?;
    resources.extend(read::<Resources>(&container["resources"], "requests")?);
    Ok(resources)
}

/// Schedulers count processors in thousandths, and everything else in whole units.
fn as_scheduled((name, amount): (String, Quantity)) -> (String, Quantity) {
    let bytes = name == "memory" || name == "ephemeral-storage" || name.starts_with("hugepages-");
    let amount = match name.as_str() {
        "cpu" => Quantity::from_millis(amount.millis()),
        _ if bytes => Quantity::from_units(amount.units()).with_format(Format::Binary),
        _ => Quantity::from_units(amount.units()),
    };
    (name, amount)
}

fn read<T: Default + DeserializeOwned>(parent: &Value, field: &str) -> Result<T> {
    match &parent[field] {
        Value::Null => Ok(T::default()),
        value => T::deserialize(value).map_err(|error| Error::new(error).within(field)),
    }
}

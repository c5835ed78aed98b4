//! What the manager writes in a Cluster: the defaults that a CRD cannot express, the taints that
//! follow from Ready, and Ready itself when the member is silent.

use bothy_api::cluster::{NOT_READY, UNREACHABLE};
use bothy_api::{
    cluster::{FINALIZER, READY},
    quantity::{Format, Quantity},
};
use bothy_interpreter::items;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::member::Member;

/// Where each default grade starts, in cores and GiB.
const GRADES: [(u16, u16); 9] =
    [(0, 0), (1, 4), (2, 16), (4, 32), (8, 64), (16, 128), (32, 256), (64, 512), (128, 1024)];

/// The merge patch that the Cluster needs, if any. `spec` is what else is to change in that.
pub fn patch(member: &Member, mut spec: Map<String, Value>, now: &Value) -> Option<Value> {
    let taints = taints(member, now);
    if taints != member.taints {
        spec.insert("taints".into(), json!((!taints.is_empty()).then_some(taints)));
    }
    if spec.is_empty() && member.is_held() {
        return None;
    }
    let mut finalizers = member.finalizers.clone();
    finalizers.extend((!member.is_held()).then(|| FINALIZER.into()));
    let metadata = json!({"resourceVersion": member.version, "finalizers": finalizers});
    Some(json!({"metadata": metadata, "spec": spec}))
}

/// The changes to its zones and its resource models.
pub fn tidied(member: &Member, with_models: bool) -> Map<String, Value> {
    let mut spec = Map::new();
    if !member.zone.is_empty() {
        let mut zones = member.zones.clone();
        zones.extend((!zones.contains(&member.zone)).then(|| member.zone.clone()));
        spec.extend([("zone".into(), Value::Null), ("zones".into(), json!(zones))]);
    }
    // Only a newcomer gets the defaults, so that they can be taken away.
    let defaults = (!member.has_models && !member.is_held()).then(default_models);
    if let Some(models) = member.better_models.clone().or(defaults).filter(|_| with_models) {
        spec.insert("resourceModels".into(), models.into());
    }
    spec
}

/// The key of the NoSchedule taint that it is to have.
pub fn health_taint(member: &Member) -> Option<&'static str> {
    match member.ready() {
        Some("True") => None,
        Some("Unknown") => Some(UNREACHABLE),
        _ => Some(NOT_READY),
    }
}

fn taints(member: &Member, now: &Value) -> Vec<Value> {
    let is = |taint: &Value, key: &str| taint["key"] == key && taint["effect"] == "NoSchedule";
    let (wanted, mut taints) = (health_taint(member), member.taints.clone());
    for key in [NOT_READY, UNREACHABLE] {
        if wanted != Some(key) {
            taints.retain(|taint| !is(taint, key));
        } else if !taints.iter().any(|taint| is(taint, key)) {
            taints.push(json!({"key": key, "effect": "NoSchedule", "timeAdded": now}));
        }
    }
    for taint in &mut taints {
        if taint["effect"] == "NoExecute" && taint["timeAdded"].is_null() {
            taint["timeAdded"] = now.clone();
        }
    }
    taints
}

fn default_models() -> Vec<Value> {
    let starts = GRADES.map(|(cores, memory)| [cores.to_string(), gibibytes(memory)]);
    let endless = [i64::MAX; 2].map(|most| most.to_string());
    let ends = starts.iter().skip(1).chain([&endless]);
    let grades = starts.iter().zip(ends).enumerate().map(|(grade, (start, end))| {
        let range = |name, i: usize| json!({"name": name, "min": start[i], "max": end[i]});
        json!({"grade": grade, "ranges": [range("cpu", 0), range("memory", 1)]})
    });
    grades.collect()
}

fn gibibytes(count: u16) -> String {
    let bytes = Quantity::from_units(i64::from(count) << 30);
    bytes.with_format(Format::Binary).to_string()
}

/// Sorted by grade, with the first starting at nothing and the last without an end.
pub fn standard_models(models: &[Value]) -> Vec<Value> {
    let mut models = models.to_vec();
    models.sort_by_key(|model| model["grade"].as_i64());
    let set = |model: Option<&mut Value>, bound: &str, units: i64| {
        let ranges = model.and_then(|model| model.get_mut("ranges")?.as_array_mut());
        for amount in ranges.into_iter().flatten().filter_map(|range| range.get_mut(bound)) {
            if Quantity::deserialize(&*amount).ok() != Some(Quantity::from_units(units)) {
                *amount = units.to_string().into();
            }
        }
    };
    set(models.first_mut(), "min", 0);
    set(models.last_mut(), "max", i64::MAX);
    models
}

/// Whether a range ends where it starts, or before. The CRD cannot compare amounts.
pub fn has_empty_range(models: &[Value]) -> bool {
    let amount = |range: &Value, bound| Quantity::deserialize(&range[bound]).ok();
    let mut ranges = models.iter().flat_map(|model| items(&model["ranges"]));
    ranges.any(|range| amount(range, "max") <= amount(range, "min"))
}

/// The patch of its status for a member that is silent.
pub fn unknown(member: &Member, now: &Value) -> Value {
    let (reason, message) = match member.ready() {
        None => ("ClusterStatusNeverUpdated", "the member's agent has never reported"),
        Some(_) => ("ClusterStatusUnknown", "the member's agent has stopped renewing its Lease"),
    };
    let ready = json!({
        "type": READY, "status": "Unknown", "reason": reason, "message": message,
        "lastTransitionTime": now,
    });
    let mut conditions = member.conditions.clone();
    match conditions.iter_mut().find(|one| one["type"] == READY) {
        Some(old) => *old = ready,
        None => conditions.push(ready),
    }
    json!({"metadata": {"resourceVersion": member.version}, "status": {"conditions": conditions}})
}

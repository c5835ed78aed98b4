//! The least and the most replicas for each member, as a policy's annotation gives them.

use bothy_api::policy::{ClusterAffinity, Division, Placement, SchedulingType};
use serde_json::Value;

use super::rules::check_selectors;
use crate::{Member, annotation, names::REPLICA_LIMITS, select::mismatch, words::clipped};

/// In bytes. The API server takes no more for all of an object's annotations.
const LONGEST: usize = 256 << 10;
const LONGEST_FAULT: usize = 400;

/// The first that matches a member counts.
pub(super) struct Limits(Vec<(Option<ClusterAffinity>, Range)>);

#[derive(Clone, Copy, Default)]
pub(super) struct Range {
    pub min: i64,
    pub max: Option<i64>,
}

impl Limits {
    /// A fault is one line, and names the annotation.
    pub fn read(text: &str, placement: &Placement) -> Result<Self, String> {
        let limits = Self::parse(text).and_then(|all| check_strategy(placement).map(|()| all));
        limits.map_err(|fault| {
            let fault = fault.replace(char::is_control, " ");
            clipped(format!("invalid {REPLICA_LIMITS}: {fault}"), LONGEST_FAULT)
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("it is longer than {LONGEST} bytes"));
        }
        let Value::Array(entries) = annotation::read(text)? else {
            return Err("expected a list of {targetCluster, min, max}".into());
        };
        let numbered = entries.iter().zip(1..);
        let read = numbered.map(|(it, n)| entry(it).map_err(|fault| format!("entry {n}: {fault}")));
        read.collect::<Result<_, _>>().map(Self)
    }

    pub fn of(&self, member: &Member) -> Range {
        let matches = |affinity: &ClusterAffinity| mismatch(affinity, member).is_none();
        let first = self.0.iter().find(|(affinity, _)| affinity.as_ref().is_none_or(matches));
        first.map(|(_, range)| *range).unwrap_or_default()
    }
}

fn entry(entry: &Value) -> Result<(Option<ClusterAffinity>, Range), String> {
    let mut fields = entry.as_object().ok_or("it is not a map")?.keys();
    if let Some(field) = fields.find(|it| !["targetCluster", "min", "max"].contains(&it.as_str())) {
        return Err(format!("it has the field {field:?}, not one of targetCluster, min, max"));
    }
    let written = Some(&entry["targetCluster"]).filter(|it| !it.is_null());
    let affinity = written.map(annotation::affinity).transpose();
    let affinity = affinity.map_err(|fault| format!("targetCluster: {fault}"))?;
    affinity.iter().try_for_each(check_selectors)?;
    let count =
        |name: &str| match &entry[name] {
            Value::Null => Ok(None),
            given => given.as_i64().filter(|count| *count >= 0).map(Some).ok_or_else(|| {
                format!("{name} is {given}, not a whole number from 0 to {}", i64::MAX)
            }),
        };
    let (min, max) = (count("min")?.unwrap_or(0), count("max")?);
    if max.is_some_and(|max| max < min) {
        return Err("max is below min".into());
    }
    Ok((affinity, Range { min, max }))
}

fn check_strategy(placement: &Placement) -> Result<(), String> {
    let other = match &placement.replica_scheduling {
        None => "has no replicaScheduling",
        Some(it) if it.replica_scheduling_type == Some(SchedulingType::Duplicated) => {
            "is Duplicated"
        }
        Some(it) if it.replica_division_preference == Some(Division::Aggregated) => "is Aggregated",
        Some(it) if it.weight_preference.as_ref().is_some_and(|it| it.dynamic_weight.is_some()) => {
            "has dynamicWeight"
        }
        Some(_) => return Ok(()),
    };
    Err(format!("it needs replicas that are Divided by static weights, but the placement {other}"))
}

//! What a Work's status should be, and whether it is. No I/O.

use bothy_api::work::{ManifestStatus, ResourceIdentifier};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    conditions::{self, Verdict},
    entry::Entry,
    manifest::Target,
    work::Pulled,
};

/// What a reflection was made from. While that stays the same, so does the reflection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Basis {
    /// The object's resourceVersion.
    pub version: u64,
    /// The interpreter's revision for its kind.
    pub revision: u64,
    /// When the kind's watch began. A resync starts new ones.
    pub watch: Instant,
}

/// The status and health of one object.
#[derive(Clone, Debug)]
pub struct Reflection {
    pub report: ManifestStatus,
    pub basis: Option<Basis>,
    pub status_fault: Option<String>,
    pub health_fault: Option<String>,
}

impl Reflection {
    pub fn of(report: ManifestStatus) -> Self {
        Self { report, basis: None, status_fault: None, health_fault: None }
    }

    pub fn faults(&self) -> impl Iterator<Item = &str> {
        self.status_fault.iter().chain(&self.health_fault).map(String::as_str)
    }

    pub fn is_sound(&self) -> bool {
        self.faults().next().is_none()
    }
}

/// The parts of a status that differ, as a merge patch.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Condition>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_statuses: Option<Vec<ManifestStatus>>,
}

/// `verdict` is `None` if applying is another's job.
pub fn update(entry: &Entry, verdict: Option<&Verdict>, now: &Time) -> Option<Update> {
    let (work, reflections) = (&*entry.work, entry.reflections.as_deref());
    let applied =
        verdict.and_then(|verdict| conditions::update(work, entry.suspended, verdict, now));
    let mut all = applied.unwrap_or_else(|| work.conditions().to_vec());
    reflections.inspect(|reflections| conditions::note_faults(&mut all, work, reflections, now));
    let differs = |new: &&[Reflection]| {
        let old = work.manifest_statuses();
        old.len() != new.len() || old.iter().zip(*new).any(|(old, new)| !same(old, &new.report))
    };
    let reports = |new: &[Reflection]| new.iter().map(|new| new.report.clone()).collect();
    let manifest_statuses = reflections.filter(differs).map(reports);
    let conditions = (all != work.conditions()).then_some(all);
    (conditions.is_some() || manifest_statuses.is_some())
        .then_some(Update { conditions, manifest_statuses })
}

/// Karmada finds a status by these very values: the namespace as written, and no resource.
pub fn identifier(target: &Target, ordinal: i64) -> ResourceIdentifier {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    ResourceIdentifier {
        ordinal,
        group: given(target.of.group()),
        version: target.of.api_version.rsplit('/').next().unwrap_or_default().into(),
        kind: target.of.kind.clone(),
        resource: String::new(),
        namespace: given(&target.namespace),
        name: target.name.clone(),
    }
}

/// What the Work says now of an object, wherever its manifest stood.
pub fn reported<'a>(work: &'a Pulled, id: &ResourceIdentifier) -> Option<&'a ManifestStatus> {
    work.manifest_statuses().iter().find(|old| {
        let old = &old.identifier;
        (&old.name, &old.namespace, &old.kind, &old.group)
            == (&id.name, &id.namespace, &id.kind, &id.group)
    })
}

fn same(one: &ManifestStatus, other: &ManifestStatus) -> bool {
    let [ours, theirs] =
        [one, other].map(|it| it.status.as_ref().map_or("null", |raw| raw.0.get()));
    let parse = |text| serde_json::from_str::<Value>(text).unwrap_or_default();
    (&one.identifier, one.health) == (&other.identifier, other.health)
        && (ours == theirs || alike(&parse(ours), &parse(theirs)))
}

/// Equal but for what the API server changes: it may drop nulls, and writes 1.0 as 1.
fn alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().all(|(key, value)| alike(value, &other[key]))
                && b.iter().all(|(key, value)| value.is_null() || a.contains_key(key))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b))
        }
        (Value::Number(a), Value::Number(b)) if !(a.is_i64() && b.is_i64()) => {
            a.as_f64() == b.as_f64()
        }
        _ => one == other,
    }
}

//! What is cached of quotas, of their Works and of Clusters.

use bothy_api::{
    quantity::Quantity,
    quota::{
        Assignment, MemberUsage, NAME_LABEL, NAMESPACE_LABEL, QuotaSpec, QuotaStatus, Resources,
    },
    work::APPLIED,
};
use bothy_interpreter::{items, text};
use bothy_policy::{
    names::{self, Named, WORK_ID},
    quota::{LEDGER, Ledger},
};
use bothy_rest::escape;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cache::{Cached, Source, Version},
    events::{Subject, fingerprint},
};

pub const CRD: &str = "federatedresourcequotas.policy.karmada.io";
const API_VERSION: &str = "policy.karmada.io/v1alpha1";

/// The path of a namespace's quotas.
pub fn collection(namespace: &str) -> String {
    format!("/apis/{API_VERSION}/namespaces/{}/federatedresourcequotas", escape(namespace))
}

/// A FederatedResourceQuota. Any can be read, or its Works would seem left over.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Quota {
    pub named: Named,
    pub uid: String,
    pub version: Version,
    generation: i64,
    pub is_deleted: bool,
    pub spec: QuotaSpec,
    /// About the amounts that are left out of `spec`.
    pub unreadable: Vec<String>,
    pub status: QuotaStatus,
    pub ledger: Ledger,
}

impl Cached for Quota {
    const SOURCE: Source = Source::Custom(CRD);

    fn group(&self) -> Option<&str> {
        (!self.is_deleted).then_some(&self.named.namespace)
    }
}

impl From<Value> for Quota {
    fn from(quota: Value) -> Self {
        let (metadata, spec, mut unreadable) = (&quota["metadata"], &quota["spec"], Vec::new());
        let mut read = |all: &Value| {
            let (read, faults) = resources(all);
            unreadable.extend(faults);
            read
        };
        let overall = read(&spec["overall"]);
        let assignments = items(&spec["staticAssignments"]).iter().map(|it| Assignment {
            cluster_name: text(&it["clusterName"]).into(),
            hard: read(&it["hard"]),
        });
        let field = |name: &str| text(&metadata[name]).to_owned();
        Self {
            named: Named { namespace: field("namespace"), name: field("name") },
            uid: field("uid"),
            version: Version::deserialize(&metadata["resourceVersion"]).unwrap_or_default(),
            generation: metadata["generation"].as_i64().unwrap_or(0),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            spec: QuotaSpec { overall, static_assignments: assignments.collect() },
            unreadable,
            status: QuotaStatus::deserialize(&quota["status"]).unwrap_or_default(),
            ledger: serde_json::from_str(text(&metadata["annotations"][LEDGER]))
                .unwrap_or_default(),
        }
    }
}

/// The amounts that can be read, and why the others cannot.
fn resources(all: &Value) -> (Resources, Vec<String>) {
    let (mut read, mut faults) = (Resources::new(), Vec::new());
    for (name, amount) in all.as_object().into_iter().flatten() {
        match Quantity::deserialize(amount) {
            Ok(amount) => _ = read.insert(name.clone(), amount),
            Err(error) => faults.push(format!("{name}: {error}")),
        }
    }
    (read, faults)
}

impl Quota {
    pub fn path(&self) -> String {
        format!("{}/{}", collection(&self.named.namespace), escape(&self.named.name))
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            api_version: API_VERSION,
            kind: "FederatedResourceQuota",
            namespace: Some(&self.named.namespace),
            name: &self.named.name,
            uid: &self.uid,
            generation: Some(self.generation),
        }
    }

    /// Whether the two differ at most in their status and their ledger.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.uid, self.generation, self.is_deleted)
            == (&other.uid, other.generation, other.is_deleted)
    }
}

/// A Work with a quota's labels. Its member can write all of it.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Work {
    /// The quota's key, if the Work has the name and the place for it.
    pub quota: Option<String>,
    pub member: String,
    pub version: Version,
    pub id: Option<String>,
    pub finalizers: Vec<Value>,
    /// Of its spec.
    pub digest: u64,
    pub is_deleted: bool,
    /// Why the member cannot apply it.
    pub failure: Option<String>,
    pub report: Option<MemberUsage>,
}

impl Cached for Work {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/work.karmada.io/v1alpha1/works?labelSelector=federatedresourcequota.karmada.io%2Fname",
    );

    fn group(&self) -> Option<&str> {
        self.quota.as_deref()
    }

    fn is_wanted(&self) -> bool {
        self.quota.is_some()
    }
}

impl From<Value> for Work {
    fn from(work: Value) -> Self {
        const LONGEST_MESSAGE: usize = 512;
        let (metadata, status) = (&work["metadata"], &work["status"]);
        let label = |key: &str| metadata["labels"][key].as_str().filter(|it| !it.is_empty());
        let member = names::member_of(text(&metadata["namespace"]));
        let quota = label(NAMESPACE_LABEL).zip(label(NAME_LABEL)).filter(|(namespace, name)| {
            member.is_some() && metadata["name"] == work_name(namespace, name)
        });
        let member = member.unwrap_or_default().to_owned();
        let applied = items(&status["conditions"]).iter().find(|it| it["type"] == APPLIED);
        let failure = applied.filter(|it| it["status"] == "False").map(|it| text(&it["message"]));
        let reported = &status["manifestStatuses"][0]["status"];
        let is_reported = reported.is_object() && applied.is_some_and(|it| it["status"] == "True");
        Self {
            quota: quota.map(|(namespace, name)| names::key(namespace, name)),
            version: Version::deserialize(&metadata["resourceVersion"]).unwrap_or_default(),
            id: label(WORK_ID).map(String::from),
            finalizers: items(&metadata["finalizers"]).into(),
            digest: fingerprint(&work["spec"]),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            failure: failure.map(|text| text.chars().take(LONGEST_MESSAGE).collect()),
            report: is_reported.then(|| MemberUsage {
                cluster_name: member.clone(),
                hard: resources(&reported["hard"]).0,
                used: resources(&reported["used"]).0,
            }),
            member,
        }
    }
}

pub fn work_name(namespace: &str, name: &str) -> String {
    names::work("ResourceQuota", namespace, name)
}

/// A Cluster.
#[derive(Deserialize, PartialEq)]
pub struct Site {
    pub metadata: SiteMetadata,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct SiteMetadata {
    pub name: String,
    pub deletion_timestamp: Option<String>,
}

impl Cached for Site {
    const SOURCE: Source = Source::Custom("clusters.cluster.karmada.io");
}

//! What `explain` finds. It is also the form of its JSON.

use bothy_api::binding::Target;
use serde::Serialize;
use serde_json::Value;

/// Stands for what the server or the manager will choose, such as a UID.
pub const UNASSIGNED: &str = "(not assigned yet)";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The file, or None for the control plane.
    pub file: Option<String>,
    /// What becomes of it, in one sentence.
    pub summary: String,
    /// Why no Work is written or changed, if something stands in the way.
    pub error: Option<String>,
    /// The winner first.
    pub policies: Vec<Candidate>,
    /// The `dependentOverrides` that do not exist.
    pub waiting_for: Vec<String>,
    /// The winner's fields that nothing acts on.
    pub unsupported: Vec<&'static str>,
    pub placement: Option<Placed>,
    /// The bindings that it follows.
    pub required_by: Vec<String>,
    pub dependencies: Vec<Needed>,
    pub clusters: Vec<Site>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub priority: i32,
    /// `name`, `labels` or `kind`. None if it just misses.
    pub selects_by: Option<&'static str>,
    pub wins: bool,
    pub why: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placed {
    /// That of the condition `Scheduled`.
    pub reason: String,
    pub message: String,
    /// The term of `clusterAffinities`.
    pub affinity: String,
    pub replicas: Option<i32>,
    /// The other result, if a tie in rounding hangs on a UID that is yet to be assigned.
    pub alternative: Option<Vec<Target>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Needed {
    pub api_version: String,
    pub kind: String,
    /// Empty if a selector finds nothing.
    pub name: String,
    pub follows: bool,
    pub why: String,
}

/// What becomes of the object in one member.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    pub name: String,
    pub selected: bool,
    pub replicas: Option<i32>,
    pub why: String,
    pub suspended: bool,
    pub work: Option<String>,
    pub overrides: Vec<Override>,
    pub manifest: Option<Value>,
    /// What blocks its Work.
    pub error: Option<String>,
}

/// A rule that was applied. Its values are left out, since they may go into a Secret.
#[derive(PartialEq, Serialize)]
pub struct Override {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub overriders: Vec<String>,
}

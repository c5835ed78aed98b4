//! The flags of `binding` and `namespace`.

use std::time::Duration;

use bothy_api::interpreter::ResourceInterpreterCustomization;
use bothy_flags::{
    Error,
    Kind::{self, Bool, Float, Int, List, Path, Text},
    Own, flag,
};
use bothy_interpreter::files::read_directory;
use bothy_policy::scope::{SKIPPED_NAMESPACES, Scope};

use super::{evictions, quotas::Enforcement};
use crate::flags::{self, Given};

#[rustfmt::skip]
pub const BINDING_FLAGS: &[Own] = &[
    flag("concurrent-resourcebinding-syncs", Int, "COUNT", "5", "How many namespaced templates are worked on at a time."),
    flag("concurrent-clusterresourcebinding-syncs", Int, "COUNT", "5", "How many cluster-wide templates are."),
    flag("concurrent-resource-template-syncs", Int, "COUNT", "5", "How many templates' claims and statuses are written at a time."),
    flag("concurrent-work-syncs", Int, "COUNT", "5", "How many Works are written at a time."),
    flag("concurrent-dependent-resource-syncs", Int, "COUNT", "2", "How many templates' dependencies are worked out at a time."),
    flag("concurrent-propagation-policy-syncs", Int, "COUNT", "1", "How many PropagationPolicies are checked at a time."),
    flag("concurrent-cluster-propagation-policy-syncs", Int, "COUNT", "1", "How many ClusterPropagationPolicies are."),
    flag("skipped-propagating-namespaces", List, "REGEX,...", SKIPPED_NAMESPACES, "The namespaces that are never propagated, nor is anything in them."),
    flag("skipped-propagating-apis", Text, "API;...", "", "The kinds that never are: GROUP, GROUP/VERSION or GROUP/VERSION/KIND,..."),
    flag("enable-empty-workload-propagation", Bool, "", "false", "Send a workload also to members whose share is no replica."),
    flag("scheduler-name", Text, "NAME", "default-scheduler", "Place only the bindings that name this scheduler."),
    flag("interpreter-dir", Path, "DIR", "", "Interpreter customizations in files, read at the start."),
    flag("enable-no-execute-taint-eviction", Bool, "", "false", "Move objects out of a member with a NoExecute taint that they do not tolerate."),
    flag("enable-taint-manager", Bool, "", "true", "False switches that off again."),
    flag("no-execute-taint-eviction-purge-mode", Text, "MODE", "Gracefully", "When the old copy goes, unless the policy says: Gracefully or Directly."),
    flag("graceful-eviction-timeout", Kind::Duration, "DURATION", "10m", "How long an old copy waits for the new one to be healthy."),
    flag("resource-eviction-rate", Float, "RATE", "0.5", "How many objects are evicted each second, at most. 0 stops evictions."),
    flag("unhealthy-cluster-threshold", Float, "SHARE", "0.55", "Nothing is evicted while more than this share of the members, and at least two, are not Ready."),
    flag("eviction-resume-delay", Kind::Duration, "DURATION", "30s", "How long that pause lasts once enough of them are back."),
];

#[rustfmt::skip]
pub const NAMESPACE_FLAGS: &[Own] = &[
    flag("concurrent-namespace-syncs", Int, "COUNT", "1", "How many Namespaces are worked on at a time."),
];

/// How many of each are under way at most.
#[derive(Debug)]
pub struct Workers {
    /// For namespaced templates, cluster-wide ones, and Namespaces.
    pub passes: [u16; 3],
    /// For namespaced policies and cluster-wide ones.
    pub policies: [u16; 2],
    pub template_writes: u16,
    pub work_writes: u16,
    pub dependencies: u16,
}

#[derive(Debug)]
pub struct Settings {
    /// Whether `binding` is on.
    pub follows_policies: bool,
    /// Whether `namespace` is on.
    pub sends_namespaces: bool,
    pub workers: Workers,
    pub scope: Scope,
    pub keeps_empty: bool,
    pub allows_preemption: bool,
    pub sends_dependencies: bool,
    pub evictions: evictions::Rules,
    pub quotas: Enforcement,
    pub scheduler: String,
    pub resync: Option<Duration>,
    pub scripts: Vec<ResourceInterpreterCustomization>,
}

impl Settings {
    pub fn new(given: &Given) -> Result<Self, Error> {
        let count = |what: &str| given.number(&format!("concurrent-{what}-syncs"), 1..=1000);
        let scope = given.get("skipped-propagating-namespaces", |patterns| {
            Scope::without_namespaces(patterns).map_err(|error| error.to_string())
        })?;
        let gates = flags::gates(given)?;
        Ok(Self {
            follows_policies: flags::runs(given, super::BINDING.name)?,
            sends_namespaces: flags::runs(given, super::NAMESPACE.name)?,
            workers: Workers {
                passes: [
                    count("resourcebinding")?,
                    count("clusterresourcebinding")?,
                    count("namespace")?,
                ],
                policies: [count("propagation-policy")?, count("cluster-propagation-policy")?],
                template_writes: count("resource-template")?,
                work_writes: count("work")?,
                dependencies: count("dependent-resource")?,
            },
            scope: given.get("skipped-propagating-apis", |apis| {
                scope.clone().without_apis(apis).map_err(|error| error.to_string())
            })?,
            keeps_empty: given.is_true("enable-empty-workload-propagation"),
            allows_preemption: gates.preemption,
            sends_dependencies: gates.propagate_deps,
            evictions: evictions::Rules::new(given)?,
            quotas: Enforcement::new(given)?,
            scheduler: given.get("scheduler-name", |name| match name {
                "" => Err("it must not be empty".into()),
                _ => Ok(name.into()),
            })?,
            resync: flags::resync_period(given)?,
            scripts: given.get("interpreter-dir", scripts)?,
        })
    }
}

/// A script that is missing would change where objects go, so any fault stops the start.
fn scripts(directory: &str) -> Result<Vec<ResourceInterpreterCustomization>, String> {
    if directory.is_empty() {
        return Ok(Vec::new());
    }
    let read = read_directory(directory.as_ref()).map_err(|error| error.to_string())?;
    read.problems.first().cloned().map_or(Ok(read.customizations), Err)
}

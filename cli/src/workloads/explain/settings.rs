//! The manager's flags that change where objects go.

use std::path::PathBuf;

use anyhow::Result;
use bothy_api::policy::DEFAULT_SCHEDULER;
use bothy_flags::values;
use bothy_policy::scope::Scope;
use clap::{ArgAction, Args};

use crate::workloads::flags::Skipped;

const GATES: [&str; 2] = ["PropagationPolicyPreemption", "PropagateDeps"];

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    skipped: Skipped,
    /// A member whose share is no replica gets the object all the same
    #[arg(long, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_value = "false", default_missing_value = "true", hide_default_value = true)]
    #[arg(action = ArgAction::Set, value_parser = values::boolean)]
    enable_empty_workload_propagation: bool,
    /// A directory of interpreter customizations
    #[arg(long, value_name = "DIR")]
    pub interpreter_dir: Option<PathBuf>,
    /// The scheduler that the manager is
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SCHEDULER)]
    scheduler_name: String,
    /// PropagationPolicyPreemption and PropagateDeps, as NAME=BOOL. Both are on by default
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = gate)]
    feature_gates: Vec<(String, bool)>,
}

pub struct Settings {
    pub scope: Scope,
    pub keeps_empty: bool,
    pub allows_preemption: bool,
    pub sends_dependencies: bool,
    pub scheduler: String,
}

impl Flags {
    pub fn settings(&self) -> Result<Settings> {
        let is_on = |gate| self.feature_gates.iter().rfind(|it| it.0 == gate).is_none_or(|it| it.1);
        let [allows_preemption, sends_dependencies] = GATES.map(is_on);
        Ok(Settings {
            scope: self.skipped.scope()?,
            keeps_empty: self.enable_empty_workload_propagation,
            allows_preemption,
            sends_dependencies,
            scheduler: self.scheduler_name.clone(),
        })
    }
}

fn gate(text: &str) -> Result<(String, bool), String> {
    match text.split_once('=') {
        Some((name, value)) if GATES.contains(&name) => Ok((name.into(), values::boolean(value)?)),
        _ => Err(format!(
            "expected {}=BOOL or {}=BOOL: no other gate changes the result",
            GATES[0], GATES[1]
        )),
    }
}

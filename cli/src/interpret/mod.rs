//! `bothy interpret`

mod check;
mod input;
mod operation;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bothy_interpreter::Operation;
use clap::{ArgGroup, Args, ValueEnum};

use crate::Report;

#[derive(Args)]
#[command(group = ArgGroup::new("mode").required(true))]
pub struct Options {
    /// A file or directory of customizations; without it, the built-in rules. Repeatable
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Check that each script compiles and defines its function
    #[arg(long, group = "mode", requires = "filename")]
    check: bool,
    /// Retain, InterpretReplica, InterpretComponent, ReviseReplica, InterpretStatus,
    /// AggregateStatus, InterpretHealth or InterpretDependency
    #[arg(long, group = "mode", value_parser = parse_operation)]
    operation: Option<Operation>,
    /// The object as the control plane wants it
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    desired_file: Option<PathBuf>,
    /// The object as the member has it. Retain takes both objects, other operations either
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    observed_file: Option<PathBuf>,
    /// The members' statuses for AggregateStatus, one item for each YAML document
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    status_file: Option<PathBuf>,
    /// The number of replicas for ReviseReplica [default: 0]
    #[arg(long, value_name = "N", conflicts_with = "check", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    desired_replica: Option<i32>,
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

impl Options {
    pub fn run(&self) -> Result<Report> {
        let objects = [&self.desired_file, &self.observed_file, &self.status_file];
        let paths = self.filename.iter().chain(objects.into_iter().flatten());
        let piped = paths.filter(|path| path.as_os_str() == input::STANDARD).count();
        ensure!(piped <= 1, "only one file can be read from standard input");
        match self.operation {
            Some(operation) => operation::run(self, operation),
            None => check::run(self),
        }
    }
}

impl Format {
    fn render(self, value: &serde_json::Value) -> Result<String> {
        Ok(match self {
            Self::Json => format!("{value:#}\n"),
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

fn parse_operation(name: &str) -> Result<Operation, String> {
    let named = |operation: &Operation| operation.to_string().eq_ignore_ascii_case(name);
    Operation::ALL.into_iter().find(named).ok_or_else(|| {
        format!("expected one of {}", Operation::ALL.map(|known| known.to_string()).join(", "))
    })
}

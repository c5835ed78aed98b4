//! The benchmark's flags.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use bothy_tests::programs;
use clap::{Args, ValueEnum, value_parser};

use super::control_plane::{Karmada, Size};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Load {
    /// The node role's own budgets.
    Budgets,
    /// A real node with one pod and nothing to do.
    IdleNode,
    /// 5,000 Services and 5,000 EndpointSlices, with three clients.
    Services,
    /// 1,000 Deployment Works.
    Works,
    /// A member with 5,000 pods and 5,000 unrelated ConfigMaps.
    Crowd,
    /// The link of a member that has nothing to do.
    IdleMember,
    /// The size of the program, beside karmada-agent's.
    MemberBinary,
    /// The manager, with 100 simulated members and 10,000 Works.
    ControlPlane,
}

#[derive(Args)]
pub struct Options {
    /// OpenYurt's yurthub, to measure beside the node role.
    #[arg(long, value_name = "FILE", value_parser = program)]
    pub yurthub: Option<PathBuf>,
    /// Karmada's karmada-agent, to measure beside the member role.
    #[arg(long, value_name = "FILE", value_parser = program)]
    pub karmada_agent: Option<PathBuf>,
    #[command(flatten)]
    pub karmada: Option<Karmada>,
    #[command(flatten)]
    pub size: Size,
    /// How often each side runs each load.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=99))]
    pub runs: u32,
    /// The sizes at which to run each load, as multiples of its own.
    #[arg(long, default_value = "1", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=10))]
    pub scales: Vec<u32>,
    /// Runs only these loads.
    #[arg(long, value_name = "LOAD", value_delimiter = ',')]
    only: Vec<Load>,
    /// Writes the JSON here, and not after the table.
    #[arg(long, value_name = "FILE", value_parser = writable)]
    pub json: Option<PathBuf>,
}

impl Options {
    pub fn wants(&self, load: Load) -> bool {
        self.only.is_empty() || self.only.contains(&load)
    }

    /// The paths of those of our programs that the loads run.
    pub fn measured(&self) -> String {
        let agent =
            self.only.is_empty() || self.only.iter().any(|load| *load != Load::ControlPlane);
        let paths =
            [agent.then(programs::agent), self.wants(Load::ControlPlane).then(programs::manager)];
        Vec::from_iter(paths.iter().flatten().map(|path| path.display().to_string())).join(" and ")
    }
}

pub fn program(path: &str) -> Result<PathBuf, String> {
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    let mut magic = [0; 4];
    let read = File::open(&path).and_then(|mut file| file.read_exact(&mut magic));
    let runs = path.metadata().is_ok_and(|about| about.mode() & 0o111 != 0);
    if read.is_ok() && runs && magic == *b"\x7fELF" {
        Ok(path)
    } else {
        Err("not a compiled program".into())
    }
}

pub fn directory(path: &str) -> Result<PathBuf, String> {
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    if path.is_dir() { Ok(path) } else { Err("not a directory".into()) }
}

/// Tried at once, since it is written only after an hour of measuring.
fn writable(path: &str) -> Result<PathBuf, String> {
    let file = File::options().append(true).create(true).open(path);
    file.map(|_| path.into()).map_err(|error| error.to_string())
}

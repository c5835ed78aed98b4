mod certificate;
mod cluster;
mod config_file;
mod credentials;
mod filters;
mod manual;
mod neighbours;
mod peers;
mod ports;
mod settings;

use std::ffi::OsString;

use super::{Error, Settings};

type Command = bothy_flags::Command<Settings>;
type Flag = bothy_flags::Flag<super::flag::Role>;

const NODE: &str = "--node-name=edge --node-kubeconfig=node.conf";
const MEMBER: &str = "--cluster-name=site --karmada-kubeconfig=centre.conf";

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Command, Error> {
    bothy_flags::parse(arguments, Settings::new)
}

fn run(line: &str) -> Result<Command, String> {
    parse(line.split(' ').map(Into::into)).map_err(|error| error.to_string())
}

#[track_caller]
fn settings(line: &str) -> Settings {
    match run(line) {
        Ok(Command::Run(settings)) => *settings,
        other => panic!("{line}: {other:?}"),
    }
}

#[track_caller]
fn assert_refused(line: &str, causes: &[&str]) -> String {
    let error = run(line).expect_err(line);
    assert!(causes.iter().all(|cause| error.contains(cause)), "{line}: {error}");
    assert!(!error.contains('\n') && error.len() < 500, "{line}: {error}");
    error
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

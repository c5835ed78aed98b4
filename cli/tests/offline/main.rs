//! The commands that need no cluster, as an operator runs them.
#![allow(clippy::panic, clippy::unwrap_used)]

mod convert;
mod explain;
mod interpret;

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use serde_json::Value;

/// Runs in the directory of the manual's examples, with `input` as standard input.
fn run(arguments: &str, input: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bothy"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples"));
    command.env("KUBECONFIG", "absent").env_remove("KUBERNETES_SERVICE_HOST");
    command.args(arguments.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that is refused reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

fn answer(arguments: &str, input: &str) -> Value {
    let output = run(&format!("{arguments} -o json"), input);
    assert!(output.status.success(), "{arguments}: {}", text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_refused(arguments: &str, input: &str, cause: &str) {
    let output = run(arguments, input);
    let said = text(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {output:?}");
    assert!(said.contains(cause) && output.stdout.is_empty(), "{arguments}: {cause}: {said}");
}

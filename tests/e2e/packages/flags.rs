//! Command lines that are refused before the machine is looked at.

use std::process::Command;

use bothy_tests::{programs, repository, temp_dir};

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_bad_flag_is_named_and_a_bad_token_is_not_shown() {
    for (flags, why) in [
        ("--token=abcdef.hushhush", "--token: expected a bootstrap token"),
        ("--token-file=/nonexistent", "--token-file: no file"),
        ("--organizations=a", "--token"),
        ("--node-type=local", "--node-type"),
        ("--node-name=Edge_1", "--node-name"),
        ("--node-labels=node-role.kubernetes.io/edge=", "kubectl label node"),
        ("--certificate-lifetime=1s", "--certificate-lifetime"),
        ("--static-pods=a", "--static-pods is not supported"),
        ("--config=a", "--config is not supported"),
        ("--reuse-cni-bin --token=hushhush", "--reuse-cni-bin has no effect"),
        ("http://127.0.0.1:1", "https://"),
    ] {
        let mut command = Command::new(programs::cli());
        let said = refusal(command.args(["join", "--dry-run"]).args(flags.split(' ')));
        assert!(said.contains(why) && !said.contains("hushhush"), "{flags}: {said}");
    }
}

#[test]
fn nothing_is_packaged_without_all_the_programs() {
    let (empty, mut command) = (temp_dir(), Command::new(repository().join("deploy/package")));
    let out = empty.path().join("out");
    let said = refusal(command.arg("--binaries").arg(empty.path()).arg("--out").arg(&out));
    assert!(said.contains("cannot run") && !out.exists(), "{said}");
}

//! The short form of the fault campaign: every kind of fault once, and the controls of its oracle.

use std::process::Command;

use bothy_tests::{needs_root, programs, repository};

#[test]
fn every_check_holds_after_every_kind_of_fault() {
    if needs_root("for its disks and its network namespace") {
        return;
    }
    let mut campaign = Command::new(env!("CARGO_BIN_EXE_show"));
    campaign.arg("campaign").current_dir(repository()).env("BOTHY_AGENT", programs::agent());
    let output = campaign.output().unwrap();
    let story = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{story}{}", String::from_utf8_lossy(&output.stderr));
    assert!(story.contains("Every check held after 12 of 12 faults"), "{story}");
}

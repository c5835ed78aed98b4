//! The demo checks each of its own steps.

use std::process::Command;

use bothy_tests::programs;

#[test]
fn every_step_holds() {
    let mut demo = Command::new(env!("CARGO_BIN_EXE_show"));
    demo.env("BOTHY_AGENT", programs::agent()).env("BOTHY_MANAGER", programs::manager());
    let output = demo.arg("demo").output().unwrap();
    let story = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{story}{}", String::from_utf8_lossy(&output.stderr));
    assert!(story.ends_with("Every step held.\n"), "{story}");
}

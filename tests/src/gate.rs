//! Which tests run here, and for how long.

use std::io::Write;

fn switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// Whether tests that have a ten-minute form should take it (`BOTHY_LONG=1`).
pub fn long() -> bool {
    switched_on("BOTHY_LONG")
}

/// Says that the calling test is skipped, or fails it under `BOTHY_NO_SKIP=1`. The caller then returns.
pub fn skip(reason: &str) {
    assert!(
        !switched_on("BOTHY_NO_SKIP"),
        "BOTHY_NO_SKIP is set, and this test cannot run: {reason}"
    );
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    // The test runner would swallow `eprintln!`.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// For `if needs_root("to mount a small disk") { return; }`: true, after a [`skip`], unless this is root.
#[must_use]
pub fn needs_root(purpose: &str) -> bool {
    let lacking = !nix::unistd::geteuid().is_root();
    if lacking {
        skip(&format!("needs root {purpose}"));
    }
    lacking
}

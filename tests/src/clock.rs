//! A wall clock for one program. The machine's own is never changed.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{AgentBuilder, repository, scratch, temp_dir};

/// A clock that starts out right. It must outlive the agents that go by it.
pub struct Clock(TempDir);

impl Clock {
    /// Builds the library that the agent preloads.
    #[expect(clippy::new_without_default, reason = "it runs the C compiler")]
    pub fn new() -> Self {
        let dir = temp_dir();
        let mut compiler = scratch::command("cc");
        compiler.current_dir(&dir).arg(repository().join("tests/src/clock.c"));
        let built = compiler.args(["-shared", "-fPIC", "-o", "clock.so", "-ldl"]).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        Self(dir)
    }

    /// Sets it this far ahead of the true time, at once. Timers are not affected.
    pub fn shift(&self, seconds: i64) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, seconds.to_string()).unwrap();
        fs::rename(draft, self.0.path().join("shift")).unwrap();
    }

    pub(crate) fn variables(&self) -> [(&'static str, PathBuf); 2] {
        let dir = self.0.path();
        [("LD_PRELOAD", dir.join("clock.so")), ("BOTHY_CLOCK_SHIFT", dir.join("shift"))]
    }
}

impl AgentBuilder {
    /// Makes the agent read the time of day from `clock`.
    pub fn clock(self, clock: &Clock) -> Self {
        clock.variables().into_iter().fold(self, |agent, (name, value)| agent.env(name, value))
    }
}

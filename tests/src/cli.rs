//! The real `bothy`.

use std::ffi::OsStr;
use std::process::Command;

use serde_json::Value;

use crate::{in_time, programs, scratch};

/// A run of `bothy` that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// Its progress and errors.
    pub stderr: String,
}

/// Runs `bothy` with these arguments, in the caller's network namespace.
pub async fn bothy(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Ran {
    let mut command = scratch::command(programs::cli());
    command.args(arguments);
    Ran::of(command).await
}

impl Ran {
    /// Runs any command to its end.
    pub async fn of(command: Command) -> Self {
        let what = format!("{command:?}");
        let mut command = tokio::process::Command::from(command);
        let output = in_time(&what, command.kill_on_drop(true).output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// What it printed, if it succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// What it printed, whatever its exit status.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:#?}"))
    }

    /// Checks that it ended with this status, and gave this cause.
    #[track_caller]
    pub fn fails(&self, code: i32, cause: &str) {
        assert!(
            self.code == Some(code) && self.stderr.contains(cause),
            "{code}, {cause}: {self:#?}"
        );
    }

    /// Checks that it failed, and gave this cause.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert!(
            matches!(self.code, Some(1 | 2)) && self.stderr.contains(cause),
            "{cause}: {self:#?}"
        );
    }
}

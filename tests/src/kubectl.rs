//! The real kubectl.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Output, Stdio};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::{in_time, programs, scratch, temp_dir};

/// kubectl with a home directory of its own, so with none of the user's settings and an empty cache.
pub struct Kubectl {
    target: [OsString; 2],
    home: TempDir,
}

impl Kubectl {
    /// kubectl with this kubeconfig.
    pub fn with_kubeconfig(path: &Path) -> Self {
        Self { target: ["--kubeconfig".into(), path.into()], home: temp_dir() }
    }

    /// kubectl with no credentials.
    pub fn with_server(url: &str) -> Self {
        Self { target: ["--server".into(), url.into()], home: temp_dir() }
    }

    /// A command with all three streams piped, for one that keeps running. Dropping its child kills it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::from(scratch::command(programs::find("kubectl")));
        command.env("HOME", self.home.path()).args(&self.target).args(args).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// What it prints. It must succeed.
    pub async fn run(&self, args: &[&str]) -> String {
        self.run_with_input(args, "").await
    }

    /// What it prints, given this standard input. It must succeed.
    pub async fn run_with_input(&self, args: &[&str], input: &str) -> String {
        finish(self.command(args), input).await.unwrap_or_else(|error| panic!("{error}"))
    }

    /// What it prints, or an error with its complaint.
    pub async fn try_run(&self, args: &[&str]) -> Result<String> {
        finish(self.command(args), "").await
    }
}

/// Runs a command to its end and returns its standard output.
pub(crate) async fn finish(mut command: Command, input: &str) -> Result<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let words: Vec<_> = command.as_std().get_args().collect();
    let what = format!("{} {words:?}", command.as_std().get_program().display());
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().unwrap();
    // A command that stops reading early explains itself in its output.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let (_, output) = in_time(&what, async { tokio::join!(feed, child.wait_with_output()) }).await;
    let Output { status, stdout, stderr } = output?;
    ensure!(status.success(), "{what}: {status}: {}", String::from_utf8_lossy(&stderr));
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

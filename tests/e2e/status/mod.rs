//! `bothy status`, `doctor` and `cache`, the web page, and what systemd is told.

mod cache;
mod doctor;
mod plugin;
mod reboot;
mod systemd;

use std::net::SocketAddr;

use bothy_tests::{Ran, bothy, eventually};
use serde_json::Value;

async fn ask(agent: SocketAddr, words: &str) -> Ran {
    bothy(words.split(' ').chain(["--address", &agent.to_string()])).await
}

/// Waits until `bothy status` shows what is `wanted`.
async fn status(agent: SocketAddr, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(what, async || {
        let status = ask(agent, "status -o json").await.json();
        if wanted(&status) { Ok(status) } else { Err(format!("{status:#}")) }
    })
    .await
}

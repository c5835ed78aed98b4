//! The etcd under a cluster.

use std::io::{Write, read_to_string};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::Process;
use crate::{Api, Port, programs, scratch, temp_dir};

/// A copy of etcd's data, from [`Cluster::backup`](crate::Cluster::backup).
pub struct Backup(TempDir);

pub(crate) struct Etcd {
    pub process: Process,
    data: PathBuf,
    client: Port,
    _peer: Port,
}

impl Etcd {
    pub fn new(dir: &Path) -> Self {
        let (client, peer, data) = (Port::free(), Port::free(), dir.join("etcd"));
        let mut command = scratch::command(programs::find("etcd"));
        command.arg("--data-dir").arg(&data).args([
            format!("--listen-client-urls=http://{}", client.address()),
            format!("--advertise-client-urls=http://{}", client.address()),
            format!("--listen-peer-urls=http://{}", peer.address()),
        ]);
        // A lone member still waits out an election at each start, and each tick costs processor time.
        command.args(["--heartbeat-interval=50", "--election-timeout=250"]);
        command.envs(scratch::LAZY_COLLECTOR);
        if cfg!(target_arch = "aarch64") {
            // etcd 3.4 does not start on Arm without it.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        Self { process: Process::new("etcd", command, dir), data, client, _peer: peer }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.client.address())
    }

    pub async fn start(&self) {
        self.process.spawn();
        let api = Api::plain(&self.url());
        self.process.until(async || api.try_get("/health").await).await;
    }

    pub async fn put(&self, batches: impl Iterator<Item = Vec<(String, Vec<u8>)>>) {
        let api = Api::plain(&self.url()).keep_alive();
        let commit = async |batch: Vec<(String, Vec<u8>)>| {
            let puts = batch.iter().map(|(key, value)| {
                let (key, value) = (STANDARD.encode(key), STANDARD.encode(value));
                format!(r#"{{"requestPut":{{"key":"{key}","value":"{value}"}}}}"#)
            });
            let body = format!(r#"{{"success":[{}]}}"#, puts.collect::<Vec<_>>().join(","));
            api.request("POST", "/v3/kv/txn").body(body).send().await.success().unwrap();
        };
        futures::stream::iter(batches).for_each_concurrent(64, commit).await;
    }

    pub async fn compact(&self) {
        let api = Api::plain(&self.url());
        // A watch from version N starts at N + 1, so it takes two more revisions to leave every cursor behind.
        let mut put = Value::Null;
        for _ in 0..2 {
            put = api.create("/v3/kv/put", json!({"key": "dGljaw=="})).await;
        }
        api.create(
            "/v3/kv/compaction",
            json!({"revision": put["header"]["revision"], "physical": true}),
        )
        .await;
    }

    pub fn backup(&self) -> Backup {
        let backup = Backup(temp_dir());
        self.finish_logging();
        self.process.freeze();
        copy(&self.data, &backup.0.path().join("etcd"));
        self.process.signal(Signal::SIGCONT);
        backup
    }

    /// A lone etcd before 3.4.21 may answer a write before it is in the log, but not after it has
    /// answered the next. This one changes nothing, so the revision stays.
    fn finish_logging(&self) {
        let body = json!({"key": "bm90aGluZw=="}).to_string();
        let head = format!("POST /v3/kv/deleterange HTTP/1.0\r\nContent-Length: {}", body.len());
        let mut stream = TcpStream::connect(self.client.address()).unwrap();
        write!(stream, "{head}\r\n\r\n{body}").unwrap();
        let answer = read_to_string(stream).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "etcd answered {answer}");
    }

    pub async fn restore(&self, backup: &Backup) {
        self.process.kill();
        std::fs::remove_dir_all(&self.data).unwrap();
        copy(&backup.0.path().join("etcd"), &self.data);
        self.start().await;
    }
}

fn copy(from: &Path, to: &Path) {
    assert!(
        scratch::command("cp").arg("-a").args([from, to]).status().unwrap().success(),
        "copying etcd's data"
    );
}

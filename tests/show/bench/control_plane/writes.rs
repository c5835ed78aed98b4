//! A control plane's write requests, from an audit log that holds nothing else.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use bothy_tests::{ClusterBuilder, User, temp_dir};
use serde_json::json;
use tempfile::TempDir;

const USER: &str = "control-plane";

pub struct Audit(TempDir);

/// Requests by resource, whatever their answer.
pub struct Writes(BTreeMap<String, u32>);

/// Whom both sides act as. Karmada's installers put it in this group, which the API server never holds back.
pub fn user() -> User {
    User::new(USER, &["system:masters"])
}

impl Audit {
    pub fn new() -> Self {
        let verbs = ["create", "update", "patch", "delete", "deletecollection"];
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": [USER], "verbs": verbs}],
        });
        let dir = temp_dir();
        fs::write(dir.path().join("policy"), policy.to_string()).unwrap();
        fs::write(dir.path().join("log"), "").unwrap();
        Self(dir)
    }

    pub fn of(&self, cluster: ClusterBuilder) -> ClusterBuilder {
        let dir = self.0.path().display();
        cluster
            .flag(&format!("--audit-policy-file={dir}/policy"))
            .flag(&format!("--audit-log-path={dir}/log"))
            .flag("--audit-log-maxsize=100000")
    }

    /// Grows with each write.
    pub fn position(&self) -> u64 {
        self.0.path().join("log").metadata().unwrap().len()
    }

    pub fn since(&self, position: u64) -> Writes {
        let mut log = File::open(self.0.path().join("log")).unwrap();
        log.seek(SeekFrom::Start(position)).unwrap();
        let mut counts = BTreeMap::new();
        for line in BufReader::new(log).lines().map_while(Result::ok) {
            let rest = line.split_once(r#""objectRef":{"resource":""#).map(|(_, rest)| rest);
            if let Some((resource, _)) = rest.and_then(|rest| rest.split_once('"')) {
                *counts.entry(resource.into()).or_default() += 1;
            }
        }
        Writes(counts)
    }
}

impl Writes {
    pub fn total(&self) -> f64 {
        self.0.values().sum::<u32>().into()
    }

    pub fn events(&self) -> f64 {
        self.0.get("events").copied().unwrap_or(0).into()
    }
}

impl fmt::Display for Writes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> =
            self.0.iter().map(|(resource, count)| format!("{count} {resource}")).collect();
        if parts.is_empty() { f.write_str("none") } else { f.write_str(&parts.join(", ")) }
    }
}

//! Takes a cluster's history straight from its etcd, so that neither the agent nor the API server has a part in it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use bothy_tests::decode::Object;
use bothy_tests::{Api, Cluster, Watch, eventually};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::history::{History, Manifests, State};
use super::objects::{PAYLOAD, SELECTED, serial};

/// A zero byte. As both ends of a range it stands for every key.
const ALL: &str = "AA==";

pub struct Record {
    etcd: Api,
    history: Arc<Mutex<History>>,
    task: JoinHandle<()>,
}

impl Record {
    /// Records what is written in the lanes' namespaces from now on.
    pub async fn begin(cluster: &Cluster) -> Self {
        let (etcd, mut history) = (cluster.etcd().keep_alive(), History::default());
        history.revision = revision(&etcd).await;
        let range = json!({"key": ALL, "range_end": ALL, "start_revision": history.revision + 1});
        let request = cluster.etcd().request("POST", "/v3/watch");
        let watch = Watch::new(request.json(&json!({"create_request": range})).stream().await);
        let history = Arc::new(Mutex::new(history));
        Self { etcd, task: tokio::spawn(follow(watch, history.clone())), history }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        // One lane's failure must not fail the others.
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the history has all that was written before the call.
    pub async fn catch_up(&self) {
        let latest = revision(&self.etcd).await;
        eventually("the record to catch up with etcd", async || {
            assert!(!self.task.is_finished(), "the record of etcd has broken off");
            self.history().revision >= latest
        })
        .await;
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn revision(etcd: &Api) -> u64 {
    number(&etcd.create("/v3/kv/range", json!({"key": ALL})).await["header"]["revision"])
}

fn number(value: &Value) -> u64 {
    value.as_str().unwrap().parse().unwrap()
}

fn bytes(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()
}

async fn follow(mut watch: Watch, history: Arc<Mutex<History>>) {
    loop {
        let message = watch.next().await;
        let result = &message["result"];
        assert!(result.is_object() && result["canceled"] != true, "etcd says {message}");
        let mut history = history.lock().unwrap_or_else(PoisonError::into_inner);
        for event in result["events"].as_array().into_iter().flatten() {
            let key = String::from_utf8(bytes(&event["kv"]["key"])).unwrap();
            let revision = number(&event["kv"]["mod_revision"]);
            assert!(revision <= history.revision + 1, "the record has a gap before {revision}");
            history.revision = revision;
            if is_churned(&key) {
                let value = (event["type"] != "DELETE").then(|| bytes(&event["kv"]["value"]));
                history.push(&key, revision, value.map(|value| state(&key, &value)));
            }
        }
    }
}

fn is_churned(key: &str) -> bool {
    let namespace = key.rsplit('/').nth(1).unwrap_or_default();
    namespace.contains("lane-") && !key.starts_with("/registry/events/")
}

fn state(key: &str, value: &[u8]) -> State {
    if key.starts_with("/registry/work.karmada.io/") {
        return work(&serde_json::from_slice(value).unwrap());
    }
    let object = Object::decode(value);
    let map = |name, number| object.values(&[("metadata", 1), (name, number), ("*", 2)]);
    State {
        digest: object.digest(),
        selected: map("labels", 11).iter().any(|value| value == SELECTED),
        serial: map("annotations", 12).iter().find_map(|value| serial(value)),
        ..State::default()
    }
}

fn work(work: &Value) -> State {
    if !work["metadata"]["deletionTimestamp"].is_null() {
        return State::default();
    }
    let mut manifests = Manifests::new();
    for manifest in work["spec"]["workload"]["manifests"].as_array().unwrap() {
        let text = |path: &str| manifest.pointer(path).and_then(Value::as_str).unwrap();
        let (namespace, name) = (text("/metadata/namespace"), text("/metadata/name"));
        let key = format!("/registry/{}s/{namespace}/{name}", text("/kind").to_lowercase());
        manifests.insert(key, serial(text(&format!("/metadata/annotations/{PAYLOAD}"))).unwrap());
    }
    let settled = work["status"]["conditions"].as_array().into_iter().flatten().any(|condition| {
        let current = condition["observedGeneration"] == work["metadata"]["generation"];
        current && condition["type"] == "Applied" && condition["status"] == "True"
    });
    State { manifests, settled, ..State::default() }
}

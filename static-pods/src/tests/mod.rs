mod crashes;
mod disk;
mod engine;
mod gate;
mod machine;
mod manifests;
mod probes;
mod pulls;

use std::{path::Path, sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{Release, SetName, Settings};

fn web() -> SetName {
    SetName { namespace: "default".into(), name: "web".into() }
}

/// Nothing listens on the runtime's socket.
fn settings(root: &Path) -> Settings {
    Settings {
        node_name: "edge".into(),
        root_dir: root.join("state"),
        manifest_dir: root.join("manifests"),
        cri_socket: root.join("cri.sock"),
        health_timeout: Duration::from_secs(120),
        login_files: Vec::new(),
        online: Arc::new(|| true),
    }
}

fn pod(hash: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "annotations": {"openyurt.io/static-pod-hash": hash}},
        "spec": {"containers": [{"name": "web", "image": format!("web:v{hash}")}]},
    })
}

fn text(hash: &str) -> String {
    pod(hash).to_string()
}

fn release(hash: &str) -> Release {
    Release { set: web(), hash: hash.into(), text: text(hash), retry: String::new() }
}

//! Karmada's control plane, on a plain API server with Bothy's Cluster CRD.

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bothy_tests::{Cluster, Port, User, temp_dir};
use clap::Args;
use serde_json::{Value, json};

use super::programs::{NO_ELECTION, Program, Programs};
use crate::bench::options::{directory, program};

const ALL: [&str; 4] =
    ["karmada_controller_manager", "karmada_scheduler", "karmada_webhook", "karmada_crds"];
/// The limit on retries, which is raised as that on requests is.
const RETRY_LIMIT: [&str; 2] = ["--rate-limiter-qps=5000", "--rate-limiter-bucket-size=10000"];

/// A webhook's group, resource, the end of its path, and whether updates pass through it as well.
type Hook = (&'static str, &'static str, &'static str, bool);
const POLICIES: Hook = ("policy", "propagationpolicies", "propagationpolicy", true);
const OVERRIDES: Hook = ("policy", "overridepolicies", "overridepolicy", true);
/// Those of an installation's webhooks that the load can reach.
const MUTATING: [Hook; 4] = [
    POLICIES,
    OVERRIDES,
    ("work", "resourcebindings", "resourcebinding", false),
    ("work", "works", "work", true),
];
const VALIDATING: [Hook; 3] =
    [POLICIES, OVERRIDES, ("work", "resourcebindings", "resourcebinding", true)];

#[derive(Args)]
#[group(requires_all = ALL)]
pub struct Karmada {
    /// Karmada's karmada-controller-manager, to measure beside the manager. It needs the next three flags.
    #[arg(long, required = false, value_name = "FILE", value_parser = program)]
    karmada_controller_manager: PathBuf,
    /// Its karmada-scheduler.
    #[arg(long, required = false, value_name = "FILE", value_parser = program)]
    karmada_scheduler: PathBuf,
    /// Its karmada-webhook.
    #[arg(long, required = false, value_name = "FILE", value_parser = program)]
    karmada_webhook: PathBuf,
    /// Its CRDs: charts/karmada/_crds/bases in its source.
    #[arg(long, required = false, value_name = "DIR", value_parser = directory)]
    karmada_crds: PathBuf,
}

impl Karmada {
    pub async fn install(&self, cluster: &Cluster) -> Programs {
        let crds = self.karmada_crds.to_str().unwrap();
        cluster.kubectl().run(&["create", "--validate=false", "--recursive", "-f", crds]).await;
        cluster.deploy("crds/clusters.cluster.karmada.io.yaml").await;

        let (port, dir) = (Port::free(), temp_dir());
        let credential = cluster.serving_credential(&User::new("webhook", &[]), &["127.0.0.1"]);
        for name in ["tls.crt", "tls.key"] {
            fs::write(dir.path().join(name), &credential).unwrap();
        }
        for (kind, verb, hooks) in
            [("mutating", "mutate", &MUTATING[..]), ("validating", "validate", &VALIDATING)]
        {
            let url = format!("https://{}/{verb}", port.address());
            let hooks: Value =
                hooks.iter().map(|hook| webhook(*hook, &url, &cluster.ca())).collect();
            let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
            cluster
                .admin()
                .create(&path, json!({"metadata": {"name": "karmada"}, "webhooks": hooks}))
                .await;
        }
        let serving = [
            "--bind-address=127.0.0.1",
            &format!("--secure-port={port}"),
            &format!("--cert-dir={}", dir.path().display()),
        ];
        let flags = [NO_ELECTION, RETRY_LIMIT[0], RETRY_LIMIT[1]];
        let mut webhook = Program::new(&self.karmada_webhook, cluster, &serving);
        webhook.serving = Some((port, dir));
        let scheduler = Program::new(&self.karmada_scheduler, cluster, &flags);
        let manager = Program::new(&self.karmada_controller_manager, cluster, &flags);
        Programs { all: vec![webhook, scheduler, manager], controller: "binding-controller" }
    }
}

fn webhook((group, resource, name, updates): Hook, url: &str, ca: &str) -> Value {
    let operations = if updates { &["CREATE", "UPDATE"][..] } else { &["CREATE"] };
    json!({
        "name": format!("{name}.karmada.io"),
        "clientConfig": {"url": format!("{url}-{name}"), "caBundle": STANDARD.encode(ca)},
        "rules": [{
            "apiGroups": [format!("{group}.karmada.io")],
            "apiVersions": ["*"],
            "resources": [resource],
            "operations": operations,
        }],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        // The longest allowed, so that a busy machine causes no retries.
        "timeoutSeconds": 30,
    })
}

//! The real bothy-manager.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;
use nix::sys::signal::Signal;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;
use tempfile::TempDir;

use crate::agent::client;
use crate::pki::trusting;
use crate::process::{Process, read_log, tail};
use crate::{Api, Clock, Cluster, Port, eventually, programs, scratch, temp_dir};

/// The settings of a [`Manager`].
#[derive(Default)]
#[must_use]
pub struct ManagerBuilder {
    args: Vec<OsString>,
    account: Option<(PathBuf, u16)>,
    env: Vec<(&'static str, PathBuf)>,
    by_url: bool,
}

impl ManagerBuilder {
    /// Adds one argument.
    pub fn arg(mut self, arg: &str) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Has it serve its webhooks on a free port, and register that URL. See [`webhooks_work`](crate::webhooks_work).
    pub fn webhooks(self) -> Self {
        Self { by_url: true, ..self }
    }

    /// Makes it read the time of day from `clock`.
    pub fn clock(self, clock: &Clock) -> Self {
        Self { env: clock.variables().into(), ..self }
    }

    /// Starts it and waits until it listens.
    pub async fn start(self) -> Manager {
        let (dir, metrics, probes) = (temp_dir(), Port::free(), Port::free());
        let mut command = scratch::command(programs::manager());
        let webhooks = Port::free();
        if let Some((files, port)) = self.account {
            let script = r#"to=/var/run/secrets/kubernetes.io; mount -t tmpfs none /var/run &&
                mkdir -p $to && ln -s "$0" $to/serviceaccount && exec "$@""#;
            command = scratch::command("unshare");
            command.args(["--mount", "sh", "-c", script]).arg(files).arg(programs::manager());
            command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
            command.env("KUBERNETES_SERVICE_PORT", port.to_string());
            command.arg(format!("--webhook-port={webhooks}"));
        }
        if self.by_url {
            command.arg(format!("--webhook-url=https://{}", webhooks.address()));
        }
        command.envs(self.env);
        command.arg(format!("--metrics-addr={}", metrics.address()));
        command.arg(format!("--health-probe-addr={}", probes.address())).args(self.args);
        let process = Process::new("bothy-manager", command, dir.path());
        process.spawn();
        let api = client(&probes);
        process.until(async || api.request("GET", "/healthz").try_send().await?.success()).await;
        Manager { process, metrics, probes, webhooks, _dir: dir }
    }
}

/// A manager process. The end of its log is shown if the test fails.
pub struct Manager {
    process: Process,
    metrics: Port,
    probes: Port,
    webhooks: Port,
    _dir: TempDir,
}

impl Manager {
    /// Applies `deploy/rbac/manager.yaml`, and starts one with just those rights and no election.
    pub async fn start(cluster: &Cluster) -> Self {
        Self::on(cluster).await.start().await
    }

    /// Begins the one that [`start`](Self::start) starts.
    pub async fn on(cluster: &Cluster) -> ManagerBuilder {
        cluster.deploy("rbac/manager.yaml").await;
        let kubeconfig = cluster.token_kubeconfig(Self::token(cluster).await, &cluster.url());
        Self::builder(&kubeconfig).arg("--leader-elect=false")
    }

    /// A token of the ServiceAccount in `deploy/rbac/manager.yaml`.
    pub async fn token(cluster: &Cluster) -> String {
        let path = "/api/v1/namespaces/kube-system/serviceaccounts/bothy-manager/token";
        let issued =
            cluster.admin().create(path, json!({"spec": {"expirationSeconds": 86400}})).await;
        issued["status"]["token"].as_str().unwrap().into()
    }

    /// Begins one with this kubeconfig, on free ports.
    pub fn builder(kubeconfig: &Path) -> ManagerBuilder {
        ManagerBuilder {
            args: vec!["--kubeconfig".into(), kubeconfig.into()],
            ..Default::default()
        }
    }

    /// Begins one that finds its ServiceAccount where a pod does. It needs root.
    pub async fn in_pod(cluster: &Cluster) -> ManagerBuilder {
        let files = cluster.file("serviceaccount");
        std::fs::create_dir_all(&files).unwrap();
        let token = Self::token(cluster).await;
        for (name, text) in
            [("token", &*token), ("ca.crt", &cluster.ca()), ("namespace", "kube-system")]
        {
            std::fs::write(files.join(name), text).unwrap();
        }
        ManagerBuilder { account: Some((files, cluster.address().port())), ..Default::default() }
    }

    /// A client of the probe port.
    pub fn probes(&self) -> Api {
        client(&self.probes)
    }

    /// Where it serves its webhooks.
    pub fn webhook_address(&self) -> std::net::SocketAddr {
        self.webhooks.address()
    }

    /// A client of the webhook port that trusts this certificate, in PEM.
    pub fn webhooks(&self, certificate: &str) -> Api {
        let tls = trusting(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap());
        Api::new(
            &format!("https://{}", self.webhooks.address()),
            Some(tls.with_no_client_auth().into()),
        )
    }

    /// Waits until the answer of `/readyz` has this status and contains `text`.
    pub async fn reports(&self, status: u16, text: &str) {
        eventually(&format!("/readyz to say {text:?}"), async || -> Result<()> {
            let reply = self.probes().request("GET", "/readyz").try_send().await?;
            anyhow::ensure!(reply.status == status && reply.text().contains(text), "{reply:?}");
            Ok(())
        })
        .await;
    }

    /// The sum of the series that match `name` or `name{label="value",...}`, if there are any.
    pub async fn metric(&self, selector: &str) -> Option<f64> {
        client(&self.metrics).metric(selector).await
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        read_log(self.process.log())
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.process.signal(Signal::SIGTERM);
        self.process.exit().await
    }
}

/// Waits until the API server has a manager's webhooks change a pod, which is not stored.
pub async fn webhooks_work(cluster: &Cluster) {
    let pod = json!({
        "metadata": {"name": "probe", "annotations": {"apps.openyurt.io/exclude-host-network-pool": "true"}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    });
    eventually("the webhooks to be called", async || {
        let pods = "/api/v1/namespaces/default/pods?dryRun=All";
        cluster.admin().create(pods, pod.clone()).await["spec"]["affinity"].is_object()
    })
    .await;
}

impl Drop for Manager {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", tail(self.process.log(), 60));
        }
    }
}

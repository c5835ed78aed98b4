//! A real etcd and kube-apiserver, with Node and RBAC authorization and no controllers.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use rcgen::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::etcd::{Backup, Etcd};
use crate::pki::{Authority, QUICK_CURVE};
use crate::process::{Process, read_log};
use crate::site::GATEWAY;
use crate::{Api, Kubectl, Port, User, programs, repository, scratch, temp_dir, unique};

const NO_WATCH_CACHE: &str = "--watch-cache=false";
const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]";

/// The settings of a [`Cluster`].
#[derive(Default)]
pub struct ClusterBuilder {
    flags: Vec<String>,
    pub(crate) service_accounts: bool,
}

impl ClusterBuilder {
    /// Passes a flag to kube-apiserver, after the usual ones.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Serves straight from etcd. Streaming lists then work with any etcd, and [`Cluster::compact`] needs no restart.
    pub fn without_watch_cache(self) -> Self {
        self.flag(NO_WATCH_CACHE)
    }

    /// Records every request, for [`Cluster::audit`].
    pub fn audit(self) -> Self {
        self.flag("--audit-policy-file=audit.yaml").flag("--audit-log-path=audit.log")
    }

    /// Returns once the API server is ready.
    pub async fn start(self) -> Cluster {
        let (dir, port, authority) = (temp_dir(), Port::free(), Authority::new(QUICK_CURVE));
        write_certificates(dir.path(), &authority, "");
        let tokens = KeyPair::generate_for(QUICK_CURVE).unwrap();
        for (name, text) in [
            ("tokens.key", tokens.serialize_pem()),
            ("tokens.pub", tokens.public_key_pem()),
            ("audit.yaml", AUDIT_POLICY.into()),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
        }

        let etcd = Etcd::new(dir.path());
        let mut command = scratch::command(programs::find("kube-apiserver"));
        command
            .current_dir(&dir)
            .args([format!("--etcd-servers={}", etcd.url()), format!("--secure-port={port}")]);
        command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=clients.crt",
            "--kubelet-client-certificate=admin.crt",
            "--kubelet-client-key=admin.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-signing-key-file=tokens.key",
            "--service-account-key-file=tokens.pub",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-bootstrap-token-auth",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            // Compaction happens when a test asks for it.
            "--etcd-compaction-interval=0",
        ]);
        if !self.service_accounts {
            // No controller is there to make each namespace's ServiceAccount.
            command.arg("--disable-admission-plugins=ServiceAccount");
        }
        command.args(&self.flags).envs(scratch::LAZY_COLLECTOR);
        let server = Process::new("kube-apiserver", command, dir.path());
        let watch_cache = !self.flags.iter().any(|flag| flag == NO_WATCH_CACHE);
        let cluster = Cluster { server, etcd, authority, watch_cache, port, dir };
        cluster.etcd.start().await;
        cluster.start_api_server().await;
        cluster
    }
}

/// `former` is a CA whose clients are still accepted.
fn write_certificates(dir: &std::path::Path, authority: &Authority, former: &str) {
    let names = ["127.0.0.1", "::1", "localhost", "kubernetes.default.svc", "10.96.0.1", GATEWAY];
    let (server, admin) = (authority.server(&names), authority.client(&User::admin()));
    for (name, text) in [
        ("ca.crt", authority.pem()),
        ("ca.key", authority.key()),
        ("clients.crt", authority.pem() + former),
        ("server.crt", server.certificate),
        ("server.key", server.key),
        ("admin.crt", admin.certificate),
        ("admin.key", admin.key),
    ] {
        fs::write(dir.join(name), text).unwrap();
    }
}

/// A control plane on loopback. Nothing schedules pods, collects garbage or finishes deleting a namespace.
pub struct Cluster {
    server: Process,
    etcd: Etcd,
    authority: Authority,
    watch_cache: bool,
    port: Port,
    dir: TempDir,
}

impl Cluster {
    /// For a cluster with other settings.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// A cluster of the caller's own. It costs several seconds of CPU: prefer [`Cluster::shared`].
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// One cluster, audited, for all tests of this process. Keep to a [`namespace`](Self::namespace) and
    /// [`unique`] names, and do not stop, pause, compact or restore it.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Cluster> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::builder().audit().start()).await
    }

    /// A second shared cluster, [without a watch cache](ClusterBuilder::without_watch_cache).
    pub async fn shared_without_watch_cache() -> &'static Self {
        static SHARED: OnceCell<Cluster> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::builder().audit().without_watch_cache().start()).await
    }

    /// Makes a fresh namespace with its `default` ServiceAccount, and returns its name.
    pub async fn namespace(&self) -> String {
        let (api, name) = (self.admin(), unique("test"));
        api.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
        // Applied, since a site's controller may be quicker.
        api.apply(
            &format!("/api/v1/namespaces/{name}/serviceaccounts/default"),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        )
        .await;
        name
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address())
    }

    /// The certificate authority, in PEM.
    pub fn ca(&self) -> String {
        self.authority.pem()
    }

    /// The authority's pin, for `--discovery-token-ca-cert-hash`: `sha256:HEX`.
    pub fn ca_pin(&self) -> String {
        self.authority.pin()
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// A certificate for this user and its P-384 key, in PEM.
    pub fn credential(&self, user: &User) -> String {
        let credential = self.authority.client_with(user, &rcgen::PKCS_ECDSA_P384_SHA384);
        credential.certificate + &credential.key
    }

    /// A serving certificate that names this user, and its key, in PEM.
    pub fn serving_credential(&self, user: &User, names: &[&str]) -> String {
        let credential = self.authority.server_as(user, names);
        credential.certificate + &credential.key
    }

    /// Restarts the API server under a new authority, with P-384 keys. It still accepts the clients of the old one.
    pub async fn replace_authority(&mut self) {
        self.stop_api_server();
        let new = Authority::new(&rcgen::PKCS_ECDSA_P384_SHA384);
        let former = std::mem::replace(&mut self.authority, new);
        write_certificates(self.dir.path(), &self.authority, &former.pem());
        self.start_api_server().await;
    }

    /// A client that is allowed everything.
    pub fn admin(&self) -> Api {
        self.api(&User::admin())
    }

    /// A client with this user's certificate.
    pub fn api(&self, user: &User) -> Api {
        Api::new(&self.url(), Some(self.authority.tls(Some(user))))
    }

    /// A client with no certificate, for bearer tokens.
    pub fn anonymous(&self) -> Api {
        Api::new(&self.url(), Some(self.authority.tls(None)))
    }

    /// Writes a kubeconfig that goes straight to the API server.
    pub fn kubeconfig(&self, user: &User) -> PathBuf {
        self.kubeconfig_at(user, &self.url())
    }

    /// Writes a kubeconfig that goes to `url`, a [`Link`](crate::Link) for example.
    pub fn kubeconfig_at(&self, user: &User, url: &str) -> PathBuf {
        let path = self.dir.path().join(unique("kubeconfig"));
        fs::write(&path, self.authority.kubeconfig(user, url)).unwrap();
        path
    }

    /// kubectl as the administrator.
    pub fn kubectl(&self) -> Kubectl {
        Kubectl::with_kubeconfig(&self.kubeconfig(&User::admin()))
    }

    /// Applies a file or directory of the project's `deploy/`.
    pub async fn deploy(&self, path: &str) {
        let path = repository().join("deploy").join(path);
        let args = ["apply", "--server-side", "--validate=false", "-f", path.to_str().unwrap()];
        self.kubectl().run(&args).await;
    }

    /// Applies OpenYurt's part of `deploy/crds`. Karmada's costs the API server seconds.
    pub async fn deploy_node_kinds(&self) {
        let files = fs::read_dir(repository().join("deploy/crds")).unwrap();
        let files = files.map(|file| format!("--filename={}", file.unwrap().path().display()));
        let files = Vec::from_iter(files.filter(|file| file.ends_with(".openyurt.io.yaml")));
        let mut args = vec!["apply", "--server-side", "--validate=false"];
        args.extend(files.iter().map(String::as_str));
        self.kubectl().run(&args).await;
    }

    /// Kills the API server: its connections are closed and its port refuses.
    pub fn stop_api_server(&self) {
        self.server.kill();
    }

    /// Starts the API server on the same port, and waits until it is ready.
    pub async fn start_api_server(&self) {
        self.server.spawn();
        let api = self.admin();
        // It can be ready a moment before it has made what every cluster has.
        let paths = [
            "/readyz",
            "/api/v1/namespaces/kube-public",
            "/api/v1/namespaces/kube-node-lease",
            "/api/v1/namespaces/default/services/kubernetes",
        ];
        for path in paths {
            self.server.until(async || api.request("GET", path).try_send().await?.success()).await;
        }
    }

    /// Stops and starts the API server.
    pub async fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server().await;
    }

    /// The API server's processor time since its last start.
    pub fn api_server_cpu(&self) -> std::time::Duration {
        self.server.cpu()
    }

    /// etcd's processor time since its last start.
    pub fn etcd_cpu(&self) -> std::time::Duration {
        self.etcd.process.cpu()
    }

    /// A client of etcd's JSON gateway.
    pub fn etcd(&self) -> Api {
        Api::plain(&self.etcd.url())
    }

    /// Freezes etcd: the API server still takes connections, but whatever needs storage hangs.
    pub fn pause_etcd(&self) {
        self.etcd.process.freeze();
    }

    /// Undoes [`pause_etcd`](Self::pause_etcd).
    pub fn resume_etcd(&self) {
        self.etcd.process.signal(Signal::SIGCONT);
    }

    /// Discards history, so that a new watch from any version given out so far gets 410.
    /// A watch cache has a history of its own, so an API server that has one is restarted.
    pub async fn compact(&self) {
        self.etcd.compact().await;
        if self.watch_cache {
            self.restart_api_server().await;
        }
    }

    /// Writes straight to etcd, far quicker than the API allows, and restarts the API server. Each batch of keys
    /// and values gets a version of its own.
    pub async fn plant(&self, batches: impl Iterator<Item = Vec<(String, Vec<u8>)>>) {
        self.stop_api_server();
        self.etcd.put(batches).await;
        self.start_api_server().await;
    }

    /// Copies etcd's data.
    pub fn backup(&self) -> Backup {
        self.etcd.backup()
    }

    /// Goes back to a backup, resource versions included, and restarts the API server.
    pub async fn restore(&self, backup: &Backup) {
        self.stop_api_server();
        self.etcd.restore(backup).await;
        self.start_api_server().await;
    }

    /// The audit events so far, with `verb`, `requestURI`, `user`, `userAgent`, `objectRef` and `responseStatus`.
    /// A request is logged just after its answer; a watch also when it starts (`stage` is `ResponseStarted`).
    pub fn audit(&self) -> Vec<Value> {
        self.audit_with("")
    }

    /// The audit events that hold `text` anywhere. On a shared cluster, parsing all takes seconds.
    pub fn audit_with(&self, text: &str) -> Vec<Value> {
        let path = self.dir.path().join("audit.log");
        assert!(path.exists(), "this cluster was started without audit()");
        let log = read_log(&path);
        // The last line may be half written.
        log.lines()
            .filter(|line| line.contains(text))
            .map_while(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

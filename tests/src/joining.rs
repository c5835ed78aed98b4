//! What an administrator does to let a node or a member join: tokens, `cluster-info` and approvals.

use std::fmt;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::{Api, Cluster, eventually, unique};

/// The collection of CertificateSigningRequests.
pub const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
/// The group of the tokens that `kubeadm token create` and `yurtadm token create` make.
pub const NODE_TOKENS: &str = "system:bootstrappers:kubeadm:default-node-token";
/// The group of the tokens that `karmadactl token create` makes.
pub const MEMBER_TOKENS: &str = "system:bootstrappers:karmada:default-cluster-token";

const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";

/// A bootstrap token. It prints as `ID.SECRET`.
#[derive(Clone, Debug)]
pub struct BootstrapToken {
    id: String,
    secret: String,
}

impl BootstrapToken {
    /// The user that it authenticates as.
    pub fn user(&self) -> String {
        format!("system:bootstrap:{}", self.id)
    }
}

impl fmt::Display for BootstrapToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.id, self.secret)
    }
}

impl Cluster {
    /// Makes `kube-public/cluster-info` as kubeadm does, for the controller `bootstrapsigner` to sign.
    pub async fn publish_cluster_info(&self) {
        let kubeconfig = format!(
            "apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {}
    server: {}
  name: \"\"
contexts: null
current-context: \"\"
kind: Config
users: null
",
            STANDARD.encode(self.ca()),
            self.url(),
        );
        let map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "cluster-info"},
            "data": {"kubeconfig": kubeconfig},
        });
        self.admin().apply(CLUSTER_INFO, map).await;
    }

    /// Makes a token in this group, such as [`NODE_TOKENS`]. Returns once the API server takes it, and once it has
    /// signed `cluster-info` if there is one.
    pub async fn bootstrap_token(&self, group: &str) -> BootstrapToken {
        let random = |length| (0..length).map(|_| fastrand::digit(36)).collect();
        let token = BootstrapToken { id: random(6), secret: random(16) };
        let secret = json!({
            "metadata": {"name": format!("bootstrap-token-{}", token.id)},
            "type": "bootstrap.kubernetes.io/token",
            "stringData": {
                "token-id": token.id,
                "token-secret": token.secret,
                "usage-bootstrap-authentication": "true",
                "usage-bootstrap-signing": "true",
                "auth-extra-groups": group,
            },
        });
        let (admin, holder) = (self.admin(), self.bearer(&token));
        admin.create(SECRETS, secret).await;
        eventually("the token to be taken", async || holder.status("/api").await == 200).await;
        if admin.status(CLUSTER_INFO).await == 200 {
            let key = format!("jws-kubeconfig-{}", token.id);
            let signed = async || admin.get(CLUSTER_INFO).await["data"][&key].is_string();
            eventually("cluster-info to be signed", signed).await;
        }
        token
    }

    /// Deletes a token, and waits the ten seconds or so for which the API server remembers it.
    pub async fn revoke_token(&self, token: &BootstrapToken) {
        self.admin().delete(&format!("{SECRETS}/bootstrap-token-{}", token.id)).await;
        let holder = self.bearer(token);
        eventually("the token to be refused", async || holder.status("/api").await == 401).await;
    }

    /// A client with this bearer token.
    pub fn bearer(&self, token: impl fmt::Display) -> Api {
        self.anonymous().with_header("authorization", &format!("Bearer {token}"))
    }

    /// Writes a kubeconfig with this bearer token, which goes to `url`.
    pub fn token_kubeconfig(&self, token: impl fmt::Display, url: &str) -> PathBuf {
        let authority = STANDARD.encode(self.ca());
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": "test", "user": {"token": token.to_string()}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        let path = self.file(&unique("kubeconfig"));
        std::fs::write(&path, kubeconfig.to_string()).unwrap();
        path
    }

    /// The CSRs that this user has made and that are neither approved nor denied.
    pub async fn pending_csrs(&self, user: &str) -> Vec<Value> {
        let list = self.admin().get(CSRS).await;
        let csrs = list["items"].as_array().unwrap().iter();
        csrs.filter(|csr| csr["spec"]["username"] == user && csr["status"]["conditions"].is_null())
            .cloned()
            .collect()
    }

    /// Approves a CSR, as `kubectl certificate approve` does.
    pub async fn approve(&self, name: &str) {
        let condition = json!({"type": "Approved", "status": "True", "reason": "TestApprove"});
        let patch = json!({"status": {"conditions": [condition]}});
        self.admin().patch(&format!("{CSRS}/{name}/approval"), patch).await;
    }

    /// Waits for a pending CSR of this user, approves it, and returns it as it was.
    pub async fn approve_next(&self, user: &str) -> Value {
        let pending = async || self.pending_csrs(user).await.pop();
        let csr = eventually(&format!("a CSR from {user}"), pending).await;
        self.approve(csr["metadata"]["name"].as_str().unwrap()).await;
        csr
    }

    /// Waits for a CSR's certificate, and returns it in PEM.
    pub async fn certificate(&self, name: &str) -> String {
        let (admin, path) = (self.admin(), format!("{CSRS}/{name}"));
        let signed = async || match &admin.get(&path).await["status"] {
            status if status["certificate"].is_string() => Ok(status["certificate"].clone()),
            status => Err(status.to_string()),
        };
        let encoded = eventually(&format!("the CSR {name} to be signed"), signed).await;
        String::from_utf8(STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    }
}

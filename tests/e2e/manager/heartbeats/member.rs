//! A node with neither kubelet nor hub. The test does what they would, with the node's own rights.

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::heartbeat::{BEAT_PREFIX, Beat, CHALLENGE, LeaseState, WATCHED};
use bothy_api::pools::NODE_POOL;
use bothy_tests::{Api, Cluster, User, eventually, unique};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_ASN1_SIGNING, EcdsaKeyPair};
use rustls::SignatureScheme;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::manager::pools::has;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
pub const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";
/// By its clock, which is far behind the manager's.
pub const BOOT: &str = "2020-01-01T00:00:00.000000Z";

/// Makes a pool, and returns its name.
pub async fn pool(cluster: &Cluster) -> String {
    let (api, name) = (cluster.admin(), unique("pool"));
    eventually("NodePools", async || api.try_get(POOLS).await).await;
    let mut pool =
        json!({"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "spec": {}});
    pool["metadata"] = json!({"name": name});
    api.create(POOLS, pool).await;
    name
}

pub struct Member {
    pub name: String,
    pub api: Api,
    /// A certificate and its key, in PEM.
    credential: String,
}

impl Member {
    pub async fn of(cluster: &Cluster, pool: &str) -> Self {
        let name = unique("member");
        let (api, credential) =
            (cluster.api(&User::node(&name)), cluster.credential(&User::node(&name)));
        let metadata = json!({"name": name, "labels": {NODE_POOL: pool}});
        api.create("/api/v1/nodes", json!({"metadata": metadata})).await;
        api.create(LEASES, json!({"metadata": {"name": name}, "spec": {"renewTime": BOOT}})).await;
        Self { name, api, credential }
    }

    pub fn node(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    pub fn lease(&self) -> String {
        format!("{LEASES}/{}", self.name)
    }

    pub async fn report_ready(&self) {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": BOOT});
        self.api
            .patch(&(self.node() + "/status"), json!({"status": {"conditions": [ready]}}))
            .await;
    }

    /// As kubelet does, which keeps labels and annotations.
    pub async fn renew(&self) {
        let later = json!({"spec": {"renewTime": "2020-01-01T00:10:00.000000Z"}});
        self.api.patch(&self.lease(), later).await;
    }

    /// A heartbeat of `node` for `voucher`, who reads the Lease, with this member's signature.
    pub async fn sign(&self, node: &Self, voucher: &Self) -> Beat {
        let read = async || voucher.api.try_get(&node.lease()).await;
        let metadata = eventually("the right to read a Lease", read).await["metadata"].take();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let lease = LeaseState {
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            challenge: text(&metadata["annotations"][CHALLENGE]),
        };
        let (pem, random) = (self.credential.as_bytes(), SystemRandom::new());
        let certificates =
            vec![BASE64_STANDARD.encode(CertificateDer::from_pem_slice(pem).unwrap())];
        let scheme = SignatureScheme::ECDSA_NISTP384_SHA384.into();
        let beat =
            Beat { node: node.name.clone(), lease, certificates, scheme, signature: "".into() };
        let key = PrivatePkcs8KeyDer::from_pem_slice(pem).unwrap();
        let key = EcdsaKeyPair::from_pkcs8(
            &ECDSA_P384_SHA384_ASN1_SIGNING,
            key.secret_pkcs8_der(),
            &random,
        );
        let signature = key.unwrap().sign(&random, &beat.message(&voucher.name)).unwrap();
        Beat { signature: BASE64_STANDARD.encode(signature), ..beat }
    }

    /// Puts these texts on its Lease as heartbeats.
    pub async fn offer(&self, texts: impl IntoIterator<Item = String>) {
        let numbered = texts.into_iter().enumerate();
        let beats =
            Value::from_iter(numbered.map(|(at, text)| (format!("{BEAT_PREFIX}{at}"), text)));
        let metadata = json!({"labels": {WATCHED: "true"}, "annotations": beats});
        self.api.patch(&self.lease(), json!({"metadata": metadata})).await;
    }

    /// Offers one, and waits until the manager has dealt with it.
    pub async fn pass_on(&self, beat: &Beat) {
        self.offer([json!(beat).to_string()]).await;
        self.is_tidy().await;
    }

    /// Waits until its Lease has no labels and no annotations.
    pub async fn is_tidy(&self) {
        self.sees(&self.lease(), json!({"metadata": {"labels": null, "annotations": null}})).await;
    }

    /// Beats by way of `voucher` until its Lease is renewed, and returns the heartbeat that did it.
    pub async fn beat(&self, voucher: &Self) -> Beat {
        let before = self.renewed().await;
        eventually(&format!("{} to be vouched for", self.name), async || {
            let beat = self.sign(self, voucher).await;
            voucher.pass_on(&beat).await;
            (self.renewed().await != before).then_some(beat)
        })
        .await
    }

    pub async fn renewed(&self) -> Value {
        self.api.get(&self.lease()).await["spec"]["renewTime"].take()
    }

    /// Waits until the object at `path` has what `part` has. A null stands for absence.
    pub async fn sees(&self, path: &str, part: Value) {
        eventually(&format!("{path} to have {part}"), async || {
            let object = self.api.try_get(path).await?;
            ensure!(has(&object, &part), "{object}");
            Ok(())
        })
        .await;
    }
}

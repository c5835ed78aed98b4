//! Learns a cluster's CA from `kube-public/cluster-info`, with nothing but a token and pins.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_link::Settings;
use serde_json::Value;

use crate::{Api, Authority, Cluster, Error, Pin, Token};

const PATH: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";

/// The CAs that `cluster` publishes. Without `pins`, whoever knows the token is believed.
pub(crate) async fn discover(
    cluster: &Cluster,
    settings: &Settings,
    token: &Token,
    pins: Option<&BTreeSet<Pin>>,
) -> Result<Authority, Error> {
    let fetch = async |config: kube::Config| {
        signed_authority(&Api::connect(&config, settings).await?.object(PATH).await?, token)
    };
    let claimed = fetch(cluster.unverified()).await?;
    // Only the pinned ones: anybody with the token can sign a bundle that adds a CA to the real one.
    let authority = claimed.only(|pin| pins.is_none_or(|pins| pins.contains(pin)));
    if authority.is_empty() {
        return Err(Error::Failed(format!(
            "the CA in cluster-info is {claimed}, which matches no CA certificate hash that was given"
        )));
    }
    fetch(Cluster { authority, ..cluster.clone() }.anonymous()).await
}

pub(crate) fn signed_authority(info: &Value, token: &Token) -> Result<Authority, Error> {
    let bad = |why: &str| Error::Failed(format!("cluster-info {why}"));
    let text = info["data"]["kubeconfig"].as_str().ok_or_else(|| bad("holds no kubeconfig"))?;
    let jws = info["data"][format!("jws-kubeconfig-{}", token.id())].as_str().ok_or_else(|| {
        bad("has no signature for this token: it is unknown, expired, or not for signing")
    })?;
    if !token.signed(text, jws) {
        return Err(bad("is not signed with this token: its secret part is wrong"));
    }
    // Not as a Kubeconfig: Karmada's has a cluster without a name, which kube refuses.
    let file: Value = serde_saphyr::from_str(text).unwrap_or_default();
    let mut clusters = file["clusters"].as_array().into_iter().flatten();
    let data = clusters.find_map(|named| named["cluster"]["certificate-authority-data"].as_str());
    data.and_then(|data| Authority::from_pem(&BASE64_STANDARD.decode(data).ok()?))
        .ok_or_else(|| bad("holds no CA certificate"))
}

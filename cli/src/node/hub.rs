//! What a join asks of the agent that it has started.

use std::{collections::BTreeSet, net::SocketAddr, time::Duration};

use anyhow::{Result, bail, ensure};
use bothy_enrol::{Pin, Token};
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::record::Record;
use crate::{
    admin::Admin,
    progress::{Look, wait},
};

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

pub struct Hub {
    admin: SocketAddr,
    proxy: SocketAddr,
}

impl Hub {
    pub fn of(record: &Record) -> Self {
        Self { admin: record.admin, proxy: record.proxy }
    }

    pub async fn listening(&self, limit: Duration) -> Result<()> {
        wait("the agent", limit, async || Ok(look(self.admin, "/v1/healthz", None).await))
            .await
            .map(drop)
    }

    /// A write shows that the API server answers, which a read from an earlier cache would not.
    pub async fn answering(&self, limit: Duration) -> Result<()> {
        let slices =
            json!({"verb": "list", "group": "discovery.k8s.io", "resource": "endpointslices"});
        let review = json!({"spec": {"resourceAttributes": slices}});
        let ask = async || Ok(look(self.proxy, ACCESS_REVIEWS, Some(&review)).await);
        let verdict = wait("the API server to answer through the hub", limit, ask).await?;
        ensure!(
            verdict["status"]["allowed"] == true,
            "nodes may not list EndpointSlices, so kube-proxy would fail behind the hub. \
             Run `bothy init` at the control plane, or apply deploy/rbac/node.yaml"
        );
        Ok(())
    }

    /// Only kubelet renews the Lease, and the one that did not use the hub has ended.
    pub async fn kubelet_reporting(&self, node: &str, limit: Duration) -> Result<()> {
        let mut first = None;
        wait("kubelet", limit, async || {
            for path in [format!("/api/v1/nodes/{node}"), format!("{LEASES}/{node}")] {
                let renewed = match look(self.proxy, &path, None).await {
                    Look::Done(found) => found["spec"]["renewTime"].as_str().map(String::from),
                    Look::NotYet(why) => return Ok(Look::NotYet(why)),
                };
                if renewed.is_some_and(|now| *first.get_or_insert(now.clone()) != now) {
                    return Ok(Look::Done(()));
                }
            }
            Ok(Look::NotYet("it has yet to renew its Lease".into()))
        })
        .await
    }
}

/// Without `pins`, the cluster must have a CA that the agent trusts.
pub async fn give_token(admin: Admin, token: &Token, pins: &BTreeSet<Pin>) -> Result<()> {
    let pins = pins.iter().map(Pin::to_string).reduce(|all, pin| all + "," + &pin);
    let body = json!({"jointoken": token.expose(), "cacerthash": pins});
    match admin.send(Method::POST, "/v1/token", body.to_string().into()).await? {
        (StatusCode::OK, _) => Ok(()),
        (_, why) => bail!("{}", String::from_utf8_lossy(&why).trim()),
    }
}

/// A GET, or with a `body` a POST. A failure may pass, and so is no error.
async fn look(address: SocketAddr, path: &str, body: Option<&Value>) -> Look<Value> {
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let body = body.map(Value::to_string).unwrap_or_default();
    let Ok((status, answer)) = Admin(address).send(method, path, body.into()).await else {
        return Look::NotYet(format!("nothing answers at {address}"));
    };
    let json: Value = serde_json::from_slice(&answer).unwrap_or_default();
    if status.is_success() {
        return Look::Done(json);
    }
    let text = String::from_utf8_lossy(&answer);
    Look::NotYet(json["message"].as_str().unwrap_or(text.trim()).into())
}

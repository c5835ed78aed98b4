//! Real 429s: the API server gives an agent's users a single seat, and a rival keeps it taken.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::{Api, Cluster, JSON, Link, User, eventually};

const SCHEMAS: &str = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas";
const OPEN_TO_ALL: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
/// The server sees no request until the handshake and a whole TLS record have come.
const FIRST_RECORD: u64 = 40_000;

/// Lasts until it is ended.
pub struct Storm {
    admin: Api,
    schema: String,
    rival: JoinHandle<()>,
    _trickle: Link,
}

impl Storm {
    /// The priority level that must exist for a storm on the node or member of that name.
    pub fn level(name: &str) -> Value {
        let limited = json!({
            "nominalConcurrencyShares": 0,
            "borrowingLimitPercent": 0,
            "limitResponse": {"type": "Reject"},
        });
        json!({
            "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
            "kind": "PriorityLevelConfiguration",
            "metadata": {"name": name},
            "spec": {"type": "Limited", "limited": limited},
        })
    }

    /// Returns once requests are being refused.
    pub async fn begin(cluster: &Cluster, name: &str) -> Self {
        let users = [format!("system:node:{name}"), format!("system:karmada:agent:{name}")];
        let user = cluster.api(&User::new(&users[1], &[]));
        let all = json!({
            "verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true,
        });
        let subjects = users.map(|name| json!({"kind": "User", "user": {"name": name}}));
        let spec = json!({
            "matchingPrecedence": 50,
            "priorityLevelConfiguration": {"name": name},
            "rules": [{"subjects": subjects, "resourceRules": [all]}],
        });
        let (admin, schema) = (cluster.admin(), json!({"metadata": {"name": name}, "spec": spec}));
        insist(&admin, "POST", SCHEMAS, &schema, 409).await;

        // A write whose body trickles in holds its seat, but only one that came after the schema holds this one.
        let trickle = Link::to(cluster);
        trickle.throttle(Some(100_000));
        let slow = user.at(&trickle.url());
        let write = || {
            let slow = slow.clone();
            tokio::spawn(async move {
                loop {
                    let write = slow.request("POST", OPEN_TO_ALL);
                    write
                        .header("content-type", JSON)
                        .body(vec![b' '; 1_500_000])
                        .try_send()
                        .await
                        .ok();
                    sleep(Duration::from_millis(100)).await;
                }
            })
        };
        let mut rival = write();
        eventually("the API server to answer 429", async || {
            let before = trickle.traffic().up;
            let has_begun = async || trickle.traffic().up > before + FIRST_RECORD;
            eventually("the rival's write to begin", has_begun).await;
            let reply = user.request("GET", "/api/v1/namespaces/default").try_send().await;
            let refused = reply.is_ok_and(|reply| reply.status == 429);
            if !refused {
                std::mem::replace(&mut rival, write()).abort();
                trickle.refuse();
                trickle.heal();
            }
            refused
        })
        .await;
        Self { admin, schema: format!("{SCHEMAS}/{name}"), rival, _trickle: trickle }
    }

    /// Gives the users their usual seats back.
    pub async fn end(self) {
        insist(&self.admin, "DELETE", &self.schema, &json!({}), 404).await;
    }
}

impl Drop for Storm {
    fn drop(&mut self) {
        self.rival.abort();
    }
}

/// Sends a write until it has landed, since the server may be restarting. `done` says that it had.
pub async fn insist(api: &Api, method: &str, path: &str, body: &Value, done: u16) {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { JSON };
    eventually(&format!("{method} {path}"), async || {
        let request = api.request(method, path).json(body).header("content-type", media);
        let reply = request.try_send().await?;
        if reply.status == done { Ok(reply) } else { reply.success() }
    })
    .await;
}

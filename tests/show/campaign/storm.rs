//! Real 429s: the API server gives a lane's users a single seat, and a rival keeps it taken.

use std::time::Duration;

use bothy_tests::{Api, Cluster, JSON, Link, User, eventually};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::sleep;

const SCHEMAS: &str = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas";

pub fn level(lane: &str) -> Value {
    let limited = json!({
        "nominalConcurrencyShares": 0,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    });
    json!({
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "PriorityLevelConfiguration",
        "metadata": {"name": lane},
        "spec": {"type": "Limited", "limited": limited},
    })
}

pub struct Storm {
    admin: Api,
    schema: String,
    rival: JoinHandle<()>,
    _trickle: Link,
}

impl Storm {
    /// Returns once requests are being refused.
    pub async fn begin(cluster: &Cluster, lane: &str) -> Self {
        let users = [format!("system:node:{lane}"), format!("system:karmada:agent:{lane}")];
        let user = cluster.api(&User::new(&users[1], &[]));
        let all = json!({
            "verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true,
        });
        let subjects = users.map(|name| json!({"kind": "User", "user": {"name": name}}));
        let spec = json!({
            "matchingPrecedence": 50,
            "priorityLevelConfiguration": {"name": lane},
            "rules": [{"subjects": subjects, "resourceRules": [all]}],
        });
        let (admin, schema) = (cluster.admin(), json!({"metadata": {"name": lane}, "spec": spec}));
        insist(&admin, "POST", SCHEMAS, &schema, 409).await;

        // A write whose body trickles in holds its seat, but only one that came after the schema holds this one.
        let trickle = Link::to(cluster);
        trickle.throttle(Some(20_000));
        let slow = user.at(&trickle.url());
        let write = || {
            let slow = slow.clone();
            tokio::spawn(async move {
                loop {
                    let write = slow.request("POST", "/api/v1/namespaces/default/events");
                    write
                        .header("content-type", JSON)
                        .body(vec![b' '; 300_000])
                        .try_send()
                        .await
                        .ok();
                    sleep(Duration::from_millis(100)).await;
                }
            })
        };
        let mut rival = write();
        eventually("the API server to answer 429", async || {
            sleep(Duration::from_millis(500)).await;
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
        Self { admin, schema: format!("{SCHEMAS}/{lane}"), rival, _trickle: trickle }
    }

    pub async fn end(self) {
        insist(&self.admin, "DELETE", &self.schema, &json!({}), 404).await;
    }
}

impl Drop for Storm {
    fn drop(&mut self) {
        self.rival.abort();
    }
}

/// Sends a write until it has landed, since another lane may be restarting the server. `done` says that it had.
pub async fn insist(api: &Api, method: &str, path: &str, body: &Value, done: u16) {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { JSON };
    eventually(&format!("{method} {path}"), async || {
        let request = api.request(method, path).json(body).header("content-type", media);
        let reply = request.try_send().await?;
        if reply.status == done { Ok(reply) } else { reply.success() }
    })
    .await;
}

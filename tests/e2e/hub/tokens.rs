//! Offline, a TokenRequest gets the last real token for the same request, and no other.

use bothy_tests::{Cluster, JSON, PROTOBUF, Reply, User, eventually};
use serde_json::json;

use super::support::protobuf::{self, message};
use super::support::*;

#[derive(Clone, Copy, Debug)]
struct Ask<'a> {
    account: &'a str,
    pod: &'a str,
    uid: &'a str,
    audience: Option<&'a str>,
}

impl Ask<'_> {
    async fn send(&self, site: &Site<'_>, encoding: &str) -> Reply {
        let Self { account, pod, uid, audience } = self;
        let body = if encoding == JSON {
            let bound = json!({"kind": "Pod", "apiVersion": "v1", "name": pod, "uid": uid});
            let spec = json!({"audiences": audience.as_slice(), "boundObjectRef": bound});
            json!({"spec": spec}).to_string().into_bytes()
        } else {
            let bound =
                message(&[(1, b"Pod"), (2, b"v1"), (3, pod.as_bytes()), (4, uid.as_bytes())]);
            let mut spec: Vec<_> = audience.iter().map(|name| (1, name.as_bytes())).collect();
            spec.push((3, &bound));
            protobuf::seal(
                "authentication.k8s.io/v1",
                "TokenRequest",
                &message(&[(2, &message(&spec))]),
            )
        };
        let path = site.path(&format!("serviceaccounts/{account}/token"));
        let request = site.client("kubelet").request("POST", &path).header("accept", encoding);
        request.header("content-type", encoding).body(body).send().await
    }

    async fn token(&self, site: &Site<'_>, encoding: &str) -> Result<String, String> {
        let reply = self.send(site, encoding).await;
        if (reply.status, reply.header("content-type")) != (201, encoding) {
            return Err(format!("{self:?}: {reply:?}"));
        }
        Ok(match encoding {
            JSON => reply.json()["status"]["token"].as_str().unwrap().into(),
            _ => protobuf::text(protobuf::open(&reply.body).1, &[3, 1]),
        })
    }
}

async fn tokens_are_replayed(encoding: &str) {
    let site = Site::as_user(Cluster::shared().await, User::node, |agent| agent).await;
    site.upstream.create("/api/v1/nodes", json!({"metadata": {"name": site.name}})).await;
    let mut uids = Vec::new();
    for name in ["a", "b"] {
        let pod = site.upstream.create(&site.path("pods"), pod(name, &site.name)).await;
        uids.push(pod["metadata"]["uid"].as_str().unwrap().to_owned());
    }
    let mut pods = Events::open(&site.client("kubelet"), &site.node_pods(), encoding).await;
    pods.take(2).await;
    let a = Ask { account: "default", pod: "a", uid: &uids[0], audience: None };
    let b = Ask { pod: "b", uid: &uids[1], ..a };
    let mut issued = Vec::new();
    for ask in [a, Ask { audience: Some("vault"), ..a }, b] {
        let first = eventually("a token", async || ask.token(&site, encoding).await).await;
        let last = ask.token(&site, encoding).await.unwrap();
        assert_ne!(first, last, "online, every token is new");
        issued.push((ask, last));
    }

    // Neither replaying a token nor failing to renew it uses it up.
    for _ in 0..2 {
        site.reboot_offline().await;
        for (ask, token) in &issued {
            assert_eq!(&ask.token(&site, encoding).await.unwrap(), token);
        }
    }
    for unseen in [
        Ask { uid: "00000000-0000-0000-0000-000000000000", ..a },
        Ask { account: "other", ..a },
        Ask { audience: Some("vault"), ..b },
    ] {
        let reply = unseen.send(&site, encoding).await;
        assert_eq!(reply.status, 503, "{unseen:?}: {reply:?}");
    }

    site.go_online().await;
    let fresh = a.token(&site, encoding).await.unwrap();
    assert_ne!(fresh, issued[0].1);
    for token in [&fresh, &issued[0].1] {
        let reviews = "/apis/authentication.k8s.io/v1/tokenreviews";
        let review = site.upstream.create(reviews, json!({"spec": {"token": token}})).await;
        assert_eq!(review["status"]["authenticated"], true);
    }

    // A pod's tokens go when it does.
    let mut pods = Events::after_list(&site.client("kubelet"), &site.node_pods(), encoding).await;
    site.upstream.delete(&site.path("pods/b?gracePeriodSeconds=0")).await;
    while pods.take(1).await[0].summary() != "DELETED b" {}
    site.go_offline().await;
    assert_eq!(a.token(&site, encoding).await.unwrap(), fresh);
    assert_eq!(b.send(&site, encoding).await.status, 503);
}

#[tokio::test]
async fn the_last_real_token_is_replayed_in_json() {
    tokens_are_replayed(JSON).await;
}

#[tokio::test]
async fn the_last_real_token_is_replayed_in_protobuf() {
    tokens_are_replayed(PROTOBUF).await;
}

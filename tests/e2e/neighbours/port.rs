//! What the multiplexer port gives, and to whom.

use bothy_tests::{Kubectl, User, eventually};
use serde_json::{Value, json};

use super::{Caller, DEFAULT_RESOURCES, Pool, slices, write_slice};
use crate::filters::support::shared;

#[tokio::test]
async fn the_port_serves_only_the_pools_resources_to_its_nodes_with_their_own_rights() {
    let pool = Pool::start(shared().await, 2, |agent| agent).await;
    let (leader, path) = (&pool.hubs[0], slices(&pool.hubs[0]));
    write_slice(leader, "web", json!([])).await;
    let resources = format!("{DEFAULT_RESOURCES},/v1/secrets");
    pool.configure(json!({"pool-scoped-metadata": resources})).await;
    pool.acquainted().await;

    let member = pool.caller(&User::node(&pool.hubs[1].name));
    let listed = eventually("a list", async || member.raw("get", &path).await).await;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["items"], leader.upstream.get(&path).await["items"]);
    for (verb, path, cause) in [
        ("get", &*leader.node_pods(), "only lists and watches"),
        ("get", &format!("{path}/web"), "only lists and watches"),
        ("get", "/version", "only lists and watches"),
        ("create", &path, "only lists and watches"),
        ("delete", &path, "only lists and watches"),
        ("get", "/api/v1/secrets", "may not list all secrets"),
        ("get", "/api/v1/services?fieldSelector=nonsense", "does not serve"),
        ("create", "/bothy.dev/v1/report", "bad body"),
    ] {
        member.is_refused(verb, path, cause).await;
    }

    let stranger = pool.caller(&User::node("elsewhere"));
    for path in [&*path, "/bothy.dev/v1/heartbeat"] {
        stranger.is_refused("get", path, "is not in this hub's pool").await;
    }
    let namesake = User::new(&format!("system:node:{}", pool.hubs[1].name), &["system:masters"]);
    assert!(pool.caller(&namesake).raw("get", &path).await.is_err());
    let nobody = Caller(Kubectl::with_server(&format!("https://127.0.0.2:{}", pool.port)));
    let refusal =
        nobody.0.try_run(&["--insecure-skip-tls-verify", "--token=x", "get", "--raw", &path]).await;
    assert!(refusal.is_err(), "{refusal:?}");
    let handshakes = r#"bothy_hub_refusals_total{port="multiplexer",reason="handshake"}"#;
    leader.metric_reaches(handshakes, |count| count >= 2.0).await;

    // What makes a YurtHub turn to its own cache.
    leader.go_offline().await;
    member.is_refused("get", &path, "EOF").await;
    assert_eq!(member.raw("get", &format!("{path}?watch=true")).await.unwrap(), "");
    leader.go_online().await;
    eventually("a list", async || member.raw("get", &path).await).await;

    // A node that leaves loses its open watch, and a pool that stops asking has no port.
    let watch = format!("{path}?watch=true");
    let leaves = async {
        leader.metric_reaches("bothy_pool_followers", |open| open == 1.0).await;
        pool.configure(json!({"members": pool.addresses(&[0])})).await;
    };
    let (watched, ()) = tokio::join!(member.raw("get", &watch), leaves);
    assert!(watched.unwrap().contains("ADDED"));
    member.is_refused("get", &path, "is not in this hub's pool").await;
    pool.configure(json!({"enable-leader-election": "false"})).await;
    let address = ("127.0.0.2", pool.port.address().port());
    eventually("the port to close", async || std::net::TcpStream::connect(address).is_err()).await;
}

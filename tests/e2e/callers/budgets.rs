//! Nobody uses up the connections or descriptors that kubelet needs.

use bothy_tests::{Api, Watch, in_time, needs_root};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::edge::{Edge, STRANGER, bearing, open_watch};

/// Other users then have room for 4 connections, 1 each, and pods for 16, 4 from each address.
const DESCRIPTORS: u32 = 128;

async fn is_turned_away(api: &Api) -> bool {
    // A 429 can be lost to the reset that follows it.
    api.request("GET", "/api").try_send().await.ok().is_none_or(|reply| reply.status == 429)
}

/// Four of the `clients` fill their shares with watches, which leaves no room for a fifth.
async fn fill(clients: impl Fn(u8) -> Api, share: usize, list: &str) -> Vec<Watch> {
    let mut watches = Vec::new();
    for client in (0..4).map(&clients) {
        for _ in 0..share {
            watches.push(open_watch(&client, list).await);
        }
        assert!(is_turned_away(&client).await, "beyond its share");
    }
    assert!(is_turned_away(&clients(4)).await, "beyond the total");
    watches
}

#[tokio::test]
async fn other_users_and_pods_have_budgets_of_their_own() {
    if needs_root("to call as other users") {
        return;
    }
    let edge = Edge::start(|agent| agent.descriptor_limit(DESCRIPTORS)).await;
    edge.account("web").await;
    let token = edge.pod("web", "web").await.token(&edge.plain).await;
    let list = edge.list_of("configmaps", "web");

    let mut silent = TcpStream::connect(edge.agent.pod_address()).await.unwrap();
    in_time("a handshake to time out", silent.read_to_end(&mut Vec::new())).await.unwrap();
    edge.agent.logs("it took too long").await;

    let user = |n| bearing(&edge.plain, &token).as_user(STRANGER + u32::from(n));
    let pod = |n| bearing(&edge.tls, &token).with_source([127, 0, 0, 2 + n]);
    let held = (fill(user, 1, &list).await, fill(pod, 4, &list).await);
    let mut flood = Vec::new();
    for _ in 0..DESCRIPTORS {
        flood.push(TcpStream::connect(edge.agent.pod_address()).await.unwrap());
    }
    let mut kubelets = Vec::new();
    for _ in 0..DESCRIPTORS / 4 {
        kubelets.push(edge.plain.watch(&edge.node_pods()).await);
    }
    for port in ["plain", "pods"] {
        let full = format!("bothy_hub_refusals_total{{port=\"{port}\",reason=\"connections\"}}");
        assert!(edge.agent.metric(&full).await >= Some(5.0), "{port}");
    }
    assert!(!edge.agent.log().contains("cannot accept"));

    drop(held);
    open_watch(&user(4), &list).await;
    open_watch(&pod(4), &list).await;
}

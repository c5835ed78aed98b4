//! The dummy interface and the TLS port's address, each test in a network namespace of its own.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;

use bothy_tests::{Agent, AgentBuilder, Api, Cluster, Network, User, eventually};

/// The cluster is out of reach, which none of this depends on.
async fn isolated() -> Option<(Network, PathBuf)> {
    let kubeconfig = Cluster::shared().await.kubeconfig(&User::node("edge"));
    Some((Network::or_skip()?, kubeconfig))
}

/// With the agent's own defaults, in place of the harness's.
fn agent(_: &Network, kubeconfig: &std::path::Path) -> AgentBuilder {
    let agent = Agent::builder().node("edge", "https://127.0.0.1:1", kubeconfig);
    agent.flag("enable-dummy-if", "true").flag("proxy-secure-port", "10268")
}

/// No route leads out of the namespace, so this fails at once while the address is missing.
async fn listens(address: &str) {
    let address: SocketAddr = address.parse().unwrap();
    eventually("the TLS port to listen", async || TcpStream::connect(address)).await;
}

/// Its index, name and hardware address.
fn identity(network: &Network, name: &str) -> Vec<String> {
    let shown = network.output(&format!("ip -oneline link show dev {name}"));
    shown.split(' ').filter(|word| word.contains(':')).map(String::from).collect()
}

#[tokio::test]
async fn the_interface_is_made_repaired_and_left_for_the_next_start() {
    let Some((network, kubeconfig)) = isolated().await else { return };
    for (name, ip, address) in [
        ("hub-dummy0", "169.254.2.1/32", "169.254.2.1:10268"),
        ("six", "fd00::2:1/128", "[fd00::2:1]:10268"),
    ] {
        let mut agent = agent(&network, &kubeconfig);
        if name == "six" {
            agent = agent.flag("dummy-if-name", name).flag("dummy-if-ip", "fd00::2:1");
        }
        let agent = agent.start().await;
        let is_whole = || network.output(&format!("ip address show dev {name} up")).contains(ip);
        listens(address).await;
        for damage in [
            format!("ip address delete {ip} dev {name}"),
            format!("ip link set dev {name} down"),
            format!("ip link delete dev {name}"),
        ] {
            network.run(&damage);
            eventually(&format!("a repair after {damage}"), async || is_whole()).await;
            listens(address).await;
        }

        let before = identity(&network, name);
        assert!(agent.terminate().await.success());
        assert!(is_whole());
        network.run(&format!("ip address delete {ip} dev {name}"));
        agent.restart().await;
        listens(address).await;
        assert_eq!(identity(&network, name), before);
    }
}

#[tokio::test]
async fn a_foreign_interface_is_left_alone_and_a_port_that_cannot_be_bound_is_tried_again() {
    let Some((network, kubeconfig)) = isolated().await else { return };
    network.run("ip link add hub-dummy0 type bridge");
    let before = identity(&network, "hub-dummy0");
    let squatter = TcpListener::bind("0.0.0.0:10268").unwrap();
    let agent = agent(&network, &kubeconfig).start().await;
    agent.logs("that the agent did not make").await;
    agent.logs("cannot listen on 169.254.2.1:10268").await;
    let shown = network.output("ip address show dev hub-dummy0");
    assert!(shown.contains("state DOWN") && !shown.contains("inet"), "{shown}");
    assert_eq!(agent.api().status("/version").await, 503, "the plain port answers");

    network.run("ip address add 169.254.2.1/32 dev hub-dummy0");
    network.run("ip link set dev hub-dummy0 up");
    agent.logs("Address already in use").await;
    assert_eq!(agent.metric("bothy_hub_pod_port_listening").await, Some(0.0));
    drop(squatter);
    agent.logs("the TLS port is listening").await;
    listens("169.254.2.1:10268").await;
    assert!(agent.terminate().await.success());
    assert_eq!(identity(&network, "hub-dummy0"), before);
}

#[tokio::test]
async fn a_translated_connection_does_not_pass_for_roots() {
    let Some((network, kubeconfig)) = isolated().await else { return };
    let agent = agent(&network, &kubeconfig).start().await;
    let rule = "--protocol tcp --destination-port 80 --jump DNAT --to-destination";
    network.run(&format!("iptables --wait --table nat --append OUTPUT {rule} {}", agent.address()));
    let reply = Api::plain("http://127.0.0.1:80").request("GET", "/version").send().await;
    assert!(reply.status == 403 && reply.text().contains("its user is unknown"), "{reply:?}");
    assert_eq!(agent.api().status("/version").await, 503, "root gets in, and finds no link");
}

//! What the agent tells systemd, on a socket like systemd's own.

use bothy_tests::{Agent, Cluster, Link, User, in_time, temp_dir};
use tokio::{net::UnixDatagram, process::Command};

async fn next(socket: &UnixDatagram) -> String {
    let mut word = [0; 64];
    let length = in_time("a word for systemd", socket.recv(&mut word)).await.unwrap();
    String::from_utf8_lossy(&word[..length]).trim().into()
}

#[tokio::test]
async fn systemd_hears_of_readiness_without_a_link_and_of_life_only_while_the_ports_answer() {
    let (cluster, dir) = (Cluster::shared().await, temp_dir());
    let (link, path) = (Link::to(cluster), dir.path().join("notify"));
    link.cut();
    let socket = UnixDatagram::bind(&path).unwrap();
    let agent = Agent::builder().node("edge", &link.url(), &cluster.kubeconfig(&User::admin()));
    let agent = agent.env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "800000").spawn();
    assert_eq!(next(&socket).await, "READY=1");
    assert_eq!(agent.api().status("/v1/healthz").await, 200);
    assert_eq!([next(&socket).await, next(&socket).await], ["WATCHDOG=1"; 2]);

    // The process runs and its timers fire, but it can take no connection.
    let limit = async |descriptors: u32| {
        let words = [format!("--pid={}", agent.pid()), format!("--nofile={descriptors}:")];
        assert!(Command::new("prlimit").args(words).status().await.unwrap().success());
    };
    let complaints = || agent.log().matches("watchdog is not fed").count();
    limit(3).await;
    // Nor can it open a socket to systemd, so a word that it tried to send is only in its log.
    let rounds = async || {
        let before = complaints();
        super::eventually("two more rounds", async || complaints() > before + 3).await;
        agent.log().matches("cannot write to systemd").count()
    };
    let tried = rounds().await;
    while socket.try_recv(&mut [0; 64]).is_ok() {}
    assert_eq!(rounds().await, tried);
    assert!(socket.try_recv(&mut [0; 64]).is_err());
    limit(1024).await;
    assert_eq!(next(&socket).await, "WATCHDOG=1");

    let last = async { while next(&socket).await != "STOPPING=1" {} };
    assert!(tokio::join!(agent.terminate(), last).0.success());
}

//! A node whose clock is wrong. Only the agent's process sees that clock.

use std::time::UNIX_EPOCH;

use bothy_tests::{Clock, SigningCluster};

use super::*;

#[tokio::test]
async fn a_boot_in_1970_loses_nothing_and_each_jump_is_judged_afresh() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let token = edge.enrol(cluster).await;
    let clock = Clock::new();
    let old = edge.age(cluster, DAY);
    edge.link.refuse();
    clock.shift(60 - UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed());
    let agent = edge.joining(cluster, &token).clock(&clock).start().await;
    tells_clients(&agent, "clock, which says 1970-01-01").await;
    agent.logs("check this machine's clock").await;
    serves_its_cache(&agent).await;

    edge.link.heal();
    tells_clients(&agent, "years behind the API server's").await;
    serves_its_cache(&agent).await;
    assert_eq!(fs::read_to_string(edge.pki("client.pem")).unwrap(), old);

    // By the right time the certificate is due.
    clock.shift(0);
    edge.works(&agent).await;
    agent.logs("the clock jumped forward").await;
    edge.approving(cluster, obtains(&agent, "client", 1)).await;

    // By this time the new one has expired, but the API server knows better.
    clock.shift(3 * 365 * 86_400);
    agent.logs("clock is 3 years ahead of the API server's").await;
    edge.works(&agent).await;
    assert!(metric(&agent, "clock_skew_seconds", "client").await < -9e7);
    assert!(!edge.pki("client-pending.key").exists());
}

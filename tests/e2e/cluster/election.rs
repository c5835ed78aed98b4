//! One replica acts at a time, whatever becomes of the link, the member or the leader.

use std::{fs, time::Duration};

use bothy_tests::{Agent, Link, User, eventually, unique};
use serde_json::{Value, json};

use super::fleet::{Fleet, condition};
use crate::works::site::{Site, metric_is};

const LEADS: &str = "leader_election_master_status";

async fn readiness_is(agent: &Agent, status: u16, saying: &str) {
    eventually(&format!("/readyz to be {status} saying {saying:?}"), async || {
        let answer = agent.probes().request("GET", "/readyz").send().await;
        anyhow::ensure!(answer.status == status && answer.text().contains(saying), answer.text());
        Ok(())
    })
    .await;
    assert_eq!(agent.probes().status("/healthz").await, 200);
}

fn reporter(lease: &Value) -> &Value {
    &lease["metadata"]["annotations"]["bothy.dev/reporter"]
}

#[tokio::test]
async fn a_killed_leader_resumes_and_a_stopped_one_hands_over_without_waiting_for_the_lease() {
    let site = Site::shared().await;
    let namespace = unique("missing");
    // No test waits this long, so whoever leads did not wait for the Lease to run out.
    let replica = || {
        (site.agent().flag("leader-elect-lease-duration", "1h"))
            .flag("leader-elect-renew-deadline", "30m")
            .flag("leader-elect-retry-period", "200ms")
            .flag("leader-elect-resource-namespace", &namespace)
    };
    let first = replica().start().await;
    site.deliver("kept", &[site.config_map("kept", "1")]).await;
    let second = replica().start().await;
    readiness_is(&second, 200, "standing by").await;

    first.restart().await;
    metric_is(&first, &format!("{LEADS}{{name=\"karmada-agent-{}\"}}", site.name), 1.0).await;
    site.barrier().await;
    assert_eq!(second.metric(LEADS).await, Some(0.0));
    assert_eq!(second.metric("bothy_works_passes_total").await, Some(0.0));

    assert!(first.terminate().await.success());
    site.local().delete(&site.config_map_path("kept")).await;
    site.has("kept", "1").await;
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
    let lease = site.local().get(&format!("{leases}/karmada-agent-{}", site.name)).await;
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
}

#[tokio::test]
async fn a_refusing_control_plane_costs_no_leadership_and_a_cut_off_leader_gives_way() {
    let fleet = Fleet::take().await;
    let replica = |link| {
        (fleet.agent_by(link, &User::admin()).flag("leader-elect-lease-duration", "4s"))
            .flag("leader-elect-renew-deadline", "3s")
            .flag("leader-elect-retry-period", "200ms")
            .flag("cluster-success-threshold", "0s")
    };
    let first = replica(&fleet.member_link).flag("cluster-failure-threshold", "0s").start().await;
    fleet.ready().await;
    fleet.deliver("kept", &[fleet.config_map("kept", "1")]).await;

    fleet.link.refuse();
    readiness_is(&first, 503, "[-]link").await;
    assert_eq!(first.probes().status("/readyz?exclude=link").await, 200);
    let mut lease = Value::Null;
    let leases = "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases";
    let path = format!("{leases}/karmada-agent-{}", fleet.name);
    // More renewals than fit in the renew deadline.
    for _ in 0..16 {
        lease = fleet.sees(&path, |now| now["spec"] != lease["spec"]).await;
    }
    fleet.local().delete(&fleet.config_map_path("kept")).await;
    fleet.has("kept", "1").await;
    // What Karmada writes when the heartbeat stops.
    let mut unknown = condition(&fleet.ready().await, "Ready").clone();
    (unknown["status"], unknown["reason"]) = (json!("Unknown"), json!("ClusterStatusUnknown"));
    let status = format!("{}/status", fleet.path());
    fleet.central().patch(&status, json!({"status": {"conditions": [unknown]}})).await;
    fleet.link.heal();
    fleet.ready().await;
    readiness_is(&first, 200, "leading").await;
    assert_eq!(reporter(&fleet.heartbeats(1).await), &lease["spec"]["holderIdentity"]);

    let sound = Link::to(fleet.member);
    // However long it is held up, it must not lose the Lease again.
    let second = replica(&sound).flag("leader-elect-lease-duration", "1h");
    let second = second.flag("leader-elect-renew-deadline", "30m").start().await;
    readiness_is(&second, 200, "standing by").await;
    fleet.member_link.refuse();
    metric_is(&second, LEADS, 1.0).await;
    assert_eq!(first.metric(LEADS).await, Some(0.0));
    // The first still has its link, and takes the member for dead. It must not say so any more.
    let leader = fleet.local().get(&path).await["spec"]["holderIdentity"].take();
    eventually("the new reporter", async || *reporter(&fleet.heartbeats(0).await) == leader).await;
    eventually("the old to stop", async || first.metric("cluster_ready_state").await.is_none())
        .await;
    fleet.ready().await;
    fleet.assert_silent().await;

    fleet.member_link.heal();
    readiness_is(&first, 200, "standing by").await;
    let passes = first.metric("bothy_works_passes_total").await;
    fleet.barrier().await;
    assert_eq!(first.metric("bothy_works_passes_total").await, passes);
}

#[tokio::test]
async fn an_expired_certificate_ends_nothing_and_a_replaced_one_needs_no_restart() {
    let site = Site::shared().await;
    let issue = |user: &User| site.control_plane.kubeconfig_at(user, &site.link.url());
    let kubeconfig = issue(&site.user());
    let agent = site.agent().flag("karmada-kubeconfig", &kubeconfig);
    let agent = agent.flag("heartbeat-interval-seconds", "1").start().await;
    site.deliver("kept", &[site.config_map("kept", "1")]).await;

    fs::write(&kubeconfig, "half a file: [").unwrap();
    agent.logs("keeping the old credentials").await;
    site.barrier().await;

    // Only by taking up this certificate can the agent come to be rejected.
    fs::rename(issue(&site.user().expiring_in(Duration::from_secs(4))), &kubeconfig).unwrap();
    agent.logs("loaded new credentials").await;
    eventually("the certificate to expire", async || {
        // A machine too slow to use it in time has kept its old connection.
        if agent.log().contains("the new credentials do not work") {
            site.link.refuse();
            site.link.heal();
        }
        agent.probes().request("GET", "/readyz").send().await.text().contains("(401)")
    })
    .await;
    site.local().delete(&site.config_map_path("kept")).await;
    site.has("kept", "1").await;

    fs::rename(issue(&site.user()), &kubeconfig).unwrap();
    site.barrier().await;
    readiness_is(&agent, 200, "[+]link").await;
}

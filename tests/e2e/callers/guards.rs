//! What the ports refuse before any token is looked at.

use std::os::unix::process::CommandExt;
use std::process::Command;

use bothy_tests::{Agent, needs_root};

use super::edge::{Edge, STRANGER, comes_to};

async fn refusals(agent: &Agent, port: &str, reason: &str) -> Option<f64> {
    agent.metric(&format!("bothy_hub_refusals_total{{port=\"{port}\",reason=\"{reason}\"}}")).await
}

#[tokio::test]
async fn web_pages_are_refused_and_other_programs_are_not() {
    let edge = Edge::uncertified(|agent| agent).await;
    let (admin, own) = (edge.agent.admin(), edge.agent.url());
    for (header, value, why) in [
        ("origin", "https://site.example", "Origin"),
        ("origin", "null", "Origin"),
        ("sec-fetch-site", "cross-site", "Sec-Fetch-Site"),
        ("host", "site.example:10261", "Host"),
    ] {
        for (api, method, path) in
            [(&edge.plain, "GET", "/api"), (&admin, "GET", "/pods"), (&admin, "POST", "/v1/token")]
        {
            let reply = api.request(method, path).header(header, value).send().await;
            assert!(reply.status == 403 && reply.text().contains(why), "{path}: {reply:?}");
        }
        for path in ["/v1/healthz", "/v1/readyz", "/metrics"] {
            assert_eq!(admin.with_header(header, value).status(path).await, 200, "{path}");
        }
    }
    for (header, value) in [("origin", &*own), ("sec-fetch-site", "none"), ("host", "localhost:1")]
    {
        comes_to(&edge.plain.with_header(header, value), "/api", &[200]).await;
    }
    assert_eq!(refusals(&edge.agent, "plain", "cross_origin").await, Some(3.0));
    assert_eq!(refusals(&edge.agent, "admin", "host").await, Some(2.0));
}

#[tokio::test]
async fn another_users_process_is_told_why_it_is_refused() {
    if needs_root("to run a process as another user") {
        return;
    }
    let edge = Edge::uncertified(|agent| agent).await;
    let script = r"exec 3<>/dev/tcp/$0/$1 && printf 'GET /api HTTP/1.0\r\n\r\n' >&3 && cat <&3";
    // The second is an IPv6 socket that speaks IPv4.
    for host in ["127.0.0.1", "::ffff:127.0.0.1"] {
        for (uid, answer) in [(0, "APIVersions"), (STRANGER, "user 61001 may not act as the node")]
        {
            let mut bash = Command::new("bash");
            bash.args(["-c", script, host, &edge.agent.address().port().to_string()]);
            let output = bash.uid(uid).current_dir("/").output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains(answer), "{output:?}");
        }
    }
    let stranger = edge.agent.admin().as_user(STRANGER);
    for _ in 0..10 {
        for method in ["POST", "PUT"] {
            assert_eq!(stranger.request(method, "/v1/token").body("{}").send().await.status, 403);
        }
    }
    for path in ["/v1/healthz", "/v1/readyz", "/metrics"] {
        assert_eq!(stranger.status(path).await, 200, "{path}");
    }
    assert_eq!(refusals(&edge.agent, "plain", "user").await, Some(2.0));
    assert_eq!(refusals(&edge.agent, "admin", "user").await, Some(20.0));
    let logged = edge.agent.log().matches("refused: user 61001").count();
    assert!((2..10).contains(&logged), "{logged} lines for 22 refusals on two ports");
}

#[tokio::test]
async fn only_the_tls_port_waits_for_the_serving_certificate() {
    let edge = Edge::uncertified(|agent| agent).await;
    edge.reaches("bothy_hub_pod_port_listening", 1.0).await;
    assert!(edge.tls.request("GET", "/version").try_send().await.is_err());
    assert_eq!(refusals(&edge.agent, "pods", "no_certificate").await, Some(1.0));
    comes_to(&edge.plain, "/api", &[200]).await;
    assert_eq!(edge.agent.admin().status("/v1/readyz").await, 200);
    edge.certify().await;
}

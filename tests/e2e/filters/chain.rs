//! Each filter, on every kind of read, in both encodings, with and without the link.

use bothy_tests::in_some_round;
use futures::future::try_join_all;
use serde_json::json;

use super::support::{Case, Edge, HUB, Isolated, Watchers, hub_cases, pool_cases};
use crate::hub::support::ENCODINGS;

async fn assert_all_filtered(edge: &Edge<'_>, cases: &[Case]) {
    for case in cases {
        case.reading.comes_to(&case.filtered).await;
        case.assert_filtered(edge).await;
        // It has the same identity, and so the same views.
        let other = case.reading.client.with_header("user-agent", "kube-proxy-exporter/v1");
        case.reading.by(&other).assert_untouched(&edge.upstream).await;
    }
}

async fn assert_filtered_whatever_the_link(edge: &Edge<'_>, cases: &[Case]) {
    assert_all_filtered(edge, cases).await;
    edge.go_offline().await;
    assert_all_filtered(edge, cases).await;

    in_some_round("filtered first answers after a restart", async |_| {
        edge.reboot_offline().await;
        try_join_all(cases.iter().map(|case| case.reading.gives(&case.filtered))).await
    })
    .await;
    assert_all_filtered(edge, cases).await;
}

#[tokio::test]
async fn services_and_endpoints_are_filtered_in_every_read_online_offline_and_after_a_restart() {
    let edge = Edge::start(|agent| agent).await;
    assert_filtered_whatever_the_link(&edge, &pool_cases(&edge).await).await;
}

#[tokio::test]
async fn pods_are_pointed_at_the_hub_in_every_read_but_only_once_its_tls_port_serves() {
    let Some(isolated) = Isolated::or_skip().await else { return };
    let edge = isolated.edge(&[]).await;
    let cases = hub_cases(&edge).await;
    let mut open = Vec::new();
    for case in &cases {
        open.push(Watchers::start(&[&case.reading], &case.unfiltered).await);
        case.reading.assert_untouched(&edge.upstream).await;
    }

    isolated.certify(&edge, HUB).await;
    for (case, watchers) in cases.iter().zip(&mut open) {
        watchers.are_told(&case.filtered).await;
    }

    // kubelet keeps the pod that its write of a status returns.
    let status = format!("/api/v1/namespaces/kube-system/pods/{}/status", edge.name);
    let written =
        edge.client("kubelet").patch(&status, json!({"status": {"phase": "Running"}})).await;
    assert_eq!(written["spec"]["containers"][1]["env"][0]["value"], HUB);
    for accept in ENCODINGS {
        edge.view_catches_up(&cases[3].reading.path, accept).await;
    }
    assert_filtered_whatever_the_link(&edge, &cases).await;
}

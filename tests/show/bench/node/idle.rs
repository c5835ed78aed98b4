//! Real nodes with nothing to do. They idle side by side, since neither figure depends on speed.

use std::time::Duration;

use bothy_tests::{Joined, MeteredDisk, Site, WebPod};
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use super::{Turn, figure, furnish};
use crate::bench::report::{Figure, Report, mebibytes};

const RSS: Figure = figure("RSS, idle behind a real kubelet and kube-proxy", "MiB", Some(5));
const WRITTEN: Figure = figure("  written to disk meanwhile", "KiB/min", Some(5));

/// With the window, more than the two minutes after which Go collects garbage unasked.
const SETTLE: Duration = Duration::from_secs(65);
const WINDOW: Duration = Duration::from_secs(60);
const NODES_OF_A_SITE: usize = 10;

/// Each node has `scale` pods.
pub async fn measure(turns: &[Turn<'_>], scale: u32, report: &mut Report) {
    for turns in turns.chunks(NODES_OF_A_SITE) {
        eprintln!("==> Starting {} nodes, with {scale} pods each", turns.len());
        // The harness's own is shorter than the default pace of kubelet allows.
        let site = Site::builder().controller_flag("--node-monitor-grace-period=50s");
        match site.start().await {
            Ok(site) => on(&site, turns, scale, report).await,
            Err(reason) => return report.note(format!("No idle node was measured: {reason:#}")),
        }
    }
}

async fn on(site: &Site, turns: &[Turn<'_>], scale: u32, report: &mut Report) {
    let names: Vec<_> = (0..turns.len()).map(|number| format!("edge-{number}")).collect();
    furnish(site.cluster(), names.iter().cloned()).await;
    let join = |(turn, name): (&Turn, &String)| {
        Joined::new(turn.yurthub, MeteredDisk::new(256), site.cluster(), &site.url(), name)
    };
    let hubs: Vec<_> = turns.iter().zip(&names).map(join).collect();
    let boots = names.iter().zip(&hubs).map(|(name, hub)| site.node(name).behind(hub).start());
    let nodes = join_all(boots).await;
    let mut pods = Vec::new();
    for node in &nodes {
        for port in (8000..).take(scale as usize) {
            pods.push(WebPod::create(node, &format!("{}-{port}", node.name()), port).await);
        }
    }
    for pod in &pods {
        pod.serving_through_service().await;
    }

    eprintln!("==> Leaving them idle for {:?}", SETTLE + WINDOW);
    sleep(SETTLE).await;
    let (before, start): (Vec<_>, _) =
        (hubs.iter().map(|hub| hub.disk.written()).collect(), Instant::now());
    sleep(WINDOW).await;
    let minutes = start.elapsed().as_secs_f64() / 60.0;
    for (at, turn) in turns.iter().enumerate() {
        let written = (hubs[at].disk.written() - before[at]) as f64 / 1024.0;
        report.record(RSS, scale, turn.side, mebibytes(nodes[at].agent_rss()));
        report.record(WRITTEN, scale, turn.side, written / minutes);
    }
    for node in &nodes {
        node.ready().await;
    }
    for pod in &pods {
        pod.ready().await;
        assert_eq!(pod.read("secret/text").await.unwrap(), format!("{} secret", pod.name()));
    }
}

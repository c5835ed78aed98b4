//! What a hub adds to a read that it passes on: kubelet's GET of one of its pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, HubProcess, PROTOBUF, User};
use bytes::Bytes;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::figure;
use super::run::Run;
use crate::bench::report::Figure;
use crate::bench::services::NODE;

const ADDED_P99: Figure = figure("Added latency of a proxied GET, p99", "us", Some(2));
const ADDED_MEDIAN: Figure = figure("  added at the median", "us", None);
const WHOLE_P99: Figure = figure("  the whole GET, p99", "us", None);

const PODS: &str = "/api/v1/namespaces/default/pods";
const WARM_UP: usize = 100;
const SAMPLES: usize = 2000;
/// Lets a hub store one answer before the next request, with which that would compete.
const PAUSE: Duration = Duration::from_millis(1);

pub async fn prepare(cluster: &Cluster) {
    let spec = json!({"nodeName": NODE, "containers": [{"name": "web", "image": "localhost/web"}]});
    cluster.admin().create(PODS, json!({"metadata": {"name": "web"}, "spec": spec})).await;
}

/// GETs take turns: one straight over the link with the node's certificate, one through the hub.
pub async fn measure(run: &mut Run<'_>, hub: &HubProcess) -> Result<()> {
    let direct = run.cluster.api(&User::node(NODE)).at(&run.link.url()).keep_alive();
    let proxied = hub.api().keep_alive();
    let (mut straight, mut through) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + SAMPLES {
        let wanted = time(&direct, &mut straight).await?;
        ensure!(time(&proxied, &mut through).await? == wanted, "the pod differs from upstream's");
        sleep(PAUSE).await;
    }
    let [straight, through] = [straight, through].map(|mut times| {
        times.drain(..WARM_UP);
        times.sort_by(f64::total_cmp);
        [times[SAMPLES / 2], times[SAMPLES * 99 / 100]]
    });
    run.record(ADDED_P99, through[1] - straight[1]);
    run.record(ADDED_MEDIAN, through[0] - straight[0]);
    run.record(WHOLE_P99, through[1]);
    Ok(())
}

async fn time(api: &Api, micros: &mut Vec<f64>) -> Result<Bytes> {
    let request = api.request("GET", &format!("{PODS}/web"));
    let request = request.header("accept", PROTOBUF).header("user-agent", "kubelet/v1.34.3");
    let start = Instant::now();
    let reply = request.try_send().await?;
    micros.push(start.elapsed().as_secs_f64() * 1e6);
    Ok(reply.success()?.body)
}

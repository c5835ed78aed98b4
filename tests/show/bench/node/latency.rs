//! What a hub adds to a read that it passes on: kubelet's GET of one of its pods.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bothy_tests::{Cluster, PROTOBUF};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::bare::Bare;
use super::figure;
use super::run::Run;
use crate::bench::report::Figure;
use crate::bench::services::NODE;

const ADDED_P99: Figure = figure("Added latency of a proxied GET, p99", "us", Some(2)).of_one();
const ADDED_MEDIAN: Figure = figure("  added at the median", "us", None).of_one();
const WHOLE_P99: Figure = figure("  the whole GET, p99", "us", None).of_one();

const PODS: &str = "/api/v1/namespaces/default/pods";
const WARM_UP: usize = 100;
const SAMPLES: usize = 2000;
/// Lets a hub store one answer before the next request, with which that would compete.
const PAUSE: Duration = Duration::from_millis(1);

pub async fn prepare(cluster: &Cluster) {
    let spec = json!({"nodeName": NODE, "containers": [{"name": "web", "image": "localhost/web"}]});
    cluster.admin().create(PODS, json!({"metadata": {"name": "web"}, "spec": spec})).await;
}

/// The API server's own time varies by more than a hub adds, so it is taken out of each GET.
pub async fn measure(run: &mut Run<'_>) -> Result<()> {
    let path = format!("{PODS}/web");
    let wanted = run.upstream.request("GET", &path).header("accept", PROTOBUF).send().await;
    let (wanted, mut hub) = (wanted.success()?.body, Bare::connect()?);
    let (mut added, mut whole) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + SAMPLES {
        sleep(PAUSE).await;
        run.link.take_passage();
        let start = Instant::now();
        let pod = hub.get("kubelet", &path)?;
        let (time, upstream) = (start.elapsed(), run.link.take_passage());
        ensure!(pod == wanted, "the pod differs from upstream's");
        added.push(time.saturating_sub(upstream.context("the GET was not passed on")?));
        whole.push(time);
    }
    let [added, whole] = [added, whole].map(|mut times| {
        times.drain(..WARM_UP);
        times.sort();
        [SAMPLES / 2, SAMPLES * 99 / 100].map(|rank| times[rank].as_secs_f64() * 1e6)
    });
    run.record(ADDED_P99, added[1]);
    run.record(ADDED_MEDIAN, added[0]);
    run.record(WHOLE_P99, whole[1]);
    Ok(())
}

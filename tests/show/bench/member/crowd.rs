//! A member full of pods and ConfigMaps that no Work names, and one Work.

use std::time::{Duration, Instant};

use anyhow::ensure;
use bothy_api::quantity::Quantity;
use bothy_tests::{Cluster, eventually, unique};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Contender;
use super::objects::{self, NAMESPACE, PODS_PER_NODE, holds};
use super::site::{self, Limits, Site, has_condition};
use crate::bench::report::{Figure, Goal, mebibytes};

const COUNT: usize = 5000;
/// How long an agent is left alone before its memory is read.
const IDLE: Duration = Duration::from_secs(30);

const RSS: Figure =
    Figure::new("RSS with 5,000 pods and 5,000 unrelated ConfigMaps", "MiB", Goal::Share(1, 10));
const PEAK: Figure = Figure::new("  its peak, while counting", "MiB", Goal::None);
const TIME: Figure = Figure::new("  start to a summary and one Work Applied", "s", Goal::None);

pub struct Crowd {
    count: usize,
    control_plane: Cluster,
    member: Cluster,
}

impl Crowd {
    pub async fn prepare(scale: u32) -> Self {
        let count = COUNT * scale as usize;
        eprintln!("==> Filling a member with {count} pods and {count} ConfigMaps");
        let (control_plane, member) = tokio::join!(site::control_plane(), site::member());
        let api = member.admin().keep_alive();
        let create = async |path: &str, object| {
            api.request("POST", path).json(&object).send().await.success().unwrap();
        };
        let one = async |number| {
            if number % PODS_PER_NODE == 0 {
                create("/api/v1/nodes", objects::node(number / PODS_PER_NODE)).await;
            }
            create(&collection("pods"), objects::pod(number)).await;
            create(&collection("configmaps"), objects::config_map(number)).await;
        };
        futures::stream::iter(0..count).for_each_concurrent(16, one).await;
        Self { count, control_plane, member }
    }

    pub async fn measure(&self, who: Contender<'_>) -> Vec<(Figure, f64)> {
        eprintln!("==> Summing it up with {}, and leaving that idle for {IDLE:?}", who.name());
        let site = Site::new(&self.control_plane, &unique("member")).await;
        self.forget_last_turn(&site).await;
        let began = Instant::now();
        let agent = site.join(who, Limits::Raised, &self.member).await;
        site.reports("the member's sums", |status| self.is_summed_up(status)).await;
        self.deliver(&site).await;
        let time = began.elapsed();
        sleep(IDLE).await;
        let (rss, peak) = (mebibytes(agent.rss()), mebibytes(agent.peak_rss()));
        vec![(RSS, rss), (PEAK, peak), (TIME, time.as_secs_f64())]
    }

    /// A member can be one Cluster at a time.
    async fn forget_last_turn(&self, site: &Site<'_>) {
        for cluster in site.central.get(site::CLUSTERS).await["items"].as_array().unwrap() {
            let name = cluster["metadata"]["name"].as_str().unwrap();
            let path = format!("{}/{name}", site::CLUSTERS);
            site.central.patch(&path, json!({"metadata": {"finalizers": null}})).await;
            site.central.delete(&path).await;
        }
        let status = self.member.admin().request("DELETE", &self.delivered()).send().await.status;
        assert!([200, 404].contains(&status), "deleting the last turn's ConfigMap: {status}");
    }

    fn delivered(&self) -> String {
        format!("{}/settings-{}", collection("configmaps"), self.count)
    }

    async fn deliver(&self, site: &Site<'_>) {
        let work = objects::work(&site.name, self.count, objects::config_map(self.count));
        let path = format!("{}/{}", site.works(), work["metadata"]["name"].as_str().unwrap());
        site.central.create(&site.works(), work.clone()).await;
        eventually("the Work to be Applied and Healthy", async || {
            let status = site.central.try_get(&path).await?["status"].take();
            let healthy = status["manifestStatuses"][0]["health"] == "Healthy";
            ensure!(has_condition(&status, "Applied") && healthy, "{status}");
            Ok(())
        })
        .await;
        let live = self.member.admin().get(&self.delivered()).await;
        assert!(holds(&live, &work["spec"]["workload"]["manifests"][0]), "{live}");
    }

    fn is_summed_up(&self, status: &Value) -> bool {
        let (pods, nodes) = (self.count as i64, (self.count / PODS_PER_NODE) as i64);
        let summary = &status["resourceSummary"];
        let sums = [
            ("allocatable", [32 * nodes, (128 << 30) * nodes, 110 * nodes]),
            ("allocated", [pods / 10, (64 << 20) * pods, pods]),
        ];
        let found = |part: &str| {
            ["cpu", "memory", "pods"].map(|name| {
                let quantity = summary[part][name].as_str()?.parse::<Quantity>().ok()?;
                Some(quantity.millis())
            })
        };
        // Each node has 22 cores and 121.75 GiB free.
        let grade = |grade| json!({"grade": grade, "count": if grade == 4 { nodes } else { 0 }});
        status["nodeSummary"] == json!({"totalNum": nodes, "readyNum": nodes})
            && sums.iter().all(|(part, units)| found(part) == units.map(|it| Some(it * 1000)))
            && summary["allocatableModelings"] == Value::from_iter((0..9).map(grade))
    }
}

fn collection(plural: &str) -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/{plural}")
}

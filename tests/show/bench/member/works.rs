//! A burst of Deployment Works, from their creation until the link falls quiet.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use bothy_api::work::{APPLIED, DISPATCHING, WorkStatus};
use bothy_tests::{Api, Backup, Cluster, Stream, eventually};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Contender;
use super::objects::{self, NAMESPACE, holds};
use super::site::{self, Limits, Site, has_condition};
use crate::bench::report::{Figure, Goal, mebibytes};

const COUNT: usize = 1000;
const CLIENTS: usize = 8;
const EVENTS_OF_A_WORK: u64 = 4;
/// The link is quiet when it carries less than a few Events' worth in this time.
const QUIET: (u64, Duration) = (4000, Duration::from_secs(1));

const PEAK: Figure = Figure::new("Peak RSS, 1,000 Deployment Works", "MiB", Goal::Share(1, 5));
const CPU: Figure = Figure::new("  CPU for them", "s", Goal::Share(1, 5));
const TIME: Figure = Figure::new("  until all are Applied with status", "s", Goal::Share(2, 3));
const BYTES: Figure = Figure::new("  link bytes for them", "MB", Goal::Share(1, 3));
const EVENTS: Figure = Figure::new("  Events among those", "", Goal::None);

pub struct Works {
    count: usize,
    control_plane: (Cluster, Backup),
    member: (Cluster, Backup),
}

impl Works {
    pub async fn prepare(scale: u32) -> Self {
        let (control_plane, member) = tokio::join!(site::control_plane(), site::member());
        let with_backup = |cluster: Cluster| {
            let backup = cluster.backup();
            (cluster, backup)
        };
        let count = COUNT * scale as usize;
        Self { count, control_plane: with_backup(control_plane), member: with_backup(member) }
    }

    pub async fn measure(&self, who: Contender<'_>) -> Vec<(Figure, f64)> {
        eprintln!("==> Delivering {} Works with {}", self.count, who.name());
        let ((control_plane, central), (member, local)) = (&self.control_plane, &self.member);
        tokio::join!(control_plane.restore(central), member.restore(local));
        let site = Site::new(control_plane, "member1").await;
        let work = |number| objects::work(&site.name, number, objects::deployment(number));
        let works: Vec<_> = (0..self.count).map(work).collect();
        let bodies: Vec<_> = works.iter().map(Value::to_string).collect();
        let agent = site.join(who, Limits::Raised, member).await;
        quiet(&site).await;

        let progress = Progress::watch(&site).await;
        let (cpu, bytes, began) = (agent.cpu(), site.link_bytes(), Instant::now());
        let create = async |body| {
            let request = site.central.request("POST", &site.works()).body(body);
            request.header("content-type", bothy_tests::JSON).send().await.success().unwrap();
        };
        let creating = futures::stream::iter(bodies).for_each_concurrent(CLIENTS, create);
        tokio::join!(creating, progress.until_done(self.count));
        let time = began.elapsed();
        quiet(&site).await;
        let events = count_events(&site.central).await;
        // Events that find no room to wait are dropped, which would flatter the other figures.
        if matches!(who, Contender::Bothy) && self.count == COUNT {
            assert_eq!(events, EVENTS_OF_A_WORK * COUNT as u64);
        }
        let readings = [
            (PEAK, mebibytes(agent.peak_rss())),
            (CPU, (agent.cpu() - cpu).as_secs_f64()),
            (TIME, time.as_secs_f64()),
            (BYTES, (site.link_bytes() - bytes) as f64 / 1e6),
            (EVENTS, events as f64),
        ];
        check(&site, &member.admin(), &works).await;
        readings.into()
    }
}

/// Both agents go on sending Events after their last status.
async fn quiet(site: &Site<'_>) {
    eventually("the link to fall quiet", async || {
        let before = site.link_bytes();
        sleep(QUIET.1).await;
        site.link_bytes() - before < QUIET.0
    })
    .await;
}

/// Follows the Works as a control plane does, and reads no more of them than it must.
struct Progress<'a> {
    site: &'a Site<'a>,
    stream: Stream,
    version: String,
}

#[derive(Deserialize)]
struct Event {
    object: Seen,
}

#[derive(Deserialize)]
struct Seen {
    metadata: Names,
    status: Option<WorkStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Names {
    name: String,
    resource_version: String,
}

impl<'a> Progress<'a> {
    async fn watch(site: &'a Site<'a>) -> Self {
        let list = site.central.get(&site.works()).await;
        let version = list["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
        Self { site, stream: Self::open(site, &version).await, version }
    }

    async fn open(site: &Site<'_>, version: &str) -> Stream {
        let path = format!("{}?watch=true&resourceVersion={version}", site.works());
        site.central.request("GET", &path).stream().await
    }

    async fn until_done(mut self, count: usize) {
        let (mut done, mut text) = (HashSet::new(), Vec::new());
        while done.len() < count {
            let Some(chunk) = self.stream.chunk().await.unwrap() else {
                // The API server drops a watch that lags.
                self.stream = Self::open(self.site, &self.version).await;
                text.clear();
                continue;
            };
            text.extend_from_slice(&chunk);
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            for event in serde_json::Deserializer::from_slice(&text[..whole]).into_iter::<Event>() {
                let Seen { metadata, status } = event.expect("watching the Works").object;
                let WorkStatus { conditions, manifest_statuses } = status.unwrap_or_default();
                let applied =
                    conditions.iter().any(|it| it.type_ == APPLIED && it.status == "True");
                if applied && !manifest_statuses.is_empty() {
                    done.insert(metadata.name);
                }
                self.version = metadata.resource_version;
            }
            text.drain(..whole);
        }
    }
}

/// A repeated Event is one object, and one more write for each count.
async fn count_events(central: &Api) -> u64 {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Counted>,
    }
    #[derive(Deserialize)]
    struct Counted {
        count: Option<u64>,
    }
    let reply = central.request("GET", "/api/v1/events").send().await.success().unwrap();
    let list: List = serde_json::from_slice(&reply.body).unwrap();
    list.items.iter().map(|event| event.count.unwrap_or(1)).sum()
}

async fn check(site: &Site<'_>, member: &Api, works: &[Value]) {
    let deployments = format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments");
    let (reported, live) =
        (by_name(&site.central, &site.works()).await, by_name(member, &deployments).await);
    assert_eq!((reported.len(), live.len()), (works.len(), works.len()));
    for work in works {
        let manifest = &work["spec"]["workload"]["manifests"][0];
        let object = &live[&manifest["metadata"]["name"].to_string()];
        for part in ["metadata", "spec"] {
            assert!(holds(&object[part], &manifest[part]), "{object} is not {manifest}");
        }
        let status = &reported[&work["metadata"]["name"].to_string()]["status"];
        assert!(has_condition(status, APPLIED) && has_condition(status, DISPATCHING), "{status}");
        // The member runs no controllers, so no Deployment gets a pod.
        let wanted = json!([{
            "identifier": {
                "ordinal": 0,
                "group": "apps",
                "version": "v1",
                "kind": "Deployment",
                "resource": "",
                "namespace": NAMESPACE,
                "name": manifest["metadata"]["name"],
            },
            "status": {"generation": 1, "resourceTemplateGeneration": 1},
            "health": "Unhealthy",
        }]);
        assert_eq!(status["manifestStatuses"], wanted);
    }
}

async fn by_name(api: &Api, path: &str) -> HashMap<String, Value> {
    let Value::Array(items) = api.get(path).await["items"].take() else { panic!("no list") };
    items.into_iter().map(|item| (item["metadata"]["name"].to_string(), item)).collect()
}

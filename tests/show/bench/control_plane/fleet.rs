//! Simulated members, which do to the API server what pull agents do.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use bothy_tests::Api;
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::load::weight;
use super::stored::{METADATA, Work};
use crate::bench::member::objects::resource_models;
use crate::bench::member::site::CLUSTERS;
use crate::bench::stencil::uid;

const HEARTBEAT: Duration = Duration::from_secs(10);
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";

pub struct Fleet {
    api: Api,
    members: u32,
    enablements: Value,
    /// How many Works the members have seen, and how many of them they have given a status.
    pub seen: Cell<u32>,
    pub reported: Cell<u32>,
}

#[derive(Deserialize)]
struct Event {
    object: Work,
}

pub fn name(member: u32) -> String {
    format!("member-{member}")
}

impl Fleet {
    /// The members have the kinds that the API server has now.
    pub async fn new(api: Api, members: u32) -> Self {
        let enablements = enablements(&api).await;
        Self { api, members, enablements, seen: Cell::new(0), reported: Cell::new(0) }
    }

    /// Never ends.
    pub async fn run(&self) {
        let live = async |member| {
            let cluster = self.register(member).await;
            tokio::join!(self.renew(member, &cluster), self.follow(member));
        };
        join_all((0..self.members).map(live)).await;
    }

    async fn register(&self, member: u32) -> Value {
        let cluster = json!({
            "apiVersion": "cluster.karmada.io/v1alpha1",
            "kind": "Cluster",
            "metadata": {"name": name(member), "labels": {"weight": weight(member).to_string()}},
            "spec": {"id": uid(), "syncMode": "Pull", "resourceModels": resource_models()},
        });
        let cluster = self.api.create(CLUSTERS, cluster).await;
        // Small sites. With many nodes, Karmada's estimate of the room would outweigh all else that it does.
        let nodes = 2 * weight(member);
        let room = |cpus: u32, gibibytes: u32, pods: u32| {
            json!({
                "cpu": (cpus * nodes).to_string(),
                "memory": format!("{}Gi", gibibytes * nodes),
                "pods": (pods * nodes).to_string(),
            })
        };
        let grade = |grade| json!({"grade": grade, "count": if grade == 2 { nodes } else { 0 }});
        let status = json!({
            "kubernetesVersion": "v1.34.3",
            "apiEnablements": self.enablements,
            "conditions": [condition("CompleteAPIEnablements", "Complete"), condition("Ready", "ClusterReady")],
            "nodeSummary": {"totalNum": nodes, "readyNum": nodes},
            "resourceSummary": {
                "allocatable": room(4, 32, 110),
                "allocated": room(1, 2, 10),
                "allocatableModelings": (0..9).map(grade).collect::<Value>(),
            },
        });
        self.write(&format!("{CLUSTERS}/{}/status", name(member)), json!({"status": status})).await;
        cluster
    }

    async fn renew(&self, member: u32, cluster: &Value) {
        let (name, now) = (name(member), || MicroTime(Timestamp::now()));
        let owner = json!({
            "apiVersion": cluster["apiVersion"], "kind": "Cluster", "name": name, "uid": cluster["metadata"]["uid"],
        });
        let lease = json!({
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now()},
        });
        self.api.create(LEASES, lease).await;
        // Real members do not beat in step.
        sleep(HEARTBEAT * member / self.members).await;
        let mut beats = interval(HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            beats.tick().await;
            self.write(&format!("{LEASES}/{name}"), json!({"spec": {"renewTime": now()}})).await;
        }
    }

    /// Reports once on each generation of each Work.
    async fn follow(&self, member: u32) {
        let works =
            format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{}/works", name(member));
        let mut generations = HashMap::new();
        // The API server drops a watch that lags. The next one begins with all that there is.
        loop {
            let watch = format!("{works}?watch=true&resourceVersion=0");
            let (mut stream, mut text) =
                (self.api.request("GET", &watch).stream().await, Vec::new());
            while stream.status == 200
                && let Ok(Some(chunk)) = stream.next_chunk().await
            {
                text.extend_from_slice(&chunk);
                let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
                let events = serde_json::Deserializer::from_slice(&text[..whole]).into_iter();
                let events: Vec<Event> = events.map_while(Result::ok).collect();
                text.drain(..whole);
                for Event { object: work } in events {
                    let known = generations.get(&work.metadata.name).copied();
                    if known >= Some(work.metadata.generation) {
                        continue;
                    }
                    let new = u32::from(known.is_none());
                    self.seen.update(|count| count + new);
                    self.write(&format!("{works}/{}/status", work.metadata.name), status(&work))
                        .await;
                    self.reported.update(|count| count + new);
                    generations.insert(work.metadata.name, work.metadata.generation);
                }
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    async fn write(&self, path: &str, patch: Value) {
        let request = self.api.request("PATCH", path).json(&patch).header("accept", METADATA);
        let reply = request.header("content-type", "application/merge-patch+json").send().await;
        reply.success().unwrap_or_else(|error| panic!("a member's write to {path}: {error}"));
    }
}

fn condition(kind: &str, reason: &str) -> Value {
    let now = Time(Timestamp::now());
    json!({"type": kind, "status": "True", "reason": reason, "message": reason, "lastTransitionTime": now})
}

/// Applied, with all replicas ready.
fn status(work: &Work) -> Value {
    let manifest = work.manifest();
    let mut identifier = json!({
        "ordinal": 0, "version": "v1", "kind": manifest.kind, "resource": "", "name": manifest.metadata.name,
    });
    let mut status = json!({"phase": "Active"});
    if let Some(replicas) = manifest.spec.replicas {
        identifier["group"] = "apps".into();
        identifier["namespace"] = manifest.metadata.namespace.clone().into();
        let template = &manifest.metadata.annotations["resourcetemplate.karmada.io/generation"];
        status = json!({
            "generation": work.metadata.generation,
            "observedGeneration": work.metadata.generation,
            "resourceTemplateGeneration": template.parse::<u64>().unwrap(),
            "replicas": replicas,
            "readyReplicas": replicas,
            "updatedReplicas": replicas,
            "availableReplicas": replicas,
        });
    }
    json!({"status": {
        "conditions": [condition("Dispatching", "Dispatching"), condition("Applied", "AppliedSuccessful")],
        "manifestStatuses": [{"identifier": identifier, "health": "Healthy", "status": status}],
    }})
}

async fn enablements(api: &Api) -> Value {
    let api = api.with_header(
        "accept",
        "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
    );
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut enablements = Vec::new();
    for group in
        [items(&api.get("/api").await["items"]), items(&api.get("/apis").await["items"])].concat()
    {
        let prefix =
            group["metadata"]["name"].as_str().map_or(String::new(), |name| format!("{name}/"));
        for version in items(&group["versions"]) {
            let resource =
                |it: Value| json!({"name": it["resource"], "kind": it["responseKind"]["kind"]});
            enablements.push(json!({
                "groupVersion": format!("{prefix}{}", version["version"].as_str().unwrap()),
                "resources": items(&version["resources"]).into_iter().map(resource).collect::<Value>(),
            }));
        }
    }
    enablements.into()
}

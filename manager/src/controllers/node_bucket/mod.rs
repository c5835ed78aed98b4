//! Lists each pool's members in NodeBuckets, which unlike its status do not change with readiness.

mod packing;

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use bothy_api::{
    node_bucket::{Contents, Member},
    pools::POOL_NAME,
};
use bothy_flags::{Error, Kind::Int, flag};
use bothy_rest::{Detail, Verb};
use futures::future::LocalBoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use prometheus_client::registry::Registry;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Cached, Node, Pool, Source, Version, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, Next, unless_stale},
};

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "nodebucket",
    aliases: &["node-bucket-controller"],
    flags: &[
        flag("concurrent-node-bucket-workers", Int, "COUNT", "3", "How many pools' buckets are written at a time."),
        flag("max-nodes-per-bucket", Int, "COUNT", "100", "How many members one NodeBucket lists."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings {
        workers: given.number("concurrent-node-bucket-workers", 1..=100)?,
        // As many of the longest names fit in one object.
        max: given.number("max-nodes-per-bucket", 1..=5000)?,
    }))
}

#[derive(Debug)]
struct Settings {
    workers: u16,
    max: u16,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Bucket {
    metadata: Metadata,
    num_nodes: i64,
    nodes: Vec<Member>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: Version,
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
}

impl Cached for Bucket {
    const SOURCE: Source = Source::Custom("nodebuckets.apps.openyurt.io");

    /// Hubs go by the label, so that comes first.
    fn group(&self) -> Option<&str> {
        let owner = self.owner().map(|owner| &owner.name);
        self.metadata.labels.get(POOL_NAME).or(owner).map(String::as_str)
    }
}

impl Bucket {
    fn owner(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.kind == "NodePool")
    }

    fn names(&self) -> Vec<&str> {
        self.nodes.iter().map(|node| node.name.as_str()).collect()
    }

    fn is_right(&self, pool: &Pool, names: &[&str]) -> bool {
        let owner = self.owner().map(|owner| (&owner.uid, &owner.api_version));
        self.names() == names
            && usize::try_from(self.num_nodes) == Ok(names.len())
            && self.metadata.labels.contains_key(POOL_NAME)
            && owner == Some((&pool.uid, &pool.api_version))
    }
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (nodes, pools, buckets) = (context.cache(), context.cache(), context.cache());
            let packer = Packer { context, max: self.max.into(), nodes, pools, buckets };
            let act = async || packer.act(self.workers).await;
            while_complete(&[&packer.nodes, &packer.pools.or_removed(), &packer.buckets], act)
                .await;
        })
    }
}

struct Packer {
    context: Context,
    max: usize,
    nodes: Cache<Node>,
    pools: Cache<Pool>,
    buckets: Cache<Bucket>,
}

/// A request: how, where and what.
type Write = (Verb, String, Value);

impl Packer {
    async fn act(&self, workers: u16) {
        let queue = Queue::default();
        let push =
            |pools: [Option<&str>; 2]| pools.into_iter().flatten().for_each(|p| queue.push(p));
        tokio::join!(
            self.nodes.follow(|old, new| {
                let pools = [old, new].map(|node| node?.pool());
                if pools[0] != pools[1] {
                    push(pools);
                }
            }),
            self.pools.follow(|old, new| {
                let [before, after] = [old, new].map(|pool| pool.map(|pool| &pool.uid));
                if before != after {
                    push([old, new].map(|pool| Some(pool?.name.as_str())));
                }
            }),
            self.buckets.follow(|old, new| push([old, new].map(|bucket| bucket?.group()))),
            reconcile::work(&self.context, &queue, workers, async |pool| self.pack(pool).await),
        );
    }

    async fn pack(&self, pool: &str) -> Result<Next> {
        for (verb, path, body) in self.writes(pool) {
            let written = self.context.api.write::<IgnoredAny>(verb, &path, &body, Detail::Whole);
            if let Next::LookAgain = unless_stale(written.await).context("cannot write a bucket")? {
                return Ok(Next::LookAgain);
            }
        }
        Ok(Next::Rest)
    }

    /// In an order that never leaves a member out: a node enters its new bucket first.
    fn writes(&self, name: &str) -> Vec<Write> {
        let (served, mut buckets) = (self.buckets.served(), self.buckets.group(name));
        let delete = |Bucket { metadata, .. }: &Bucket| {
            let options = json!({"preconditions": {"resourceVersion": metadata.resource_version}});
            (Verb::Delete, served.path(&metadata.name), options)
        };
        let Some(pool) = self.pools.get(name) else {
            // The control plane may have no garbage collector.
            buckets.retain(|bucket| bucket.owner().is_some());
            return buckets.iter().map(|bucket| delete(bucket)).collect();
        };
        let members = self.nodes.group(name);
        let members = Vec::from_iter(members.iter().map(|node| node.name.as_str()));
        let old = Vec::from_iter(buckets.iter().map(|bucket| bucket.names()));
        let packed = packing::pack(&members, &old, self.max);

        // Not random, so that a bucket that the cache has yet to see is not made twice.
        let names = (0..).map(|number: u32| format!("{name}-{number:06}"));
        let names = names.filter(|name| self.buckets.get(name).is_none());
        let (mut first, mut last) = (Vec::new(), Vec::new());
        for (name, nodes) in names.zip(packed.iter().skip(buckets.len())) {
            let mut bucket = body(&pool, &[], nodes);
            (bucket["apiVersion"], bucket["kind"]) =
                (json!(served.api_version), json!("NodeBucket"));
            bucket["metadata"]["name"] = json!(name);
            first.push((Verb::Create, served.collection(), bucket));
        }
        for (bucket, nodes) in buckets.iter().zip(&packed) {
            let metadata = &bucket.metadata;
            if nodes.is_empty() {
                last.push(delete(bucket));
            } else if !bucket.is_right(&pool, nodes) {
                let mut patch = body(&pool, &metadata.owner_references, nodes);
                patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
                let turn = if bucket.nodes.len() > self.max { &mut last } else { &mut first };
                turn.push((Verb::Merge, served.path(&metadata.name), patch));
            }
        }
        first.extend(last);
        first
    }
}

fn body(pool: &Pool, owners: &[OwnerReference], names: &[&str]) -> Value {
    let ours = OwnerReference {
        api_version: pool.api_version.clone(),
        kind: "NodePool".into(),
        name: pool.name.clone(),
        uid: pool.uid.clone(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    let others = owners.iter().filter(|owner| owner.kind != ours.kind);
    let owners = Vec::from_iter(others.chain([&ours]));
    let nodes = names.iter().map(|name| Member { name: (*name).into() }).collect();
    let mut body = json!(Contents { num_nodes: names.len().try_into().unwrap_or(i32::MAX), nodes });
    body["metadata"] = json!({"labels": {POOL_NAME: pool.name}, "ownerReferences": owners});
    body
}

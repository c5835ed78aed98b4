//! Sums over the member's nodes and pods, and the least that must be kept to update them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use bothy_api::{
    cluster::{AllocatableModeling, NodeSummary, ResourceModel, ResourceSummary, Resources},
    quantity::Quantity,
};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, de::DeserializeOwned};

/// Each half is absent until it has been listed in full.
#[derive(Default)]
pub struct Inventory {
    pub nodes: Option<Nodes>,
    pub pods: Option<Pods>,
}

/// What is kept of one kind.
pub trait Tally: Default {
    /// The fields that are read. All others are skipped as the object is parsed.
    type Object: DeserializeOwned;

    fn set(&mut self, object: Self::Object);
    fn remove(&mut self, object: &Self::Object);
}

impl Inventory {
    pub fn summaries(&self, models: &[ResourceModel]) -> Option<(NodeSummary, ResourceSummary)> {
        let (nodes, pods) = (&self.nodes.as_ref()?.by_name, &self.pods.as_ref()?.by_node);
        let mut models: Vec<_> = models.iter().collect();
        models.sort_by_key(|model| model.grade);
        let mut summary = ResourceSummary::default();
        let mut counts = vec![0; models.len()];
        for (name, node) in nodes {
            add(&mut summary.allocatable, &node.allocatable);
            if let Some(index) = grade(&models, &node.allocatable, pods.get(name.as_str())) {
                counts[index] += 1;
            }
        }
        summary.allocatable_modelings = (models.iter().zip(counts))
            .map(|(model, count)| AllocatableModeling { grade: model.grade, count })
            .collect();
        for (node, used) in pods {
            add(
                if node.is_empty() { &mut summary.allocating } else { &mut summary.allocated },
                used,
            );
        }
        let count = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let ready_num = count(nodes.values().filter(|node| node.ready).count());
        Some((NodeSummary { total_num: count(nodes.len()), ready_num }, summary))
    }
}

/// The index of the highest grade whose every minimum a node has free, if it has room for a pod.
fn grade(
    models: &[&ResourceModel],
    offered: &Resources,
    used: Option<&Resources>,
) -> Option<usize> {
    let free = |name: &str| match offered.get(name) {
        Some(offered) => {
            *offered - used.and_then(|used| used.get(name)).copied().unwrap_or_default()
        }
        None => Quantity::default(),
    };
    if free("pods") <= Quantity::default() {
        return None;
    }
    models.iter().rposition(|model| model.ranges.iter().all(|range| free(&range.name) >= range.min))
}

fn add(sum: &mut Resources, more: &Resources) {
    for (name, amount) in more {
        match sum.get_mut(name) {
            Some(sum) => *sum += *amount,
            None => drop(sum.insert(name.clone(), *amount)),
        }
    }
}

/// Keeps one copy of equal values: nodes come in few sizes, and so do pods.
#[derive(Default)]
struct Shared(BTreeSet<Arc<Resources>>);

impl Shared {
    fn share(&mut self, value: Resources) -> Arc<Resources> {
        let shared = self.0.get(&value).cloned().unwrap_or_else(|| Arc::new(value));
        self.0.insert(shared.clone());
        shared
    }

    fn release(&mut self, value: &Arc<Resources>) {
        // The caller's and our own.
        if Arc::strong_count(value) == 2 {
            self.0.remove(value);
        }
    }
}

#[derive(Default)]
pub struct Nodes {
    by_name: HashMap<String, NodeRecord>,
    sizes: Shared,
}

struct NodeRecord {
    ready: bool,
    allocatable: Arc<Resources>,
}

impl Tally for Nodes {
    type Object = Node;

    fn set(&mut self, node: Node) {
        self.remove(&node);
        let NodeStatus { allocatable, conditions } = node.status;
        let ready = conditions.iter().any(|one| one.r#type == "Ready" && one.status == "True");
        let allocatable = self.sizes.share(allocatable);
        self.by_name.insert(node.metadata.name, NodeRecord { ready, allocatable });
    }

    fn remove(&mut self, node: &Node) {
        if let Some(record) = self.by_name.remove(&node.metadata.name) {
            self.sizes.release(&record.allocatable);
        }
    }
}

/// The unfinished pods.
#[derive(Default)]
pub struct Pods {
    by_uid: HashMap<[u8; 16], PodRecord>,
    /// Pods without a node are under the empty name.
    by_node: HashMap<Arc<str>, Resources>,
    sizes: Shared,
}

struct PodRecord {
    node: Arc<str>,
    requests: Arc<Resources>,
}

impl Tally for Pods {
    type Object = Pod;

    fn set(&mut self, pod: Pod) {
        self.remove(&pod);
        let known = self.by_node.get_key_value(pod.spec.node_name.as_str());
        let node =
            known.map_or_else(|| pod.spec.node_name.as_str().into(), |(name, _)| name.clone());
        let requests = self.sizes.share(pod.spec.requests());
        add(self.by_node.entry(node.clone()).or_default(), &requests);
        self.by_uid.insert(pod.key(), PodRecord { node, requests });
    }

    fn remove(&mut self, pod: &Pod) {
        let Some(PodRecord { node, requests }) = self.by_uid.remove(&pod.key()) else { return };
        if let Some(used) = self.by_node.get_mut(&node) {
            used.retain(|name, sum| {
                *sum -= requests.get(name).copied().unwrap_or_default();
                !sum.is_zero()
            });
            if used.is_empty() {
                self.by_node.remove(&node);
            }
        }
        self.sizes.release(&requests);
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    uid: String,
}

#[derive(Deserialize)]
pub struct Node {
    metadata: Metadata,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    allocatable: Resources,
    conditions: Vec<NodeCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeCondition {
    r#type: String,
    status: String,
}

#[derive(Deserialize)]
pub struct Pod {
    metadata: Metadata,
    spec: PodSpec,
}

impl Pod {
    fn key(&self) -> [u8; 16] {
        let sum = digest(&SHA256, self.metadata.uid.as_bytes());
        sum.as_ref().first_chunk().copied().unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Resources,
}

impl PodSpec {
    fn requests(&self) -> Resources {
        let mut total = Resources::new();
        self.containers.iter().for_each(|one| add(&mut total, &one.resources.requests));
        for (name, amount) in self.init_containers.iter().flat_map(|one| &one.resources.requests) {
            let most = total.entry(name.clone()).or_default();
            *most = (*most).max(*amount);
        }
        add(&mut total, &self.overhead);
        // Whoever may create a pod could otherwise saturate a sum, which then never comes right.
        let most = Quantity::from_units(i64::MAX);
        total.retain(|_, amount| {
            *amount = (*amount).min(most);
            *amount > Quantity::default()
        });
        total.insert("pods".into(), Quantity::from_units(1));
        total
    }
}

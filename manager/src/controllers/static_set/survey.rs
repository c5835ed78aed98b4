//! Gathers a set's members from the caches.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bothy_api::static_set::{LEAVE, ORDER_PREFIX, Order, Phase, REPORT_PREFIX, Report, report_key};
use serde_json::{Value, json};

use super::member::{Member, Mirror, Worker};
use crate::cache::{Node, Pod};

/// The members, in the order of their names, and the objects that each was read from.
#[derive(Default)]
pub struct Survey {
    pub members: Vec<Member>,
    pub objects: Vec<Objects>,
    /// yurt-manager's upgrade workers that have nothing more to do or to say.
    pub spent: Vec<Arc<Pod>>,
}

#[derive(Default)]
pub struct Objects {
    pub node: Option<Arc<Node>>,
    pub pod: Option<Arc<Pod>>,
}

/// The annotations by which manager and agent talk.
pub fn talk(annotations: &BTreeMap<String, String>) -> Vec<(&String, &String)> {
    let is_talk = |key: &str| key.starts_with(ORDER_PREFIX) || key.starts_with(REPORT_PREFIX);
    annotations.iter().filter(|(key, _)| is_talk(key)).collect()
}

/// The sets that a node asks to leave it alone.
pub fn leaves(node: &Node) -> &str {
    node.annotations.get(LEAVE).map_or("", String::as_str)
}

/// All of a node that matters to a set.
pub fn concerns(node: &Node) -> impl PartialEq {
    (node.is_online(), leaves(node), talk(&node.annotations))
}

impl Survey {
    /// `order` names the set and its release. This also drops the promises that the cache has overtaken.
    pub fn of(
        order: &Order,
        is_current: impl Fn(&Pod) -> bool,
        (nodes, pods): (Vec<Arc<Node>>, &[Arc<Pod>]),
        promises: &mut HashMap<String, Value>,
    ) -> Self {
        let (set, order_key) = (format!("{}/{}", order.namespace, order.name), order.key());
        let report_key = report_key(&order.namespace, &order.name);
        let (mut survey, mut workers) = (Self::default(), HashMap::new());
        let mut found = BTreeMap::<String, Objects>::new();
        for pod in pods.iter().filter(|pod| !pod.is_terminating) {
            if pod.is_mirror {
                found.entry(pod.node.clone()).or_default().pod = Some(pod.clone());
            } else if !pod.is_finished {
                workers.insert(&pod.node, Worker::Running);
            } else if pod.has_failed
                && order.retry.is_empty()
                && (order.hash.is_empty() || order.hash == pod.static_hash)
            {
                workers.entry(&pod.node).or_insert(Worker::Failed);
            } else {
                survey.spent.push(pod.clone());
            }
        }
        let mut open = std::mem::take(promises);
        for node in nodes {
            if let Some(version) = open.remove(&node.name).filter(|old| *old == json!(node.version))
            {
                promises.insert(node.name.clone(), version);
            }
            if found.contains_key(&node.name) || node.annotations.contains_key(&order_key) {
                found.entry(node.name.clone()).or_default().node = Some(node.clone());
            }
        }
        for (name, objects) in found {
            let node = objects.node.as_deref();
            let annotation = |key: &str| node?.annotations.get(key);
            // What cannot be read may mean anything.
            let unknown = || Report { phase: Phase::Upgrading, ..Report::default() };
            let report = |text: &String| serde_json::from_str(text).unwrap_or_else(|_| unknown());
            survey.members.push(Member {
                is_online: node.is_some_and(Node::is_online),
                is_leaving: node
                    .is_some_and(|it| leaves(it).split(',').any(|one| one.trim() == set)),
                order: annotation(&order_key)
                    .map(|text| serde_json::from_str(text).unwrap_or_default()),
                is_promised: promises.contains_key(&name),
                report: annotation(&report_key).map(report),
                pod: objects.pod.as_ref().map(|pod| Mirror {
                    hash: pod.static_hash.clone(),
                    is_current: is_current(pod),
                    is_ready: pod.is_ready,
                }),
                worker: workers.get(&name).copied(),
                is_settled: false,
                node: name,
            });
            survey.objects.push(objects);
        }
        survey
    }
}

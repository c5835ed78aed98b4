//! What the Node and its mirror pods say of static pods. For most nodes that is nothing.

use std::collections::BTreeMap;

use bothy_api::{
    ota::is_name,
    static_set::{self, Order, REPORT_PREFIX},
};
use bothy_static_pods::SetName;
use bothy_wire::Message;

use super::pod::{ANNOTATIONS, Pod, VERSION, is_owned_by};

/// The kind of a mirror pod's owner.
pub const NODE: &str = "Node";

#[derive(Clone, Default)]
pub struct Seen {
    pub node: Option<Node>,
    /// Only those that have a condition about upgrades.
    pub mirrors: BTreeMap<SetName, Pod>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// Whether this is upstream's present state. What is only remembered starts and ends nothing.
    pub live: bool,
    pub version: String,
    pub orders: BTreeMap<SetName, Order>,
    /// By key, as they are written.
    pub reports: BTreeMap<String, String>,
}

impl Seen {
    pub fn has_work(&self) -> bool {
        self.node.as_ref().is_some_and(|node| !node.orders.is_empty() || !node.reports.is_empty())
            || !self.mirrors.is_empty()
    }

    pub fn live_node(&self) -> Option<&Node> {
        self.node.as_ref().filter(|node| node.live)
    }

    pub fn order(&self, set: &SetName) -> Option<&Order> {
        self.node.as_ref()?.orders.get(set)
    }
}

impl Node {
    pub fn new(node: &Message, live: bool) -> Self {
        let annotations = node.entries(ANNOTATIONS);
        let all = || annotations.iter().map(|(key, value)| (&**key, &**value));
        let mut seen = Self { live, version: node.text(VERSION).into(), ..Self::default() };
        for order in static_set::orders(all()) {
            // The names go into paths.
            if is_name(&order.namespace) && is_name(&order.name) {
                let set = SetName { namespace: order.namespace.clone(), name: order.name.clone() };
                seen.orders.insert(set, order);
            }
        }
        for (key, value) in all().filter(|(key, _)| key.starts_with(REPORT_PREFIX)) {
            seen.reports.insert(key.into(), value.into());
        }
        seen
    }
}

pub fn mirrors(pods: &mut dyn Iterator<Item = Message>, node: &str) -> BTreeMap<SetName, Pod> {
    let mut mirrors = BTreeMap::new();
    for pod in pods.filter(|pod| is_owned_by(pod, NODE)).map(|pod| Pod::new(&pod)) {
        if (pod.need.is_some() || pod.images.is_some())
            && let Some(set) = set_of(&pod.namespace, &pod.name, node)
        {
            mirrors.insert(set, pod);
        }
    }
    mirrors
}

/// The set to which a mirror pod of this name would belong.
pub fn set_of(namespace: &str, pod: &str, node: &str) -> Option<SetName> {
    Some(SetName { namespace: namespace.into(), name: static_set::set_of(pod, node)?.into() })
}

/// Whether that changed anything.
pub fn update<T: PartialEq>(old: &mut T, new: T) -> bool {
    let changed = *old != new;
    *old = new;
    changed
}

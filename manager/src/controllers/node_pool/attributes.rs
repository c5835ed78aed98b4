//! Puts a pool's labels, annotations and taints on a node, and takes off what it no longer gives.
//!
//! The node itself records what was put there, in yurt-manager's form, and the values of its own
//! that those displaced. So a withdrawal needs no pool, and restores the node as it was.

use std::collections::BTreeMap;

use bothy_api::{
    node_pool::{
        Taint,
        keys::{APPLIED, RESERVED_ANNOTATIONS, RESERVED_LABELS, RESERVED_TAINTS, UNDO},
    },
    pools::HOST_NETWORK,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::cache::Node;

type Texts = BTreeMap<String, String>;

/// The value of the hostNetwork label.
const ON: &str = "true";

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Attributes {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Texts,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Texts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
}

impl Attributes {
    /// A record is text on a node, which anyone may have written.
    fn without_reserved(mut self) -> Self {
        self.labels.retain(|key, _| !RESERVED_LABELS.contains(&key.as_str()));
        self.annotations.retain(|key, _| !RESERVED_ANNOTATIONS.contains(&key.as_str()));
        self.taints.retain(|taint| !RESERVED_TAINTS.contains(&taint.key.as_str()));
        self
    }
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Undo {
    /// What the node had under the keys that the pool took.
    #[serde(skip_serializing_if = "is_default")]
    displaced: Attributes,
    /// Whether that label is the pool's. yurt-manager keeps it out of its record.
    #[serde(skip_serializing_if = "is_default")]
    host_network: bool,
    /// What the node had under that label. A `true` may be yurt-manager's, so counts as the pool's.
    #[serde(skip_serializing_if = "Option::is_none")]
    displaced_host_network: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The records that cannot be read, and count as empty.
pub fn unreadable(node: &Node) -> impl Iterator<Item = &'static str> {
    let faulty = [read::<Attributes>(node, APPLIED).is_none(), read::<Undo>(node, UNDO).is_none()];
    [APPLIED, UNDO].into_iter().zip(faulty).filter_map(|(key, faulty)| faulty.then_some(key))
}

fn read<T: Default + DeserializeOwned>(node: &Node, key: &str) -> Option<T> {
    node.annotations.get(key).map_or(Some(T::default()), |text| serde_json::from_str(text).ok())
}

/// An equal record stays as it is spelt, so adopting yurt-manager's takes no write.
fn write<T: Default + DeserializeOwned + PartialEq + Serialize>(
    node: &mut Node,
    key: &str,
    new: &T,
) {
    if read(node, key).as_ref() != Some(new) {
        node.annotations.remove(key);
        node.annotations.extend((!is_default(new)).then(|| (key.into(), json!(new).to_string())));
    }
}

/// The node as it should be. With no `wanted`, only the hostNetwork label is looked after.
pub fn converge(node: &Node, wanted: Option<&Attributes>, host_network: bool) -> Node {
    let mut node = node.clone();
    let mut undo: Undo = read(&node, UNDO).unwrap_or_default();
    if let Some(wanted) = wanted {
        let applied = read::<Attributes>(&node, APPLIED).unwrap_or_default().without_reserved();
        let own = undo.displaced;
        undo.displaced = Attributes {
            labels: overlay(&mut node.labels, &applied.labels, &wanted.labels, &own.labels),
            annotations: overlay(
                &mut node.annotations,
                &applied.annotations,
                &wanted.annotations,
                &own.annotations,
            ),
            taints: overlay_taints(&mut node.taints, &applied.taints, &wanted.taints, &own.taints),
        };
        write(&mut node, APPLIED, wanted);
    }
    let label = |value: Option<String>| Texts::from_iter(value.map(|v| (HOST_NETWORK.into(), v)));
    let [applied, wanted] =
        [undo.host_network, host_network].map(|on| label(on.then(|| ON.into())));
    let own = label(undo.displaced_host_network);
    let mut displaced = overlay(&mut node.labels, &applied, &wanted, &own);
    undo.displaced_host_network = displaced.remove(HOST_NETWORK).filter(|own| own != ON);
    undo.host_network = host_network;
    write(&mut node, UNDO, &undo);
    node
}

/// The node with nothing new: of what pools have put there, it keeps only what is still wanted.
pub fn withdraw(node: &Node, wanted: Option<&Attributes>, host_network: bool) -> Node {
    let kept = wanted.map(|wanted| {
        let mut kept: Attributes = read(node, APPLIED).unwrap_or_default();
        kept.labels.retain(|key, value| wanted.labels.get(key) == Some(value));
        kept.annotations.retain(|key, value| wanted.annotations.get(key) == Some(value));
        kept.taints.retain(|taint| wanted.taints.contains(taint));
        kept
    });
    let undo: Undo = read(node, UNDO).unwrap_or_default();
    converge(node, kept.as_ref(), host_network && undo.host_network)
}

/// Replaces `applied` by `wanted` in `present`, and returns what is now displaced.
fn overlay<K: Clone + Ord, V: Clone + PartialEq>(
    present: &mut BTreeMap<K, V>,
    applied: &BTreeMap<K, V>,
    wanted: &BTreeMap<K, V>,
    displaced: &BTreeMap<K, V>,
) -> BTreeMap<K, V> {
    for (key, value) in applied {
        // Any other value is not what the pool put there.
        if !wanted.contains_key(key) && present.get(key) == Some(value) {
            present.remove(key);
            present.extend(displaced.get(key).map(|own| (key.clone(), own.clone())));
        }
    }
    let displace = |(key, value): (&K, &V)| {
        let before = present.insert(key.clone(), value.clone());
        let own = if applied.contains_key(key) { displaced.get(key).cloned() } else { before };
        Some((key.clone(), own?))
    };
    wanted.iter().filter_map(displace).collect()
}

/// The same for taints. Those that stay keep their order and their `timeAdded`.
fn overlay_taints(
    present: &mut Vec<Taint>,
    applied: &[Taint],
    wanted: &[Taint],
    displaced: &[Taint],
) -> Vec<Taint> {
    let identity = |taint: &Taint| (taint.key.clone(), taint.effect.clone());
    let values = |taints: &[Taint]| -> BTreeMap<_, _> {
        taints.iter().map(|taint| (identity(taint), taint.value.clone())).collect()
    };
    let mut after = values(present);
    let displaced = overlay(&mut after, &values(applied), &values(wanted), &values(displaced));
    let kept = present.iter().chain(wanted).filter_map(|taint| {
        after.remove(&identity(taint)).map(|value| Taint { value, ..taint.clone() })
    });
    *present = kept.collect();
    let taint = |((key, effect), value)| Taint { key, value, effect, time_added: None };
    displaced.into_iter().map(taint).collect()
}

/// The merge patch from one to the other, if they differ.
pub fn patch(old: &Node, new: &Node) -> Option<Value> {
    if old == new {
        return None;
    }
    let changes = |old: &Texts, new: &Texts| -> Map<String, Value> {
        let keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
        keys.map(|key| (key.clone(), json!(new.get(key)))).collect()
    };
    let mut patch = json!({"metadata": {
        "labels": changes(&old.labels, &new.labels),
        "annotations": changes(&old.annotations, &new.annotations),
    }});
    if old.taints != new.taints {
        patch["spec"] = json!({"taints": new.taints});
    }
    Some(patch)
}

//! A pool's ConfigMap, and the Role and RoleBinding by which nodes read it.

use std::sync::Arc;

use bothy_api::hub_leader::{self as keys, Addresses};
use bothy_interpreter::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Terms, terms::spell};
use crate::{
    cache::{Cached, Node, Pool, Source},
    events::fingerprint,
};

/// On all three, so that no others are watched.
const LABEL: &str = "bothy.dev/leader-hub";
const RBAC: &str = "rbac.authorization.k8s.io";
/// What is the manager's to say, besides its labels and the owner.
const FIELDS: [&str; 5] = ["data", "immutable", "rules", "roleRef", "subjects"];

pub struct Kind {
    pub name: &'static str,
    /// Whether the manager's right is to patch it, and not to update it.
    pub is_patched: bool,
    watched: &'static str,
    /// What comes before the ConfigMap's name in its own.
    prefix: &'static str,
}

/// In the order in which they are made.
pub const KINDS: [Kind; 3] = [
    Kind {
        name: "Role",
        is_patched: false,
        watched: "/apis/rbac.authorization.k8s.io/v1/roles?labelSelector=bothy.dev/leader-hub",
        prefix: "bothy:",
    },
    Kind {
        name: "RoleBinding",
        is_patched: false,
        watched: "/apis/rbac.authorization.k8s.io/v1/rolebindings?labelSelector=bothy.dev/leader-hub",
        prefix: "bothy:",
    },
    Kind {
        name: "ConfigMap",
        is_patched: true,
        watched: "/api/v1/configmaps?labelSelector=bothy.dev/leader-hub",
        prefix: "",
    },
];

impl Kind {
    pub fn collection(&self, namespace: &str) -> String {
        let path = self.watched.split('?').next().unwrap_or_default();
        let (root, plural) = path.rsplit_once('/').unwrap_or_default();
        format!("{root}/namespaces/{namespace}/{plural}")
    }

    pub fn name_for(&self, pool: &str) -> String {
        format!("{}{}", self.prefix, keys::config_map(pool))
    }
}

/// One object of each of [`KINDS`].
pub fn wanted(pool: &Pool, members: &[Arc<Node>]) -> [Value; 3] {
    let [role, binding, map] = KINDS.map(|kind| kind.name_for(&pool.name));
    let metadata = |name: &str| {
        let owner = json!({
            "apiVersion": pool.api_version, "kind": "NodePool", "name": pool.name, "uid": pool.uid,
        });
        json!({"name": name, "labels": {LABEL: "true"}, "ownerReferences": [owner]})
    };
    let mut config = json!({"metadata": metadata(&map), "data": data(pool, members)});
    // A label holds no more. Only YurtHub goes by it.
    if map.len() <= 63 {
        config["metadata"]["labels"][keys::NAME_LABEL] = json!(map);
    }
    let rule = json!({
        "apiGroups": [""], "resources": ["configmaps"], "resourceNames": [map],
        "verbs": ["list", "watch"],
    });
    [
        json!({"metadata": metadata(&role), "rules": [rule]}),
        json!({
            "metadata": metadata(&binding),
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:nodes"}],
        }),
        config,
    ]
}

/// Nothing here follows readiness, since each change crosses the link of every member.
fn data(pool: &Pool, members: &[Arc<Node>]) -> Value {
    let leaders = pool.status.leader_endpoints.iter();
    let leaders = leaders.filter_map(|it| Some((it.node_name.clone(), it.address.parse().ok()?)));
    let members = members.iter().filter_map(|node| Some((node.name.clone(), node.address?)));
    let mut resources = Vec::from_iter(Terms::of(&pool.spec).resources.into_iter().map(spell));
    resources.sort();
    json!({
        keys::LEADERS: keys::format(&Addresses::from_iter(leaders)),
        keys::MEMBERS: keys::format(&Addresses::from_iter(members)),
        keys::RESOURCES: resources.join(","),
        keys::CONNECTED: pool.spec.inter_connectivity.to_string(),
        keys::ELECTS: pool.spec.enable_leader_election.to_string(),
    })
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn is_pool(owner: &&Value) -> bool {
    owner["kind"] == "NodePool"
}

/// A digest of all that [`mended`] sets.
pub fn content(object: &Value) -> u64 {
    let labels = [LABEL, keys::NAME_LABEL].map(|key| &object["metadata"]["labels"][key]);
    let owners = owners(object).filter(is_pool).map(|it| [&it["apiVersion"], &it["uid"]]);
    let mut content = json!([labels, Vec::from_iter(owners), FIELDS.map(|field| &object[field])]);
    content.sort_all_objects();
    fingerprint(&content)
}

/// What is `wanted`, with others' labels, annotations and owners. None if it has to be made anew.
pub fn mended(mut live: Value, wanted: &Value) -> Option<Value> {
    if live["immutable"] == true || live["roleRef"] != wanted["roleRef"] {
        return None;
    }
    let owners =
        Value::from_iter(owners(&live).filter(|it| !is_pool(it)).chain(owners(wanted)).cloned());
    let (mut labels, mut object) = (live["metadata"]["labels"].take(), wanted.clone());
    labels.as_object_mut().map(|labels| labels.remove(keys::NAME_LABEL));
    for (key, value) in wanted["metadata"]["labels"].as_object().into_iter().flatten() {
        labels[key] = value.clone();
    }
    object["metadata"] = live["metadata"].take();
    (object["metadata"]["labels"], object["metadata"]["ownerReferences"]) = (labels, owners);
    Some(object)
}

/// Makes a merge patch of a [`mended`] ConfigMap, by naming what it drops of the `live` one.
pub fn as_patch(mut mended: Value, live: &Value) -> Value {
    for pointer in ["/data", "/metadata/labels", ""] {
        let keys = live.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
        let Some(kept) = mended.pointer_mut(pointer).and_then(Value::as_object_mut) else {
            continue;
        };
        for (key, _) in keys {
            kept.entry(key).or_insert(Value::Null);
        }
    }
    mended
}

/// What is kept of an object of one of [`KINDS`].
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Kept<const KIND: usize> {
    /// By its name.
    pub pool: Option<String>,
    pub uid: String,
    pub is_owned: bool,
    pub content: u64,
}

impl<const KIND: usize> From<Value> for Kept<KIND> {
    fn from(object: Value) -> Self {
        let (metadata, prefix) = (&object["metadata"], KINDS[KIND].name_for(""));
        Self {
            pool: text(&metadata["name"]).strip_prefix(&prefix).map(String::from),
            uid: text(&metadata["uid"]).into(),
            is_owned: owners(&object).any(|owner| is_pool(&owner)),
            content: content(&object),
        }
    }
}

impl<const KIND: usize> Cached for Kept<KIND> {
    const SOURCE: Source = Source::BuiltIn(KINDS[KIND].watched);
}

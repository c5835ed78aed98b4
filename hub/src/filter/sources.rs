//! Keeps the filters' inputs current, from views of the node's own. So they are there offline too.

use std::{
    collections::BTreeSet,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bothy_api::pools::{self, Scope};
use bothy_link::GRACE;
use bothy_wire::{Encoding, EventType, Field, Message};
use tokio::time::sleep;

use super::{
    Input, Members,
    chain::CHAIN,
    fields::{ANNOTATIONS, CONFIG_MAP_DATA, LABELS, SPEC, key},
    follow::Source,
    services::{Service, Services},
};
use crate::{
    cache::Cache,
    request::{Client, Representation, Resource},
    view::{Change, Replica, ViewKey},
};

const CONFIG_MAP: &str = "yurt-hub-cfg";
/// A node that has moved keeps its old neighbours at most this long, while the new are read.
const MOVE: Duration = Duration::from_secs(1);
/// Until the first list of Services, no endpoint is confined. Their readers need that list too.
const FIRST_LIST: Duration = Duration::from_secs(30);

pub(super) fn start(cache: &Arc<Cache>, part: Input) {
    let owned = cache.clone();
    cache.spawn(async move {
        let follow = async {
            match part {
                Input::Components => components(&owned).await,
                Input::Pool => pool(&owned).await,
                Input::Neighbours => owned.with_each_pool(|pool| members(&owned, pool)).await,
                Input::Services => services(&owned).await,
                // The TLS port and the proxy report these.
                Input::Hub | Input::Pods => {}
            }
        };
        let give_up = async {
            sleep(if part == Input::Services { FIRST_LIST } else { GRACE }).await;
            owned.filters.settle(part);
        };
        tokio::join!(follow, give_up);
    });
}

/// In protobuf, as kubelet and kube-proxy ask, so that their views serve.
fn view_of(cache: &Cache, plural: &str) -> ViewKey {
    cache.shared_view(&Resource::core(plural, "", ""), Representation::PROTOBUF)
}

fn messages(replica: &Replica) -> impl Iterator<Item = Message> {
    replica.items.values().map(|item| Message::new(replica.shape.encoding, item.clone()))
}

async fn components(cache: &Arc<Cache>) {
    let view = view_of(cache, "configmaps").narrowed(&cache.settings.filters.namespace, CONFIG_MAP);
    // It is optional, so only the store is waited for.
    if cache.saved(&view.name()).is_none() {
        cache.filters.settle(Input::Components);
    }
    let take = |replica: Option<&Replica>| {
        let map = replica.and_then(|replica| messages(replica).next());
        let named = CHAIN.iter().filter_map(|filter| {
            // OpenYurt 1.3 also took the prefix, and a resource after each program's name.
            let keys = [filter.name.into(), format!("filter_{}", filter.name)];
            let map = map.as_ref()?;
            let lists =
                keys.map(|key: String| map.entry(CONFIG_MAP_DATA, &key).unwrap_or_default());
            let names = lists.iter().flat_map(|list| list.split(','));
            let names = names.filter_map(|name| name.trim().split('/').next());
            let names = names.filter(|name| !name.is_empty());
            Some((filter.name, names.map(|name| Client::named(name.as_bytes()).0).collect()))
        });
        cache.filters.update(Input::Components, |inputs| inputs.components = named.collect());
    };
    Source::new(vec![view], "filters apply to their default programs", &take).follow(cache).await;
}

async fn pool(cache: &Arc<Cache>) {
    let take = |replica: Option<&Replica>| {
        cache.filters.update(Input::Pool, |inputs| {
            inputs.placed |= replica.is_some();
            if let Some(node) = replica.and_then(|replica| messages(replica).next()) {
                let label = |name| node.entry(LABELS, name).filter(|pool| !pool.is_empty());
                let labelled = label(pools::NODE_POOL).or_else(|| label(pools::DESIRED_NODE_POOL));
                inputs.pool = labelled.map(String::from).or(cache.settings.filters.pool.clone());
            }
        });
    };
    Source::new(vec![cache.own_node()], "the node's pool stays as it was", &take)
        .follow(cache)
        .await;
}

/// Follows the nodes of one pool, for ever.
async fn members(cache: &Arc<Cache>, pool: Option<String>) {
    let set = |nodes| cache.filters.update(Input::Neighbours, |inputs| inputs.neighbours = nodes);
    let custom = |version: &str, plural: &str| {
        let (api, plural) = (format!("/apis/apps.openyurt.io/{version}"), plural.into());
        ViewKey::all(&cache.identity, Resource { api, plural, ..Resource::default() })
    };
    let views = match (pool.as_deref(), cache.settings.filters.members) {
        (Some(pool), Members::NodeBuckets) => {
            let labels = format!("{}={pool}", pools::POOL_NAME);
            vec![ViewKey { labels, ..custom("v1alpha1", "nodebuckets") }]
        }
        (Some(pool), Members::NodePool) => {
            let versions = ["v1beta2", "v1beta1", "v1alpha1"];
            versions.map(|version| custom(version, "nodepools").narrowed("", pool)).into()
        }
        (None, _) | (_, Members::Unread) => {
            set(BTreeSet::new());
            return pending().await;
        }
    };
    let known = AtomicBool::new(false);
    let take = |replica: Option<&Replica>| {
        if !known.swap(true, Relaxed) || replica.is_some() {
            set(replica.into_iter().flat_map(messages).flat_map(|pool| nodes_of(&pool)).collect());
        }
    };
    let meanwhile = async {
        sleep(MOVE).await;
        take(None);
    };
    let otherwise = "traffic that is kept in the pool goes only to the nodes last known";
    tokio::join!(Source::new(views, otherwise, &take).follow(cache), meanwhile);
}

/// The nodes of a NodePool or a NodeBucket. Both come only as JSON.
fn nodes_of(holder: &Message) -> Vec<String> {
    let nodes = Field("nodes", 0);
    let listed = holder.texts(&[Field("status", 0), nodes]).into_iter().map(String::from);
    let bucketed = holder.each(&[nodes]).into_iter().map(|n| n.text(&[Field("name", 0)]).into());
    listed.chain(bucketed).collect()
}

async fn services(cache: &Arc<Cache>) {
    let take = |replica: Option<&Replica>| {
        cache.filters.update(Input::Services, |inputs| {
            if let Some(replica) = replica {
                let mut services = Services::default();
                messages(replica).for_each(|it| services.set(key(&it), says(&it)));
                inputs.services = services;
            }
        });
    };
    let amend = |encoding: Encoding, changes: Vec<Change>| {
        cache.filters.update(Input::Services, |inputs| {
            for Change { kind, item, .. } in changes {
                let service = Message::new(encoding, item);
                let now = (kind != EventType::Deleted).then(|| says(&service));
                inputs.services.set(key(&service), now.unwrap_or_default());
            }
        });
    };
    let views = vec![view_of(cache, "services")];
    let mut source = Source::new(views, "Services keep the topology that they had", &take);
    source.amend = Some(&amend);
    source.follow(cache).await;
}

fn says(service: &Message) -> Service {
    let scope = service.entry(ANNOTATIONS, pools::TOPOLOGY_KEYS).and_then(|keys| Scope::of(&keys));
    let publishes_unready =
        service.flag(&[SPEC, Field("publishNotReadyAddresses", 13)]) == Some(true);
    Service { scope, publishes_unready }
}

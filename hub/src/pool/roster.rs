//! Who is in the pool, who leads, and what they read for it: the ConfigMap `leader-hub-POOL`.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use bothy_api::hub_leader::{self, Addresses};
use bothy_wire::Message;
use tokio::sync::watch;

use super::PoolSettings;
use crate::{
    SharedResource,
    cache::Cache,
    filter::{Input, Source, fields::CONFIG_MAP_DATA},
    request::{Representation, Resource},
    view::{Replica, ViewKey},
};

/// A hub exchanges reports with at most this many others.
const MAX_NEIGHBOURS: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Roster {
    pub members: BTreeMap<String, Option<IpAddr>>,
    /// Empty without an election, as are the resources.
    pub leaders: Addresses,
    pub resources: Vec<SharedResource>,
    /// Whether Bothy's manager wrote it. Any other names only the leaders, and takes no heartbeats.
    pub is_ours: bool,
}

impl Roster {
    /// `None` if the pool's hubs are not to work together.
    pub fn of(map: &Message, unasked: bool) -> Option<Self> {
        let entry = |key| map.entry(CONFIG_MAP_DATA, key);
        let is_set = |key| entry(key).is_some_and(|value| value == "true");
        let elects = is_set(hub_leader::ELECTS);
        let elected = |key| entry(key).filter(|_| elects).unwrap_or_default();
        let leaders = hub_leader::parse(&elected(hub_leader::LEADERS));
        let listed = entry(hub_leader::MEMBERS).map(|members| hub_leader::parse(&members));
        let members = listed.iter().flatten().chain(&leaders);
        (elects || unasked || is_set(hub_leader::CONNECTED)).then(|| Self {
            members: members.map(|(node, address)| (node.clone(), Some(*address))).collect(),
            resources: elected(hub_leader::RESOURCES).split(',').filter_map(resource).collect(),
            is_ours: listed.is_some(),
            leaders: leaders.clone(),
        })
    }

    pub fn address(&self, node: &str) -> Option<IpAddr> {
        *self.members.get(node)?
    }

    /// Those with which `me` exchanges reports. In a large pool, the next by name.
    pub fn neighbours(&self, me: &str) -> Addresses {
        let others = self.members.iter().filter(|(node, _)| *node != me);
        let others = others.filter_map(|(node, address)| Some((node.clone(), (*address)?)));
        let (after, before): (Vec<_>, Vec<_>) = others.partition(|(node, _)| node.as_str() > me);
        after.into_iter().chain(before).take(MAX_NEIGHBOURS).collect()
    }

    /// Whom `me` asks for a view, in order. A leader asks those before it, so one reads for all.
    /// A hub that is cut off has missed elections, and asks whoever is `online`.
    pub fn sources<'a>(&'a self, me: &str, online: Option<&'a [String]>) -> Vec<&'a str> {
        let leaders = self.leaders.keys().map(String::as_str);
        let Some(online) = online else { return leaders.take_while(|node| *node != me).collect() };
        let others = online.iter().filter(|node| !self.leaders.contains_key(*node));
        leaders.chain(others.map(String::as_str)).filter(|node| *node != me).collect()
    }
}

fn resource(term: &str) -> Option<SharedResource> {
    let [group, version, resource] = Vec::from_iter(term.trim().split('/'))[..] else {
        return None;
    };
    Some(SharedResource { group: group.into(), version: version.into(), resource: resource.into() })
}

fn config_maps(cache: &Cache) -> ViewKey {
    cache.shared_view(&Resource::core("configmaps", "", ""), Representation::PROTOBUF)
}

pub(super) fn is_stored(cache: &Cache) -> bool {
    let (maps, start) = (config_maps(cache), hub_leader::config_map(""));
    let family = ViewKey::family(&maps.identity, &maps.collection);
    !cache.catalog.find(&family, |name, _| name.contains(&start).then_some(())).is_empty()
}

pub(super) async fn follow(cache: &Arc<Cache>, settings: &PoolSettings) {
    // A hub that no kubelet uses would watch its Node for nothing.
    let (mut opened, node) = (cache.views.openings(), cache.own_node().query_name());
    while cache.settings.filters.pool.is_none()
        && !*cache.pool.loading.borrow()
        && !cache.views.all().iter().any(|view| view.name.starts_with(&node))
    {
        let _ = opened.changed().await;
    }
    cache
        .with_each_pool(|pool| async move {
            publish(cache, settings, None);
            match pool {
                Some(pool) => Box::pin(follow_pool(cache, settings, &pool)).await,
                None => drop(cache.pool.loading.send_replace(false)),
            }
        })
        .await;
}

async fn follow_pool(cache: &Arc<Cache>, settings: &PoolSettings, pool: &str) {
    let (written, mut read) = watch::channel(None);
    let take = |replica: Option<&Replica>| {
        let map = replica.and_then(|it| Some((it.shape.encoding, it.items.values().next()?)));
        let map = map.map(|(encoding, item)| Message::new(encoding, item.clone()));
        written.send_replace(map.and_then(|map| Roster::of(&map, settings.unasked)));
    };
    let name = hub_leader::config_map(pool);
    let view = config_maps(cache).narrowed(&cache.settings.filters.namespace, &name);
    let source = Source::new(vec![view], "the hub does not work with its neighbours", &take);
    let complete = async {
        let mut inputs = cache.filters.inputs.subscribe();
        let _ = read.changed().await;
        loop {
            let mut roster: Option<Roster> = read.borrow_and_update().clone();
            let (mut nodes, mut lacks_members) = (BTreeSet::new(), false);
            if let Some(roster) = roster.as_mut().filter(|roster| !roster.is_ours) {
                cache.follow(Input::Neighbours);
                (nodes, lacks_members) = (inputs.borrow().neighbours.clone(), true);
                nodes.iter().for_each(|node| _ = roster.members.entry(node.clone()).or_default());
            }
            publish(cache, settings, roster);
            cache.pool.loading.send_replace(false);
            let moved = async { inputs.wait_for(|it| it.neighbours != nodes).await.map(drop) };
            tokio::select! {
                _ = read.changed() => {}
                _ = moved, if lacks_members => {}
            }
        }
    };
    tokio::join!(source.follow(cache), complete);
}

fn publish(cache: &Cache, settings: &PoolSettings, roster: Option<Roster>) {
    let leads = roster.as_ref().and_then(|it| it.leaders.get(&cache.settings.node_name).copied());
    settings.leads_at.send_if_modified(|old| std::mem::replace(old, leads) != leads);
    let roster = roster.map(Arc::new);
    cache.pool.roster.send_if_modified(|old| std::mem::replace(old, roster.clone()) != roster);
}

#[cfg(test)]
mod tests {
    use bothy_wire::Encoding;
    use serde_json::{Value, json};

    use super::*;

    const ALL: &str = "a/10.0.0.1,b/10.0.0.2,c/10.0.0.3,d/10.0.0.4";

    fn roster(data: Value, unasked: bool) -> Option<Roster> {
        let map = json!({"data": data}).to_string();
        Roster::of(&Message::new(Encoding::Json, map.into()), unasked)
    }

    #[test]
    fn hubs_work_together_only_when_asked_and_share_only_with_an_election() {
        for (key, unasked, expected) in [
            ("other", false, None),
            ("other", true, Some((0, 0))),
            (hub_leader::CONNECTED, false, Some((0, 0))),
            (hub_leader::ELECTS, false, Some((1, 2))),
        ] {
            let resources = "/v1/services, a.io/v1/kilns,pods,a/b/c/d";
            let data =
                json!({key: "true", "leaders": "a/10.0.0.1", "pool-scoped-metadata": resources});
            let read = roster(data, unasked).map(|it| (it.leaders.len(), it.resources.len()));
            assert_eq!(read, expected, "{key} {unasked}");
        }
    }

    #[test]
    fn one_leader_reads_for_all_and_a_hub_that_is_cut_off_asks_anyone() {
        let leaders = "b/10.0.0.2,c/10.0.0.3";
        let data = json!({hub_leader::ELECTS: "true", "leaders": leaders, "members": ALL});
        let (roster, online) = (roster(data, false).unwrap(), ["c".into(), "d".into()]);
        for (me, cut_off, sources) in [
            ("a", false, "bc"),
            ("b", false, ""),
            ("c", false, "b"),
            ("a", true, "bcd"),
            ("b", true, "cd"),
        ] {
            let online = cut_off.then_some(&online[..]);
            assert_eq!(roster.sources(me, online).concat(), sources, "{me} {cut_off}");
        }
    }

    #[test]
    fn in_a_large_pool_each_node_has_as_many_neighbours_as_have_it() {
        let address = Some(IpAddr::from([10, 0, 0, 1]));
        let members = (0..MAX_NEIGHBOURS + 20).map(|n| (format!("n{n}"), address)).collect();
        let roster = Roster { members, ..Roster::default() };
        let all = Vec::from_iter(roster.members.keys().map(|me| roster.neighbours(me)));
        assert!(all.iter().all(|neighbours| neighbours.len() == MAX_NEIGHBOURS));
        assert_eq!(all.iter().filter(|it| it.contains_key("n7")).count(), MAX_NEIGHBOURS);
    }
}

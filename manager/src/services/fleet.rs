//! What Services depend on, of all that Nodes and NodePools say.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use bothy_api::autonomy::{EDGE_WORKER, SIGNATURE};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use crate::{
    cache::{Node, Pool},
    context::Context,
};

/// The least time between two surveys, each of which reads every node.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Default, PartialEq)]
pub struct Fleet {
    /// Each NodePool's `status.nodes`, from which hubs take their neighbours.
    pub pools: BTreeMap<String, BTreeSet<String>>,
    /// The nodes that are likely to have a hub, each with the pool in its label.
    pub hubs: BTreeMap<String, Option<String>>,
    /// Whether any of those may be a YurtHub.
    pub has_yurthub: bool,
    /// The pools of such nodes that have no NodePool.
    pub missing: BTreeSet<String>,
}

impl Fleet {
    fn of(nodes: &[Arc<Node>], pools: &[Arc<Pool>]) -> Self {
        let members =
            |pool: &Arc<Pool>| (pool.name.clone(), pool.status.nodes.iter().cloned().collect());
        let mut fleet = Self { pools: pools.iter().map(members).collect(), ..Self::default() };
        for node in nodes {
            let pool = node.pool().map(String::from);
            let is_ours = node.autonomy.as_ref().is_some_and(|c| c.message.starts_with(SIGNATURE));
            if !is_ours && pool.is_none() && node.label(EDGE_WORKER).is_none() {
                continue;
            }
            if !is_ours {
                fleet.has_yurthub = true;
                fleet.missing.extend(pool.clone().filter(|pool| !fleet.pools.contains_key(pool)));
            }
            fleet.hubs.insert(node.name.clone(), pool);
        }
        fleet
    }

    /// Whether there is such a NodePool, or a node that takes itself to be in one.
    pub fn knows(&self, pool: &str) -> bool {
        self.pools.contains_key(pool) || self.hubs.values().flatten().any(|label| label == pool)
    }

    /// Keeps `fleet` current, until dropped. The first survey counts as a change, even if it finds
    /// nothing. Without their CRD there are no pools.
    pub async fn survey(context: &Context, fleet: watch::Sender<Self>) {
        let (nodes, pools) = (context.cache::<Node>(), context.cache::<Pool>());
        let stale = Notify::new();
        let renew = async {
            let mut first = true;
            loop {
                pools.settled().await;
                nodes.settled().await;
                let now = Self::of(&nodes.all(), &pools.all());
                if std::mem::take(&mut first) || *fleet.borrow() != now {
                    fleet.send_replace(now);
                }
                tokio::join!(sleep(PAUSE), stale.notified());
            }
        };
        let mark = || stale.notify_one();
        tokio::join!(nodes.follow(|_, _| mark()), pools.follow(|_, _| mark()), renew);
    }
}

#[cfg(test)]
mod tests {
    use bothy_api::pools::NODE_POOL;
    use serde_json::json;

    use super::*;

    impl Fleet {
        /// From `POOL=NODE,NODE POOL=`.
        pub fn sketch(pools: &str) -> Self {
            let mut fleet = Self::default();
            for (pool, nodes) in pools.split(' ').filter_map(|pool| pool.split_once('=')) {
                let nodes = BTreeSet::from_iter(nodes.split_terminator(',').map(String::from));
                fleet.hubs.extend(nodes.iter().map(|node| (node.clone(), Some(pool.into()))));
                fleet.pools.insert(pool.into(), nodes);
            }
            fleet
        }
    }

    #[test]
    fn a_pooled_or_labelled_node_may_run_yurthub_until_our_hub_signs_it() {
        let pools = [Arc::new(Pool { name: "a".into(), ..Pool::default() })];
        for (labels, message, hubs, yurthub, missing) in [
            (json!({}), "", 0, false, 0),
            (json!({NODE_POOL: "a"}), "", 1, true, 0),
            (json!({NODE_POOL: "b"}), "The autonomy is enabled", 1, true, 1),
            (json!({EDGE_WORKER: "true"}), "", 1, true, 0),
            (json!({EDGE_WORKER: "false"}), "", 1, true, 0),
            (json!({NODE_POOL: "b"}), SIGNATURE, 1, false, 0),
            (json!({}), SIGNATURE, 1, false, 0),
        ] {
            let status = json!({"conditions": [{"type": "Autonomy", "message": message}]});
            let node = json!({"metadata": {"labels": labels}, "status": status});
            let fleet = Fleet::of(&[serde_json::from_value(node).unwrap()], &pools);
            let found = (fleet.hubs.len(), fleet.has_yurthub, fleet.missing.len());
            assert_eq!(found, (hubs, yurthub, missing), "{labels} {message}");
        }
    }
}

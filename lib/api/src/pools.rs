//! The labels and annotations that tie nodes and Services to pools, and what their values mean.

/// On a Node: the pool that it is in.
pub const NODE_POOL: &str = "apps.openyurt.io/nodepool";
/// On a Node: the pool that it is to be in, as OpenYurt 1.3 had users say it.
pub const DESIRED_NODE_POOL: &str = "apps.openyurt.io/desired-nodepool";
/// On a Node: `true` in a pool whose pods can use only the host's network.
pub const HOST_NETWORK: &str = "nodepool.openyurt.io/hostnetwork";
/// On a NodeBucket or a PoolService: its pool.
pub const POOL_NAME: &str = "openyurt.io/pool-name";
/// On a Pod: `true` keeps it off the nodes of hostNetwork pools.
pub const EXCLUDE_HOST_NETWORK: &str = "apps.openyurt.io/exclude-host-network-pool";
/// On a Service: the pools in which its node ports open.
pub const LISTEN: &str = "nodeport.openyurt.io/listen";
/// On a Service: how far its traffic may go.
pub const TOPOLOGY_KEYS: &str = "openyurt.io/topologyKeys";
/// On an EndpointSlice or Endpoints: changes so that YurtHub filters it again.
pub const UPDATE_TRIGGER: &str = "openyurt.io/update-trigger";
/// Beside it: what that change was for, so that it is made once.
pub const TOPOLOGY_DIGEST: &str = "bothy.dev/topology-digest";

/// Where the endpoints that a node uses may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// On that node.
    Node,
    /// In its pool.
    Pool,
}

impl Scope {
    /// What a value of [`TOPOLOGY_KEYS`] means. Any other value confines nothing.
    pub fn of(value: &str) -> Option<Self> {
        match value {
            "kubernetes.io/hostname" => Some(Self::Node),
            "openyurt.io/nodepool" | "kubernetes.io/zone" => Some(Self::Pool),
            _ => None,
        }
    }
}

/// Whether a value of [`LISTEN`] opens a Service in `pool`. A pool's first mention counts, and `*`
/// stands for those that have none.
pub fn listens(value: &str, pool: &str) -> bool {
    let mut terms = value.split(',').map(str::trim);
    match terms.clone().find(|term| term.strip_prefix('-').unwrap_or(term) == pool) {
        Some(mention) => !mention.starts_with('-'),
        None => terms.any(|term| term == "*"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pools_first_mention_says_whether_it_listens() {
        for (value, open) in [
            ("a", true),
            (" b , a ", true),
            ("*", true),
            ("a,-a", true),
            ("-b,*", true),
            ("-a,a", false),
            ("*,-a", false),
            ("-b", false),
            ("b", false),
            ("", false),
        ] {
            assert_eq!(listens(value, "a"), open, "{value:?}");
        }
    }
}

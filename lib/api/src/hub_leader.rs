//! The ConfigMap `leader-hub-POOL`, from which a pool's hubs learn of each other.

use std::{collections::BTreeMap, net::IpAddr};

/// On the ConfigMap: its own name, by which YurtHub finds it.
pub const NAME_LABEL: &str = "openyurt.io/configmap-name";
/// The key of the nodes that lead, as [`Addresses`].
pub const LEADERS: &str = "leaders";
/// The key of all nodes that have an address, likewise. yurt-manager does not write it.
pub const MEMBERS: &str = "members";
/// The key of what leaders read for the pool: `GROUP/VERSION/RESOURCE`, sorted and joined by commas.
pub const RESOURCES: &str = "pool-scoped-metadata";
/// The key of the pool's `interConnectivity`.
pub const CONNECTED: &str = "interconnectivity";
/// The key of the pool's `enableLeaderElection`.
pub const ELECTS: &str = "enable-leader-election";

/// The name of a pool's ConfigMap.
pub fn config_map(pool: &str) -> String {
    format!("leader-hub-{pool}")
}

/// Where nodes are reached, by their names.
pub type Addresses = BTreeMap<String, IpAddr>;

/// As `NODE/IP`, sorted and joined by commas.
pub fn format(addresses: &Addresses) -> String {
    let mut terms = Vec::from_iter(addresses.iter().map(|(node, ip)| format!("{node}/{ip}")));
    terms.sort();
    terms.join(",")
}

/// The reverse. A term that cannot be read is left out.
pub fn parse(text: &str) -> Addresses {
    let terms = text.split(',').filter_map(|term| term.trim().split_once('/'));
    let named = terms.filter(|(node, _)| !node.is_empty());
    named.filter_map(|(node, ip)| Some((node.into(), ip.parse().ok()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_term_by_term() {
        for (text, read) in [
            ("", ""),
            ("b/fd00::2, a/10.0.0.1", "a/10.0.0.1,b/fd00::2"),
            ("a,/10.0.0.1,b/,c/host,d/10.0.0.4/24,e/10.0.0.5", "e/10.0.0.5"),
        ] {
            assert_eq!(format(&parse(text)), read, "{text}");
        }
    }
}

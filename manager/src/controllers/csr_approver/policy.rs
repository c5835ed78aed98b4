//! What the operator allows.

use std::net::IpAddr;

use bothy_flags::{
    Error,
    values::{self, items, quoted},
};

use crate::flags::Given;

/// Groups under these have rights over the cluster.
const RESERVED: [&str; 2] = ["system:", "kubeadm:"];

#[derive(Clone, Debug)]
pub struct Policy {
    /// Names, or prefixes followed by `*`.
    pub extra_organizations: Vec<String>,
    pub hub_addresses: Vec<IpAddr>,
    pub node_addresses: bool,
}

impl Policy {
    pub fn new(given: &Given) -> Result<Self, Error> {
        Ok(Self {
            extra_organizations: given
                .get("csr-extra-organizations", |list| items(list).map(pattern).collect())?,
            hub_addresses: given
                .get("csr-hub-addresses", |list| items(list).map(values::ip).collect())?,
            node_addresses: given.get("csr-node-addresses", values::boolean)?,
        })
    }

    pub fn allows_organization(&self, name: &str) -> bool {
        self.extra_organizations.iter().any(|pattern| matches(pattern, name))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

fn pattern(item: &str) -> Result<String, String> {
    if item.strip_suffix('*').unwrap_or(item).contains('*') {
        return Err(format!("{} has a * before its end", quoted(item)));
    }
    match RESERVED.iter().find(|prefix| item.starts_with(*prefix) || matches(item, prefix)) {
        Some(prefix) => Err(format!("{} would give away groups under {prefix}", quoted(item))),
        None => Ok(item.into()),
    }
}

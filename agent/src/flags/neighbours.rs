//! The flags by which a hub works with the others of its pool.
//!
//! YurtHub starts with nearly any value for them, so one of no use gets a warning, not an error.

use std::{net::IpAddr, time::Duration};

use bothy_flags::common::{SECOND, TlsVersions, duration, tls_versions};

use super::{Error, given::Given, values};

const PORT: &str = "multiplexer-port";
const ADDRESS: &str = "node-ip";
const GRACE: &str = "kubelet-health-grace-period";
const UNASKED: &str = "enable-coordinator";
/// None of them switches the node role on.
pub const FLAGS: [&str; 4] = [PORT, ADDRESS, GRACE, UNASKED];

const DEFAULT_GRACE: Duration = Duration::from_secs(40);

#[derive(Debug)]
pub struct Neighbours {
    pub port: u16,
    /// None for the address that the pool has for the node.
    pub address: Option<IpAddr>,
    /// Whether it works with them though the pool does not ask for that.
    pub unasked: bool,
    pub kubelet_grace: Duration,
    pub versions: TlsVersions,
}

/// None if the port is off.
pub fn settings(given: &Given) -> Result<Option<Neighbours>, Error> {
    let Ok(port @ 1..) = port(given) else { return Ok(None) };
    Ok(Some(Neighbours {
        port,
        address: address(given).unwrap_or_default(),
        unasked: given.is_true(UNASKED),
        kubelet_grace: grace(given).unwrap_or(DEFAULT_GRACE),
        versions: tls_versions(given)?,
    }))
}

pub fn warnings(given: &Given) -> Vec<String> {
    let instead = |error: Option<Error>, what| error.map(|error| format!("{error}; {what}"));
    match port(given) {
        Err(error) => Vec::from_iter(instead(Some(error), "the hub works without its neighbours")),
        Ok(0) => {
            let names =
                [ADDRESS, GRACE].into_iter().chain(given.is_true(UNASKED).then_some(UNASKED));
            let entries =
                names.filter_map(|name| given.entry(name).filter(|it| !it.value.is_empty()));
            entries
                .map(|it| format!("{} has no effect: the multiplexer port is off", it.label()))
                .collect()
        }
        Ok(_) => {
            let address = instead(address(given).err(), "the node's InternalIP is used");
            address.into_iter().chain(instead(grace(given).err(), "the default is used")).collect()
        }
    }
}

fn port(given: &Given) -> Result<u16, Error> {
    given.number(PORT, 0..=u16::MAX)
}

/// Kubelet's flag may name an address of each family, and the first is the node's main one.
fn address(given: &Given) -> Result<Option<IpAddr>, Error> {
    given.get(ADDRESS, |list| values::items(list).next().map(values::ip).transpose())
}

fn grace(given: &Given) -> Result<Duration, Error> {
    duration(given, GRACE, SECOND)
}

//! The names that a hub's serving certificate may have.
//!
//! The cluster's own authority signs it, so its holder can pass for a server at each of them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bothy_flags::values::quoted;

use super::{
    decision::{BAD_NAME, Facts, Question, Stop, refuse, refuse_for_now},
    policy::Policy,
    request::Request,
};

const SERVICE_NAMES: [&str; 4] = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

/// The clouds' metadata services that are not link-local: Alibaba's, and AWS's for IPv6.
const METADATA: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// kubelet uses the same signer and subject, but asks for just what is in its node's status.
pub fn is_kubelets(node: &str, request: &Request, facts: &Facts) -> Result<bool, Stop> {
    let Request { dns_names, addresses, .. } = request;
    if dns_names.iter().any(|name| name != node && SERVICE_NAMES.contains(&name.as_str())) {
        return Ok(false);
    }
    if dns_names.iter().any(|name| name == node) {
        return Ok(true);
    }
    let own = own(node, facts)?;
    Ok(dns_names.len() + addresses.len() > 0
        && dns_names.iter().all(|name| own.contains(name))
        && addresses.iter().all(|address| reports(own, *address)))
}

pub fn check(node: &str, request: &Request, policy: &Policy, facts: &Facts) -> Result<(), Stop> {
    let Request { dns_names, addresses, .. } = request;
    if let Some(name) = dns_names.iter().find(|name| !SERVICE_NAMES.contains(&name.as_str())) {
        return refuse(
            BAD_NAME,
            format!("{} is not a name of the kubernetes Service", quoted(name)),
        );
    }
    if dns_names.is_empty() && addresses.is_empty() {
        return refuse(BAD_NAME, "a serving certificate needs an alternative name");
    }
    let mut addresses = addresses.clone();
    addresses.retain(|address| !address.is_loopback() && !policy.hub_addresses.contains(address));
    if !addresses.is_empty() {
        let service = facts.service.as_ref().ok_or(Stop::Ask(Question::Service))?;
        addresses.retain(|address| !service.contains(address));
    }
    for &address in &addresses {
        check_own(node, address, policy, facts)?;
    }
    if addresses.is_empty() {
        return Ok(());
    }
    let question = Question::Rival { node: node.into(), addresses };
    match facts.rival.as_ref().ok_or(Stop::Ask(question))? {
        Some((rival, address)) => {
            refuse_for_now(BAD_NAME, format!("{address} is an address of the {rival} as well"))
        }
        None => Ok(()),
    }
}

/// A node writes its own status, so that alone proves nothing.
fn check_own(node: &str, address: IpAddr, policy: &Policy, facts: &Facts) -> Result<(), Stop> {
    let local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    if local || address.is_unspecified() || address.is_multicast() || METADATA.contains(&address) {
        let message = format!("{address} is no node's address, and not in --csr-hub-addresses");
        return refuse(BAD_NAME, message);
    }
    if facts.control_plane.as_ref().ok_or(Stop::Ask(Question::ControlPlane))?.contains(&address) {
        return refuse(BAD_NAME, format!("{address} is an address of the control plane"));
    }
    if !policy.node_addresses {
        let message = format!("{address} is no hub's address, and --csr-node-addresses is off");
        return refuse(BAD_NAME, message);
    }
    if !reports(own(node, facts)?, address) {
        return refuse_for_now(BAD_NAME, format!("{address} is not an address of the node {node}"));
    }
    Ok(())
}

fn own<'a>(node: &str, facts: &'a Facts) -> Result<&'a [String], Stop> {
    facts.own.as_deref().ok_or_else(|| Stop::Ask(Question::Own { node: node.into() }))
}

fn reports(status: &[String], address: IpAddr) -> bool {
    status.iter().any(|text| ip(text) == Some(address))
}

pub fn ip(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

//! The flags that say who may act as the node, and where pods reach the hub.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use bothy_flags::common::{TlsVersions, tls_versions};
use nix::unistd::{User, geteuid};

use super::{Error, Listener, given::Given, values};

const ROOT: u32 = 0;
const DUMMY_V4: Ipv4Addr = Ipv4Addr::new(169, 254, 2, 1);
const DUMMY_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 2, 1);

/// The TLS port.
#[derive(Clone, Debug)]
pub struct PodPort {
    pub listener: Listener,
    /// The dummy interface that holds its address, if there is one.
    pub interface: Option<String>,
    pub versions: TlsVersions,
}

pub fn allowed_uids(given: &Given) -> Result<Vec<u32>, Error> {
    let uids: Vec<_> = given.get("allowed-users", |list| values::items(list).map(uid).collect())?;
    Ok(if uids.is_empty() { vec![ROOT, geteuid().as_raw()] } else { uids })
}

/// `proxy` and `admin` are the addresses of the other two ports.
pub fn pod_port(given: &Given, proxy: IpAddr, admin: IpAddr) -> Result<Option<PodPort>, Error> {
    let flag = "proxy-secure-port";
    let port = given.number(flag, 0..=u16::MAX)?;
    let name = given.get("dummy-if-name", interface_name)?;
    let dummy = given.get("dummy-if-ip", |text| match text {
        "" if admin.is_ipv6() => Ok(DUMMY_V6.into()),
        "" => Ok(DUMMY_V4.into()),
        text => dummy_address(text),
    })?;
    let (ip, interface) = match given.get("enable-dummy-if", values::boolean)? {
        true => (dummy, Some(name)),
        false => (proxy, None),
    };
    let listener = Listener { address: SocketAddr::new(ip, port), flag };
    Ok((port != 0).then_some(PodPort { listener, interface, versions: tls_versions(given)? }))
}

pub fn warnings(given: &Given, allowed_uids: &[u32], pods: Option<&PodPort>) -> Vec<String> {
    let why = match pods {
        None => Some("the TLS port is off"),
        Some(PodPort { interface: None, .. }) => Some("the dummy interface is off"),
        Some(_) => None,
    };
    let enable = given.is_true("enable-dummy-if").then_some("enable-dummy-if");
    let names = enable.into_iter().chain(["dummy-if-ip", "dummy-if-name"]);
    let entries = names.filter_map(|name| given.entry(name)).filter(|it| !it.value.is_empty());
    let idle = entries.filter_map(|it| Some(format!("{} has no effect: {}", it.label(), why?)));
    let rootless = (!allowed_uids.contains(&ROOT)).then(|| {
        "--allowed-users leaves out root, so a kubelet that runs as root is refused".into()
    });
    idle.chain(rootless).collect()
}

fn uid(user: &str) -> Result<u32, String> {
    if user.bytes().all(|byte| byte.is_ascii_digit()) {
        let uid = user.parse().ok().filter(|uid| *uid != u32::MAX);
        return uid.ok_or_else(|| format!("a UID must be below {}", u32::MAX));
    }
    match User::from_name(user) {
        Ok(Some(user)) => Ok(user.uid.as_raw()),
        Ok(None) => Err(format!("there is no user {}; give a name or a UID", values::quoted(user))),
        Err(error) => Err(format!("cannot look up the user {}: {error}", values::quoted(user))),
    }
}

fn dummy_address(text: &str) -> Result<IpAddr, String> {
    let ip = values::ip(text)?;
    let why = match ip {
        IpAddr::V4(ip) => match ip.octets() {
            [169, 254, 31, _] | [169, 254, 1, 1] => "169.254.31.0/24 and 169.254.1.1 are reserved",
            [169, 254, ..] => return Ok(ip.into()),
            _ => "an IPv4 address must be in 169.254.0.0/16",
        },
        IpAddr::V6(ip) if ip.is_unicast_link_local() => "pods cannot reach a link-local address",
        _ if ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() => {
            "expected a unicast address that pods can reach, such as fd00::2:1"
        }
        _ => return Ok(ip),
    };
    Err(why.into())
}

fn interface_name(name: &str) -> Result<String, String> {
    // The kernel would put a number in place of `%d`.
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"/:%".contains(&byte);
    if (1..=15).contains(&name.len()) && name.bytes().all(allowed) && ![".", ".."].contains(&name) {
        return Ok(name.into());
    }
    Err("expected 1 to 15 ASCII characters, without spaces, slashes, colons or %".into())
}

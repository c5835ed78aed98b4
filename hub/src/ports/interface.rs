//! The dummy interface: an address of the node's own that pods can reach, the same on every node.
//!
//! It outlives the agent. During a restart, pods are then refused at once and try again; without
//! the address their packets would leave by the default route.

use std::{
    io,
    net::IpAddr,
    os::fd::{AsRawFd, OwnedFd},
    time::Duration,
};

use nix::{
    errno::Errno,
    libc::{
        AF_INET, AF_INET6, IFA_F_NODAD, IFA_LOCAL, IFF_UP, IFLA_ADDRESS, IFLA_IFNAME,
        IFLA_INFO_KIND, IFLA_LINKINFO, NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL, RT_SCOPE_LINK,
        RTM_GETLINK, RTM_NEWADDR, RTM_NEWLINK, RTM_SETLINK, RTMGRP_IPV4_IFADDR, RTMGRP_IPV6_IFADDR,
        RTMGRP_LINK,
    },
    sys::socket::{MsgFlags, NetlinkAddr, SockProtocol, bind, recv},
};
use tokio::{
    io::unix::AsyncFd,
    sync::Notify,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use super::netlink::{self, Kernel, attribute, field};

/// The hardware address that marks an interface as the agent's. Unlike an alias, it is set in the
/// step that makes the interface. No frame ever carries it off the node.
const MARK: &[u8; 6] = b"\x02bothy";
const CREATE: i32 = NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK;
const LINK_HEADER_BYTES: usize = 16;
/// Lets a burst of changes pass, and paces a quarrel with a program that undoes the repairs.
const SETTLE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Interface {
    pub name: String,
    pub address: IpAddr,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Error {
    #[error(
        "an interface of that name exists that the agent did not make, and is left as it is; \
         give it the address, delete it, or choose another --dummy-if-name"
    )]
    Foreign,
    #[error("the agent lacks CAP_NET_ADMIN; grant it, or pass --enable-dummy-if=false")]
    NotPermitted,
    #[error("the kernel has neither the dummy nor the bridge driver; pass --enable-dummy-if=false")]
    NoDriver,
    #[error("{0}")]
    Other(Errno),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        if errno == Errno::EPERM { Self::NotPermitted } else { Self::Other(errno) }
    }
}

impl Interface {
    /// Makes the interface, and repairs it whenever links or addresses change. Never returns.
    pub async fn keep(self, checked: &Notify) {
        let (name, address) = (&self.name, self.address);
        let changes = Changes::subscribe()
            .inspect_err(|error| warn!(%error, "cannot follow interfaces, so polling {name}"))
            .ok();
        let mut problem = None;
        loop {
            let this = self.clone();
            // The kernel may load a module meanwhile, or wait for another program's change.
            let outcome = spawn_blocking(move || this.repair()).await;
            let outcome = outcome.unwrap_or(Err(Error::Other(Errno::ECANCELED)));
            if let Some(error) = outcome.as_ref().err().filter(|now| problem.as_ref() != Some(*now))
            {
                warn!("cannot set up the interface {name} with {address}: {error}");
            }
            problem = outcome.err();
            checked.notify_one();
            match &changes {
                Some(changes) if problem.is_none() => changes.next().await,
                Some(changes) => drop(timeout(RETRY, changes.next()).await),
                None => sleep(RETRY).await,
            }
        }
    }

    fn repair(&self) -> Result<(), Error> {
        let kernel = Kernel::connect(SockProtocol::NetlinkRoute)?;
        let name = attribute(IFLA_IFNAME, &[self.name.as_bytes(), b"\0"].concat());
        let get = || kernel.ask(RTM_GETLINK, 0, &[&link_header(0, 0), &name[..]].concat());
        let link = match get() {
            Err(Errno::ENODEV) => {
                let kind = create(&kernel, &name)?;
                info!(kind, "made the interface {}", self.name);
                get()?
            }
            link => link?,
        };
        let attributes = link.get(LINK_HEADER_BYTES..).unwrap_or_default();
        if netlink::find(attributes, IFLA_ADDRESS) != Some(MARK) {
            return Err(Error::Foreign);
        }
        let (index, flags) = (field(&link, 4)?, field(&link, 8)?);
        let (index, flags) = (u32::from_ne_bytes(index), i32::from_ne_bytes(flags));
        if flags & IFF_UP == 0 {
            kernel.ask(RTM_SETLINK, NLM_F_ACK, &link_header(index, IFF_UP))?;
        }
        match kernel.ask(RTM_NEWADDR, CREATE, &address_message(index, self.address)) {
            Ok(_) => info!("gave the interface {} the address {}", self.name, self.address),
            Err(Errno::EEXIST) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Small kernels often lack the dummy driver. A bridge with no ports holds an address as well.
fn create(kernel: &Kernel, name: &[u8]) -> Result<&'static str, Error> {
    for kind in ["dummy", "bridge"] {
        let info = attribute(IFLA_LINKINFO, &attribute(IFLA_INFO_KIND, kind.as_bytes()));
        let link = [&link_header(0, 0), name, &attribute(IFLA_ADDRESS, MARK), &info].concat();
        match kernel.ask(RTM_NEWLINK, CREATE, &link) {
            Ok(_) => return Ok(kind),
            Err(Errno::EOPNOTSUPP) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(Error::NoDriver)
}

/// An `ifinfomsg` that switches `flags` on.
fn link_header(index: u32, flags: i32) -> Vec<u8> {
    [[0; 4], index.to_ne_bytes(), flags.to_ne_bytes(), flags.to_ne_bytes()].concat()
}

/// An `ifaddrmsg` for one address alone, which adds no route. Its scope keeps the kernel from
/// choosing an IPv4 address as the source of other traffic.
fn address_message(index: u32, address: IpAddr) -> Vec<u8> {
    let (family, octets) = match address {
        IpAddr::V4(ip) => (AF_INET, ip.octets().to_vec()),
        IpAddr::V6(ip) => (AF_INET6, ip.octets().to_vec()),
    };
    let header = [family as u8, 8 * octets.len() as u8, IFA_F_NODAD as u8, RT_SCOPE_LINK];
    [&header[..], &index.to_ne_bytes(), &attribute(IFA_LOCAL, &octets)].concat()
}

/// The kernel's announcements of changed links and addresses.
struct Changes(AsyncFd<OwnedFd>);

impl Changes {
    fn subscribe() -> io::Result<Self> {
        let socket = netlink::open(SockProtocol::NetlinkRoute)?;
        let groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;
        bind(socket.as_raw_fd(), &NetlinkAddr::new(0, groups.cast_unsigned()))?;
        #[allow(unsafe_code)]
        // SAFETY: an `OwnedFd` stays open and the same until it is dropped, and this one is never replaced.
        let socket = unsafe { AsyncFd::register(socket) }?;
        Ok(Self(socket))
    }

    /// Waits for any change. What it was is not read, so an overflow of the queue loses nothing.
    async fn next(&self) {
        let ready = self.0.readable().await;
        sleep(SETTLE).await;
        if let Ok(mut ready) = ready {
            ready.clear_ready();
        }
        let discard = || recv(self.0.as_raw_fd(), &mut [0], MsgFlags::empty());
        while matches!(discard(), Ok(_) | Err(Errno::ENOBUFS)) {}
    }
}

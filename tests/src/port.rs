//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr as UnixAddr, UnixDatagram};
use std::{fmt, io};

use tokio::net::TcpSocket;

/// A port on which nothing listens, and which no other test, in any process, is given until this is dropped.
pub struct Port {
    number: u16,
    _claim: UnixDatagram,
}

impl Port {
    /// Picks one from below the range that the kernel uses for outgoing connections.
    pub fn free() -> Self {
        (0..1000)
            .find_map(|_| Self::claim(fastrand::u16(20_000..30_000)).ok())
            .expect("no free port")
    }

    fn claim(number: u16) -> io::Result<Self> {
        // An abstract socket is a lock that needs no file and ends with its process.
        let claim = UnixDatagram::bind_addr(&UnixAddr::from_abstract_name(format!(
            "bothy-test-port-{number}"
        ))?)?;
        let port = Self { number, _claim: claim };
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(port.address())?;
        Ok(port)
    }

    /// The port on 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

//! Which user holds the other end of a TCP connection, from the kernel's table of sockets.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

use nix::{
    libc::{AF_INET, AF_INET6, IPPROTO_TCP},
    sys::socket::SockProtocol,
};
use tokio::net::{TcpListener, TcpStream};

use super::netlink::{Kernel, field};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// With it, a lookup finds the sockets that are bound to `lo` besides those bound to no interface.
const LOOPBACK_INDEX: u32 = 1;
/// ESTABLISHED, and the FIN_WAIT1 and FIN_WAIT2 of a client that has only finished sending.
const CONNECTED: [u8; 3] = [1, 4, 5];

/// What the kernel says of one socket.
#[derive(Debug)]
pub(crate) struct Entry {
    local: SocketAddr,
    remote: SocketAddr,
    state: u8,
    uid: u32,
    inode: u64,
}

impl Entry {
    /// Its user, if a process holds it as its end of the connection from `local` to `remote`.
    ///
    /// A lookup that finds no connection gives a listener on the same port instead. A socket that
    /// its process has closed has no inode, and may pass for root's.
    fn owner(&self, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
        let same = (canonical(self.local), canonical(self.remote)) == (local, remote);
        (same && CONNECTED.contains(&self.state) && self.inode != 0).then_some(self.uid)
    }
}

pub(super) enum Owners {
    /// One lookup for each connection, by sock_diag(7).
    Diag(Kernel),
    /// A search of `/proc/net/tcp` and `tcp6`.
    Proc,
}

impl Owners {
    /// A kernel without `tcp_diag` says of every socket that there is none, so ask for `listener`.
    pub fn new(listener: &TcpListener) -> Self {
        let works = |kernel: &Kernel| {
            let own = listener.local_addr();
            own.is_ok_and(|own| look_up(kernel, own, SocketAddr::new(own.ip(), 0)).is_ok())
        };
        if let Some(kernel) = Kernel::connect(SockProtocol::NetlinkSockDiag).ok().filter(works) {
            return Self::Diag(kernel);
        }
        match File::open("/proc/net/tcp") {
            Ok(_) => tracing::info!("sock_diag is not available: callers are found in /proc/net"),
            Err(error) => tracing::error!(
                %error,
                "neither sock_diag nor /proc/net/tcp is available: nobody can act as the node"
            ),
        }
        Self::Proc
    }

    /// The user whose process holds the other end of `stream`, if that is certain.
    pub fn of_peer(&self, stream: &TcpStream) -> Option<u32> {
        let (theirs, ours) = (stream.peer_addr().ok()?, stream.local_addr().ok()?);
        let (theirs, ours) = (canonical(theirs), canonical(ours));
        let uid = match self {
            Self::Diag(kernel) => look_up(kernel, theirs, ours).ok()?.owner(theirs, ours),
            // The files skip lines when sockets come and go between two reads.
            Self::Proc => (0..3).find_map(|_| search(theirs, ours))?.owner(theirs, ours),
        };
        // After a reset, what was sent can still be read while the addresses are another socket's.
        uid.filter(|_| stream.peer_addr().is_ok())
    }
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Sends an `inet_diag_req_v2` and reads an `inet_diag_msg`. IPv4 finds mapped IPv6 sockets too.
fn look_up(kernel: &Kernel, local: SocketAddr, remote: SocketAddr) -> nix::Result<Entry> {
    let family = if local.is_ipv4() { AF_INET } else { AF_INET6 };
    let padded = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let (all_states, no_cookie) = ([0xff; 4], [0xff; 8]);
    let request = [
        &[family as u8, IPPROTO_TCP as u8, 0, 0][..],
        &all_states,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &padded(local),
        &padded(remote),
        &LOOPBACK_INDEX.to_ne_bytes(),
        &no_cookie,
    ];
    let reply = kernel.ask(SOCK_DIAG_BY_FAMILY, 0, &request.concat())?;
    let [family, state] = field(&reply, 0)?;
    let address = |ip, port| -> nix::Result<_> {
        let ip = match i32::from(family) {
            AF_INET => IpAddr::from(field::<4>(&reply, ip)?),
            _ => IpAddr::from(field::<16>(&reply, ip)?),
        };
        Ok(SocketAddr::new(ip, u16::from_be_bytes(field(&reply, port)?)))
    };
    Ok(Entry {
        local: address(8, 4)?,
        remote: address(24, 6)?,
        state,
        uid: u32::from_ne_bytes(field(&reply, 64)?),
        inode: u32::from_ne_bytes(field(&reply, 68)?).into(),
    })
}

fn search(local: SocketAddr, remote: SocketAddr) -> Option<Entry> {
    let files = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().skip(local.is_ipv6().into());
    files
        .filter_map(|path| File::open(path).ok())
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
        .filter_map(|line| parse(&line))
        .find(|entry| (canonical(entry.local), canonical(entry.remote)) == (local, remote))
}

pub(crate) fn parse(line: &str) -> Option<Entry> {
    let mut columns = line.split_ascii_whitespace();
    Some(Entry {
        local: parse_address(columns.nth(1)?)?,
        remote: parse_address(columns.next()?)?,
        state: u8::from_str_radix(columns.next()?, 16).ok()?,
        uid: columns.nth(3)?.parse().ok()?,
        inode: columns.nth(1)?.parse().ok()?,
    })
}

/// The address is printed as 32-bit words in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |at| Some(u32::from_str_radix(words.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let ip = match words.len() {
        8 => Ipv4Addr::from(word(0)?).into(),
        _ => {
            IpAddr::from(field::<16>(&[word(0)?, word(8)?, word(16)?, word(24)?].concat(), 0).ok()?)
        }
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;

    use nix::{
        libc::linger,
        sys::socket::{setsockopt, sockopt::Linger},
        unistd::geteuid,
    };

    use super::*;

    /// Both ways of asking, with the two ends of a new connection, for each kind of address.
    async fn each_connection(check: impl Fn(&Owners, std::net::TcpStream, &TcpStream)) {
        for (bound, dialled) in [
            ("127.0.0.1", "127.0.0.1"),
            ("127.0.0.1", "::ffff:127.0.0.1"),
            ("::ffff:127.0.0.1", "127.0.0.1"),
            ("::1", "::1"),
        ] {
            let listener = TcpListener::bind((bound, 0)).await.unwrap();
            let port = listener.local_addr().unwrap().port();
            for owners in [Owners::new(&listener), Owners::Proc] {
                let client = std::net::TcpStream::connect((dialled, port)).unwrap();
                check(&owners, client, &listener.accept().await.unwrap().0);
            }
        }
    }

    #[tokio::test]
    async fn a_socket_has_a_user_only_while_a_process_holds_it() {
        each_connection(|owners, client, accepted| {
            assert_eq!(owners.of_peer(accepted), Some(geteuid().as_raw()));
            client.shutdown(Shutdown::Write).unwrap();
            assert_eq!(owners.of_peer(accepted), Some(geteuid().as_raw()));
            drop(client);
            assert_eq!(owners.of_peer(accepted), None);
        })
        .await;
    }

    #[tokio::test]
    async fn a_connection_that_was_reset_has_no_user() {
        each_connection(|owners, client, accepted| {
            setsockopt(&client, Linger, &linger { l_onoff: 1, l_linger: 0 }).unwrap();
            drop(client);
            assert_eq!(owners.of_peer(accepted), None);
        })
        .await;
    }

    #[tokio::test]
    async fn a_listener_does_not_pass_for_a_connection_from_its_port() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let Owners::Diag(kernel) = Owners::new(&listener) else { return };
        let (theirs, ours) = (listener.local_addr().unwrap(), ([127, 0, 0, 1], 1).into());
        assert_eq!(look_up(&kernel, theirs, ours).unwrap().owner(theirs, ours), None);
    }

    #[test]
    fn a_line_gives_its_user_and_inode() {
        let line = "3: 0100007F:A1B2 0100007F:2815 01 00000000:00000000 00:00000000 00000000 \
                    1000 0 4242 1 0000000000000000 20 4 30 10 -1";
        let entry = parse(line).unwrap();
        assert_eq!(
            (entry.remote.port(), entry.state, entry.uid, entry.inode),
            (10261, 1, 1000, 4242)
        );
        assert!(parse("sl local_address rem_address st").is_none());
    }
}

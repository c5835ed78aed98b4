//! Delay and loss of real IP packets, which the kernel's TCP must then cope with. It needs no netem.
//!
//! Clients dial an address behind a TUN device. Each packet that comes out there is put back with its addresses
//! swapped, which leaves the checksums valid, and so reaches a [`Link`] that listens on the device's own address.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::libc;

use crate::site::GATEWAY;
use crate::{Cluster, Link, Network};

const DEVICE: &str = "packets";
const NEAR: &str = "10.200.0.2";

#[derive(Default)]
struct Way {
    one_way: Duration,
    loss: f64,
    random: Rng,
    lost: u64,
}

/// By the port of their link.
type Ways = Arc<Mutex<HashMap<u16, Way>>>;

/// The device, which stays until this process ends. A [`Network`] can have one.
pub struct Packets(Ways);

impl Packets {
    /// Makes the device in the calling thread's namespace.
    pub fn new(network: &Network) -> Self {
        let (device, ways) = (Arc::new(open_tun().expect("making a TUN device")), Ways::default());
        network.run(&format!("ip address add {NEAR} peer {GATEWAY} dev {DEVICE}"));
        network.run(&format!("ip link set {DEVICE} up"));
        let shared = ways.clone();
        thread::spawn(move || reflect(&device, &shared));
        Self(ways)
    }

    /// A link to a cluster, and the URL that leads to it through the device.
    pub fn link_to(&self, cluster: &Cluster) -> (Link, String) {
        let link = Link::new(NEAR.parse().unwrap(), cluster.address());
        let port = link.address().port();
        self.0.lock().unwrap().insert(port, Way::default());
        (link, format!("https://{GATEWAY}:{port}"))
    }

    /// Holds each packet of a link for half of `round_trip`, and drops a share of them, from 0 to 1, each way.
    pub fn impair(&self, link: &Link, round_trip: Duration, loss: f64, seed: u64) {
        let mut ways = self.0.lock().unwrap();
        let way = ways.get_mut(&link.address().port()).unwrap();
        *way = Way { one_way: round_trip / 2, loss, random: Rng::with_seed(seed), lost: way.lost };
    }

    /// Drops every packet of a link.
    pub fn cut(&self, link: &Link) {
        self.impair(link, Duration::ZERO, 1.0, 0);
    }

    /// Lets every packet of a link pass at once.
    pub fn heal(&self, link: &Link) {
        self.impair(link, Duration::ZERO, 0.0, 0);
    }

    /// How many of a link's packets have been dropped.
    pub fn lost(&self, link: &Link) -> u64 {
        self.0.lock().unwrap()[&link.address().port()].lost
    }
}

#[expect(unsafe_code, reason = "only an ioctl makes a TUN device")]
fn open_tun() -> io::Result<File> {
    let file = File::options().read(true).write(true).open("/dev/net/tun")?;
    let mut request = [0_u8; size_of::<libc::ifreq>()];
    request[..DEVICE.len()].copy_from_slice(DEVICE.as_bytes());
    let flags = (libc::IFF_TUN | libc::IFF_NO_PI) as u16;
    request[libc::IFNAMSIZ..][..2].copy_from_slice(&flags.to_ne_bytes());
    // SAFETY: the descriptor is open, and the kernel copies one `ifreq` from and to the pointer.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()) };
    if status == 0 { Ok(file) } else { Err(io::Error::last_os_error()) }
}

/// The two ports of a TCP packet over IPv4.
fn ports(packet: &[u8]) -> Option<[u16; 2]> {
    let is_tcp = packet.first()? >> 4 == 4 && *packet.get(9)? == 6;
    let tcp = packet.get(usize::from(packet[0] & 15) * 4..).filter(|_| is_tcp)?;
    let [a, b, c, d] = *tcp.first_chunk()?;
    Some([u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])])
}

fn reflect(device: &Arc<File>, ways: &Ways) {
    let (delayed, queue) = mpsc::channel::<(Instant, Vec<u8>)>();
    let late_device = device.clone();
    // One queue keeps time as long as the links that are delayed at once are delayed alike.
    thread::spawn(move || {
        for (due, packet) in queue {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            (&*late_device).write_all(&packet).expect("delivering a packet");
        }
    });
    let mut buffer = [0; 2048];
    loop {
        let size = (&**device).read(&mut buffer).expect("reading a packet");
        let packet = &mut buffer[..size];
        let mut ways = ways.lock().unwrap();
        let port = ports(packet).into_iter().flatten().find(|port| ways.contains_key(port));
        let Some(way) = port.and_then(|port| ways.get_mut(&port)) else { continue };
        packet[12..20].rotate_left(4);
        if way.random.f64() < way.loss {
            way.lost += 1;
        } else if way.one_way.is_zero() {
            (&**device).write_all(packet).expect("delivering a packet");
        } else {
            delayed.send((Instant::now() + way.one_way, packet.into())).unwrap();
        }
    }
}

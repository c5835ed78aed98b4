//! A TCP relay that behaves as bad links do, and counts what crosses it.
//!
//! The kernel still acknowledges what is sent into a cut link, so only a protocol's own timeouts can notice one.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::background::Server;
use crate::{Cluster, Port};

/// What has crossed a [`Link`], TLS included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Bytes delivered to the server.
    pub up: u64,
    /// Bytes delivered to clients.
    pub down: u64,
    /// Connections accepted.
    pub opened: u64,
    /// Connections that their client still holds.
    pub open: u64,
}

#[derive(Clone, Copy, Default)]
struct Conditions {
    cut: bool,
    /// Connections with a lower number than this are black holes.
    first_live: u64,
    one_way: Duration,
    bytes_per_second: Option<u64>,
    stall_after: Option<u64>,
}

struct Shared {
    upstream: SocketAddr,
    conditions: watch::Sender<Conditions>,
    traffic: Mutex<Traffic>,
    /// When a throttled link is next free, for each [`Direction`].
    busy_until: Mutex<[Instant; 2]>,
    /// When bytes first came from a client, and when they last went to one.
    passage: Mutex<[Option<Instant>; 2]>,
}

/// The way to an API server. Changes apply at once, to open connections too.
pub struct Link {
    server: Mutex<Option<Server>>,
    shared: Arc<Shared>,
    address: SocketAddr,
    _port: Port,
}

impl Link {
    /// A sound link on 127.0.0.1.
    pub fn to(cluster: &Cluster) -> Self {
        Self::new(Ipv4Addr::LOCALHOST.into(), cluster.address())
    }

    /// A sound link on `::1`.
    pub fn ipv6_to(cluster: &Cluster) -> Self {
        Self::new(Ipv6Addr::LOCALHOST.into(), cluster.address())
    }

    /// A sound link from a free port of `ip` to any server.
    pub fn new(ip: IpAddr, upstream: SocketAddr) -> Self {
        let port = Port::free();
        let shared = Arc::new(Shared {
            upstream,
            conditions: watch::Sender::default(),
            traffic: Mutex::default(),
            busy_until: Mutex::new([Instant::now(); 2]),
            passage: Mutex::default(),
        });
        let link = Self {
            server: Mutex::default(),
            shared,
            address: (ip, port.address().port()).into(),
            _port: port,
        };
        link.heal();
        link
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `https://ADDRESS`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Goes silent: nothing passes either way, not even a close, and new connections hang.
    pub fn cut(&self) {
        self.change(|conditions| conditions.cut = true);
        self.listen();
    }

    /// Closes every connection and refuses new ones.
    pub fn refuse(&self) {
        self.server.lock().unwrap().take();
    }

    /// Ends a cut, a refusal or a stall. What was held up is delivered. Delay and throttle stay.
    pub fn heal(&self) {
        self.change(|conditions| (conditions.cut, conditions.stall_after) = (false, None));
        self.listen();
    }

    /// Heals, but the connections made so far stay silent for ever, as when a NAT has forgotten them.
    pub fn heal_for_new_connections(&self) {
        let opened = self.traffic().opened;
        self.change(|conditions| conditions.first_live = opened);
        self.heal();
    }

    /// Adds half of this to each direction, without limiting throughput.
    pub fn delay(&self, round_trip: Duration) {
        self.change(|conditions| conditions.one_way = round_trip / 2);
    }

    /// Limits each direction, over all connections together. `None` lifts the limit.
    pub fn throttle(&self, bytes_per_second: Option<u64>) {
        self.change(|conditions| conditions.bytes_per_second = bytes_per_second);
    }

    /// Delivers no more to any connection that has received this many bytes since it was opened.
    pub fn stall_after(&self, bytes: u64) {
        self.change(|conditions| conditions.stall_after = Some(bytes));
    }

    /// The totals so far.
    pub fn traffic(&self) -> Traffic {
        *self.shared.traffic.lock().unwrap()
    }

    /// The time from the first byte that a client has sent since the last call, to the last that one was given.
    /// For a lone request, that is what the link and the server took.
    pub fn take_passage(&self) -> Option<Duration> {
        let [first, last] = std::mem::take(&mut *self.shared.passage.lock().unwrap());
        last?.checked_duration_since(first?)
    }

    fn change(&self, edit: impl FnOnce(&mut Conditions)) {
        self.shared.conditions.send_modify(edit);
    }

    fn listen(&self) {
        self.server.lock().unwrap().get_or_insert_with(|| {
            let shared = self.shared.clone();
            Server::start(bind(self.address), move |client| {
                Connection::new(shared.clone()).relay(client)
            })
        });
    }
}

/// A child that another thread is starting holds a copy of the old listener until it has called exec.
fn bind(address: SocketAddr) -> TcpListener {
    for _ in 0..500 {
        match TcpListener::bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                std::thread::sleep(Duration::from_millis(10))
            }
            result => {
                return result.unwrap_or_else(|error| panic!("listening on {address}: {error}"));
            }
        }
    }
    panic!("{address} is taken")
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Up,
    Down,
}

/// Bytes and when they were sent. No bytes stand for a close.
type Packet = (Instant, Bytes);

/// Counts a connection as open while it lives.
struct Held(Arc<Shared>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.traffic.lock().unwrap().open -= 1;
    }
}

struct Connection {
    shared: Arc<Shared>,
    number: u64,
}

impl Connection {
    fn new(shared: Arc<Shared>) -> Self {
        let mut traffic = shared.traffic.lock().unwrap();
        let number = traffic.opened;
        traffic.opened += 1;
        drop(traffic);
        Self { shared, number }
    }

    async fn relay(self, mut client: TcpStream) -> io::Result<()> {
        self.shared.traffic.lock().unwrap().open += 1;
        let held = Held(self.shared.clone());
        client.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let ((up, up_queue), (down, down_queue)) = (mpsc::channel(1024), mpsc::channel(1024));
        let listen = async {
            receive(from_client, up).await;
            drop(held);
            std::future::pending().await
        };
        let forward = async {
            let round_trip = self.passable(|_| true).await.one_way * 2;
            sleep(round_trip).await;
            let mut server = TcpStream::connect(self.shared.upstream).await?;
            server.set_nodelay(true)?;
            let (from_server, to_server) = server.split();
            let (.., result) = tokio::join!(
                receive(from_server, down),
                self.deliver(up_queue, to_server, Direction::Up),
                self.deliver(down_queue, to_client, Direction::Down)
            );
            result
        };
        tokio::select! { result = forward => result, never = listen => never }
    }

    async fn passable(&self, also: impl Fn(&Conditions) -> bool) -> Conditions {
        let mut conditions = self.shared.conditions.subscribe();
        *conditions
            .wait_for(|now| !now.cut && self.number >= now.first_live && also(now))
            .await
            .unwrap()
    }

    async fn deliver(
        &self,
        mut queue: mpsc::Receiver<Packet>,
        mut to: WriteHalf<'_>,
        way: Direction,
    ) -> io::Result<()> {
        let mut delivered = 0;
        while let Some((sent, mut bytes)) = queue.recv().await {
            let due = sent + self.shared.conditions.borrow().one_way;
            if due > Instant::now() {
                sleep_until(due).await;
            }
            loop {
                let room = |now: &Conditions| match now.stall_after {
                    Some(limit) if way == Direction::Down => limit.saturating_sub(delivered),
                    _ => u64::MAX,
                };
                let now = self.passable(|now| room(now) > 0).await;
                if bytes.is_empty() {
                    return to.shutdown().await;
                }
                // Under a throttle, small pieces make a trickle rather than bursts.
                let size = room(&now)
                    .min(bytes.len() as u64)
                    .min(now.bytes_per_second.map_or(u64::MAX, |rate| rate / 50 + 1));
                self.count(way, size, sent);
                to.write_all(&bytes.split_to(size as usize)).await?;
                delivered += size;
                if let Some(rate) = now.bytes_per_second {
                    sleep_until(
                        self.occupy(way, Duration::from_secs_f64(size as f64 / rate as f64)),
                    )
                    .await;
                }
                if bytes.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn count(&self, way: Direction, bytes: u64, sent: Instant) {
        let mut traffic = self.shared.traffic.lock().unwrap();
        let [first, last] = &mut *self.shared.passage.lock().unwrap();
        match way {
            Direction::Up => (traffic.up, *first) = (traffic.up + bytes, first.or(Some(sent))),
            Direction::Down => (traffic.down, *last) = (traffic.down + bytes, Some(Instant::now())),
        }
    }

    /// Books the link, and returns when the booking ends.
    fn occupy(&self, way: Direction, time: Duration) -> Instant {
        let until = &mut self.shared.busy_until.lock().unwrap()[way as usize];
        *until = Instant::now().max(*until) + time;
        *until
    }
}

async fn receive(mut from: ReadHalf<'_>, queue: mpsc::Sender<Packet>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let size = from.read(&mut buffer).await.unwrap_or(0);
        if queue.send((Instant::now(), Bytes::copy_from_slice(&buffer[..size]))).await.is_err()
            || size == 0
        {
            return;
        }
    }
}

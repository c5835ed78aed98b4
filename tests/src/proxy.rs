//! An HTTP proxy that knows only CONNECT.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;

use crate::Port;
use crate::background::Server;

/// What one CONNECT asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Tunnel {
    /// `HOST:PORT`.
    pub target: String,
    /// The `Proxy-Authorization` header.
    pub authorization: Option<String>,
}

/// A value for `HTTPS_PROXY`. Every tunnel leads to one address, whatever was asked for, so a client can be given
/// `https://kubernetes.default.svc`, which the clusters' certificates name and only this proxy can reach.
pub struct ConnectProxy {
    _server: Server,
    tunnels: Arc<Mutex<Vec<Tunnel>>>,
    port: Port,
}

impl ConnectProxy {
    /// A proxy whose tunnels lead to `upstream`.
    pub fn to(upstream: SocketAddr) -> Self {
        let (port, tunnels) = (Port::free(), Arc::<Mutex<_>>::default());
        let record = tunnels.clone();
        let listener = TcpListener::bind(port.address()).unwrap();
        Self {
            _server: Server::start(listener, move |client| serve(client, upstream, record.clone())),
            tunnels,
            port,
        }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    /// The tunnels asked for so far.
    pub fn tunnels(&self) -> Vec<Tunnel> {
        self.tunnels.lock().unwrap().clone()
    }
}

async fn serve(
    client: TcpStream,
    upstream: SocketAddr,
    record: Arc<Mutex<Vec<Tunnel>>>,
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let Some((target, _)) = head.strip_prefix("CONNECT ").and_then(|rest| rest.split_once(' '))
    else {
        return client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\n\r\n").await;
    };
    let mut headers = head.lines().filter_map(|line| line.split_once(": "));
    let authorization = headers.find(|(name, _)| name.eq_ignore_ascii_case("proxy-authorization"));
    record.lock().unwrap().push(Tunnel {
        target: target.into(),
        authorization: authorization.map(|(_, v)| v.into()),
    });
    let Ok(mut server) = TcpStream::connect(upstream).await else {
        return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
    };
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

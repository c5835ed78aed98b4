//! Runs a probe once.

use std::{io, net::IpAddr};

use bothy_daemon::{BoxError, describe};
use bothy_wire::{Field, Value};
use bytes::Bytes;
use futures::future::select_ok;
use http::{
    HeaderMap, HeaderValue, Request, Response, Uri,
    header::{ACCEPT, HOST, LOCATION, USER_AGENT},
};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use nix::{ifaddrs::getifaddrs, net::if_::InterfaceFlags};
use tokio::{net::TcpStream, time::timeout};

use super::{Action, Probe, tls};
use crate::{
    brief,
    cri::{
        Runtime,
        grpc::{self, Socket},
    },
};

const MAX_REDIRECTS: usize = 10;
const MAX_ADDRESSES: usize = 32;
const SERVING: u64 = 1;

/// `address` is the pod's, or empty if it is on the node's network.
pub async fn run(
    probe: &Probe,
    runtime: Runtime<'_>,
    container: &str,
    address: &str,
) -> Result<(), String> {
    let or_pod = |host: &str| if host.is_empty() { address } else { host }.to_owned();
    let attempt = async {
        match &probe.action {
            Action::Exec(command) => match runtime.exec(container, command, probe.timeout).await {
                Ok(0) => Ok(()),
                Ok(code) => Err(format!("the command exited with code {code}").into()),
                Err(fault) => Err(fault.message.into()),
            },
            Action::Tcp { host, port } => Ok(connect(&or_pod(host), *port).await.map(drop)?),
            Action::Grpc { port, service } => health(address, *port, service).await,
            Action::Http { host, port, tls, path, headers } => {
                let place =
                    Place { host: or_pod(host), port: *port, tls: *tls, path: path.clone() };
                follow(place, headers).await
            }
        }
    };
    // The runtime times a command, and needs a moment to start it.
    let outcome = match probe.action {
        Action::Exec(_) => Ok(attempt.await),
        _ => timeout(probe.timeout, attempt).await,
    };
    let outcome = outcome.map_err(|_| format!("no answer within {:?}", probe.timeout))?;
    outcome.map_err(|error: BoxError| brief(&describe(&*error)))
}

async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    if !host.is_empty() {
        return TcpStream::connect((host, port)).await;
    }
    let tries = node_addresses()?.into_iter().map(|ip| Box::pin(TcpStream::connect((ip, port))));
    Ok(select_ok(tries).await?.0)
}

/// Never empty. kubelet probes one of these, and offline nobody tells which.
fn node_addresses() -> io::Result<Vec<IpAddr>> {
    // kube-proxy's interface for the addresses of Services is down.
    let up = getifaddrs()?.filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP));
    let addresses = up.filter_map(|interface| {
        let address = interface.address?;
        let v4 = address.as_sockaddr_in().map(|it| it.ip()).filter(|ip| !ip.is_link_local());
        let v6 =
            address.as_sockaddr_in6().map(|it| it.ip()).filter(|ip| !ip.is_unicast_link_local());
        v4.map(IpAddr::from).or(v6.map(IpAddr::from)).filter(|ip| !ip.is_loopback())
    });
    let addresses: Vec<_> = addresses.take(MAX_ADDRESSES).collect();
    Ok(if addresses.is_empty() { vec![[127, 0, 0, 1].into()] } else { addresses })
}

async fn health(host: &str, port: u16, service: &str) -> Result<(), BoxError> {
    let (socket, mut request) = (Box::new(connect(host, port).await?), grpc::blank());
    request.set(&[Field("service", 1)], Value::Text(service));
    let answer = grpc::call(socket, "grpc.health.v1.Health/Check", &[], request).await;
    match answer.map_err(|fault| fault.message)?.number(&[Field("status", 1)]) {
        Some(SERVING) => Ok(()),
        _ => Err("the service is not SERVING".into()),
    }
}

struct Place {
    host: String,
    port: u16,
    tls: bool,
    path: String,
}

/// As for kubelet, a redirect to another host is a success, and is not followed.
async fn follow(mut place: Place, headers: &HeaderMap) -> Result<(), BoxError> {
    for _ in 0..MAX_REDIRECTS {
        let response = get(&mut place, headers).await?;
        let status = response.status();
        if !(200..400).contains(&status.as_u16()) {
            return Err(format!("HTTP status {}", status.as_u16()).into());
        }
        let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
        let Some(location) = location.and_then(|it| it.to_str().ok()) else { return Ok(()) };
        if location.contains("://") && !location.starts_with('/') {
            let uri: Uri = location.parse()?;
            if uri.host().map(|host| host.trim_matches(['[', ']'])) != Some(&place.host) {
                return Ok(());
            }
            place.tls = uri.scheme_str() == Some("https");
            place.port = uri.port_u16().unwrap_or(if place.tls { 443 } else { 80 });
            place.path = uri.path_and_query().map_or("/", |path| path.as_str()).into();
        } else if location.starts_with('/') {
            place.path = location.into();
        } else {
            let path = place.path.split('?').next().unwrap_or_default();
            place.path = format!("{}/{location}", path.rsplit_once('/').unwrap_or_default().0);
        }
    }
    Err(format!("more than {MAX_REDIRECTS} redirects").into())
}

async fn get(place: &mut Place, headers: &HeaderMap) -> Result<Response<()>, BoxError> {
    let socket = connect(&place.host, place.port).await?;
    if place.host.is_empty() {
        place.host = socket.peer_addr()?.ip().to_string();
    }
    let Place { host, port, tls, path } = &*place;
    let authority =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let mut request = Request::get(path).body(Full::<Bytes>::default())?;
    *request.headers_mut() = headers.clone();
    // Some servers let only kubelet's name through without a login.
    for (name, value) in [(HOST, &*authority), (USER_AGENT, "kube-probe/bothy"), (ACCEPT, "*/*")] {
        request.headers_mut().try_entry(name)?.or_try_insert(HeaderValue::from_str(value)?)?;
    }
    let socket: Socket = if *tls { tls::secure(socket, host).await? } else { Box::new(socket) };
    let (mut sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
    // It ends when the answer is dropped.
    tokio::spawn(driver);
    Ok(sender.send_request(request).await?.map(drop))
}

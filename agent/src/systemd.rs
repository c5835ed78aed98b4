//! Tells systemd when the agent serves, that it still does, and when it stops.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use sd_notify::NotifyState;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::warn;

/// So many checks fit in the watchdog's time, so that one slow answer kills nothing.
const CHECKS: u32 = 4;

/// A port, and a path that it answers by itself, whatever the state of the link or the disk:
/// a restart would mend neither, and would lose what is only in memory.
pub type Pulse = (SocketAddr, &'static str);

/// Does nothing but wait unless systemd started the agent.
pub async fn attend(mut pulses: Vec<Pulse>, shutdown: CancellationToken) {
    pulses.retain(|(address, _)| outlasts_the_network(*address));
    tell(NotifyState::Ready);
    match sd_notify::watchdog_enabled() {
        Some(limit) => drop(shutdown.run_until_cancelled(feed(&pulses, limit / CHECKS)).await),
        None => shutdown.cancelled().await,
    }
    tell(NotifyState::Stopping);
}

/// Any other address may go with a DHCP lease, and a new agent could not even listen on it.
fn outlasts_the_network(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

async fn feed(pulses: &[Pulse], every: Duration) {
    loop {
        let mut alive = true;
        for &(address, path) in pulses {
            let answer = timeout(every, ask(address, path)).await;
            if let Err(error) = answer.unwrap_or_else(|late| Err(late.into())) {
                warn!(%error, "{address} does not answer, so systemd's watchdog is not fed");
                alive = false;
            }
        }
        if alive {
            tell(NotifyState::Watchdog);
        }
        sleep(every).await;
    }
}

/// Any answer will do. A port whose budget others have used up still says so.
async fn ask(mut address: SocketAddr, path: &str) -> io::Result<()> {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    let mut stream = match TcpStream::connect(address).await {
        // A port on every address is bound even where loopback has no IPv6 one.
        Err(_) if address.ip() == Ipv6Addr::LOCALHOST => {
            TcpStream::connect((Ipv4Addr::LOCALHOST, address.port())).await?
        }
        stream => stream?,
    };
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    stream.read_u8().await.map(drop)
}

fn tell(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        warn!(%error, "cannot write to systemd's NOTIFY_SOCKET");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_can_vanish_is_no_sign_of_life() {
        for (address, asked) in [
            ("127.0.0.2:1", true),
            ("[::1]:1", true),
            ("0.0.0.0:1", true),
            ("[::]:1", true),
            ("192.0.2.1:1", false),
            ("[2001:db8::1]:1", false),
        ] {
            assert_eq!(outlasts_the_network(address.parse().unwrap()), asked, "{address}");
        }
    }
}

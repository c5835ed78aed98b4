//! Signs of life on a connection: when it last carried a byte, and whether anyone waits for one.
//!
//! Any byte counts, so a slow link that is busy with a large response is never taken for dead.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};

use bothy_daemon::lock;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::Notify,
    time::{Instant, sleep_until},
};

use crate::Metrics;

/// How long a request goes unanswered before the link is probed. With the default probe timeout
/// that makes 2.5 s until a cache may answer.
const AWAITED_QUIET: Duration = Duration::from_millis(500);

pub(crate) struct Vitals {
    pulse: Mutex<Pulse>,
    awaited: Notify,
}

struct Pulse {
    heard: Instant,
    waiters: usize,
    awaited_since: Instant,
}

/// Held while a response is due.
pub(crate) struct Waiter(Arc<Vitals>);

impl Vitals {
    pub fn new() -> Arc<Self> {
        let now = Instant::now();
        Arc::new(Self {
            pulse: Mutex::new(Pulse { heard: now, waiters: 0, awaited_since: now }),
            awaited: Notify::new(),
        })
    }

    pub fn heard(&self) -> Instant {
        lock(&self.pulse).heard
    }

    pub fn waiter(self: &Arc<Self>) -> Waiter {
        let mut pulse = lock(&self.pulse);
        pulse.waiters += 1;
        if pulse.waiters == 1 {
            pulse.awaited_since = Instant::now();
            self.awaited.notify_one();
        }
        Waiter(self.clone())
    }

    /// Resolves when a probe is due: after `interval` of quiet, or sooner if someone waits.
    pub async fn quiet(&self, interval: Duration) {
        loop {
            let due = match &*lock(&self.pulse) {
                Pulse { waiters: 0, heard, .. } => *heard + interval,
                Pulse { heard, awaited_since, .. } => *heard.max(awaited_since) + AWAITED_QUIET,
            };
            if due <= Instant::now() {
                return;
            }
            tokio::select! {
                () = sleep_until(due) => {}
                () = self.awaited.notified() => {}
            }
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        lock(&self.0.pulse).waiters -= 1;
    }
}

/// A socket that feeds its [`Vitals`] and the link's metrics.
pub(crate) struct Socket {
    tcp: TcpStream,
    vitals: Arc<Vitals>,
    metrics: Metrics,
    open: Gauge,
}

impl Socket {
    pub fn new(tcp: TcpStream, vitals: Arc<Vitals>, metrics: Metrics, open: Gauge) -> Self {
        open.inc();
        Self { tcp, vitals, metrics, open }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.open.dec();
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.tcp).poll_read(cx, buf))?;
        self.metrics.received.inc_by((buf.filled().len() - before) as u64);
        lock(&self.vitals.pulse).heard = Instant::now();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[io::IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.tcp).poll_write_vectored(cx, bufs))?;
        self.metrics.sent.inc_by(written as u64);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(10);

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_is_probed_after_the_interval() {
        let (vitals, start) = (Vitals::new(), Instant::now());
        drop(vitals.waiter());
        vitals.quiet(INTERVAL).await;
        assert_eq!(start.elapsed(), INTERVAL);
    }

    #[tokio::test(start_paused = true)]
    async fn an_unanswered_request_brings_the_probe_forward() {
        let (vitals, start) = (Vitals::new(), Instant::now());
        let request = async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            vitals.waiter()
        };
        tokio::join!(vitals.quiet(INTERVAL), request);
        assert_eq!(start.elapsed(), Duration::from_secs(3) + AWAITED_QUIET);
    }
}

//! How a daemon ends: by a signal that every task can hear, or with a task that it cannot spare.

use std::pin::Pin;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that is cancelled by SIGTERM or SIGINT.
pub fn on_signal() -> std::io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("stopping");
            token.cancel();
        });
    }
    Ok(token)
}

/// Runs a background task without which the process would seem well and do nothing. If it panics
/// the process exits, so that it is started again.
pub fn vital<'a>(task: impl Future<Output = ()> + Send + 'a) -> impl Future<Output = ()> + 'a {
    // Boxed before any `async fn` takes it, since each would keep room for another copy.
    guarded(Box::pin(task))
}

async fn guarded(task: Pin<Box<dyn Future<Output = ()> + Send + '_>>) {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            if std::thread::panicking() {
                std::process::exit(1);
            }
        }
    }
    let _guard = Guard;
    task.await;
}

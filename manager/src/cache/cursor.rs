//! How far a watch has come.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

/// Waiting only spares a conflict, so a watch that lags must not stop the writer.
const PATIENCE: Duration = Duration::from_secs(3);

/// The resourceVersion of the last event or listing. Those of one resource compare as numbers.
#[derive(Clone, Default)]
pub struct Cursor(watch::Sender<u64>);

impl Cursor {
    pub fn set(&self, version: &str) {
        self.0.send_replace(version.parse().unwrap_or(0));
    }

    pub async fn reaches(&self, version: &str) {
        let (wanted, mut cursor) = (version.parse().unwrap_or(0), self.0.subscribe());
        let _ = timeout(PATIENCE, cursor.wait_for(|seen| *seen >= wanted)).await;
    }
}

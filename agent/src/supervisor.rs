//! Runs the roles' tasks, and ends the process in good order.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, anyhow};
use bothy_store::Store;
use tokio::{
    task::{Id, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing::warn;

/// With the ten seconds that a stuck disk can add, still within a pod's default grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Holds the tasks that must live as long as the process, and the stores that must outlive them.
pub struct Supervisor {
    shutdown: CancellationToken,
    tasks: JoinSet<()>,
    names: HashMap<Id, &'static str>,
    stores: Vec<Store>,
}

impl Supervisor {
    pub fn new(shutdown: CancellationToken) -> Self {
        Self { shutdown, tasks: JoinSet::new(), names: HashMap::new(), stores: Vec::new() }
    }

    /// Starts a task that is to return when its token is cancelled, and no sooner.
    pub fn spawn<F>(&mut self, name: &'static str, task: impl FnOnce(CancellationToken) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        // A child, so that a task that cancels its own token cannot pass for a signal.
        let task = self.tasks.spawn(Box::pin(task(self.shutdown.child_token())));
        self.names.insert(task.id(), name);
    }

    /// Closes `store` once every task has ended.
    pub fn close_last(&mut self, store: Store) {
        self.stores.push(store);
    }

    /// Runs until shutdown or the death of a task. Either way the rest drain and the stores close.
    pub async fn run(mut self) -> Result<()> {
        let first = self.shutdown.clone().run_until_cancelled(self.next_to_end()).await;
        let mut failure = first.flatten().and_then(Result::err);
        self.shutdown.cancel();
        let drain = async {
            while let Some(ended) = self.next_to_end().await {
                failure = failure.take().or(ended.err());
            }
        };
        if timeout(DRAIN_TIMEOUT, drain).await.is_err() {
            warn!(tasks = ?self.names.values(), "giving up on tasks that do not stop");
            self.tasks.shutdown().await;
        }
        let closed = futures::future::join_all(self.stores.into_iter().map(Store::close)).await;
        for error in closed.into_iter().filter_map(Result::err) {
            warn!(%error, "the latest changes did not reach the disk");
        }
        failure.map_or(Ok(()), Err)
    }

    /// How the next task ends, if any is left.
    async fn next_to_end(&mut self) -> Option<Result<()>> {
        let ended = self.tasks.join_next_with_id().await?;
        let id = ended.as_ref().map_or_else(|error| error.id(), |&(id, ())| id);
        let name = self.names.remove(&id).unwrap_or("a task");
        Some(match ended {
            Ok(_) if self.shutdown.is_cancelled() => Ok(()),
            Ok(_) => Err(anyhow!("{name} stopped by itself")),
            Err(error) => Err(anyhow!("{name} failed: {error}")),
        })
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    /// Runs `other` beside a task that writes to a store as it drains, and checks that the write
    /// is there for the next process.
    async fn run_beside<F>(
        signal: CancellationToken,
        other: impl FnOnce(CancellationToken) -> F,
    ) -> Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let root = tempfile::tempdir().unwrap();
        let (dir, key_file) = (root.path().join("store"), root.path().join("key"));
        let config = bothy_store::Config { dir, key_file };
        let store = Store::open(config.clone()).await.unwrap();
        let (mut supervisor, writer) = (Supervisor::new(signal), store.clone());
        supervisor.close_last(store.clone());
        supervisor.spawn("the writer", |shutdown| async move {
            shutdown.cancelled().await;
            tokio::task::yield_now().await;
            writer.replace("last", Bytes::from("words"), Vec::new());
        });
        supervisor.spawn("the other", other);
        let outcome = supervisor.run().await;
        let reopened = Store::open(config).await.unwrap();
        assert_eq!(reopened.load("last").await.unwrap().header, "words");
        reopened.close().await.unwrap();
        outcome
    }

    #[tokio::test]
    async fn a_signal_is_a_clean_end() {
        let signal = CancellationToken::new();
        run_beside(signal.clone(), |_| async move { signal.cancel() }).await.unwrap();
    }

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_a_failure() {
        let ended = run_beside(CancellationToken::new(), |own| async move { own.cancel() }).await;
        assert_eq!(ended.unwrap_err().to_string(), "the other stopped by itself");
        let panicked = run_beside(CancellationToken::new(), |_| async { panic!("broken") }).await;
        assert!(panicked.unwrap_err().to_string().contains("broken"));
    }
}

//! Keeps the [`Interpreter`] in step with the control plane and `--interpreter-dir`.
//!
//! What the control plane holds is stored, so that its scripts also run after an offline start.

mod central;
mod directory;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bothy_interpreter::{Interpreter, Sources};
use bothy_store::Store;
use bytes::Bytes;
use futures::future::OptionFuture;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::mirror::Source;
use central::{Central, Snapshot};
use directory::{Contents, Directory};

const COLLECTION: &str = "customizations";
/// Changes that come closer than this share a new interpreter.
const GATHER: Duration = Duration::from_millis(20);

pub struct Customizations {
    source: Source,
    store: Store,
    directory: Option<Directory>,
    contents: watch::Sender<Contents>,
    publisher: Publisher,
}

/// Says when the interpreter is fit to use.
#[derive(Clone)]
pub struct Loaded(watch::Receiver<bool>);

impl Loaded {
    /// Resolves once the control plane's customizations are known, from the store or a listing.
    /// An update without its Retain script would overwrite what the member has decided.
    pub async fn wait(&self) {
        // The sender goes only at shutdown, and then nothing is to start.
        if self.0.clone().wait_for(|loaded| *loaded).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Customizations {
    pub fn new(directory: Option<&Path>, source: Source, store: Store) -> Result<Self> {
        let open = |path: &Path| {
            Directory::open(path).with_context(|| format!("--interpreter-dir {}", path.display()))
        };
        let (directory, contents) = directory.map(open).transpose()?.unzip();
        let contents = watch::Sender::new(contents.unwrap_or_default());
        Ok(Self { source, store, directory, contents, publisher: Publisher::default() })
    }

    pub fn interpreter(&self) -> watch::Receiver<Arc<Interpreter>> {
        self.publisher.interpreter.subscribe()
    }

    pub fn loaded(&self) -> Loaded {
        Loaded(self.publisher.loaded.subscribe())
    }

    pub async fn run(mut self, shutdown: CancellationToken) {
        let directory = self.directory.take().map(|it| it.follow(self.contents.clone()));
        let both = async { tokio::join!(OptionFuture::from(directory), self.follow()) };
        shutdown.run_until_cancelled(both).await;
    }

    async fn follow(&mut self) {
        let source = self.source.clone();
        let (mut losses, mut contents) = (self.store.losses(), self.contents.subscribe());
        let mut stored = self.load().await;
        if stored.is_none() {
            info!("no customizations are stored: Works wait until the control plane has answered");
        }
        let mut central = Central::follow(source.clone(), stored.clone().unwrap_or_default());
        loop {
            let complete = stored.is_some() || central.has_answered();
            let snapshot = central.snapshot().filter(|_| complete).or_else(|| stored.clone());
            if let Some(snapshot) = snapshot {
                self.publisher.publish(&snapshot, contents.borrow_and_update().clone());
                if stored.as_ref() != Some(&snapshot) || !self.store.holds(COLLECTION) {
                    let value = serde_json::to_vec(&snapshot).unwrap_or_default().into();
                    self.store.replace(COLLECTION, Bytes::new(), vec![("all".into(), value)]);
                    stored = Some(snapshot);
                }
            }
            tokio::select! {
                () = source.changed.notified() => sleep(GATHER).await,
                Ok(()) = contents.changed() => {}
                // A disk that was unreadable at the start may have come up.
                Ok(()) = losses.changed() => if stored.is_none() {
                    stored = self.load().await;
                    if let Some(stored) = &stored {
                        central = Central::follow(source.clone(), stored.clone());
                    }
                },
            }
        }
    }

    async fn load(&self) -> Option<Snapshot> {
        let (_, value) = self.store.load(COLLECTION).await?.entries.pop()?;
        let complain = |error: &_| warn!(%error, "the stored customizations are unreadable");
        serde_json::from_slice(&value).inspect_err(complain).ok()
    }
}

#[derive(Default)]
struct Publisher {
    interpreter: watch::Sender<Arc<Interpreter>>,
    loaded: watch::Sender<bool>,
    sources: Sources,
    problems: Vec<String>,
}

impl Publisher {
    fn publish(&mut self, snapshot: &Snapshot, directory: Contents) {
        let mut problems = Vec::new();
        let sources = Sources { directory, ..snapshot.sources(&mut problems) };
        if sources != self.sources {
            let (customizations, webhooks) = (sources.customizations.len(), sources.webhooks.len());
            info!(customizations, webhooks, local = sources.directory.len(), "new interpreter");
            self.interpreter.send_replace(Arc::new(Interpreter::new(&sources)));
            self.sources = sources;
        }
        problems.extend_from_slice(self.interpreter.borrow().problems());
        for problem in problems.iter().filter(|problem| !self.problems.contains(problem)) {
            warn!("{problem}");
        }
        self.problems = problems;
        self.loaded.send_if_modified(|loaded| !std::mem::replace(loaded, true));
    }
}

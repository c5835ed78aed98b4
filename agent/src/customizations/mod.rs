//! Keeps the [`Interpreter`] in step with the control plane and `--interpreter-dir`.
//!
//! What the control plane holds is stored, so that its scripts also run after an offline start.

mod central;
mod directory;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bothy_interpreter::{Interpreter, Sources};
use bothy_link::Link;
use bothy_store::Store;
use bytes::Bytes;
use futures::future::OptionFuture;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::mirror::Source;
use central::{Central, Snapshot};
use directory::{Contents, Directory, keep_lost};

const COLLECTION: &str = "customizations";
/// What `--interpreter-dir` last held, for a start at which one of its files is broken.
const LOCAL_COLLECTION: &str = "interpreter-dir";
const REFRESH: Duration = Duration::from_secs(10);
/// Changes that come closer than this share a new interpreter.
const GATHER: Duration = Duration::from_millis(20);

pub struct Customizations {
    source: Source,
    store: Store,
    directory: Option<Directory>,
    contents: watch::Sender<Contents>,
    publisher: Publisher,
}

/// How much is known of the control plane's customizations.
#[derive(Clone, Copy, Default, PartialEq)]
enum Known {
    #[default]
    Nothing,
    Stored,
    Current,
}

/// Says when the interpreter is fit to use. An update without its Retain script would overwrite
/// what the member has decided.
#[derive(Clone)]
pub struct Loaded(watch::Receiver<Known>);

impl Loaded {
    /// Resolves once the control plane's customizations are known, from the store or a listing.
    pub async fn wait(&self) {
        // The sender goes only at shutdown, and then nothing is to start.
        if self.0.clone().wait_for(|known| *known != Known::Nothing).await.is_err() {
            std::future::pending().await
        }
    }

    /// Gives a reachable control plane a moment to replace customizations that may be outdated.
    pub async fn refreshed(&self, link: &Link) {
        let mut known = self.0.clone();
        tokio::select! {
            _ = known.wait_for(|known| *known == Known::Current) => {}
            () = link.unreachable() => {}
            () = sleep(REFRESH) => {}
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
        let (directory, store) = (self.directory.take(), self.store.clone());
        let (contents, changes) = (self.contents.clone(), self.contents.subscribe());
        let all = async {
            if directory.as_ref().is_some_and(|directory| directory.opened_broken) {
                let before: Contents = load(&store, LOCAL_COLLECTION).await.unwrap_or_default();
                contents.send_modify(|contents| keep_lost(contents, &before));
            }
            let local = directory.map(|directory| async {
                tokio::join!(directory.follow(contents), remember(&store, changes))
            });
            tokio::join!(OptionFuture::from(local), self.follow())
        };
        shutdown.run_until_cancelled(all).await;
    }

    async fn follow(&mut self) {
        let source = self.source.clone();
        let (mut losses, mut contents) = (self.store.losses(), self.contents.subscribe());
        let mut stored = load::<Snapshot>(&self.store, COLLECTION).await;
        if stored.is_none() {
            info!("no customizations are stored: Works wait until the control plane has answered");
        }
        let mut central = Central::follow(source.clone(), stored.clone().unwrap_or_default());
        loop {
            let complete = stored.is_some() || central.has_answered();
            let snapshot = central.snapshot().filter(|_| complete);
            let current = snapshot.is_some() && central.has_answered();
            if let Some(snapshot) = snapshot.or_else(|| stored.clone()) {
                let known = if current { Known::Current } else { Known::Stored };
                self.publisher.publish(&snapshot, contents.borrow_and_update().clone(), known);
                if stored.as_ref() != Some(&snapshot) || !self.store.holds(COLLECTION) {
                    save(&self.store, COLLECTION, &snapshot);
                    stored = Some(snapshot);
                }
            }
            tokio::select! {
                () = source.changed.notified() => sleep(GATHER).await,
                Ok(()) = contents.changed() => {}
                // A disk that was unreadable at the start may have come up.
                Ok(()) = losses.changed() => if stored.is_none() {
                    stored = load::<Snapshot>(&self.store, COLLECTION).await;
                    if let Some(stored) = &stored {
                        central = Central::follow(source.clone(), stored.clone());
                    }
                },
            }
        }
    }
}

async fn load<T: DeserializeOwned>(store: &Store, collection: &str) -> Option<T> {
    let (_, value) = store.load(collection).await?.entries.pop()?;
    let complain = |error: &_| warn!(%error, "the stored customizations are unreadable");
    serde_json::from_slice(&value).inspect_err(complain).ok()
}

fn save(store: &Store, collection: &str, value: &impl Serialize) {
    let value = serde_json::to_vec(value).unwrap_or_default().into();
    store.replace(collection, Bytes::new(), vec![("all".into(), value)]);
}

async fn remember(store: &Store, mut contents: watch::Receiver<Contents>) {
    loop {
        save(store, LOCAL_COLLECTION, &*contents.borrow_and_update());
        if contents.changed().await.is_err() {
            return;
        }
    }
}

#[derive(Default)]
struct Publisher {
    interpreter: watch::Sender<Arc<Interpreter>>,
    loaded: watch::Sender<Known>,
    sources: Sources,
    problems: Vec<String>,
}

impl Publisher {
    fn publish(&mut self, snapshot: &Snapshot, directory: Contents, known: Known) {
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
        self.loaded.send_if_modified(|loaded| std::mem::replace(loaded, known) != known);
    }
}

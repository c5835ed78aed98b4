//! Joins the hub, which hears what the manager wants, to the engine that upgrades static pods, and
//! both to the admin port. `docs/ota.md` is the manual.
//!
//! It reads the views that kubelet keeps anyway. The rest starts with the first order or offer.

mod daemons;
mod decide;
mod listing;
mod mirrors;
mod news;
mod orders;
mod pod;
mod routes;
mod seen;
mod statics;
mod stock;
#[cfg(test)]
mod tests;
mod upstream;

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::{Backoff, lock};
use bothy_hub::Own;
use bothy_static_pods::{Engine, KUBELET_LOGINS, SetName, Settings, Status};
use prometheus_client::registry::Registry;
use tokio::{
    sync::{OnceCell, watch},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use self::{news::Metrics, seen::Seen, upstream::Trouble};
use crate::flags::StaticPods;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(60);

pub struct Upgrades {
    own: Own,
    settings: Settings,
    engine: OnceCell<Engine>,
    /// Cancelled when the engine starts.
    started: CancellationToken,
    seen: watch::Sender<Seen>,
    notes: Mutex<BTreeMap<SetName, Note>>,
    metrics: Metrics,
}

/// What is known of a set besides its status.
#[derive(Clone, Default)]
struct Note {
    /// Why the last step failed.
    trouble: Option<Trouble>,
    /// The release that a stock manager was last found to offer.
    offered: Option<String>,
}

/// When to do something that may fail.
struct Pacing {
    backoff: Backoff,
    not_before: Option<Instant>,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { backoff: Backoff::new(FIRST_RETRY, MAX_RETRY), not_before: None }
    }
}

impl Pacing {
    fn is_ready(&self) -> bool {
        self.not_before.is_none_or(|time| time <= Instant::now())
    }

    fn note<T>(&mut self, outcome: &Result<T, Trouble>) {
        // Asking a link that is down costs nothing, and its return should not be waited out.
        if matches!(outcome, Ok(_) | Err(Trouble::Offline(_))) {
            self.backoff.reset();
        }
        self.not_before = outcome.is_err().then(|| Instant::now() + self.backoff.next_delay());
    }
}

impl Upgrades {
    pub fn new(
        own: Own,
        node_name: String,
        root_dir: PathBuf,
        StaticPods { manifest_dir, cri_socket, health_timeout }: StaticPods,
        registry: &mut Registry,
    ) -> Arc<Self> {
        let link = own.clone();
        let settings = Settings {
            node_name,
            root_dir,
            manifest_dir,
            cri_socket,
            health_timeout,
            login_files: KUBELET_LOGINS.iter().map(PathBuf::from).collect(),
            online: Arc::new(move || link.is_online()),
        };
        Arc::new(Self {
            own,
            settings,
            engine: OnceCell::new(),
            started: CancellationToken::new(),
            seen: watch::Sender::default(),
            notes: Mutex::default(),
            metrics: Metrics::new(registry),
        })
    }

    pub async fn run(&self) {
        let (own, name) = (&self.own, &self.settings.node_name);
        let node = |nodes: &mut dyn Iterator<Item = _>, live| {
            let node = nodes.next().map(|node| seen::Node::new(&node, live));
            self.seen.send_if_modified(|seen| seen::update(&mut seen.node, node));
        };
        let pods = |pods: &mut dyn Iterator<Item = _>, _| {
            let mirrors = seen::mirrors(pods, name);
            self.seen.send_if_modified(|seen| seen::update(&mut seen.mirrors, mirrors));
        };
        let hold = async {
            if !fs::read_dir(&self.settings.manifest_dir).is_ok_and(|mut dir| dir.next().is_some())
            {
                self.started.run_until_cancelled(own.mirror_pod_made()).await;
            }
            own.hold().await;
        };
        let work = async {
            if !Engine::has_state(&self.settings.root_dir) {
                let mut seen = self.seen.subscribe();
                self.started.run_until_cancelled(seen.wait_for(Seen::has_work)).await;
            }
            Box::pin(self.work()).await;
        };
        tokio::join!(work, own.follow_node(&node), own.follow_pods(&pods), hold);
    }

    async fn work(&self) {
        let engine = self.engine().await;
        tokio::join!(
            self.tell_news(engine),
            self.follow_orders(engine),
            self.follow_stock(engine),
            self.mark_mirrors(engine)
        );
    }

    async fn engine(&self) -> &Engine {
        self.started.cancel();
        self.engine.get_or_init(|| Box::pin(Engine::start(self.settings.clone()))).await
    }

    /// The engine, unless it would have nothing to say.
    async fn engine_if_needed(&self) -> Option<&Engine> {
        if !self.started.is_cancelled() && !Engine::has_state(&self.settings.root_dir) {
            return None;
        }
        Some(self.engine().await)
    }

    fn note(&self, set: &SetName) -> Note {
        lock(&self.notes).get(set).cloned().unwrap_or_default()
    }

    /// Keeps how a step went, and logs each trouble once.
    fn note_outcome(&self, set: &SetName, outcome: &Result<(), Trouble>) {
        let (trouble, mut notes) = (outcome.clone().err(), lock(&self.notes));
        let note = notes.entry(set.clone()).or_default();
        if let Some(trouble) = trouble.as_ref().filter(|new| note.trouble.as_ref() != Some(new)) {
            tracing::warn!(%set, "a static pod's upgrade is held up: {trouble}");
        }
        note.trouble = trouble;
    }

    fn changes(&self, engine: &Engine) -> Changes {
        Changes { seen: self.seen.subscribe(), statuses: engine.statuses() }
    }
}

fn status(engine: &Engine, set: &SetName) -> Option<Status> {
    engine.statuses().borrow().get(set).cloned()
}

/// What every loop here waits for.
struct Changes {
    seen: watch::Receiver<Seen>,
    statuses: watch::Receiver<bothy_static_pods::Statuses>,
}

impl Changes {
    /// Resolves when something has changed since the last call, or at `alarm`.
    async fn next(&mut self, alarm: Option<Instant>) {
        tokio::select! {
            Ok(()) = self.seen.changed() => {}
            Ok(()) = self.statuses.changed() => {}
            () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
        }
    }
}

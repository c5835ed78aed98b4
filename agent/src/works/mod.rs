//! Keeps a member's Works applied, with or without the control plane.
//!
//! Three loops meet in the [`State`]: `pull` keeps a durable replica of the Works, `applier`
//! reconciles the member from that replica alone, and `report` writes back when the link allows.
//! `docs/works.md` describes the behaviour.

mod applier;
mod claims;
mod conditions;
mod converge;
mod deliver;
pub mod digest;
mod echoes;
mod entry;
mod events;
mod exported;
mod fields;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod gist;
mod kinds;
mod manifest;
mod metrics;
mod options;
mod overview;
mod pass;
mod plan;
mod pull;
pub mod queue;
mod reflect;
mod remove;
mod replica;
mod report;
mod retained;
mod revision;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod turns;
mod work;

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use bothy_daemon::apart;
use bothy_interpreter::Interpreter;
use bothy_link::Link;
use bothy_store::Store;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::customizations::{Customizations, Loaded};
pub use bothy_rest::{self as rest, Limiter};
pub use exported::Exported;
use metrics::Metrics;
pub use overview::Overview;
use queue::Retries;
use rest::Rest;
use state::State;

/// Which Works to pull, and how hard to work.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The member's name on the control plane.
    pub cluster_name: String,
    /// How many Works are applied at once.
    pub workers: usize,
    /// Whether Works are applied, and their conditions written.
    pub execution: bool,
    /// Whether the status and health of their objects are reported.
    pub work_status: bool,
    pub retries: Retries,
    /// How often all objects are read anew, though their watches report nothing.
    pub resync: Option<Duration>,
    /// The rates of requests to the two clusters.
    pub control_plane_limit: Limiter,
    pub member_limit: Limiter,
}

/// The Work controller.
pub struct Works {
    settings: Settings,
    link: Link,
    member: Rest,
    store: Store,
    interpreter: watch::Receiver<Arc<Interpreter>>,
    scripts: Loaded,
    exported: watch::Sender<Option<Exported>>,
    metrics: Metrics,
    pub overview: Overview,
}

impl Works {
    /// Prepares the controller. Neither cluster has to be reachable.
    pub fn new(
        settings: Settings,
        control_plane: Link,
        member: kube::Client,
        store: Store,
        customizations: &Customizations,
        registry: &mut Registry,
    ) -> anyhow::Result<Self> {
        ensure!(settings.workers > 0, "at least one worker is needed to apply Works");
        let member = Rest::new(member).limited(&settings.member_limit);
        let metrics = Metrics::register(registry);
        let exported = watch::Sender::default();
        let (interpreter, scripts) = (customizations.interpreter(), customizations.loaded());
        Ok(Self {
            settings,
            link: control_plane,
            member,
            store,
            interpreter,
            scripts,
            exported,
            metrics,
            overview: Overview::default(),
        })
    }

    /// The client of the member.
    pub fn member(&self) -> Rest {
        self.member.clone()
    }

    /// The Services that Works export. None until a run has caught up with the control plane.
    pub fn service_exports(&self) -> watch::Receiver<Option<Exported>> {
        self.exported.subscribe()
    }

    /// Runs until `shutdown`. All state has by then been handed to the store.
    ///
    /// Each run starts from the store as a new process would, since another may have led meanwhile.
    pub async fn run(&self, shutdown: CancellationToken) {
        let Self { settings, link, member, .. } = self;
        let state = Arc::new(State::new(settings, self.store.clone(), self.metrics.clone()));
        let control_plane = Rest::new(link.kube_client()).limited(&settings.control_plane_limit);
        let loops = async {
            state.load().await;
            self.overview.show(&state);
            self.scripts.refreshed(link).await;
            tokio::join!(
                apart(pull::run(&state, link, &control_plane, &self.scripts)),
                apart(applier::run(&state, member, self.interpreter.clone())),
                apart(report::run(&state, &control_plane)),
                apart(events::run(&state, &control_plane)),
                apart(exported::run(&state, &self.exported)),
                apart(state.mend_store()),
            )
        };
        shutdown.run_until_cancelled(loops).await;
        self.metrics.lost_sync();
    }
}

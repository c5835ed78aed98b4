//! Runs the central controllers. `docs/manager.md` describes the behaviour.

mod cache;
mod client;
mod context;
mod controllers;
mod events;
mod flags;
#[cfg(test)]
mod fuzz;
mod leadership;
mod metrics;
mod ports;
mod queue;
mod reconcile;
mod services;
mod webhooks;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result};
use bothy_daemon::{describe, logging, shutdown};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use context::{Context, Shared};
use flags::Settings;
use leadership::Leadership;
use ports::{Ports, Readiness};

const NAME: &str = "bothy-manager";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[global_allocator]
static ALLOCATOR: bothy_daemon::Allocator = bothy_daemon::Allocator;

fn main() -> ExitCode {
    let settings = match bothy_flags::of_process(Settings::new) {
        Ok(settings) => settings,
        Err(status) => return status,
    };
    logging::init(settings.verbosity, settings.log_format);
    settings.warnings.iter().for_each(|warning| warn!("{warning}"));
    match block_on(run(settings)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error!("{}", describe(&*error));
            ExitCode::FAILURE
        }
    }
}

fn block_on(manager: impl Future<Output = Result<()>>) -> Result<()> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is small")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(manager);
    // A name lookup must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run(settings: Settings) -> Result<()> {
    // The link outlasts the signal, so that the Lease can be released.
    let hang_up = CancellationToken::new();
    let _last = hang_up.drop_guard_ref();
    let in_pod = settings.kubeconfig.is_none() && client::variable().is_none();
    let (link, server) = client::connect(settings.kubeconfig, hang_up.clone()).await?;
    let shutdown = shutdown::on_signal().context("cannot catch signals")?;
    let ports = Ports::bind(settings.metrics, settings.probes).await?;

    let mut registry = metrics::registry(&link);
    let leadership = Leadership::new(settings.election, &link, &mut registry);
    let shared = Arc::new(Shared::new(&link, settings.limit, server, &mut registry));
    let controllers = settings.controllers;
    controllers.iter().for_each(|(_, controller)| controller.register(&mut registry));
    let (hooks, standing) = (settings.webhooks, leadership.standing());
    let webhooks =
        webhooks::start(hooks, in_pod, &link, standing.clone(), &mut registry, &hang_up).await?;
    let readiness = Readiness { link, standing, webhooks, shared: shared.clone() };
    ports.serve(registry, readiness, &hang_up);

    let names: Vec<_> = controllers.iter().map(|(name, _)| *name).collect();
    info!(version = VERSION, controllers = names.join(","), "{NAME} is running");
    let act = async || {
        let running = (controllers.iter())
            .map(|(name, controller)| controller.run(Context::new(name, shared.clone())));
        // Unlike a join, this wakes only the controller that has something to do.
        let running = FuturesUnordered::from_iter(running).collect::<()>();
        tokio::join!(running, shared.events.send(&shared.api));
    };
    leadership.run(act, &shutdown).await;
    Ok(())
}

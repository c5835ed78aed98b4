//! Keeps an edge node or member cluster running when the control plane is out of reach.

mod cluster;
mod customizations;
mod exports;
mod flags;
#[cfg(test)]
mod fuzz;
mod host;
mod member;
mod metrics;
mod mirror;
mod node;
mod readiness;
mod root_dir;
mod status;
mod supervisor;
mod systemd;
mod upgrades;
mod works;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use bothy_daemon::{describe, logging, memory, shutdown};
use futures::future::OptionFuture;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use flags::Settings;
use member::Member;
use node::Node;
use status::Site;
use supervisor::Supervisor;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// For name lookups and credential plugins. Each store has a thread of its own.
const BLOCKING_THREADS: usize = 8;

#[global_allocator]
static ALLOCATOR: bothy_daemon::Allocator = bothy_daemon::Allocator;

fn main() -> ExitCode {
    memory::tune();
    let settings = match flags::read() {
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

fn block_on(agent: impl Future<Output = Result<()>>) -> Result<()> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is small")]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only when a provider is already installed, and ring is the only one built in.
    let _ = provider.install_default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let outcome = runtime.block_on(agent);
    // A name lookup on a dead link must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run(Settings { node, member, mut common, .. }: Settings) -> Result<()> {
    root_dir::settle(&mut common, node.as_ref(), member.as_ref())?;
    let mut registry = metrics::registry();
    // The links outlast the signal, so that requests under way can finish.
    let hang_up = CancellationToken::new();
    let _last = hang_up.drop_guard_ref();

    // Boxed, since this future stays on the stack for as long as the agent runs.
    let node = node.map(|node| Box::pin(Node::prepare(node, &common, &hang_up, &mut registry)));
    let node = OptionFuture::from(node).await.transpose()?;
    let member =
        member.map(|member| Box::pin(Member::prepare(member, &common, &hang_up, &mut registry)));
    let member = OptionFuture::from(member).await.transpose()?;

    // Not sooner: a credential plugin can block this thread, and then only the default action works.
    let mut supervisor = Supervisor::new(shutdown::on_signal().context("cannot catch signals")?);
    let member = OptionFuture::from(member.map(Member::bind)).await.transpose()?;
    let node = OptionFuture::from(node.map(|node| Box::pin(node.bind(&mut registry))))
        .await
        .transpose()?;

    let ((node, node_shown), (member, member_shown)) = (node.unzip(), member.unzip());
    let site = Site::new(node_shown, member_shown, &common);
    let pulses = node.iter().flat_map(node::Bound::pulses);
    let pulses = pulses.chain(member.iter().filter_map(member::Bound::pulse)).collect();
    let registry = Arc::new(registry);
    if let Some(node) = node {
        node.start(registry.clone(), site.routes(), &mut supervisor);
    }
    if let Some(member) = member {
        member.start(registry, site.routes(), &mut supervisor);
    }
    supervisor.spawn("the word to systemd", |shutdown| systemd::attend(pulses, shutdown));
    tokio::spawn(memory::release_regularly());
    info!(version = VERSION, "bothy-agent is running");
    supervisor.run().await
}

//! `bothy upgrade`

mod agent;
mod decide;
mod display;

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use bothy_api::ota::{self, Action, Upgrade};
use clap::{Args, Subcommand};
use tokio::time::{Instant, sleep, timeout};

use self::agent::Agent;
use crate::{
    output::{Format, Output, harmless, note, print},
    progress::duration,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The pod that is upgraded may be the agent's own, and a DaemonSet is without one for a while.
const ABSENCE: Duration = Duration::from_secs(300);

pub const EXIT_CODES: &str = "Exit codes: 0 done, 1 the pull or the release failed, 2 bad usage, \
    3 refused,\n4 the agent or the control plane is out of reach, 5 --timeout passed.";

#[derive(Args)]
pub struct Options {
    /// The agent's admin port
    #[arg(long, global = true, value_name = "IP:PORT", default_value = "127.0.0.1:10267")]
    address: SocketAddr,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Shows the node's upgradable pods, and what is on offer for each
    List(Output),
    /// Fetches the images of a pod's pending release, while the pod runs on
    Pull(Target),
    /// Confirms a pod's pending release. One that fails is rolled back
    Apply {
        #[command(flatten)]
        target: Target,
        /// Try a release that has failed, or was rolled back, once more
        #[arg(long)]
        retry: bool,
    },
    /// Returns a pod to the release that it ran before
    Rollback(Target),
}

#[derive(Args)]
struct Target {
    /// The pod, or its YurtStaticSet or DaemonSet
    #[arg(value_name = "[NAMESPACE/]NAME")]
    name: String,
    /// Return once the agent has accepted the request
    #[arg(long)]
    no_wait: bool,
    /// Stop waiting after this long, such as 90s or 2h. The agent carries on
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "no_wait")]
    timeout: Option<Duration>,
    /// Say what would be asked of the agent, and ask nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Failed = 1,
    Refused = 3,
    Unreachable = 4,
    TimedOut = 5,
}

struct Failure(Exit, String);

impl Options {
    pub fn run(&self) -> ExitCode {
        let failed = |error: std::io::Error| Failure(Exit::Failed, error.to_string());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let text = runtime.map_err(failed).and_then(|runtime| runtime.block_on(self.converse()));
        match text.and_then(|text| print(&text).map_err(failed)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(Failure(exit, why)) => {
                note(&format!("error: {}", harmless(&why)));
                ExitCode::from(exit as u8)
            }
        }
    }

    async fn converse(&self) -> Result<String, Failure> {
        let agent = Agent(self.address);
        let all = agent.upgrades().await?;
        let (action, target) = match &self.command {
            Command::List(Output { format: Format::Table | Format::Wide }) if all.is_empty() => {
                note("No pod on this node is upgraded over the air.");
                return Ok(String::new());
            }
            Command::List(output) => {
                let text = output.render(&serde_json::json!(all), |_| display::table(&all));
                return text.map_err(|error| Failure(Exit::Failed, error.to_string()));
            }
            Command::Pull(target) => (Action::Pull, target),
            Command::Apply { target, retry: false } => (Action::Upgrade, target),
            Command::Apply { target, retry: true } => (Action::Retry, target),
            Command::Rollback(target) => (Action::Rollback, target),
        };
        let before = decide::find(&all, &target.name).map_err(|why| Failure(Exit::Refused, why))?;
        if target.dry_run {
            return Ok(harmless(&display::intention(action, before)) + "\n");
        }
        agent.request(action, before).await?;
        let words = match (target.no_wait, target.timeout) {
            (true, _) => "accepted; `bothy upgrade list` shows the progress".into(),
            (_, None) => follow(&agent, action, before).await?,
            (_, Some(limit)) => {
                timeout(limit, follow(&agent, action, before)).await.map_err(|_| {
                    Failure(Exit::TimedOut, "--timeout has passed; the agent carries on".into())
                })??
            }
        };
        Ok(harmless(&words) + "\n")
    }
}

/// Shows each step of `action`, until it ends.
async fn follow(agent: &Agent, action: Action, before: &Upgrade) -> Result<String, Failure> {
    let (mut shown, mut seen) = (String::new(), Instant::now());
    loop {
        let pick = |all: Vec<Upgrade>| {
            let now = all.into_iter().find(|it| decide::is_same(it, before));
            now.ok_or_else(|| Failure(Exit::Failed, format!("{} has no pod here", before.name)))
        };
        let mut now = agent.upgrades().await.and_then(pick);
        // What seems to be the end may be the state before the request.
        let over = now.as_ref().is_ok_and(|now| decide::outcome(action, before, now).is_some());
        if over && before.kind == ota::DAEMON_SET {
            now = agent.latest(&before.namespace).await.and_then(pick);
        }
        let step = match now {
            Ok(now) => match decide::outcome(action, before, &now) {
                Some(outcome) => return outcome.map_err(|why| Failure(Exit::Failed, why)),
                None => {
                    seen = Instant::now();
                    display::progress(&now)
                }
            },
            // Unlike a DaemonSet's, this entry goes only with its set.
            Err(Failure(Exit::Failed, _)) if before.kind == ota::STATIC_SET => {
                let why =
                    format!("it was called off: the set {} has let go of this node", before.name);
                return Err(Failure(Exit::Failed, why));
            }
            Err(failure) if seen.elapsed() > ABSENCE => return Err(failure),
            Err(Failure(_, why)) => format!("Waiting: {why}"),
        };
        if step != shown {
            note(&harmless(&step));
            shown = step;
        }
        sleep(LOOK_EVERY).await;
    }
}

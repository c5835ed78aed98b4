//! The member role beside karmada-agent.

mod crowd;
mod idle;
pub mod objects;
pub mod site;
mod works;

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::process::Command;

use bothy_tests::{programs, temp_dir};
use futures::FutureExt;

use super::options::{Load, Options};
use super::report::{Figure, Goal, Report, Side};

const BINARY: Figure = Figure::new("Stripped binary", "MB", Goal::Share(1, 4));

#[derive(Clone, Copy)]
pub enum Contender<'a> {
    Bothy,
    Karmada(&'a Path),
}

impl Contender<'_> {
    fn side(self) -> Side {
        match self {
            Self::Bothy => Side::Bothy,
            Self::Karmada(_) => Side::Peer,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Bothy => "bothy-agent",
            Self::Karmada(_) => "karmada-agent",
        }
    }
}

pub async fn run(options: &Options, report: &mut Report) {
    let peer = options.karmada_agent.as_deref().map(Contender::Karmada);
    let sides: Vec<_> = [Contender::Bothy].into_iter().chain(peer).collect();
    let turns = sides.repeat(options.runs as usize);
    for &scale in &options.scales {
        if options.wants(Load::Works) {
            let load = works::Works::prepare(scale).await;
            take_turns(&turns, scale, report, async |who| load.measure(who).await).await;
        }
        if options.wants(Load::Crowd) {
            let load = crowd::Crowd::prepare(scale).await;
            take_turns(&turns, scale, report, async |who| load.measure(who).await).await;
        }
    }
    if options.wants(Load::IdleMember) {
        idle::run(&turns, report).await;
    }
    if options.wants(Load::MemberBinary) {
        for who in sides {
            report.record(BINARY, 1, who.side(), stripped_size(who) as f64 / 1e6);
        }
    }
}

/// A peer that fails at a larger size is left out of it. Any other failure ends the run.
async fn take_turns(
    turns: &[Contender<'_>],
    scale: u32,
    report: &mut Report,
    measure: impl AsyncFn(Contender) -> Vec<(Figure, f64)>,
) {
    let mut peer_failed = false;
    for &who in turns {
        if who.side() == Side::Peer && peer_failed {
            continue;
        }
        match AssertUnwindSafe(measure(who)).catch_unwind().await {
            Ok(readings) => {
                for (figure, value) in readings {
                    report.record(figure, scale, who.side(), value);
                }
            }
            Err(panic) if who.side() == Side::Peer && scale > 1 => {
                let why = panic.downcast_ref::<String>().and_then(|why| why.lines().next());
                let why = why.unwrap_or("see above");
                report.note(format!("karmada-agent failed at x{scale}: {why:.200}"));
                peer_failed = true;
            }
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

fn stripped_size(who: Contender) -> u64 {
    let program = match who {
        Contender::Bothy => programs::agent().to_owned(),
        Contender::Karmada(program) => program.to_owned(),
    };
    let dir = temp_dir();
    let copy = dir.path().join("stripped");
    let status = Command::new("strip").arg("-o").args([&copy, &program]).status();
    assert!(status.expect("running strip").success(), "stripping {}", program.display());
    copy.metadata().unwrap().len()
}

//! The fault campaign. Lanes run side by side, and each takes its share of a seeded plan.

mod checks;
mod churn;
mod clients;
mod controls;
mod damage;
mod disk;
mod faults;
mod history;
mod lane;
mod objects;
mod oracle;
mod plan;
mod record;
pub mod soak;
mod world;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::{Args, value_parser};
use futures::FutureExt;
use futures::future::join_all;

use lane::Lane;
use plan::{Fault, Trial};
use world::World;

#[derive(Args)]
pub struct Options {
    /// How many faults to inflict. The default is one of each kind.
    #[arg(long, default_value_t = plan::KINDS, value_parser = value_parser!(u32).range(1..=100_000))]
    faults: u32,
    /// How many of them are power cuts.
    #[arg(long, default_value_t = 1, conflicts_with = "only")]
    power_cuts: u32,
    /// Inflicts these kinds in turn, in place of the mix.
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    only: Vec<Fault>,
    /// Decides the faults, their details and the churn.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many agents share the faults, side by side.
    #[arg(long, default_value_t = 6, value_parser = value_parser!(u32).range(1..=32))]
    lanes: u32,
    /// Gives the API servers their watch caches. Each compaction then costs a restart.
    #[arg(long)]
    watch_cache: bool,
    /// Where a lane that fails leaves its agent's log and files.
    #[arg(long, value_name = "DIR", default_value = "target/campaign")]
    evidence: PathBuf,
}

pub async fn run(options: &Options) {
    if options.power_cuts > options.faults {
        eprintln!("error: --power-cuts is more than --faults");
        std::process::exit(2);
    }
    let plan = match options.only.as_slice() {
        [] => plan::mixed(options.faults, options.power_cuts, options.seed),
        kinds => plan::only(kinds, options.faults, options.seed),
    };
    let (began, world) = (Instant::now(), World::enter(options.lanes, options.watch_cache).await);
    let start = async |(index, name): (u64, _)| {
        let lane = Lane::start(&world, name, options.seed.rotate_left(8) ^ index).await;
        lane.expect("before any fault")
    };
    let names = world.lanes.iter().map(String::as_str);
    let mut lanes = join_all((0..).zip(names).map(start)).await;
    let shares = lanes.iter_mut().enumerate().map(|(index, lane)| {
        let share = (1..).zip(plan.iter().copied()).skip(index).step_by(options.lanes as usize);
        take_share(lane, share.collect(), options)
    });
    let passed = join_all(shares).await.concat();
    for lane in &mut lanes {
        world.count("writes upstream", lane.churn.writes().await);
    }
    print_table(&passed);
    world.print_tally();
    let summary = format!("{} of {} faults, seed {}", passed.len(), plan.len(), options.seed);
    if passed.len() < plan.len() {
        println!("\nFAILED: the checks held after only {summary}.");
        std::process::exit(1);
    }
    for (fault, effect, enough) in faults::EFFECTS {
        let trials = passed.iter().filter(|(kind, _)| *kind == fault).count();
        if trials >= enough && world.counted(effect) == 0 {
            println!("\nFAILED: {trials} faults of the kind {fault} had no effect.");
            std::process::exit(1);
        }
    }
    println!();
    lanes[0].run_controls().await.expect("the controls");
    println!("\nEvery check held after {summary}, in {} s.", began.elapsed().as_secs());
}

/// Runs trials until one fails. Returns how long each of those that passed took.
async fn take_share(
    lane: &mut Lane<'_>,
    trials: Vec<(u32, Trial)>,
    options: &Options,
) -> Vec<(Fault, Duration)> {
    let mut passed = Vec::new();
    for (number, trial) in trials {
        let began = Instant::now();
        let outcome = unless_it_panics(lane.undergo(trial)).await;
        let (took, notes) = (began.elapsed(), lane.notes.join("; "));
        println!("{number:>5} {:<7} {:>5.1} s  {trial}  {notes}", lane.name, took.as_secs_f64());
        if let Err(error) = outcome {
            lane.churn.pause().await;
            lane.save_evidence(&options.evidence).await;
            let evidence = options.evidence.join(lane.name);
            println!("FAILED after fault {number}: {error:#}\nSee {}", evidence.display());
            break;
        }
        passed.push((trial.fault, took));
    }
    passed
}

/// The harness panics when an agent does not start or answer, which is one lane's failure like any other.
async fn unless_it_panics(trial: impl Future<Output = Result<()>>) -> Result<()> {
    AssertUnwindSafe(Box::pin(trial)).catch_unwind().await.unwrap_or_else(|panic| {
        Err(anyhow!("{}", panic.downcast_ref::<String>().map_or("a panic", String::as_str)))
    })
}

fn print_table(passed: &[(Fault, Duration)]) {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    passed
        .iter()
        .for_each(|(fault, took)| kinds.entry(fault).or_default().push(took.as_secs_f64()));
    println!("\n{:<16} {:>6} {:>9} {:>9}", "Fault", "Passed", "Median", "Longest");
    for (fault, mut times) in kinds {
        times.sort_by(f64::total_cmp);
        let (median, longest) = (times[times.len() / 2], times[times.len() - 1]);
        println!("{fault:<16} {:>6} {median:>7.1} s {longest:>7.1} s", times.len());
    }
}

//! The soak: one agent that is never restarted, under churn and outages. What it uses must level off.

use std::fs;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use fastrand::Rng;
use tokio::time::sleep;

use super::lane::Lane;
use super::objects::Kind;
use super::plan::Fault::{self, *};
use super::plan::Trial;
use super::world::World;

const FAULTS: [Fault; 8] =
    [Flapping, Compaction, SilentCut, Storm, FullDisk, DelayAndLoss, ClockJump, ReadOnlyDisk];
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
const SAMPLES_BETWEEN_FAULTS: usize = 5;
/// Clients come and go under so many selectors. The hub keeps a view for each until its budget is spent.
const SELECTORS: u8 = 16;
/// What a figure may grow by from the middle third to the last, besides its own slack.
const TOLERANCE: f64 = 0.02;

/// Each figure's name and slack, in the order of a sample.
const FIGURES: [(&str, f64); 6] = [
    ("RSS, KiB", 256.0),
    ("Anonymous RSS, KiB", 128.0),
    ("Descriptors", 1.0),
    ("Threads", 1.0),
    ("Tasks", 2.0),
    ("Store, KiB", 512.0),
];

type Sample = [f64; FIGURES.len()];

#[derive(Args)]
pub struct Options {
    /// How long it lasts.
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..=10_080))]
    minutes: u64,
    /// Decides the churn and the outages.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub async fn run(options: &Options) {
    let world = World::enter(1, false).await;
    let mut lane = Lane::start(&world, &world.lanes[0], options.seed).await.expect("at the start");
    let (began, mut random) = (Instant::now(), Rng::with_seed(options.seed));
    let (mut samples, mut faults) = (Vec::new(), FAULTS.into_iter().cycle());
    println!("Second, {}", FIGURES.map(|(name, _)| name.replace(',', " in")).join(", "));
    while began.elapsed().as_secs() < options.minutes * 60 {
        lane.churn.resume();
        for _ in 0..SAMPLES_BETWEEN_FAULTS {
            visit(&lane, &mut random).await;
            sleep(SAMPLE_EVERY).await;
            let sample = sample(&lane).await;
            println!("{}, {}", began.elapsed().as_secs(), sample.map(|x| x.to_string()).join(", "));
            samples.push(sample);
        }
        let trial = Trial { fault: faults.next().unwrap(), beside: None, seed: random.u64(..) };
        if let Err(error) = lane.undergo(trial).await {
            panic!("after {trial}: {error:#}");
        }
        world.count("faults", 1);
    }
    world.count("writes upstream", lane.churn.writes().await);
    world.print_tally();

    println!(
        "\n{:<20} {:>8} {:>8} {:>8} {:>8}",
        "Median by third", "First", "Middle", "Last", "Most"
    );
    let mut all_level = true;
    for (index, (name, slack)) in FIGURES.into_iter().enumerate() {
        let series: Vec<_> = samples.iter().map(|sample| sample[index]).collect();
        let ([first, middle, last], level) = (thirds(&series), is_level(&series, slack));
        let most = series.into_iter().fold(0.0, f64::max);
        let verdict = if level { "level" } else { "GROWING" };
        println!("{name:<20} {first:>8} {middle:>8} {last:>8} {most:>8}  {verdict}");
        all_level &= level;
    }
    if !all_level {
        std::process::exit(1);
    }
    println!("\nAll is level after {} s and {} samples.", began.elapsed().as_secs(), samples.len());
}

/// Opens a few watches, and abandons them.
async fn visit(lane: &Lane<'_>, random: &mut Rng) {
    for _ in 0..4 {
        let selector = format!("labelSelector=group%21%3Dg{}", random.u8(..SELECTORS));
        let path = format!("{}?{selector}&watch=true", Kind::ConfigMap.path(lane.name));
        lane.agent.api().request("GET", &path).stream().await;
    }
}

async fn sample(lane: &Lane<'_>) -> Sample {
    let status = fs::read_to_string(format!("/proc/{}/status", lane.agent.pid())).unwrap();
    let field = |name: &str| {
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    };
    [
        field("VmRSS:"),
        field("RssAnon:"),
        lane.agent.descriptors() as f64,
        field("Threads:"),
        lane.agent.metric("bothy_tasks").await.expect("the metric bothy_tasks"),
        (lane.disk.used() >> 10) as f64,
    ]
}

/// The median of each third.
fn thirds(series: &[f64]) -> [f64; 3] {
    [0, 1, 2].map(|third| {
        let mut part = series[series.len() * third / 3..series.len() * (third + 1) / 3].to_vec();
        part.sort_by(f64::total_cmp);
        part[part.len() / 2]
    })
}

/// The first third is for warming up.
fn is_level(series: &[f64], slack: f64) -> bool {
    let [_, middle, last] = thirds(series);
    last <= middle * (1.0 + TOLERANCE) + slack
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slow_leak_is_not_level_but_a_warm_up_and_a_sawtooth_are() {
        let level = |shape: fn(f64) -> f64| {
            super::is_level(&Vec::from_iter((0..300).map(f64::from).map(shape)), 1.0)
        };
        assert!(level(|time| 20.0 + time.min(90.0)));
        assert!(level(|time| 20.0 + time % 10.0));
        assert!(!level(|time| 20.0 + (time / 40.0).floor()));
    }
}

//! Whatever happens, a client that lists and watches ends up with upstream's state.
//!
//! `BOTHY_SEED=N` runs that one history.

use std::collections::BTreeSet;
use std::time::Duration;

use bothy_tests::{Cluster, JSON};
use fastrand::Rng;

use super::support::*;

#[derive(Debug)]
enum Step {
    Put {
        name: String,
        group: &'static str,
    },
    Delete(String),
    Refuse,
    Cut,
    Heal,
    /// The connections that were cut stay silent.
    Forget,
    Compact,
    Kill,
    Terminate,
    /// A list that goes upstream, and may replace a view.
    List,
    NewClient,
    Pause(Duration),
    Converge,
}

fn step(random: &mut Rng) -> Step {
    let name = format!("object-{}", random.u8(..8));
    match random.u8(..40) {
        0..14 => Step::Put { name, group: if random.u8(..3) == 0 { "out" } else { "in" } },
        14..19 => Step::Delete(name),
        19..21 => Step::Refuse,
        21 => Step::Cut,
        22..25 => Step::Heal,
        25 => Step::Forget,
        26..29 => Step::Compact,
        29 => Step::Kill,
        30 => Step::Terminate,
        31..33 => Step::List,
        33 => Step::NewClient,
        34..38 => Step::Pause(Duration::from_millis(random.u64(..400))),
        _ => Step::Converge,
    }
}

async fn run(cluster: &Cluster, seed: u64) {
    let mut random = Rng::with_seed(seed);
    // An outage that a busy machine adds is one more event in the history.
    let hasty = |agent| {
        Site::impatient(agent)
            .flag("heartbeat-timeout-seconds", "1")
            .flag("heartbeat-failed-retry", "3")
    };
    let site = Site::on(cluster, hasty).await;
    let widgets = Collection::widgets(cluster, &site.namespace).await;
    let selected = site.maps.query("labelSelector=group%3Din");
    let queries = [
        (&site.maps.path, JSON),
        (&site.maps.path, PREFER_PROTOBUF),
        (&selected, PREFER_PROTOBUF),
        (&widgets.path, PREFER_PROTOBUF),
    ];
    let client = |(path, accept): (&String, _), random: &mut Rng| {
        let style = random.choice([Style::Plain, Style::Paged, Style::Streaming]).unwrap();
        Reflector::start(&site.hub, path, accept, style)
    };
    // Objects that never change make the difference small enough to be fetched by name.
    site.maps.fill("in", random.usize(..3) * 15, 10).await;
    let mut clients: Vec<_> = queries.iter().map(|&query| client(query, &mut random)).collect();
    let mut present = BTreeSet::new();

    let steps: Vec<_> = (0..60).map(|_| step(&mut random)).chain([Step::Converge]).collect();
    for (number, step) in steps.into_iter().enumerate() {
        println!("seed {seed}, step {number}: {step:?}");
        let query = queries[random.usize(..queries.len())];
        match step {
            Step::Put { name, group } => {
                for collection in [&site.maps, &widgets] {
                    collection.put_in(group, &name, &number.to_string()).await;
                }
                present.insert(name);
            }
            Step::Delete(name) if present.remove(&name) => {
                site.maps.delete(&name).await;
                widgets.delete(&name).await;
            }
            Step::Delete(_) => {}
            Step::Refuse => site.link.refuse(),
            Step::Cut => site.link.cut(),
            Step::Heal => site.link.heal(),
            Step::Forget => site.link.heal_for_new_connections(),
            Step::Compact => cluster.compact().await,
            Step::Kill => site.agent.restart().await,
            Step::Terminate => {
                site.stop().await;
                site.agent.restart().await;
            }
            Step::List => {
                let request = site.hub.request("GET", query.0).header("accept", query.1);
                tokio::spawn(request.try_send());
            }
            Step::NewClient => clients.push(client(query, &mut random)),
            Step::Pause(time) => tokio::time::sleep(time).await,
            Step::Converge => {
                site.link.heal();
                for client in &clients {
                    client.converges(&site.upstream).await;
                }
            }
        }
    }

    for (path, accept) in queries {
        site.view_catches_up(path, accept).await;
    }
    site.reboot_offline().await;
    for query in queries {
        client(query, &mut random).converges(&site.upstream).await;
    }
}

#[tokio::test]
async fn clients_end_with_upstreams_state_after_any_changes_cuts_compactions_and_restarts() {
    let cluster = Cluster::builder().without_watch_cache().start().await;
    let seeds = match std::env::var("BOTHY_SEED").map(|seed| seed.parse().unwrap()) {
        Ok(seed) => seed..=seed,
        Err(_) => 1..=if bothy_tests::long() { 60 } else { 4 },
    };
    for seed in seeds {
        run(&cluster, seed).await;
    }
}

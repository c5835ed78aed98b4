//! What a hub spends on changes upstream.

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::{Api, HubProcess};
use futures::StreamExt;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::clients::Clients;
use super::figure;
use super::run::Run;
use crate::bench::report::Figure;
use crate::bench::services::{SERVICES, SLICES, name, service};

const CPU: Figure = figure("CPU per watch event, filtered, three clients", "us", Some(5)).of_one();
const WRITTEN: Figure = figure("  written to disk per event", "KiB", Some(5)).of_one();
const SERVICE_CPU: Figure =
    figure("CPU per filtered Service that comes or goes", "us", None).of_one();

const EVENTS: usize = 1000;
const APART: Duration = Duration::from_millis(10);
const NEW_SERVICES: usize = 25;

/// Each event is of another slice, so that no two can be stored as one.
pub async fn move_endpoints(run: &mut Run<'_>, hub: &HubProcess, clients: &Clients) -> Result<()> {
    let mut filtered: Vec<_> = (2..=run.count).step_by(2).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut filtered);
    let (api, address) = (run.upstream.keep_alive(), format!("10.250.100.{}", 1 + run.number));
    let (seen, written, cpu) = (clients.events(), run.joined.disk.written(), hub.cpu());
    let start = Instant::now();
    let write = async |(turn, number): (u32, usize)| {
        sleep_until(start + APART * turn).await;
        move_endpoint(&api, number, &address).await;
    };
    futures::stream::iter((0..).zip(filtered).take(EVENTS)).for_each_concurrent(8, write).await;
    run.until(async || have_had(clients, &seen, [0, EVENTS])).await?;
    run.quiet(hub).await?;
    run.record(CPU, micros(hub.cpu() - cpu) / EVENTS as f64);
    run.record(WRITTEN, (run.joined.disk.written() - written) as f64 / 1024.0 / EVENTS as f64);
    Ok(())
}

/// These change what the filters go by.
pub async fn add_and_remove_services(
    run: &mut Run<'_>,
    hub: &HubProcess,
    clients: &Clients,
) -> Result<()> {
    let (api, seen, cpu) = (run.upstream.keep_alive(), clients.events(), hub.cpu());
    for event in 0..2 * NEW_SERVICES {
        let name = format!("new-{}-{}", run.number, event % NEW_SERVICES);
        match event < NEW_SERVICES {
            true => api.create(SERVICES, service(&name, true)).await,
            false => api.delete(&format!("{SERVICES}/{name}")).await,
        };
        run.until(async || have_had(clients, &seen, [event + 1, 0])).await?;
    }
    run.quiet(hub).await?;
    run.record(SERVICE_CPU, micros(hub.cpu() - cpu) / (2 * NEW_SERVICES) as f64);
    Ok(())
}

/// Gives a slice's endpoint in the pool another address.
pub async fn move_endpoint(api: &Api, number: usize, address: &str) {
    let patch = json!([{"op": "replace", "path": "/endpoints/0/addresses/0", "value": address}]);
    let request = api.request("PATCH", &format!("{SLICES}/{}", name(number))).json(&patch);
    request.header("content-type", "application/json-patch+json").send().await.success().unwrap();
}

/// Whether each client has had exactly so many `more` events of Services and of slices.
fn have_had(clients: &Clients, before: &[usize], more: [usize; 2]) -> Result<()> {
    let had: Vec<_> = clients.events().iter().zip(before).map(|(now, then)| now - then).collect();
    ensure!(had.chunks(2).all(|pair| pair == more), "the clients had {had:?} events of {more:?}");
    Ok(())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

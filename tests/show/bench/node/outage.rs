//! A hub with its link down, and what the return costs.

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::HubProcess;
use futures::StreamExt;
use serde_json::json;
use tokio::time::Instant;

use super::bare::Bare;
use super::churn::move_endpoint;
use super::clients::{Clients, informers};
use super::figure;
use super::run::Run;
use super::truth::{Truth, check, endpoints};
use crate::bench::report::{Figure, mebibytes};
use crate::bench::services::{
    self, IN_POOL, Informer, SERVICES, TOPOLOGY_KEYS, name, split, split_body,
};

const LIST_SLICES: Figure = figure("Offline list of 5,000 EndpointSlices", "ms", Some(10));
const LIST_SERVICES: Figure = figure("Offline list of 5,000 Services", "ms", Some(10));
const RECOVERY: Figure =
    figure("Link bytes to recover after compaction, 1% changed", "kB", Some(5));
const RECOVERY_PEAK: Figure = figure("  peak RSS by then", "MiB", None);
const FIRST_ANSWER: Figure =
    figure("Start to first answer, upstream refusing connections", "ms", Some(10));
const ALL_LISTS: Figure = figure("  to the end of the three clients' lists", "ms", Some(10));
const START_PEAK: Figure = figure("  peak RSS by that time", "MiB", None);

const LISTS: usize = 9;
/// Its topology changes in each outage, which shows when a hub's filters have caught up.
const TELLTALE: usize = 1;

/// kube-proxy's two lists, from a hub that was running when the link went. The median of a few counts.
/// YurtHub refuses some while it refills its memory from the disk, and those are not held against it.
pub async fn list_offline(run: &mut Run<'_>, truth: &Truth) -> Result<()> {
    let [services, slices] = [Informer::services("kube-proxy"), Informer::slices("kube-proxy")];
    let mut hub = Bare::connect()?;
    for (figure, informer) in [(LIST_SLICES, slices), (LIST_SERVICES, services)] {
        let mut times = Vec::new();
        for _ in 0..LISTS {
            let list = run.until(async || {
                let start = Instant::now();
                let list = hub.get(informer.client, &informer.first_list())?;
                times.push(start.elapsed());
                Ok(split_body(list).0)
            });
            check(&informer, &list.await?, truth.of(&informer))?;
        }
        times.sort();
        run.record(figure, millis(times[LISTS / 2]));
    }
    Ok(())
}

/// Changes one in a hundred of both kinds, compacts, and heals the link. Returns upstream's new state.
pub async fn recover(run: &mut Run<'_>, hub: &HubProcess, clients: &Clients) -> Result<Truth> {
    let (api, turn) = (run.upstream.keep_alive(), run.number);
    let telltale = format!("{SERVICES}/{}", name(TELLTALE));
    let was_in_pool = api.get(&telltale).await["metadata"]["annotations"][TOPOLOGY_KEYS] == IN_POOL;
    let change = async |number: usize| {
        let annotations = match number {
            TELLTALE => json!({TOPOLOGY_KEYS: (!was_in_pool).then_some(IN_POOL)}),
            _ => json!({"turn": turn.to_string()}),
        };
        let patch = json!({"metadata": {"annotations": annotations}});
        api.patch(&format!("{SERVICES}/{}", name(number)), patch).await;
        move_endpoint(&api, number + 1, &format!("10.251.100.{}", 1 + turn)).await;
    };
    futures::stream::iter((TELLTALE..=run.count).step_by(100)).for_each_concurrent(8, change).await;
    run.cluster.compact().await;
    services::warm(run.cluster).await;

    let before = run.link.traffic();
    run.link.heal();
    let mut probe = Informer::slices("coredns");
    probe.query += &format!("labelSelector=app%3D{}", name(TELLTALE));
    run.until(async || {
        let shown = split(probe.list(&hub.api()).await?.success()?).0.first().map(endpoints);
        ensure!(shown == Some(if was_in_pool { 3 } else { 1 }), "the filters go by old Services");
        Ok(())
    })
    .await?;
    // YurtHub shows a watcher the new topology only with the slice's next change.
    move_endpoint(&run.upstream, TELLTALE, &format!("10.252.100.{}", 1 + turn)).await;
    let truth = Truth::read(&run.upstream).await;
    run.until(async || clients.hold(&truth)).await?;
    run.quiet(hub).await?;
    let after = run.link.traffic();
    run.record(RECOVERY, (after.up + after.down - before.up - before.down) as f64 / 1000.0);
    run.record(RECOVERY_PEAK, mebibytes(hub.peak_rss()));
    Ok(truth)
}

/// From the start of the process to the end of kubelet's list of its Node, and then of all six large lists.
pub async fn start_offline(run: &mut Run<'_>, truth: &Truth) -> Result<()> {
    let own_node = Informer::own_node();
    let node = own_node.truth(&run.upstream).await;
    let start = Instant::now();
    let hub = run.joined.spawn(run.network);
    let list = async |informer: &Informer| {
        run.until(async || informer.list(&hub.api()).await?.success()).await
    };
    let first = list(&own_node).await?;
    let first_time = start.elapsed();
    let informers = informers();
    let lists = futures::future::try_join_all(informers.iter().map(list)).await?;
    let all_time = start.elapsed();

    check(&own_node, &split(first).0, &node)?;
    run.record(FIRST_ANSWER, millis(first_time));
    for (informer, reply) in informers.iter().zip(lists) {
        check(informer, &split(reply).0, truth.of(informer))?;
    }
    run.record(ALL_LISTS, millis(all_time));
    run.record(START_PEAK, mebibytes(hub.peak_rss()));
    Ok(())
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

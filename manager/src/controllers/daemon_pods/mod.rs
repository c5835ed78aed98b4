//! Upgrades the pods of `OnDelete` DaemonSets that name one of OpenYurt's strategies.
//!
//! `set`, `placement`, `spot` and `heartbeats` read the cluster. `rolling`, `ota` and `gate` decide.
//! `updater` gathers what they need, and `writer` carries out their steps. Kubernetes' own
//! controller makes every pod but that of a rollback, which is in `restore`.

mod gate;
mod heartbeats;
mod memory;
pub mod notes;
mod ota;
mod placement;
mod restore;
pub mod revisions;
mod rolling;
pub mod set;
mod spot;
#[cfg(test)]
mod tests;
mod updater;
mod writer;

use bothy_flags::{Error, Kind::Int, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use super::{Controller, Entry, image_preheat};
use crate::{
    cache::{Node, Pod, while_complete},
    context::Context,
    flags::{self, Given},
};
use set::DaemonSet;
use updater::Updater;

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "daemonpodupdater",
    aliases: &["daemon-pod-updater-controller"],
    flags: &[
        flag("concurrent-daemonpod-updater-workers", Int, "COUNT", "3", "How many DaemonSets are worked on at a time."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(DaemonPods {
        workers: given.number("concurrent-daemonpod-updater-workers", 1..=100)?,
        can_pull: flags::runs(given, image_preheat::ENTRY.name)?,
        steps: Family::default(),
    }))
}

#[derive(Debug)]
struct DaemonPods {
    workers: u16,
    can_pull: bool,
    steps: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Controller for DaemonPods {
    fn register(&self, registry: &mut Registry) {
        for step in ["deleted", "restored", "failed"] {
            self.steps.get_or_create(&[("step", step)]).inc_by(0);
        }
        let help = "DaemonSets' pods that were deleted or restored, and OTA upgrades that failed";
        registry.register("bothy_daemon_upgrade_steps", help, self.steps.clone());
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let sets = context.cache::<DaemonSet>();
            let (nodes, pods) = (context.cache::<Node>(), context.cache::<Pod>());
            let act = async || Updater::new(self, &context, &sets, &nodes, &pods).run().await;
            while_complete(&[&sets, &nodes, &pods], act).await;
        })
    }
}

//! Renews the Leases of nodes for which a neighbour vouches.

use bothy_flags::Error;
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{context::Context, flags::Given};

pub const ENTRY: Entry =
    Entry { name: "delegatelease", aliases: &["delegate-lease-controller"], flags: &[], configure };

fn configure(_: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings))
}

#[derive(Debug)]
struct Settings;

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, _: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

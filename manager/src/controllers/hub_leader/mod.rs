//! Chooses the hubs that lead, and tells each pool of its members.

use bothy_flags::Error;
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{context::Context, flags::Given};

pub const ELECTION: Entry =
    Entry { name: "hubleader", aliases: &["hubleader-controller"], flags: &[], configure };
pub const CONFIG: Entry = Entry {
    name: "hubleaderconfig",
    aliases: &["hubleaderconfig-controller"],
    flags: &[],
    configure,
};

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

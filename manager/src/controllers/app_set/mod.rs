//! Keeps a workload in each pool.

use bothy_flags::Error;
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{context::Context, flags::Given};

pub const SET: Entry =
    Entry { name: "yurtappset", aliases: &["yurt-app-set-controller"], flags: &[], configure };
pub const DAEMON: Entry = Entry { name: "yurtappdaemon", aliases: &[], flags: &[], configure };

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

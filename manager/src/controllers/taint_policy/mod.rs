//! Taints Clusters by their conditions.

use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::context::Context;

pub const ENTRY: Entry = Entry {
    name: "clustertaintpolicy",
    aliases: &[],
    flags: &[],
    configure: |_| Ok(Box::new(Settings)),
};

#[derive(Debug)]
struct Settings;

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, _: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

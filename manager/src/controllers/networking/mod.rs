//! Services and Ingresses across clusters.

use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::context::Context;

pub const SERVICE_IMPORT: Entry = Entry {
    name: "serviceImport",
    aliases: &[],
    flags: &[],
    configure: |_| Ok(Box::new(Settings)),
};

pub const ENDPOINT_SLICE: Entry = Entry {
    name: "endpointSlice",
    aliases: &[],
    flags: &[],
    configure: |_| Ok(Box::new(Settings)),
};

pub const INGRESS: Entry = Entry {
    name: "multiClusterIngress",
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

//! Services and Ingresses across clusters. `docs/networking.md` describes the behaviour.
//!
//! All that concerns one Service is done in one pass, under that Service's key, and all that concerns
//! one MultiClusterIngress in another.

mod derived;
mod ingress;
mod keeper;
mod pass;
mod records;
mod slices;
#[cfg(test)]
mod tests;
mod traffic;

use bothy_flags::Error;
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{
    cache::unless_karmada,
    context::Context,
    flags::{Given, runs},
};

pub const SERVICE_IMPORT: Entry = Entry {
    name: "serviceImport",
    aliases: &[],
    flags: &[],
    configure: |given| configure(given, 0),
};

pub const ENDPOINT_SLICE: Entry = Entry {
    name: "endpointSlice",
    aliases: &[],
    flags: &[],
    configure: |given| configure(given, 1),
};

pub const INGRESS: Entry = Entry {
    name: "multiClusterIngress",
    aliases: &[],
    flags: &[],
    configure: |given| configure(given, 2),
};

/// The three share the derived Services. So they are one, which the first that is on runs.
fn configure(given: &Given, place: usize) -> Result<Box<dyn Controller>, Error> {
    let [imports, slices, ingresses] =
        ["serviceImport", "endpointSlice", "multiClusterIngress"].map(|name| runs(given, name));
    let all @ [imports, slices, ingresses] = [imports?, slices?, ingresses?];
    let is_first = all.iter().position(|is_on| *is_on) == Some(place);
    Ok(Box::new(Settings { is_first, imports, slices, ingresses }))
}

#[derive(Debug)]
struct Settings {
    is_first: bool,
    imports: bool,
    slices: bool,
    ingresses: bool,
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            if self.is_first {
                unless_karmada(&context, async || keeper::run(&context, self).await).await;
            }
        })
    }
}

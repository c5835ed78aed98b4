//! FederatedResourceQuotas.

use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::context::Context;

pub const SYNC: Entry = Entry {
    name: "federatedResourceQuotaSync",
    aliases: &[],
    flags: &[],
    configure: |_| Ok(Box::new(Settings)),
};

pub const STATUS: Entry = Entry {
    name: "federatedResourceQuotaStatus",
    aliases: &[],
    flags: &[],
    configure: |_| Ok(Box::new(Settings)),
};

pub const ENFORCEMENT: Entry = Entry {
    name: "federatedResourceQuotaEnforcement",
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

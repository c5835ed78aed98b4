//! Taints Clusters by their conditions.

mod keeper;
mod policy;

use std::time::Duration;

use bothy_flags::{Error, Kind, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{
    cache::unless_karmada,
    context::Context,
    flags::{self, Given},
};

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "clustertaintpolicy",
    aliases: &[],
    flags: &[
        flag("allow-no-execute-taint-policy", Kind::Bool, "", "false", "Let ClusterTaintPolicies add NoExecute taints."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings {
        allows_no_execute: given.is_true("allow-no-execute-taint-policy"),
        resync: flags::resync_period(given)?,
    }))
}

#[derive(Debug)]
struct Settings {
    allows_no_execute: bool,
    resync: Option<Duration>,
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            unless_karmada(&context, async || keeper::run(&context, self).await).await;
        })
    }
}

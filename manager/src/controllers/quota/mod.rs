//! FederatedResourceQuotas: their Works, and what the members report of those. `docs/quotas.md`
//! describes the behaviour. They are enforced where bindings are written, in `propagation::quotas`.

mod assignments;
mod records;
mod status;

use std::time::Duration;

use bothy_flags::{
    Error, Kind,
    common::{SECOND, duration},
    flag,
};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use tracing::warn;

use super::{Controller, Entry, propagation::BINDING};
use crate::{
    cache::{Cache, unless_karmada, while_complete},
    context::Context,
    flags::{self, Given},
    queue::Queue,
    reconcile,
};
use records::Work;
pub use records::{Quota, collection};
pub use status::write_status;

const PERIOD: &str = "federated-resource-quota-sync-period";
/// How many quotas each controller works on at a time.
pub const WORKERS: u16 = 4;
/// Changes that come together share a look.
pub const GATHER: Duration = Duration::from_millis(100);

pub const SYNC: Entry = Entry {
    name: "federatedResourceQuotaSync",
    aliases: &[],
    flags: &[],
    configure: |given| configure(given, Part::Assignments),
};

pub const STATUS: Entry = Entry {
    name: "federatedResourceQuotaStatus",
    aliases: &[],
    flags: &[],
    configure: |given| configure(given, Part::Status),
};

#[rustfmt::skip]
pub const ENFORCEMENT: Entry = Entry {
    name: "federatedResourceQuotaEnforcement",
    aliases: &[],
    flags: &[
        flag(PERIOD, Kind::Duration, "DURATION", "5m", "How often the usage of every quota is counted afresh, besides on each change."),
    ],
    configure: |given| configure(given, Part::Enforcement { has_period: given.entry(PERIOD).is_some() }),
};

/// How often usage is counted afresh. None if quotas are not enforced.
pub fn enforcement(given: &Given) -> Result<Option<Duration>, Error> {
    let period = duration(given, PERIOD, SECOND)?;
    let is_on = flags::gates(given)?.quota_enforcement
        && flags::runs(given, ENFORCEMENT.name)?
        && flags::runs(given, BINDING.name)?;
    Ok(is_on.then_some(period))
}

fn configure(given: &Given, part: Part) -> Result<Box<dyn Controller>, Error> {
    let is_enforced = enforcement(given)?.is_some();
    Ok(Box::new(Settings { part, is_enforced, resync: flags::resync_period(given)? }))
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Assignments,
    Status,
    Enforcement { has_period: bool },
}

#[derive(Debug)]
struct Settings {
    part: Part,
    is_enforced: bool,
    resync: Option<Duration>,
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            match self.part {
                Part::Assignments => self.keep(&context, assignments::run).await,
                Part::Status => self.keep(&context, status::run).await,
                Part::Enforcement { has_period: true } if !self.is_enforced => {
                    warn!("--{PERIOD} has no effect: binding or FederatedQuotaEnforcement is off");
                }
                Part::Enforcement { .. } => {}
            }
        })
    }
}

impl Settings {
    /// Runs `act` while all quotas and their Works are known.
    async fn keep(&self, context: &Context, act: impl AsyncFn(&Keeper)) {
        let with_quotas = async |quotas: &Cache<Quota>| {
            let works = context.cache::<Work>();
            works.settled().await;
            if !works.is_complete() {
                warn!(controller = context.name, "Works are not served; it starts when they are");
            }
            let act = async || {
                let queue = Queue::default();
                let keeper = Keeper { context, settings: self, quotas, works: &works, queue };
                act(&keeper).await;
            };
            while_complete(&[&works], act).await;
        };
        let act = async || {
            let quotas = context.cache::<Quota>();
            while_complete(&[&quotas], async || with_quotas(&quotas).await).await;
        };
        unless_karmada(context, act).await;
    }
}

/// What one of the two controllers works with.
struct Keeper<'a> {
    context: &'a Context,
    settings: &'a Settings,
    quotas: &'a Cache<Quota>,
    works: &'a Cache<Work>,
    /// The keys of quotas.
    queue: Queue,
}

impl Keeper<'_> {
    /// Queues each quota that changes, or whose Works do, until dropped.
    async fn follow(&self) {
        let quota_changed = |old: Option<&Quota>, new: Option<&Quota>| {
            let is_booking = old
                .zip(new)
                .is_some_and(|(old, new)| old.asks_the_same(new) && old.status == new.status);
            new.or(old).filter(|_| !is_booking).inspect(|it| self.queue.push(&it.named.key()));
        };
        let work_changed = |old: Option<&Work>, new: Option<&Work>| {
            let keys = old.into_iter().chain(new).filter_map(|it| it.quota.as_deref());
            keys.for_each(|key| self.queue.push_after(key, GATHER));
        };
        let again = || self.quotas.all().iter().for_each(|it| self.queue.push(&it.named.key()));
        tokio::join!(
            self.quotas.follow(quota_changed),
            self.works.follow(work_changed),
            reconcile::every(self.settings.resync, again),
        );
    }
}

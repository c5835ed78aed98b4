//! Holds bindings to the `overall` of their namespace's FederatedResourceQuotas.
//! [`bothy_policy::quota::Ledger`] tells why writes that race cannot pass it.

mod books;
mod upkeep;

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context as _, Result};
use bothy_api::{binding::SCHEDULED, quota::EXCEEDED};
use bothy_daemon::lock;
use bothy_flags::Error;
use bothy_policy::quota::{Accounts, Change, Reservation, usage};
use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;

use super::{Fleet, agenda::Depth, records::Binding};
use crate::{
    cache::Cache,
    context::Context,
    controllers::quota::{self, GATHER, Quota},
    flags::Given,
};
use books::Trust;

/// How often a reservation is tried while others write the quota. Then the pass backs off.
const ATTEMPTS: usize = 8;
/// How many shortfalls a refusal names.
const MOST_NAMED: usize = 8;

/// How often usage is counted afresh. None if quotas are not enforced.
#[derive(Debug)]
pub struct Enforcement(Option<Duration>);

impl Enforcement {
    pub fn new(given: &Given) -> Result<Self, Error> {
        quota::enforcement(given).map(Self)
    }
}

/// Lasts as long as the [`Fleet`].
pub struct Quotas(Option<Enforcer>);

impl Quotas {
    pub async fn new(context: &Context, enforcement: &Enforcement) -> Self {
        Self(enforcement.0.map(|period| Enforcer {
            period,
            cache: context.cache(),
            turns: Mutex::default(),
            refused: Mutex::default(),
            changes: AtomicU64::default(),
            is_forbidden: AtomicBool::default(),
        }))
    }
}

struct Enforcer {
    period: Duration,
    cache: Cache<Quota>,
    /// By namespace. Workers take turns, which spares them conflicts.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Trust>>>>,
    /// The keys of the bindings that wait for room, by namespace.
    refused: Mutex<HashMap<String, HashSet<String>>>,
    /// Counts what may have made room.
    changes: AtomicU64,
    /// Whether the log says that quotas may not be listed.
    is_forbidden: AtomicBool,
}

pub enum Charge {
    /// The binding may be written.
    Granted,
    /// The message for `QuotaExceeded`.
    Refused(String),
    /// Something is yet to be listed, or has just changed. The pass is to be tried again.
    NotYet,
}

/// A write of a binding that needs room.
struct Wish<'a> {
    namespace: &'a str,
    name: &'a str,
    /// Its precondition.
    version: Option<&'a str>,
    change: Change,
}

impl Fleet<'_> {
    /// Whether `new` may replace `old`, in a write that has the version of `old` as its precondition.
    pub async fn charge(&self, old: Option<&Binding>, new: &Binding) -> Result<Charge> {
        let namespace = new.named.namespace.as_str();
        let Some(enforcer) = self.quotas.0.as_ref().filter(|_| !namespace.is_empty()) else {
            return Ok(Charge::Granted);
        };
        let before = old.map(|old| usage(&old.spec)).unwrap_or_default();
        let change = Change { old: before, new: usage(&new.spec) };
        let cache = &enforcer.cache;
        let lacks_crd = || !cache.is_complete() && cache.settled().now_or_never().is_some();
        if !change.grows() || lacks_crd() {
            return Ok(Charge::Granted);
        }
        let version = old.map(|old| old.version.as_str());
        let wish = Wish { namespace, name: &new.named.name, version, change };
        let changes = enforcer.changes.load(Relaxed);
        // One that waits is passed often, and whatever the caches lack brings it back.
        let known = old
            .filter(|old| is_refused(old))
            .and_then(|_| wish.refusal(&cache.group(namespace), &self.cached_accounts(namespace)));
        let charge = match known {
            Some(message) => Charge::Refused(message),
            None => self.reserve(enforcer, &wish).await.context("cannot reserve quota")?,
        };
        if let Charge::Refused(_) = charge {
            let key = new.named.key();
            if enforcer.changes.load(Relaxed) != changes {
                self.agenda.push_after(&key, Depth::Binding, GATHER);
            }
            lock(&enforcer.refused).entry(namespace.into()).or_default().insert(key);
        }
        Ok(charge)
    }

    async fn reserve(&self, enforcer: &Enforcer, wish: &Wish<'_>) -> Result<Charge> {
        let namespace = wish.namespace;
        let applies = |quota: &Arc<Quota>| wish.change.concerns(&quota.spec.overall);
        // A quota that was applied together with the workload may not be in the cache yet.
        if !enforcer.cache.group(namespace).iter().any(applies)
            && !self.live_quotas(enforcer, namespace).await?.iter().any(applies)
        {
            return Ok(Charge::Granted);
        }
        let turn = enforcer.turn(namespace);
        let mut trust = turn.lock().await;
        'attempts: for _ in 0..ATTEMPTS {
            let (quotas, accounts) = self.open_books(enforcer, namespace, &mut trust).await?;
            let reservation = Reservation {
                binding: wish.name.into(),
                version: wish.version.map(String::from),
                usage: wish.change.new.clone(),
                since: Timestamp::now().as_second(),
            };
            if !reservation.stands(&accounts) {
                break;
            }
            if let Some(message) = wish.refusal(&quotas, &accounts) {
                return Ok(Charge::Refused(message));
            }
            for quota in quotas.iter().filter(|it| applies(it)) {
                let mut ledger = quota.ledger.clone();
                ledger.settle(&accounts);
                ledger.reserve(reservation.clone());
                if self.write_ledger(quota, ledger, &mut trust).await?.is_none() {
                    continue 'attempts;
                }
            }
            return Ok(Charge::Granted);
        }
        Ok(Charge::NotYet)
    }
}

impl Wish<'_> {
    fn refusal(&self, quotas: &[Arc<Quota>], accounts: &Accounts) -> Option<String> {
        let each = quotas.iter().flat_map(|quota| {
            let others = quota.ledger.others(accounts, self.name);
            let all = self.change.shortfalls(&quota.spec.overall, &others).into_iter();
            all.map(|it| format!("FederatedResourceQuota {}: {it}", quota.named.name))
        });
        Some(Vec::from_iter(each.take(MOST_NAMED)).join("; ")).filter(|text| !text.is_empty())
    }
}

fn is_refused(binding: &Binding) -> bool {
    binding.status.conditions.iter().any(|it| it.type_ == SCHEDULED && it.reason == EXCEEDED)
}

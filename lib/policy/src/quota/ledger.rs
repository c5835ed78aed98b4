//! Room that is promised to writes of bindings which are under way.
//!
//! A binding and a quota cannot be written together. So a write that needs room is first entered on
//! the quota, under the quota's resourceVersion, which puts all such writes in one order. The entry
//! names the version of the binding that the write is conditional on. Once the binding has another,
//! the write has happened or never will, and the binding speaks for itself.
//!
//! That holds only if the [`Accounts`] are at least as new as the ledger.

use std::collections::BTreeMap;

use bothy_api::quota::Resources;
use serde::{Deserialize, Serialize};

use super::sum;

/// On a quota: its [`Ledger`], in JSON.
pub const LEDGER: &str = "bothy.dev/reservations";

/// A binding, as a quota sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Its resourceVersion.
    pub version: String,
    /// Its [`usage`](super::usage).
    pub usage: Resources,
}

/// The bindings of a namespace, by name.
pub type Accounts = BTreeMap<String, Account>;

/// The room for one write.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Reservation {
    /// The binding's name.
    pub binding: String,
    /// The write's precondition. None if it creates the binding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// All that the binding is to use.
    pub usage: Resources,
    /// When it was made, in seconds since 1970.
    pub since: i64,
}

impl Reservation {
    /// Whether its write may still happen.
    pub fn stands(&self, accounts: &Accounts) -> bool {
        accounts.get(&self.binding).map(|it| &it.version) == self.version.as_ref()
    }

    /// Whether `accounts` may be from before the version that it names.
    pub fn may_be_ahead_of(&self, accounts: &Accounts) -> bool {
        let number = |version: &String| version.parse::<u64>().ok();
        let seen = accounts.get(&self.binding).and_then(|it| number(&it.version));
        self.version.as_ref().is_some_and(|own| seen.zip(number(own)).is_none_or(|(a, b)| a < b))
    }
}

/// The reservations of one quota.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Ledger {
    /// Another with each write, so that a writer can tell whether it was the last.
    pub mark: String,
    /// One for each binding at most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reservations: Vec<Reservation>,
}

impl Ledger {
    /// The most that the bindings but `own` can come to use.
    pub fn others(&self, accounts: &Accounts, own: &str) -> Resources {
        let mut raised = BTreeMap::<&str, Resources>::new();
        for it in self.reservations.iter().filter(|it| it.stands(accounts)) {
            let present = || accounts.get(&it.binding).cloned().unwrap_or_default().usage;
            raise(raised.entry(&it.binding).or_insert_with(present), &it.usage);
        }
        let rest = accounts.iter().map(|(name, it)| (name.as_str(), &it.usage));
        let rest = rest.filter(|(name, _)| !raised.contains_key(name));
        let all = rest.chain(raised.iter().map(|(name, usage)| (*name, usage)));
        sum(all.filter(|(name, _)| *name != own).map(|(_, usage)| usage))
    }

    /// Drops the reservations whose writes are over.
    pub fn settle(&mut self, accounts: &Accounts) {
        self.reservations.retain(|it| it.stands(accounts));
    }

    /// Enters `new` in a settled ledger. Of two writes of one binding either may win, so the larger counts.
    pub fn reserve(&mut self, mut new: Reservation) {
        if let Some(at) = self.reservations.iter().position(|it| it.binding == new.binding) {
            raise(&mut new.usage, &self.reservations.remove(at).usage);
        }
        self.reservations.push(new);
    }
}

fn raise(these: &mut Resources, to: &Resources) {
    for (name, amount) in to {
        let own = these.entry(name.clone()).or_default();
        *own = *amount.max(own);
    }
}

//! Reads a namespace's quotas, and bindings that are at least as new as their ledgers.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bothy_daemon::lock;
use bothy_policy::quota::{Account, Accounts, LEDGER, Ledger, usage};
use bothy_rest::{Detail, Error, Result, Verb};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::sync::Mutex;
use tracing::warn;

use super::{Binding, Enforcer, Fleet};
use crate::controllers::quota::{Quota, collection};

/// The marks of the ledgers that the cache of bindings is known not to be behind, by the quota's UID.
/// That stays true while only this process writes them, so a leader lists bindings just once.
#[derive(Default)]
pub struct Trust(HashMap<String, String>);

impl Trust {
    fn covers(&self, quota: &Quota) -> bool {
        self.0.get(&quota.uid) == Some(&quota.ledger.mark)
    }
}

impl Enforcer {
    pub fn turn(&self, namespace: &str) -> Arc<Mutex<Trust>> {
        lock(&self.turns).entry(namespace.into()).or_default().clone()
    }
}

impl Fleet<'_> {
    pub(super) async fn open_books(
        &self,
        enforcer: &Enforcer,
        namespace: &str,
        trust: &mut Trust,
    ) -> Result<(Vec<Arc<Quota>>, Accounts)> {
        let quotas = self.live_quotas(enforcer, namespace).await?;
        let cached = self.cached_accounts(namespace);
        let is_current = |quota: &Arc<Quota>| {
            let mut reservations = quota.ledger.reservations.iter();
            trust.covers(quota) && !reservations.any(|it| it.may_be_ahead_of(&cached))
        };
        if quotas.iter().all(is_current) {
            return Ok((quotas, cached));
        }
        trust.0.clear();
        let live = self.live_bindings(namespace).await?;
        let states = |all: &[Arc<Binding>]| {
            HashMap::<_, _>::from_iter(all.iter().map(|it| (it.uid.clone(), it.generation)))
        };
        if states(&live) == states(&self.cached_bindings(namespace)) {
            trust.0.extend(quotas.iter().map(|it| (it.uid.clone(), it.ledger.mark.clone())));
        }
        Ok((quotas, accounts(&live)))
    }

    /// Returns the quota's new version, or None if it has changed since it was read.
    pub(super) async fn write_ledger(
        &self,
        quota: &Quota,
        mut ledger: Ledger,
        trust: &mut Trust,
    ) -> Result<Option<String>> {
        ledger.mark = format!("{:016x}", fastrand::u64(..));
        let annotations = json!({LEDGER: serde_json::to_string(&ledger)?});
        let patch =
            json!({"metadata": {"resourceVersion": quota.version, "annotations": annotations}});
        let written = match self.context.api.write_tersely(Verb::Merge, &quota.path(), &patch).await
        {
            Err(Error { code: 404 | 409, .. }) => return Ok(None),
            written => written?,
        };
        if trust.covers(quota) {
            trust.0.insert(quota.uid.clone(), ledger.mark);
        }
        Ok(Some(written.version))
    }

    pub(super) async fn live_quotas(
        &self,
        enforcer: &Enforcer,
        namespace: &str,
    ) -> Result<Vec<Arc<Quota>>> {
        let (path, mut quotas) = (format!("{}?", collection(namespace)), Vec::new());
        let each = |object: &RawValue| {
            let quota: Quota = serde_json::from_str(object.get())?;
            quotas.extend((!quota.is_deleted).then(|| Arc::new(quota)));
            Ok(())
        };
        match self.context.api.list(&path, Detail::Whole, each).await {
            Ok(_) | Err(Error { code: 404, .. }) => enforcer.is_forbidden.store(false, Relaxed),
            // A manager with the rights of a release that had no quotas goes on as that did.
            Err(error @ Error { code: 403, .. }) if enforcer.cache.group(namespace).is_empty() => {
                if !enforcer.is_forbidden.swap(true, Relaxed) {
                    warn!(%error, "quotas are not enforced");
                }
            }
            Err(error) => return Err(error),
        }
        Ok(quotas)
    }

    async fn live_bindings(&self, namespace: &str) -> Result<Vec<Arc<Binding>>> {
        #[derive(Deserialize)]
        struct Lean<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
            #[serde(borrow)]
            spec: &'a RawValue,
        }
        let path = format!("{}?", self.caches.bindings.served(namespace).within(namespace));
        let mut bindings = Vec::new();
        let each = |object: &RawValue| {
            // Without the members' reports. One that still cannot be read is never sent anywhere.
            let Lean { metadata, spec } = serde_json::from_str(object.get())?;
            let lean = format!(r#"{{"metadata":{metadata},"spec":{spec}}}"#);
            bindings.extend(serde_json::from_str(&lean).map(Arc::new));
            Ok(())
        };
        self.context.api.list(&path, Detail::Whole, each).await?;
        Ok(bindings)
    }

    pub(super) fn cached_bindings(&self, namespace: &str) -> Vec<Arc<Binding>> {
        let mut all = self.caches.bindings.all();
        all.retain(|it| it.named.namespace == namespace);
        all
    }

    pub(super) fn cached_accounts(&self, namespace: &str) -> Accounts {
        accounts(&self.cached_bindings(namespace))
    }
}

fn accounts(bindings: &[Arc<Binding>]) -> Accounts {
    let account =
        |it: &Binding| Account { version: it.version.as_str().into(), usage: usage(&it.spec) };
    bindings.iter().map(|it| (it.named.name.clone(), account(it))).collect()
}

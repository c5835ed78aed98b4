//! What follows a change in a namespace with quotas: bindings that wait try again, reservations that
//! are over go, and the status tells what is used.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::Result;
use bothy_api::quota::QuotaStatus;
use bothy_daemon::lock;
use bothy_policy::{
    names::key,
    quota::{Reservation, counted_as, overall_used, sum, usage},
};
use bothy_rest::Verb;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{Binding, Depth, Enforcer, Fleet, is_refused};
use crate::{
    controllers::quota::{ENFORCEMENT, GATHER, Quota, WORKERS, write_status},
    queue::Queue,
    reconcile::{self, Next, unless_stale},
};

/// On a binding: the version at which a write that did not come was made impossible.
const FENCED: &str = "bothy.dev/fenced-at";
/// After this an update is fenced off, which is safe at any time.
const UPDATE_PATIENCE: Duration = Duration::from_secs(10);
/// A create has no precondition that could be spoilt. This outlasts the deadline of its request.
const CREATE_PATIENCE: Duration = Duration::from_mins(3);

impl Fleet<'_> {
    /// Until dropped. Brings a binding that was refused back when there may be room.
    pub async fn follow_quotas(&self) {
        let Some(enforcer) = &self.quotas.0 else { return };
        let (queue, context) = (Queue::default(), self.context.named(ENFORCEMENT.name));
        let stir = |namespace: &str| {
            enforcer.changes.fetch_add(1, Relaxed);
            queue.push_after(namespace, GATHER);
        };
        let binding_changed = |old: Option<&Binding>, new: Option<&Binding>| {
            let Some(namespace) = new.or(old).map(|it| &it.named.namespace) else { return };
            let used = |it: Option<&Binding>| it.map(|it| usage(&it.spec));
            let quotas = enforcer.cache.group(namespace);
            let is_pending = quotas.iter().any(|it| !it.ledger.reservations.is_empty());
            if is_pending || !quotas.is_empty() && used(old) != used(new) {
                stir(namespace);
            }
        };
        let afresh = || {
            lock(&enforcer.turns).clear();
            enforcer.cache.all().iter().for_each(|it| stir(&it.named.namespace));
            lock(&enforcer.refused).keys().for_each(|namespace| stir(namespace));
        };
        let keep = async |namespace: &str| self.keep_books(enforcer, &queue, namespace).await;
        tokio::join!(
            enforcer
                .cache
                .follow(|old, new| _ = new.or(old).inspect(|it| stir(&it.named.namespace))),
            self.caches.bindings.follow(binding_changed),
            reconcile::every(Some(enforcer.period), afresh),
            reconcile::work(&context, &queue, WORKERS, keep),
        );
    }

    async fn keep_books(
        &self,
        enforcer: &Enforcer,
        queue: &Queue,
        namespace: &str,
    ) -> Result<Next> {
        // Another replica's refusals show only on the bindings.
        let bindings = self.cached_bindings(namespace);
        let mut waiting = lock(&enforcer.refused).remove(namespace).unwrap_or_default();
        waiting.extend(bindings.iter().filter(|it| is_refused(it)).map(|it| it.named.key()));
        waiting.iter().for_each(|key| self.agenda.push(key, Depth::Binding));

        let (quotas, mut next) = (enforcer.cache.group(namespace), Next::Rest);
        if quotas.iter().any(|it| !it.ledger.reservations.is_empty()) {
            self.sweep(enforcer, namespace).await?;
            // Until none is left. A binding's new version alone is not heard of.
            queue.push_after(namespace, UPDATE_PATIENCE / 2);
        }
        let accounts = self.cached_accounts(namespace);
        let scheduled = sum(accounts.values().map(|it| &it.usage));
        for quota in enforcer.cache.group(namespace) {
            self.tell_of_uncounted(&quota);
            let (overall, reports) = (quota.spec.overall.clone(), &quota.status.aggregated_status);
            let overall_used = overall_used(&overall, reports, Some(&scheduled));
            let status = QuotaStatus { overall, overall_used, aggregated_status: reports.clone() };
            let written = write_status(
                self.context,
                &enforcer.cache,
                &quota,
                &status,
                "CollectOverallStatus",
            );
            if let Next::LookAgain = written.await? {
                next = Next::LookAgain;
            }
        }
        Ok(next)
    }

    /// Clears the ledgers of the writes that are over, and of those whose writers have given up or died.
    async fn sweep(&self, enforcer: &Enforcer, namespace: &str) -> Result<()> {
        let turn = enforcer.turn(namespace);
        let mut trust = turn.lock().await;
        let (quotas, accounts) = self.open_books(enforcer, namespace, &mut trust).await?;
        let (now, mut latest) = (Timestamp::now().as_second(), None);
        let is_overdue = |it: &Reservation| {
            let patience = if it.version.is_some() { UPDATE_PATIENCE } else { CREATE_PATIENCE };
            now.abs_diff(it.since) > patience.as_secs()
        };
        for quota in quotas {
            let mut ledger = quota.ledger.clone();
            ledger.settle(&accounts);
            ledger.reservations.retain(|it| it.version.is_some() || !is_overdue(it));
            let overdue =
                Vec::from_iter(ledger.reservations.iter().filter(|it| is_overdue(it)).cloned());
            if ledger != quota.ledger {
                latest = self.write_ledger(&quota, ledger, &mut trust).await?.or(latest);
            }
            // Each goes once its binding is seen to have moved on.
            for Reservation { binding, version, .. } in overdue {
                let patch = json!({"metadata": {"resourceVersion": version, "annotations": {FENCED: version}}});
                let path = self.caches.bindings.path(&key(namespace, &binding));
                unless_stale(self.context.api.write_tersely(Verb::Merge, &path, &patch).await)?;
            }
        }
        drop(trust);
        // Or the status would be written under a version that is past.
        if let Some(version) = latest {
            enforcer.cache.reaches(&version).await;
        }
        Ok(())
    }

    fn tell_of_uncounted(&self, quota: &Quota) {
        let (events, spec) = (&self.context.events, &quota.spec);
        for resource in spec.overall.keys().filter(|it| counted_as(it).is_none()) {
            let text = format!("Scheduling does not count {resource}, so");
            if spec.static_assignments.iter().any(|it| it.hard.contains_key(resource)) {
                let text =
                    format!("{text} it is limited only in the members that are assigned some");
                events.inform(quota.subject(), "ResourceNotCounted", &text);
            } else {
                let text = format!("{text} nothing limits it: add it to staticAssignments");
                events.warn_about(quota.subject(), "ResourceNotCounted", &text);
            }
        }
    }
}

//! The part of a pass that reads one object, and writes it if it is not as asked.

use serde_json::Value;
use tokio::time::Instant;
use tracing::{debug, info};

use super::{
    deliver, digest,
    entry::Receipt,
    kinds::Kind,
    manifest::Target,
    options::{Options, Strategy},
    pass::Pass,
    plan::{self, Delivery, Obstacle},
    rest::{Error, Result, found},
    retained::Retained,
};

impl Pass<'_> {
    /// `before` is the receipt of an earlier delivery of the same `desired`. `live` is left with
    /// the object as it was last seen, if it was. Fails with 409 if another try is called for.
    pub(super) async fn converge(
        &mut self,
        kind: &Kind,
        target: &Target,
        (desired, options): (&Value, Options),
        before: Option<&Receipt>,
        live: &mut Option<Option<Value>>,
    ) -> Result<Receipt> {
        let resource = &kind.resource;
        let live = live.insert(found(self.member.get(&resource.path(target)).await)?);
        let claimants = self.state.read(|replica| replica.claimants(target, resource.namespaced));
        let standing = self.standing(target, &claimants);
        match plan::obstacle(desired, live.as_ref(), standing) {
            Some(Obstacle::Taken(other)) => {
                self.ledger.receipts.extend(standing.receipt.map(|_| (target.key(), None)));
                return Err(Error::other(format!("Work {other} also claims it, and came first")));
            }
            Some(Obstacle::Refused(why)) => return Err(Error::other(why)),
            None => {}
        }
        let was = live.as_ref().map(digest::fingerprint);
        if let Some(before) = before.filter(|before| self.is_current(target, before, was)) {
            return Ok(before.clone());
        }
        let create_only = options.strategy == Strategy::CreateOnly;
        let observed = live.as_ref().filter(|_| !create_only);
        let asked = Retained::ask(&self.interpreter, desired, observed).await;
        let asked =
            asked.map_err(|why| Error::other(format!("cannot retain its fields: {why}")))?;
        let delivery = match live.as_ref() {
            Some(live) if create_only => plan::tie(desired, live),
            live => plan::deliver(&asked, live, standing),
        };
        let Delivery::Write(write) = delivery else {
            let refusal = before.and_then(|before| before.refusal.clone());
            return Ok(plan::receipt(&asked, live.as_ref().unwrap_or(&Value::Null), refusal));
        };
        let written =
            deliver::write(self.member, resource, target, options.strategy, write, live).await;
        let (written, refusal) = match (written, live.as_ref()) {
            (Err(error), Some(old)) if options.recreate && deliver::is_immutable(&error) => {
                deliver::rehearse(self.member, resource, target, desired, old).await?;
                self.delete(&resource.path(target), old, options.deletion).await?;
                info!(work = standing.name, "deleted {target} to create it anew: {error}");
                return Err(Error { code: 409, ..error });
            }
            (written, _) => written?,
        };
        let receipt = plan::receipt(&asked, live.insert(written), refusal);
        self.laid_foundations |= was.is_none() && target.of.is_foundation();
        if target.of.is_crd() {
            self.crd_written = Some(Instant::now());
        }
        if before.is_some() && was != Some(receipt.live) {
            info!(work = standing.name, "repaired {target}");
            self.state.metrics.repairs.inc();
            self.state.to_apply.repaired(standing.uid);
        } else {
            debug!(work = standing.name, "applied {target}");
        }
        Ok(receipt)
    }

    /// Whether neither the object nor the rules for its kind have changed since the receipt.
    pub(super) fn is_current(&self, target: &Target, receipt: &Receipt, live: Option<u64>) -> bool {
        let revision = self.interpreter.revision(&target.of.api_version, &target.of.kind);
        (Some(receipt.live), receipt.interpreter) == (live, revision)
    }
}

//! Takes one object out of the member, or out of our care.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tracing::info;

use super::{
    fields::MANAGER,
    manifest::{Target, set},
    options::{Deletion, Propagation},
    pass::Pass,
    plan::{self, Removal},
    rest::{Detail::Whole, Error, Result, Verb, found},
};

impl Pass<'_> {
    /// Fails with 409 if the object changed while it was looked at.
    pub(super) async fn try_remove(&mut self, target: &Target, preserve: bool) -> Result<()> {
        let Some(resource) = self.kinds.locate(&target.of).await? else { return Ok(()) };
        if resource.namespaced && target.namespace.is_empty() {
            return Ok(());
        }
        let path = resource.path(target);
        let Some(live) = found(self.member.get::<Value>(&path).await)? else { return Ok(()) };
        let claimants = self.state.read(|replica| replica.claimants(target, resource.namespaced));
        let is_work = |name: &str| self.state.read(|replica| replica.named(name).next().is_some());
        let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
        let standing = self.standing(target, &claimants);
        let removal = plan::remove(&live, preserve, standing, is_work);
        let waits = |deletion: Deletion| {
            deletion.propagation_policy == Propagation::Foreground && self.entry.work.is_deleting()
        };
        let lingers = match removal {
            Removal::Leave => false,
            Removal::Going => !preserve && self.deletion(target, &live).is_ok_and(waits),
            Removal::Bequeath(heir) => {
                self.ledger.bequests.push((heir.clone(), uid.into()));
                false
            }
            Removal::Release(patch) => {
                let path = format!("{path}?fieldManager={MANAGER}");
                found(self.member.write::<IgnoredAny>(Verb::Merge, &path, &patch, Whole).await)?;
                info!(work = self.entry.work.name(), "preserved {target}");
                false
            }
            Removal::Delete => {
                let deletion = self.deletion(target, &live)?;
                self.delete(&path, &live, deletion).await?;
                info!(work = self.entry.work.name(), "deleted {target}");
                waits(deletion)
            }
        };
        self.awaiting |= lingers;
        if lingers { Err(Error::other("waiting for it and its dependents to go")) } else { Ok(()) }
    }

    /// Deletes this very version of an object.
    pub(super) async fn delete(&self, path: &str, live: &Value, how: Deletion) -> Result<()> {
        let (uid, version) = (&live["metadata"]["uid"], &live["metadata"]["resourceVersion"]);
        let mut options = json!(how);
        set(&mut options, &["preconditions"], json!({"uid": uid, "resourceVersion": version}));
        found(self.member.write::<IgnoredAny>(Verb::Delete, path, &options, Whole).await).map(drop)
    }

    /// The manifest decides. If it was dropped or is invalid, the last one that was applied does.
    fn deletion(&self, target: &Target, live: &Value) -> Result<Deletion> {
        let manifests = self.entry.work.spec().unwrap_or_default().workload.manifests;
        let mut texts = manifests.iter().map(|manifest| manifest.0.get());
        let text = texts.find(|text| Target::of_manifest(text).as_ref() == Ok(target));
        let asked = text.and_then(|text| Deletion::of(&serde_json::from_str(text).ok()?).ok());
        asked.map_or_else(|| Deletion::of(live).map_err(Error::other), Ok)
    }
}

//! Takes one object out of the member, or out of our care.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tracing::info;

use super::{
    fields::MANAGER,
    manifest::Target,
    pass::Pass,
    plan::{self, Removal},
    rest::{Detail, Result, Verb, found},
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
        let is_work = |name: &str| {
            self.state.read(|replica| replica.entries().values().any(|e| e.work.name() == name))
        };
        let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
        let standing = self.standing(target, &claimants);
        let (done, verb, path, body) = match plan::remove(&live, preserve, standing, is_work) {
            Removal::Leave => return Ok(()),
            Removal::Bequeath(heir) => {
                self.ledger.bequests.push((heir.clone(), uid.into()));
                return Ok(());
            }
            Removal::Release(patch) => {
                ("preserved", Verb::Merge, format!("{path}?fieldManager={MANAGER}"), patch)
            }
            Removal::Delete => {
                let version = &live["metadata"]["resourceVersion"];
                let preconditions = json!({"uid": uid, "resourceVersion": version});
                let options =
                    json!({"propagationPolicy": "Background", "preconditions": preconditions});
                ("deleted", Verb::Delete, path, options)
            }
        };
        found(self.member.write::<IgnoredAny>(verb, &path, &body, Detail::Whole).await)?;
        info!(work = self.entry.work.name(), "{done} {target}");
        Ok(())
    }
}

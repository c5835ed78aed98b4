//! OTA under yurt-manager, which gives no orders: only `PodNeedUpgrade`, and a ConfigMap.

use std::{collections::BTreeMap, time::Duration};

use bothy_api::static_set::{self, HASH};
use bothy_daemon::{escape, lock};
use bothy_static_pods::{Engine, RELEASE, Release, SetName};
use serde_json::Value;
use tokio::time::Instant;

use super::{Pacing, Upgrades, decide, orders::offer, status, upstream::Trouble};

/// A template that changes under a pending upgrade changes nothing on the pod.
const LOOK_AGAIN: Duration = Duration::from_secs(600);

/// A `PodNeedUpgrade`, and the UID of the mirror pod that has it.
type Need = (bool, String);

/// A set's `staticPodManifest`, and its latest release.
type Found = (String, Release);

impl Upgrades {
    pub(super) async fn follow_stock(&self, engine: &Engine) {
        let mut changes = self.changes(engine);
        let mut looked: BTreeMap<SetName, (Need, Pacing)> = BTreeMap::new();
        loop {
            let unordered = self.unordered(engine);
            looked.retain(|set, (need, _)| unordered.get(set) == Some(need));
            for (set, need) in unordered {
                let needed = need.0;
                let at_once = || Pacing { not_before: Some(Instant::now()), ..Pacing::default() };
                let (_, pacing) = looked.entry(set.clone()).or_insert_with(|| (need, at_once()));
                if pacing.not_before.is_none() || !pacing.is_ready() {
                    continue;
                }
                let outcome = match needed {
                    true => self.survey(engine, &set).await,
                    false => self.call_off(engine, &set).await,
                };
                pacing.note(&outcome);
                if needed && !outcome.as_ref().is_err_and(Trouble::may_pass) {
                    pacing.not_before = Some(Instant::now() + LOOK_AGAIN);
                }
                self.note_outcome(&set, &outcome);
            }
            changes.next(looked.values().filter_map(|(_, pacing)| pacing.not_before).min()).await;
        }
    }

    /// The `PodNeedUpgrade` of each static pod that has no order, and is free to change.
    fn unordered(&self, engine: &Engine) -> BTreeMap<SetName, Need> {
        let (seen, mut found) = (self.seen.borrow().clone(), BTreeMap::new());
        for (set, pod) in seen.mirrors.iter().filter(|_| seen.live_node().is_some()) {
            if let Some(need) = pod.need.as_ref().filter(|_| self.is_free(engine, set)) {
                found.insert(set.clone(), (need.holds, pod.uid.clone()));
            }
        }
        found
    }

    fn is_free(&self, engine: &Engine, set: &SetName) -> bool {
        self.seen.borrow().order(set).is_none()
            && status(engine, set).is_none_or(|it| !it.guarded && !decide::is_committed(&it))
    }

    /// Stages the latest release of a pod that needs one.
    pub(super) async fn survey(&self, engine: &Engine, set: &SetName) -> Result<(), Trouble> {
        let found = self.find(set).await?;
        if !self.is_free(engine, set) {
            return Ok(());
        }
        let Some((manifest, release)) = found else {
            lock(&self.notes).remove(set);
            return Ok(engine.let_go(set).await?);
        };
        // Not guarded, since nothing would tell that the set has gone.
        let managed = engine.manage(set, &manifest, false).await;
        managed.map_err(|error| Trouble::Refused(error.to_string()))?;
        lock(&self.notes).entry(set.clone()).or_default().offered = Some(release.hash.clone());
        offer(engine, release).await
    }

    async fn call_off(&self, engine: &Engine, set: &SetName) -> Result<(), Trouble> {
        let Some(status) = status(engine, set) else { return Ok(()) };
        lock(&self.notes).entry(set.clone()).or_default().offered = Some(status.hash);
        if status.target.is_some() {
            engine.withdraw(set).await?;
        }
        Ok(())
    }

    /// `None` if the set is gone, or is run by a manager that gives orders.
    async fn find(&self, set: &SetName) -> Result<Option<Found>, Trouble> {
        let (namespace, name) = (escape(&set.namespace), escape(&set.name));
        // OpenYurt's roles let a node read only the ConfigMap, and ours only the set.
        let object = match self.get_value(&static_set::path(&namespace, &name)).await {
            Ok(object) if gives_orders(&object) => return Ok(None),
            Ok(object) => Ok(object),
            Err(trouble @ Trouble::Upstream(403 | 404, _)) => Err(trouble),
            Err(trouble) => return Err(trouble),
        };
        let name = static_set::config_map_name(&name);
        let map =
            self.get_value(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).await;
        let found = match (map, object) {
            (Ok(map), _) => from_config_map(set, &map),
            (Err(Trouble::Upstream(403, _)), Ok(object)) => from_set(set, &object),
            (Err(Trouble::Upstream(404, _)), _)
            | (Err(Trouble::Upstream(403, _)), Err(Trouble::Upstream(404, _))) => return Ok(None),
            (Err(trouble), _) => return Err(trouble),
        };
        found.map(Some).map_err(|why| Trouble::Failed(format!("the release of {set}: {why}")))
    }
}

/// yurt-manager writes neither field.
fn gives_orders(set: &Value) -> bool {
    set["status"]["hash"].is_string()
        && set["status"]["observedGeneration"] == set["metadata"]["generation"]
}

pub fn from_config_map(set: &SetName, map: &Value) -> Result<Found, &'static str> {
    let data = map["data"].as_object().filter(|data| data.len() == 1);
    let (manifest, text) =
        data.into_iter().flatten().next().ok_or("its ConfigMap must have one key")?;
    let hash = map["metadata"]["annotations"][HASH].as_str().filter(|hash| !hash.is_empty());
    let hash = hash.ok_or("its ConfigMap has no hash")?.into();
    let text = text.as_str().unwrap_or_default().into();
    Ok((manifest.clone(), Release { set: set.clone(), hash, text, retry: String::new() }))
}

/// yurt-manager compares a pod that has no hash with the template, and takes any other hash than
/// its own for a stale one.
pub fn from_set(set: &SetName, object: &Value) -> Result<Found, &'static str> {
    // Never the hash of an order, whose release would be taken for this one.
    let hash = format!("set-{}", static_set::digest(object));
    let mut pod = static_set::render(object, &hash)?;
    if let Some(annotations) = pod["metadata"]["annotations"].as_object_mut() {
        annotations.remove(HASH);
        annotations.insert(RELEASE.into(), hash.clone().into());
    }
    let manifest = object["spec"]["staticPodManifest"].as_str().unwrap_or_default().into();
    let text = format!("{pod:#}\n");
    Ok((manifest, Release { set: set.clone(), hash, text, retry: String::new() }))
}

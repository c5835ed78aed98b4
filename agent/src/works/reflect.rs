//! The part of a pass that works out the status and health of a Work's objects.

use std::sync::Arc;

use bothy_api::work::{Health, ManifestStatus, RawObject, ResourceIdentifier, WorkSpec};
use futures::{StreamExt, stream};
use serde_json::{Value, value::to_raw_value};

use super::{
    kinds::{Kind, version},
    manifest::{Target, depth, set},
    pass::Pass,
    rest::{Result, found},
    status::{Basis, Reflection, identifier, reported},
};

/// So that a webhook that hangs costs a Work one timeout, and not one for each manifest.
const AT_ONCE: usize = 16;
/// For the statuses of one Work, in bytes. More could keep etcd from taking its conditions too.
const ROOM: usize = 512 << 10;
const MAX_DEPTH: usize = 100;

impl Pass<'_> {
    /// Objects that are absent, or are not this Work's, have no status.
    pub(super) async fn reflect(&mut self, spec: &WorkSpec) {
        let manifests = spec.workload.manifests.iter().zip(0..);
        let targets = manifests.filter_map(|(manifest, ordinal)| {
            let target = Target::of_manifest(manifest.0.get()).ok()?;
            let read = self.read.remove(&target.key());
            Some((target, ordinal, read))
        });
        let targets: Vec<_> = targets.collect();
        let looks = targets.into_iter().map(|(target, at, read)| self.look(target, at, read));
        let looks: Vec<_> = looks.collect();
        let results: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;

        let (mut reflections, mut room) = (Vec::new(), ROOM);
        for (target, reflection, blind) in results {
            self.blind |= blind;
            let Some(mut reflection) = reflection else { continue };
            let size = reflection.report.status.as_ref().map_or(0, |status| status.0.get().len());
            if size > room {
                let why = format!("a Work has room for {} KiB of statuses", ROOM >> 10);
                reflection.status_fault = Some(format!("cannot report on {target}: {why}"));
                reflection.report.status = None;
            } else {
                room -= size;
            }
            reflections.push(reflection);
        }
        self.ledger.reflections = Some(reflections.into());
    }

    /// Also tells whether a change to the object would go unnoticed.
    async fn look(
        &self,
        target: Target,
        ordinal: i64,
        read: Option<Option<Value>>,
    ) -> (Target, Option<Reflection>, bool) {
        let (reflection, blind) = match self.kinds.watch(&target.of).await {
            Ok(None) => (Ok(None), true),
            Ok(Some(kind)) => (self.observe(&kind, &target, ordinal, read).await, kind.is_blind()),
            Err(error) => (Err(error), true),
        };
        match reflection {
            Ok(reflection) => (target, reflection, blind),
            // A member that does not answer says nothing about the object.
            Err(_) => {
                let last = reported(&self.entry.work, &identifier(&target, ordinal));
                (target, last.cloned().map(Reflection::of), true)
            }
        }
    }

    /// `read` is the object as this pass last saw it, if it looked.
    async fn observe(
        &self,
        kind: &Arc<Kind>,
        target: &Target,
        ordinal: i64,
        read: Option<Option<Value>>,
    ) -> Result<Option<Reflection>> {
        if kind.resource.namespaced && target.namespace.is_empty() {
            return Ok(None);
        }
        let id = identifier(target, ordinal);
        let revision = self.interpreter.revision(&target.of.api_version, &target.of.kind);
        let basis = |version| Basis { version, revision, watch: kind.started };
        let earlier = self.entry.reflections.as_deref().unwrap_or_default();
        let earlier = earlier
            .binary_search_by_key(&ordinal, |old| old.report.identifier.ordinal)
            .ok()
            .and_then(|at| earlier.get(at))
            .filter(|old| old.report.identifier == id);
        let still_true = |version| {
            earlier
                .filter(|old| version != 0 && old.basis == Some(basis(version)) && old.is_sound())
        };
        let known = earlier.and_then(|old| old.basis).map_or(0, |basis| basis.version);

        let live = match (read, kind.collect(target).await) {
            (Some(live), _) => live,
            (None, Some((version, _))) if still_true(version).is_some() => {
                return Ok(earlier.cloned());
            }
            // The watch may lag behind a write of ours.
            (None, Some((version, Some(text)))) if version >= known => {
                Some(serde_json::from_str(text.get())?)
            }
            _ => found(self.member.get(&kind.resource.path(target)).await)?,
        };
        let Some(mut live) = live.filter(|live| self.standing(target, &[]).has(live)) else {
            return Ok(None);
        };
        if let Some(earlier) = still_true(version(&live)) {
            return Ok(Some(earlier.clone()));
        }
        // Items of a list lack these.
        set(&mut live, &["apiVersion"], target.of.api_version.as_str().into());
        set(&mut live, &["kind"], target.of.kind.as_str().into());
        let reflection = self.interpret(target, id, &live).await;
        Ok(Some(Reflection { basis: Some(basis(version(&live))), ..reflection }))
    }

    async fn interpret(&self, target: &Target, id: ResourceIdentifier, live: &Value) -> Reflection {
        let (status, health) =
            tokio::join!(self.interpreter.reflect_status(live), self.interpreter.health(live));
        let (status, status_fault) = match status.map_err(|e| e.to_string()).and_then(encode) {
            Ok(status) => (status, None),
            // No status would be summed up centrally as no replicas.
            Err(why) => (
                reported(&self.entry.work, &id).and_then(|last| last.status.clone()),
                Some(format!("cannot reflect the status of {target}: {why}")),
            ),
        };
        let (health, health_fault) = match health {
            Ok(true) => (Health::Healthy, None),
            Ok(false) => (Health::Unhealthy, None),
            Err(why) => {
                (Health::Unknown, Some(format!("cannot tell the health of {target}: {why}")))
            }
        };
        let report = ManifestStatus { identifier: id, status, health: Some(health) };
        Reflection { report, basis: None, status_fault, health_fault }
    }
}

fn encode(status: Option<Value>) -> Result<Option<RawObject>, String> {
    match status {
        None | Some(Value::Null) => Ok(None),
        Some(status) if !status.is_object() => Err("it is not an object".into()),
        Some(status) if depth(&status) > MAX_DEPTH => Err("it is nested too deeply".into()),
        Some(status) => to_raw_value(&status).map(RawObject).map(Some).map_err(|e| e.to_string()),
    }
}

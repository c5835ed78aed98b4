//! The check and the writing of one object.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::ownership::takeover;
use crate::{
    connect::{Api, code},
    objects::{Changes, Id, condition, is_leaving},
    progress::{Look, wait},
    workloads::{
        files::Manifest,
        kinds::is_definition,
        trial::{FIELD_MANAGER, substance, trial},
    },
};

const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);
const MOST_CONFLICTS: usize = 20;

pub struct Step {
    pub manifest: Manifest,
    pub live: Option<Value>,
    /// Whether writing it is known to change nothing.
    pub is_current: bool,
}

impl Step {
    pub async fn new(api: &Api, manifest: Manifest) -> Result<Self> {
        let live = api.get(&manifest.kind.path_of(&manifest.object)).await;
        let live = live.with_context(|| manifest.place.clone())?;
        let place = &manifest.place;
        ensure!(
            !live.as_ref().is_some_and(is_leaving),
            "{place}: it is being deleted. Try again once it has gone"
        );
        Ok(Self { manifest, live, is_current: false })
    }

    /// Asks the server whether it would take the object.
    pub async fn check(&mut self, api: &Api) -> Result<()> {
        let (Manifest { kind, object, place, .. }, live) = (&self.manifest, self.live.as_ref());
        let result = trial(api, kind, object, live).await.with_context(|| place.clone())?;
        self.is_current = live.zip(result).is_some_and(|(live, result)| {
            takeover(live).is_none() && substance(live.clone()) == substance(result)
        });
        Ok(())
    }

    pub async fn write(&self, api: &Api, changes: &mut Changes) -> Result<()> {
        let id = Id::of(&self.manifest.object);
        if !changes.is_dry() {
            self.send(api).await.with_context(|| format!("cannot write {id}"))?;
        }
        changes.list(self.manifest.object.clone());
        match self.live {
            Some(_) if self.is_current => changes.say(&format!("{id} unchanged")),
            Some(_) => changes.did(&format!("{id} updated")),
            None => changes.did(&format!("{id} created")),
        }
        Ok(())
    }

    /// One that is current is sent too, to own its fields. The server then stores nothing twice.
    async fn send(&self, api: &Api) -> Result<()> {
        let Manifest { kind, object, .. } = &self.manifest;
        let (path, mut conflicts) = (kind.path_of(object), 0);
        let mut patch = self.live.as_ref().and_then(takeover);
        while let Some(fields) = patch.take() {
            match api.patch(&path, &fields).await {
                Err(error) if code(&error) == Some(409) && conflicts < MOST_CONFLICTS => {
                    conflicts += 1;
                    patch = api.get(&path).await?.as_ref().and_then(takeover);
                }
                other => drop(other?),
            }
        }
        api.apply_with(&path, &format!("fieldManager={FIELD_MANAGER}"), object).await.map(drop)
    }

    /// If it is a CustomResourceDefinition, waits until its kind is served.
    pub async fn settle(&self, api: &Api) -> Result<()> {
        let Manifest { kind, object, .. } = &self.manifest;
        let look = async || {
            let live = api.get(&kind.path_of(object)).await?.unwrap_or_default();
            let (accepted, why) = condition(&live, "NamesAccepted");
            ensure!(accepted != "False", "{}: {why}", Id::of(object));
            Ok(match condition(&live, "Established").0 {
                "True" => Look::Done(()),
                _ => Look::NotYet("it is not established".into()),
            })
        };
        match is_definition(object) {
            true => wait(&Id::of(object).to_string(), ESTABLISHED_WITHIN, look).await,
            false => Ok(()),
        }
    }
}

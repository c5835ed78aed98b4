//! Checks against the API server what a write rests on.
//!
//! A precondition covers only the object that is written. A replica that has seen another's new Work,
//! but not yet the policy or the binding that asked for it, would delete it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::{Result, ensure};
use bothy_policy::select::Labels;
use bothy_rest::{Detail, escape, found};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    super::{
        records::{Binding, Override, Propagation, site},
        templates::Template,
    },
    Pass, Stale,
};

/// To list more for each template would cost more than a Work that is wrong for a moment.
const MOST_OVERRIDES: usize = 250;

#[derive(Deserialize)]
struct Listed {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    uid: String,
    generation: i64,
    labels: Labels,
}

/// What this pass has read from the API server, or written to it.
#[derive(Default)]
pub struct Confirmed {
    pub template: bool,
    pub binding: bool,
    policies: Vec<String>,
}

impl Pass<'_> {
    /// The template as it is now, which must ask for the same.
    pub(super) async fn reread(&self, template: &Template) -> Result<Arc<Template>> {
        let object = self.context.api.get::<serde_json::Map<_, _>>(&template.path()).await?;
        let live = Template::new(&template.resource, object.into(), |_| true);
        ensure!(live.asks_the_same(template), Stale);
        Ok(Arc::new(live))
    }

    pub(super) async fn confirm_template(&mut self, template: &Template) -> Result<()> {
        if !self.confirmed.template {
            self.reread(template).await?;
            self.confirmed.template = true;
        }
        Ok(())
    }

    /// That the policy of this key is `seen`, or is absent.
    pub(super) async fn confirm_policy(
        &mut self,
        key: &str,
        seen: Option<&Propagation>,
    ) -> Result<()> {
        if !self.confirmed.policies.iter().any(|it| it == key) {
            let live =
                found(self.context.api.get::<Propagation>(&self.caches.policies.path(key)).await)?;
            fn asked(it: Option<&Propagation>) -> Option<impl PartialEq> {
                it.filter(|it| !it.is_deleted).map(|it| (&it.policy, &it.notes))
            }
            ensure!(asked(live.as_ref()) == asked(seen), Stale);
            self.confirmed.policies.push(key.into());
        }
        Ok(())
    }

    pub(super) async fn confirm_own_binding(&mut self) -> Result<()> {
        if !self.confirmed.binding {
            self.confirm_binding(self.key, self.binding.as_deref()).await?;
            self.confirmed.binding = true;
        }
        Ok(())
    }

    /// That the binding of this key is `seen`, or is absent.
    pub(super) async fn confirm_binding(&self, key: &str, seen: Option<&Binding>) -> Result<()> {
        let live = found(self.context.api.get::<Binding>(&self.caches.bindings.path(key)).await)?;
        let is_same = match (live, seen) {
            (Some(live), Some(seen)) => live.asks_the_same(seen),
            (live, seen) => live.is_none() && seen.is_none(),
        };
        ensure!(is_same, Stale);
        Ok(())
    }

    /// That the override policies which reach `namespace` are `seen`.
    pub(super) async fn confirm_overrides(
        &self,
        namespace: &str,
        seen: &[Arc<Override>],
    ) -> Result<()> {
        if seen.len() > MOST_OVERRIDES {
            return Ok(());
        }
        let mut live = BTreeSet::new();
        for namespace in BTreeSet::from([namespace, ""]) {
            let path = format!("{}?", self.caches.overrides.served(namespace).within(namespace));
            let each = |object: &RawValue| {
                let Listed { metadata } = serde_json::from_str(object.get())?;
                live.insert((metadata.uid, metadata.generation));
                Ok(())
            };
            self.context.api.list(&path, Detail::Metadata, each).await?;
        }
        ensure!(live == seen.iter().map(|it| (it.uid.clone(), it.generation)).collect(), Stale);
        Ok(())
    }

    /// That the Clusters of these names have the spec and the labels that they have in `seen`.
    pub(super) async fn confirm_members(
        &self,
        names: &[&str],
        seen: &[Arc<super::Site>],
    ) -> Result<()> {
        let query = match names {
            [] => return Ok(()),
            [name] if bothy_flags::values::is_label(name) => {
                format!("fieldSelector=metadata.name%3D{}&", escape(name))
            }
            _ => String::new(),
        };
        let (path, mut live) =
            (format!("{}?{query}", self.caches.sites.served().collection()), HashMap::new());
        let each = |object: &RawValue| {
            let Listed { metadata } = serde_json::from_str(object.get())?;
            live.insert(metadata.name, (metadata.generation, metadata.labels));
            Ok(())
        };
        self.context.api.list(&path, Detail::Metadata, each).await?;
        let is_same = |name: &&str| {
            let seen = site(seen, name);
            seen.map(|it| (it.generation, &it.member.labels))
                == live.get(*name).map(|(at, labels)| (*at, labels))
        };
        ensure!(names.iter().all(is_same), Stale);
        Ok(())
    }
}

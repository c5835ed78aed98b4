//! One pass over a Service: its derived Service, the labels that have members report, and its slices.

use std::collections::BTreeSet;

use bothy_api::{
    names::execution_namespace,
    networking::{EXPORT, derived_name},
};
use bothy_policy::names;
use bothy_rest::{Detail, Result, Verb};
use serde_json::{Value, json};

use super::{
    super::{
        derived::Wanted,
        keeper::Keeper,
        records::{Derived, IMPORTS, INGRESSES, Import, Kind, MultiIngress, SOURCE, Service},
    },
    all_of, is_refusal, stale,
    survey::Survey,
};
use crate::{
    cache::{Cached, is_installed},
    reconcile::Next,
};

impl Survey<'_> {
    pub fn wanted(&self) -> Option<Wanted> {
        let backend = self.service.as_deref().filter(|_| self.is_named);
        Wanted::new(self.name, self.import.as_deref(), backend)
    }
}

impl Keeper<'_> {
    pub async fn service_pass(&self, key: &str) -> anyhow::Result<Next> {
        let (survey, mut steps) = (self.survey(key), Vec::new());
        if !self.is_uninstalled() {
            steps.push(self.derive(&survey).await);
            self.mark(&survey, &mut steps).await;
        }
        if self.settings.slices {
            self.import_slices(&survey, &mut steps).await;
        }
        all_of(steps)
    }

    async fn derive(&self, survey: &Survey<'_>) -> Result<()> {
        let live = survey.derived.as_deref();
        // It stays as it is while one of the kinds that it is for cannot be read.
        let is_frozen = live.is_some_and(|live| {
            let made = live.derived.as_ref();
            made.is_none_or(|it| it.for_import) && self.imports.known().is_none()
                || made.is_some_and(|it| it.for_ingress) && self.wishes.known().is_none()
        });
        if survey.is_taken || is_frozen {
            return Ok(());
        }
        let wanted = survey.wanted();
        if let Some(before) = live.and_then(|it| it.derived.as_ref()) {
            self.confirm_losses(survey, before, wanted.as_ref().map(|it| &it.derived)).await?;
        }
        let Some(wanted) = wanted else {
            let Some(live) = live.filter(|it| it.derived.is_some()) else { return Ok(()) };
            return self.delete(Kind::SERVICE, &live.id).await;
        };
        let (mut object, name) = (wanted.object(), derived_name(survey.name));
        let (verb, path) = match live {
            Some(live) if wanted.is_met_by(live) => return Ok(()),
            Some(live) => {
                object["metadata"]["resourceVersion"] = json!(live.id.version);
                (Verb::Merge, live.id.path(Kind::SERVICE))
            }
            None => {
                object["metadata"]["name"] = name.as_str().into();
                (Verb::Create, Kind::SERVICE.within(survey.namespace))
            }
        };
        let written = self.write(&self.services, verb, &path, &object).await;
        match (&written, &survey.import) {
            (Err(error), _) if is_refusal(error) => {
                self.complain(survey, &format!("Cannot write the Service {name}: {error}"));
            }
            (Ok(()), Some(import)) if wanted.derived.for_import => {
                let (subject, text) =
                    (import.id.subject(Kind::IMPORT), format!("Wrote the Service {name}"));
                self.context.events.inform(subject, "SyncDerivedServiceSucceed", &text);
            }
            _ => {}
        }
        written
    }

    /// Confirms that the kinds which a derived Service is no longer for have let go of it.
    async fn confirm_losses(
        &self,
        survey: &Survey<'_>,
        before: &Derived,
        after: Option<&Derived>,
    ) -> Result<()> {
        let (api, Survey { namespace, name, .. }) = (&self.context.api, survey);
        let (mut import, mut backend) = (None, None);
        if before.for_import && after.is_none_or(|it| !it.for_import) {
            import = self.read::<Import>(&Kind::IMPORT.path(namespace, name)).await?;
            is_installed(api, IMPORTS).await?.then_some(()).ok_or_else(stale)?;
        }
        if before.for_ingress && after.is_none_or(|it| !it.for_ingress) {
            let (all, mut is_named) = (Kind::MULTI_INGRESS.within(namespace) + "?", false);
            let listed = api.list(&all, Detail::Whole, |wish| {
                let wish: MultiIngress = serde_json::from_str(wish.get())?;
                is_named |= wish.is_wanted() && wish.backends.contains(*name);
                Ok(())
            });
            listed.await?;
            is_installed(api, INGRESSES).await?.then_some(()).ok_or_else(stale)?;
            if is_named {
                backend = self.read::<Service>(&Kind::SERVICE.path(namespace, name)).await?;
            }
        }
        let (import, backend) =
            (import.filter(Import::is_wanted), backend.filter(|it| !it.id.is_deleted));
        Wanted::new(name, import.as_ref(), backend.as_ref()).map_or(Ok(()), |_| Err(stale()))
    }

    /// Labels a backend's Works for export, and no others. A label has no bearing on what is applied.
    async fn mark(&self, survey: &Survey<'_>, steps: &mut Vec<Result<()>>) {
        if self.settings.ingresses && self.wishes.known().is_none() && !survey.is_backend {
            return;
        }
        let members =
            survey.binding.iter().filter(|_| survey.is_backend).flat_map(|it| &it.members);
        let mut lacking = BTreeSet::from_iter(members);
        let work = names::work("Service", survey.namespace, survey.name);
        let patch = |label: Value, source: Value| json!({"metadata": {"labels": {EXPORT: label}, "annotations": {SOURCE: source}}});
        for mark in self.marks.group(survey.key) {
            if mark.id.name != work || !lacking.remove(&mark.member) {
                let mut patch = patch(Value::Null, Value::Null);
                patch["metadata"]["resourceVersion"] = json!(mark.id.version);
                steps.push(
                    self.write(&self.marks, Verb::Merge, &mark.id.path(Kind::WORK), &patch).await,
                );
            }
        }
        for member in lacking {
            let path = Kind::WORK.path(&execution_namespace(member), &work);
            let patch = patch("true".into(), survey.key.into());
            steps.push(self.write(&self.marks, Verb::Merge, &path, &patch).await);
        }
    }
}

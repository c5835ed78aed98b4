//! Makes the imported slices of a Service follow the members' reports, and lets deleted reports go.

use bothy_api::networking::derived_name;
use bothy_policy::names::key;
use bothy_rest::{Error, Result, Verb, found};
use serde_json::json;

use super::{
    super::{
        keeper::Keeper,
        records::{EXPORT_FINALIZER, Kind, Report, Slice},
        slices::{self, follows},
    },
    is_refusal, stale,
    survey::Survey,
};

impl Keeper<'_> {
    pub(super) async fn import_slices(&self, survey: &Survey<'_>, steps: &mut Vec<Result<()>>) {
        let (reports, mut spare) = (self.reports.group(survey.key), self.slices.group(survey.key));
        if self.is_uninstalled() {
            spare.clear();
        } else {
            let blocked = match self.blocked(survey).await {
                Ok(blocked) => blocked,
                Err(error) => return steps.push(Err(error)),
            };
            let counts = |member| survey.sources.contains(member) && !blocked.contains(member);
            // What comes is written before what goes, so that there is no moment without endpoints.
            for report in reports.iter().filter(|it| !survey.is_taken && counts(&it.member)) {
                let own = spare.iter().position(|slice| follows(slice, report));
                let own = own.map(|at| spare.remove(at));
                let written = self.import_slice(survey, report, own.as_deref()).await;
                if let Some(error) = written.as_ref().err().filter(|error| is_refusal(error)) {
                    let text = format!("Cannot import a slice from {}: {error}", report.member);
                    self.complain(survey, &text);
                }
                steps.push(written);
            }
        }
        let mut left = Vec::new();
        for slice in &spare {
            let removed = self.remove_slice(slice).await;
            left.extend(removed.is_err().then(|| key(&slice.origin.0, &slice.origin.1)));
            steps.push(removed);
        }
        for report in reports.iter().filter(|it| it.id.is_deleted && !left.contains(&it.id.key())) {
            steps.push(self.release(report).await);
        }
    }

    async fn import_slice(
        &self,
        survey: &Survey<'_>,
        report: &Report,
        live: Option<&Slice>,
    ) -> Result<()> {
        let Some((name, content)) = &report.slice else { return Ok(()) };
        if live.is_some_and(|it| it.content == *content && it.service == derived_name(survey.name))
        {
            return Ok(());
        }
        let mut object = slices::imported(survey.name, report, content);
        if let Some(live) = live {
            object["metadata"]["resourceVersion"] = json!(live.id.version);
            return self
                .write(&self.slices, Verb::Merge, &live.id.path(Kind::SLICE), &object)
                .await;
        }
        let collection = Kind::SLICE.within(survey.namespace);
        for name in slices::names(report, name) {
            object["metadata"]["name"] = name.as_str().into();
            match self.write(&self.slices, Verb::Create, &collection, &object).await {
                Err(Error { code: 409, .. }) => {
                    let holder =
                        self.read::<Slice>(&Kind::SLICE.path(survey.namespace, &name)).await?;
                    if holder.is_none_or(|holder| follows(&holder, report)) {
                        break;
                    }
                }
                written => return written,
            }
        }
        Err(stale())
    }

    async fn remove_slice(&self, slice: &Slice) -> Result<()> {
        let (namespace, name) = &slice.origin;
        if self.reports.get(&key(namespace, name)).is_none()
            && let Some(report) = self.read::<Report>(&Kind::WORK.path(namespace, name)).await?
            && follows(slice, &report)
        {
            return Err(stale());
        }
        self.delete(Kind::SLICE, &slice.id).await
    }

    async fn release(&self, report: &Report) -> Result<()> {
        let others = Vec::from_iter(report.finalizers.iter().filter(|it| *it != EXPORT_FINALIZER));
        if others.len() == report.finalizers.len() {
            return Ok(());
        }
        let patch =
            json!({"metadata": {"resourceVersion": report.id.version, "finalizers": others}});
        let path = report.id.path(Kind::WORK);
        found(self.context.api.write_tersely(Verb::Merge, &path, &patch).await).map(drop)
    }
}

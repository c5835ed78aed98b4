//! Puts the members' reports on the binding, and their sum on the template.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use bothy_api::{binding::FULLY_APPLIED, work::Health, workload::StatusItem};
use bothy_daemon::lock;
use bothy_policy::binding::destinations;
use bothy_rest::{Detail, Verb};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde_json::{Value, json};

use super::{
    super::{records::Binding, templates::Template},
    Pass, Stale, difference, is_stale,
    place::Placed,
};
use crate::events::fingerprint;

/// A condition of Bothy's own. It is there, and false, while a template's status is left to another writer.
const STATUS_AGGREGATED: &str = "StatusAggregated";
/// An object may have 1.5 MiB, and the spec needs some.
const ROOM: usize = 1 << 20;

/// A sum that is undone is written again after this, doubling, and so many times.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MOST_UNDONE: u32 = 4;
/// After this, a sum that is undone counts as the first.
const FORGIVEN: Duration = Duration::from_mins(5);

/// The last sum that was written to a template.
#[derive(Clone, Copy)]
pub struct Sum {
    /// A digest of what it was made from.
    inputs: u64,
    /// A digest of the status that the write left.
    left: u64,
    at: Instant,
    /// How often in a row the same sum has been undone.
    undone: u32,
}

impl Pass<'_> {
    pub(super) async fn report(
        &self,
        template: &Arc<Template>,
        placed: Option<&Placed>,
    ) -> Result<()> {
        let Some(binding) = self.binding.as_deref().filter(|it| !it.is_deleted) else {
            return Ok(());
        };
        let (items, waiting) = self.reports(binding);
        let mut status = binding.status.clone();
        let is_placed_anew = placed.is_some_and(|placed| placed.record(binding, &mut status));
        let (is_applied, reason, message) = match (items.len(), waiting) {
            (0, _) => (false, "FullyAppliedFailed", "It goes to no member"),
            (_, 0) => (true, "FullyAppliedSuccess", "Every member has applied it"),
            _ => (
                false,
                "FullyAppliedFailed",
                "Some members have yet to apply it; status.aggregatedStatus says which",
            ),
        };
        put_condition(&mut status.conditions, FULLY_APPLIED, is_applied, reason, message);
        let has_rolled_on = self.record_rollout(binding, &mut status.conditions);

        // Each change to the binding is a reason to try the template's status again.
        status.conditions.retain(|it| {
            it.type_ != STATUS_AGGREGATED || it.observed_generation == Some(binding.generation)
        });
        let is_left = status.conditions.iter().any(|it| it.type_ == STATUS_AGGREGATED);
        let summed = if is_left { Ok(None) } else { self.sum_up(template, binding, &items).await };
        match &summed {
            Ok(Some(rival)) => {
                let text = format!(
                    "{rival} writes the template's status, so the members' is only on its binding"
                );
                put_condition(
                    &mut status.conditions,
                    STATUS_AGGREGATED,
                    false,
                    "AnotherWriter",
                    &text,
                );
                status
                    .conditions
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.observed_generation = Some(binding.generation));
                self.tell(template, "AggregateStatus", Err(&text));
            }
            Err(error) if !is_stale(error) => {
                self.tell(template, "AggregateStatus", Err(&format!("{error:#}")))
            }
            _ => {}
        }

        let reports = within_room(items);
        let has_news = fingerprint(&reports) != binding.reports;
        if has_news || status != binding.status {
            let mut patch = json!({"status": difference(&json!(binding.status), &json!(status))});
            if has_news {
                patch["status"]["aggregatedStatus"] = reports;
            }
            patch["metadata"] = json!({"resourceVersion": binding.version});
            let path = format!("{}/status", self.caches.bindings.path(self.key));
            let written = self.context.api.write_tersely(Verb::Merge, &path, &patch).await?;
            self.caches.bindings.reaches(self.key, &written.version).await;
            if let Some(placed) = placed.filter(|_| is_placed_anew)
                && let Some((_, text)) = placed.verdict()
            {
                self.tell(
                    template,
                    "ScheduleBinding",
                    if placed.is_success() { Ok(text) } else { Err(text) },
                );
            }
            if let Some((phase, text)) = self.rollout.as_ref().filter(|_| has_rolled_on) {
                self.tell_of_rollout(template, *phase, text);
            }
            if is_applied && summed.is_ok() {
                self.tell(template, "AggregateStatus", Ok("The members' statuses are summed up"));
            }
        }
        summed.map(drop)
    }

    /// One for each member that is to have it, and how many of them lack its present form.
    fn reports(&self, binding: &Binding) -> (Vec<StatusItem>, usize) {
        let mut works = self.caches.works.group(self.key);
        works.retain(|work| !work.is_deleted);
        works.sort_by(|a, b| a.member().cmp(b.member()));
        let mut waiting = 0;
        let report = |name: &str| {
            let work =
                works.binary_search_by(|work| work.member().cmp(name)).ok().map(|at| &works[at]);
            let silent = || StatusItem {
                cluster_name: name.into(),
                health: Some(Health::Unknown),
                ..StatusItem::default()
            };
            let item = work.map_or_else(silent, |work| work.item());
            waiting += usize::from(!item.applied || !item.applied_message.is_empty());
            item
        };
        let items = destinations(&binding.spec).into_iter().map(report).collect();
        (items, waiting)
    }

    /// Writes the template's status, or names the writer that has undone the last one. A controller at
    /// the control plane would undo every one, and the two would never stop.
    async fn sum_up(
        &self,
        template: &Arc<Template>,
        binding: &Binding,
        items: &[StatusItem],
    ) -> Result<Option<String>> {
        let (template, object) = self.whole(template).await?;
        let revision =
            self.interpreter.revision(&template.subject.api_version, &template.subject.kind);
        let inputs = fingerprint(&json!([
            items,
            binding.generation,
            template.generation,
            template.uid,
            revision
        ]));
        let last = lock(&self.sums).get(self.key).copied().filter(|last| last.inputs == inputs);
        // A script may tell the time, and the API server may add defaults.
        if last.is_some_and(|last| last.left == fingerprint(&object["status"])) {
            return Ok(None);
        }
        let reports = Some(items).filter(|items| !items.is_empty());
        let summed = self
            .interpreter
            .aggregate_status(&object, reports)
            .await
            .map_err(|error| anyhow!(error))?;
        let (old, new) = (&object["status"], &summed["status"]);
        if old == new || old.is_null() && *new == json!({}) {
            return Ok(None);
        }
        let last = last.filter(|last| last.at.elapsed() < FORGIVEN);
        if let Some(last) = last {
            // One that only removes fields leaves no name. Nor does a replica that is behind, which passes.
            if template.status_writer.is_some() || last.undone >= MOST_UNDONE {
                return Ok(Some(
                    template.status_writer.as_deref().unwrap_or("Another controller").into(),
                ));
            }
            ensure!(last.at.elapsed() >= FIRST_PAUSE * (1 << last.undone), Stale);
        }
        if !template.resource.has_status {
            bail!("{} has no status subresource to hold the sum", template.subject.kind);
        }
        let patch = json!({"metadata": {"resourceVersion": template.version}, "status": difference(old, new)});
        let written = {
            let _turn = self.template_writes.acquire().await;
            self.context
                .api
                .write::<Value>(
                    Verb::Merge,
                    &format!("{}/status", template.path()),
                    &patch,
                    Detail::Whole,
                )
                .await
        };
        let written = match written {
            // What the other has written rules ours out.
            Err(error) if error.code == 422 && template.status_writer.is_some() => {
                return Ok(template.status_writer.clone());
            }
            written => written?,
        };
        let undone = last.map_or(0, |last| last.undone + 1);
        let sum = Sum { inputs, left: fingerprint(&written["status"]), at: Instant::now(), undone };
        lock(&self.sums).insert(self.key.into(), sum);
        template
            .resource
            .cursor
            .reaches(bothy_interpreter::text(&written["metadata"]["resourceVersion"]))
            .await;
        Ok(None)
    }
}

/// Leaves out the statuses that take more than their share, so that one member cannot silence the rest.
fn within_room(mut items: Vec<StatusItem>) -> Value {
    let size =
        |item: &StatusItem| item.status.as_ref().map_or(0, |status| status.to_string().len());
    if items.iter().map(size).sum::<usize>() > ROOM {
        let share = ROOM / items.len();
        items.iter_mut().filter(|item| size(item) > share).for_each(|item| item.status = None);
    }
    let mut all = json!(items);
    without_nulls(&mut all);
    all
}

/// As a merge patch stores it.
fn without_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(without_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(without_nulls);
        }
        _ => {}
    }
}

/// True if that changes it.
pub fn put_condition(
    all: &mut Vec<Condition>,
    type_: &str,
    holds: bool,
    reason: &str,
    message: &str,
) -> bool {
    let status = if holds { "True" } else { "False" };
    let place = all.iter().position(|it| it.type_ == type_);
    let old = place.map(|at| &all[at]).filter(|old| old.status == status);
    if old.is_some_and(|old| old.reason == reason && old.message == message) {
        return false;
    }
    let new = Condition {
        type_: type_.into(),
        status: status.into(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: old
            .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        observed_generation: None,
    };
    match place {
        Some(at) => all[at] = new,
        None => all.push(new),
    }
    true
}

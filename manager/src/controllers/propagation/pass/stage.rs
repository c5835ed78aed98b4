//! Takes a staged rollout one step on, and says where it stands.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use bothy_policy::{
    binding::{destinations, is_suspended},
    failover,
    names::ROLLOUT,
    overrides::selecting,
    rollout::{self, Phase, Plan, RECORD, ROLLED_OUT, Record, Stage, Stop},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

use super::{
    super::{
        agenda::Depth,
        records::{Binding, Override, Presence, Progress, Site, Work, site},
        stopwatches::Laps,
        templates::{Template, digest_of_content},
    },
    Pass,
    status::put_condition,
};
use crate::events::fingerprint;

/// Which members may be given the template as it is now.
pub struct Gate {
    pub revision: String,
    admitted: BTreeSet<String>,
}

impl Gate {
    pub fn is_open(&self, member: &str, work: Option<&Work>) -> bool {
        self.admitted.contains(member) || work.is_some_and(|it| *it.revision == self.revision)
    }
}

/// A digest of what users have written: the template, and the override policies that select it.
fn revision(template: &Template, overrides: &[Arc<Override>]) -> String {
    with_overrides(&template.digest, template, overrides)
}

fn record(binding: &Binding) -> Record {
    binding.annotations.get(RECORD).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
}

/// Whether it has tried this revision, and not come to be healthy with it.
fn ails_with(work: &Work, revision: &str) -> bool {
    *work.revision == *revision
        && !matches!(work.progress(), Progress::Unanswered | Progress::Healthy)
}

fn with_overrides(digest: &str, template: &Template, overrides: &[Arc<Override>]) -> String {
    let selected = selecting(overrides.iter().map(|it| &it.policy), &template.subject);
    let selected = Vec::from_iter(selected.iter().map(|it| json!([it.name, it.spec])));
    format!("{:010x}", fingerprint(&json!([digest, selected])) >> 24)
}

impl Pass<'_> {
    /// None if the binding's changes are not staged.
    pub(super) async fn stage(
        &mut self,
        template: &Template,
        object: &Value,
        overrides: &[Arc<Override>],
        sites: &[Arc<Site>],
        is_frozen: bool,
    ) -> Result<Option<Gate>> {
        let Some(binding) = self.binding.clone() else { return Ok(None) };
        let Some(text) = binding.annotations.get(ROLLOUT) else { return Ok(None) };
        let mut gate = Gate { revision: revision(template, overrides), admitted: BTreeSet::new() };
        let plan = match Plan::parse(text) {
            _ if is_frozen => return Ok(Some(gate)),
            Ok(plan) => plan,
            Err(why) => {
                self.rollout =
                    Some((Phase::InvalidRollout, format!("{ROLLOUT} cannot be read: {why}")));
                return Ok(Some(gate));
            }
        };
        let mut laps = self.fleet.rollouts.of(self.key);
        let stop = |name| self.stop(&binding, site(sites, name)?, &plan, &gate.revision, &mut laps);
        let mut names = BTreeSet::from_iter(destinations(&binding.spec));
        names
            .extend(binding.spec.graceful_eviction_tasks.iter().map(|it| it.from_cluster.as_str()));
        let stops = Vec::from_iter(names.into_iter().filter_map(stop));
        let known = record(&binding);
        let content = with_overrides(&digest_of_content(object.clone()), template, overrides);
        let present = known.clone().for_revision(&gate.revision, &content, &stops);
        let step = rollout::step(plan.max_concurrent, present, &stops);
        match laps.soonest {
            _ if step.phase == Phase::Complete && step.record.is_proven => {}
            Some(delay) => self.agenda.push_after(self.key, Depth::Works, delay),
            // So the next report is more than summed up.
            None => self.agenda.deepen(self.key, Depth::Works),
        }
        if step.record != known {
            let mut new = (*binding).clone();
            new.annotations.insert(RECORD.into(), json!(step.record).to_string());
            self.confirm_template(template).await?;
            self.write_binding(Some(&binding), &new).await?;
        }
        gate.admitted = step.admitted.into_iter().map(String::from).collect();
        self.rollout = Some((step.phase, step.message));
        Ok(Some(gate))
    }

    fn stop<'s>(
        &self,
        binding: &Binding,
        site: &'s Site,
        plan: &Plan,
        revision: &str,
        laps: &mut Laps,
    ) -> Option<Stop<'s>> {
        let member = Some(site.member.name.as_str()).filter(|_| !site.member.is_leaving)?;
        let is_away = site.presence != Presence::Ready || is_suspended(&binding.spec, member);
        let work = self.work_in(member);
        let stage = match (failover::leaving(&binding.spec, member), work) {
            (Some(task), Some(work)) if ails_with(&work, revision) => {
                Stage::Failed(task.message.clone())
            }
            (Some(_), _) => return None,
            (None, None) => Stage::Absent,
            (None, Some(work)) if work.is_deleted => Stage::Absent,
            (None, Some(work)) if *work.revision != *revision => match &work.blocked {
                Some(why) => Stage::Blocked(why.to_string()),
                None => Stage::Earlier,
            },
            (None, Some(work)) => match work.progress() {
                Progress::Healthy => Stage::Healthy,
                Progress::Refused => Stage::Failed(work.item().applied_message),
                Progress::Unanswered if is_away => Stage::Sent,
                _ if laps.has_lasted(format!("{member} {revision}"), plan.timeout) => {
                    Stage::Failed(format!("it was not healthy within {}s", plan.timeout.as_secs()))
                }
                Progress::Unanswered => Stage::Sent,
                Progress::Applied | Progress::Unhealthy => Stage::Starting,
            },
        };
        Some(Stop { member, wave: plan.wave_of(&site.member), is_away, stage })
    }

    /// Whether a rollout is halted, or would be if `member` were evicted. No other would then get a first copy.
    pub(super) fn would_halt(&self, binding: &Binding, member: &str) -> bool {
        let Some(text) = binding.annotations.get(ROLLOUT) else { return false };
        let Record { revision, failed_in, is_proven, .. } = record(binding);
        let ails = self.work_in(member).is_some_and(|work| ails_with(&work, &revision));
        Plan::parse(text).is_err() || !is_proven && (failed_in.is_some() || ails)
    }

    /// Whether a staged rollout has left any member with an earlier revision.
    pub(super) fn has_laggards(&self, binding: &Binding, template: &Template) -> bool {
        binding.annotations.contains_key(ROLLOUT) && {
            let overrides = self.caches.overrides.reaching(&template.subject.namespace);
            let latest = revision(template, &overrides);
            self.caches
                .works
                .group(self.key)
                .iter()
                .any(|it| *it.revision != latest && !it.is_deleted)
        }
    }

    /// Puts what [`Pass::stage`] has found among the conditions of `binding`. True if its phase is new.
    pub(super) fn record_rollout(
        &self,
        binding: &Binding,
        conditions: &mut Vec<Condition>,
    ) -> bool {
        if !binding.annotations.contains_key(ROLLOUT) {
            conditions.retain(|it| it.type_ != ROLLED_OUT);
        }
        let Some((phase, message)) = &self.rollout else { return false };
        let reason = format!("{phase:?}");
        let is_new = !conditions.iter().any(|it| it.type_ == ROLLED_OUT && it.reason == reason);
        let holds = matches!(phase, Phase::CatchingUp | Phase::Complete);
        put_condition(conditions, ROLLED_OUT, holds, &reason, message);
        is_new
    }

    pub(super) fn tell_of_rollout(&self, template: &Template, phase: Phase, text: &str) {
        match phase {
            Phase::Halted | Phase::InvalidRollout => self.tell(template, "Rollout", Err(text)),
            Phase::CatchingUp | Phase::Complete => self.tell(template, "Rollout", Ok(text)),
            Phase::Progressing => {}
        }
    }
}

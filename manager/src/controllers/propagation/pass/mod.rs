//! One pass over a template: its claim, its binding, its Works and its status, in that order.
//!
//! Every step is worked out afresh from what the API server holds, so a pass may end anywhere. Every
//! name follows from the template's, so nothing is made twice. And a pass [confirms](confirm) what
//! it has read before it writes, so a cache that is behind another replica undoes nothing.

mod allot;
mod bind;
mod claim;
mod confirm;
mod deliver;
mod delivery;
mod evict;
mod failover;
mod place;
mod retire;
mod stage;
mod status;

use std::{ops::Deref, sync::Arc, time::Instant};

use anyhow::Result;
use bothy_daemon::lock;
use bothy_interpreter::Interpreter;
use bothy_policy::rollout::Phase;
use serde_json::{Map, Value};

use super::{
    Fleet,
    agenda::Depth,
    metrics::result,
    records::{Binding, Site},
    templates::Template,
};
use crate::reconcile::{Next, Stale, is_stale};
use confirm::Confirmed;
pub use status::Sum;

struct Pass<'a> {
    fleet: &'a Fleet<'a>,
    key: &'a str,
    interpreter: Arc<Interpreter>,
    binding: Option<Arc<Binding>>,
    /// The UIDs of templates of this key that are known to be gone.
    deleted: Vec<String>,
    confirmed: Confirmed,
    /// Where a staged rollout stands, once the Works have been seen to.
    rollout: Option<(Phase, String)>,
}

impl<'a> Deref for Pass<'a> {
    type Target = Fleet<'a>;

    fn deref(&self) -> &Fleet<'a> {
        self.fleet
    }
}

impl Fleet<'_> {
    /// `workers` is how many its queue has.
    pub async fn pass(&self, key: &str, workers: u16) -> Result<Next> {
        let templates = self.templates.get(key);
        let interpreter = self.interpreters.current();
        let is_scripted = |it: &Arc<Template>| {
            interpreter.revision(&it.subject.api_version, &it.subject.kind) != 0
        };
        let most = if templates.iter().flatten().any(is_scripted) {
            (workers / 2).max(1)
        } else {
            u16::MAX
        };
        let Some(depth) = self.agenda.begin(key, most) else { return Ok(Next::Rest) };
        let binding = self.caches.bindings.get(key);
        let (deleted, mut seen_to) = (self.templates.deletions(key), 0);
        let outcome = match templates {
            Some(templates) if self.settings.follows_policies || binding.is_none() => {
                seen_to = if depth == Depth::Status { 0 } else { deleted.len() };
                let mut pass = Pass {
                    deleted,
                    fleet: self,
                    key,
                    interpreter,
                    binding,
                    confirmed: Confirmed::default(),
                    rollout: None,
                };
                Box::pin(pass.run(templates, depth)).await
            }
            _ => Ok(()),
        };
        self.agenda.end(key);
        if outcome.is_ok() {
            self.templates.forget_deletions(key, seen_to);
        }
        outcome.map(|()| Next::Rest).or_else(|error| {
            // The binding may have been written, and its Works not.
            self.agenda.deepen(key, if depth == Depth::Status { depth } else { Depth::Works });
            if is_stale(&error) { Ok(Next::LookAgain) } else { Err(error) }
        })
    }
}

impl Pass<'_> {
    async fn run(&mut self, mut templates: Vec<Arc<Template>>, depth: Depth) -> Result<()> {
        templates.retain(|template| !template.is_gone);
        if self.binding.is_none() {
            lock(&self.sums).remove(self.key);
            self.failovers.forget(self.key);
            self.rollouts.forget(self.key);
            self.leave_line(self.key);
        }
        if depth == Depth::Status {
            let resource = self.binding.as_ref().map(|binding| &binding.spec.resource);
            let own = templates.iter().find(|it| {
                resource.is_some_and(|own| {
                    own.uid == it.uid && own.api_version == it.subject.api_version
                })
            });
            let Some(own) = own else { return Ok(()) };
            return self.report(own, None).await;
        }
        // To uninstall the kind is not to ask for the members to be emptied.
        if self.caches.bindings.is_uninstalled() {
            let Some(binding) = self.binding.as_ref().filter(|it| it.is_deleted) else {
                return Ok(());
            };
            return self.remove_binding(binding).await;
        }
        if self.retire(&templates).await? {
            return Ok(());
        }
        let since = Instant::now();
        let standing = self.choose(&templates)?;
        self.metrics.matching.observe(since.elapsed().as_secs_f64());
        let Some(mut standing) = standing else { return Ok(()) };
        if let Some(binding) = self.binding.clone().filter(|binding| binding.is_deleted) {
            return self.let_go(&binding, &standing).await;
        }

        let since = Instant::now();
        let bound = async {
            self.claim(&mut standing).await?;
            self.bind(&mut standing).await
        };
        let bound = bound.await;
        let failure = bound.as_ref().err().filter(|error| !is_stale(error));
        if let Some(error) = failure {
            self.warn(&standing.template, "ApplyPolicyFailed", &format!("{error:#}"));
            let text = format!("For {}: {error:#}", self.key);
            for requirer in &standing.requirers {
                self.context.events.warn_about(
                    requirer.subject(),
                    "SyncScheduleResultToDependenciesFailed",
                    &text,
                );
            }
        }
        if standing.policy.is_some() {
            let result =
                result(failure.is_none() && bound.as_ref().map_or(true, |it| it.fault.is_none()));
            self.metrics.attempts.get_or_create(&result).inc();
            self.metrics.applying.get_or_create(&result).observe(since.elapsed().as_secs_f64());
        }
        let bound = bound?;

        let mut delivered = Ok(());
        if (depth == Depth::Works || bound.is_written || self.has_spare_work())
            && (self.binding.is_some() || standing.goes_everywhere)
        {
            let since = Instant::now();
            delivered = self.deliver(&mut standing, bound.is_frozen).await;
            let result = result(delivered.as_ref().err().is_none_or(is_stale));
            self.metrics.syncing.get_or_create(&result).observe(since.elapsed().as_secs_f64());
        }
        match self.binding.clone() {
            Some(binding) if bind::is_spent(&binding) && delivered.is_ok() => {
                self.remove_binding(&binding).await?
            }
            _ => self.report(&standing.template, bound.placed.as_ref()).await?,
        }
        delivered.and(bound.fault.map_or(Ok(()), Err))
    }

    /// The template with its text, and parsed.
    async fn whole(&self, template: &Arc<Template>) -> Result<(Arc<Template>, Value)> {
        let mut template = template.clone();
        if template.text.is_none() {
            template = self.reread(&template).await?;
            self.templates.complete(&template);
        }
        let object = serde_json::from_str(template.text.as_deref().unwrap_or_default())?;
        Ok((template, object))
    }

    fn sites(&self) -> Vec<Arc<Site>> {
        self.caches.sites.all()
    }

    fn warn(&self, template: &Template, reason: &str, text: &str) {
        self.context.events.warn_about(template.about(), reason, text);
    }

    fn inform(&self, template: &Template, reason: &str, text: &str) {
        self.context.events.inform(template.about(), reason, text);
    }

    /// Tells of a success on the binding, and of a failure also on the template, where users look first.
    fn tell(&self, template: &Template, step: &str, outcome: Result<&str, &str>) {
        let (events, binding) =
            (&self.context.events, self.binding.as_ref().map(|it| it.subject()));
        match outcome {
            Ok(text) => _ = binding.map(|it| events.inform(it, &format!("{step}Succeed"), text)),
            Err(text) => {
                for subject in binding.into_iter().chain([template.about()]) {
                    events.warn_about(subject, &format!("{step}Failed"), text);
                }
            }
        }
    }
}

/// The merge patch that makes `new` of `old`.
fn difference(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let removed =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed
        .map(|(key, value)| (key.clone(), difference(old.get(key).unwrap_or(&Value::Null), value)));
    Map::from_iter(removed.chain(changed)).into()
}

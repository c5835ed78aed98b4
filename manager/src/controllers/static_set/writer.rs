//! The writes of one look at a set. One that fails holds up no other node's.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use bothy_api::static_set::{Action, Order, report_key};
use bothy_rest::{Detail, Error, Rest, Verb, escape};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tracing::info;

use super::{
    plan::Step,
    records::{self, Write},
    survey::Survey,
};
use crate::{
    cache::{Node, Pod},
    reconcile::Next,
};

/// For how many members one look writes, so that a failure is noticed soon in a large fleet too.
const BATCH: usize = 50;

pub struct Writer<'a> {
    api: &'a Rest,
    must_look_again: bool,
    /// The first, and what it was about.
    failure: Option<(String, Error)>,
}

impl<'a> Writer<'a> {
    pub fn new(api: &'a Rest) -> Self {
        Self { api, must_look_again: false, failure: None }
    }

    /// Brings members into line with their steps. True if there is more to do, or to wait for.
    pub async fn members(
        &mut self,
        set: &Order,
        survey: &Survey,
        steps: &[Step],
        promises: &mut HashMap<String, Value>,
    ) -> bool {
        let mut jobs = Vec::new();
        for ((member, objects), step) in survey.members.iter().zip(&survey.objects).zip(steps) {
            let node = objects.node.as_deref().filter(|_| member.order != step.order);
            let pod = objects.pod.as_deref().filter(|pod| match step.needs_upgrade {
                None => pod.needs_upgrade == Some(true),
                wanted => pod.needs_upgrade != wanted,
            });
            let applies = step.order.as_ref().is_some_and(|order| order.action == Action::Apply);
            if node.is_some() || pod.is_some() {
                jobs.push(((!member.may_apply(), !applies), step, node, pod));
            }
        }
        // Withdrawals, then new turns. Shuffled, so that nodes that cannot be written starve no others.
        fastrand::shuffle(&mut jobs);
        jobs.sort_by_key(|(rank, ..)| *rank);
        let is_more = jobs.len() > BATCH;
        for ((_, is_no_turn), step, node, pod) in jobs.into_iter().take(BATCH) {
            if let Some(node) = node {
                let mut annotations =
                    json!({set.key(): step.order.as_ref().map(|it| json!(it).to_string())});
                if step.doubts_report {
                    annotations[report_key(&set.namespace, &set.name)] = Value::Null;
                }
                let written = self.annotate(node, annotations).await;
                // A request that got no answer may yet be carried out, and a conflict may be with our own.
                if !is_no_turn && !matches!(written, Some(400 | 403 | 413 | 422)) {
                    promises.insert(node.name.clone(), json!(node.version));
                }
                if !is_no_turn && written.is_none() {
                    let Order { namespace, name, hash, .. } = set;
                    info!(
                        namespace,
                        name,
                        hash,
                        node = node.name,
                        "ordered a static pod's upgrade"
                    );
                }
            }
            if let Some(pod) = pod {
                self.mark(pod, step.needs_upgrade == Some(true)).await;
            }
        }
        for worker in &survey.spent {
            let write = records::delete_at(worker.path(), &worker.uid);
            self.all("the deletion of yurt-manager's worker", [write]).await;
        }
        self.must_look_again |= !promises.is_empty();
        is_more && self.failure.is_none()
    }

    /// Only over the version that the decision rested on. Gives the status of a failure.
    pub async fn annotate(&mut self, node: &Node, annotations: Value) -> Option<u16> {
        let patch =
            json!({"metadata": {"resourceVersion": node.version, "annotations": annotations}});
        let path = format!("/api/v1/nodes/{}", escape(&node.name));
        self.all(&format!("node {}", node.name), [(Verb::Merge, path, patch)]).await
    }

    /// Sets `PodNeedUpgrade`, and leaves kubelet's conditions alone.
    pub async fn mark(&mut self, pod: &Pod, needs_upgrade: bool) {
        let condition = json!({
            "type": "PodNeedUpgrade",
            "status": if needs_upgrade { "True" } else { "False" },
            "lastTransitionTime": Time(Timestamp::now()),
        });
        let body = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": pod.name, "resourceVersion": pod.version},
            "status": {"conditions": [condition]},
        });
        let path = format!("{}/status?fieldManager={}&force=true", pod.path(), crate::NAME);
        self.all(&format!("pod {}", pod.name), [(Verb::Apply, path, body)]).await;
    }

    /// In their order, up to the first that fails. Gives its status.
    pub async fn all(
        &mut self,
        what: &str,
        writes: impl IntoIterator<Item = Write>,
    ) -> Option<u16> {
        for (verb, path, body) in writes {
            let Err(error) = self.api.write::<IgnoredAny>(verb, &path, &body, Detail::Whole).await
            else {
                continue;
            };
            let code = error.code;
            match code {
                404 | 409 => self.look_again(),
                _ => drop(self.failure.get_or_insert((what.into(), error))),
            }
            return Some(code);
        }
        None
    }

    pub fn look_again(&mut self) {
        self.must_look_again = true;
    }

    /// A failure that will not pass by itself.
    pub fn refusal(&self) -> Option<String> {
        let (what, error) = self.failure.as_ref()?;
        matches!(error.code, 400 | 403 | 413 | 422).then(|| format!("Cannot write {what}: {error}"))
    }

    pub fn outcome(self) -> Result<Next> {
        match self.failure {
            Some((what, error)) => Err(anyhow!("cannot write {what}: {error}")),
            None if self.must_look_again => Ok(Next::LookAgain),
            None => Ok(Next::Rest),
        }
    }
}

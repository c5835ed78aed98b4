//! Carries out the steps of one pass.

use std::collections::HashSet;

use anyhow::anyhow;
use bothy_api::daemon_set::{Phase, Record};
use bothy_rest::{Detail, Error, Result, Verb, found};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tracing::info;

use super::{
    DaemonPods, notes, ota,
    placement::Placement,
    restore, revisions,
    set::DaemonSet,
    spot::{Spot, Step},
};
use crate::{
    cache::{Pod, Version, daemon_pod::ROLLBACK_GATE},
    context::Context,
    events::Repeat,
    reconcile::Next,
};

/// Then the rest are decided anew, as the writes bring another pass.
const MAX_WRITES: usize = 250;

pub struct Writer<'a> {
    pub settings: &'a DaemonPods,
    pub context: &'a Context,
    pub set: Option<&'a DaemonSet>,
    pub record_key: String,
    pub deleted: &'a mut HashSet<String>,
}

/// `is_news` is false where each pass finds the same failure again.
pub fn tell_failure(
    context: &Context,
    set: &DaemonSet,
    hash: &str,
    node: &str,
    why: &str,
    is_news: bool,
) {
    let (reason, text) = ("UpgradeFailed", format!("Revision {hash} on node {node}: {why}"));
    if is_news {
        context.events.tell(set.subject(), reason, &text, Repeat::Always);
    } else {
        context.events.warn_about(set.subject(), reason, &text);
    }
}

impl Writer<'_> {
    /// A step that fails holds up no other.
    pub async fn carry_out(
        mut self,
        spots: &[Spot],
        steps: Vec<(usize, Step<'_>)>,
    ) -> anyhow::Result<Next> {
        let (mut outcome, mut written) = (Ok(Next::Rest), 0);
        for (place, step) in steps {
            let spot = &spots[place];
            match self.take(spot, step).await {
                Ok(()) => written += 1,
                Err(Error { code: 404 | 409, .. }) => outcome = outcome.and(Ok(Next::LookAgain)),
                Err(error) => {
                    let text = format!("cannot upgrade node {}: {error}", spot.node.name);
                    if let Some(set) = self.set.filter(|_| is_refusal(&error)) {
                        self.context.events.warn_about(set.subject(), "UpgradeRefused", &text);
                    }
                    outcome = outcome.and(Err(anyhow!(text)));
                }
            }
            if written == MAX_WRITES {
                break;
            }
        }
        outcome
    }

    async fn take(&mut self, spot: &Spot, step: Step<'_>) -> Result<()> {
        match step {
            Step::Record(record) => self.record(spot, record.as_ref()).await,
            Step::Note(pod, notes) => notes::write(&self.context.api, pod, notes).await,
            Step::Delete(pod) => self.delete(pod, Some(&pod.version)).await,
            Step::Replace(pod, hash) => {
                notes::write(&self.context.api, pod, vec![notes::replaced(&hash)]).await?;
                self.delete(pod, None).await
            }
            Step::Restore(record) => self.restore(spot, &record).await,
            Step::Ungate(pod) => {
                let gates = [json!({"name": ROLLBACK_GATE, "$patch": "delete"})];
                let patch =
                    json!({"metadata": {"uid": pod.uid}, "spec": {"schedulingGates": gates}});
                self.send(Verb::Strategic, &pod.path(), &patch).await
            }
        }
    }

    async fn record(&self, spot: &Spot, record: Option<&Record>) -> Result<()> {
        let node = &spot.node.name;
        let annotations = json!({&self.record_key: record.map(serde_json::to_string).transpose()?});
        let metadata = json!({"resourceVersion": spot.node.version, "annotations": annotations});
        self.send(Verb::Merge, &format!("/api/v1/nodes/{node}"), &json!({"metadata": metadata}))
            .await?;
        if let Some((set, Record { phase, attempted, reason, .. })) = self.set.zip(record)
            && spot.record.as_ref().is_some_and(|before| before.phase != *phase)
        {
            let (namespace, name) = (&set.namespace, &set.name);
            info!(
                namespace,
                name,
                node,
                ?phase,
                attempted,
                reason,
                "a DaemonSet's upgrade moved on"
            );
            if *phase == Phase::Failed {
                tell_failure(self.context, set, attempted, node, reason, true);
                self.count("failed");
            }
        }
        Ok(())
    }

    async fn delete(&mut self, pod: &Pod, version: Option<&Version>) -> Result<()> {
        let options = json!({"preconditions": {"uid": pod.uid, "resourceVersion": version}});
        let mut outcome = self.send(Verb::Delete, &pod.path(), &options).await;
        // It may have gone through all the same, and the cache may be behind.
        if outcome.as_ref().is_err_and(|error| matches!(error.code, 0 | 500..)) {
            let now = found(self.context.api.get::<Pod>(&pod.path()).await)?;
            if now.is_none_or(|now| now.is_terminating || now.uid != pod.uid) {
                outcome = Ok(());
            }
        }
        outcome?;
        self.deleted.insert(pod.uid.clone());
        info!(pod.namespace, pod.name, pod.node, "deleted a DaemonSet's pod, to replace it");
        self.count("deleted");
        Ok(())
    }

    async fn restore(&mut self, spot: &Spot, record: &Record) -> Result<()> {
        let Some(set) = self.set else { return Ok(()) };
        let (api, hash) = (&self.context.api, &record.current);
        let Some(template) = revisions::template(api, &set.namespace, &set.uid, hash).await? else {
            let why = "the DaemonSet no longer has that revision";
            return self.record(spot, Some(&ota::given_up(record, why))).await;
        };
        let placement = Placement::deserialize(&template["spec"]).unwrap_or_default();
        if let Some(why) = ota::obstacle(record, &placement.fit(&spot.node)) {
            return self.record(spot, Some(&ota::given_up(record, &why))).await;
        }
        let pod = restore::pod(set, &template, hash, &spot.node.name);
        let pods = format!("/api/v1/namespaces/{}/pods", set.namespace);
        // The pod in place stays unless another can be made.
        match self.send(Verb::Create, &format!("{pods}?dryRun=All"), &pod).await {
            Err(error) if is_refusal(&error) => {
                return self.record(spot, Some(&ota::given_up(record, &error.message))).await;
            }
            tried => tried?,
        }
        self.record(spot, Some(record)).await?;
        for newer in spot.live() {
            found(self.delete(newer, None).await)?;
        }
        self.send(Verb::Create, &pods, &pod).await?;
        self.count("restored");
        Ok(())
    }

    async fn send(&self, verb: Verb, path: &str, body: &Value) -> Result<()> {
        self.context.api.write::<IgnoredAny>(verb, path, body, Detail::Whole).await.map(drop)
    }

    fn count(&self, step: &'static str) {
        self.settings.steps.get_or_create(&[("step", step)]).inc();
    }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code, 400 | 403 | 422)
}

//! Follows the policies and the Clusters, and writes the taints.

use anyhow::{Context as _, Result};
use bothy_interpreter::text;
use bothy_policy::taints::{Tainter, unheeded};
use bothy_rest::Verb;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::{Settings, policy::Policy};
use crate::{
    cache::{Cache, while_complete},
    context::Context,
    controllers::cluster::Member,
    queue::Queue,
    reconcile::{self, Next, every},
};

const WORKERS: u16 = 5;

pub async fn run(context: &Context, settings: &Settings) {
    let members = context.cache::<Member>();
    // Nothing else is watched at a control plane that has no kind Cluster.
    let act = async || {
        let policies = context.cache::<Policy>();
        let act = async || {
            let queue = Queue::default();
            Keeper { context, settings, members: &members, policies: &policies, queue }.act().await;
        };
        while_complete(&[&policies], act).await;
    };
    while_complete(&[&members], act).await;
}

struct Keeper<'a> {
    context: &'a Context,
    settings: &'a Settings,
    members: &'a Cache<Member>,
    policies: &'a Cache<Policy>,
    queue: Queue,
}

impl Keeper<'_> {
    async fn act(&self) {
        tokio::join!(
            self.members.follow(|old, new| self.note_member(old, new)),
            self.policies.follow(|_, new| self.note_policy(new)),
            every(self.settings.resync, || self.push_all()),
            reconcile::work(self.context, &self.queue, WORKERS, async |key| self.look(key).await),
        );
    }

    fn push_all(&self) {
        self.members.all().iter().for_each(|member| self.queue.push(&member.name));
    }

    fn note_member(&self, old: Option<&Member>, new: Option<&Member>) {
        // Most changes are of the summaries, which call for nothing.
        let [before, after] = [old, new]
            .map(|one| one.map(|one| (&one.uid, one.generation, &one.labels, &one.conditions)));
        if let Some(member) = new.filter(|_| before != after && !self.policies.all().is_empty()) {
            self.queue.push(&member.name);
        }
    }

    /// A deletion counts too, since that policy may have overruled another.
    fn note_policy(&self, new: Option<&Policy>) {
        if let Some(policy) = new {
            for text in unheeded(&policy.spec, self.settings.allows_no_execute) {
                if self.context.events.warn_about(policy.subject(), "TaintPolicyUnheeded", &text) {
                    warn!(policy = policy.metadata.name, why = text, "a taint policy is unheeded");
                }
            }
        }
        self.push_all();
    }

    async fn look(&self, name: &str) -> Result<Next> {
        let Some(member) = self.members.get(name) else { return Ok(Next::Rest) };
        // The sort is stable, so those of one second stay in the order of their names.
        let mut policies = self.policies.all();
        policies.sort_by(|a, b| a.metadata.creation_timestamp.cmp(&b.metadata.creation_timestamp));
        let tainter = Tainter {
            policies: &Vec::from_iter(policies.iter().map(|policy| &policy.spec)),
            allows_no_execute: self.settings.allows_no_execute,
        };
        let now = json!(Time(Timestamp::now()));
        let taints =
            tainter.taints(&member.for_affinities(), &member.conditions, &member.taints, &now);
        if taints == member.taints {
            return Ok(Next::Rest);
        }
        self.write(&member, &taints).await.context("cannot write the Cluster's taints")
    }

    async fn write(&self, member: &Member, taints: &[Value]) -> bothy_rest::Result<Next> {
        let patch = json!({
            "metadata": {"resourceVersion": member.version},
            "spec": {"taints": (!taints.is_empty()).then_some(taints)},
        });
        let (path, events) = (self.members.served().path(&member.name), &self.context.events);
        let written = self.context.api.write_tersely(Verb::Merge, &path, &patch).await;
        if let Ok(written) = &written {
            let change = change(&member.taints, taints);
            info!(cluster = member.name, change, "followed the taint policies");
            let text = format!("ClusterTaintPolicies {change}");
            events.inform(member.subject(), "TaintClusterSucceed", &text);
            self.members.reaches(&written.version).await;
        }
        reconcile::unless_stale(written).inspect_err(|error| {
            events.warn_about(member.subject(), "TaintClusterFailed", &error.message);
        })
    }
}

fn change(before: &[Value], after: &[Value]) -> String {
    let named = |taint: &Value| match ["key", "value", "effect"].map(|it| text(&taint[it])) {
        [key, "", effect] => format!("{key}:{effect}"),
        [key, value, effect] => format!("{key}={value}:{effect}"),
    };
    let parts = [("added", after, before), ("removed", before, after)].map(|(verb, own, other)| {
        let names = Vec::from_iter(own.iter().filter(|it| !other.contains(it)).map(named));
        (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")))
    });
    Vec::from_iter(parts.into_iter().flatten()).join(" and ")
}

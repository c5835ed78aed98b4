//! Follows the Clusters, and sees to one that is not deleted.

use std::time::Duration;

use anyhow::{Context as _, Result};
use bothy_api::{cluster::LEASE_NAMESPACE, names::execution_namespace};
use bothy_daemon::describe;
use bothy_interpreter::text;
use bothy_rest::{Error, Verb, found};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};
use tracing::warn;

use super::{
    Settings,
    member::Member,
    namespaces::{Namespace, SHARED},
    pulse::{Heartbeat, Stopwatches},
    rights::{self, Rights},
    spec,
};
use crate::{
    cache::{Cache, Needed, while_complete},
    context::Context,
    queue::Queue,
    reconcile::{self, Next, every},
};

/// In the queue, it stands for the shared namespaces. No Cluster can have this name.
const ALL_SHARED: &str = "(namespaces)";

pub async fn run(context: &Context, settings: &Settings) {
    let members = context.cache::<Member>();
    // Nothing else is watched at a control plane that has no kind Cluster.
    let act = async || {
        let (namespaces, leases, rights) = (context.cache(), context.cache(), Rights::new(context));
        let needed = [&rights.needed()[..], &[&namespaces as &dyn Needed, &leases]].concat();
        let act = async || {
            let keeper = Keeper {
                context,
                settings,
                members: &members,
                namespaces: &namespaces,
                leases: &leases,
                rights: &rights,
                queue: Queue::default(),
                silent: Stopwatches::default(),
                leaving: Stopwatches::default(),
                terminating: Stopwatches::default(),
            };
            keeper.act().await;
        };
        while_complete(&needed, act).await;
    };
    while_complete(&[&members], act).await;
}

pub struct Keeper<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub members: &'a Cache<Member>,
    pub namespaces: &'a Cache<Namespace>,
    leases: &'a Cache<Heartbeat>,
    pub rights: &'a Rights,
    pub queue: Queue,
    /// By member.
    silent: Stopwatches,
    /// By member.
    pub leaving: Stopwatches,
    /// By namespace.
    pub terminating: Stopwatches,
}

impl Drop for Keeper<'_> {
    fn drop(&mut self) {
        self.settings.metrics.clear();
    }
}

impl Keeper<'_> {
    async fn act(&self) {
        let Self { context, settings, queue, .. } = self;
        let check = || {
            let all = self.members.all();
            all.iter().filter(|one| self.is_overdue(one)).for_each(|one| queue.push(&one.name));
        };
        tokio::join!(
            self.members.follow(|old, new| self.note_member(old, new)),
            self.namespaces.follow(|old, new| self.note_namespace(old, new)),
            self.leases
                .follow(|_, new| new.iter().for_each(|it| self.silent.reset(&it.metadata.name))),
            self.rights.follow(|member| queue.push(member)),
            every(Some(settings.period), check),
            every(settings.resync, || self.push_all()),
            reconcile::work(context, queue, settings.workers, async |key| self.look(key).await),
        );
    }

    fn push_all(&self) {
        self.members.all().iter().for_each(|member| self.queue.push(&member.name));
    }

    fn note_member(&self, old: Option<&Member>, new: Option<&Member>) {
        let Some(name) = new.or(old).map(|member| &member.name) else { return };
        let [before, after] =
            [old, new].map(|one| one.map(|one| (&one.uid, one.pulls, one.ready())));
        if before != after {
            self.silent.forget(name);
        }
        if old.map(|one| &one.uid) != new.map(|one| &one.uid) {
            self.leaving.forget(name);
        }
        if new.is_some() {
            self.silent.read(name);
        }
        self.settings.metrics.show(name, new);
        // Most changes are of the summaries, which call for nothing.
        let [before, after] = [old, new].map(|one| {
            one.map(|one| (&one.uid, one.generation, &one.finalizers, one.is_deleted, one.ready()))
        });
        if before != after {
            self.queue.push(name);
        }
    }

    fn note_namespace(&self, old: Option<&Namespace>, new: Option<&Namespace>) {
        let Some(namespace) = new.or(old) else { return };
        if !new.is_some_and(|new| new.is_deleted) {
            self.terminating.forget(&namespace.name);
        }
        match namespace.member() {
            Some(member) => self.queue.push(member),
            None => {
                self.queue.push(ALL_SHARED);
                self.push_all();
            }
        }
    }

    fn grace(&self, member: &Member) -> Duration {
        member.ready().map_or(self.settings.startup_grace, |_| self.settings.grace)
    }

    fn is_overdue(&self, member: &Member) -> bool {
        member.pulls
            && member.ready() != Some("Unknown")
            && self.silent.read(&member.name) > self.grace(member)
    }

    async fn look(&self, key: &str) -> Result<Next> {
        if key == ALL_SHARED {
            for namespace in SHARED.iter().filter_map(|name| self.namespaces.get(name)) {
                if namespace.is_ours {
                    self.finalize(key, &namespace).await?;
                }
            }
            return Ok(Next::Rest);
        }
        let Some(member) = self.members.get(key) else { return self.sweep(key).await };
        if self.is_overdue(&member) && self.is_silent(&member).await? {
            let patch = spec::unknown(&member, &now());
            let next = self.patch(&member, "/status", &patch).await.context("cannot set Ready")?;
            if let Next::Rest = next {
                warn!(cluster = key, grace = ?self.grace(&member), "the member is silent");
            }
            return Ok(next);
        }
        if member.is_deleted {
            let removed = self.remove(&member).await;
            return self.report(&member, "RemoveExecutionSpaceFailed", removed);
        }
        if !member.pulls {
            let text = "bothy-manager dials no member, so nothing is delivered to this one: set \
                        spec.syncMode to Pull, and run an agent in it";
            self.context.events.warn_about(member.subject(), "PushNotSupported", text);
        }
        // Agents take the finalizer to mean that the namespace is there. But no failure may keep a
        // member that is in use from its taints.
        let provided = self.provide(&member).await;
        let provided = self.report(&member, "CreateExecutionSpaceFailed", provided);
        let mut next = Next::Rest;
        if matches!(provided, Ok(true)) || member.is_held() || member.ready().is_some() {
            next = self.complete(&member).await?;
        }
        provided.map(|_| next)
    }

    /// Asks the API server, since the watch may lag, or this process have been frozen.
    async fn is_silent(&self, member: &Member) -> Result<bool> {
        let name = &member.name;
        let seen = self.leases.get(&format!("{LEASE_NAMESPACE}/{name}"));
        let path =
            format!("/apis/coordination.k8s.io/v1/namespaces/{LEASE_NAMESPACE}/leases/{name}");
        let live = found(self.context.api.get::<Heartbeat>(&path).await);
        // While the API server fails, members cannot renew either.
        if !live.as_ref().is_ok_and(|live| live.is_none() || live.as_ref() == seen.as_deref()) {
            self.silent.reset(name);
        }
        live.context("cannot read the member's Lease")?;
        Ok(self.is_overdue(member))
    }

    /// Makes its namespaces and its rights. False while an old namespace is in the way.
    async fn provide(&self, member: &Member) -> Result<bool> {
        let (own, objects) = (execution_namespace(&member.name), rights::objects(&member.name)?);
        for wanted in objects.iter().filter(|object| object["kind"] == "Namespace") {
            let name = text(&wanted["metadata"]["name"]);
            match self.namespaces.get(name) {
                Some(namespace) if namespace.is_deleted => {
                    self.finalize(&member.name, &namespace).await?;
                    return Ok(false);
                }
                Some(_) => {}
                None => {
                    if self.make_namespace(wanted).await? && name == own {
                        let (events, text) =
                            (&self.context.events, format!("Made the namespace {own}"));
                        events.inform(member.subject(), "CreateExecutionSpaceSucceed", &text);
                    }
                }
            }
        }
        if member.pulls {
            self.rights.grant(&member.name, objects).await?;
        }
        Ok(true)
    }

    /// Writes its finalizer, defaults and taints.
    async fn complete(&self, member: &Member) -> Result<Next> {
        let (events, now) = (&self.context.events, now());
        if member.has_empty_range {
            let text = "A range in spec.resourceModels has a max that is not above its min";
            events.warn_about(member.subject(), "InvalidSpec", text);
        }
        let mut tidied = spec::tidied(member, self.settings.has_models);
        let (patch, next) = loop {
            let Some(patch) = spec::patch(member, tidied.clone(), &now) else {
                return Ok(Next::Rest);
            };
            match self.patch(member, "", &patch).await {
                // What an older CRD let in is refused once it is touched.
                Err(Error { code: 422, message, .. }) if !tidied.is_empty() => {
                    events.warn_about(member.subject(), "InvalidSpec", &message);
                    tidied.clear();
                }
                next => break (patch, next.context("cannot update the Cluster")),
            }
        };
        if patch["spec"].get("taints").is_none() {
            return next;
        }
        if let Ok(Next::Rest) = next {
            let text = match spec::health_taint(member) {
                Some(key) => format!("The member is not Ready, and has the taint {key}:NoSchedule"),
                None => "The member is Ready, and has no taint for its health".into(),
            };
            events.inform(member.subject(), "TaintClusterSucceed", &text);
        }
        self.report(member, "TaintClusterFailed", next)
    }

    async fn patch(&self, member: &Member, part: &str, patch: &Value) -> Result<Next, Error> {
        let path = self.members.served().path(&member.name) + part;
        let written = self.context.api.write_tersely(Verb::Merge, &path, patch).await;
        if let Ok(written) = &written {
            self.members.reaches(&written.version).await;
        }
        reconcile::unless_stale(written)
    }

    fn report<T>(&self, member: &Member, reason: &str, outcome: Result<T>) -> Result<T> {
        if let Err(error) = &outcome {
            self.context.events.warn_about(member.subject(), reason, &describe(&**error));
        }
        outcome
    }
}

fn now() -> Value {
    json!(Time(Timestamp::now()))
}

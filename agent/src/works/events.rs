//! Karmada's Events. They tell of changes to a Work's status, so a restart repeats none.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_api::{
    names::annotation::TEMPLATE_UID,
    work::{APPLIED, DISPATCHING, Health, INTERPRETED, Work},
};
use bothy_daemon::{Backoff, lock};
use futures::{FutureExt, future::join_all};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::Resource;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue, value::to_raw_value};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{
    conditions::{REFLECT_FAILED, find},
    digest,
    manifest::Target,
    rest::{Error, Rest, Verb, escape},
    state::State,
    status::{Update, reported},
    work::Pulled,
};

/// The text of the Events that wait. Beyond it the oldest go.
const BACKLOG_BYTES: usize = 2 << 20;
const MAX_MESSAGE: usize = 1024;
const ATTEMPTS: usize = 5;
/// Requests that go out together share their packets and wake-ups.
const AT_ONCE: usize = 16;
/// In a burst of statuses, a wave of Events is followed by a pause of this many times its length...
const YIELD_FACTOR: u32 = 8;
/// ...and this long at most.
const YIELD_AT_MOST: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct News {
    pub reason: String,
    pub message: String,
    /// It is also for the resource templates that the manifests were made from.
    pub for_templates: bool,
}

/// What is worth telling of an update to a Work's status.
pub fn news(work: &Pulled, update: &Update) -> Vec<News> {
    let mut all = Vec::new();
    let mut tell = |reason: &str, message: &str| {
        let for_templates = reason.starts_with("Sync");
        all.push(News { reason: reason.into(), message: message.into(), for_templates });
    };
    let conditions = update.conditions.as_deref().unwrap_or(work.conditions());
    let pair = |type_| (find(work.conditions(), type_), find(conditions, type_));
    if let (old, Some(new)) = pair(DISPATCHING)
        && old.map_or("True", |old| &old.status) != new.status
    {
        tell("WorkDispatching", &new.message);
    }
    if let (old, Some(new)) = pair(APPLIED) {
        // karmada-agent records no generation, and to take over from it is no news.
        let known = old.is_some_and(|old| {
            (&old.status, &old.message) == (&new.status, &new.message)
                && old.observed_generation.is_none_or(|was| Some(was) == new.observed_generation)
        });
        if !known {
            tell(if new.status == "True" { "SyncSucceed" } else { "SyncFailed" }, &new.message);
        }
    }
    let (old, new) = pair(INTERPRETED);
    if let Some(new) = new.filter(|new| old.is_none_or(|old| old.message != new.message)) {
        tell(&new.reason, &new.message);
    }
    let [failed, fails] = [old, new].map(|it| it.is_some_and(|it| it.reason == REFLECT_FAILED));
    let statuses = update.manifest_statuses.as_deref().unwrap_or_default();
    let gained = statuses.iter().any(|new| {
        new.status.is_some() && reported(work, &new.identifier).is_none_or(|o| o.status.is_none())
    });
    if !fails && (failed || gained) {
        tell("ReflectStatusSucceed", "The status of the Work's objects is reflected");
    }
    for new in statuses {
        let id = &new.identifier;
        // That a new ConfigMap is healthy goes without saying.
        let assumed = new.status.is_none().then_some(Health::Healthy);
        if let Some(health @ (Health::Healthy | Health::Unhealthy)) = new.health
            && reported(work, id).map_or(assumed, |old| old.health) != new.health
        {
            let scope = id.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
            tell(
                "InterpretHealthSucceed",
                &format!("{} {scope}{} is {health:?}", id.kind, id.name),
            );
        }
    }
    all
}

/// The object that an Event is about.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct About<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

/// What the Events about one object share.
struct Subject {
    namespace: Box<str>,
    stem: Box<str>,
    about: Box<RawValue>,
    at: Time,
}

impl Subject {
    fn new(work: &Pulled, about: &About) -> Option<Arc<Self>> {
        let stem = work.name().split('.').next().unwrap_or_default();
        Some(Arc::new(Self {
            namespace: if about.namespace.is_empty() { "default" } else { about.namespace }.into(),
            stem: stem[..stem.floor_char_boundary(200)].into(),
            about: to_raw_value(about).ok()?,
            at: Time(Timestamp::now()),
        }))
    }
}

fn templates(work: &Pulled) -> Vec<Arc<Subject>> {
    #[derive(Deserialize)]
    struct Manifest {
        metadata: Value,
    }
    let manifests = work.spec().unwrap_or_default().workload.manifests;
    let subjects = manifests.iter().filter_map(|manifest| {
        let Target { of, namespace, name } = &Target::of_manifest(manifest.0.get()).ok()?;
        let Manifest { metadata } = serde_json::from_str(manifest.0.get()).ok()?;
        let uid = metadata["annotations"][TEMPLATE_UID].as_str()?;
        let (api_version, kind) = (&of.api_version, &of.kind);
        Subject::new(work, &About { api_version, kind, namespace, name, uid })
    });
    subjects.collect()
}

struct Event {
    subject: Arc<Subject>,
    /// Ends its name, the same on every attempt, so that a lost answer makes no second Event.
    mark: u64,
    reason: Box<str>,
    message: Box<str>,
}

impl Event {
    fn bytes(&self) -> usize {
        let Self { subject, reason, message, .. } = self;
        size_of::<Self>() + subject.about.get().len() + reason.len() + message.len()
    }

    fn body(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            metadata: Metadata,
            involved_object: &'a RawValue,
            r#type: &'a str,
            reason: &'a str,
            message: &'a str,
            source: Source,
            first_timestamp: &'a Time,
            last_timestamp: &'a Time,
            count: u8,
        }
        #[derive(Serialize)]
        struct Metadata {
            name: String,
        }
        #[derive(Serialize)]
        struct Source {
            component: &'static str,
        }
        let Self { subject, mark, reason, message } = self;
        Body {
            metadata: Metadata { name: format!("{}-{mark:016x}", subject.stem) },
            involved_object: &subject.about,
            r#type: if reason.ends_with("Failed") { "Warning" } else { "Normal" },
            reason,
            message,
            source: Source { component: "bothy-agent" },
            first_timestamp: &subject.at,
            last_timestamp: &subject.at,
            count: 1,
        }
    }
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Event>,
    bytes: usize,
}

impl Backlog {
    fn pop(&mut self) -> Option<Event> {
        self.events.pop_front().inspect(|event| self.bytes -= event.bytes())
    }
}

/// Events wait here, so that they hold up no status.
#[derive(Default)]
pub struct Outbox {
    backlog: Mutex<Backlog>,
    filled: Notify,
}

/// Queues the Events for an update that the control plane has taken.
pub fn announce(state: &State, work: &Pulled, update: &Update) {
    let (api_version, kind) = (&Work::api_version(&()), &Work::kind(&()));
    let (namespace, name, uid) = (&state.namespace, work.name(), work.uid());
    let own = Subject::new(work, &About { api_version, kind, namespace, name, uid });
    let mut backlog = lock(&state.events.backlog);
    for News { reason, mut message, for_templates } in news(work, update) {
        message.insert_str(0, &format!("Cluster {}: ", state.settings.cluster_name));
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        let templates = if for_templates { templates(work) } else { Vec::new() };
        for subject in own.clone().into_iter().chain(templates) {
            let parts = [subject.about.get(), uid, work.version(), &reason, &message];
            let mark = digest::of([&parts.join("\0").into()]);
            let event =
                Event { subject, mark, reason: (*reason).into(), message: (*message).into() };
            backlog.bytes += event.bytes();
            backlog.events.push_back(event);
            while backlog.bytes > BACKLOG_BYTES && backlog.pop().is_some() {
                state.metrics.events_dropped.inc();
            }
        }
    }
    state.events.filled.notify_one();
}

pub async fn run(state: &State, api: &Rest) {
    let mut complaint = None;
    loop {
        let wave: Vec<_> = {
            let mut backlog = lock(&state.events.backlog);
            let wave = std::iter::from_fn(|| backlog.pop()).take(AT_ONCE).collect();
            let left = backlog.events.len();
            backlog.events.shrink_to(left * 4);
            wave
        };
        if wave.is_empty() {
            state.events.filled.notified().await;
            continue;
        }
        let began = Instant::now();
        let outcomes = join_all(wave.iter().map(|event| send(state, api, event))).await;
        for error in outcomes.into_iter().filter_map(Result::err) {
            state.metrics.events_dropped.inc();
            if complaint.replace(error.code) != Some(error.code) {
                warn!(%error, "cannot send an Event");
            }
        }
        let more_came = state.events.filled.notified().now_or_never().is_some();
        if more_came && lock(&state.events.backlog).bytes < BACKLOG_BYTES / 2 {
            sleep((began.elapsed() * YIELD_FACTOR).min(YIELD_AT_MOST)).await;
        }
    }
}

async fn send(state: &State, api: &Rest, event: &Event) -> Result<(), Error> {
    let path = format!("/api/v1/namespaces/{}/events", escape(&event.subject.namespace));
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
    let mut retries = 1..ATTEMPTS;
    loop {
        drop(state.synced.subscribe().wait_for(|synced| *synced).await);
        match api.write_tersely(Verb::Create, &path, &event.body()).await {
            Ok(_) | Err(Error { code: 409, .. }) => return Ok(()),
            Err(Error { code: 0 | 429 | 500.., retry_after, .. }) if retries.next().is_some() => {
                sleep(backoff.next_delay_after(retry_after)).await;
            }
            Err(error) => return Err(error),
        }
    }
}

//! Karmada's Events. They tell of changes to a Work's status, so a restart repeats none.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use bothy_api::{
    names::annotation::TEMPLATE_UID,
    work::{APPLIED, DISPATCHING, Health, INTERPRETED, Work},
};
use bothy_daemon::{Backoff, lock};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::Resource;
use serde_json::{Value, json, value::RawValue, value::to_raw_value};
use tokio::{sync::Notify, time::sleep};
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

fn templates(work: &Pulled) -> Vec<Value> {
    let manifests = work.spec().unwrap_or_default().workload.manifests;
    let references = manifests.iter().filter_map(|manifest| {
        let Target { of, namespace, name } = Target::of_manifest(manifest.0.get()).ok()?;
        let object: Value = serde_json::from_str(manifest.0.get()).ok()?;
        let uid = object["metadata"]["annotations"][TEMPLATE_UID].as_str()?;
        let (version, kind) = (of.api_version, of.kind);
        Some(json!({"apiVersion": version, "kind": kind, "namespace": namespace, "name": name, "uid": uid}))
    });
    references.collect()
}

#[derive(Default)]
struct Backlog {
    /// Each with its namespace.
    events: VecDeque<(String, Box<RawValue>)>,
    bytes: usize,
}

impl Backlog {
    fn pop(&mut self) -> Option<(String, Box<RawValue>)> {
        self.events.pop_front().inspect(|(_, event)| self.bytes -= event.get().len())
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
    let own = [json!({
        "apiVersion": Work::api_version(&()),
        "kind": Work::kind(&()),
        "namespace": state.namespace,
        "name": work.name(),
        "uid": work.uid(),
    })];
    let now = Time(Timestamp::now());
    let mut backlog = lock(&state.events.backlog);
    for News { reason, mut message, for_templates } in news(work, update) {
        message.insert_str(0, &format!("Cluster {}: ", state.settings.cluster_name));
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        let templates = if for_templates { templates(work) } else { Vec::new() };
        for about in own.iter().chain(&templates) {
            // The same name on every attempt, so that a lost answer makes no second Event.
            let mark = digest::of([about, &json!([work.uid(), work.version(), reason, message])]);
            let stem = work.name().split('.').next().unwrap_or_default();
            let event = json!({
                "metadata": {"name": format!("{stem:.200}-{mark:016x}")},
                "involvedObject": about,
                "type": if reason.ends_with("Failed") { "Warning" } else { "Normal" },
                "reason": reason,
                "message": message,
                "source": {"component": "bothy-agent"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            });
            let Ok(event) = to_raw_value(&event) else { continue };
            let namespace = about["namespace"].as_str().filter(|name| !name.is_empty());
            backlog.bytes += event.get().len();
            backlog.events.push_back((namespace.unwrap_or("default").into(), event));
            while backlog.bytes > BACKLOG_BYTES && backlog.pop().is_some() {
                state.metrics.events_dropped.inc();
            }
        }
    }
    state.events.filled.notify_one();
}

pub async fn run(state: &State, api: &Rest) {
    let mut synced = state.synced.subscribe();
    let mut complaint = None;
    loop {
        let next = lock(&state.events.backlog).pop();
        let Some((namespace, event)) = next else {
            state.events.filled.notified().await;
            continue;
        };
        let path = format!("/api/v1/namespaces/{}/events", escape(&namespace));
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
        for attempt in 1..=ATTEMPTS {
            drop(synced.wait_for(|synced| *synced).await);
            match api.write_tersely(Verb::Create, &path, &event).await {
                Ok(_) | Err(Error { code: 409, .. }) => {}
                Err(Error { code: 0 | 429 | 500.., retry_after, .. }) if attempt < ATTEMPTS => {
                    sleep(backoff.next_delay_after(retry_after)).await;
                    continue;
                }
                Err(error) => {
                    state.metrics.events_dropped.inc();
                    if complaint.replace(error.code) != Some(error.code) {
                        warn!(%error, "cannot send an Event");
                    }
                }
            }
            break;
        }
    }
}

//! Events, each told once unless its teller asks for more.
//!
//! An Event is named after what it says, so a repeat by another replica, or after a restart, is
//! turned away by the API server for as long as it keeps the first.

use std::{
    collections::{HashSet, VecDeque},
    sync::Mutex,
    time::Duration,
};

use bothy_daemon::{Backoff, lock};
use bothy_rest::{Detail, Error, Rest, Verb};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::Resource;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use ring::digest::{SHA256, digest};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::sleep};
use tracing::warn;

/// How many Events may wait to be sent.
const BACKLOG: usize = 4096;
/// At least this many of the latest are known again.
const REMEMBERED: usize = 50_000;
const MAX_MESSAGE: usize = 1024;

/// When an Event is sent although the same has been said before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    /// If the API server no longer has the earlier one.
    IfGone,
    Always,
}

#[derive(Default)]
struct State {
    backlog: VecDeque<(Value, Repeat)>,
    recent: HashSet<u64>,
    older: HashSet<u64>,
}

impl State {
    fn is_new(&mut self, mark: u64) -> bool {
        if self.recent.len() == REMEMBERED {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(mark) && !self.older.contains(&mark)
    }
}

/// What an Event is about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub uid: &'a str,
    /// With each new one, the same is said again.
    pub generation: Option<i64>,
}

/// Events wait here, so that they hold up no reconcile.
#[derive(Default)]
pub struct Events {
    state: Mutex<State>,
    filled: Notify,
    dropped: Counter,
}

impl Events {
    pub fn new(registry: &mut Registry) -> Self {
        let events = Self::default();
        let help = "Events that the API server refused, or that found the backlog full";
        registry.register("bothy_events_dropped", help, events.dropped.clone());
        events
    }

    /// Queues a warning about `object`. False if this process has said the same of this generation.
    pub fn warn(&self, object: &impl Resource<DynamicType = ()>, reason: &str, text: &str) -> bool {
        let (about, metadata) = (object.object_ref(&()), object.meta());
        let subject = Subject {
            api_version: about.api_version.as_deref().unwrap_or_default(),
            kind: about.kind.as_deref().unwrap_or_default(),
            namespace: metadata.namespace.as_deref(),
            name: metadata.name.as_deref().unwrap_or_default(),
            uid: metadata.uid.as_deref().unwrap_or_default(),
            generation: metadata.generation,
        };
        self.warn_about(subject, reason, text)
    }

    /// The same, for an object of which only some fields are kept.
    pub fn warn_about(&self, subject: Subject, reason: &str, text: &str) -> bool {
        self.once(subject, "Warning", reason, text)
    }

    /// The same, for good news.
    pub fn inform(&self, subject: Subject, reason: &str, text: &str) -> bool {
        self.once(subject, "Normal", reason, text)
    }

    fn once(&self, subject: Subject, type_: &str, reason: &str, text: &str) -> bool {
        let is_new = lock(&self.state).is_new(mark(&subject, reason, text));
        if is_new {
            self.queue(subject, type_, reason, text, Repeat::IfGone);
        }
        is_new
    }

    /// Queues a warning for a caller that keeps its own record of what it has said.
    pub fn tell(&self, subject: Subject, reason: &str, text: &str, repeat: Repeat) {
        self.queue(subject, "Warning", reason, text, repeat);
    }

    fn queue(&self, subject: Subject, type_: &str, reason: &str, text: &str, repeat: Repeat) {
        let (mark, message) = (mark(&subject, reason, text), clipped(text));
        let Subject { api_version, kind, namespace, name, uid, .. } = subject;
        let about = json!({
            "apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": uid,
        });
        let mut state = lock(&self.state);
        // Good news leaves room for warnings.
        if state.backlog.len() >= if type_ == "Normal" { BACKLOG / 4 } else { BACKLOG } {
            self.dropped.inc();
            return;
        }
        // Not the object's name, which need not be a valid one for an Event.
        let name = format!("{}.{mark:016x}", kind.to_lowercase());
        let namespace = namespace.unwrap_or("default");
        let now = Time(Timestamp::now());
        let event = json!({
            "metadata": {"name": name, "namespace": namespace},
            "involvedObject": about,
            "reason": reason,
            "message": message,
            "type": type_,
            "source": {"component": crate::NAME},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        state.backlog.push_back((event, repeat));
        self.filled.notify_one();
    }

    /// Sends them until dropped. One that was under way stays for the next call.
    pub async fn send(&self, api: &Rest) {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(15));
        let mut complaint = None;
        loop {
            let next = lock(&self.state).backlog.front().cloned();
            let Some((mut event, repeat)) = next else {
                self.filled.notified().await;
                continue;
            };
            let namespace = event["metadata"]["namespace"].as_str().unwrap_or_default();
            let path = format!("/api/v1/namespaces/{namespace}/events");
            match api.write::<IgnoredAny>(Verb::Create, &path, &event, Detail::Metadata).await {
                Err(Error { code: 409, .. }) if repeat == Repeat::Always => {
                    let taken = event["metadata"]["name"].as_str().unwrap_or_default();
                    event["metadata"]["name"] = format!("{taken}.{:x}", fastrand::u64(..)).into();
                    if let Some(first) = lock(&self.state).backlog.front_mut() {
                        *first = (event, Repeat::IfGone);
                    }
                    continue;
                }
                Ok(_) | Err(Error { code: 409, .. }) => complaint = None,
                Err(Error { code: 0 | 429 | 500.., retry_after, .. }) => {
                    sleep(backoff.next_delay_after(retry_after)).await;
                    continue;
                }
                Err(error) => {
                    self.dropped.inc();
                    if complaint.replace(error.code) != Some(error.code) {
                        warn!(%error, "cannot send an Event");
                    }
                }
            }
            backoff.reset();
            lock(&self.state).backlog.pop_front();
        }
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MESSAGE)]
}

fn mark(subject: &Subject, reason: &str, text: &str) -> u64 {
    fingerprint(&json!([subject.uid, subject.generation, reason, clipped(text)]))
}

/// A digest that is the same in every process.
pub fn fingerprint(value: &Value) -> u64 {
    let sum = digest(&SHA256, value.to_string().as_bytes());
    sum.as_ref().iter().take(8).fold(0, |mark, byte| mark << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;

    use super::*;

    #[test]
    fn only_news_is_queued_and_a_flood_is_bounded() {
        let events = Events::default();
        let node = |uid: usize| -> Node {
            serde_json::from_value(json!({"metadata": {"uid": uid.to_string()}})).unwrap()
        };
        let said = [(0, "a"), (0, "a"), (0, "b"), (1, "a"), (0, "a")];
        let news = said.map(|(uid, text)| events.warn(&node(uid), "Odd", text));
        assert_eq!(news, [true, false, true, true, false]);
        assert!((0..BACKLOG).all(|uid| events.warn(&node(uid), "Odd", "c")));
        assert_eq!((lock(&events.state).backlog.len(), events.dropped.get()), (BACKLOG, 3));
    }

    #[test]
    fn what_is_repeated_stays_known_and_the_rest_is_forgotten() {
        let mut state = State::default();
        assert!(state.is_new(0));
        for mark in 1..3 * REMEMBERED as u64 {
            assert!(state.is_new(mark) && !state.is_new(0));
        }
        assert!(state.is_new(1));
    }
}

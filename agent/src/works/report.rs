//! Writes statuses and removes finalizers, whenever the link allows.
//!
//! Every write is conditional on the version that the replica has. If that is out of date, the
//! watch brings the newer one and the Work is looked at again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bothy_api::{names::EXECUTION_FINALIZER, work::Work};
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::Resource;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tracing::warn;

use super::{
    conditions::Verdict,
    entry::{Entry, Presence},
    events,
    fields::MANAGER,
    queue::Next,
    rest::{Error, Rest, Result, Verb, escape},
    state::State,
    status::{self, Update},
    work::{Metadata, Pulled},
};

/// A version that was written over, and that the watch has not replaced in this time, means that
/// the replica has parted from the control plane.
const ECHO: Duration = Duration::from_secs(120);

enum Report {
    Status(Update),
    Finalized,
}

#[derive(Serialize)]
struct StatusPatch<'a> {
    metadata: Version<'a>,
    status: &'a Update,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Version<'a> {
    resource_version: &'a str,
}

fn due(entry: &Entry, execution: bool) -> Option<Report> {
    match entry.verdict.as_ref().filter(|_| entry.presence == Presence::Listed)? {
        Verdict::Cleaned => (execution && entry.work.has_finalizer()).then_some(Report::Finalized),
        verdict => {
            let now = Time(Timestamp::now());
            status::update(entry, execution.then_some(verdict), &now).map(Report::Status)
        }
    }
}

pub async fn run(state: &State, api: &Rest) {
    let (workers, execution) = (state.settings.workers, state.settings.execution);
    let queue = &state.to_report;
    let mut synced = state.synced.subscribe();
    let mut writes = FuturesUnordered::new();
    // By UID, the version that is known to be outdated, and since when.
    let mut spent: HashMap<String, (String, Instant)> = HashMap::new();
    let (mut complaint, mut online) = (String::new(), false);
    loop {
        let was_online = std::mem::replace(&mut online, *synced.borrow_and_update());
        if online && !was_online {
            // After a restore, a version that was written over may be the present one again.
            spent.clear();
            state.edit(|replica| replica.doubt_faults());
        }
        tokio::select! {
            _ = synced.changed() => {}
            () = queue.due(), if online && writes.len() < workers => {
                let Some(uid) = queue.take() else { continue };
                let report = state.read(|replica| {
                    let entry = replica.entries().get(&uid)?;
                    Some((entry.work.clone(), due(entry, execution)?))
                });
                match (report, spent.remove(&uid)) {
                    (None, _) => queue.forget(&uid),
                    (Some((work, _)), Some((version, since))) if version == work.version() => {
                        if since.elapsed() > ECHO {
                            state.relist.notify_one();
                        }
                        queue.finish(&uid, Next::Retry(None));
                        spent.insert(uid, (version, since));
                    }
                    (Some((work, report)), _) => writes.push(send(state, api, work, report)),
                }
            }
            Some((work, result)) = writes.next() => match result {
                // The server had it already, in a spelling of its own.
                Ok(false) => queue.finish(work.uid(), Next::Rest),
                Ok(true) | Err(Error { code: 404 | 409, .. }) => {
                    spent.insert(work.uid().into(), (work.version().into(), Instant::now()));
                    queue.finish(work.uid(), Next::Retry(None));
                }
                Err(error) => {
                    if error.message != complaint {
                        warn!(work = work.name(), %error, "cannot report to the control plane");
                    }
                    queue.finish(work.uid(), Next::Retry(error.retry_after));
                    complaint = error.message;
                }
            },
        }
    }
}

/// The result tells whether the Work has changed.
async fn send(
    state: &State,
    api: &Rest,
    work: Arc<Pulled>,
    report: Report,
) -> (Arc<Pulled>, Result<bool>) {
    let path = format!("{}/{}", state.path(), escape(work.name()));
    let result = match report {
        Report::Status(update) => {
            let metadata = Version { resource_version: work.version() };
            let patch = StatusPatch { metadata, status: &update };
            let path = format!("{path}/status?fieldManager={MANAGER}");
            let echo = state.echoes.expect(work.name());
            let answer = api.write_tersely(Verb::Merge, &path, &patch).await;
            let new = answer.map(|it| Some(it.version).filter(|new| new != work.version()));
            if let Ok(Some(version)) = &new {
                drop(echo.send(work.after(&update, version)));
                events::announce(state, &work, &update);
            } else {
                state.echoes.forget(work.name());
            }
            new.map(|version| version.is_some())
        }
        // An agent may update a Work, but not patch it.
        Report::Finalized => {
            let path = format!("{path}?fieldManager={MANAGER}");
            api.write_tersely(Verb::Replace, &path, &without_finalizer(&work)).await.map(|_| true)
        }
    };
    (work, result)
}

fn without_finalizer(work: &Pulled) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Update<'a> {
        api_version: String,
        kind: String,
        metadata: Metadata,
        spec: Option<&'a RawValue>,
    }
    let mut metadata = work.metadata.clone();
    let finalizers = metadata.finalizers.take().into_iter().flatten();
    metadata.finalizers = Some(finalizers.filter(|name| name != EXECUTION_FINALIZER).collect());
    let (api_version, kind) = (Work::api_version(&()).into(), Work::kind(&()).into());
    Update { api_version, kind, metadata, spec: work.spec.as_deref() }
}

//! Writes statuses and removes finalizers, whenever the link allows.
//!
//! Every write is conditional on the version that the replica has. If that is out of date, the
//! watch brings the newer one and the Work is looked at again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bothy_api::{names::EXECUTION_FINALIZER, work::Work};
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::Resource;
use serde::{Serialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use tokio::time::Instant;
use tracing::warn;

use super::{
    conditions::Verdict,
    entry::{Entry, Presence},
    events,
    fields::MANAGER,
    queue::Next,
    rest::{Detail, Error, Rest, Result, Verb, escape},
    state::State,
    status::{self, Update},
    work::Pulled,
};

/// A version that was written over, and that the watch has not replaced in this time, means that
/// the replica has parted from the control plane.
const ECHO: Duration = Duration::from_secs(120);

enum Report {
    Status(Update),
    Finalized,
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
            let patch = json!({
                "metadata": {"resourceVersion": work.version()},
                "status": update,
            });
            let path = format!("{path}/status?fieldManager={MANAGER}");
            let answer = api.write::<Pulled>(Verb::Merge, &path, &patch, Detail::Metadata).await;
            let changed = answer.map(|answer| answer.version() != work.version());
            if matches!(changed, Ok(true)) {
                events::announce(state, &work, &update);
            }
            changed
        }
        // An agent may update a Work, but not patch it.
        Report::Finalized => {
            let path = format!("{path}?fieldManager={MANAGER}");
            let body = without_finalizer(&work);
            api.write::<IgnoredAny>(Verb::Replace, &path, &body, Detail::Metadata)
                .await
                .map(|_| true)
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
        metadata: ObjectMeta,
        spec: Option<&'a RawValue>,
    }
    let mut metadata = work.metadata.clone();
    metadata.finalizers.iter_mut().for_each(|all| all.retain(|name| name != EXECUTION_FINALIZER));
    let (api_version, kind) = (Work::api_version(&()).into(), Work::kind(&()).into());
    Update { api_version, kind, metadata, spec: work.spec.as_deref() }
}

//! Compares the Works with the slices, and sends the differences.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::{
    plan::{self, Exported, MANAGED_BY, Report, Step},
    services::Slices,
};
use crate::{
    mirror::{self, Items, Mirror, Source},
    works::{
        digest,
        rest::{Detail, Error, Result, Verb, escape},
    },
};

const PARALLEL_WRITES: usize = 4;
/// How long a write may take to come back through the watch, before it is judged anew.
const ECHO: Duration = Duration::from_secs(10);
const ECHO_POLL: Duration = Duration::from_millis(20);

/// The query for the Works that report slices.
fn selection(works: &str) -> String {
    format!("{works}?labelSelector={}&", escape(MANAGED_BY))
}

struct Write {
    name: String,
    /// The version of the Work that the step was planned for.
    seen: Option<String>,
    step: Step,
}

pub struct Writer<'a> {
    control_plane: &'a Source,
    namespace: &'a str,
    works: &'a str,
    reports: Mirror<Report>,
    /// Digests of updates that admission undid, each of which names a version of its Work.
    futile: BTreeMap<String, u64>,
    complaints: BTreeSet<String>,
}

impl<'a> Writer<'a> {
    pub fn new(control_plane: &'a Source, namespace: &'a str, works: &'a str) -> Self {
        let what = "the Works that report EndpointSlices";
        let reports = control_plane.mirror(what, selection(works), Items::new(), Report::new);
        let (futile, complaints) = Default::default();
        Self { control_plane, namespace, works, reports, futile, complaints }
    }

    /// Writes what is due. If anything failed, returns how long the server asked us to wait.
    pub async fn sync(&mut self, exported: &Exported, slices: &Slices) -> Result<(), Duration> {
        let writes = self.due(exported, slices);
        let sends = stream::iter(writes).map(async |write| {
            let result = self.send(exported, slices, &write).await;
            (write, result)
        });
        let results: Vec<_> = sends.buffer_unordered(PARALLEL_WRITES).boxed().collect().await;
        let (mut echoes, mut complaints, mut outcome) = (Vec::new(), BTreeSet::new(), Ok(()));
        for (Write { name, seen, step }, result) in results {
            match (result, step) {
                (Ok(answer), Step::Replace(body)) if Some(mirror::version(&answer)) == seen => {
                    self.futile.insert(name, digest::of([&body]));
                }
                (Ok(_), _) => echoes.push((name, seen)),
                // The Work has changed or gone meanwhile, and the watch is about to say so.
                (Err(Error { code: 404 | 409, .. }), _) if seen.is_some() => {
                    echoes.push((name, seen));
                }
                (Err(error), _) => {
                    if !self.complaints.contains(&name) {
                        warn!(work = name, %error, "cannot report an EndpointSlice; will retry");
                    }
                    complaints.insert(name);
                    outcome = Err(error.retry_after.max(outcome.err()).unwrap_or_default());
                }
            }
        }
        self.complaints = complaints;
        let echoed = async {
            while echoes.iter().any(|(name, seen)| self.still_shows(name, seen.as_ref())) {
                sleep(ECHO_POLL).await;
            }
        };
        timeout(ECHO, echoed).await.map_or(Err(Duration::ZERO), |()| outcome)
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    fn still_shows(&self, name: &str, seen: Option<&String>) -> bool {
        let view = self.reports.current();
        view.is_some_and(|view| view.items.get(&self.key(name)).map(|item| &item.version) == seen)
    }

    fn due(&mut self, exported: &Exported, slices: &Slices) -> Vec<Write> {
        let Some(reports) = self.reports.current() else { return Vec::new() };
        let views: BTreeMap<_, _> = slices.mirrors().map(|(ns, m)| (ns, m.current())).collect();
        let mut pairs = BTreeMap::new();
        for report in reports.items.values() {
            let listing = report.value.namespace().and_then(|namespace| views.get(namespace));
            if let (Some(name), None | Some(Some(_))) = (&report.value.metadata.name, listing) {
                pairs.insert(name, (None, Some(report)));
            }
        }
        for slice in views.values().flatten().flat_map(|view| view.items.values()) {
            let name = &slice.value.work;
            pairs.insert(name, (Some(&slice.value), reports.items.get(&self.key(name))));
        }
        self.futile.retain(|name, _| pairs.contains_key(name));
        let writes = pairs.into_iter().filter_map(|(name, (slice, report))| {
            match plan::step(self.namespace, exported, slice, report.map(|item| &item.value))? {
                Step::Replace(body) if self.futile.get(name) == Some(&digest::of([&body])) => None,
                step => {
                    let seen = report.map(|item| item.version.clone());
                    Some(Write { name: name.clone(), seen, step })
                }
            }
        });
        writes.collect()
    }

    async fn send(&self, exported: &Exported, slices: &Slices, write: &Write) -> Result<Value> {
        let Write { name, step, .. } = write;
        match (self.request(name, step).await, step) {
            // A Work that has lost its labels is hidden from the watch.
            (Err(conflict @ Error { code: 409, .. }), Step::Create(_)) => {
                let work: Value = self.control_plane.api.get(&self.path(name)).await?;
                let step = slices.mirrors().find_map(|(_, mirror)| {
                    let view = mirror.current()?;
                    let slice = view.items.values().find(|slice| slice.value.work == *name)?;
                    let report = Report::new(work.clone());
                    plan::step(self.namespace, exported, Some(&slice.value), Some(&report))
                });
                // One that is not suspended delivers a slice to the member, and is not ours.
                let step = step.filter(|_| work["spec"]["suspendDispatching"] == true);
                self.request(name, &step.ok_or(conflict)?).await
            }
            (result, _) => result,
        }
    }

    async fn request(&self, name: &str, step: &Step) -> Result<Value> {
        debug!(work = name, "reporting an EndpointSlice");
        let (verb, path, body, answer) = match step {
            Step::Create(body) => (Verb::Create, self.works.into(), body, Detail::Metadata),
            Step::Replace(body) => (Verb::Replace, self.path(name), body, Detail::Metadata),
            Step::Delete(body) => (Verb::Delete, self.path(name), body, Detail::Whole),
        };
        self.control_plane.api.write(verb, &path, body, answer).await
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{}", self.works, escape(name))
    }
}

//! Filters: what a program is shown in place of what upstream sent. `docs/filters.md` is the manual.
//!
//! Views hold unfiltered objects. A [`Lens`] is applied on the way out, and made anew when the
//! [`Inputs`] change.

mod chain;
mod elsewhere;
pub(crate) mod fields;
mod follow;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod inputs;
mod lens;
mod mark;
mod services;
mod sources;
mod statuses;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use bothy_daemon::{lock, with_each};
use tokio::sync::{Notify, watch};

pub(crate) use elsewhere::{Elsewhere, Pods};
pub(crate) use follow::Source;
pub(crate) use inputs::{Input, Inputs};
pub(crate) use lens::{Event, Lens};
pub(crate) use mark::Mark;
pub(crate) use statuses::{MAX_FORMER, MAX_PODS, PodStatus};

use crate::{
    cache::Cache,
    request::{Call, Verb},
};
use chain::{CHAIN, Filter, Kind};

/// Which filters run, and where their inputs are.
#[derive(Clone, Debug, Default)]
pub struct FilterSettings {
    /// The names of those that do not.
    pub disabled: Vec<String>,
    /// The namespace of `yurt-hub-cfg`.
    pub namespace: String,
    /// The node's pool, if its Node names none.
    pub pool: Option<String>,
    /// Where the nodes of that pool are read.
    pub members: Members,
    /// Whether pods are pointed at the TLS port.
    pub redirects_pods: bool,
}

/// Where the nodes of a pool are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Members {
    /// In its NodePool's status.
    #[default]
    NodePool,
    /// In its NodeBuckets.
    NodeBuckets,
    /// Nowhere, so that the node has no neighbours.
    Unread,
}

/// The name of every filter.
pub fn filter_names() -> impl Iterator<Item = &'static str> {
    CHAIN.iter().map(|filter| filter.name)
}

pub(crate) struct Filters {
    enabled: Vec<&'static Filter>,
    pub inputs: watch::Sender<Arc<Inputs>>,
    followed: Mutex<BTreeSet<Input>>,
    /// Told of each write of a pod's status that upstream does not take.
    unwritten: Notify,
}

/// A program's reading of a resource that some filter knows.
#[derive(Clone)]
pub(crate) struct Reader {
    kind: Kind,
    pub component: String,
}

impl Filters {
    pub fn new(settings: &FilterSettings, node: &str, at_edge: bool) -> Self {
        let is_on = |filter: &&Filter| {
            (at_edge || !filter.edge_only)
                && (settings.redirects_pods || !filter.redirects_pods())
                && !settings.disabled.iter().any(|name| name == filter.name)
        };
        let (pool, placed) = (settings.pool.clone(), settings.pool.is_some());
        let mut inputs = Inputs { node: node.into(), pool, placed, ..Inputs::default() };
        inputs.seal();
        Self {
            enabled: CHAIN.iter().filter(is_on).collect(),
            inputs: watch::Sender::new(inputs.into()),
            followed: Mutex::default(),
            unwritten: Notify::new(),
        }
    }

    /// `None` if no filter could ever apply to `call`. Tables and metadata lack the fields.
    /// One that is off counts, since the client may hold what it showed before a restart.
    pub fn reader(&self, call: &Call) -> Option<Reader> {
        let kind = Kind::of(call.resource()?)?;
        let legible =
            !call.accept.best()?.metadata && !matches!(call.verb, Verb::Stream | Verb::Upgrade);
        legible.then(|| Reader { kind, component: call.client.0.clone() })
    }

    /// Whether the reader has a filter, or `yurt-hub-cfg` could give it one.
    pub fn may_apply(&self, reader: &Reader) -> bool {
        self.enabled.iter().any(|filter| filter.rule(reader.kind).is_some())
    }

    /// Lets clients go on with `part` as it is.
    pub fn settle(&self, part: Input) {
        self.update(part, |_| {});
    }

    /// Forgets what sources keep when they cannot be read.
    pub fn forget_cluster(&self, settings: &FilterSettings) {
        self.update(Input::Pods, |inputs| {
            (inputs.pods, inputs.services, inputs.neighbours) = Default::default();
            (inputs.pool, inputs.placed) = (settings.pool.clone(), settings.pool.is_some());
        });
    }

    /// Changes the inputs, of which `part` is then known.
    pub fn update(&self, part: Input, change: impl FnOnce(&mut Inputs)) {
        self.inputs.send_if_modified(|inputs| {
            let mut new = Inputs::clone(inputs);
            change(&mut new);
            new.settled.insert(part);
            let changed = new != **inputs;
            if changed {
                new.seal();
                *inputs = new.into();
            }
            changed
        });
    }
}

impl Cache {
    /// The reader's lens, once its inputs are settled: read, out of reach, or waited for enough.
    pub async fn settled_lens(self: &Arc<Self>, reader: &Reader) -> Lens {
        let mut inputs = self.filters.inputs.subscribe();
        loop {
            let (lens, settled) = self.lens(reader);
            if settled || self.shutdown.run_until_cancelled(inputs.changed()).await.is_none() {
                return lens;
            }
        }
    }

    /// The reader's lens at present, and whether all that it depends on is settled.
    pub fn lens(self: &Arc<Self>, reader: &Reader) -> (Lens, bool) {
        let inputs = self.filters.inputs.borrow().clone();
        let applies = |filter: &&Filter| {
            let named = inputs.components.get(filter.name);
            filter.rule(reader.kind).is_some()
                && (filter.components.contains(&reader.component.as_str())
                    || named.is_some_and(|named| named.contains(&reader.component)))
        };
        let mut filters: Vec<_> = self.filters.enabled.iter().copied().filter(applies).collect();
        let mut settled = true;
        let components = self.filters.may_apply(reader).then_some(&Input::Components);
        for part in filters.iter().flat_map(|filter| filter.reads).chain(components) {
            self.follow(*part);
            settled &= inputs.settled.contains(part);
        }
        filters.retain(|filter| inputs.hub.is_some() || !filter.redirects_pods());
        (Lens::new(reader.kind, &filters, inputs), settled)
    }

    /// Runs `work` for the node's pool once that is settled, and anew whenever it changes.
    pub async fn with_each_pool<F: Future<Output = ()>>(
        self: &Arc<Self>,
        work: impl Fn(Option<String>) -> F,
    ) {
        self.follow(Input::Pool);
        let pool = |inputs: &Arc<Inputs>| {
            inputs.settled.contains(&Input::Pool).then(|| inputs.pool.clone())
        };
        with_each(self.filters.inputs.subscribe(), pool, work).await;
    }

    pub fn follow(self: &Arc<Self>, part: Input) {
        if lock(&self.filters.followed).insert(part) {
            sources::start(self, part);
        }
    }
}

//! Lets Services and EndpointSlices cross the link once: all callers read one view of the node's.

mod rights;
mod selection;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::lock;
use tokio::time::Instant;

pub(crate) use rights::{Grant, Right};
pub(crate) use selection::Selection;

use crate::{
    cache::{About, Cache},
    request::{Call, Caller, Representation, Resource},
    view::ViewKey,
};

/// How long callers get views of their own after the node was refused the shared one.
const REFUSED_FOR: Duration = Duration::from_secs(60);

/// A resource that all callers read from one view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedResource {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Its plural.
    pub resource: String,
}

impl SharedResource {
    pub(crate) fn is(&self, resource: &Resource) -> bool {
        let Self { group, version, resource: plural } = self;
        let api = if group.is_empty() { "/api".into() } else { format!("/apis/{group}") };
        resource.plural == *plural && resource.api == format!("{api}/{version}")
    }
}

/// A caller's part of a shared view.
pub(crate) struct Share {
    pub key: ViewKey,
    pub selection: Arc<Selection>,
    /// The node needs none: the view is its own.
    pub right: Option<Right>,
}

/// The shared views that upstream has lately refused the node.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashMap<String, Instant>>);

impl Refusals {
    pub fn note(&self, key: &ViewKey) {
        lock(&self.0).insert(key.name(), Instant::now());
    }

    fn has(&self, key: &ViewKey) -> bool {
        lock(&self.0).get(&key.name()).is_some_and(|since| since.elapsed() < REFUSED_FOR)
    }
}

impl Cache {
    /// Whether a list or watch is of a shared resource.
    pub fn may_share(&self, call: &Call) -> bool {
        call.resource().is_some_and(|read| {
            self.settings.shared.iter().any(|shared| shared.is(read)) || self.pool.shares(read)
        })
    }

    /// The caller's part of a shared view. `None` if it needs a view of its own.
    pub async fn share(&self, call: &Call) -> Option<Share> {
        let own = ViewKey::of(call, call.accept.best()?).filter(|_| self.may_share(call))?;
        let selection = Selection::of(&own)?.into();
        let key = self.shared_view(&own.collection, own.representation);
        if self.unshared.has(&key) {
            return None;
        }
        let right = match &call.caller {
            Caller::Node(_) => None,
            Caller::Token(holder) => {
                let grant = Grant { key: own, verb: call.verb_name().into() };
                let right = Right::new(holder.clone(), grant);
                Some(self.grants(&right).await.then_some(right)?)
            }
            Caller::Impersonating | Caller::Credentialed => return None,
        };
        Some(Share { key, selection, right })
    }

    pub fn shared_view(&self, resource: &Resource, representation: Representation) -> ViewKey {
        ViewKey { representation, ..ViewKey::all(&self.identity, resource.object("", "")) }
    }

    /// The queries on a shared view that `identity` was allowed, and that `object` could be in.
    pub fn granted(&self, identity: &str, object: &Resource) -> Vec<ViewKey> {
        self.catalog.find(&rights::family(identity, object), |_, header| match &header.about {
            About::Right(grant) if grant.key.may_hold(object) => Some(grant.key.clone()),
            _ => None,
        })
    }
}

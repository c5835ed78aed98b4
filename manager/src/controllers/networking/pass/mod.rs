//! The passes, and the writes that they share.
//!
//! Each works from the caches and writes under a precondition. Before it deletes something for want
//! of its source, it asks the API server, since another replica may have seen more.

mod check;
mod endpoints;
mod ingress;
mod service;
mod survey;

use anyhow::Result;
use bothy_rest::{Detail, Error, Verb, found};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{
    keeper::Keeper,
    records::{Id, Kind},
};
use crate::{
    cache::{Cache, Cached},
    reconcile::Next,
};

/// What a write gets if a cache is behind.
fn stale() -> Error {
    Error { code: 409, ..Error::other("a cache is behind") }
}

/// The outcome of steps of which none holds up another.
fn all_of(steps: impl IntoIterator<Item = bothy_rest::Result<()>>) -> Result<Next> {
    let mut next = Next::Rest;
    for step in steps {
        match step {
            Ok(()) => {}
            Err(Error { code: 404 | 409, .. }) => next = Next::LookAgain,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(next)
}

/// Whether the API server has refused this very object.
fn is_refusal(error: &Error) -> bool {
    matches!(error.code, 400 | 403 | 413 | 422)
}

impl Keeper<'_> {
    /// Whether a CRD of the fleet is being deleted. What goes with it is no order to withdraw anything.
    fn is_uninstalled(&self) -> bool {
        [self.reports.served(), self.sites.served(), self.bindings.served()]
            .iter()
            .any(|it| it.is_deleted)
    }

    /// Reads an object from the API server.
    async fn read<T: DeserializeOwned>(&self, path: &str) -> bothy_rest::Result<Option<T>> {
        found(self.context.api.get(path).await)
    }

    /// Writes an object, and lets `cache` see that before the next pass.
    async fn write<T: Cached>(
        &self,
        cache: &Cache<T>,
        verb: Verb,
        path: &str,
        body: &Value,
    ) -> bothy_rest::Result<()> {
        let written = self.context.api.write_tersely(verb, path, body).await?;
        cache.reaches(&written.version).await;
        Ok(())
    }

    async fn delete(&self, kind: Kind<'_>, id: &Id) -> bothy_rest::Result<()> {
        if id.is_deleted {
            return Ok(());
        }
        let body = json!({"preconditions": {"uid": id.uid, "resourceVersion": id.version}});
        let path = id.path(kind);
        let deleting =
            self.context.api.write::<IgnoredAny>(Verb::Delete, &path, &body, Detail::Whole);
        found(deleting.await).map(drop)
    }
}

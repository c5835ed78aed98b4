//! The listing and the watch that fill a cache.

use std::{collections::HashSet, convert::Infallible, pin::pin, sync::Arc, time::Duration};

use bothy_daemon::{Backoff, lock};
use bothy_rest::{Change, Detail, Error, Result};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::watch::Sender,
    time::{Instant, sleep},
};
use tracing::{debug, info, warn};

use super::{
    Cached, Source,
    definition::{self, Definition},
    state::{Phase, State, until},
};
use crate::{context::Context, reconcile::LAST_WATCH_RETRY};

const FIRST_RETRY: Duration = Duration::from_millis(100);

/// Keeps `state` current, until dropped.
pub async fn keep<T: Cached>(context: Context, state: Sender<State<T>>) {
    loop {
        context.link.up().await;
        let fill = async {
            match T::SOURCE {
                Source::BuiltIn(path) => {
                    let kind = path.split('?').next().and_then(|path| path.rsplit('/').next());
                    mirror(&context, kind.unwrap_or(path), path, &state).await
                }
                Source::Custom(name) => mirror_custom(&context, name, &state).await,
            }
        };
        // A watch from before an etcd restore would stay silent.
        tokio::select! {
            biased;
            () = context.link.down() => state.send_modify(|state| state.phase = Phase::Listing),
            never = fill => match never {},
        }
    }
}

async fn mirror_custom<T: Cached>(
    context: &Context,
    name: &'static str,
    state: &Sender<State<T>>,
) -> Infallible {
    let definitions = Sender::<State<Definition>>::default();
    let served = |all: &State<Definition>| all.objects.get(name).and_then(|one| one.0.clone());
    let follow = async {
        until(&definitions, |all| all.phase != Phase::Listing).await;
        loop {
            let now = served(&definitions.borrow());
            let changed = until(&definitions, |all| served(all) != now);
            let Some(now) = &now else {
                if lock(&context.caches.missed).insert(name) {
                    warn!(crd = name, "a CRD is missing; what needs it starts when it appears");
                }
                let is_removed = !definitions.borrow().objects.contains_key(name)
                    && !state.borrow().served.api_version.is_empty();
                let phase = if is_removed { Phase::Removed } else { Phase::Missing };
                state.send_modify(|state| state.settle(&HashSet::new(), phase));
                changed.await;
                continue;
            };
            if lock(&context.caches.missed).remove(name) {
                info!(crd = name, "the CRD has appeared");
            }
            state.send_modify(|state| {
                (state.phase, state.served) = (Phase::Listing, Arc::new(now.clone()));
            });
            let collection = match T::LABELS {
                "" => now.collection(),
                labels => format!("{}?labelSelector={labels}", now.collection()),
            };
            tokio::select! {
                biased;
                () = changed => {}
                never = mirror(context, name, &collection, state) => match never {},
            }
        }
    };
    let path = format!("{}?fieldSelector=metadata.name%3D{name}", definition::PATH);
    tokio::select! {
        never = mirror(context, name, &path, &definitions) => never,
        never = follow => never,
    }
}

/// `kind` is its name in the log and in `/readyz`.
async fn mirror<T: Cached>(
    context: &Context,
    kind: &'static str,
    path: &str,
    state: &Sender<State<T>>,
) -> Infallible {
    let path = format!("{path}{}", if path.contains('?') { '&' } else { '?' });
    let mut backoff = Backoff::new(FIRST_RETRY, LAST_WATCH_RETRY);
    let mut cursor = None;
    loop {
        let since = Instant::now();
        let outcome = match &mut cursor {
            Some(cursor) => watch(context, kind, &path, cursor, state).await,
            None => match list(context, kind, &path, state).await {
                Ok(version) => {
                    state.borrow().cursor.set(&version);
                    cursor = Some(version);
                    continue;
                }
                Err(error) => Err(error),
            },
        };
        match outcome {
            Ok(()) => {}
            // The link tells of outages, and the rest is routine.
            Err(error @ Error { code: 0 | 429, .. }) => debug!(kind, %error, "watching again"),
            Err(Error { code: 404 | 410, .. }) => cursor = None,
            Err(error) => {
                context.faults.note(kind, error.message);
                cursor = None;
            }
        }
        if since.elapsed() > LAST_WATCH_RETRY {
            backoff.reset();
        }
        sleep(backoff.next_delay()).await;
    }
}

async fn list<T: Cached>(
    context: &Context,
    kind: &str,
    path: &str,
    state: &Sender<State<T>>,
) -> Result<String> {
    let mut keys = HashSet::new();
    let listing = context.api.list(path, Detail::Whole, |object| {
        let key = Identity::of(object)?.key();
        store(kind, &key, object, state);
        keys.insert(key);
        Ok(())
    });
    let listed = listing.await;
    state.send_modify(|state| match (&listed, T::SOURCE) {
        (Ok(_), _) => state.settle(&keys, Phase::Complete),
        (Err(Error { code: 404, .. }), Source::BuiltIn(_)) => state.settle(&keys, Phase::Missing),
        (Err(_), _) => state.phase = Phase::Listing,
    });
    listed
}

async fn watch<T: Cached>(
    context: &Context,
    kind: &str,
    path: &str,
    cursor: &mut String,
    state: &Sender<State<T>>,
) -> Result<()> {
    let span = Duration::from_secs(fastrand::u64(300..600));
    let mut events = pin!(context.api.watch(path, cursor, span).await?);
    while let Some(event) = events.next().await {
        let event = event?;
        let identity = Identity::of(&event.object)?;
        match event.change {
            Change::Added | Change::Modified => store(kind, &identity.key(), &event.object, state),
            Change::Deleted => drop(state.send_if_modified(|all| all.set(&identity.key(), None))),
            Change::Bookmark | Change::Error => {}
        }
        state.borrow().cursor.set(&identity.resource_version);
        *cursor = identity.resource_version;
    }
    Ok(())
}

/// An object that cannot be read stays as it was, and spoils no other.
fn store<T: Cached>(kind: &str, key: &str, object: &RawValue, state: &Sender<State<T>>) {
    match serde_json::from_str(object.get()) {
        Ok(object) => drop(state.send_if_modified(|state| state.set(key, Some(object)))),
        Err(error) => warn!(kind, name = key, %error, "cannot read an object"),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: String,
    name: String,
    resource_version: String,
}

impl Identity {
    fn of(object: &RawValue) -> Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        Ok(serde_json::from_str::<Object>(object.get())?.metadata)
    }

    fn key(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }
}

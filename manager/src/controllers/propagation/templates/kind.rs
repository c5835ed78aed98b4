//! Finds, lists and watches one kind.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_interpreter::{items, text};
use bothy_policy::names::api_root;
use bothy_rest::{Change, Detail, Error, Rest, Result, escape};
use futures::StreamExt;
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::{Sight, Store};
use crate::{cache::Cursor, reconcile::LAST_WATCH_RETRY};

/// Between any two looks for kinds that are missing or refused.
const RETRY_SPACING: Duration = Duration::from_millis(200);

/// Where a kind is served.
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    plural: String,
    pub is_namespaced: bool,
    pub has_status: bool,
    pub cursor: Cursor,
}

impl Resource {
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let (root, plural, name) = (api_root(&self.api_version), &self.plural, escape(name));
        match self.is_namespaced {
            true => format!("{root}/namespaces/{}/{plural}/{name}", escape(namespace)),
            false => format!("{root}/{plural}/{name}"),
        }
    }

    /// 404 if it is not served.
    pub async fn find(api: &Rest, api_version: &str, kind: &str) -> Result<Self> {
        let absent = || Error { code: 404, ..Error::other("") };
        // Whatever else a policy has there must not become a path.
        let is_word = |part: &str| part.split('.').all(bothy_flags::values::is_label);
        if !api_version.splitn(2, '/').all(is_word) {
            return Err(absent());
        }
        let served: Value = api.get(&api_root(api_version)).await?;
        let all = items(&served["resources"]);
        let found = all.iter().find(|it| it["kind"] == kind && !text(&it["name"]).contains('/'));
        let found = found.ok_or_else(absent)?;
        let plural = escape(text(&found["name"]));
        Ok(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            is_namespaced: found["namespaced"] == true,
            has_status: all.iter().any(|it| it["name"] == format!("{plural}/status")),
            plural,
            cursor: Cursor::default(),
        })
    }
}

/// Keeps the store's objects of this kind current, until dropped.
pub async fn follow(store: Arc<Store>, api_version: String, kind: String) {
    let mut backoff = Backoff::new(Duration::from_millis(100), LAST_WATCH_RETRY);
    loop {
        let since = Instant::now();
        let Err(error) = list_and_watch(&store, &api_version, &kind).await;
        match error.code {
            404 => store.see(&api_version, &kind, Sight::Absent),
            0 | 410 | 429 => debug!(kind, %error, "listing again"),
            _ => store.see(&api_version, &kind, Sight::Refused(error.message)),
        }
        if since.elapsed() > LAST_WATCH_RETRY {
            backoff.reset();
        }
        sleep(backoff.next_delay()).await;
    }
}

async fn list_and_watch(
    store: &Store,
    api_version: &str,
    kind: &str,
) -> Result<std::convert::Infallible> {
    let api = &store.context.api;
    let is_new = matches!(store.sight(api_version, kind), Some(Sight::Pending | Sight::Listed(_)));
    let turn = store.turns[usize::from(!is_new)].lock().await;
    if !is_new {
        sleep(RETRY_SPACING).await;
    }
    let resource = Arc::new(Resource::find(api, api_version, kind).await?);
    drop(turn);
    let path = format!("{}/{}?", api_root(api_version), resource.plural);
    let mut listed = HashSet::new();
    let each = |object: &RawValue| {
        // One that is nested too deeply to read spoils no other.
        listed.extend(parse(kind, object).map(|object| store.put(&resource, object)));
        Ok(())
    };
    let mut cursor = api.list(&path, Detail::Whole, each).await?;
    store.retain(api_version, kind, |template| listed.contains(&template.uid));
    drop(listed);
    resource.cursor.set(&cursor);
    store.see(api_version, kind, Sight::Listed(resource.clone()));
    loop {
        let span = Duration::from_secs(fastrand::u64(300..600));
        let mut events = pin!(api.watch(&path, &cursor, span).await?);
        while let Some(event) = events.next().await {
            let event = event?;
            let Some(object) = parse(kind, &event.object) else { continue };
            cursor = text(&object["metadata"]["resourceVersion"]).into();
            match event.change {
                Change::Added | Change::Modified => drop(store.put(&resource, object)),
                Change::Deleted => store.remove(&resource, object),
                Change::Bookmark | Change::Error => {}
            }
            resource.cursor.set(&cursor);
        }
        sleep(Duration::from_millis(100)).await;
    }
}

fn parse(kind: &str, object: &RawValue) -> Option<Value> {
    let parsed = serde_json::from_str::<serde_json::Map<_, _>>(object.get());
    parsed
        .inspect_err(|error| tracing::warn!(kind, %error, "cannot read an object"))
        .ok()
        .map(Value::Object)
}

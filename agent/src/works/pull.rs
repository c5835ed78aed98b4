//! Keeps the replica in step with the control plane, moving as little as it can.

use std::{pin::pin, sync::Arc, time::Duration};

use bothy_daemon::{Backoff, lock};
use bothy_link::Link;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::customizations::Loaded;

use super::{
    entry::Presence,
    replica::Listing,
    rest::{Change, Detail, Error, Event, PageMeta, Rest, Result, escape},
    revision::number,
    state::State,
    work::Pulled,
};

const WATCH_SPAN: Duration = Duration::from_secs(1800);
/// How long the control plane is given to find a deletion in its history.
const HISTORY_SPAN: Duration = Duration::from_secs(10);
const PARALLEL_FETCHES: usize = 8;
const FETCH_ATTEMPTS: usize = 6;

pub async fn run(state: &State, link: &Link, api: &Rest, scripts: &Loaded) {
    let mut puller = Puller { state, api, path: format!("{}?", state.path()), must_list: false };
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(15));
    let mut complaint = String::new();
    loop {
        if !link.is_up() {
            link.up().await;
            backoff.reset();
            // A Work may count on a script that was added during the outage.
            scripts.refreshed(link).await;
        }
        let began = Instant::now();
        let result = puller.session().await;
        if state.set_synced(false) && began.elapsed() > Duration::from_secs(5) {
            backoff.reset();
            complaint.clear();
        }
        let mut asked = None;
        match result {
            Ok(()) => {}
            Err(Error { code: 410, .. }) => puller.must_list = true,
            Err(error) => {
                if error.message != complaint {
                    warn!(%error, "cannot pull Works; going on with the stored ones");
                }
                (complaint, asked) = (error.message, error.retry_after);
            }
        }
        sleep(backoff.next_delay_after(asked)).await;
    }
}

/// Whether fetching Works one by one is likely to cost more than a compressed list of all.
fn cheaper_in_full(changed: usize, total: usize) -> bool {
    changed > 4 && changed * 4 > total
}

struct Puller<'a> {
    state: &'a State,
    api: &'a Rest,
    path: String,
    must_list: bool,
}

impl Puller<'_> {
    /// Catches up, then follows one watch to its end.
    async fn session(&mut self) -> Result<()> {
        self.state.echoes.forget_all();
        let identity = self.identify().await?;
        self.must_list |= self.state.relist.notified().now_or_never().is_some();
        let recorded = lock(&self.state.behind).clone();
        let cursor = self.cursor();
        let now = if cursor.is_empty() { 0 } else { self.present().await? };
        let rewound =
            !cursor.is_empty() && (now < number(&cursor) || self.has_forked(&cursor).await?);
        if rewound {
            warn!("the control plane has gone back in time, as after a restore; listing all Works");
        }
        if !(cursor.is_empty() || rewound || self.must_list) {
            tokio::select! {
                missed = self.missed_changes(now) => self.must_list = missed?,
                () = self.state.relist.notified() => {
                    self.must_list = true;
                    return Ok(());
                }
            }
        }
        if cursor.is_empty() || rewound || self.must_list {
            let difference = match cursor.is_empty() || rewound {
                true => None,
                false => self.list_difference().await?,
            };
            let mut listing = match difference {
                Some(listing) => listing,
                None => Listing { rewound, ..self.list_all().await? },
            };
            if !rewound {
                listing.deleted = self.find_deletions(&listing).await?;
            }
            info!(works = listing.uids.len(), fetched = listing.works.len(), "listed the Works");
            self.state.edit(|replica| {
                replica.header.namespace.clone_from(&self.state.namespace);
                replica.header.revision.control_plane = identity;
                replica.saw_listing(listing);
                recorded.inspect(|recorded| replica.overtake(recorded));
            });
            self.must_list = false;
        }
        tokio::select! {
            result = self.follow() => result,
            () = self.state.relist.notified() => {
                self.must_list = true;
                Ok(())
            }
        }
    }

    fn cursor(&self) -> String {
        self.state.read(|replica| replica.header.cursor.clone())
    }

    /// The control plane's identity. What was stored from another is set aside.
    async fn identify(&self) -> Result<String> {
        let namespace: Value = self.api.get("/api/v1/namespaces/kube-system").await?;
        let uid = namespace["metadata"]["uid"].as_str();
        let uid = uid.ok_or_else(|| Error::other("kube-system has no UID"))?;
        let known = self.state.read(|replica| replica.header.revision.control_plane.clone());
        if !known.is_empty() && known != uid {
            let why = format!("it is from control plane {known}, and this is {uid}");
            self.state.set_aside(&why).await.map_err(Error::other)?;
        }
        Ok(uid.into())
    }

    /// A watch from a cursor beyond this would succeed and stay silent.
    async fn present(&self) -> Result<u64> {
        let page = self.api.page(&format!("{}limit=1", self.path), Detail::Metadata).await?;
        Ok(number(&page.metadata.resource_version))
    }

    /// Whether a Work changed between the cursor and `now`. Replaying such changes would act on
    /// versions that are long superseded. If none did, the answer comes with the next event.
    async fn missed_changes(&self, now: u64) -> Result<bool> {
        let events = self.api.watch_versions(&self.path, &self.cursor(), WATCH_SPAN).await?;
        let mut events = pin!(events);
        self.state.set_synced(true);
        while let Some(event) = events.try_next().await? {
            let version = number(Pulled::parse(&event.object)?.version());
            let quiet_until = match event.change {
                Change::Bookmark => version,
                _ if version > now => version - 1,
                _ => {
                    self.state.set_synced(false);
                    return Ok(true);
                }
            };
            if quiet_until > number(&self.cursor()) {
                self.state.edit(|replica| replica.header.cursor = quiet_until.to_string());
            }
            if quiet_until >= now {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The last state of the Works that a listing lacks, as far as the history still has it.
    async fn find_deletions(&self, listing: &Listing) -> Result<Vec<Pulled>> {
        let absent: Vec<_> = self.state.read(|replica| {
            let absent = replica.listed().filter(|entry| !listing.uids.contains(entry.work.uid()));
            absent.filter(|entry| !entry.cleaned).map(|entry| entry.work.clone()).collect()
        });
        let searches = stream::iter(absent).map(|work| self.find_deletion(work));
        let mut searches = searches.buffer_unordered(PARALLEL_FETCHES);
        let mut deleted = Vec::new();
        loop {
            match searches.try_next().await {
                Ok(Some(Some(work))) => deleted.push(work),
                // A history that lacks one deletion is not worth asking for the others.
                Ok(_) | Err(Error { code: 410, .. }) => return Ok(deleted),
                Err(error) => return Err(error),
            }
        }
    }

    async fn find_deletion(&self, work: Arc<Pulled>) -> Result<Option<Pulled>> {
        let named = format!("{}&", self.named(work.name()));
        let versions = self.api.watch_versions(&named, &self.cursor(), HISTORY_SPAN).await?;
        let Some(deletion) = first_deletion(versions).await? else { return Ok(None) };
        let just_before = number(deletion.version()).saturating_sub(1).to_string();
        let last =
            first_deletion(self.api.watch(&named, &just_before, HISTORY_SPAN).await?).await?;
        Ok(last.filter(|last| last.uid() == work.uid()))
    }

    fn named(&self, name: &str) -> String {
        format!("{}fieldSelector=metadata.name%3D{}", self.path, escape(name))
    }

    /// A restored control plane may have passed the cursor again, by another history.
    async fn has_forked(&self, cursor: &str) -> Result<bool> {
        let first = format!("{}limit=1", self.path);
        let then = match self.api.page(&exactly(&first, cursor), Detail::Metadata).await {
            Err(Error { code: 410, .. }) => return Ok(false),
            page => page?,
        };
        let sample = then.items.iter().flatten().next().map(|item| Pulled::parse(item));
        let sample = sample.transpose()?;
        let others = then.metadata.next.is_empty().then_some(0);
        let others = others.or(then.metadata.remaining_item_count);
        let count = others.map(|others| others + usize::from(sample.is_some()));
        let ours = self.state.read(|replica| replica.listed().count());
        Ok(count.is_some_and(|count| count != ours) || sample.is_some_and(|work| !self.has(&work)))
    }

    fn has(&self, work: &Pulled) -> bool {
        self.state.read(|replica| {
            replica.entries().get(work.uid()).is_some_and(|entry| {
                entry.presence == Presence::Listed && entry.work.version() == work.version()
            })
        })
    }

    async fn list_all(&self) -> Result<Listing> {
        let mut works = Vec::new();
        let each = |item: &_| {
            works.push(Pulled::parse(item)?);
            Ok(())
        };
        let cursor = self.api.list(&self.path, Detail::Whole, each).await?;
        let uids = works.iter().map(|work| work.uid().to_owned()).collect();
        Ok(Listing { cursor, uids, works, ..Listing::default() })
    }

    /// Lists metadata, and fetches only what differs. `None` if a full listing is the better way.
    async fn list_difference(&self) -> Result<Option<Listing>> {
        let (mut listing, mut changed) = (Listing::default(), Vec::new());
        let each = |item: &_| {
            let work = Pulled::parse(item)?;
            if !self.has(&work) {
                changed.push(work.name().to_owned());
            }
            listing.uids.insert(work.uid().to_owned());
            Ok(())
        };
        listing.cursor = self.api.list(&self.path, Detail::Metadata, each).await?;
        if cheaper_in_full(changed.len(), listing.uids.len()) {
            return Ok(None);
        }
        // A get could be ahead of the cursor, and the watch would then take the Work backwards.
        let fetches = stream::iter(changed).map(|name| self.fetch(name, &listing.cursor));
        match fetches.buffer_unordered(PARALLEL_FETCHES).try_collect().await {
            Ok(works) => Ok(Some(Listing { works, ..listing })),
            Err(Error { code: 410, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Waits for a busy server, since a new session would ask far more of it.
    async fn fetch(&self, name: String, cursor: &str) -> Result<Pulled> {
        let path = exactly(&self.named(&name), cursor);
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
        let mut retries = 1..FETCH_ATTEMPTS;
        let page = loop {
            match self.api.page(&path, Detail::Whole).await {
                Err(Error { code: 429, retry_after, .. }) if retries.next().is_some() => {
                    sleep(backoff.next_delay_after(retry_after)).await;
                }
                page => break page?,
            }
        };
        let item = page.items.iter().flatten().next();
        let item = item.ok_or_else(|| Error::other(format!("Work {name} is listed but absent")))?;
        Ok(Pulled::parse(item)?)
    }

    /// Watches only names and versions: most events are the echoes of our own statuses, and a
    /// whole watch would send each with its Work's manifests.
    async fn follow(&self) -> Result<()> {
        let events = self.api.watch_versions(&self.path, &self.cursor(), WATCH_SPAN).await?;
        self.state.set_synced(true);
        let mut all =
            pin!(events.map_ok(|event| self.resolve(event)).try_buffered(PARALLEL_FETCHES));
        while let Some(news) = all.try_next().await? {
            self.state.edit(|replica| match news {
                News::Changed(work) => replica.saw(*work),
                News::Deleted { name, version } => replica.saw_deleted(&name, version),
                News::Nothing { version } => replica.header.cursor = version,
            });
            self.state.let_store_catch_up().await;
        }
        Ok(())
    }

    async fn resolve(&self, event: Event) -> Result<News> {
        let Table { metadata, rows } = serde_json::from_str(event.object.get())?;
        let version = metadata.resource_version;
        let name = rows.iter().flatten().find_map(|row| row.cells.first()?.as_str());
        let name = name.ok_or_else(|| Error::other("an event names no Work"));
        Ok(match event.change {
            Change::Added | Change::Modified => {
                let name = name?;
                News::Changed(Box::new(match self.state.echoes.claim(name, &version).await {
                    Some(work) => work,
                    None => self.fetch(name.into(), &version).await?,
                }))
            }
            Change::Deleted => News::Deleted { name: name?.into(), version },
            Change::Bookmark | Change::Error => News::Nothing { version },
        })
    }
}

/// The first cell of a row is the object's name.
#[derive(Deserialize)]
struct Table {
    metadata: PageMeta,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
}

enum News {
    Changed(Box<Pulled>),
    Deleted { name: String, version: String },
    Nothing { version: String },
}

async fn first_deletion(events: impl Stream<Item = Result<Event>>) -> Result<Option<Pulled>> {
    let mut events = pin!(events);
    while let Some(event) = events.try_next().await? {
        if event.change == Change::Deleted {
            return Ok(Some(Pulled::parse(&event.object)?));
        }
    }
    Ok(None)
}

fn exactly(query: &str, cursor: &str) -> String {
    format!("{query}&resourceVersionMatch=Exact&resourceVersion={}", escape(cursor))
}

#[cfg(test)]
mod tests {
    #[test]
    fn few_changes_are_fetched_one_by_one() {
        for (changed, total, in_full) in
            [(0, 0, false), (4, 4, false), (5, 5, true), (250, 1000, false), (251, 1000, true)]
        {
            assert_eq!(super::cheaper_in_full(changed, total), in_full, "{changed} of {total}");
        }
    }
}

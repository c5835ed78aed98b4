//! Keeps the replica in step with the control plane, moving as little as it can.

use std::{pin::pin, time::Duration};

use bothy_daemon::{Backoff, lock};
use bothy_link::Link;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{
    entry::Presence,
    replica::Listing,
    rest::{Change, Detail, Error, Rest, Result, escape},
    revision::number,
    state::State,
    work::Pulled,
};

const WATCH_SPAN: Duration = Duration::from_secs(1800);
const PARALLEL_FETCHES: usize = 8;

pub async fn run(state: &State, link: &Link, api: &Rest) {
    let mut puller = Puller { state, api, path: format!("{}?", state.path()), must_list: false };
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(15));
    let mut complaint = String::new();
    loop {
        if !link.is_up() {
            link.up().await;
            backoff.reset();
        }
        let began = Instant::now();
        let result = puller.session().await;
        state.metrics.synced.set(0);
        if state.synced.send_replace(false) && began.elapsed() > Duration::from_secs(5) {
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
        let identity = self.identify().await?;
        self.must_list |= self.state.relist.notified().now_or_never().is_some();
        let recorded = lock(&self.state.behind).clone();
        let cursor = self.cursor();
        let rewound = !cursor.is_empty() && self.is_rewound(&cursor).await?;
        if rewound {
            warn!("the control plane has gone back in time, as after a restore; listing all Works");
        }
        if cursor.is_empty() || rewound || self.must_list {
            let difference = match cursor.is_empty() || rewound {
                true => None,
                false => self.list_difference().await?,
            };
            let listing = match difference {
                Some(listing) => listing,
                None => Listing { rewound, ..self.list_all().await? },
            };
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

    /// A watch from a cursor that the control plane never gave out would succeed and stay silent.
    async fn is_rewound(&self, cursor: &str) -> Result<bool> {
        let first = format!("{}limit=1", self.path);
        let now = self.api.page(&first, Detail::Metadata).await?;
        if number(&now.metadata.resource_version) < number(cursor) {
            return Ok(true);
        }
        // A restored control plane may have passed the cursor again, by another history.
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
        Ok(Listing { cursor, uids, works, rewound: false })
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

    async fn fetch(&self, name: String, cursor: &str) -> Result<Pulled> {
        let named = format!("{}fieldSelector=metadata.name%3D{}", self.path, escape(&name));
        let page = self.api.page(&exactly(&named, cursor), Detail::Whole).await?;
        let item = page.items.iter().flatten().next();
        let item = item.ok_or_else(|| Error::other(format!("Work {name} is listed but absent")))?;
        Ok(Pulled::parse(item)?)
    }

    async fn follow(&self) -> Result<()> {
        let mut events = pin!(self.api.watch(&self.path, &self.cursor(), WATCH_SPAN).await?);
        self.state.to_report.retry_now();
        self.state.synced.send_replace(true);
        self.state.metrics.synced.set(1);
        while let Some(event) = events.try_next().await? {
            let work = Pulled::parse(&event.object)?;
            self.state.edit(|replica| match event.change {
                Change::Added | Change::Modified => replica.saw(work),
                Change::Deleted => replica.saw_deleted(work),
                Change::Bookmark | Change::Error => replica.header.cursor = work.version().into(),
            });
        }
        Ok(())
    }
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

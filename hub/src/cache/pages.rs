//! Makes views of the lists that clients fetch from upstream, once every page has passed.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use bothy_daemon::lock;
use tokio::time::Instant;

use super::Cache;
use crate::{
    answer::Answer,
    request::{Call, Version},
    upstream::{Failure, Incoming},
    view::{Gathered, Listing, Replica, ViewKey},
};

const MAX_RUNS: usize = 16;
/// A client that has not asked for the next page by now has given up.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Runs of pages that are under way, oldest first.
#[derive(Default)]
pub(super) struct Runs(Mutex<VecDeque<Run>>);

struct Run {
    view: String,
    next_page: String,
    gathered: Gathered,
    /// The stored view's cursor when the first page was asked for.
    cursor_before: u64,
    paused: Instant,
}

impl Runs {
    pub fn trim(&self) {
        lock(&self.0).retain(|run| run.paused.elapsed() < MAX_PAUSE);
    }

    fn take(&self, view: &str, page: &str) -> Option<Run> {
        let mut runs = lock(&self.0);
        let at = runs.iter().position(|run| run.view == view && run.next_page == page)?;
        runs.remove(at)
    }

    fn pause(&self, run: Run, limit: u64) {
        let mut runs = lock(&self.0);
        runs.push_back(Run { paused: Instant::now(), ..run });
        while runs.len() > MAX_RUNS || runs.iter().map(|r| r.gathered.bytes).sum::<u64>() > limit {
            runs.pop_front();
        }
    }
}

impl Cache {
    /// Takes in one page of a list, which was asked for when the view had `cursor_before`.
    pub async fn take_page(
        &self,
        call: &Call,
        key: &ViewKey,
        cursor_before: u64,
        page: &Answer,
    ) -> Result<(), Failure> {
        let (view, limit) = (key.name(), self.catalog.limit);
        let run = match call.query.page.as_str() {
            "" => Some(Run {
                view: view.clone(),
                next_page: String::new(),
                gathered: Gathered::default(),
                // Only a read of the latest state shows that upstream has gone back in time.
                cursor_before: if call.query.version == Version::Latest {
                    cursor_before
                } else {
                    0
                },
                paused: Instant::now(),
            }),
            page => self.runs.take(&view, page),
        };
        let Some(mut run) = run else { return Ok(()) };
        let page = Incoming::new(&page.content_type, page.chunks())?;
        let (shape, meta) =
            page.list(|meta, item| run.gathered.add(meta, item.clone(), limit)).await?;
        if !meta.next_page.is_empty() {
            self.runs.pause(Run { next_page: meta.next_page, ..run }, limit);
            return Ok(());
        }
        let listing = run.gathered.finish(shape, &meta)?;
        self.seed(key, listing, run.cursor_before, call.is_essential())
    }

    fn seed(
        &self,
        key: &ViewKey,
        listing: Listing,
        cursor_before: u64,
        essential: bool,
    ) -> Result<(), Failure> {
        let (name, version) = (key.name(), listing.version);
        self.catalog.touch(&name, essential);
        if let Some(view) = self.views.get(&name) {
            view.saw(version);
            return Ok(());
        }
        let overtaken =
            self.saved(&name).is_some_and(|s| (cursor_before..=s.cursor).contains(&version));
        let mut replica = Replica::new(listing, version);
        replica.marks = self.saved(&name).map(|saved| saved.marks).unwrap_or_default();
        if overtaken && self.catalog.holds(&name) || self.save(key, &replica, essential) {
            return Ok(());
        }
        Err(Failure::TooLarge)
    }
}

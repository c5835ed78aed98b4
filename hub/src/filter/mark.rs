//! Versions for a filter's output, which can change while upstream's version stands still. No I/O.
//!
//! client-go takes an update with an unchanged resourceVersion for a resync, and may not hand it
//! on. So an object whose output has changed is *stamped* with another, from which no watch resumes.
//!
//! It also resumes from the last version that it saw, which would be the same before and after
//! such a change. So until upstream moves on, lists and bookmarks bear that number with leading
//! zeros. Their count says which change the client has seen, and the API server ignores them.

use bothy_wire::{Encoding, Meta};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

const MAX_ZEROS: usize = 250;

/// When the output of one view for one program last changed. Views store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// That of the lens.
    pub digest: u64,
    /// How often it has changed.
    turn: u64,
    /// The view's cursor then.
    since: u64,
    /// The latest version that a client can have been told before.
    floor: u64,
    zeros: usize,
}

impl Mark {
    pub fn first(digest: u64) -> Self {
        Self { digest, ..Self::default() }
    }

    /// The mark for another lens, when upstream is known to have reached `latest`.
    pub fn next(self, digest: u64, cursor: u64, latest: u64) -> Self {
        Self {
            digest,
            turn: self.turn + 1,
            since: cursor,
            floor: self.floor.max(cursor).max(latest),
            zeros: if cursor > self.floor { 1 } else { self.zeros % MAX_ZEROS + 1 },
        }
    }

    /// Whether a bare `version` leaves open which side of the change it is from.
    pub fn covers(self, version: u64) -> bool {
        version <= self.floor
    }

    /// `cursor` as lists and bookmarks give it.
    pub fn text(self, cursor: u64) -> String {
        let zeros = if self.covers(cursor) { self.zeros } else { 0 };
        format!("{}{cursor}", "0".repeat(zeros))
    }

    /// Whether a client that was last told `version`, after so many `zeros`, has seen the change.
    pub fn is_seen(self, version: u64, zeros: usize) -> bool {
        match self.covers(version) {
            true => zeros == self.zeros && version >= self.since,
            false => zeros == 0,
        }
    }

    pub fn stamp(self, encoding: Encoding, item: Bytes) -> Bytes {
        let odd = self.turn % (self.floor / 2).max(1) * 2 + 1;
        let stamp = if version_of(encoding, &item) == odd { odd + 1 } else { odd };
        with_version(encoding, item, &stamp.to_string())
    }

    /// Stamps an item that a client may hold from before the change.
    pub fn stamp_if_older(self, encoding: Encoding, item: Bytes) -> Bytes {
        if self.covers(version_of(encoding, &item)) { self.stamp(encoding, item) } else { item }
    }
}

fn version_of(encoding: Encoding, item: &[u8]) -> u64 {
    let meta = Meta::of_item(encoding, item).unwrap_or_default();
    meta.resource_version.parse().unwrap_or_default()
}

pub(super) fn with_version(encoding: Encoding, item: Bytes, version: &str) -> Bytes {
    Meta::with_version(encoding, &item, version).unwrap_or(item)
}

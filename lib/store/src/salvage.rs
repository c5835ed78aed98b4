//! Reading a database that cannot be opened where it is, and rescuing what a damaged one holds.

use std::{
    fs, io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    database::Database,
    error::{Context, Fault, Result, means_damage},
    health::Health,
    key::Key,
    marker::{Census, Found, Marker},
    records::{Heads, Records, State},
    scratch::Places,
};

/// sled tries a million times to reach a missing page, so the search for heads must have an end.
const SEARCH_PATIENCE: Duration = Duration::from_secs(2);

/// The ways to get at a damaged database, best first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Approach {
    InPlace,
    /// A copy, for which sled writes its settings afresh.
    Copy,
    /// A copy without the snapshot, so that sled replays whatever its log still holds.
    Replay,
}

/// Copies a database, leaving out what cannot be read: verification tells what that costs.
pub(crate) fn copy(from: &Path, to: &Path, approach: Approach, health: &Health) -> Result<()> {
    let wanted =
        |name: &str| name == "db" || (name.starts_with("snap.") && approach != Approach::Replay);
    copy_files(from, to, wanted, health).context("copy", from)
}

fn copy_files(
    from: &Path,
    to: &Path,
    wanted: impl Fn(&str) -> bool,
    health: &Health,
) -> io::Result<()> {
    let tolerate = |e: io::Error| if means_damage(&e) { Ok(()) } else { Err(e) };
    let files = match fs::read_dir(from) {
        Ok(files) => files,
        Err(e) => return tolerate(e),
    };
    for file in files {
        let file = file?;
        if file.file_name().to_str().is_some_and(&wanted) {
            health.progress();
            let copied = fs::File::open(file.path()).and_then(|mut source| {
                io::copy(&mut source, &mut fs::File::create(to.join(file.file_name()))?)
            });
            copied.map(drop).or_else(tolerate)?;
        }
    }
    Ok(())
}

pub(crate) struct Salvage<'a> {
    pub source: Option<&'a Path>,
    pub source_is_writable: bool,
    pub marker: Found<Marker>,
    /// The latest generation that this process has used.
    pub generation: u64,
    pub scratch: Places,
    pub key: &'a Key,
    pub health: &'a Arc<Health>,
}

impl Salvage<'_> {
    /// Builds a sound database in `target` from every collection that is whole in the source.
    pub fn build(&self, target: &Path) -> Result<Marker> {
        let target = Database::open(target, self.health)?;
        let mut saved = Heads::new();
        let complete = |saved: &Heads| match self.marker {
            Found::Intact(marker) => marker.census == Census::of(saved.values()),
            Found::Garbled | Found::Missing => false,
        };
        let mut rolled_back = false;
        for approach in [Approach::InPlace, Approach::Copy, Approach::Replay] {
            let Some(source) = self.source else { break };
            if approach == Approach::InPlace && !self.source_is_writable {
                continue;
            }
            rolled_back |= self.rescue(source, approach, &target, &mut saved)?;
            if complete(&saved) {
                break;
            }
        }

        let brand_new = self.source.is_none() && self.marker == Found::Missing;
        let marked = if let Found::Intact(marker) = self.marker { marker.generation } else { 0 };
        let newest = saved.values().map(|head| head.generation).max().unwrap_or(0);
        let generation = self.generation.max(marked).max(newest) + 1;
        rolled_back |= !brand_new && !complete(&saved);
        let mut records = Records::new(&target, self.key);
        records.begin(State { generation, rolled_back });
        records.force()?;
        target.sync()?;
        Ok(Marker { generation, census: Census::of(saved.values()) })
    }

    /// Returns whether the source is itself known to be rolled back.
    fn rescue(
        &self,
        source: &Path,
        approach: Approach,
        target: &Database,
        saved: &mut Heads,
    ) -> Result<bool> {
        let scratch = if approach == Approach::InPlace {
            None
        } else {
            Some(self.scratch.fill(|to| copy(source, to, approach, self.health))?)
        };
        let dir = scratch.as_ref().map_or(source, |scratch| &scratch.0);
        let Some(db) = unless_damaged(Database::open(dir, self.health))? else { return Ok(false) };
        let mut records = Records::new(&db, self.key);
        let mut heads = Heads::new();
        if unless_damaged(records.heads(&[], &mut heads))?.is_none() {
            // A scan ends at the first bad page, so look for the others from many starts.
            let deadline = Instant::now() + SEARCH_PATIENCE;
            let starts = (0..=u8::MAX).map(u8::reverse_bits);
            for first_byte in starts.take_while(|_| Instant::now() < deadline) {
                unless_damaged(records.heads(&[first_byte], &mut heads))?;
            }
        }
        heads.retain(|name, _| !saved.contains_key(name));
        for (name, head) in heads {
            if let Some(whole) = unless_damaged(records.export(&name, &head))? {
                whole.iter().try_for_each(|(place, sealed)| target.insert(place, sealed))?;
                saved.insert(name, head);
            }
        }
        Ok(unless_damaged(records.state())?.is_some_and(|state| state.rolled_back))
    }
}

/// Damage costs only what it touches. Any other fault ends the salvage, so that nothing is
/// given up because of a passing trouble.
fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Fault::Damage(_)) => Ok(None),
        other => other.map(Some),
    }
}

//! Gets a sound, open database out of whatever state the disk is in, and commits to it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tracing::{error, warn};

use crate::{
    Config,
    change::Change,
    database::Database,
    error::{Context, Error, Fault, Result},
    health::Health,
    key::Key,
    layout::{FORMAT, Layout},
    marker::{Census, FORMAT_VERSION, Format, Found, Marker},
    records::{Heads, Records, State},
    salvage::{self, Approach, Salvage},
    scratch::{Places, Scratch},
    sys,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// A copy will do.
    Read,
    Write,
}

/// What a freshly opened database holds.
pub(crate) struct Survey {
    pub heads: Heads,
    pub rolled_back: bool,
}

pub(crate) struct Disk {
    db: Option<Database>,
    /// Stands in, for reading, while the disk is full or read-only.
    copy: Option<Scratch>,
    layout: Layout,
    key_file: PathBuf,
    key: Option<Arc<Key>>,
    health: Arc<Health>,
    generation: u64,
    /// The last commit did not finish, and may have left records behind.
    interrupted: bool,
    /// Why the database must be rebuilt before it is used again.
    damage: Option<String>,
}

impl Disk {
    pub fn new(config: Config, health: Arc<Health>) -> Self {
        Self {
            db: None,
            copy: None,
            layout: Layout::new(config.dir),
            key_file: config.key_file,
            key: None,
            health,
            generation: 0,
            interrupted: false,
            damage: None,
        }
    }

    pub fn is_open_for(&self, access: Access) -> bool {
        self.db.is_some() && (access == Access::Read || self.copy.is_none())
    }

    pub fn open(&mut self, access: Access) -> Result<Survey> {
        let key = self.prepare()?;
        let survey = match (&self.copy, access) {
            (Some(_), Access::Read) => self.open_copy(&key),
            _ => match self.open_in_place(&key) {
                Err(Fault::Unavailable(Error::Disk(cause))) if access == Access::Read => {
                    warn!(%cause, "reading the store from a temporary copy");
                    self.open_copy(&key)
                }
                outcome => outcome,
            },
        }?;
        // The heads are needed at every opening, so they are no reason to close again.
        self.take_touched();
        Ok(survey)
    }

    pub fn close(&mut self) {
        self.db = None;
    }

    /// Drops every handle, since sled does not recover from errors, and notes any damage.
    pub fn fail(&mut self, fault: &Fault) {
        let in_place = self.copy.is_none();
        let was_open = self.db.take().is_some();
        let Fault::Damage(what) = fault else { return };
        // sled may panic for lack of space. Real damage shows again in the copy.
        if in_place && self.layout.check_writable().is_err() {
            return;
        }
        if was_open {
            self.copy = None;
        }
        self.note_damage(what);
    }

    pub fn records(&self) -> Result<Records<'_>> {
        let open = self.db.as_ref().zip(self.key.as_deref());
        Ok(open.map(|(db, key)| Records::new(db, key)).ok_or(Error::Stopped)?)
    }

    pub fn take_touched(&self) -> usize {
        self.db.as_ref().map_or(0, Database::take_touched)
    }

    /// Makes `changes` durable and brings `heads` up to date. Returns whether anything was written.
    pub fn commit(
        &mut self,
        heads: &mut Heads,
        changes: &BTreeMap<Arc<str>, Change>,
    ) -> Result<bool> {
        let generation = self.generation + 1;
        let needs_sweep = std::mem::replace(&mut self.interrupted, true);
        let mut records = self.records()?;
        records.begin(State { generation, rolled_back: false });
        if needs_sweep {
            records.sweep(heads)?;
        }
        // Smallest first: on a nearly full disk one large collection then holds up no other.
        let mut changes: Vec<_> = changes.iter().collect();
        changes.sort_by_cached_key(|(_, change)| change.bytes());
        let mut outcomes = Vec::new();
        for (name, change) in changes {
            let old = heads.get(name);
            let head = match change {
                Change::Write(write) => Some(records.write(name, old, write, generation)?),
                Change::Remove if old.is_some() => records.remove(name).map(|()| None)?,
                Change::Remove => None,
            };
            outcomes.push((name, head));
        }
        let written = records.has_written();
        drop(records);
        if written {
            self.db.as_ref().ok_or(Error::Stopped)?.sync()?;
            self.generation = generation;
            for (name, head) in outcomes {
                match head {
                    Some(head) => heads.insert(name.clone(), head),
                    None => heads.remove(name),
                };
            }
            // Had the files been deleted, sled would go on writing to them unawares.
            let log = self.layout.data().join("db");
            log.metadata().context("find", &log)?;
            Marker { generation, census: Census::of(heads.values()) }
                .write(&self.layout.marker())?;
        }
        self.interrupted = false;
        Ok(written)
    }

    pub fn set_aside(&mut self, reason: &str) -> Result<PathBuf> {
        self.close();
        self.layout.claim()?;
        // Without its marker, the absence of the database will not be taken for a loss.
        let marker = self.layout.marker();
        sys::remove(&marker).context("remove", &marker)?;
        let kept = self.layout.set_aside(reason)?;
        (self.copy, self.damage) = (None, None);
        warn!(reason, kept = %kept.display(), "set the store's contents aside");
        Ok(kept)
    }

    /// Takes the lock, loads the key, and makes sure that the data is ours to read.
    fn prepare(&mut self) -> Result<Arc<Key>> {
        let claimed = self.layout.claim();
        // A bad key file is reported even if the disk is in trouble too.
        let key = match (&self.key, &claimed) {
            (Some(key), _) => key.clone(),
            (None, Err(Fault::Unavailable(Error::Locked(dir)))) => {
                return Err(Error::Locked(dir.clone()).into());
            }
            (None, _) => {
                let key = Arc::new(Key::load_or_create(&self.key_file)?);
                Places::for_copy(&key, &self.layout.dir).clear();
                Places::for_rescue(&key, &self.layout.dir).clear();
                self.key.insert(key).clone()
            }
        };
        claimed?;
        let Some(data) = self.layout.current()? else { return Ok(key) };
        match Format::read(&data.join(FORMAT))? {
            Found::Intact(format) if format.version > FORMAT_VERSION => {
                let dir = self.layout.dir.clone();
                return Err(Error::NewerFormat { dir, found: format.version }.into());
            }
            Found::Intact(format) if format.key != key.fingerprint() => {
                let reason = format!("sealed with another key than {}", self.key_file.display());
                self.layout.check_writable()?;
                self.close();
                self.layout.settle_draft()?;
                let kept = self.layout.set_aside(&reason)?;
                error!(reason, kept = %kept.display(), "set the store's contents aside");
                self.rebuild(&key)?;
            }
            Found::Intact(_) => {}
            Found::Missing | Found::Garbled => self.note_damage("the format file is unreadable"),
        }
        Ok(key)
    }

    fn open_in_place(&mut self, key: &Key) -> Result<Survey> {
        self.layout.check_writable()?;
        self.close();
        self.layout.settle_draft()?;
        let data = self.layout.data();
        let mut survey = None;
        if self.has_sound_data()? {
            match self.survey(&data, key) {
                Err(Fault::Damage(what)) => {
                    self.layout.check_writable()?;
                    self.note_damage(&what);
                }
                outcome => survey = Some(outcome?),
            }
        }
        let survey = match survey {
            Some(survey) => survey,
            None => self.rebuild(key).and_then(|()| self.survey(&data, key))?,
        };
        self.copy = None;
        Ok(survey)
    }

    fn open_copy(&mut self, key: &Key) -> Result<Survey> {
        self.close();
        let places = Places::for_copy(key, &self.layout.dir);
        let source = self.layout.current()?;
        if let (true, None, Some(source)) = (self.has_sound_data()?, &self.copy, &source) {
            let fill = |to: &Path| salvage::copy(source, to, Approach::Copy, &self.health);
            self.copy = Some(places.fill(fill)?);
        }
        if let Some(copy) = self.copy.take() {
            match self.survey(&copy.0, key) {
                Err(Fault::Damage(what)) => self.note_damage(&what),
                outcome => return outcome.inspect(|_| self.copy = Some(copy)),
            }
        }
        let copy = places.fill(|to| self.salvage(key, to, false).map(drop))?;
        self.survey(&copy.0, key).inspect(|_| self.copy = Some(copy))
    }

    /// Whether there is a database that is not known to be damaged.
    fn has_sound_data(&mut self) -> Result<bool> {
        let present = self.layout.current()?.is_some();
        if !present && self.layout.marker().exists() {
            self.note_damage("the database is missing");
        }
        Ok(present && self.damage.is_none())
    }

    /// Opens the database in `dir` and holds it against the marker.
    fn survey(&mut self, dir: &Path, key: &Key) -> Result<Survey> {
        let db = Database::open(dir, &self.health)?;
        let mut records = Records::new(&db, key);
        let state = records.state()?;
        let mut heads = Heads::new();
        records.heads(&[], &mut heads)?;
        drop(records);
        let found = Marker { generation: state.generation, census: Census::of(heads.values()) };
        self.interrupted = match Marker::read(&self.layout.marker())? {
            Found::Intact(marker) if marker == found => false,
            Found::Intact(marker) if marker.generation < found.generation => true,
            Found::Intact(_) => return Err(Fault::damage("the database has lost commits")),
            // A salvaged copy already says so itself.
            Found::Garbled if self.damage.is_none() => {
                return Err(Fault::damage("the generation marker is unreadable"));
            }
            Found::Garbled | Found::Missing => true,
        };
        self.generation = self.generation.max(state.generation);
        self.db = Some(db);
        Ok(Survey { heads, rolled_back: state.rolled_back })
    }

    /// Replaces the database with a new one that holds its intact collections, if any. The old
    /// one stays where it is until the new one is durable.
    fn rebuild(&mut self, key: &Key) -> Result<()> {
        let draft = self.layout.draft();
        let marker = self.build_draft(key).inspect_err(|_| drop(sys::remove(&draft)))?;
        if self.layout.data().exists() {
            let kept = self.layout.quarantine(self.damage.as_deref().unwrap_or_default())?;
            warn!(kept = %kept.display(), "rebuilt the store from its intact collections");
        }
        self.layout.settle_draft()?;
        let path = self.layout.marker();
        sys::remove(&path).context("remove", &path)?;
        self.damage = None;
        marker.write(&path)?;
        sys::sync(&self.layout.dir).context("sync", &self.layout.dir)
    }

    fn build_draft(&self, key: &Key) -> Result<Marker> {
        let draft = self.layout.draft();
        sys::create_dir(&draft).context("create", &draft)?;
        let marker = self.salvage(key, &draft, true)?;
        Format { version: FORMAT_VERSION, key: key.fingerprint() }.write(&draft.join(FORMAT))?;
        sys::sync(&draft).context("sync", &draft)?;
        Ok(marker)
    }

    fn salvage(&self, key: &Key, target: &Path, source_is_writable: bool) -> Result<Marker> {
        let source = self.layout.current()?;
        let salvage = Salvage {
            source: source.as_deref(),
            source_is_writable,
            marker: Marker::read(&self.layout.marker())?,
            generation: self.generation,
            scratch: Places::for_rescue(key, &self.layout.dir),
            key,
            health: &self.health,
        };
        salvage.build(target)
    }

    fn note_damage(&mut self, what: &str) {
        if self.damage.is_none() {
            error!(cause = what, "the store is damaged; salvaging what is intact");
            self.health.damage.inc();
            self.damage = Some(what.to_owned());
        }
    }
}

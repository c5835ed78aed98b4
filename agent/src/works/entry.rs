//! All that is known of one Work: what it asks for, and what was done about it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    conditions::Verdict, manifest::Target, revision::Revision, status::Reflection, work::Pulled,
};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Presence {
    /// The control plane has the Work.
    Listed,
    /// It went missing in a way that looks like an accident. Its objects are left alone.
    Held,
    /// It is gone, and its objects are to follow.
    Gone,
    /// It is gone, and an operator chose to keep its objects.
    Abandoned,
}

/// How an object was left, by which a later pass knows that there is nothing to do.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Receipt {
    pub uid: String,
    /// A digest of what was asked for.
    pub desired: u64,
    /// The fingerprint of what the member made of it.
    pub live: u64,
    /// A digest of the set of fields that were ours.
    pub owned: u64,
    /// A copy of the adopted-fields annotation, which a hand edit may remove.
    pub adopted: Option<String>,
    /// Why server-side apply could not be used.
    pub refusal: Option<String>,
    /// The interpreter's revision for the kind.
    #[serde(default)]
    pub interpreter: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    pub work: Arc<Pulled>,
    pub presence: Presence,
    /// Objects that earlier versions of the Work named, and that may still be in the member.
    pub dropped: Vec<Target>,
    /// By [`Target::key`]. Boxed, since a map makes room for eleven at once.
    pub receipts: BTreeMap<String, Box<Receipt>>,
    /// The Work is being deleted and its objects have been dealt with.
    pub cleaned: bool,
    /// For a Work that is only presumed deleted: how far the replica had come before it was missed.
    pub last_seen: Option<Revision>,
    /// The objects that the Work names now.
    #[serde(skip)]
    pub targets: Vec<Target>,
    #[serde(skip)]
    pub suspended: bool,
    /// The number of the last change to what is asked, counted from the start of the process.
    #[serde(skip)]
    pub change: u64,
    /// The result of the last pass since that change.
    #[serde(skip)]
    pub verdict: Option<Verdict>,
    /// What the last pass saw of the objects, in the order of their manifests.
    #[serde(skip)]
    pub reflections: Option<Arc<[Reflection]>>,
}

impl Entry {
    pub fn new(work: Pulled) -> Self {
        let mut entry = Self {
            work: Arc::new(work),
            presence: Presence::Listed,
            dropped: Vec::new(),
            receipts: BTreeMap::new(),
            cleaned: false,
            last_seen: None,
            targets: Vec::new(),
            suspended: false,
            change: 0,
            verdict: None,
            reflections: None,
        };
        entry.read_spec();
        entry
    }

    /// Derives the fields that follow from the spec, and notes the objects that it no longer names.
    pub fn read_spec(&mut self) {
        let spec = self.work.spec().unwrap_or_default();
        self.suspended = spec.suspend_dispatching == Some(true);
        self.dropped.append(&mut self.targets);
        let manifests = spec.workload.manifests.iter();
        self.targets = manifests.filter_map(|raw| Target::of_manifest(raw.0.get()).ok()).collect();
        self.targets.shrink_to_fit();
        let mut seen: std::collections::HashSet<_> = self.targets.iter().map(Target::key).collect();
        self.dropped.retain(|target| seen.insert(target.key()));
    }

    /// Whether the Work wants its objects in the member.
    pub fn is_wanted(&self) -> bool {
        self.presence == Presence::Listed && !self.work.is_deleting()
    }

    /// Why the status or health of some objects is not known.
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        self.reflections.as_deref().unwrap_or_default().iter().flat_map(Reflection::faults)
    }

    pub fn lays_foundations(&self) -> bool {
        self.is_wanted() && self.targets.iter().any(|target| target.of.is_foundation())
    }
}

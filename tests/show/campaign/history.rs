//! Every version that a cluster's objects have had. No I/O.

use std::collections::BTreeMap;

/// The serial number of each object's payload, by its key in the member's etcd.
pub type Manifests = BTreeMap<String, u64>;

/// What the oracle keeps of one version of an object.
#[derive(Clone, Default)]
pub struct State {
    /// Of all of it but its version.
    pub digest: u64,
    /// Whether the clients that have a label selector see it.
    pub selected: bool,
    /// That of the write which made it, unless that was drift.
    pub serial: Option<u64>,
    /// What a Work asks for: nothing once it is being deleted.
    pub manifests: Manifests,
    /// Whether a Work is Applied at its present generation, and not being deleted.
    pub settled: bool,
}

pub struct Version {
    pub revision: u64,
    /// `None` for a deletion.
    pub state: Option<State>,
}

#[derive(Default)]
pub struct History {
    /// It is complete up to here.
    pub revision: u64,
    objects: BTreeMap<String, Vec<Version>>,
}

impl History {
    pub fn push(&mut self, key: &str, revision: u64, state: Option<State>) {
        self.objects.entry(key.into()).or_default().push(Version { revision, state });
        self.revision = revision;
    }

    /// Oldest first.
    pub fn versions(&self, key: &str) -> &[Version] {
        self.objects.get(key).map_or(&[], Vec::as_slice)
    }

    /// The keys that begin with `prefix`, and their versions.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a [Version])> {
        let from = self.objects.range(prefix.to_owned()..);
        let within = from.take_while(move |(key, _)| key.starts_with(prefix));
        within.map(|(key, versions)| (key.as_str(), versions.as_slice()))
    }

    /// The objects that existed at a revision: their keys, when they were last written, and their states.
    pub fn at<'a>(
        &'a self,
        prefix: &'a str,
        revision: u64,
    ) -> impl Iterator<Item = (&'a str, u64, &'a State)> {
        self.under(prefix).filter_map(move |(key, versions)| {
            let version = versions.iter().rfind(|version| version.revision <= revision)?;
            Some((key, version.revision, version.state.as_ref()?))
        })
    }

    pub fn now<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64, &'a State)> {
        self.at(prefix, self.revision)
    }
}

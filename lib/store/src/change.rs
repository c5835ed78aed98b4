//! What is still to be written to one collection, and how changes coalesce.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::Collection;

pub(crate) enum Change {
    Write(Write),
    Remove,
}

/// Applying a write twice is the same as applying it once, so a commit whose fate is unknown
/// can simply be repeated.
pub(crate) struct Write {
    pub header: Bytes,
    /// `None` deletes.
    pub entries: BTreeMap<String, Option<Bytes>>,
    /// The entries are the whole collection, and none of them is a deletion.
    pub whole: bool,
}

impl Change {
    /// The one change that has the effect of `self` followed by `later`.
    pub fn then(self, later: Self) -> Self {
        match (self, later) {
            (Self::Write(mut write), Self::Write(later)) if !later.whole => {
                write.header = later.header;
                for (key, value) in later.entries {
                    if write.whole && value.is_none() {
                        write.entries.remove(&key);
                    } else {
                        write.entries.insert(key, value);
                    }
                }
                Self::Write(write)
            }
            (Self::Remove, Self::Write(later)) if !later.whole => Self::Remove,
            (_, later) => later,
        }
    }

    /// The write, if its outcome depends on what is stored.
    pub fn partial(&self) -> Option<&Write> {
        match self {
            Self::Write(write) if !write.whole => Some(write),
            _ => None,
        }
    }

    /// The size of the keys and values to be written.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Write(write) => write.bytes(),
            Self::Remove => 0,
        }
    }
}

impl Write {
    pub fn bytes(&self) -> u64 {
        self.values().map(|(key, value)| (key.len() + value.len()) as u64).sum()
    }

    pub fn applied_to(&self, mut entries: Vec<(String, Bytes)>) -> Collection {
        entries.retain(|(key, _)| !self.whole && !self.entries.contains_key(key));
        entries.extend(self.values().map(|(key, value)| (key.clone(), value.clone())));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Collection { header: self.header.clone(), entries }
    }

    fn values(&self) -> impl Iterator<Item = (&String, &Bytes)> {
        self.entries.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)))
    }
}

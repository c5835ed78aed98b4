//! What is known of a flag, and how one is found by name.

use super::{Error, own, peers, values};

/// The part of the agent that a flag belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The process as a whole.
    Either,
    Node,
    Member,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Either => "either role",
            Self::Node => "the node role",
            Self::Member => "the member role",
        }
    }
}

/// How a flag's value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Takes no separate argument: `--flag` or `--flag=false`.
    Bool,
    Int,
    Float,
    Duration,
    Text,
    /// In a configuration file, relative to that file.
    Path,
    /// A comma list that a repeat replaces.
    Commas,
    /// A comma list that a repeat adds to.
    List,
}

impl Kind {
    pub fn check(self, value: &str) -> Result<(), String> {
        match self {
            Self::Bool => values::boolean(value).map(drop),
            Self::Int => values::integer(value).map(drop),
            Self::Float => value.parse::<f64>().map(drop).map_err(|_| "expected a number".into()),
            Self::Duration => values::nanoseconds(value).map(drop),
            Self::Text | Self::Path | Self::Commas | Self::List => Ok(()),
        }
    }
}

/// A flag that the agent acts on.
pub struct Own {
    pub name: &'static str,
    pub kind: Kind,
    /// Stands for the value in `--help`.
    pub placeholder: &'static str,
    /// Empty if there is none.
    pub default: &'static str,
    pub help: &'static str,
}

/// Flags of YurtHub, karmada-agent or klog that the agent does not act on, all for one reason.
pub struct Peers {
    pub role: Role,
    pub reason: &'static str,
    /// Accepted with a warning.
    pub inert: &'static [(&'static str, Kind)],
    /// Refused, since the agent would not do what they ask.
    pub refused: &'static [(&'static str, Kind, Harmless)],
    /// What to do in place of a refused flag.
    pub instead: &'static str,
}

/// Whether a value asks for nothing that is missing, and so earns only a warning.
pub type Harmless = fn(&str) -> bool;

#[derive(Clone, Copy)]
pub enum Treatment {
    Used(&'static Own),
    Inert(&'static Peers),
    Refused(&'static Peers, Harmless),
}

/// One row of the tables.
#[derive(Clone, Copy)]
pub struct Flag {
    pub name: &'static str,
    pub kind: Kind,
    pub role: Role,
    pub treatment: Treatment,
}

impl Flag {
    pub fn all() -> impl Iterator<Item = Self> {
        let own = own::TABLE.iter().flat_map(|&(role, flags)| {
            flags.iter().map(move |own| (own.name, own.kind, role, Treatment::Used(own)))
        });
        let peers = peers::TABLE.iter().flat_map(|group| {
            let role = group.role;
            let inert = (group.inert.iter())
                .map(move |&(name, kind)| (name, kind, role, Treatment::Inert(group)));
            inert.chain(group.refused.iter().map(move |&(name, kind, harmless)| {
                (name, kind, role, Treatment::Refused(group, harmless))
            }))
        });
        own.chain(peers).map(|(name, kind, role, treatment)| Self { name, kind, role, treatment })
    }

    pub fn is_used(&self) -> bool {
        matches!(self.treatment, Treatment::Used(_))
    }

    /// Underscores count as dashes, as they do in Kubernetes' programs.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace('_', "-");
        Self::all().find(|flag| flag.name == name)
    }

    /// The error for a name that no flag has. `dashes` is what the user writes before a name.
    pub fn unknown(what: &str, dashes: &str, name: &str) -> Error {
        let typed = values::quoted(&format!("{dashes}{name}"));
        let letters = |name: &str| -> Vec<char> {
            name.chars()
                .filter(|c| !"-_".contains(*c))
                .take(64)
                .flat_map(char::to_lowercase)
                .collect()
        };
        let wanted = letters(name);
        let nearest =
            Self::all().map(|flag| (edits(&wanted, &letters(flag.name)), flag.name)).min();
        Error(match nearest.filter(|&(edits, _)| edits <= (wanted.len() / 4).min(3)) {
            Some((_, name)) => format!("unknown {what} {typed} (did you mean {dashes}{name}?)"),
            None => format!("unknown {what} {typed} (see --help)"),
        })
    }
}

/// The Levenshtein distance.
fn edits(from: &[char], to: &[char]) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (i, old) in from.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, new) in to.iter().enumerate() {
            let least = (diagonal + usize::from(old != new)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], least);
        }
    }
    row[to.len()]
}

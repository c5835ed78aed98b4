//! What is known of a flag, and how one is found by name.

use super::{Error, values};

/// A program's flags. A value of the type is the part of the program that a flag belongs to.
pub trait Program: Copy + 'static {
    /// The name of the executable.
    const NAME: &str;
    /// What `--help` says before the flags.
    const INTRODUCTION: &str;
    /// What it says after them.
    const CLOSING: &str;
    /// The flags that it acts on, by part.
    const OWN: &[(Self, &[Own])];
    /// The rest.
    const PEERS: &[Peers<Self>];

    /// This part's heading in `--help`.
    fn heading(self) -> &'static str;
}

/// How a flag's value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Takes no separate argument: `--flag` or `--flag=false`.
    Bool,
    /// In any of Go's notations.
    Int,
    /// A number.
    Float,
    /// Such as `1h30m`.
    Duration,
    /// Anything.
    Text,
    /// In a configuration file, relative to that file.
    Path,
    /// A comma list that a repeat replaces.
    Commas,
    /// A comma list that a repeat adds to.
    List,
}

impl Kind {
    pub(crate) fn check(self, value: &str) -> Result<(), String> {
        match self {
            Self::Bool => values::boolean(value).map(drop),
            Self::Int => values::integer(value).map(drop),
            Self::Float => value.parse::<f64>().map(drop).map_err(|_| "expected a number".into()),
            Self::Duration => values::nanoseconds(value).map(drop),
            Self::Text | Self::Path | Self::Commas | Self::List => Ok(()),
        }
    }
}

/// A flag that the program acts on.
pub struct Own {
    /// Without the dashes.
    pub name: &'static str,
    /// How its value is written.
    pub kind: Kind,
    /// Stands for the value in `--help`.
    pub placeholder: &'static str,
    /// Empty if there is none.
    pub default: &'static str,
    /// One line.
    pub help: &'static str,
}

/// A row of a table of [`Own`] flags.
pub const fn flag(
    name: &'static str,
    kind: Kind,
    placeholder: &'static str,
    default: &'static str,
    help: &'static str,
) -> Own {
    Own { name, kind, placeholder, default, help }
}

/// Flags of its peers, or of klog, that the program does not act on, all for one reason.
pub struct Peers<P> {
    /// The part that they would belong to.
    pub role: P,
    /// Why they have no effect.
    pub reason: &'static str,
    /// Accepted with a warning.
    pub inert: &'static [(&'static str, Kind)],
    /// Refused, since the program would not do what they ask.
    pub refused: &'static [(&'static str, Kind, Harmless)],
    /// What to do in place of a refused flag.
    pub instead: &'static str,
}

impl<P> Peers<P> {
    /// Flags that are all accepted with a warning.
    pub const fn inert(
        role: P,
        reason: &'static str,
        inert: &'static [(&'static str, Kind)],
    ) -> Self {
        Self { role, reason, inert, refused: &[], instead: "" }
    }
}

/// Whether a value asks for nothing that is missing, and so earns only a warning.
pub type Harmless = fn(&str) -> bool;

/// What becomes of a flag.
#[derive(Clone, Copy)]
pub enum Treatment<P: 'static> {
    /// It is acted on.
    Used(&'static Own),
    /// It earns a warning.
    Inert(&'static Peers<P>),
    /// It is refused, unless its value is harmless.
    Refused(&'static Peers<P>, Harmless),
}

/// One row of the tables.
#[derive(Clone, Copy)]
pub struct Flag<P: 'static> {
    /// Without the dashes.
    pub name: &'static str,
    /// How its value is written.
    pub kind: Kind,
    /// The part that it belongs to.
    pub role: P,
    /// What becomes of it.
    pub treatment: Treatment<P>,
}

impl<P: Program> Flag<P> {
    /// Every flag of the program.
    pub fn all() -> impl Iterator<Item = Self> {
        let own = P::OWN.iter().flat_map(|&(role, flags)| {
            flags.iter().map(move |own| (own.name, own.kind, role, Treatment::Used(own)))
        });
        let peers = P::PEERS.iter().flat_map(|group| {
            let role = group.role;
            let inert = (group.inert.iter())
                .map(move |&(name, kind)| (name, kind, role, Treatment::Inert(group)));
            inert.chain(group.refused.iter().map(move |&(name, kind, harmless)| {
                (name, kind, role, Treatment::Refused(group, harmless))
            }))
        });
        own.chain(peers).map(|(name, kind, role, treatment)| Self { name, kind, role, treatment })
    }

    /// Whether it is acted on.
    pub fn is_used(&self) -> bool {
        matches!(self.treatment, Treatment::Used(_))
    }

    /// Underscores count as dashes, as they do in Kubernetes' programs.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace('_', "-");
        Self::all().find(|flag| flag.name == name)
    }

    /// The error for a name that no flag has. `dashes` is what the user writes before a name.
    pub(crate) fn unknown(what: &str, dashes: &str, name: &str) -> Error {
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

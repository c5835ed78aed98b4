//! The flags that were given, as text, and where each came from.

use std::{collections::BTreeMap, fmt::Display, ops::RangeInclusive, path::PathBuf};

use super::{
    Error,
    flag::{Flag, Kind, Program, Treatment},
    values,
};

/// A flag that was given.
pub struct Entry<P: Program> {
    /// Its row.
    pub flag: Flag<P>,
    /// As it was written.
    pub value: String,
    /// Whether a repeat replaced a different value.
    pub replaced: bool,
    in_file: bool,
}

impl<P: Program> Entry<P> {
    /// The flag as the user wrote it.
    pub fn label(&self) -> String {
        let name = self.flag.name;
        if self.in_file { format!("{name} in --config") } else { format!("--{name}") }
    }

    /// The warning or the refusal that it earns by its row.
    pub fn judge(&self) -> Result<Option<String>, Error> {
        let label = self.label();
        Ok(match self.flag.treatment {
            Treatment::Used(_) => self
                .replaced
                .then(|| format!("{label} is given more than once: only the last counts")),
            Treatment::Refused(peers, harmless) if !harmless(&self.value) => {
                let (reason, instead) = (peers.reason, peers.instead);
                return Err(Error(format!("{label} is refused: {reason}; {instead}")));
            }
            Treatment::Inert(peers) | Treatment::Refused(peers, _) => {
                Some(format!("{label} has no effect: {}", peers.reason))
            }
        })
    }
}

/// The flags that were given.
pub struct Given<P: Program>(BTreeMap<&'static str, Entry<P>>);

impl<P: Program> Default for Given<P> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<P: Program> Given<P> {
    /// Records one occurrence of a flag on the command line.
    pub(crate) fn add(&mut self, flag: Flag<P>, mut value: String) -> Result<(), Error> {
        let checked = flag.kind.check(&value);
        checked.map_err(|why| invalid(&format!("--{}", flag.name), &value, &why))?;
        let mut replaced = false;
        match self.0.get(flag.name) {
            Some(earlier) if flag.kind == Kind::List => {
                let items = values::items(&earlier.value).chain(values::items(&value));
                value = items.collect::<Vec<_>>().join(",");
            }
            Some(earlier) => replaced = earlier.replaced || earlier.value != value,
            None => {}
        }
        self.0.insert(flag.name, Entry { flag, value, replaced, in_file: false });
        Ok(())
    }

    /// Records a setting of the configuration file, unless the command line has it.
    pub(crate) fn fall_back(&mut self, flag: Flag<P>, value: String) {
        self.0.entry(flag.name).or_insert(Entry { flag, value, replaced: false, in_file: true });
    }

    /// All of them, by name.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<P>> {
        self.0.values()
    }

    /// One of them.
    pub fn entry(&self, name: &str) -> Option<&Entry<P>> {
        self.0.get(name)
    }

    /// A flag's value or its default, through `parse`, whose error gains the flag and the value.
    pub fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Error> {
        let (label, value) = match (self.entry(name), Flag::<P>::named(name).map(|f| f.treatment)) {
            (Some(entry), _) => (entry.label(), entry.value.as_str()),
            (None, Some(Treatment::Used(own))) => (format!("--{name}"), own.default),
            (None, _) => return Err(Error(format!("{} has no flag --{name}", P::NAME))),
        };
        parse(value).map_err(|why| invalid(&label, value, &why))
    }

    /// A flag without a default. An empty value, which templates often leave, counts as none.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| entry.value.as_str()).filter(|value| !value.is_empty())
    }

    /// [`text`](Self::text) as a path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    /// Whether a flag was given as true, whatever its default.
    pub fn is_true(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| values::boolean(value) == Ok(true))
    }

    /// A whole number within `range`.
    pub fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<T, Error>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        self.get(name, |text| {
            let number = T::try_from(values::integer(text)?).ok().filter(|n| range.contains(n));
            number.ok_or_else(|| format!("it must be from {} to {}", range.start(), range.end()))
        })
    }
}

/// The error for a bad value.
pub fn invalid(label: &str, value: &str, why: &str) -> Error {
    Error(format!("invalid value {} for {label}: {}", values::quoted(value), values::masked(why)))
}

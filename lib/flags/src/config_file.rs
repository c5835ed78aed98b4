//! Reads `--config`: a YAML mapping from the names of flags to their values.

use std::{fmt, fs::File, io::Read, path::Path};

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    Error,
    flag::{Flag, Kind, Program},
    given::{Given, invalid},
};

const MAX_BYTES: usize = 1 << 20;

/// Adds to `given` those settings of the file that it lacks.
pub fn read<P: Program>(path: &Path, given: &mut Given<P>) -> Result<(), Error> {
    let bad = |why: &dyn fmt::Display| Error(format!("--config {path:?}: {why}"));
    let mut content = Vec::new();
    let limit = MAX_BYTES as u64 + 1;
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut content));
    if read.map_err(|e| bad(&e))? > MAX_BYTES {
        return Err(bad(&"expected a file of at most 1 MiB"));
    }
    // A snippet would take several lines, and might show a token.
    let options = serde_saphyr::options! { with_snippet: false };
    let mut text = content.as_slice();
    let mut settings = Vec::<(Flag<P>, String)>::new();
    for parsed in serde_saphyr::read_with_options(&mut text, options) {
        let document: Option<Settings<P>> = parsed.map_err(|error| match error {
            serde_saphyr::Error::IOError { .. } => bad(&"expected UTF-8 or UTF-16 text"),
            error => bad(&error.render_with_formatter(&serde_saphyr::UserMessageFormatter)),
        })?;
        for (flag, value) in document.into_iter().flat_map(|document| document.0) {
            if settings.iter().any(|(earlier, _)| earlier.name == flag.name) {
                return Err(bad(&format_args!("two documents have the key {}", flag.name)));
            }
            settings.push((flag, value));
        }
    }
    for (flag, mut value) in settings {
        if let Some(dir) = path.parent().filter(|_| flag.kind == Kind::Path && !value.is_empty()) {
            value = dir.join(value).to_string_lossy().into();
        }
        given.fall_back(flag, value);
    }
    Ok(())
}

/// Values as the command line would have them.
struct Settings<P: Program>(Vec<(Flag<P>, String)>);

impl<'de, P: Program> Deserialize<'de> for Settings<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, P: Program> Visitor<'de> for Settings<P> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lines such as `logging-format: json`")
    }

    // The default would quote the text, and the file may be a token given by mistake.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self, E> {
        Err(E::custom(
            "expected lines such as `logging-format: json`, with a plain space after the colon",
        ))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(flag) = map.next_key_seed(Key(&self))? {
            self.0.push((flag, map.next_value_seed(Value(flag))?));
        }
        Ok(self)
    }
}

/// A key that follows these settings.
struct Key<'a, P: Program>(&'a Settings<P>);

impl<'de, P: Program> DeserializeSeed<'de> for Key<'_, P> {
    type Value = Flag<P>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Flag<P>, D::Error> {
        let key = String::deserialize(deserializer)?;
        Err(de::Error::custom(match Flag::<P>::named(&key) {
            None => Flag::<P>::unknown("key", "", &key).0,
            Some(Flag { name: name @ ("config" | "help" | "version"), .. }) => {
                format!("--{name} belongs on the command line")
            }
            Some(flag) if self.0.0.iter().any(|(earlier, _)| earlier.name == flag.name) => {
                format!("duplicate key {}", flag.name)
            }
            Some(flag) => return Ok(flag),
        }))
    }
}

/// The value of this flag.
struct Value<P: Program>(Flag<P>);

impl<'de, P: Program> DeserializeSeed<'de> for Value<P> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        let Flag { name, kind, .. } = self.0;
        if matches!(kind, Kind::List | Kind::Commas) {
            return deserializer.deserialize_any(self);
        }
        // As text, so that a node named `007` or `no` keeps its name.
        let text = Option::<String>::deserialize(deserializer)
            .map_err(|_| de::Error::custom(format!("expected a single value for {name}")))?
            .unwrap_or_default();
        let text = match (kind, text.to_lowercase().as_str()) {
            (Kind::Bool, "yes" | "on") => "true".into(),
            (Kind::Bool, "no" | "off") => "false".into(),
            _ => text,
        };
        kind.check(&text).map_err(|why| de::Error::custom(invalid(name, &text, &why)))?;
        Ok(text)
    }
}

impl<'de, P: Program> Visitor<'de> for Value<P> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "text or a list for {}", self.0.name)
    }

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok(String::new())
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<String, A::Error> {
        let items = std::iter::from_fn(|| list.next_element::<String>().transpose());
        Ok(items.collect::<Result<Vec<_>, _>>()?.join(","))
    }
}

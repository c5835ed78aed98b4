//! Finds the line of a key. A file is read a second time for that, and only after an error.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// A document without its values.
enum Keys {
    Map(Vec<(Spanned<String>, Keys)>),
    List(Vec<Keys>),
    Value,
    Null,
}

/// The line of the first key whose dotted path ends in `path`, in the document at this place in
/// the file, or in one `item` of it.
pub fn of_key(mut content: &[u8], document: usize, item: Option<usize>, path: &str) -> Option<u64> {
    let options = serde_saphyr::options! { with_snippet: false };
    let documents = serde_saphyr::read_with_options(&mut content, options).map_while(Result::ok);
    let keys: Keys = documents.filter(|keys| !matches!(keys, Keys::Null)).nth(document)?;
    let keys = match item {
        Some(item) => keys.items()?.get(item)?,
        None => &keys,
    };
    keys.find("", &format!(".{path}"))
}

impl Keys {
    fn items(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            Self::Map(keys) => keys.iter().find(|(key, _)| key.value == "items")?.1.items(),
            _ => None,
        }
    }

    fn find(&self, here: &str, wanted: &str) -> Option<u64> {
        let below = |step: &dyn fmt::Display| format!("{here}.{step}");
        match self {
            Self::Map(keys) => {
                let own = keys.iter().find(|(key, _)| below(&key.value).ends_with(wanted));
                own.map(|(key, _)| key.referenced.line()).or_else(|| {
                    keys.iter().find_map(|(key, keys)| keys.find(&below(&key.value), wanted))
                })
            }
            Self::List(items) => (0..).zip(items).find_map(|(i, it)| it.find(&below(&i), wanted)),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Keys::Value)
    }
}

macro_rules! values {
    ($($visit:ident $kind:ty),*) => {
        $(fn $visit<E: de::Error>(self, _: $kind) -> Result<Self, E> {
            Ok(Keys::Value)
        })*
    };
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML")
    }

    values!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Self::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self::Map)
    }
}

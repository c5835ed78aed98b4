//! The few fields of an object's metadata that a cache needs.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Encoding, Result, json::quoted, malformed, protobuf};

/// Which object this is, and which version of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta<'a> {
    /// Its name.
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    /// Its namespace, or nothing.
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    /// Its UID.
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    /// Its version.
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Holder<M> {
    metadata: M,
}

impl<'a> Meta<'a> {
    /// Reads an item's metadata, and checks that the item is well formed.
    pub fn of_item(encoding: Encoding, item: &'a [u8]) -> Result<Self> {
        if encoding == Encoding::Json {
            return Ok(serde_json::from_slice::<Holder<Self>>(item)?.metadata);
        }
        let mut meta = Self::default();
        for field in protobuf::fields(protobuf::bytes(item, 1)?) {
            let field = field?;
            let slot = match field.number {
                1 => &mut meta.name,
                3 => &mut meta.namespace,
                5 => &mut meta.uid,
                6 => &mut meta.resource_version,
                _ => continue,
            };
            *slot = protobuf::text(field.payload)?.into();
        }
        Ok(meta)
    }

    /// Reads the metadata of an object that stands alone.
    pub fn of_object(encoding: Encoding, object: &'a [u8]) -> Result<Self> {
        match encoding {
            Encoding::Json => Self::of_item(encoding, object),
            Encoding::Protobuf => Self::of_item(encoding, protobuf::unwrap(object)?),
        }
    }

    /// `item` with another resourceVersion, and every other byte as it was.
    pub fn with_version(encoding: Encoding, item: &[u8], version: &str) -> Result<Bytes> {
        if encoding == Encoding::Protobuf {
            let meta = protobuf::replace(protobuf::bytes(item, 1)?, 6, version.as_bytes())?;
            return protobuf::replace(item, 1, &meta).map(Bytes::from);
        }
        #[derive(Deserialize)]
        struct Version<'a> {
            #[serde(borrow, rename = "resourceVersion")]
            text: &'a RawValue,
        }
        let old = serde_json::from_slice::<Holder<Version>>(item)?.metadata.text.get().as_bytes();
        let Some(start) = old.first().and_then(|first| item.element_offset(first)) else {
            return malformed("no resourceVersion");
        };
        Ok([&item[..start], quoted(version).as_bytes(), &item[start + old.len()..]].concat().into())
    }
}

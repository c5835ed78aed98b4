//! A DER reader that skips nothing.
//!
//! x509-parser passes over bytes that it does not expect, and the signer is written in Go. Whatever
//! the two might read differently has to be an error here.

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BIT_STRING: u8 = 0x03;
pub const OCTET_STRING: u8 = 0x04;
pub const OID: u8 = 0x06;
pub const UTF8_STRING: u8 = 0x0c;
pub const PRINTABLE_STRING: u8 = 0x13;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;

/// A tag and its content.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub tag: u8,
    pub content: &'a [u8],
}

impl<'a> Item<'a> {
    /// The one item that fills `bytes`.
    pub fn whole(bytes: &'a [u8]) -> Option<Self> {
        split(bytes).filter(|(_, rest)| rest.is_empty()).map(|(item, _)| item)
    }

    /// The content, if the tag is this one.
    pub fn of(self, tag: u8) -> Option<&'a [u8]> {
        (self.tag == tag).then_some(self.content)
    }

    /// The items that fill the content, if the tag is this one.
    pub fn list(self, tag: u8) -> Option<Vec<Self>> {
        let (mut rest, mut items) = (self.of(tag)?, Vec::new());
        while !rest.is_empty() {
            let (item, after) = split(rest)?;
            items.push(item);
            rest = after;
        }
        Some(items)
    }

    /// [`list`](Self::list), if there are just so many.
    pub fn fields<const N: usize>(self, tag: u8) -> Option<[Self; N]> {
        self.list(tag)?.try_into().ok()
    }
}

fn split(bytes: &[u8]) -> Option<(Item<'_>, &[u8])> {
    let (tag, length, rest) = match *bytes {
        // A tag of several bytes.
        [tag, ..] if tag & 0x1f == 0x1f => return None,
        [tag, length @ 0..=0x7f, ref rest @ ..]
        | [tag, 0x81, length @ 0x80..=0xff, ref rest @ ..] => (tag, length.into(), rest),
        [tag, 0x82, high @ 1..=0xff, low, ref rest @ ..] => {
            (tag, u16::from_be_bytes([high, low]), rest)
        }
        _ => return None,
    };
    let (content, rest) = rest.split_at_checked(length.into())?;
    Some((Item { tag, content }, rest))
}

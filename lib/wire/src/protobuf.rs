//! Protobuf at the level of fields, and the envelope that Kubernetes puts around a message.

use crate::{Error, Result, malformed};

pub const MAGIC: &[u8] = b"k8s\0";
/// The envelope's last two fields, content encoding and content type, which are always empty.
pub const ENVELOPE_END: &[u8] = b"\x1a\x00\x22\x00";

/// What precedes a field's payload.
pub struct Header {
    pub number: u64,
    /// The value of a varint field, which has no payload.
    pub varint: Option<u64>,
    pub len: usize,
    pub payload_len: usize,
}

pub struct Field<'a> {
    pub number: u64,
    pub varint: Option<u64>,
    pub payload: &'a [u8],
    pub whole: &'a [u8],
}

#[inline]
fn varint(rest: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..70).step_by(7) {
        let byte = *rest.split_off_first().ok_or(Error::Truncated)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    malformed("a protobuf number is too long")
}

pub fn header(bytes: &[u8]) -> Result<Header> {
    let mut rest = bytes;
    let tag = varint(&mut rest)?;
    let (varint, payload_len) = match tag & 7 {
        0 => (Some(varint(&mut rest)?), 0),
        1 => (None, 8),
        2 => (None, u32::try_from(varint(&mut rest)?).map_err(|_| Error::TooLarge)? as usize),
        5 => (None, 4),
        _ => return malformed("an unknown protobuf wire type"),
    };
    Ok(Header { number: tag >> 3, varint, len: bytes.len() - rest.len(), payload_len })
}

/// The fields of a message, which end at the first error.
pub fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<Field<'_>>> {
    std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
        Some(header(bytes).and_then(|Header { number, varint, len, payload_len }| {
            let whole;
            (whole, rest) =
                bytes.split_at_checked(len.saturating_add(payload_len)).ok_or(Error::Truncated)?;
            Ok(Field { number, varint, payload: &whole[len..], whole })
        }))
    })
}

/// The payload of a field, which is empty if the field is absent.
pub fn bytes(message: &[u8], number: u64) -> Result<&[u8]> {
    fields(message).try_fold(&[][..], |found, field| {
        field.map(|field| if field.number == number { field.payload } else { found })
    })
}

pub fn string(message: &[u8], number: u64) -> Result<&str> {
    text(bytes(message, number)?)
}

pub fn number(message: &[u8], number: u64) -> Result<Option<u64>> {
    fields(message).try_fold(None, |found, field| {
        field.map(|field| if field.number == number { field.varint } else { found })
    })
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).or_else(|_| malformed("a protobuf string is not UTF-8"))
}

/// `message` with another payload in a field that it has.
pub fn replace(message: &[u8], number: u64, payload: &[u8]) -> Result<Vec<u8>> {
    fields(message).try_fold(Vec::new(), |mut out, field| {
        match field? {
            field if field.number == number => put(&mut out, number, payload),
            field => out.extend_from_slice(field.whole),
        }
        Ok(out)
    })
}

/// The payloads of a repeated field, as far as the message is well formed.
pub fn payloads(mut rest: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let (found, len, payload_len) = match *rest {
                [] => return None,
                // Most fields are short strings or structs.
                [tag @ ..0x80, short @ ..0x80, ..] if tag & 7 == 2 => {
                    ((tag >> 3).into(), 2, short.into())
                }
                _ => header(rest).map(|it| (it.number, it.len, it.payload_len)).ok()?,
            };
            let payload;
            (payload, rest) = rest[len..].split_at_checked(payload_len)?;
            if found == number {
                return Some(payload);
            }
        }
    })
}

/// `message` with `new` fields in place of all that have `number`, or else in the order of numbers.
pub fn splice(message: &[u8], number: u64, new: &[u8]) -> Result<Vec<u8>> {
    let present = payloads(message, number).next().is_some();
    let (mut out, mut new) = (Vec::with_capacity(message.len() + new.len()), Some(new));
    for field in fields(message) {
        let field = field?;
        if field.number == number || !present && field.number > number {
            out.extend_from_slice(new.take().unwrap_or_default());
        }
        if field.number != number {
            out.extend_from_slice(field.whole);
        }
    }
    out.extend_from_slice(new.unwrap_or_default());
    out.shrink_to_fit();
    Ok(out)
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_number(out: &mut Vec<u8>, number: u64, value: u64) {
    put_varint(out, number << 3);
    put_varint(out, value);
}

pub fn put_header(out: &mut Vec<u8>, number: u64, payload_len: usize) {
    put_varint(out, number << 3 | 2);
    put_varint(out, payload_len as u64);
}

pub fn put(out: &mut Vec<u8>, number: u64, payload: &[u8]) {
    put_header(out, number, payload.len());
    out.extend_from_slice(payload);
}

/// A message of the given fields.
pub fn message(fields: &[(u64, &[u8])]) -> Vec<u8> {
    let mut out = Vec::new();
    fields.iter().for_each(|(number, payload)| put(&mut out, *number, payload));
    out
}

/// The size of a field whose number is below 16.
pub fn field_len(payload_len: usize) -> usize {
    2 + payload_len.max(1).ilog2() as usize / 7 + payload_len
}

/// An envelope up to where its message begins.
pub fn envelope_start(api_version: &str, kind: &str, message_len: usize) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    put(&mut out, 1, &message(&[(1, api_version.as_bytes()), (2, kind.as_bytes())]));
    put_header(&mut out, 2, message_len);
    out
}

pub fn wrap(api_version: &str, kind: &str, message: &[u8]) -> Vec<u8> {
    [&envelope_start(api_version, kind, message.len()), message, ENVELOPE_END].concat()
}

pub fn unwrap(object: &[u8]) -> Result<&[u8]> {
    match object.strip_prefix(MAGIC) {
        Some(envelope) => bytes(envelope, 2),
        None => malformed("not a Kubernetes protobuf message"),
    }
}

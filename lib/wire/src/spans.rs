//! Finds the members and elements of JSON that is whole, without parsing them or recursing.

use std::{borrow::Cow, iter, ops::Range};

use crate::json::quoted;

fn skip_space(json: &[u8], at: usize) -> usize {
    at + json.iter().skip(at).take_while(|byte| byte.is_ascii_whitespace()).count()
}

/// The value that begins at `start`.
fn value(json: &[u8], start: usize) -> Option<Range<usize>> {
    let (mut at, mut depth) = (start, 0usize);
    loop {
        match (*json.get(at)?, depth) {
            (b',' | b':' | b'}' | b']' | b' ' | b'\n' | b'\r' | b'\t', 0) => {
                return (at > start).then_some(start..at);
            }
            (b'"', _) => {
                at += 1;
                while *json.get(at)? != b'"' {
                    at += if json[at] == b'\\' { 2 } else { 1 };
                }
            }
            (b'{' | b'[', _) => depth += 1,
            (b'}' | b']', _) => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The values inside the brackets that `json` opens with. In an object, names count as values.
fn parts(json: &[u8], bracket: u8) -> impl Iterator<Item = Range<usize>> {
    let open = skip_space(json, 0);
    let mut next = (json.get(open) == Some(&bracket)).then_some(open + 1);
    iter::from_fn(move || {
        let part = value(json, skip_space(json, next.take()?))?;
        let after = skip_space(json, part.end);
        next = matches!(json.get(after), Some(b',' | b':')).then_some(after + 1);
        Some(part)
    })
}

pub fn elements(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    parts(array, b'[').map(|span| &array[span])
}

/// The names and values of an object's members.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut parts = parts(object, b'{');
    iter::from_fn(move || Some((&object[parts.next()?], &object[parts.next()?])))
}

/// Where the value of an object's member is. The API server repeats no name.
pub fn member(object: &[u8], name: &str) -> Option<Range<usize>> {
    let mut parts = parts(object, b'{');
    loop {
        let (key, value) = (parts.next()?, parts.next()?);
        if text(&object[key])? == name {
            return Some(value);
        }
    }
}

pub fn text(string: &[u8]) -> Option<Cow<'_, str>> {
    let inside = string.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    match inside.contains(&b'\\') {
        true => serde_json::from_slice::<String>(string).ok().map(Cow::Owned),
        false => str::from_utf8(inside).ok().map(Cow::Borrowed),
    }
}

/// `object` with `value` as a member's, which is added last if it is new.
pub fn with_member(object: &[u8], name: &str, value: &[u8]) -> Option<Vec<u8>> {
    if let Some(old) = member(object, name) {
        return Some([&object[..old.start], value, &object[old.end..]].concat());
    }
    let (before, after) = object.split_at(object.iter().rposition(|byte| *byte == b'}')?);
    let comma = if parts(object, b'{').next().is_some() { "," } else { "" };
    Some([before, format!("{comma}{}:", quoted(name)).as_bytes(), value, after].concat())
}

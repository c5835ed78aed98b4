//! Lua's string searches, on a matcher that can be interrupted.

use std::ops::Range;

use mlua::{Lua, LuaString, MultiValue, Result, Table, Value};

use super::{
    limits::Limits,
    pattern::{Capture, Found, Pattern},
    sandbox::Sandbox,
};

type Search = (LuaString, LuaString, Option<f64>, bool);

pub fn offer(sandbox: &Sandbox, host: &Table) -> Result<()> {
    sandbox.offer(host, "find", |lua, limits, (text, pattern, from, plain): Search| {
        let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
        let pattern =
            if plain { Pattern::literal(&pattern) } else { Pattern::new(&pattern, true)? };
        search(&pattern, &text, start(from, text.len()), limits, |found| {
            let ends = [number(found.span.start + 1), number(found.span.end)];
            ends.into_iter().map(Ok).chain(captures(lua, &text, found.captures)).collect()
        })
    })?;
    sandbox.offer(host, "match", |lua, limits, (text, pattern, from, _): Search| {
        let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
        search(&Pattern::new(&pattern, true)?, &text, start(from, text.len()), limits, |found| {
            captures(lua, &text, found.captures_or_whole()).collect()
        })
    })?;
    // One step of the iterator: where to go on from, then the captures.
    sandbox.offer(host, "gmatch", |lua, limits, (text, pattern, from, _): Search| {
        let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
        let from = from.unwrap_or(1.0) as usize - 1;
        search(&Pattern::new(&pattern, false)?, &text, from, limits, |found| {
            let Range { start, end } = found.span;
            let next = Ok(number(end.max(start + 1) + 1));
            [next].into_iter().chain(captures(lua, &text, found.captures_or_whole())).collect()
        })
    })
}

fn search(
    pattern: &Pattern,
    text: &[u8],
    from: usize,
    limits: &Limits,
    results: impl FnOnce(Found) -> Result<MultiValue>,
) -> Result<MultiValue> {
    pattern.find(text, from, limits)?.map_or(Ok(MultiValue::from_vec(vec![Value::Nil])), results)
}

/// Lua counts from 1, and from the end if the position is negative.
fn start(position: Option<f64>, length: usize) -> usize {
    match position.unwrap_or(1.0) {
        position if position <= -1.0 => length.saturating_sub(-position as usize),
        position => (position as usize).saturating_sub(1).min(length),
    }
}

fn captures(lua: &Lua, text: &[u8], all: Vec<Capture>) -> impl Iterator<Item = Result<Value>> {
    all.into_iter().map(|capture| match capture {
        Capture::Text(span) => lua.create_string(&text[span]).map(Value::String),
        Capture::Position(at) => Ok(number(at + 1)),
    })
}

fn number(n: usize) -> Value {
    Value::Number(n as f64)
}

//! Reads and writes JSON without interpreting its numbers.

use std::{fmt::Write, mem};

use serde_json::{Value, value::RawValue};

use super::node::Node;
use crate::overrides::{
    Outcome,
    limits::{Budget, VALUE_BYTES, check_depth},
};

pub fn read(text: &str, budget: &mut Budget) -> Outcome<Node> {
    // These errors give a place, and quote nothing.
    let malformed = |error: serde_json::Error| format!("it is not JSON: {error}");
    let mut rest = serde_json::from_str::<&RawValue>(text).map_err(malformed)?.get();
    // The text is valid from here on, so commas and colons say nothing new.
    let is_filler = |c: char| c.is_ascii_whitespace() || c == ',' || c == ':';
    let (mut outer, mut nodes) = (Vec::new(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '[' | '{' | ']' | '}' => 1,
            '"' => string_length(rest),
            _ => rest.find(|c| is_filler(c) || c == ']' || c == '}').unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after.trim_start_matches(is_filler);
        if matches!(first, '[' | '{') {
            outer.push(mem::take(&mut nodes));
            check_depth(outer.len())?;
            continue;
        }
        budget.spend(VALUE_BYTES)?;
        let mut close = || mem::replace(&mut nodes, outer.pop().unwrap_or_default());
        let node = match first {
            ']' => Node::List(close()),
            '}' => Node::Map(Node::paired(close())),
            '"' if after.trim_start().starts_with(':') => {
                Node::Text(serde_json::from_str(token).map_err(malformed)?)
            }
            _ => Node::Verbatim(token.into()),
        };
        nodes.push(node);
    }
    nodes.pop().ok_or_else(|| "it is not JSON".into())
}

/// That of the string at the start of `text`, with its quotes.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let end = text.bytes().skip(1).position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map_or(text.len(), |end| end + 2)
}

/// Compact, and with Go's escapes, so that a Work that Karmada made stays as it is.
pub fn write(root: &Node) -> String {
    let mut plain = String::new();
    append(root, &mut plain);
    let mut escaped = String::with_capacity(plain.len());
    for c in plain.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(escaped, "\\u{:04x}", u32::from(c));
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

fn append(node: &Node, out: &mut String) {
    match node {
        Node::Verbatim(text) => out.push_str(text),
        Node::Text(text) => out.push_str(&Value::from(text.as_str()).to_string()),
        Node::Tagged(_, node) => append(node, out),
        Node::List(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.extend((at > 0).then_some(','));
                append(item, out);
            }
            out.push(']');
        }
        Node::Map(pairs) => {
            out.push('{');
            for (at, (key, value)) in pairs.iter().enumerate() {
                out.extend((at > 0).then_some(','));
                append(key, out);
                out.push(':');
                append(value, out);
            }
            out.push('}');
        }
    }
}

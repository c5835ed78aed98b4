//! Writes a YAML document in block style, so that YAML 1.1 and 1.2 each read what they read before.

use std::{fmt::Write, iter};

use super::node::Node;
use crate::overrides::{Outcome, limits::check_length};

/// YAML wants `?` before a key of more than 1024 characters.
const MAX_SIMPLE_KEY: usize = 1000;
/// Words that some reader takes for something other than a string.
const KEYWORDS: [&str; 12] =
    ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];

/// What a node follows on its line.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    Key,
    Dash,
    Tag,
}

pub fn write(root: &Node) -> Outcome<String> {
    let mut out = String::new();
    append(root, After::Nothing, 0, &mut out)?;
    out.push('\n');
    Ok(out)
}

/// `indent` is that of the node's own entries.
fn append(node: &Node, after: After, indent: usize, out: &mut String) -> Outcome {
    let space = if after == After::Nothing { "" } else { " " };
    let start_entry = |at: usize, indent: usize, out: &mut String| match (at, after) {
        (0, After::Nothing | After::Dash) => {
            out.push_str(space);
            Ok(())
        }
        _ => new_line(indent, out),
    };
    match node {
        Node::Tagged(tag, node) => {
            out.extend([space, tag]);
            append(node, After::Tag, indent, out)?;
        }
        Node::List(items) if !items.is_empty() => {
            let indent = if after == After::Key { indent - 2 } else { indent };
            for (at, item) in items.iter().enumerate() {
                start_entry(at, indent, out)?;
                out.push('-');
                append(item, After::Dash, indent + 2, out)?;
            }
        }
        Node::Map(pairs) if !pairs.is_empty() => {
            for (at, (key, value)) in pairs.iter().enumerate() {
                start_entry(at, indent, out)?;
                let key = inline(key);
                if key.len() > MAX_SIMPLE_KEY || key.is_empty() {
                    out.extend(["? ", &key]);
                    new_line(indent, out)?;
                } else {
                    out.push_str(&key);
                }
                out.push(':');
                append(value, After::Key, indent + 2, out)?;
            }
        }
        Node::Text(text) if is_block(text) => {
            out.extend([space, if text.ends_with('\n') { "|" } else { "|-" }]);
            for line in text.lines() {
                new_line(if line.is_empty() { 0 } else { indent.max(2) }, out)?;
                out.push_str(line);
            }
        }
        Node::Verbatim(text) if text.is_empty() && after != After::Nothing => {}
        other => out.extend([space, &inline(other)]),
    }
    Ok(())
}

fn new_line(indent: usize, out: &mut String) -> Outcome {
    out.push('\n');
    out.extend(iter::repeat_n(' ', indent));
    check_length(out)
}

/// A scalar, or an empty list or map.
fn inline(node: &Node) -> String {
    match node {
        Node::Verbatim(text) if stays_plain(text) => text.clone(),
        Node::Text(text) if is_word(text) => text.clone(),
        Node::Verbatim(text) | Node::Text(text) => quoted(text),
        Node::Tagged(tag, node) => format!("{tag} {}", inline(node)),
        Node::List(_) => "[]".into(),
        Node::Map(_) => "{}".into(),
    }
}

/// Whether a plain scalar can stand anywhere. One that cannot is a string to every reader.
fn stays_plain(text: &str) -> bool {
    !text.contains(needs_escape)
        && !text.ends_with(':')
        && !["-", "?"].contains(&text)
        && !["---", "...", "%", "- ", "? "].iter().any(|start| text.starts_with(start))
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text))
}

/// Whether it has several lines, and `|` keeps them without further indicators.
fn is_block(text: &str) -> bool {
    text.contains('\n')
        && !text.contains(|c| c != '\n' && needs_escape(c))
        && !text.starts_with([' ', '\n'])
        && !text.contains(" \n")
        && !text.ends_with(' ')
        && !text.ends_with("\n\n")
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if needs_escape(c) => {
                let _ = write!(out, "\\u{:04X}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out + "\""
}

//! Reads the first document of a YAML stream, with aliases and merge keys written out.

use std::{
    collections::{HashMap, HashSet},
    mem,
};

use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, Tag};

use super::node::Node;
use crate::overrides::{
    Outcome,
    limits::{Budget, VALUE_BYTES, check_depth},
};

pub struct Stream<'a> {
    /// The `%YAML` directive, if there is one.
    pub head: String,
    pub first: Node,
    /// The other documents, as they are written.
    pub rest: &'a str,
}

/// A list or a map that has yet to end.
struct Open {
    anchor: usize,
    tag: Option<String>,
    /// The nodes of the one around it.
    siblings: Vec<Node>,
}

pub fn read<'a>(text: &'a str, budget: &mut Budget) -> Outcome<Stream<'a>> {
    let mut options = Options::default();
    options.emit_comments = false;
    // As libyaml and Go read a block at the very end.
    options.block_scalar_eof_without_line_feed = true;
    let mut stream = Stream { head: String::new(), first: Node::Verbatim("null".into()), rest: "" };
    let (mut open, mut nodes, mut anchors) = (Vec::<Open>::new(), Vec::new(), HashMap::new());
    let mut end: Option<Marker> = None;
    for event in Parser::new_from_str_with_options(text, options) {
        // The parser's own words can quote the text.
        let (event, span) = event.map_err(|error| malformed(error.marker()))?;
        let (node, anchor, tag) = match event {
            Event::DocumentStart(_, version) => {
                if let Some(end) = end {
                    let rest = end.byte_offset().and_then(|at| from_marker(text.get(at..)?));
                    stream.rest = rest.ok_or_else(|| malformed(&end))?;
                    break;
                }
                let head = version.map(|it| format!("%YAML {}.{}\n---\n", it.major, it.minor));
                stream.head = head.unwrap_or_default();
                continue;
            }
            Event::DocumentEnd => {
                end = Some(span.start);
                continue;
            }
            Event::SequenceStart(_, anchor, tag) | Event::MappingStart(_, anchor, tag) => {
                let tag = tag.as_deref().map(spelling).transpose()?;
                open.push(Open { anchor, tag, siblings: mem::take(&mut nodes) });
                check_depth(open.len())?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Open { anchor, tag, siblings } =
                    open.pop().ok_or_else(|| malformed(&span.start))?;
                let own = mem::replace(&mut nodes, siblings);
                let is_list = event == Event::SequenceEnd;
                (if is_list { Node::List(own) } else { map(own)? }, anchor, tag)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let node = match style {
                    // The parser spells an absent value as `~`.
                    ScalarStyle::Plain if span.is_empty() => Node::Verbatim(String::new()),
                    ScalarStyle::Plain => Node::Verbatim(text.into()),
                    _ => Node::Text(text.into()),
                };
                (node, anchor, tag.as_deref().map(spelling).transpose()?)
            }
            Event::Alias(anchor) => {
                let node = anchors.get(&anchor).ok_or("an alias stands inside its own anchor")?;
                (copy(node, open.len(), budget)?, 0, None)
            }
            _ => continue,
        };
        budget.spend(VALUE_BYTES)?;
        let node = match tag {
            Some(tag) => Node::Tagged(tag, node.into()),
            None => node,
        };
        if anchor != 0 {
            anchors.insert(anchor, copy(&node, 0, budget)?);
        }
        nodes.push(node);
    }
    Ok(Stream { first: nodes.pop().unwrap_or(stream.first), ..stream })
}

/// `text` follows a document, perhaps with comments first.
fn from_marker(text: &str) -> Option<&str> {
    let later = text.match_indices(['\n', '\r']).map(|(at, _)| &text[at + 1..]);
    [text].into_iter().chain(later).find(|it| it.starts_with("---") || it.starts_with("..."))
}

fn malformed(at: &Marker) -> String {
    format!("it is not YAML, from line {}, column {}", at.line(), at.col() + 1)
}

/// For a place that is `depth` levels deep.
fn copy(node: &Node, depth: usize, budget: &mut Budget) -> Outcome<Node> {
    let size = node.measure();
    check_depth(depth + size.depth)?;
    budget.spend(size.bytes)?;
    Ok(node.clone())
}

fn spelling(tag: &Tag) -> Outcome<String> {
    let is_simple = tag.suffix().chars().all(|c| c.is_ascii_alphanumeric() || "_.:/-".contains(c));
    match tag.parts() {
        ("", "!") => Ok("!".into()),
        ("!", name) if is_simple => Ok(format!("!{name}")),
        ("tag:yaml.org,2002:", name) if is_simple => Ok(format!("!!{name}")),
        _ => Err("only tags of the forms !NAME and !!NAME can be kept".into()),
    }
}

/// A map's own keys beat those that `<<` brings in, and of those the first wins.
fn map(nodes: Vec<Node>) -> Outcome<Node> {
    let pairs = Node::paired(nodes);
    if pairs.iter().any(|(key, _)| key.text().is_none()) {
        return Err("it has a key that is a map or a list".into());
    }
    let is_merge = |key: &Node| matches!(key, Node::Verbatim(text) if text == "<<");
    if !pairs.iter().any(|(key, _)| is_merge(key)) {
        return Ok(Node::Map(pairs));
    }
    let name = |key: &Node| key.text().map(String::from);
    let mut taken: HashSet<_> = pairs.iter().map(|(key, _)| name(key)).collect();
    let mut merged = Vec::new();
    for (key, value) in pairs {
        let sources = match value {
            _ if !is_merge(&key) => {
                merged.push((key, value));
                continue;
            }
            Node::List(sources) => sources,
            source => vec![source],
        };
        for source in sources {
            let Node::Map(source) = source else { return Err("<< needs maps".into()) };
            merged.extend(source.into_iter().filter(|(key, _)| taken.insert(name(key))));
        }
    }
    Ok(Node::Map(merged))
}

//! A JSON or YAML document that keeps the order of its keys and the spelling of its scalars.

use serde_json::Value;

use crate::overrides::{limits::VALUE_BYTES, patch::Tree};

#[derive(Clone)]
pub enum Node {
    /// A scalar that is written as it stands.
    Verbatim(String),
    /// A string, to be quoted as the format needs.
    Text(String),
    List(Vec<Node>),
    /// The keys are scalars.
    Map(Vec<(Node, Node)>),
    /// With a YAML tag, such as `!Ref`.
    Tagged(String, Box<Node>),
}

#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: usize,
    pub depth: usize,
}

impl Node {
    /// The text of a scalar.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Verbatim(text) | Self::Text(text) => Some(text),
            Self::Tagged(_, node) => node.text(),
            Self::List(_) | Self::Map(_) => None,
        }
    }

    /// `nodes` holds keys and values in turn.
    pub fn paired(nodes: Vec<Self>) -> Vec<(Self, Self)> {
        let mut nodes = nodes.into_iter();
        std::iter::from_fn(|| nodes.next().zip(nodes.next())).collect()
    }

    pub fn measure(&self) -> Size {
        let empty = Size { bytes: VALUE_BYTES, depth: 1 };
        let with = |size: Size, child: &Self| {
            let Size { bytes, depth } = child.measure();
            Size { bytes: size.bytes + bytes, depth: size.depth.max(depth + 1) }
        };
        match self {
            Self::Verbatim(text) | Self::Text(text) => {
                Size { bytes: VALUE_BYTES + text.len(), depth: 0 }
            }
            Self::List(items) => items.iter().fold(empty, with),
            Self::Map(pairs) => pairs.iter().flat_map(|(k, v)| [k, v]).fold(empty, with),
            Self::Tagged(tag, node) => {
                let size = node.measure();
                Size { bytes: size.bytes + VALUE_BYTES + tag.len(), ..size }
            }
        }
    }

    fn pairs(&mut self) -> Option<&mut Vec<(Self, Self)>> {
        match self {
            Self::Map(pairs) => Some(pairs),
            Self::Tagged(_, node) => node.pairs(),
            _ => None,
        }
    }
}

impl Tree for Node {
    fn of(value: &Value) -> Self {
        let pair = |(key, value): (&String, &Value)| (Self::Text(key.clone()), Self::of(value));
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Object(fields) => Self::Map(fields.iter().map(pair).collect()),
            other => Self::Verbatim(other.to_string()),
        }
    }

    fn items(&mut self) -> Option<&mut Vec<Self>> {
        match self {
            Self::List(items) => Some(items),
            Self::Tagged(_, node) => node.items(),
            _ => None,
        }
    }

    fn is_map(&self) -> bool {
        match self {
            Self::Tagged(_, node) => node.is_map(),
            other => matches!(other, Self::Map(_)),
        }
    }

    /// Of a key that is repeated, readers take the last.
    fn field(&mut self, key: &str) -> Option<&mut Self> {
        let found = self.pairs()?.iter_mut().rfind(|(name, _)| name.text() == Some(key));
        found.map(|(_, value)| value)
    }

    fn put(&mut self, key: &str, value: Option<Self>) {
        let Some(pairs) = self.pairs() else { return };
        let last = pairs.iter().rposition(|(name, _)| name.text() == Some(key));
        match (last, value) {
            (_, None) => pairs.retain(|(name, _)| name.text() != Some(key)),
            (Some(at), Some(value)) => pairs[at].1 = value,
            (None, Some(value)) => pairs.push((Self::Text(key.into()), value)),
        }
    }
}

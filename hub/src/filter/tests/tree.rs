//! An object that can be written in either encoding, by code that shares nothing with the filters'.

use bothy_wire::Encoding;
use bytes::Bytes;
use serde_json::json;

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Text(String),
    Number(u64),
    Flag(bool),
    List(Vec<Tree>),
    Map(Vec<(String, String)>),
    /// Fields with their names and numbers, in JSON's order.
    Struct(Vec<(&'static str, u64, Tree)>),
}

pub fn text(text: &str) -> Tree {
    Tree::Text(text.into())
}

impl Tree {
    pub fn find(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |tree, name| match tree {
            Self::Struct(fields) => fields.iter().find(|f| f.0 == name).map(|f| &f.2),
            _ => None,
        })
    }

    pub fn find_mut(&mut self, path: &str) -> Option<&mut Self> {
        path.split('.').try_fold(self, |tree, name| match tree {
            Self::Struct(fields) => fields.iter_mut().find(|f| f.0 == name).map(|f| &mut f.2),
            _ => None,
        })
    }

    pub fn text(&self, path: &str) -> &str {
        if let Some(Self::Text(text)) = self.find(path) { text } else { "" }
    }

    pub fn entry(&self, path: &str, key: &str) -> Option<&str> {
        let Self::Map(entries) = self.find(path)? else { return None };
        entries.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    pub fn list(&mut self, path: &str) -> Option<&mut Vec<Self>> {
        if let Self::List(list) = self.find_mut(path)? { Some(list) } else { None }
    }

    pub fn each(&mut self, path: &str) -> impl Iterator<Item = &mut Self> {
        self.list(path).into_iter().flatten()
    }

    pub fn set(&mut self, name: &'static str, number: u64, value: Self) {
        *self.or_insert(name, number, Self::Flag(false)) = value;
    }

    pub fn child(&mut self, name: &'static str, number: u64) -> &mut Self {
        self.or_insert(name, number, Self::Struct(Vec::new()))
    }

    fn or_insert(&mut self, name: &'static str, number: u64, value: Self) -> &mut Self {
        let Self::Struct(fields) = self else { panic!("{name} of no struct") };
        let at = fields.iter().position(|field| field.0 == name).unwrap_or_else(|| {
            fields.push((name, number, value));
            fields.len() - 1
        });
        &mut fields[at].2
    }

    pub fn encode(&self, encoding: Encoding) -> Bytes {
        match encoding {
            Encoding::Json => self.json().into(),
            Encoding::Protobuf => self.payload().into(),
        }
    }

    fn json(&self) -> String {
        let member = |name: &str, value: String| format!("{}:{value}", json!(name));
        let object = |members: Vec<String>| format!("{{{}}}", members.join(","));
        match self {
            Self::Text(text) => json!(text).to_string(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
            Self::List(all) => {
                format!("[{}]", Vec::from_iter(all.iter().map(Self::json)).join(","))
            }
            Self::Map(all) => {
                object(all.iter().map(|(k, v)| member(k, json!(v).to_string())).collect())
            }
            Self::Struct(all) => object(all.iter().map(|f| member(f.0, f.2.json())).collect()),
        }
    }

    fn payload(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into(),
            Self::Struct(fields) => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_by_key(|field| field.1);
                fields.iter().flat_map(|field| field.2.field(field.1)).collect()
            }
            _ => panic!("{self:?} has no length"),
        }
    }

    fn field(&self, number: u64) -> Vec<u8> {
        let entry =
            |(k, v): &(String, String)| Self::Struct(vec![("", 1, text(k)), ("", 2, text(v))]);
        match self {
            Self::Number(value) => [varint(number << 3), varint(*value)].concat(),
            Self::Flag(flag) => Self::Number((*flag).into()).field(number),
            Self::List(all) => all.iter().flat_map(|one| one.field(number)).collect(),
            Self::Map(all) => all.iter().flat_map(|one| entry(one).field(number)).collect(),
            Self::Text(_) | Self::Struct(_) => {
                let payload = self.payload();
                [varint(number << 3 | 2), varint(payload.len() as u64), payload].concat()
            }
        }
    }
}

fn varint(value: u64) -> Vec<u8> {
    match value >> 7 {
        0 => vec![value as u8],
        rest => [vec![value as u8 | 0x80], varint(rest)].concat(),
    }
}

//! Between JSON and Lua, whose one kind of table stands for both objects and lists.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::c_void,
};

use mlua::{Error, Lua, LuaString, Result, Table, Value};
use serde_json::{Map, Value as Json, json};

/// Below serde_json's limit, so that the result can be read again inside a Work.
const DEEPEST: usize = 100;
/// Lua stores a string once however often it is used, so a small table can be a huge object.
const LARGEST: usize = 16 << 20;
/// Roughly what a value and a table take in memory, beside their text.
const VALUE_SIZE: usize = 32;
const TABLE_SIZE: usize = 256;

pub fn to_lua(lua: &Lua, json: &Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Boolean(*value),
        Json::Number(number) => Value::Number(number.as_f64().unwrap_or_default()),
        Json::String(text) => Value::String(lua.create_string(text)?),
        Json::Array(items) => {
            let table = lua.create_table_with_capacity(items.len(), 0)?;
            for (index, item) in (1..).zip(items.iter().filter(|item| !item.is_null())) {
                table.raw_seti(index, to_lua(lua, item)?)?;
            }
            Value::Table(table)
        }
        Json::Object(fields) => {
            let table = lua.create_table_with_capacity(0, fields.len())?;
            for (name, value) in fields {
                table.raw_set(name.as_str(), to_lua(lua, value)?)?;
            }
            Value::Table(table)
        }
    })
}

/// Where some objects have `{}` or `[]`. The items of a list share its path.
#[derive(Default)]
pub struct Empties<'a> {
    here: Option<&'a Json>,
    below: BTreeMap<&'a str, Empties<'a>>,
}

impl<'a> Empties<'a> {
    pub fn of(objects: &[&'a Json]) -> Self {
        let mut empties = Self::default();
        objects.iter().for_each(|object| empties.add(object));
        empties
    }

    fn add(&mut self, json: &'a Json) {
        match json {
            Json::Object(fields) if fields.is_empty() => self.here = Some(json),
            Json::Array(items) if items.is_empty() => self.here = self.here.or(Some(json)),
            Json::Array(items) => items.iter().for_each(|item| self.add(item)),
            Json::Object(fields) => {
                for (name, value) in fields.iter().filter(|(_, v)| v.is_object() || v.is_array()) {
                    self.below.entry(name).or_default().add(value);
                }
            }
            _ => {}
        }
    }
}

/// An empty table becomes `{}` at the root. Below it, it becomes what `empties` has there, or goes.
pub fn to_json(value: &Value, empties: &Empties) -> Result<Json> {
    let mut reader = Reader { seen: HashSet::new(), path: Vec::new(), room: LARGEST };
    let json = reader.value(value, Some(empties)).map_err(|why| match reader.path.join(".") {
        path if path.is_empty() => Error::runtime(format!("the result {why}")),
        path => Error::runtime(format!("the field {path:.200} {why}")),
    })?;
    Ok(json.unwrap_or(json!({})))
}

type Read<T> = std::result::Result<T, &'static str>;

struct Reader {
    seen: HashSet<*const c_void>,
    /// Left as it is when reading fails.
    path: Vec<String>,
    room: usize,
}

impl Reader {
    fn value(&mut self, value: &Value, empties: Option<&Empties>) -> Read<Option<Json>> {
        self.take(VALUE_SIZE)?;
        Ok(Some(match value {
            Value::Nil => Json::Null,
            Value::Boolean(value) => (*value).into(),
            Value::Integer(number) => (*number).into(),
            Value::Number(number) if number.is_finite() => (*number).into(),
            Value::Number(_) => return Err("is not a finite number"),
            Value::String(text) => self.text(text)?.into(),
            Value::Table(table) => return self.table(table, empties),
            _ => return Err("is a function, which JSON cannot hold"),
        }))
    }

    fn table(&mut self, table: &Table, empties: Option<&Empties>) -> Read<Option<Json>> {
        let mut pairs = table.pairs::<Value, Value>().peekable();
        if pairs.peek().is_none() {
            return Ok(empties.and_then(|empties| empties.here).cloned());
        }
        if !self.seen.insert(table.to_pointer()) {
            return Err("is a table that is used twice, or contains itself");
        }
        if self.path.len() >= DEEPEST {
            return Err("is nested more than 100 deep");
        }
        self.take(TABLE_SIZE)?;
        // The items and fields, those that are dropped included.
        let (mut items, mut fields, mut named) = (BTreeMap::new(), Map::new(), false);
        for pair in pairs {
            match pair.map_err(|_| "cannot be read")? {
                (Value::Integer(index), item) => {
                    items.insert(index, self.child(index.to_string(), &item, empties)?);
                }
                (Value::String(name), value) => {
                    let name = self.text(&name)?;
                    let empties = empties.and_then(|empties| empties.below.get(name.as_str()));
                    fields.extend(self.child(name.clone(), &value, empties)?.map(|v| (name, v)));
                    named = true;
                }
                _ => return Err("has a key that is neither a name nor an index"),
            }
        }
        if items.is_empty() {
            Ok(Some(fields.into()))
        } else if named {
            Err("mixes names and indexes as keys")
        } else if items.keys().copied().eq((1..).take(items.len())) {
            Ok(Some(items.into_values().flatten().collect()))
        } else {
            Err("is a sparse list: its indexes must run from 1 without gaps")
        }
    }

    fn child(
        &mut self,
        key: String,
        value: &Value,
        empties: Option<&Empties>,
    ) -> Read<Option<Json>> {
        self.path.push(key);
        let json = self.value(value, empties)?;
        self.path.pop();
        Ok(json)
    }

    fn text(&mut self, text: &LuaString) -> Read<String> {
        self.take(text.as_bytes().len())?;
        Ok(text.to_string_lossy())
    }

    fn take(&mut self, size: usize) -> Read<()> {
        self.room =
            self.room.checked_sub(size).ok_or("passes the memory limit of 16 MiB for a result")?;
        Ok(())
    }
}

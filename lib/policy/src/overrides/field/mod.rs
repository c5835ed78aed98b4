//! fieldOverrider: patches inside a string that holds JSON or YAML.
//!
//! Scalars are never interpreted, so those that no patch touches mean what they meant to any reader.

mod json;
mod node;
mod yaml;
mod yaml_writer;

use bothy_api::policy::{FieldOverrider, InnerPatch};
use serde_json::Value;

use self::node::Node;
use super::{
    Outcome, each,
    limits::{Budget, VALUE_BYTES, check_length},
    patch::{self, quoted, text_at},
};

/// A patch searches maps, which costs at most this share of reading them.
const SEARCHES_PER_READ: usize = 256;

pub fn apply(overrider: &FieldOverrider, object: &mut Value, budget: &mut Budget) -> Outcome {
    let text = text_at(object, &overrider.field_path)?;
    let at_field = |cause| format!("in {}: {cause}", quoted(&overrider.field_path));
    *text = patched(overrider, text, budget).map_err(at_field)?;
    Ok(())
}

fn patched(overrider: &FieldOverrider, text: &str, budget: &mut Budget) -> Outcome<String> {
    check_length(text)?;
    budget.spend(text.len())?;
    let new = if !overrider.yaml.is_empty() {
        let mut stream = yaml::read(text, budget)?;
        edit("yaml", &overrider.yaml, &mut stream.first, budget)?;
        stream.head + &yaml_writer::write(&stream.first)? + stream.rest
    } else if overrider.json.is_empty() {
        return Err("give either json or yaml".into());
    } else if text.is_empty() {
        // Karmada leaves it so.
        String::new()
    } else {
        let mut root = json::read(text, budget)?;
        edit("json", &overrider.json, &mut root, budget)?;
        json::write(&root)
    };
    check_length(&new)?;
    budget.spend(new.len())?;
    Ok(new)
}

fn edit(format: &str, patches: &[InnerPatch], root: &mut Node, budget: &mut Budget) -> Outcome {
    let search = (root.measure().bytes + patches.len() * VALUE_BYTES) / SEARCHES_PER_READ;
    each(format, patches, |it| {
        budget.spend(search)?;
        patch::apply(root, it.operator, &it.sub_path, &it.value)
    })
}

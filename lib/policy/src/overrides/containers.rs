//! The overriders of containers' images, commands and arguments.

use std::collections::HashSet;

use bothy_api::policy::{ImageOverrider, Operator, WordsOverrider};
use bothy_interpreter::{items, set_field, text};
use serde_json::Value;

use super::{
    Outcome,
    image::overridden,
    limits::{Budget, VALUE_BYTES},
    patch::{quoted, text_at},
};

/// Where the containers are. As in Karmada, a CronJob has none, and init containers do not count.
fn containers_path(object: &Value) -> Option<&'static str> {
    match text(&object["kind"]) {
        "Pod" => Some("/spec/containers"),
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job" => {
            Some("/spec/template/spec/containers")
        }
        _ => None,
    }
}

pub fn image(overrider: &ImageOverrider, object: &mut Value, budget: &mut Budget) -> Outcome {
    let mut change = |object: &mut Value, path: &str| {
        let image = text_at(object, path)?;
        budget.spend(VALUE_BYTES + image.len() + overrider.value.len())?;
        *image = overridden(image, overrider)
            .ok_or_else(|| format!("{} is not the name of an image", quoted(path)))?;
        Ok(())
    };
    if let Some(predicate) = &overrider.predicate {
        return change(object, &predicate.path);
    }
    let Some(path) = containers_path(object) else { return Ok(()) };
    let count = object.pointer(path).map_or(0, |all| items(all).len());
    (0..count).try_for_each(|at| change(object, &format!("{path}/{at}/image")))
}

/// `list` is `command` or `args`.
pub fn words(
    overrider: &WordsOverrider,
    list: &str,
    object: &mut Value,
    budget: &mut Budget,
) -> Outcome {
    if overrider.operator == Operator::Replace {
        return Err("the operator must be add or remove".into());
    }
    let containers = containers_path(object).and_then(|path| object.pointer_mut(path));
    let Some(Value::Array(containers)) = containers else { return Ok(()) };
    budget.spend(VALUE_BYTES * containers.len())?;
    let given = overrider.value.iter().map(String::as_str);
    for container in containers.iter_mut().filter(|it| it["name"] == overrider.container_name) {
        let mut words = match container.get_mut(list).map(Value::take) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(words)) => words,
            Some(_) => return Err(format!("the container's field {list} is not a list")),
        };
        let handled = words.iter().map(text).chain(overrider.value.iter().map(String::as_str));
        budget.spend(handled.map(|word| VALUE_BYTES + word.len()).sum())?;
        if overrider.operator == Operator::Add {
            words.extend(given.clone().map(Value::from));
        } else {
            let unwanted: HashSet<_> = given.clone().collect();
            words.retain(|word| !unwanted.contains(text(word)));
        }
        set_field(container, &[list], words.into());
    }
    Ok(())
}

//! v1beta1's tweaks: replicas, images and JSON patches.

use bothy_api::{
    app_set::{ContainerImage, PLACEHOLDER, Patch},
    policy::Operator,
};
use bothy_policy::overrides;
use serde_json::{Value, json};

use super::{
    json::{Outcome, map, maps},
    objects::Kind,
    recipe::{Recipe, selects},
    render::Goal,
};
use crate::cache::Pool;

const CONTAINERS: [&str; 2] =
    ["/spec/template/spec/containers", "/spec/template/spec/initContainers"];
/// yurt-manager merges every map that a patch sets. With these, users' selectors rely on that.
const MERGED: [&str; 4] = ["labels", "annotations", "matchLabels", "nodeSelector"];
/// No workload is as deep, and patches upon patches could exhaust the stack.
const MAX_STEPS: usize = 32;

pub fn apply(recipe: &Recipe, pool: &Pool, Goal { object, ignored, .. }: &mut Goal) -> Outcome {
    for (at, tweak) in recipe.tweaks().iter().enumerate() {
        if tweak.pools.is_empty() && tweak.nodepool_selector.is_none() {
            ignored.push(format!("workloadTweaks[{at}] has neither pools nor nodepoolSelector"));
        }
    }
    let own = recipe.tweaks().iter().enumerate();
    let own = own.filter(|(_, it)| selects(&it.pools, it.nodepool_selector.as_ref(), pool));
    let own = Vec::from_iter(own.map(|(at, it)| (at, &it.tweaks)));
    for (at, tweaks) in &own {
        if let Some(replicas) = tweaks.replicas {
            map(object, "spec")?.insert("replicas".into(), replicas.into());
        }
        for image in tweaks.container_images.iter().filter(|image| !set_image(object, image)) {
            let name = &image.name;
            ignored.push(format!("workloadTweaks[{at}]: the template has no container {name:?}"));
        }
    }
    add_empty_maps(recipe.kind, object)?;
    for (at, tweaks) in own {
        for Patch { operation, path, value } in &tweaks.patches {
            edit(object, *operation, path, &named(value, &pool.name)).map_err(|cause| {
                let verb = format!("{operation:?}").to_lowercase();
                format!("workloadTweaks[{at}]: cannot {verb} {path:?}: {cause}")
            })?;
        }
    }
    Ok(())
}

fn set_image(object: &mut Value, ContainerImage { name, target_image }: &ContainerImage) -> bool {
    let mut is_found = false;
    for list in CONTAINERS {
        for container in maps(object, list).filter(|it| it.get("name").is_some_and(|it| it == name))
        {
            container.insert("image".into(), target_image.as_str().into());
            is_found = true;
        }
    }
    is_found
}

/// yurt-manager patches what Go has written, so users' paths lead through these.
fn add_empty_maps(kind: Kind, object: &mut Value) -> Outcome {
    map(object, if kind == Kind::Deployment { "spec.strategy" } else { "spec.updateStrategy" })?;
    for list in CONTAINERS {
        for container in maps(object, list) {
            container.entry("resources").or_insert(json!({}));
        }
    }
    Ok(())
}

fn named(value: &Value, pool: &str) -> Value {
    match value {
        Value::String(text) => text.replace(PLACEHOLDER, pool).into(),
        Value::Array(items) => items.iter().map(|item| named(item, pool)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.replace(PLACEHOLDER, pool), named(it, pool)))
            .collect(),
        other => other.clone(),
    }
}

/// As in yurt-manager, `replace` also sets a field that is missing, and some maps are merged.
fn edit(object: &mut Value, operation: Operator, path: &str, value: &Value) -> Outcome {
    let (above, last) =
        path.rsplit_once('/').filter(|_| path.starts_with('/')).ok_or("a path starts with /")?;
    if path.matches('/').count() > MAX_STEPS {
        return Err(format!("a path has at most {MAX_STEPS} steps"));
    }
    let parent = overrides::find(object, above)?;
    if operation == Operator::Remove || !parent.is_object() {
        return overrides::edit(object, operation, path, value);
    }
    if let (Some(Value::Object(old)), Value::Object(new)) = (parent.get_mut(last), value)
        && MERGED.contains(&last)
    {
        old.extend(new.clone());
        return Ok(());
    }
    overrides::edit(object, Operator::Add, path, value)
}

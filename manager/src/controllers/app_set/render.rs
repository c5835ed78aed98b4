//! What a pool's workload is to be. Nothing in it depends on another pool, or on the revision.

use bothy_api::app_set::{NODE_POOL, PATCH, POOL_NAME, RENDERED, REVISION, TopologyPool};
use bothy_interpreter::items;
use serde_json::{Value, json};

use super::{
    defaults,
    json::{Outcome, bare, fields, list, map, take, tidy},
    objects::Kind,
    recipe::{Form, Recipe},
    strategic, tweaks,
};
use crate::cache::Pool;

const MEMBERSHIP: &str = "apps.openyurt.io/nodepool";
const POD: &str = "spec.template.spec";
const POD_LABELS: &str = "spec.template.metadata.labels";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The deployment controller's. It comes along when a template is copied from a cluster.
const ROLLOUT_NUMBER: &str = "deployment.kubernetes.io/revision";

#[derive(Debug, PartialEq)]
pub struct Goal {
    /// With `metadata.labels`, `metadata.annotations` and `spec`.
    pub object: Value,
    /// What the spec asks for in vain.
    pub ignored: Vec<String>,
    /// Whether it is for a workload that OpenYurt 1.3 made, which keeps that release's defaults.
    pub is_from_1_3: bool,
}

impl Goal {
    pub fn pods(&self) -> &Value {
        &self.object["spec"]["template"]
    }

    /// None leaves the number to others.
    pub fn replicas(&self) -> Option<i64> {
        self.object["spec"]["replicas"].as_i64()
    }
}

pub fn render(recipe: &Recipe, pool: &Pool, is_from_1_3: bool) -> Outcome<Goal> {
    let (metadata, spec) = (&recipe.template.metadata, &recipe.template.spec);
    let object = json!({"apiVersion": "apps/v1", "kind": recipe.kind.name(), "metadata": metadata, "spec": spec});
    let mut goal = Goal { object, ignored: Vec::new(), is_from_1_3 };
    if recipe.form != Form::Tweaked {
        begin_as_v1alpha1(recipe, &mut goal)?;
    } else if recipe.kind == Kind::StatefulSet {
        map(&mut goal.object, POD_LABELS)?.extend(fields(&metadata["labels"]));
    }
    mark(recipe, &pool.name, &mut goal.object)?;
    match recipe.topology().iter().find(|entry| entry.name == pool.name) {
        Some(entry) => place_by_topology(entry, &mut goal)?,
        None if recipe.form == Form::Daemon => place_daemon(pool, &mut goal)?,
        None => {
            let name = json!(pool.name);
            map(&mut goal.object, &format!("{POD}.nodeSelector"))?
                .insert(MEMBERSHIP.into(), name.clone());
            tweaks::apply(recipe, pool, &mut goal)?;
            // A patch that removes the nodeSelector is not meant to let pods out of their pool.
            map(&mut goal.object, &format!("{POD}.nodeSelector"))?
                .entry(MEMBERSHIP)
                .or_insert(name);
        }
    }
    mark(recipe, &pool.name, &mut goal.object)?;
    finish(recipe.kind, goal)
}

/// What ties a workload to its set and its pool, which no patch may take away.
fn mark(recipe: &Recipe, pool: &str, object: &mut Value) -> Outcome {
    let claimed = recipe.claimed_labels().into_iter().map(|(key, value)| (key, value.into()));
    map(object, "metadata.labels")?.extend(claimed);
    for labels in ["metadata.labels", "spec.selector.matchLabels", POD_LABELS] {
        map(object, labels)?.insert(POOL_NAME.into(), pool.into());
    }
    let annotations = map(object, "metadata.annotations")?;
    if recipe.form != Form::Topology {
        annotations.insert(NODE_POOL.into(), pool.into());
    }
    Ok(())
}

fn begin_as_v1alpha1(recipe: &Recipe, goal: &mut Goal) -> Outcome {
    let (spec, selector) = (map(&mut goal.object, "spec")?, json!(recipe.claim));
    let own = spec.insert("selector".into(), selector.clone());
    if own.is_some_and(|own| !own.is_null() && bare(&own) != bare(&selector)) {
        goal.ignored.push("the template's selector gives way to spec.selector".into());
    }
    if recipe.form == Form::Topology {
        spec.entry("revisionHistoryLimit").or_insert(recipe.history_limit().into());
    }
    if goal.is_from_1_3 {
        defaults::add_those_of_1_3(&mut goal.object);
    }
    Ok(())
}

fn place_by_topology(entry: &TopologyPool, goal: &mut Goal) -> Outcome {
    let Goal { object, ignored, is_from_1_3 } = goal;
    let terms =
        list(object, &format!("{POD}.affinity.nodeAffinity.{REQUIRED}"), "nodeSelectorTerms")?;
    if terms.is_empty() {
        terms.push(json!({}));
    }
    let own = json!(entry.node_selector_term);
    for term in terms {
        for part in ["matchExpressions", "matchFields"] {
            list(term, "", part)?.extend_from_slice(items(&own[part]));
        }
    }
    list(object, POD, "tolerations")?.extend(entry.tolerations.iter().map(|it| json!(it)));
    // 1.3 ran no pods for an entry without a number, and adoption must start none.
    let unused = is_from_1_3.then(|| take(object, "/spec", "replicas")).flatten();
    if let Some(replicas) = entry.replicas {
        map(object, "spec")?.insert("replicas".into(), replicas.into());
    }
    let mut record = String::new();
    if !entry.patch.is_null() {
        *object = tidy(object);
        strategic::merge(object, &entry.patch).map_err(|cause| format!("patch: {cause}"))?;
        record = entry.patch.to_string();
    }
    map(object, "metadata.annotations")?.insert(PATCH.into(), record.into());
    if unused.is_some_and(|count| count != 0) && object["spec"]["replicas"].is_null() {
        let name = &entry.name;
        ignored.push(format!(
            "{name} has no replicas, and as in OpenYurt 1.3 does not get the template's"
        ));
    }
    let required = &object["spec"]["template"]["spec"]["affinity"]["nodeAffinity"][REQUIRED];
    if bare(&required["nodeSelectorTerms"]) == json!([{}]) {
        ignored.push(format!("{} has no nodeSelectorTerm, so its pods fit no node", entry.name));
    }
    Ok(())
}

fn place_daemon(pool: &Pool, Goal { object, ignored, .. }: &mut Goal) -> Outcome {
    if take(object, "/spec/template/spec/affinity/nodeAffinity", REQUIRED).is_some() {
        ignored.push("the template's required node affinity gives way to the pool".into());
    }
    let own = map(object, POD)?.insert("nodeSelector".into(), json!({MEMBERSHIP: pool.name}));
    if own.is_some_and(|own| !fields(&own).is_empty()) {
        ignored.push("the template's nodeSelector gives way to the pool".into());
    }
    let taints = pool.spec.taints.iter();
    let tolerations =
        taints.map(|it| json!({"key": it.key, "operator": "Exists", "effect": it.effect}));
    list(object, POD, "tolerations")?.extend(tolerations);
    Ok(())
}

fn finish(kind: Kind, Goal { mut object, mut ignored, is_from_1_3 }: Goal) -> Outcome<Goal> {
    for (name, own) in [("apiVersion", "apps/v1"), ("kind", kind.name())] {
        if take(&mut object, "", name).is_none_or(|it| it != own) {
            ignored.push(format!("a workload's {name} cannot be set"));
        }
    }
    take(&mut object, "/metadata/labels", REVISION);
    take(&mut object, "/spec/template/metadata/labels", REVISION);
    take(&mut object, "/metadata/annotations", RENDERED);
    if take(&mut object, "/metadata/annotations", ROLLOUT_NUMBER).is_some() {
        ignored.push(format!("the annotation {ROLLOUT_NUMBER} is Kubernetes' to set"));
    }
    // The writer edits these.
    map(&mut object, "spec.template.metadata.annotations")?;
    let mut part = |pointer, name| take(&mut object, pointer, name);
    let metadata = json!({
        "labels": part("/metadata", "labels"), "annotations": part("/metadata", "annotations"),
    });
    let kept = tidy(&json!({"metadata": metadata, "spec": part("", "spec")}));
    let rest = bare(&object);
    let stray = fields(&rest["metadata"]).into_iter().map(|(name, _)| format!("metadata.{name}"));
    let outer = fields(&rest).into_iter().map(|(name, _)| name);
    let outer = outer.filter(|name| name != "metadata");
    ignored.extend(stray.chain(outer).map(|name| format!("a workload's {name} cannot be set")));
    Ok(Goal { object: kept, ignored, is_from_1_3 })
}

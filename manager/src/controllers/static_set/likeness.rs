//! Whether two ways of writing a pod mean the same one, so that nothing need restart.

use bothy_api::static_set::HASH;
use serde_json::{Map, Value, json};

/// What kubelet and the API server put in a mirror pod's spec.
const ADDED: [&str; 5] =
    ["nodeName", "priority", "preemptionPolicy", "enableServiceLinks", "tolerations"];

/// Whether a hash is yurt-manager's, which has at most ten characters.
pub fn is_adopted(hash: &str) -> bool {
    (1..=10).contains(&hash.len())
}

/// A template with the API server's defaults and spellings.
#[derive(Debug)]
pub struct Form {
    plain: Value,
    /// As yurt-manager's webhook stores it, for which a missing pull policy is Always.
    theirs: Value,
}

impl Form {
    /// `normal` is what the API server has made of `written`.
    pub fn new(written: &Value, normal: &Value) -> Self {
        let mut plain = outline(normal);
        let is_host = plain["spec"]["hostNetwork"] == true;
        for list in ["containers", "initContainers"] {
            each_mut(&mut plain["spec"], list).for_each(|one| add_pod_defaults(one, is_host));
        }
        let mut theirs = plain.clone();
        let written = each(&written["spec"]["containers"]);
        for (container, written) in each_mut(&mut theirs["spec"], "containers").zip(written) {
            if let (Some(container), None) =
                (container.as_object_mut(), written["imagePullPolicy"].as_str())
            {
                container.insert("imagePullPolicy".into(), "Always".into());
            }
        }
        Self { plain, theirs }
    }

    /// Whether this is the release `hash`, whose template is `other`.
    pub fn is_release(&self, other: &Self, hash: &str) -> bool {
        if is_adopted(hash) { self.theirs == other.theirs } else { self.plain == other.plain }
    }

    /// yurt-manager's rule for a mirror pod with no hash: it has each of the template's fields.
    pub fn is_met_by(&self, pod: &Value) -> bool {
        let pod = outline(pod);
        [&self.plain, &self.theirs].into_iter().any(|template| has_fields(&pod, template))
    }

    /// Whether a mirror pod was made from this template, and so has nothing more either.
    pub fn is_source_of(&self, pod: &Value) -> bool {
        let mut own = outline(pod);
        let kubelets = json!({"operator": "Exists", "effect": "NoExecute"});
        let tolerations = each(&pod["spec"]["tolerations"]).filter(|one| **one != kubelets);
        if let Some(spec) = own["spec"].as_object_mut() {
            spec.retain(|field, _| !ADDED.contains(&field.as_str()));
            spec.insert("tolerations".into(), tolerations.cloned().collect());
        }
        self.is_met_by(pod) && [&self.plain, &self.theirs].iter().any(|form| has_fields(form, &own))
    }
}

fn outline(pod: &Value) -> Value {
    let map = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut annotations = map(&pod["metadata"]["annotations"]);
    annotations.retain(|key, _| key != HASH && !key.starts_with("kubernetes.io/config."));
    let labels = map(&pod["metadata"]["labels"]);
    json!({"labels": labels, "annotations": annotations, "spec": map(&pod["spec"])})
}

fn has_fields(whole: &Value, part: &Value) -> bool {
    ["labels", "annotations", "spec"].into_iter().all(|section| {
        part[section].as_object().into_iter().flatten().all(|(field, value)| {
            let found = &whole[section][field];
            match (section, field.as_str()) {
                ("spec", "tolerations") => each(value).all(|one| each(found).any(|it| it == one)),
                _ => found == value,
            }
        })
    })
}

/// The defaults that a pod gets and a template does not.
fn add_pod_defaults(container: &mut Value, is_host: bool) {
    for port in each_mut(container, "ports").filter_map(Value::as_object_mut).filter(|_| is_host) {
        let number = port.get("containerPort").cloned().unwrap_or_default();
        port.entry("hostPort").or_insert(number);
    }
    let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) else {
        return;
    };
    let amounts =
        ["limits", "requests"].into_iter().filter_map(|kind| resources.get(kind)?.as_object());
    let requests = Map::from_iter(amounts.flat_map(Map::clone));
    if !requests.is_empty() {
        resources.insert("requests".into(), requests.into());
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn each_mut<'a>(
    object: &'a mut Value,
    list: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

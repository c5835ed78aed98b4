//! Who owns which field of an object, as its `managedFields` say.
//!
//! Server-side apply removes a field that its manager owned and no longer sends. So to undo a hand
//! edit, or to inherit from karmada-agent, it is enough to move their fields to our manager first.

use std::collections::{BTreeSet, HashSet};

use bothy_api::names::label::MANAGED;
use serde_json::{Map, Value, json};

use super::digest;

/// Our field manager.
pub const MANAGER: &str = "bothy";

/// The steps to a field, as `managedFields` spells them: `f:spec`, `k:{"name":"web"}`.
pub type Path = Vec<String>;
pub type Paths = BTreeSet<Path>;

/// One element of `managedFields`.
struct Owner<'a>(&'a Value);

impl Owner<'_> {
    fn name(&self) -> &str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    fn is_ours(&self) -> bool {
        self.name() == MANAGER
    }

    fn is_our_apply(&self) -> bool {
        self.is_ours() && self.0["operation"] == "Apply"
    }

    fn is_hand(&self) -> bool {
        self.name().starts_with("kubectl")
    }

    /// Karmada's manager is named after its executable, so it is also known by the label it sets.
    fn is_predecessor(&self) -> bool {
        let labels = &self.0["fieldsV1"]["f:metadata"]["f:labels"];
        let set_the_label = labels.get(format!("f:{MANAGED}")).is_some();
        self.name() == "karmada-agent" || (set_the_label && !self.is_hand() && !self.is_ours())
    }

    /// Whether its fields are ones that an apply can set or remove.
    fn is_content(&self) -> bool {
        matches!(self.0["subresource"].as_str(), None | Some("" | "scale"))
    }

    fn paths(&self) -> Paths {
        let mut paths = Paths::new();
        self.visit(&mut |path| _ = paths.insert(path.into()));
        paths
    }

    fn visit(&self, visit: &mut dyn FnMut(&[String])) {
        flatten(&self.0["fieldsV1"], &mut Vec::new(), 0, visit);
    }
}

fn owners(object: &Value) -> impl Iterator<Item = Owner<'_>> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().map(Owner)
}

/// Whether we have ever written the object.
pub fn has_ours(object: &Value) -> bool {
    owners(object).any(|owner| owner.is_ours())
}

/// The fields that are ours.
pub fn ours(object: &Value) -> Paths {
    owners(object).filter(Owner::is_ours).flat_map(|owner| owner.paths()).collect()
}

/// The fields that have an owner.
pub fn of_anyone(object: &Value) -> impl Iterator<Item = Path> {
    owners(object).flat_map(|owner| owner.paths())
}

/// Changes when someone else overwrites or removes a field of ours that is not `retained`.
pub fn digest_of_ours(object: &Value, retained: impl Fn(&[String]) -> bool) -> u64 {
    let mut paths = BTreeSet::new();
    for owner in owners(object).filter(Owner::is_ours) {
        owner.visit(&mut |path| paths.extend((!retained(path)).then(|| path.join("\0"))));
    }
    digest::of_joined(&paths)
}

/// The fields that others have set, as a value for the adopted-fields annotation.
pub fn at_adoption(object: &Value) -> Option<String> {
    let others = owners(object).filter(|owner| owner.is_content() && !owner.is_predecessor());
    let marks: BTreeSet<_> = others.flat_map(|owner| owner.paths()).map(|p| mark(&p)).collect();
    (!marks.is_empty()).then(|| Vec::from_iter(marks).join(","))
}

fn mark(path: &[String]) -> String {
    format!("{:08x}", digest::of([&json!(path)]) >> 32)
}

/// `managedFields` without us.
pub fn without_ours(object: &Value) -> Value {
    let rest: Vec<_> = owners(object).filter(|owner| !owner.is_ours()).map(|o| o.0).collect();
    // An empty list would mean "no change".
    if rest.is_empty() { json!([{}]) } else { json!(rest) }
}

/// A new `managedFields` in which we own what we are to overrule.
pub struct Seizure {
    pub managed_fields: Value,
    /// Some of it is drift, rather than our own earlier writes.
    pub from_others: bool,
}

/// Moves to our manager the fields of hand edits, of Karmada and of our own whole-object writes.
/// `None` if there are none. `retained` and `adopted` fields stay with their owners.
pub fn seize(
    live: &Value,
    retained: impl Fn(&[String]) -> bool,
    adopted: Option<&str>,
) -> Option<Seizure> {
    let adopted: HashSet<_> = adopted.into_iter().flat_map(|marks| marks.split(',')).collect();
    let apply = owners(live).find(Owner::is_our_apply);
    // Paths mean something only at the version for which they were recorded.
    let version = apply.as_ref().map_or(&live["apiVersion"], |apply| &apply.0["apiVersion"]);
    let mut owned = apply.as_ref().map(Owner::paths).unwrap_or_default();
    let (mut entries, mut moved, mut from_others) = (Vec::new(), false, false);
    for owner in owners(live).filter(|owner| !owner.is_our_apply()) {
        let yields = owner.is_hand() || owner.is_predecessor() || owner.is_ours();
        if !(yields && owner.is_content() && owner.0["apiVersion"] == *version) {
            entries.push(owner.0.clone());
            continue;
        }
        let paths = owner.paths();
        let is_adopted = |path: &Path| owner.is_hand() && adopted.contains(mark(path).as_str());
        let exempt: Vec<_> = paths.iter().filter(|p| retained(p) || is_adopted(p)).collect();
        let above_exempt: HashSet<_> =
            exempt.iter().flat_map(|path| (1..=path.len()).map(|end| &path[..end])).collect();
        let (kept, taken): (Paths, Paths) =
            paths.iter().cloned().partition(|path| above_exempt.contains(path.as_slice()));
        moved |= !taken.is_empty();
        from_others |= !taken.is_empty() && !owner.is_ours();
        owned.extend(taken);
        if !kept.is_empty() {
            let mut entry = owner.0.clone();
            entry["fieldsV1"] = nest(&kept);
            entries.push(entry);
        }
    }
    entries.push(json!({
        "manager": MANAGER,
        "operation": "Apply",
        "apiVersion": version,
        "fieldsType": "FieldsV1",
        "fieldsV1": nest(&owned),
    }));
    moved.then(|| Seizure { managed_fields: entries.into(), from_others })
}

/// `node` is at the first `depth` steps. Those beyond are kept only for their buffers.
fn flatten(node: &Value, steps: &mut Path, depth: usize, visit: &mut dyn FnMut(&[String])) {
    let Some(children) = node.as_object() else { return };
    if depth > 0 && (children.is_empty() || children.contains_key(".")) {
        visit(&steps[..depth]);
    }
    steps.resize(steps.len().max(depth + 1), String::new());
    for (step, child) in children.iter().filter(|(step, _)| *step != ".") {
        steps[depth].clone_from(step);
        flatten(child, steps, depth + 1, visit);
    }
}

fn nest(paths: &Paths) -> Value {
    let mut root = Value::Object(Map::new());
    let mut paths = paths.iter().peekable();
    while let Some(path) = paths.next() {
        let node = path.iter().fold(&mut root, |node, step| &mut node[step]);
        // In sorted order, a path's descendants come right after it.
        let has_children = paths.peek().is_some_and(|next| next.starts_with(path));
        *node = if has_children { json!({".": {}}) } else { json!({}) };
    }
    root
}

//! What is written to bring a workload to its goal.

use bothy_api::app_set::{RENDERED, REVISION};
use bothy_interpreter::{items, text};
use serde_json::{Value, json};

use super::{
    json::{difference, fields},
    objects::{Kind, Set},
    recipe::Form,
    render::Goal,
    seal::{RESTARTED, Seal},
};
use crate::events::fingerprint;

pub struct Draft<'a> {
    pub set: &'a Set,
    pub goal: &'a Goal,
    /// Null if there is none yet.
    pub live: &'a Value,
    /// Whether the pod template stays as it is.
    pub keeps_pods: bool,
    pub revision: &'a str,
}

impl Draft<'_> {
    /// The parts of the workload that the manager writes.
    pub fn object(&self, seal: Option<&Seal>) -> Value {
        let (old, earlier) = (&self.live["metadata"], Seal::on(self.live).unwrap_or_default());
        let mut metadata = json!({"ownerReferences": self.owners()});
        for (part, own) in [("labels", earlier.labels), ("annotations", earlier.annotations)] {
            let mut all = fields(&old[part]);
            all.retain(|key, _| !own.contains(key));
            all.extend(fields(&self.goal.object["metadata"][part]));
            metadata[part] = all.into();
        }
        metadata["labels"][REVISION] = self.revision.into();
        if let Some(seal) = seal {
            metadata["annotations"][RENDERED] = json!(seal).to_string().into();
        }
        let mut spec = self.goal.object["spec"].clone();
        spec["template"] = self.pods();
        if spec["replicas"].is_null() {
            // A workload of a topology has none by default, as in OpenYurt 1.3.
            let default = i64::from(Form::of(self.set) != Form::Topology);
            // A number that the set gave it goes when the set no longer does.
            let others =
                self.live["spec"]["replicas"].as_i64().filter(|_| earlier.replicas.is_none());
            spec["replicas"] = others.unwrap_or(default).into();
        }
        json!({"metadata": metadata, "spec": spec})
    }

    /// The same as a merge patch, which fails if the workload has changed since it was read.
    pub fn patch(&self, seal: Option<&Seal>) -> Value {
        let old = &self.live["metadata"];
        let parts =
            ["labels", "annotations", "ownerReferences"].map(|part| (part, old[part].clone()));
        let live = json!({"metadata": Value::from_iter(parts), "spec": self.live["spec"]});
        let mut patch = difference(&live, &self.object(seal));
        patch["metadata"]["resourceVersion"] = old["resourceVersion"].clone();
        patch
    }

    fn pods(&self) -> Value {
        let live = &self.live["spec"]["template"];
        if self.keeps_pods {
            return live.clone();
        }
        let mut template = self.goal.pods().clone();
        template["metadata"]["labels"][REVISION] = self.revision.into();
        let restarts =
            [live, self.goal.pods()].map(|it| text(&it["metadata"]["annotations"][RESTARTED]));
        if let Some(latest) = restarts.into_iter().max().filter(|time| !time.is_empty()) {
            template["metadata"]["annotations"][RESTARTED] = latest.into();
        }
        template
    }

    fn owners(&self) -> Vec<Value> {
        let mut owners = items(&self.live["metadata"]["ownerReferences"]).to_vec();
        owners.retain(|it| it["uid"] != *self.set.metadata.uid || it["controller"] == true);
        if !owners.iter().any(|it| it["uid"] == *self.set.metadata.uid) {
            owners.push(self.set.reference());
        }
        owners
    }
}

/// `SET-POOL-` and five characters, like yurt-manager's. They are not random, so a second attempt
/// cannot make a second workload, and a StatefulSet that is made anew finds its volumes.
pub fn name(set: &Set, kind: Kind, pool: &str) -> String {
    const LETTERS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    // A StatefulSet's pods have its name, and a hash, in a label.
    let room = if kind == Kind::StatefulSet { 52 } else { 63 };
    let mut name = format!("{}-{pool}-", set.metadata.name).replace('.', "-");
    // Names that are cut short may differ in nothing else.
    let count = if name.len() + 5 > room { 10 } else { 5 };
    name.truncate(name.floor_char_boundary(room - count));
    let mut mark = fingerprint(&json!([set.kind, set.metadata.name, pool]));
    for _ in 0..count {
        name.push(LETTERS[(mark % 27) as usize].into());
        mark /= 27;
    }
    name
}

//! An EndpointSlice as it is reported: the name of its Work, and its manifest.

use bothy_api::names::{annotation, label};
use bothy_interpreter::text;
use serde_json::{Value, json};

use crate::works::digest;

pub const SERVICE_NAME: &str = "kubernetes.io/service-name";
pub const PERMANENT_ID: &str = "work.karmada.io/permanent-id";
const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
const MANAGED_LABELS: &str = "resourcetemplate.karmada.io/managed-labels";
const MANAGED_ANNOTATIONS: &str = "resourcetemplate.karmada.io/managed-annotations";

/// A namespace and a name.
pub type Service = (String, String);

pub struct Slice {
    pub service: Service,
    pub work: String,
    /// Of what matters in the manifest.
    pub digest: u64,
    /// Text takes a tenth of the memory.
    manifest: String,
}

impl Slice {
    pub fn new(mut object: Value) -> Self {
        let given = object["metadata"].take();
        let (namespace, name) = (text(&given["namespace"]), text(&given["name"]));
        let work = work_name(namespace, name);
        let mut metadata = json!({"name": name, "namespace": namespace});
        for key in ["generateName", "labels", "annotations"] {
            if !given[key].is_null() {
                metadata[key] = given[key].clone();
            }
        }
        metadata["labels"][label::MANAGED] = "true".into();
        metadata["annotations"][TEMPLATE_UID] = given["uid"].clone();
        metadata["annotations"][annotation::WORK_NAME] = work.as_str().into();
        object["metadata"] = metadata;
        // Items of a list lack these.
        object["apiVersion"] = "discovery.k8s.io/v1".into();
        object["kind"] = "EndpointSlice".into();
        let service = (namespace.into(), text(&given["labels"][SERVICE_NAME]).into());
        Self { service, work, manifest: object.to_string(), digest: essence(object) }
    }

    /// The manifest, with the stamps that Karmada's admission webhook would add.
    pub fn manifest(&self, work_namespace: &str, permanent_id: Option<&str>) -> Value {
        let mut manifest: Value = serde_json::from_str(&self.manifest).unwrap_or_default();
        let metadata = &mut manifest["metadata"];
        if let Some(id) = permanent_id {
            metadata["labels"][PERMANENT_ID] = id.into();
        }
        metadata["annotations"][annotation::WORK_NAMESPACE] = work_namespace.into();
        metadata["annotations"][MANAGED_ANNOTATIONS] = "".into();
        metadata["annotations"][MANAGED_LABELS] = keys(&metadata["labels"]).into();
        metadata["annotations"][MANAGED_ANNOTATIONS] = keys(&metadata["annotations"]).into();
        manifest
    }
}

/// A digest of a manifest, less the stamps that depend on its Work.
pub fn essence(mut manifest: Value) -> u64 {
    let annotations = [MANAGED_LABELS, MANAGED_ANNOTATIONS, annotation::WORK_NAMESPACE];
    for (map, stamps) in
        [("/metadata/labels", &[PERMANENT_ID][..]), ("/metadata/annotations", &annotations)]
    {
        if let Some(Value::Object(map)) = manifest.pointer_mut(map) {
            map.retain(|key, _| !stamps.contains(&key.as_str()));
        }
    }
    digest::of([&manifest])
}

fn keys(map: &Value) -> String {
    let mut keys: Vec<_> = map.as_object().into_iter().flatten().map(|(key, _)| &**key).collect();
    keys.sort_unstable();
    keys.join(",")
}

/// Karmada's name for the Work of a slice, so that its agent's Works are ours too.
fn work_name(namespace: &str, name: &str) -> String {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = format!("{namespace}-{name}-endpointslice").bytes().fold(0x811c_9dc5, fnv);
    let letter = |digit: u8| char::from(LETTERS[usize::from(digit) % LETTERS.len()]);
    format!("{name}-{}", hash.to_string().bytes().map(letter).collect::<String>())
}

//! From a MultiClusterIngress to an Ingress. No I/O.

use bothy_api::networking::{DERIVED, derived_name};
use bothy_interpreter::{items, text};
use bothy_policy::{prune::remove, select::Labels};
use serde_json::{Value, json};

use super::records::{Ingress, MultiIngress, SOURCE};
use crate::events::fingerprint;

/// What was taken from the MultiClusterIngress, so that it can go again and others' additions stay.
const COPIED: &str = "bothy.dev/copied";
const CLASS: &str = "ingressClassName";
/// By these a tool would take the Ingress for its own, and prune it.
const NOT_COPIED: [&str; 8] = [
    "kubectl.kubernetes.io/",
    "applyset.kubernetes.io/",
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/",
    "meta.helm.sh/",
    "karmada.io/managed",
    "propagationpolicy.karmada.io/",
    "clusterpropagationpolicy.karmada.io/",
];

/// The `service` of each backend in `spec` that has one.
pub fn services(spec: &mut Value) -> Vec<&mut Value> {
    fn each(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
        list.and_then(Value::as_array_mut).into_iter().flatten()
    }
    let mut found = Vec::new();
    for (name, field) in spec.as_object_mut().into_iter().flatten() {
        match name.as_str() {
            "defaultBackend" => found.extend(field.get_mut("service")),
            "rules" => {
                let paths =
                    each(Some(field)).flat_map(|rule| each(rule.pointer_mut("/http/paths")));
                found.extend(paths.filter_map(|path| path.pointer_mut("/backend/service")));
            }
            _ => {}
        }
    }
    found.retain(|service| service.is_object());
    found
}

/// The `metadata` and `spec` of the Ingress, laid over those of `live`. `port_of` gives for a backend's
/// name and port the port of its derived Service, unless it must not be sent there.
pub fn render(
    wish: &MultiIngress,
    live: Option<&Ingress>,
    port_of: impl Fn(&str, &Value) -> Option<Value>,
) -> Value {
    let mut metadata = live.map_or_else(|| json!({"name": wish.id.name}), |it| it.metadata.clone());
    let before: Value =
        serde_json::from_str(text(&metadata["annotations"][COPIED])).unwrap_or_default();
    let mut copied = json!({CLASS: wish.spec.get(CLASS).is_some()});
    for (field, given) in [("labels", &wish.labels), ("annotations", &wish.annotations)] {
        let keys = Vec::from_iter(items(&before[field]).iter().map(text));
        remove(&mut metadata, &format!("/{field}"), &keys);
        copied[field] = copy(given, &mut metadata[field]);
    }
    metadata["labels"][DERIVED] = "true".into();
    metadata["annotations"][SOURCE] = wish.id.name.as_str().into();
    metadata["annotations"][COPIED] = copied.to_string().into();

    let mut spec = wish.spec.clone();
    for service in services(&mut spec) {
        let name = text(&service["name"]).to_owned();
        match port_of(&name, &service["port"]) {
            Some(port) => *service = json!({"name": derived_name(&name), "port": port}),
            // Without its rule, a request would fall through to another backend.
            None => {
                service["name"] =
                    format!("unavailable-{:016x}", fingerprint(&json!([wish.id.uid, name]))).into()
            }
        }
    }
    // The API server gives a new Ingress the default class.
    if let Some(class) = live.and_then(|it| it.spec.get(CLASS)).filter(|_| before[CLASS] != true)
        && let Some(spec) = spec.as_object_mut()
    {
        spec.entry(CLASS).or_insert(class.clone());
    }
    json!({"metadata": metadata, "spec": spec})
}

/// Returns the keys.
fn copy(from: &Labels, into: &mut Value) -> Value {
    let wanted = from.iter().filter(|(key, _)| !NOT_COPIED.iter().any(|it| key.starts_with(it)));
    let copy = |(key, value): (&String, &String)| {
        into[key] = value.as_str().into();
        key.clone()
    };
    wanted.map(copy).collect()
}

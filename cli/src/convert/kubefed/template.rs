//! A Federated resource's template, and the form in which it can be stored and sent.

use std::collections::BTreeSet;

use bothy_interpreter::set_field;
use bothy_policy::{
    prune::{prune, remove},
    select::strings,
};
use serde_json::{Value, json};

use super::{
    input::Resource,
    patch::{self, Edit},
    shape::{self, is_blank},
    types::current_version,
};
use crate::{
    convert::notes::About,
    objects::{Id, text},
    workloads::{files::SERVERS_OWN, kinds::group},
};

/// The object to which KubeFed applies overrides.
pub fn of(resource: &Resource, total: Option<u32>, notes: &mut About) -> Value {
    let Resource { id, target, spec, .. } = resource;
    let mut object = Value::Object(spec.template.clone().unwrap_or_default());
    let namespace = if target.is_namespaced { id.namespace.as_str() } else { "" };
    let version = Some(text(&object["apiVersion"])).filter(|it| !it.is_empty());
    let identity =
        Id::new(version.unwrap_or(&target.api_version), &target.kind, namespace, &id.name).object();
    for pointer in ["/kind", "/metadata/name", "/metadata/namespace"] {
        if object
            .pointer(pointer)
            .is_some_and(|it| !is_blank(it) && Some(it) != identity.pointer(pointer))
        {
            let field = format!("spec.template{}", pointer.replace('/', "."));
            notes.say(field, "KubeFed ignores it, and so it is left out");
        }
    }
    for field in ["annotations", "finalizers"] {
        if !is_blank(&object["metadata"][field]) {
            let field = format!("spec.template.metadata.{field}");
            notes.say(field, "KubeFed discards them, and so they are left out");
        }
    }
    remove(&mut object, "/metadata", &["annotations", "finalizers", "namespace"]);
    if !object["metadata"].is_object() {
        object["metadata"] = json!({});
    }
    object["apiVersion"] = identity["apiVersion"].clone();
    object["kind"] = identity["kind"].clone();
    for (key, value) in strings(&identity["metadata"]) {
        object["metadata"][key] = value.into();
    }
    if let Some(total) = total {
        set_field(&mut object, &["spec", "replicas"], total.into());
    }
    object
}

/// Puts `object` in the form that a server stores. Returns whether paths into it may have changed.
pub fn settle(object: &mut Value, field: &str, notes: &mut About) -> bool {
    let before = object.clone();
    shape::settle_data(object);
    if shape::upgrade_ingress(object) && field == "spec.template" {
        let why = "it is an Ingress of the beta form, which Kubernetes has refused since 1.22. \
                   It is rewritten for networking.k8s.io/v1";
        notes.say("spec.template.spec", why);
    }
    let is_rewritten = *object != before;
    for map in ["labels", "annotations"] {
        let values = object.pointer_mut(&format!("/metadata/{map}")).and_then(Value::as_object_mut);
        let values = values.into_iter().flat_map(|map| map.values_mut());
        values.filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
    remove(object, "/metadata/labels", &["kubefed.io/managed"]);
    shape::drop_nulls(object);
    is_rewritten
}

/// Tells what its kind means for the control plane.
pub fn check_kind(object: &Value, notes: &mut About) {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let acts = ["RoleBinding", "WebhookConfiguration", "ResourceQuota", "LimitRange"];
    if acts.iter().any(|end| kind.ends_with(end)) {
        notes.say("spec.template", "as a plain object it takes effect at the control plane too");
    }
    let is_built_in = !group(version).contains('.') || group(version).ends_with(".k8s.io");
    if !is_built_in {
        let kind = format!("{kind} of {version}");
        let why =
            "the control plane needs its CustomResourceDefinition before it takes these objects";
        notes.other(kind).say("kind", why);
    } else if version.contains("beta")
        && let Some(current) = current_version(kind)
    {
        let why = format!("the control plane may not serve {version}. Today it is {current}");
        notes.say("spec.template.apiVersion", why);
    }
}

/// Removes what never reaches a member, and tells of each field that is not yet in `told`.
pub fn prune_telling(
    object: &mut Value,
    field: &str,
    told: &mut BTreeSet<String>,
    notes: &mut About,
) {
    remove(object, "/metadata", &SERVERS_OWN);
    let (before, mut edits) = (object.clone(), Vec::new());
    prune(object);
    remove(object, "/metadata", &["generateName"]);
    patch::difference(&before, "", &before, object, &mut edits);
    for Edit { path, .. } in edits {
        if before.pointer(&path).is_some_and(|it| !is_blank(it)) && told.insert(path.clone()) {
            notes.say(field, format_args!("{path} is left out: Bothy does not send it to members"));
        }
    }
}

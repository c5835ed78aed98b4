//! What the metadata of a Federated resource asks for.

use bothy_api::names::annotation::{DELETION_GRACE_PERIOD, DELETION_PROPAGATION};
use bothy_interpreter::set_field;
use bothy_policy::select::strings;
use serde_json::{Map, Value, json};

use super::{input::Resource, shape::is_blank, spec::DeleteOptions};
use crate::convert::notes::About;

/// A server puts it on every Namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const ORPHAN: &str = "kubefed.io/orphan";
const THEIR_OPTIONS: &str = "kubefed.io/deleteoption";

/// Whether the members keep the object when it is deleted.
pub fn is_orphaned(resource: &Resource, notes: &mut About) -> bool {
    let (field, value) =
        (format!("metadata.annotations.{ORPHAN}"), &resource.metadata["annotations"][ORPHAN]);
    if value == "true" {
        let why = "preserveResourcesOnDeletion also keeps the object in a cluster that leaves the \
                   placement, where KubeFed deletes it";
        notes.say(field, why);
    } else if !value.is_null() && value != "false" {
        notes.say(field, "left out: KubeFed heeds only \"true\"");
    }
    value == "true"
}

/// Puts the delete options on `template`.
pub fn carry_delete_options(resource: &Resource, template: &mut Value, notes: &mut About) {
    let Some(given) = resource.metadata["annotations"][THEIR_OPTIONS].as_str() else { return };
    let field = format!("metadata.annotations.{THEIR_OPTIONS}");
    let read = serde_json::from_str::<Map<String, Value>>(given)
        .and_then(|all| Ok((json!(serde_json::from_str::<DeleteOptions>(given)?), all)));
    let (options, all) = match read {
        Ok(both) => both,
        Err(error) => return notes.say(field, format_args!("left out: {error}")),
    };
    let is_lost = |(key, value): &(&String, &Value)| {
        options.get(key).is_none() && !is_blank(value) && *key != "kind" && *key != "apiVersion"
    };
    for (key, _) in all.iter().filter(is_lost) {
        notes.say(
            &field,
            format_args!(
                "{key} is left out: only gracePeriodSeconds and propagationPolicy are carried over"
            ),
        );
    }
    if !is_blank(&options) {
        for (name, key) in [
            ("propagationPolicy", DELETION_PROPAGATION),
            ("gracePeriodSeconds", DELETION_GRACE_PERIOD),
        ] {
            if let Some(value) = options.get(name) {
                let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                set_field(template, &["metadata", "annotations", key], text.into());
            }
        }
        let why =
            "they also apply when a cluster leaves the placement, and karmada-agent ignores them";
        notes.say(field, why);
    }
}

/// KubeFed sends none of the labels and annotations that an object has in the host cluster.
pub fn tell_of_the_rest(metadata: &Value, notes: &mut About) {
    for (map, handled) in [("labels", &[NAME_LABEL][..]), ("annotations", &[ORPHAN, THEIR_OPTIONS])]
    {
        let all = strings(&metadata[map]);
        let keys =
            Vec::from_iter(all.keys().map(String::as_str).filter(|key| !handled.contains(key)));
        if !keys.is_empty() {
            let why = format!("left out, as KubeFed does not send them: {}", keys.join(", "));
            notes.say(format_args!("metadata.{map}"), why);
        }
    }
    if !is_blank(&metadata["ownerReferences"]) {
        notes.say("metadata.ownerReferences", "left out: nothing owns the converted objects");
    }
}

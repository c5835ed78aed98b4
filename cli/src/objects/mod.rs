//! The objects that commands put in a cluster: whose they are, and how they come and go.
//!
//! A command labels what it makes, and changes or deletes only what has its label.

mod changes;
mod cleanup;
pub mod flags;
pub mod workload;

use std::fmt;

use anyhow::Result;
pub use bothy_api::names::{
    WORK_FINALIZERS,
    label::{MADE_BY, MEMBER},
};
use bothy_enrol::sha256_hex;
pub use bothy_interpreter::{items, text};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

pub use changes::{Changes, Mode};
pub use cleanup::{await_revocation, edit_finalizers, grounds, release, remove_namespace, settled};

use crate::connect::Api;

/// An annotation. It shows that a release has dropped a field, which the fields alone do not.
const DIGEST: &str = "bothy.dev/digest";
/// An annotation with the object's own namespace and name. It gives away a user's copy, which has
/// the labels too.
const MADE_AS: &str = "bothy.dev/made-as";

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Who made an object.
#[derive(Clone, Copy)]
pub enum Maker {
    Init,
    /// Whoever gave a member its rights on the control plane.
    Rights,
    Register,
    /// bothy-manager, which signs for itself.
    Manager,
}

impl Maker {
    fn name(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::Rights => "member-rights",
            Self::Register => "register",
            Self::Manager => "manager",
        }
    }

    /// `object` with the marks of its maker.
    pub fn sign(self, mut object: Value) -> Value {
        let sum = sha256_hex(object.to_string().as_bytes());
        let place = place(&object);
        let metadata = &mut object["metadata"];
        metadata["annotations"][MADE_AS] = place.into();
        metadata["labels"][MADE_BY] = self.name().into();
        metadata["labels"]["app.kubernetes.io/managed-by"] = "bothy".into();
        metadata["annotations"][DIGEST] = sum[..16].into();
        object
    }

    /// What Helm has taken over since is Helm's, and a copy is its user's.
    pub fn made(self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let is_copy =
            metadata["annotations"][MADE_AS].as_str().is_some_and(|it| it != place(object));
        metadata["labels"][MADE_BY] == self.name() && release_of(object).is_none() && !is_copy
    }

    /// All that it made of these API versions and kinds, in any namespace.
    pub async fn find(self, api: &Api, kinds: &[(&str, &str)]) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        for (api_version, kind) in kinds {
            let selector = format!("{MADE_BY}%3D{}", self.name());
            found.extend(labelled(api, api_version, kind, &selector).await?);
        }
        found.retain(|object| self.made(object));
        Ok(found)
    }
}

fn place(object: &Value) -> String {
    format!("{}/{}", text(&object["metadata"]["namespace"]), name(object))
}

/// The objects of a kind that `selector`, which is escaped, selects in any namespace.
pub async fn labelled(
    api: &Api,
    api_version: &str,
    kind: &str,
    selector: &str,
) -> Result<Vec<Value>> {
    let collection = Id::new(api_version, kind, "", "").collection();
    let mut items = api.list(&format!("{collection}?labelSelector={selector}")).await?;
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.insert("apiVersion".into(), api_version.into());
        item.insert("kind".into(), kind.into());
    }
    Ok(items)
}

/// The Helm release that an object belongs to.
pub fn release_of(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str()
}

/// Whose an object is that the command at hand did not make.
pub fn owner(object: &Value) -> String {
    match release_of(object) {
        Some(name) => format!("the Helm release {name} has it"),
        None if Maker::Manager.made(object) => "the manager keeps it".into(),
        None => "something else made it".into(),
    }
}

pub fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    items(&object["metadata"]["finalizers"]).iter().any(|one| one == finalizer)
}

pub fn is_leaving(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The status of one of an object's conditions, and its message.
pub fn condition<'a>(object: &'a Value, kind: &str) -> (&'a str, &'a str) {
    let found = items(&object["status"]["conditions"]).iter().find(|one| one["type"] == kind);
    found.map_or(("", ""), |one| (text(&one["status"]), text(&one["message"])))
}

/// The first few of many names.
pub fn some<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    bothy_policy::words::listed(names, 3)
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The objects of an embedded file.
pub fn documents(file: &str) -> Result<Vec<Value>> {
    Ok(bothy_interpreter::files::documents(file.as_bytes())?)
}

/// The same, with `name` for `example`. It is put in after parsing, since YAML would take a name
/// such as `123` or `no` for something else.
pub fn documents_for(file: &str, example: &str, name: &str) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&json!(documents(file)?).to_string().replace(example, name))?)
}

/// Whether `live` has all that `wanted` sets. A server adds defaults, and leaves out what is empty.
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), _) => fields.iter().all(|(name, one)| covers(&live[name], one)),
        (Value::Array(wanted), _) => {
            let live = items(live);
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| covers(a, b))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (_, Value::Null) => wanted.is_null() || wanted == "" || wanted == false || wanted == 0,
        _ => wanted == live,
    }
}

/// Which object is meant. The namespace is empty for one that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let [api_version, kind, namespace, name] =
            [api_version, kind, namespace, name].map(String::from);
        Self { api_version, kind, namespace, name }
    }

    pub fn of(object: &Value) -> Self {
        let namespace = text(&object["metadata"]["namespace"]);
        Self::new(text(&object["apiVersion"]), text(&object["kind"]), namespace, name(object))
    }

    /// Whether it is the same object, in whichever version.
    pub fn is(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }

    pub fn collection(&self) -> String {
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk("", "", &self.kind)).plural;
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        match self.namespace.as_str() {
            "" => format!("/{root}/{}/{plural}", self.api_version),
            namespace => format!("/{root}/{}/namespaces/{namespace}/{plural}", self.api_version),
        }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), bothy_daemon::escape(&self.name))
    }

    /// An object with nothing but this identity.
    pub fn object(&self) -> Value {
        let Self { api_version, kind, namespace, name } = self;
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.as_str().into();
        }
        object
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_omissions_are_no_difference_but_edits_are() {
        let wanted = json!({"a": [{"b": 1}], "off": false, "none": [], "group": ""});
        for (live, same) in [
            (json!({"a": [{"b": 1.0, "default": 2}], "status": {}}), true),
            (json!({"a": [{"b": 2}]}), false),
            (json!({"a": [{"b": 1}, {"b": 1}]}), false),
            (json!({"a": [{"b": 1}], "off": true}), false),
            (json!({"a": [{"b": 1}], "none": [1]}), false),
            (json!({}), false),
        ] {
            assert_eq!(covers(&live, &wanted), same, "{live}");
        }
    }

    #[test]
    fn a_dropped_field_is_a_difference() {
        let [old, new] = [json!({"a": 1, "b": 2}), json!({"a": 1})].map(|o| Maker::Init.sign(o));
        assert!(Maker::Init.made(&old) && !Maker::Register.made(&old) && !covers(&old, &new));
    }
}

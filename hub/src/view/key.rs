//! What tells one view from another.

use serde::{Deserialize, Serialize};

use crate::request::{Call, Representation, Resource, escape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ViewKey {
    pub identity: String,
    pub collection: Resource,
    pub labels: String,
    pub fields: String,
    pub representation: Representation,
}

impl ViewKey {
    /// The view that holds what a list or watch asks for, in the given form.
    pub fn of(call: &Call, representation: Representation) -> Option<Self> {
        call.query.others.is_empty().then_some(Self {
            identity: call.caller.identity()?.into(),
            collection: call.resource()?.clone(),
            labels: call.query.labels.clone(),
            fields: call.query.fields.clone(),
            representation,
        })
    }

    /// All of a collection, in JSON.
    pub fn all(identity: &str, collection: Resource) -> Self {
        let (labels, fields) = Default::default();
        Self {
            identity: identity.into(),
            collection,
            labels,
            fields,
            representation: Representation::JSON,
        }
    }

    /// The pods of a node, as kubelet asks for them, but in JSON.
    pub fn node_pods(identity: &str, node: &str) -> Self {
        let all = Self::all(identity, Resource::core("pods", "", ""));
        Self { fields: field_term("spec.nodeName", node), ..all }
    }

    /// How the names of a caller's views of one resource begin.
    pub fn family(identity: &str, resource: &Resource) -> String {
        format!("view {identity} {} ", resource.object("", "").path())
    }

    /// How the names of this query's views begin, in whichever representation.
    pub fn query_name(&self) -> String {
        let (labels, fields) = (escape(&self.labels), escape(&self.fields));
        let family = Self::family(&self.identity, &self.collection);
        format!("{family}{} {labels} {fields} ", escape(&self.collection.namespace))
    }

    /// The name of the view in the store.
    pub fn name(&self) -> String {
        self.query_name() + self.representation.word()
    }

    /// The path and query that select the view's objects upstream, followed by `options`.
    pub fn uri(&self, options: &str) -> String {
        let selectors = [("labelSelector", &self.labels), ("fieldSelector", &self.fields)];
        let selectors = selectors.into_iter().filter(|(_, value)| !value.is_empty());
        let query: String = selectors.map(|(name, v)| format!("{name}={}&", escape(v))).collect();
        format!("{}?{query}{options}", self.collection.path())
    }

    /// The same query, narrowed to one object.
    pub fn narrowed(&self, namespace: &str, name: &str) -> Self {
        let separator = if self.fields.is_empty() { "" } else { "," };
        let fields = format!("{}{separator}{}", self.fields, field_term("metadata.name", name));
        Self { collection: self.collection.object(namespace, ""), fields, ..self.clone() }
    }

    /// Whether an object of the view's resource could be in the view.
    pub fn may_hold(&self, object: &Resource) -> bool {
        let scope = &self.collection.namespace;
        let by_name = self.fields.starts_with("metadata.name=") && !self.fields.contains(',');
        (scope.is_empty() || *scope == object.namespace) && (!by_name || self.names(object))
    }

    /// Whether an object that [could be in the view](Self::may_hold) is in it if it exists.
    pub fn would_hold(&self, object: &Resource) -> bool {
        self.labels.is_empty() && (self.fields.is_empty() || self.names(object))
    }

    fn names(&self, object: &Resource) -> bool {
        self.fields.replacen("==", "=", 1) == field_term("metadata.name", &object.name)
    }
}

fn field_term(field: &str, value: &str) -> String {
    format!("{field}={}", value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str, labels: &str, fields: &str) -> ViewKey {
        let (labels, fields) = (labels.into(), fields.into());
        let collection = Resource::core("pods", namespace, "");
        ViewKey { collection, labels, fields, ..ViewKey::node_pods("me", "edge") }
    }

    #[test]
    fn only_a_view_that_would_select_an_object_proves_its_absence() {
        let object = Resource::core("pods", "a", "web");
        for (view, may, proves) in [
            (key("", "", ""), true, true),
            (key("a", "", "metadata.name=web"), true, true),
            (key("a", "", "metadata.name==web"), true, true),
            (key("a", "", "metadata.name=db"), false, false),
            (key("b", "", ""), false, false),
            (key("a", "app=web", ""), true, false),
            (key("", "", "spec.nodeName=edge"), true, false),
            (key("a", "", "metadata.name=web,spec.nodeName=edge"), true, false),
        ] {
            assert_eq!(view.may_hold(&object), may, "{view:?}");
            assert_eq!(may && view.would_hold(&object), proves, "{view:?}");
        }
    }

    #[test]
    fn names_and_selectors_stay_text() {
        assert_ne!(key("", "a b", "").name(), key("", "a", "b ").name());
        assert_eq!(
            key("", "", "x=y").narrowed("n", "a,b=c&d").uri("limit=1"),
            "/api/v1/namespaces/n/pods?fieldSelector=x%3Dy%2Cmetadata.name%3Da%5C%2Cb%5C%3Dc%26d&limit=1"
        );
    }
}

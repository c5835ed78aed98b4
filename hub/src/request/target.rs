//! What a path names.

pub(crate) use bothy_daemon::escape;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Resource(Resource),
    /// `/version`, or a list of groups, versions or resources, by its canonical path.
    Discovery(String),
    Other,
}

/// A collection, an object or a subresource. What does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resource {
    /// The path of the group and version, such as `/api/v1`.
    pub api: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
    pub subresource: String,
}

impl Target {
    pub fn of(path: &str) -> Self {
        // Split after decoding, as the API server does.
        let Ok(path) = percent_decode_str(path).decode_utf8() else { return Self::Other };
        let Some(path) = path.strip_prefix('/') else { return Self::Other };
        let segments: Vec<&str> = path.strip_suffix('/').unwrap_or(path).split('/').collect();
        if segments.iter().any(|segment| ["", ".", ".."].contains(segment)) {
            return Self::Other;
        }
        let join = |segments: &[&str]| segments.iter().map(|s| format!("/{}", escape(s))).collect();
        let (api, rest) = match segments[..] {
            ["version"] | ["api" | "apis"] | ["api" | "apis", _] | ["apis", _, _] => {
                return Self::Discovery(join(&segments));
            }
            ["api", ..] => segments.split_at(2),
            ["apis", ..] => segments.split_at(3),
            _ => return Self::Other,
        };
        let (namespace, rest) = match rest {
            ["watch" | "proxy", ..] => return Self::Other,
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, _, ..] => (*namespace, &rest[2..]),
            _ => ("", rest),
        };
        let part = |at| rest.get(at).copied().map(String::from).unwrap_or_default();
        match rest.len() {
            4.. if rest[2] != "proxy" => Self::Other,
            _ => Self::Resource(Resource {
                api: join(api),
                plural: part(0),
                namespace: namespace.into(),
                name: part(1),
                subresource: part(2),
            }),
        }
    }
}

impl Resource {
    /// A collection or an object of the core group.
    pub fn core(plural: &str, namespace: &str, name: &str) -> Self {
        let collection = Self { api: "/api/v1".into(), plural: plural.into(), ..Self::default() };
        collection.object(namespace, name)
    }

    /// Another object of the same kind.
    pub fn object(&self, namespace: &str, name: &str) -> Self {
        let (api, plural) = (self.api.clone(), self.plural.clone());
        let (namespace, name) = (namespace.into(), name.into());
        Self { api, plural, namespace, name, subresource: String::new() }
    }

    /// The path of the collection or object, without any subresource.
    pub fn path(&self) -> String {
        let scope = if self.namespace.is_empty() { "" } else { "namespaces" };
        let segments = [scope, &self.namespace, &self.plural, &self.name];
        let segments = segments.into_iter().filter(|segment| !segment.is_empty());
        segments.fold(self.api.clone(), |path, segment| format!("{path}/{}", escape(segment)))
    }

    pub fn is_event(&self) -> bool {
        self.plural == "events" && (self.api == "/api/v1" || self.api == "/apis/events.k8s.io/v1")
    }

    pub fn is_token(&self) -> bool {
        self.api == "/api/v1" && self.plural == "serviceaccounts" && self.subresource == "token"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_the_api_server_reads_them() {
        for (path, parts) in [
            ("/api/v1/pods", ["pods", "", "", ""]),
            ("/api/v1/namespaces/", ["namespaces", "", "", ""]),
            ("/api/v1/namespaces/a", ["namespaces", "", "a", ""]),
            ("/api/v1/namespaces/a/finalize", ["namespaces", "", "a", "finalize"]),
            ("/api/v1/namespaces/a/pods", ["pods", "a", "", ""]),
            ("/api/v1/namespaces/a/pods/b/proxy/c/d", ["pods", "a", "b", "proxy"]),
            ("/apis/g/v1/roles/system%3Aa%20b", ["roles", "", "system:a b", ""]),
            ("/apis/g/v1/things/a%2Fstatus", ["things", "", "a", "status"]),
        ] {
            let Target::Resource(r) = Target::of(path) else { panic!("{path}") };
            assert_eq!([&r.plural, &r.namespace, &r.name, &r.subresource], parts);
            assert_eq!(Target::of(&r.path()), Target::Resource(r.object(&r.namespace, &r.name)));
        }
        assert_eq!(Target::of("/apis/apps/v1/"), Target::Discovery("/apis/apps/v1".into()));
        for path in ["*", "/", "/api//pods", "/api/v1/pods/../x", "/api/v1/%ff", "/api/v1/a/b/c/d"]
        {
            assert_eq!(Target::of(path), Target::Other, "{path}");
        }
    }
}

//! The names of bindings and Works, which are Karmada's, and the keys that tie them together.

use bothy_daemon::escape;
use ring::digest::{SHA256, digest};

/// The most that Kubernetes takes for a name.
const LONGEST: usize = 253;

/// The keys that one sort of policy or binding leaves on other objects.
#[derive(Clone, Copy)]
pub struct Marks {
    /// The label for its permanent ID.
    pub id: &'static str,
    /// The annotation for its name.
    pub name: &'static str,
    /// The annotation for its namespace, if it has one.
    pub namespace: Option<&'static str>,
}

/// Those of a namespaced policy, and of a cluster-wide one.
pub const POLICY_MARKS: [Marks; 2] = [
    Marks {
        id: "propagationpolicy.karmada.io/permanent-id",
        name: "propagationpolicy.karmada.io/name",
        namespace: Some("propagationpolicy.karmada.io/namespace"),
    },
    Marks {
        id: "clusterpropagationpolicy.karmada.io/permanent-id",
        name: "clusterpropagationpolicy.karmada.io/name",
        namespace: None,
    },
];

/// Those of a namespaced binding, and of a cluster-wide one.
pub const BINDING_MARKS: [Marks; 2] = [
    Marks {
        id: "resourcebinding.karmada.io/permanent-id",
        name: "resourcebinding.karmada.io/name",
        namespace: Some("resourcebinding.karmada.io/namespace"),
    },
    Marks {
        id: "clusterresourcebinding.karmada.io/permanent-id",
        name: "clusterresourcebinding.karmada.io/name",
        namespace: None,
    },
];

/// What keeps a namespaced binding, and a cluster-wide one, until its Works are deleted.
pub const BINDING_FINALIZERS: [&str; 2] =
    ["karmada.io/binding-controller", "karmada.io/cluster-resource-binding-controller"];

/// The label for a Work's permanent ID.
pub const WORK_ID: &str = "work.karmada.io/permanent-id";
/// On a binding: the placement by which its members were chosen.
pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
/// On a binding: the [`REPLICA_LIMITS`] by which they were.
pub const APPLIED_LIMITS: &str = "bothy.dev/applied-replica-limits";
/// On a binding: what its template needs.
pub const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";
/// On a template that a Lazy policy has claimed: the digest that it must depart from to be sent.
pub const DEFERRED: &str = "bothy.dev/deferred-at";
/// On a policy, and from there on its bindings: the least and the most replicas for each member.
pub const REPLICA_LIMITS: &str = "bothy.dev/replica-limits";
/// On a policy, and from there on its bindings: the waves in which a change reaches the members.
pub const ROLLOUT: &str = "bothy.dev/rollout";
/// Begins the labels by which a binding names those that need it.
pub const DEPENDED_BY: &str = "resourcebinding.karmada.io/depended-by-";
/// `true` keeps a Namespace from going to every member.
pub const SKIP_AUTO_PROPAGATION: &str = "namespace.karmada.io/skip-auto-propagation";

/// Of a pair for a namespaced object and a cluster-wide one, that for an object in `namespace`.
pub fn scoped<T: Copy>(pair: [T; 2], namespace: &str) -> T {
    pair[usize::from(namespace.is_empty())]
}

/// A policy or a binding, as its [`Marks`] name it.
#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Named {
    /// Empty if it is cluster-wide.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Named {
    /// The one that an object's annotations name.
    pub fn by<'a>(marks: [Marks; 2], annotation: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        marks.into_iter().find_map(|marks| {
            let namespace = marks.namespace.map_or(Some(""), &annotation)?;
            Some(Self { namespace: namespace.into(), name: annotation(marks.name)?.into() })
        })
    }

    /// `NAME`, or `NAMESPACE/NAME`.
    pub fn key(&self) -> String {
        key(&self.namespace, &self.name)
    }
}

/// `NAME`, or `NAMESPACE/NAME`.
pub fn key(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") }
}

/// The name of a template's binding, which is in the template's namespace.
pub fn binding(kind: &str, name: &str) -> String {
    fit(name, &kind.to_lowercase())
}

/// The name of a template's Works.
pub fn work(kind: &str, namespace: &str, name: &str) -> String {
    let mut whole = format!("{}-{}", plain(name), kind.to_lowercase());
    if !namespace.is_empty() {
        whole = format!("{namespace}-{whole}");
    }
    fit(name, &tag(&whole))
}

/// The name of the policy that `bothy apply` makes for one object, as karmadactl does.
pub fn policy(api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
    let slash = if api_version.contains('/') { "" } else { "/" };
    fit(name, &tag(&format!("{namespace}{slash}{api_version}, Kind={kind}")))
}

/// The key of the label by which a dependency's binding names this one.
pub fn depended_by(binding: &Named) -> String {
    format!("{DEPENDED_BY}{}", tag(&binding.key()))
}

/// A UUID that follows from `parts`, so that every replica of the manager makes the same.
pub fn permanent_id(parts: &[&str]) -> String {
    let sum = digest(&SHA256, parts.join("\n").as_bytes());
    let mut id = String::new();
    for (index, byte) in sum.as_ref().iter().take(16).enumerate() {
        let dash = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
        // The version and the variant of a UUID that its maker defines.
        let byte = match index {
            6 => byte & 0x0f | 0x80,
            8 => byte & 0x3f | 0x80,
            _ => *byte,
        };
        id += &format!("{dash}{byte:02x}");
    }
    id
}

/// The member whose Works lie in this namespace, if any.
pub fn member_of(namespace: &str) -> Option<&str> {
    namespace.strip_prefix("karmada-es-")
}

/// The path under which the kinds of an `apiVersion` are served.
pub fn api_root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// FNV-1a, of 32 bits.
pub fn fnv(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |sum, byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn tag(text: &str) -> String {
    let digits = fnv(text).to_string();
    digits.bytes().map(|digit| char::from(b"456789bcdf"[usize::from(digit - b'0')])).collect()
}

fn plain(name: &str) -> String {
    name.replace(':', ".").to_lowercase()
}

/// `NAME-SUFFIX`. Where that is no valid name, and Karmada fails, a digest stands in for what is cut.
fn fit(name: &str, suffix: &str) -> String {
    let whole = format!("{}-{suffix}", plain(name));
    let is_part = |part: &str| {
        let letters =
            part.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-');
        letters && !part.is_empty() && part.trim_matches('-') == part
    };
    if whole.len() <= LONGEST && whole.split('.').all(is_part) {
        return whole;
    }
    let kept = plain(name).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let kept = &kept[..kept.len().min(160)];
    format!("{kept}-{}-{suffix}", tag(name)).trim_start_matches('-').into()
}

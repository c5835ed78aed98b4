//! What the agent's admin port says of upgrades, and where. `docs/ota.md` is the manual.

use serde::{Deserialize, Serialize};

/// YurtHub's routes for a pod are below this.
pub const YURTHUB_ROUTES: &str = "/openyurt.io/v1/";
/// Ours are below this.
pub const OWN_ROUTES: &str = "/bothy.dev/v1/";
/// Answers with a list of [`Upgrade`]s.
pub const UPGRADES: &str = "/bothy.dev/v1/upgrades";
/// Its parameter, which names the one namespace to be shown, as upstream has it now.
pub const LATEST: &str = "latest=";

/// What a node's owner can ask for one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Fetch the pending release's images.
    Pull,
    /// Move to the pending release.
    Upgrade,
    /// The same, though it has failed before.
    Retry,
    /// Return to the release before.
    Rollback,
}

impl Action {
    /// The path to which it is posted.
    pub fn path(self, namespace: &str, pod: &str) -> String {
        let (routes, word) = match self {
            Self::Pull => (YURTHUB_ROUTES, "imagepull"),
            Self::Upgrade => (YURTHUB_ROUTES, "upgrade"),
            Self::Retry => (OWN_ROUTES, "retry"),
            Self::Rollback => (OWN_ROUTES, "rollback"),
        };
        format!("{routes}namespaces/{namespace}/pods/{pod}/{word}")
    }

    /// The action, the namespace and the pod of a path. Both names are safe to put in another.
    pub fn of(path: &str) -> Option<(Self, &str, &str)> {
        let mut parts = path.split('/');
        let (namespace, pod) = (parts.nth(4)?, parts.nth(1)?);
        let all = [Self::Pull, Self::Upgrade, Self::Retry, Self::Rollback];
        let action = all.into_iter().find(|action| action.path(namespace, pod) == path)?;
        (is_name(namespace) && is_name(pod)).then_some((action, namespace, pod))
    }
}

/// Whether an object could have this name.
pub fn is_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(bothy_flags::values::is_label)
}

/// The `kind` of a static pod's entry.
pub const STATIC_SET: &str = "YurtStaticSet";
/// That of a DaemonSet's.
pub const DAEMON_SET: &str = "DaemonSet";

/// Where one static pod or DaemonSet stands on the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upgrade {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name, which a DaemonSet's upgrade changes.
    pub pod: String,
    /// `YurtStaticSet` or `DaemonSet`.
    pub kind: String,
    /// The name of that object.
    pub name: String,
    /// The hash of the release in place. Empty for a manifest that has none.
    pub current: String,
    /// The hash of the release on offer, if there is one.
    pub pending: String,
    /// What is happening.
    pub state: State,
    /// The progress, or the reason for a failure.
    pub detail: String,
}

/// What is happening to a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// Nothing is on offer.
    #[default]
    Current,
    /// A release waits to be confirmed.
    Pending,
    /// Its images are being fetched.
    Pulling,
    /// Its images are on the node.
    Pulled,
    /// They could not be fetched.
    PullFailed,
    /// It has been confirmed, and has not proved itself yet.
    Upgrading,
    /// The release before is being put back.
    RollingBack,
    /// That was asked for, and is done.
    RolledBack,
    /// The release failed.
    Failed,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_four_routes_with_sound_names_are_actions() {
        for action in [Action::Pull, Action::Upgrade, Action::Retry, Action::Rollback] {
            assert_eq!(Action::of(&action.path("ns", "web-a.b")), Some((action, "ns", "web-a.b")));
            for name in ["", "..", "a/b", "a%2Fb", "a?b", "Web"] {
                assert_eq!(Action::of(&action.path("ns", name)), None, "{name}");
                assert_eq!(Action::of(&action.path(name, "web")), None, "{name}");
            }
        }
        for path in [
            UPGRADES,
            "/openyurt.io/v1/namespaces/ns/pods/web",
            "/openyurt.io/v1/namespaces/ns/pods/web/rollback",
            "/openyurt.io/v1/namespaces/ns/pods/web/upgrade/",
            "/openyurt.io/v1/namespaces/ns/nodes/web/upgrade",
        ] {
            assert_eq!(Action::of(path), None, "{path}");
        }
    }
}

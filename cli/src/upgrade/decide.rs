//! Which pod a name means, and when what was asked for is over.

use bothy_api::ota::{Action, State, Upgrade};

/// The one entry that `[NAMESPACE/]NAME` means. A pod's name counts before its owner's.
pub fn find<'a>(all: &'a [Upgrade], target: &str) -> Result<&'a Upgrade, String> {
    let (namespace, name) = target.split_once('/').unwrap_or(("", target));
    let near = || all.iter().filter(|it| namespace.is_empty() || it.namespace == namespace);
    let mut found: Vec<_> = near().filter(|it| it.pod == name).collect();
    if found.is_empty() {
        found.extend(near().filter(|it| it.name == name));
    }
    match found[..] {
        [one] if one.pod.is_empty() => Err(format!("{target} has no pod on this node at present")),
        [one] => Ok(one),
        [] => Err(format!("this node has no upgradable pod {target}; see `bothy upgrade list`")),
        _ => {
            let pods: Vec<_> =
                found.iter().map(|it| format!("{}/{}", it.namespace, it.pod)).collect();
            Err(format!("{target} is ambiguous; name one of {}", pods.join(", ")))
        }
    }
}

pub fn is_same(one: &Upgrade, other: &Upgrade) -> bool {
    (&one.namespace, &one.kind, &one.name) == (&other.namespace, &other.kind, &other.name)
}

/// How `action`, which was asked for at `before`, has ended. `None` while it is under way.
pub fn outcome(action: Action, before: &Upgrade, now: &Upgrade) -> Option<Result<String, String>> {
    let Upgrade { namespace, pod, current, pending, detail, .. } = now;
    let release = if current.is_empty() { "its first release" } else { current };
    let runs = format!("{namespace}/{pod} runs {release}");
    let moved = *current != before.current;
    Some(match (action, now.state) {
        (_, State::Pulling | State::Upgrading | State::RollingBack) => return None,
        (Action::Pull, State::Pulled) => {
            Ok(format!("{namespace}/{pod} has the images of {pending}"))
        }
        (_, State::PullFailed) if !moved => Err(format!("the pull failed: {detail}")),
        (Action::Pull, State::Failed) => Err(format!("the pull failed: {detail}")),
        (Action::Pull, _) => Err(format!("the pull was overtaken: {runs}")),
        (Action::Rollback, State::Failed)
        | (Action::Upgrade | Action::Retry, State::Failed | State::RolledBack) => {
            Err(format!("{detail}; {runs}"))
        }
        (Action::Rollback, State::RolledBack) => Ok(runs),
        _ if moved => Ok(runs),
        _ if !detail.is_empty() => Err(format!("it was called off: {detail}; {runs}")),
        _ => Err(format!("it was called off: {runs}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(namespace: &str, name: &str, pod: &str) -> Upgrade {
        let (namespace, name, pod) = (namespace.into(), name.into(), pod.into());
        Upgrade { namespace, name, pod, current: "v1".into(), ..Upgrade::default() }
    }

    #[test]
    fn a_target_is_a_pod_or_its_owner_and_never_a_guess() {
        let all =
            [entry("a", "web", "web-n"), entry("b", "web", "web-x"), entry("b", "web-x", "w")];
        for (target, found) in [("web-n", 0), ("a/web", 0), ("b/web", 1), ("web-x", 1), ("w", 2)] {
            assert_eq!(find(&all, target), Ok(&all[found]), "{target}");
        }
        assert!(find(&all, "web").unwrap_err().ends_with("a/web-n, b/web-x"));
        assert!(find(&[entry("a", "web", "")], "web").unwrap_err().contains("no pod on this node"));
        for target in ["", "b/web-n", "a/", "db"] {
            assert!(find(&all, target).unwrap_err().contains("no upgradable pod"), "{target}");
        }
    }

    #[test]
    fn success_takes_the_very_thing_that_was_asked_for() {
        use {Action::*, State::*};
        for (action, state, current, passed) in [
            (Pull, Pulling, "v1", None),
            (Pull, Pulled, "v1", Some(true)),
            (Pull, PullFailed, "v1", Some(false)),
            (Pull, Pending, "v1", Some(false)),
            (Upgrade, Pulling, "v1", None),
            (Upgrade, Upgrading, "v2", None),
            (Upgrade, RollingBack, "v1", None),
            (Upgrade, Current, "v2", Some(true)),
            (Upgrade, Pending, "v2", Some(true)),
            (Upgrade, Pending, "v1", Some(false)),
            (Upgrade, Failed, "v1", Some(false)),
            (Retry, Failed, "v2", Some(false)),
            (Rollback, RollingBack, "v0", None),
            (Rollback, RolledBack, "v0", Some(true)),
            (Rollback, RolledBack, "v1", Some(true)),
            (Rollback, Failed, "v0", Some(false)),
            (Rollback, Current, "v1", Some(false)),
        ] {
            let before = entry("a", "web", "web-n");
            let mut now = before.clone();
            (now.state, now.current) = (state, current.into());
            let found = outcome(action, &before, &now).map(|outcome| outcome.is_ok());
            assert_eq!(found, passed, "{action:?} {state:?} {current}");
        }
    }
}

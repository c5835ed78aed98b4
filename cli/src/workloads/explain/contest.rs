//! Why one policy wins, and the others do not. `bothy_policy::matching` has decided.

use bothy_api::policy::{Preemption, ResourceSelector};
use bothy_policy::{
    matching::{Contender, Policy, Title},
    names::Named,
    select::{Closeness, Subject, closeness},
};

use super::answer::Candidate;

/// Of the policies that name an object's kind and do not select it.
const MOST_MISSES: usize = 10;

fn by(closeness: Closeness) -> &'static str {
    match closeness {
        Closeness::Kind => "kind",
        Closeness::Labels => "labels",
        Closeness::Name => "name",
    }
}

fn candidate(policy: &Policy, closeness: Option<Closeness>, wins: bool, why: String) -> Candidate {
    let (Named { namespace, name }, selects_by) = (policy.named.clone(), closeness.map(by));
    Candidate {
        kind: policy.kind(),
        namespace,
        name,
        priority: policy.priority(),
        selects_by,
        wins,
        why,
    }
}

/// `contenders` are in their order, best first.
pub fn account(
    contenders: &[Contender],
    winner: Contender,
    title: Title,
    claim: Option<&Named>,
) -> Vec<Candidate> {
    let won = match (title, claim) {
        (Title::Holder, _) => "it has claimed the object, and a claim sticks".into(),
        (Title::Preemptor, Some(old)) => format!("it preempts {}", old.key()),
        (_, Some(old)) => {
            format!("{} had the claim, but is gone or no longer selects it", old.key())
        }
        (_, None) if contenders.len() == 1 => "no other policy selects the object".into(),
        (_, None) => "it ranks first".into(),
    };
    let mut all = vec![candidate(winner.policy, Some(winner.closeness), true, won)];
    let mut ranks_higher = true;
    for other in contenders {
        let why = match Some(&other.policy.named) {
            named if named == Some(&winner.policy.named) => {
                ranks_higher = false;
                continue;
            }
            named if named == claim => "it had the claim, and is preempted".into(),
            _ if ranks_higher => format!("it ranks higher, but {}", no_preemption(other, &winner)),
            _ => lower(other, &winner),
        };
        all.push(candidate(other.policy, Some(other.closeness), false, why));
    }
    all
}

fn is_wide(contender: &Contender) -> bool {
    contender.policy.named.namespace.is_empty()
}

fn no_preemption(loser: &Contender, winner: &Contender) -> &'static str {
    if loser.policy.spec.preemption != Some(Preemption::Always) {
        "it takes no claim without preemption: Always"
    } else if loser.closeness != Closeness::Name {
        "only a selector with a name preempts"
    } else if is_wide(loser) == is_wide(winner)
        && loser.policy.priority() <= winner.policy.priority()
    {
        "only a higher priority preempts"
    } else {
        "the manager has preemption off"
    }
}

fn lower(loser: &Contender, winner: &Contender) -> String {
    let (own, best) = (loser.policy.priority(), winner.policy.priority());
    if is_wide(loser) != is_wide(winner) {
        "a PropagationPolicy beats every ClusterPropagationPolicy".into()
    } else if own != best {
        format!("its priority {own} is below {best}")
    } else if loser.closeness != winner.closeness {
        format!("it selects by {}, and the winner by {}", by(loser.closeness), by(winner.closeness))
    } else {
        "all else is equal, and its name sorts later".into()
    }
}

/// For an object that no policy takes: those that look as if they were meant to.
pub fn misses(policies: &[Policy], subject: &Subject) -> Vec<Candidate> {
    let miss = |policy: &Policy| {
        let (home, selectors) = (&policy.named.namespace, &policy.spec.resource_selectors);
        let why = match closeness(selectors, home, subject) {
            Some(_) => {
                "Kubernetes made the object, so only a selector with its name takes it".into()
            }
            None => selectors.iter().find_map(|it| difference(it, home, subject))?,
        };
        Some(candidate(policy, None, false, why))
    };
    policies.iter().filter_map(miss).take(MOST_MISSES).collect()
}

fn difference(selector: &ResourceSelector, home: &str, subject: &Subject) -> Option<String> {
    let ResourceSelector { api_version, kind, namespace, name, .. } = selector;
    if !kind.eq_ignore_ascii_case(&subject.kind) || !["", &subject.name].contains(&name.as_str()) {
        return None;
    }
    let elsewhere = [home, namespace].into_iter().find(|it| !["", &subject.namespace].contains(it));
    Some(match elsewhere {
        Some(namespace) => format!("it selects only in the namespace {namespace}"),
        None if (api_version, kind) != (&subject.api_version, &subject.kind) => {
            format!("it selects {api_version} {kind}")
        }
        None => "its labelSelector does not match".into(),
    })
}

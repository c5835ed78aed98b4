//! From an order and a set's status: the next step, the report, and what is on offer.

use bothy_api::{
    daemon_set::{PULL_FAILED, PULLED, PULLING, message},
    static_set::{self, Action, Order, Report},
};
use bothy_static_pods::{Failure, Phase, Reason, Status};

use super::{pod::Condition, upstream::Trouble};

/// All of a Node's annotations share 256 KiB.
const MAX_REASON: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Manage,
    Withdraw,
    NoteRetry,
    Fetch,
    Pull,
    Claim,
    Wait,
}

pub fn next(order: &Order, status: Option<&Status>) -> Step {
    let Some(status) = status else { return Step::Manage };
    if is_committed(status) {
        return Step::Wait;
    }
    if status.manifest != order.manifest || !status.guarded {
        return Step::Manage;
    }
    // A later failure or rollback is filed under the engine's retry. An old one would excuse it.
    let is_behind = !order.retry.is_empty() && order.retry != status.retry;
    let Some(hash) = wanted(order, status).filter(|_| failure(order, status).is_none()) else {
        return match status.target {
            Some(_) => Step::Withdraw,
            None if is_behind && !status.hash.is_empty() => Step::NoteRetry,
            None => Step::Wait,
        };
    };
    match (order.action, status.phase) {
        _ if is_behind || status.target.as_deref() != Some(hash) => Step::Fetch,
        (Action::Apply, Phase::Offered) => Step::Pull,
        (Action::Apply, Phase::Staged) => Step::Claim,
        _ => Step::Wait,
    }
}

fn may_be_down(status: &Status) -> bool {
    matches!(status.phase, Phase::Verifying | Phase::RollingBack)
}

/// Whether what is under way goes on whatever a manager says.
pub fn is_committed(status: &Status) -> bool {
    may_be_down(status) || status.taking_back
}

fn wanted<'a>(order: &'a Order, status: &Status) -> Option<&'a str> {
    (order.action != Action::Keep && order.hash != status.hash).then_some(&order.hash)
}

/// The failure that stands against the order's release.
fn failure<'a>(order: &Order, status: &'a Status) -> Option<&'a Failure> {
    let failure = status.failure(wanted(order, status)?)?;
    (order.retry.is_empty() || order.retry == failure.retry).then_some(failure)
}

/// The release on offer, which may have failed. `offered` is what a stock manager was found to offer.
pub fn pending<'a>(
    order: Option<&'a Order>,
    offered: Option<&'a str>,
    status: &'a Status,
) -> Option<&'a str> {
    match order {
        Some(order) => wanted(order, status),
        None => {
            let target = status.target.as_deref().filter(|_| !status.taking_back);
            let failed = status.failures.last().map(|failure| &*failure.hash);
            offered.or(target).or(failed).filter(|hash| *hash != status.hash)
        }
    }
}

/// `before` is the report that the Node has.
pub fn report(
    order: &Order,
    status: Option<&Status>,
    trouble: Option<&Trouble>,
    before: &Report,
) -> Report {
    use static_set::Phase::{Failed, Idle, Pulling, Refused, Staged, Upgrading};
    let trouble = trouble.map(Trouble::to_string).unwrap_or_default();
    let say = |phase, attempted: &str, retry: &str, reason: &str| Report {
        phase,
        hash: status.map(|status| status.hash.clone()).unwrap_or_default(),
        attempted: attempted.into(),
        retry: retry.into(),
        reason: shortened(reason).into(),
    };
    let Some(status) = status.filter(|_| next(order, status) != Step::Manage) else {
        return say(Refused, "", "", &trouble);
    };
    let target = status.target.as_deref().unwrap_or_default();
    // A halted rollout's orders name no release, and this report is what keeps it halted.
    let past = status.failure(&before.attempted).or(status.failures.last());
    let past = past.filter(|past| order.action == Action::Keep && past.hash != status.hash);
    match (failure(order, status).or(past), wanted(order, status)) {
        _ if may_be_down(status) => say(Upgrading, target, &status.retry, ""),
        (Some(Failure { hash, reason, message, retry }), _) => {
            say(Failed, hash, retry, &format!("{reason:?}: {message}"))
        }
        (None, None) => say(Idle, "", "", ""),
        (None, Some(hash)) => {
            let pulls = order.action == Action::Apply || status.phase == Phase::Pulling;
            let phase = if hash == target { Staged } else { Idle };
            say(if pulls { Pulling } else { phase }, hash, &order.retry, &trouble)
        }
    }
}

/// What a mirror pod's `PodImageReady` should say of the release `hash`.
pub fn images(hash: &str, status: &Status) -> Option<Condition> {
    let say = |holds, reason: &str, message| Condition { holds, reason: reason.into(), message };
    match (status.phase, status.failure(hash)) {
        (_, Some(failure)) if failure.reason == Reason::ImagePullFailed => {
            let words = format!("{}: {}", message(hash), shortened(&failure.message));
            Some(say(false, PULL_FAILED, words))
        }
        _ if status.target.as_deref() != Some(hash) => None,
        (Phase::Pulling, _) => Some(say(false, PULLING, message(hash))),
        (Phase::Staged | Phase::Verifying, _) => Some(say(true, PULLED, message(hash))),
        _ => None,
    }
}

pub fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_REASON)]
}

//! What a set says of itself: its counts, its conditions and its Events.

use bothy_api::static_set::{LEAVE, Phase, RETRY, YurtStaticSetStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{
    member::{Member, Standing, Worker},
    objects::{Set, Strategy},
    plan::{Goal, Step},
};

/// yurt-manager's reason for the Event.
const UPGRADE_FAILED: &str = "YurtStaticSet Upgrade Failed";
/// With these, a message stays within a condition's 32 KiB. An Event tells of every failure.
const MAX_NAMES: usize = 30;
const MAX_REASON: usize = 600;

pub struct Account<'a> {
    pub goal: &'a Goal,
    pub members: &'a [Member],
    pub steps: &'a [Step],
}

/// A condition's type, status, reason and message.
type Verdict = (&'static str, bool, &'static str, String);

impl Account<'_> {
    /// `is_ours` is whether the CRD is: OpenYurt's has no room for conditions or the hash.
    pub fn status(&self, set: &Set, is_ours: bool, now: &Time) -> YurtStaticSetStatus {
        let count = |members: Vec<&Member>| members.len().try_into().unwrap_or(i32::MAX);
        let is_ready = |member: &Member, _| member.pod.as_ref().is_some_and(|pod| pod.is_ready);
        let mut status = YurtStaticSetStatus {
            total_number: count(self.those(|_, _| true)),
            ready_number: count(self.those(is_ready)),
            upgraded_number: count(self.those(|member, at| self.is_upgraded(member, at))),
            observed_generation: set.metadata.generation,
            ..set.status.clone()
        };
        if !is_ours {
            return status;
        }
        status.hash = self.goal.order.hash.clone();
        for (kind, holds, reason, message) in self.verdicts() {
            let holds = if holds { "True" } else { "False" };
            let old = status.conditions.iter_mut().find(|one| one.type_ == kind);
            let since = old.as_ref().filter(|old| old.status == holds);
            let new = Condition {
                type_: kind.into(),
                status: holds.into(),
                reason: reason.into(),
                message,
                observed_generation: Some(set.metadata.generation),
                last_transition_time: since.map_or(now, |old| &old.last_transition_time).clone(),
            };
            match old {
                Some(old) => *old = new,
                None => status.conditions.push(new),
            }
        }
        status
    }

    pub fn verdicts(&self) -> [Verdict; 4] {
        [self.complete(), self.halted(), self.skipping(), self.guarded()]
    }

    /// Reasons and messages. `has_agent` is whether a node shows other signs of a Bothy agent, which
    /// then is given time to report.
    pub fn warnings(&self, has_agent: impl Fn(&str) -> bool) -> Vec<(&'static str, String)> {
        let order = &self.goal.order;
        let again = match order.retry.is_empty() {
            true => String::new(),
            false => format!(" (retry {})", order.retry),
        };
        let failed = self.at(Standing::Failed).into_iter();
        let mut all = Vec::from_iter(failed.map(|member| {
            (
                UPGRADE_FAILED,
                format!("Release {}{again} failed on {}", order.hash, with_reason(member)),
            )
        }));
        all.extend(self.goal.strategy.clone().err().map(|fault| (fault.reason, fault.message)));
        all.extend(self.lost().map(|text| ("NodeLost", text)));
        all.extend(self.refused().map(|text| ("Refused", text)));
        all.extend(self.held_up().map(|text| ("HeldUp", text)));
        let is_bare = |member: &Member, _| {
            member.report.is_none() && (member.is_settled || !has_agent(&member.node))
        };
        all.extend(self.unguarded(&self.those(is_bare)).map(|text| ("NoAgent", text)));
        all
    }

    fn complete(&self) -> Verdict {
        let (all, hash) = (self.those(|_, _| true).len(), &self.goal.order.hash);
        let upgraded = self.those(|member, at| self.is_upgraded(member, at)).len();
        let busy =
            self.those(|member, at| at.is_down() && at != Standing::Lost || member.may_apply());
        let (busy, lost) = (sentence("Waiting for", &busy, name), self.lost());
        let is_quiet = busy.is_none() && lost.is_none();
        let may_confirm =
            |member: &Member, at| at != Standing::Refused && !self.is_upgraded(member, at);
        let reason = match self.goal.strategy {
            Err(_) => "Halted",
            _ if !self.at(Standing::Failed).is_empty() => "Halted",
            _ if all == 0 => {
                let how = "No node has the pod. A set upgrades manifests, and installs none";
                return ("Complete", true, "NoMembers", how.into());
            }
            _ if is_quiet && upgraded == all => "Complete",
            _ if !is_quiet => "Rolling",
            Ok(Strategy::Ota) if self.those(may_confirm).is_empty() => "Skipping",
            Ok(Strategy::Ota) => "AwaitingConfirmation",
            Ok(Strategy::Rolling(limit)) if limit.of(all) == 0 => "Paused",
            _ if self.at(Standing::Waiting).is_empty() => "Skipping",
            _ => "Rolling",
        };
        let progress = Some(match hash.is_empty() {
            true => "There is no release, and Halted says why".into(),
            false => format!("{upgraded} of {all} nodes have release {hash}"),
        });
        ("Complete", reason == "Complete", reason, joined([progress, busy, self.held_up(), lost]))
    }

    fn halted(&self) -> Verdict {
        let lead = format!("Release {} failed on", self.goal.order.hash);
        match (&self.goal.strategy, sentence(&lead, &self.at(Standing::Failed), with_reason)) {
            (Err(fault), _) => ("Halted", true, fault.reason, fault.message.clone()),
            (_, Some(failures)) => {
                let cure =
                    format!("Correct the template, or give the annotation {RETRY} a new value");
                ("Halted", true, "UpgradeFailed", format!("{failures}. {cure}"))
            }
            _ => ("Halted", false, "NoFailure", String::new()),
        }
    }

    fn skipping(&self) -> Verdict {
        let is_rolling = matches!(self.goal.strategy, Ok(Strategy::Rolling(_)));
        let passed_over = |at| if is_rolling { self.at(at) } else { Vec::new() };
        let leaving = Vec::from_iter(self.members.iter().filter(|member| member.is_leaving));
        let causes = [
            (
                "Offline",
                sentence("Not Ready, and to follow later:", &passed_over(Standing::Offline), name),
            ),
            ("NoAgent", sentence("Without a Bothy agent:", &passed_over(Standing::NoAgent), name)),
            ("Refused", self.refused()),
            ("LeftAlone", sentence(&format!("Left alone by {LEAVE}:"), &leaving, name)),
        ];
        let reason = causes.iter().find(|(_, text)| text.is_some()).map(|(reason, _)| *reason);
        let message = joined(causes.map(|(_, text)| text));
        ("Skipping", reason.is_some(), reason.unwrap_or("NoneSkipped"), message)
    }

    fn guarded(&self) -> Verdict {
        match self.unguarded(&self.those(|member, _| member.report.is_none())) {
            Some(message) => ("Guarded", false, "NoAgent", message),
            None => ("Guarded", true, "AgentsAnswer", String::new()),
        }
    }

    fn unguarded(&self, members: &[&Member]) -> Option<String> {
        let result = match self.goal.strategy {
            Ok(Strategy::Ota) => "YurtHub's OTA upgrade works, but has no health gate or rollback",
            _ => "A rolling update passes such a node over: give it the agent, or use OTA",
        };
        let nodes = sentence("No Bothy agent answers on", members, name)?;
        Some(format!("{nodes}, which may still run YurtHub. {result}"))
    }

    fn lost(&self) -> Option<String> {
        let lead = "Not Ready since their upgrade, and counted against maxUnavailable:";
        sentence(lead, &self.at(Standing::Lost), name)
    }

    fn held_up(&self) -> Option<String> {
        let is_held_up = |member: &Member, at| {
            let report = member.report.as_ref().filter(|report| report.phase != Phase::Failed);
            matches!(at, Standing::Waiting | Standing::Upgrading)
                && report.is_some_and(|report| !report.reason.is_empty())
        };
        sentence("Held up on", &self.those(is_held_up), with_reason)
    }

    fn refused(&self) -> Option<String> {
        sentence("The agent refuses the manifest on", &self.at(Standing::Refused), with_reason)
    }

    fn is_upgraded(&self, member: &Member, at: Standing) -> bool {
        !matches!(at, Standing::Upgrading | Standing::Failed)
            && member.has_release(&self.goal.order.hash)
            && member.pod.as_ref().is_some_and(|pod| pod.is_current)
    }

    fn at(&self, standing: Standing) -> Vec<&Member> {
        self.those(|_, at| at == standing)
    }

    fn those(&self, fits: impl Fn(&Member, Standing) -> bool) -> Vec<&Member> {
        let all = self.members.iter().zip(self.steps.iter().map(|step| step.standing));
        let fitting = all.filter(|(member, at)| *at != Standing::Outside && fits(member, *at));
        fitting.map(|(member, _)| member).collect()
    }
}

fn name(member: &Member) -> String {
    member.node.clone()
}

fn with_reason(member: &Member) -> String {
    let reason = match member.report.as_ref().filter(|report| !report.reason.is_empty()) {
        Some(report) => clipped(&report.reason),
        None if member.worker == Some(Worker::Failed) => "yurt-manager's upgrade worker failed",
        None => "no reason was given",
    };
    format!("{} ({reason})", member.node)
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_REASON)]
}

/// Nothing if there are no members.
fn sentence(lead: &str, members: &[&Member], show: fn(&Member) -> String) -> Option<String> {
    let shown =
        Vec::from_iter(members.iter().take(MAX_NAMES).map(|member| show(member))).join(", ");
    match members.len().checked_sub(MAX_NAMES) {
        _ if members.is_empty() => None,
        Some(more @ 1..) => Some(format!("{lead} {shown} and {more} more")),
        _ => Some(format!("{lead} {shown}")),
    }
}

fn joined<const N: usize>(sentences: [Option<String>; N]) -> String {
    Vec::from_iter(sentences.into_iter().flatten()).join(". ")
}

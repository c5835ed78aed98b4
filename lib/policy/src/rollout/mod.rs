//! Which members get a revision next.

mod plan;

use serde::{Deserialize, Serialize};

pub use self::plan::Plan;
use crate::words::listed;

/// The condition of a binding whose policy stages its changes.
pub const ROLLED_OUT: &str = "RolledOut";
/// On such a binding: its [`Record`].
pub const RECORD: &str = "bothy.dev/rollout-state";
/// On its Works: the revision that each has.
pub const REVISION: &str = "bothy.dev/revision";

/// How far one member is with the revision.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Stage {
    /// It has nothing.
    Absent,
    /// It has another.
    Earlier,
    /// Its Work could not be made when that was last tried, as this says.
    Blocked(String),
    /// It has been sent it, and has not answered.
    Sent,
    /// It has applied it, and is not healthy yet.
    Starting,
    /// It has refused it, or has not become healthy in time, as this says.
    Failed(String),
    /// It is healthy with it.
    Healthy,
}

/// A member that is to have the object.
#[derive(Clone, Debug)]
pub struct Stop<'a> {
    /// Its name.
    pub member: &'a str,
    /// See [`Plan::wave_of`].
    pub wave: usize,
    /// Whether it is offline or suspended.
    pub is_away: bool,
    /// How far it is.
    pub stage: Stage,
}

/// What the Works cannot tell, since members come and go.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// What the rest is about.
    pub revision: String,
    /// A digest of that revision without its number of replicas.
    pub content: String,
    /// The member where it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_in: Option<String>,
    /// Whether it has been through all the waves.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_proven: bool,
}

/// The reason of the condition [`ROLLED_OUT`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Phase {
    /// The annotation cannot be read, so nothing changes.
    InvalidRollout,
    /// A wave is under way.
    Progressing,
    /// A member has failed.
    Halted,
    /// It has been through all the waves, and some members have yet to get it.
    CatchingUp,
    /// Every member has it.
    Complete,
}

/// The result of [`step`].
#[derive(Clone, Debug, PartialEq)]
pub struct Step<'a> {
    /// The members that get the revision now.
    pub admitted: Vec<&'a str>,
    /// What is to be remembered.
    pub record: Record,
    /// Where it stands.
    pub phase: Phase,
    /// For the condition.
    pub message: String,
}

impl Record {
    /// The record for `revision`. Scaling makes a new one too, which must not get past a member that
    /// has failed with the same content and is not there to try again.
    pub fn for_revision(self, revision: &str, content: &str, stops: &[Stop]) -> Self {
        if self.revision == revision {
            return self;
        }
        let can_retry = |name: &String| stops.iter().any(|it| it.member == name && !it.is_away);
        let failed_in = self.failed_in.filter(|name| self.content == content && !can_retry(name));
        Self { revision: revision.into(), content: content.into(), failed_in, is_proven: false }
    }
}

impl Stop<'_> {
    fn lacks_it(&self) -> bool {
        matches!(self.stage, Stage::Absent | Stage::Earlier | Stage::Blocked(_))
    }

    /// A member that applied the revision and then fell silent may have been silenced by it.
    fn is_awaited(&self) -> bool {
        match self.stage {
            Stage::Absent | Stage::Earlier | Stage::Blocked(_) | Stage::Sent => !self.is_away,
            Stage::Starting | Stage::Failed(_) => true,
            Stage::Healthy => false,
        }
    }
}

/// `stops` are in the order of their names, so that two managers admit the same.
pub fn step<'a>(max_concurrent: usize, mut record: Record, stops: &[Stop<'a>]) -> Step<'a> {
    let failure = |stop: &Stop| match &stop.stage {
        Stage::Failed(why) => Some(why.clone()),
        _ => None,
    };
    let is_healthy = |stop: &Stop| stop.stage == Stage::Healthy;
    record.failed_in.take_if(|name| stops.iter().any(|it| it.member == name && is_healthy(it)));
    if !record.is_proven && record.failed_in.is_none() {
        record.failed_in = stops.iter().find(|it| failure(it).is_some()).map(|it| it.member.into());
    }
    let revision = record.revision.clone();
    if let Some(name) = &record.failed_in {
        let why = stops.iter().find(|it| it.member == name).and_then(failure);
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        let message = format!("Revision {revision} has failed in {name}{why}");
        return Step { admitted: Vec::new(), record, phase: Phase::Halted, message };
    }

    let wave = stops.iter().filter(|it| it.is_awaited()).map(|it| it.wave).min();
    record.is_proven |= wave.is_none() && stops.iter().any(is_healthy);
    let is_changing = |it: &&Stop| matches!(it.stage, Stage::Sent | Stage::Starting) && !it.is_away;
    let mut room = max_concurrent.saturating_sub(stops.iter().filter(is_changing).count());
    let is_due =
        |it: &&Stop| it.lacks_it() && !it.is_away && (record.is_proven || Some(it.wave) == wave);
    let obstacle = stops.iter().filter(is_due).find_map(|it| match &it.stage {
        Stage::Blocked(why) if !record.is_proven => Some(format!("{}: {why}", it.member)),
        _ => None,
    });
    let mut admitted = Vec::new();
    for stop in stops.iter().filter(is_due) {
        match stop.stage {
            // Only another try can tell whether it still is.
            Stage::Blocked(_) => {}
            // To one that has nothing, a proven revision is no disruption.
            Stage::Absent if record.is_proven => {}
            _ if room > 0 && obstacle.is_none() => room -= 1,
            _ => continue,
        }
        admitted.push(stop.member);
    }
    if let Some(obstacle) = obstacle {
        let message = format!("Revision {revision} cannot be made for {obstacle}");
        return Step { admitted, record, phase: Phase::Halted, message };
    }
    let named = |test: &dyn Fn(&Stop) -> bool| {
        listed(stops.iter().filter(|it| test(it)).map(|it| it.member), 5)
    };
    let lags = |it: &Stop| it.lacks_it() || it.stage == Stage::Sent && it.is_away;
    let (phase, message) = match wave {
        Some(wave) if !record.is_proven => {
            let awaited = named(&|it| it.wave == wave && it.is_awaited());
            (
                Phase::Progressing,
                format!("Revision {revision} is at wave {wave}, and waits for {awaited}"),
            )
        }
        _ if !stops.iter().any(lags) => {
            (Phase::Complete, format!("Every member has revision {revision}"))
        }
        _ if record.is_proven => {
            (Phase::CatchingUp, format!("Revision {revision} has yet to reach {}", named(&lags)))
        }
        _ => (Phase::Progressing, format!("Revision {revision} waits for any member to be online")),
    };
    Step { admitted, record, phase, message }
}

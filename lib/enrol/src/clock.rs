//! The time by which certificates are judged: this machine's, put right by the API server's.

use std::{
    sync::Mutex,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use bothy_daemon::lock;

/// Smaller differences may come from a slow link or a busy machine.
const NOISE: i64 = 30;

/// Both clocks at one moment, in Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    pub local: i64,
    /// How far the API server is ahead, if it has said so since the last jump.
    pub skew: Option<i64>,
}

impl Reading {
    pub fn now(self) -> i64 {
        self.local + self.skew.unwrap_or_default()
    }
}

pub(crate) struct Clock {
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The wall clock less the steady one. It changes when the former is set, and in a suspend.
    origin: i64,
    skew: Option<i64>,
}

impl Clock {
    pub fn new() -> Self {
        Self { started: Instant::now(), state: Mutex::new(State { origin: wall(), skew: None }) }
    }

    pub fn read(&self) -> Reading {
        Reading { local: wall(), skew: lock(&self.state).skew }
    }

    /// Notes the `Date` of a response.
    pub fn hear(&self, date: Option<i64>) {
        let Some(skew) = date.map(|date| date - wall()) else { return };
        let known = &mut lock(&self.state).skew;
        let steady = [Some(0), *known].into_iter().flatten().find(|to| (skew - to).abs() <= NOISE);
        *known = steady.or(Some(skew));
    }

    /// By how many seconds the clock has jumped since the last call, if it has.
    pub fn jump(&self) -> Option<i64> {
        let origin = wall() - self.started.elapsed().as_secs().cast_signed();
        let mut state = lock(&self.state);
        let jump = Some(origin - state.origin).filter(|jump| jump.abs() > NOISE)?;
        *state = State { origin, skew: None };
        Some(jump)
    }
}

fn wall() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}

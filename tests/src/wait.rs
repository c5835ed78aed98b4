//! Waiting on conditions.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long any one wait may take. Only a failing test waits it out, so it suits the slowest machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// What a condition may return: `bool`, `Option`, or a `Result` whose error says what was seen instead.
pub trait Outcome {
    /// What the wait returns.
    type Value;
    /// The value, or why there is none yet.
    fn met(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn met(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn met(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;
    fn met(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:#}"))
    }
}

/// Polls until the condition holds: `eventually("the pod to run", async || ...).await`.
pub async fn eventually<O: Outcome>(what: &str, condition: impl AsyncFnMut() -> O) -> O::Value {
    eventually_within(PATIENCE, what, condition).await
}

/// [`eventually`] with a deadline of its own.
pub async fn eventually_within<O: Outcome>(
    limit: Duration,
    what: &str,
    mut condition: impl AsyncFnMut() -> O,
) -> O::Value {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(10);
    let mut last = "no answer".to_owned();
    while Instant::now() < deadline {
        match timeout_at(deadline, Box::pin(condition())).await.map(O::met) {
            Ok(Ok(value)) => return value,
            Ok(Err(seen)) => last = seen,
            Err(_) => break,
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(200));
    }
    panic!("waited {limit:?} for {what}; last saw: {last}")
}

/// For what the agent does only if it gets its answers in time, which a busy machine can prevent: repeats a whole
/// round, which is given its number, until one of six holds.
pub async fn in_some_round<O: Outcome>(
    what: &str,
    mut round: impl AsyncFnMut(usize) -> O,
) -> O::Value {
    let mut seen = Vec::new();
    for number in 0..6 {
        match Box::pin(round(number)).await.met() {
            Ok(value) => return value,
            Err(miss) => seen.push(miss),
        }
    }
    panic!("no round showed {what}: {seen:?}")
}

/// Awaits a future that must not hang.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for {what}"))
}

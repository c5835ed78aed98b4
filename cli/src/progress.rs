//! Waiting, in a way that says what for.

use std::time::Duration;

use anyhow::{Result, bail};
use bothy_flags::values;
use tokio::time::{Instant, sleep, timeout_at};

use crate::output::{harmless, note};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// So that a long wait is not taken for a hang.
const REMIND_EVERY: Duration = Duration::from_secs(15);

/// What one look found.
pub enum Look<T> {
    Done(T),
    /// How things stand, such as "0 of 2 replicas are ready".
    NotYet(String),
}

/// Looks until `what` has come about, and shows each change on standard error.
/// An error from `look` ends the wait.
pub async fn wait<T>(
    what: &str,
    limit: Duration,
    mut look: impl AsyncFnMut() -> Result<Look<T>>,
) -> Result<T> {
    let start = Instant::now();
    let (mut shown, mut shown_at) = (String::from("there was no answer"), start);
    while let Ok(found) = timeout_at(start + limit, look()).await {
        match found? {
            Look::Done(value) => return Ok(value),
            Look::NotYet(state) if state != shown || shown_at.elapsed() > REMIND_EVERY => {
                let seconds = start.elapsed().as_secs();
                note(&harmless(&format!("Waiting for {what} ({seconds}s): {state}")));
                (shown, shown_at) = (state, Instant::now());
            }
            Look::NotYet(_) => {}
        }
        if start.elapsed() >= limit {
            break;
        }
        sleep(LOOK_EVERY).await;
    }
    bail!("gave up waiting for {what} after {}s: {shown}", limit.as_secs_f64())
}

/// A flag's value such as `90s` or `2h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let nanoseconds = u64::try_from(values::nanoseconds(text)?).ok().filter(|length| *length > 0);
    nanoseconds.map(Duration::from_nanos).ok_or_else(|| "it must be above zero".into())
}

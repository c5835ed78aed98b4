//! The flags that slow the member role down.

use std::time::Duration;

use bothy_daemon::Backoff;
use bothy_flags::common::per_second;

use super::{Error, given::Given, values};
use crate::works::{Limiter, queue::Retries};

/// The flags for a rate and for its burst.
type Pair = (&'static str, &'static str);

pub const CONTROL_PLANE: Pair = ("kube-api-qps", "kube-api-burst");
pub const MEMBER: Pair = ("cluster-api-qps", "cluster-api-burst");
const RETRIES: Pair = ("rate-limiter-qps", "rate-limiter-bucket-size");

const LONGEST: Duration = Duration::from_hours(720);

pub fn limiter(given: &Given, (rate, burst): Pair) -> Result<Limiter, Error> {
    Ok(Limiter::new(given.get(rate, per_second)?, given.number(burst, 1..=1_000_000)?))
}

pub fn retries(given: &Given) -> Result<Retries, Error> {
    let delay = |name| {
        given.get(name, |text| {
            let delay = within(values::nanoseconds(text)?, Duration::from_millis(1));
            delay.ok_or_else(|| "it must be from 1ms to 720h".into())
        })
    };
    let backoff = Backoff::new(delay("rate-limiter-base-delay")?, delay("rate-limiter-max-delay")?);
    Ok(Retries { backoff, limit: limiter(given, RETRIES)? })
}

pub fn resync(given: &Given) -> Result<Option<Duration>, Error> {
    given.get("resync-period", |text| match values::nanoseconds(text)? {
        0 => Ok(None),
        period => within(period, Duration::from_secs(1))
            .map(Some)
            .ok_or_else(|| "it must be 0s, or from 1s to 720h".into()),
    })
}

/// A warning for each burst that was given without its rate.
pub fn idle_bursts(given: &Given) -> impl Iterator<Item = String> {
    [CONTROL_PLANE, MEMBER, RETRIES].into_iter().filter_map(|(rate, burst)| {
        let burst = given.entry(burst).filter(|_| given.get(rate, per_second).ok() == Some(0.0))?;
        Some(format!("{} has no effect: --{rate} sets no limit", burst.label()))
    })
}

fn within(nanoseconds: i64, shortest: Duration) -> Option<Duration> {
    let duration = Duration::from_nanos(nanoseconds.try_into().ok()?);
    (shortest..=LONGEST).contains(&duration).then_some(duration)
}

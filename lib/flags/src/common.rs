//! The flags and values that Bothy's daemons have in common.

use std::time::Duration;

use bothy_daemon::{election::Timing, logging::Format};
use rustls::{
    SupportedProtocolVersion,
    version::{TLS12, TLS13},
};

use crate::{
    Error, Given,
    Kind::{self, Bool, Int, List, Text},
    Peers, Program, values,
};

/// The shortest pause that makes sense.
pub const MOMENT: Duration = Duration::from_millis(100);
/// The shortest duration that a Lease can state.
pub const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);

/// `--logging-format`.
pub fn log_format<P: Program>(given: &Given<P>) -> Result<Format, Error> {
    given.get("logging-format", |format| match format {
        "text" => Ok(Format::Text),
        "json" => Ok(Format::Json),
        _ => Err("expected text or json".into()),
    })
}

/// The versions that a TLS listener speaks.
pub type TlsVersions = &'static [&'static SupportedProtocolVersion];

/// `--tls-min-version`, spelt as Karmada's programs or as Kubernetes' spell it.
pub fn tls_versions<P: Program>(given: &Given<P>) -> Result<TlsVersions, Error> {
    static FROM_1_2: &[&SupportedProtocolVersion] = &[&TLS13, &TLS12];
    static FROM_1_3: &[&SupportedProtocolVersion] = &[&TLS13];
    given.get("tls-min-version", |version| match version {
        "1.2" | "VersionTLS12" => Ok(FROM_1_2),
        "1.3" | "VersionTLS13" => Ok(FROM_1_3),
        _ => Err("expected 1.2 or 1.3; no older version is built in".into()),
    })
}

/// How long a certificate is to last. The API server refuses less, and cannot count more.
pub fn certificate_lifetime(text: &str) -> Result<Duration, String> {
    let seconds = values::nanoseconds(text)? / 1_000_000_000;
    let seconds = i32::try_from(seconds).ok().filter(|seconds| *seconds >= 600);
    let lifetime = seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
    lifetime.ok_or_else(|| "it must be from 10m to 596523h".into())
}

/// The three `--leader-elect-` durations, which must fit together as client-go wants them to.
pub fn election_timing<P: Program>(given: &Given<P>) -> Result<Timing, Error> {
    let timing = Timing {
        lease_duration: duration(given, "leader-elect-lease-duration", SECOND)?,
        renew_deadline: duration(given, "leader-elect-renew-deadline", MOMENT)?,
        retry_period: duration(given, "leader-elect-retry-period", MOMENT)?,
    };
    let Timing { lease_duration: lease, renew_deadline: renew, retry_period: retry } = timing;
    if lease <= renew || renew <= retry.mul_f64(1.2) {
        return Err(Error(format!(
            "--leader-elect-lease-duration ({lease:?}) must exceed --leader-elect-renew-deadline \
             ({renew:?}), and that must exceed 1.2 times --leader-elect-retry-period ({retry:?})"
        )));
    }
    Ok(timing)
}

/// A duration from `least` to a day.
pub fn duration<P: Program>(
    given: &Given<P>,
    flag: &str,
    least: Duration,
) -> Result<Duration, Error> {
    given.get(flag, |text| {
        let duration = u64::try_from(values::nanoseconds(text)?).map(Duration::from_nanos).ok();
        let duration = duration.filter(|duration| (least..=DAY).contains(duration));
        duration.ok_or_else(|| format!("it must be from {}s to 24h", least.as_secs_f32()))
    })
}

/// The name of a namespace.
pub fn namespace(name: &str) -> Result<String, String> {
    if name.len() <= 63 && values::is_label(name) {
        return Ok(name.into());
    }
    Err("expected at most 63 lower-case letters, digits and dashes".into())
}

/// A rate, where 0 is no limit. client-go takes a negative rate for no limit.
pub fn per_second(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(rate) if rate <= 0.0 => Ok(0.0),
        Ok(rate) if rate >= 0.01 => Ok(rate),
        _ => Err("it must be at least 0.01, or 0 for no limit".into()),
    }
}

/// Whether a switch is given as false.
pub fn off(value: &str) -> bool {
    values::boolean(value) == Ok(false)
}

/// klog's flags, but for `--v`.
pub const fn klog<P>(role: P) -> Peers<P> {
    Peers {
        role,
        reason: "the whole log goes to standard error, shaped by --v and --logging-format alone",
        inert: &[
            ("add-dir-header", Bool),
            ("alsologtostderr", Bool),
            ("alsologtostderrthreshold", Text),
            ("legacy-stderr-threshold-behavior", Bool),
            ("log-backtrace-at", Text),
            ("log-dir", Text),
            ("log-file", Text),
            ("log-file-max-size", Int),
            ("log-flush-frequency", Kind::Duration),
            ("log-json-info-buffer-size", Text),
            ("log-json-split-stream", Bool),
            ("log-text-info-buffer-size", Text),
            ("log-text-split-stream", Bool),
            ("one-output", Bool),
            ("skip-headers", Bool),
            ("skip-log-headers", Bool),
            ("stderrthreshold", Text),
            ("vmodule", List),
        ],
        // klog itself writes no file until this one is false.
        refused: &[("logtostderr", Bool, |value| !off(value))],
        instead: "leave it out, and redirect standard error",
    }
}

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::health::{Health, Streak, Thresholds};

/// Checks a second apart: `+` passes, `-` and `x` fail in two ways. Returns Ready after each.
fn reported(first: Option<&'static str>, checks: &str) -> String {
    let thresholds =
        Thresholds { success: Duration::from_secs(2), failure: Duration::from_secs(3) };
    let (start, mut streak, mut published) = (Instant::now(), None, first);
    let each = checks.chars().zip(0..).map(|(check, second)| {
        let health = match check {
            '+' => Health::Ready,
            '-' => Health::Unreachable,
            _ => Health::NotReady,
        };
        let now = start + Duration::from_secs(second);
        let verdict =
            streak.insert(Streak::after(streak, health, now)).verdict(published, thresholds);
        let status = |health| if health == Health::Ready { "True" } else { "False" };
        published = verdict.map(status).or(published);
        &published.unwrap()[..1]
    });
    each.collect()
}

#[test]
fn ready_changes_only_after_its_threshold_whatever_the_cause() {
    for (first, checks, wanted) in [
        (None, "+", "T"),
        (None, "-+++", "FFFT"),
        (Some("True"), "---+---+xxx+", "TTTTTTTTTTTT"),
        (Some("True"), "-x-x++-+++", "TTTFFFFFFT"),
        (Some("False"), "+++", "FFT"),
        (Some("Unknown"), "+", "T"),
        (Some("Unknown"), "-+++", "FFFT"),
    ] {
        assert_eq!(reported(first, checks), wanted, "{first:?} {checks}");
    }
}

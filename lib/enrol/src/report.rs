//! Says in one sentence what is wrong with a certificate, or with the clock that judges it.

use crate::{Certificate, certificate::show, clock::Reading};

/// A smaller skew is covered by the signer's backdating.
const WRONG_CLOCK: i64 = 300;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    /// The same for as long as the facts are, so that it is logged once.
    pub text: String,
    /// Whether the certificate works nonetheless.
    pub usable: bool,
}

pub(crate) struct Facts<'a> {
    pub what: &'a str,
    pub remedy: &'a str,
    pub certificate: Option<&'a Certificate>,
    pub clock: Reading,
    /// Whether the link is refused.
    pub refused: bool,
    /// Why the last try brought no certificate.
    pub failure: Option<&'a str>,
}

pub(crate) fn problem(facts: &Facts) -> Option<Problem> {
    let &Facts { what, remedy, certificate, clock, refused, failure } = facts;
    let (now, mut parts) = (clock.now(), Vec::new());
    let skew = clock.skew.filter(|skew| skew.abs() > WRONG_CLOCK);
    if let Some(skew) = skew {
        let side = if skew > 0 { "behind" } else { "ahead of" };
        parts.push(format!("this machine's clock is {} {side} the API server's", span(skew)));
    }
    let today = show(clock.local);
    let today = today.split('T').next().unwrap_or_default();
    let mut usable = false;
    match certificate.map(|held| (held.not_before, held.not_after)) {
        None => parts.push(format!("there is no {what} yet")),
        Some((start, _)) if now < start => parts.push(format!(
            "the {what} is not valid until {}: check this machine's clock, which says {today}",
            show(start)
        )),
        Some((_, end)) if now > end && clock.skew.is_none() => parts.push(format!(
            "the {what} expired at {}, unless this machine's clock, which says {today}, is wrong",
            show(end)
        )),
        Some((_, end)) if now > end => parts.push(format!("the {what} expired at {}", show(end))),
        Some(_) if refused && skew.is_none() => {
            parts.push(format!("the {what} or the trusted CA does not fit the control plane"));
        }
        Some((_, end)) => {
            usable = !refused;
            let late = format!("the {what} expires at {}, and has no successor yet", show(end));
            parts.extend(failure.map(|_| late));
        }
    }
    parts.extend(failure.map(String::from));
    let early = certificate.is_some_and(|held| now < held.not_before);
    let hopeless = !usable && !early && skew.is_none() && !remedy.is_empty();
    parts.extend(hopeless.then(|| remedy.into()));
    (!parts.is_empty()).then(|| Problem { text: parts.join("; "), usable })
}

pub(crate) fn span(seconds: i64) -> String {
    let units = [(31_556_952, "years"), (86_400, "days"), (3600, "hours"), (60, "minutes")];
    let fitting = units.into_iter().find(|(length, _)| seconds.abs() >= 2 * length);
    let (length, unit) = fitting.unwrap_or((1, "seconds"));
    format!("{} {unit}", (seconds.abs() + length / 2) / length)
}

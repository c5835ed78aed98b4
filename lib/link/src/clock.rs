//! Names the failures that come of an expired certificate or a wrong clock.
//!
//! Of the present the texts give only the day, so that a lasting failure is logged once.

use std::{io, time::Duration};

use bothy_daemon::describe;
use http::{HeaderMap, header::DATE};
use k8s_openapi::jiff::{Timestamp, fmt::rfc2822::DateTimeParser, tz::Offset};
use rustls::{CertificateError, pki_types::UnixTime};

use crate::Certificate;

fn suspicion(now: Timestamp) -> String {
    format!(
        "this machine's clock, which says {}, may be wrong",
        Offset::UTC.to_datetime(now).date()
    )
}

/// What this machine's clock has against the client certificate.
pub(crate) fn client_fault(certificate: &Certificate, now: Timestamp) -> Option<String> {
    let fault = certificate.fault(now)?;
    Some(if now < certificate.not_before {
        format!("the client certificate {fault}: {}", suspicion(now))
    } else {
        format!("the client certificate {fault}")
    })
}

/// The time by the clock of the server that sent these headers.
pub fn date(headers: &HeaderMap) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(headers.get(DATE)?).ok()
}

/// Why a server answered 401 with these headers. It judges by its own clock, which they give.
pub(crate) fn rejection(
    certificate: Option<&Certificate>,
    headers: &HeaderMap,
    now: Timestamp,
) -> String {
    // The header gives the second that has begun.
    let date = date(headers).and_then(|date| date.checked_add(Duration::from_millis(999)).ok());
    let faults = certificate.map(|found| (found.fault(date.unwrap_or(now)), found.fault(now)));
    let why = match faults {
        None => "they may have expired or been revoked".into(),
        Some((None, _)) => "it may not trust the issuer of the client certificate".into(),
        Some((Some(theirs), ours)) if ours.as_ref() == Some(&theirs) => {
            format!("the client certificate {theirs}")
        }
        Some((Some(theirs), _)) => {
            format!(
                "the client certificate {theirs} by the server's clock, which differs from ours"
            )
        }
    };
    format!("it rejects our credentials (401): {why}")
}

/// Why a TLS handshake failed.
pub(crate) fn handshake_failure(error: &io::Error, now: Timestamp) -> String {
    let at = |time: &UnixTime| {
        let seconds = time.as_secs().try_into().unwrap_or(i64::MAX);
        Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
    };
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
            not_after,
            ..
        })) => format!("its certificate expired at {}, or {}", at(not_after), suspicion(now)),
        Some(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext {
            not_before,
            ..
        })) => format!("its certificate is not valid until {}: {}", at(not_before), suspicion(now)),
        _ => describe(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn year(year: u16) -> Timestamp {
        format!("{year}-01-01T00:00:00Z").parse().unwrap()
    }

    #[test]
    fn a_401_is_explained_by_the_servers_clock() {
        let certificate =
            Certificate { not_before: year(2030), not_after: year(2032), ..Certificate::default() };
        for (date, ours, ending) in [
            ("Sat, 01 Jan 2033 00:00:00 GMT", 2033, "expired at 2032-01-01T00:00:00Z"),
            ("Thu, 01 Jan 2032 00:00:00 GMT", 2033, "expired at 2032-01-01T00:00:00Z"),
            ("not a date", 2033, "expired at 2032-01-01T00:00:00Z"),
            ("Sat, 01 Jan 2033 00:00:00 GMT", 2031, "the server's clock, which differs from ours"),
            ("Thu, 01 Jan 1970 00:00:00 GMT", 2031, "the server's clock, which differs from ours"),
            ("Wed, 01 Jan 2031 00:00:00 GMT", 2033, "the issuer of the client certificate"),
        ] {
            let headers = HeaderMap::from_iter([(DATE, date.parse().unwrap())]);
            let text = rejection(Some(&certificate), &headers, year(ours));
            assert!(text.ends_with(ending), "{date} in {ours}: {text}");
        }
        assert!(client_fault(&certificate, year(1970)).unwrap().contains("says 1970-01-01"));
    }

    #[test]
    fn a_server_certificate_from_the_future_points_at_the_clock() {
        let at = |seconds| UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        let early =
            |now| CertificateError::NotValidYetContext { time: at(now), not_before: at(86_400) };
        let late = |now| CertificateError::ExpiredContext { time: at(now), not_after: at(1) };
        let words = |error| bothy_daemon::describe(&rustls::Error::InvalidCertificate(error));
        assert_eq!((words(early(5)), words(late(5))), (words(early(6)), words(late(6))));
        assert!(words(early(5)).ends_with("not valid yet, by this machine's clock"));
        let error = early(5);
        assert_eq!(
            handshake_failure(&io::Error::other(rustls::Error::from(error)), year(1970)),
            "its certificate is not valid until 1970-01-02T00:00:00Z: \
             this machine's clock, which says 1970-01-01, may be wrong"
        );
    }
}

//! Keeps web pages out: a browser that an allowed user runs passes the check of the user.

use std::net::{Ipv4Addr, Ipv6Addr};

use http::{
    HeaderMap, HeaderValue,
    header::{HOST, ORIGIN},
};

use super::refusals::Refusal;

/// A page can neither set nor remove these headers. Other programs send only Host, or, as some
/// WebSocket libraries do, also an Origin that repeats it.
pub(crate) fn check(headers: &HeaderMap) -> Result<(), Refusal> {
    if !headers.get_all(HOST).iter().all(|host| host.to_str().is_ok_and(is_fixed)) {
        return Err(Refusal::Host);
    }
    let is_ours = |origin: &HeaderValue| {
        let both = origin.as_bytes().strip_prefix(b"http://").zip(headers.get(HOST));
        both.is_some_and(|(origin, host)| origin.eq_ignore_ascii_case(host.as_bytes()))
    };
    let mut sites = headers.get_all("sec-fetch-site").iter();
    let same = headers.get_all(ORIGIN).iter().all(is_ours)
        && sites.all(|site| site == "same-origin" || site == "none");
    if same { Ok(()) } else { Err(Refusal::CrossOrigin) }
}

/// Whether `host` means the same whatever DNS says.
fn is_fixed(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => name.eq_ignore_ascii_case("localhost") || name.parse::<Ipv4Addr>().is_ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(lines: &[(&'static str, &str)]) -> Result<(), Refusal> {
        let header = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        check(
            &lines.iter().map(header).collect::<Vec<(http::HeaderName, _)>>().into_iter().collect(),
        )
    }

    #[test]
    fn only_addresses_and_localhost_are_hosts() {
        assert_eq!(judge(&[]), Ok(()));
        for host in ["127.0.0.1:10261", "10.0.0.7", "[::1]:10261", "[::1]", "LocalHost:1"] {
            assert_eq!(judge(&[("host", host)]), Ok(()), "{host}");
        }
        for host in [
            "",
            "site.example:10261",
            "127.0.0.1.site.example",
            "localhost.site.example:10261",
            "127.0.0.1:1@site.example",
            "[::1].site.example",
            "[localhost]",
        ] {
            assert_eq!(judge(&[("host", host)]), Err(Refusal::Host), "{host}");
        }
        assert_eq!(judge(&[("host", "localhost"), ("host", "site.example")]), Err(Refusal::Host));
    }

    #[test]
    fn only_the_ports_own_origin_passes() {
        for (name, value, passes) in [
            ("origin", "http://127.0.0.1:10261", true),
            ("origin", "http://127.0.0.1:8000", false),
            ("origin", "http://127.0.0.1:102610", false),
            ("origin", "https://127.0.0.1:10261", false),
            ("origin", "http://site.example", false),
            ("origin", "null", false),
            ("sec-fetch-site", "none", true),
            ("sec-fetch-site", "same-origin", true),
            ("sec-fetch-site", "same-site", false),
            ("sec-fetch-site", "cross-site", false),
            ("sec-fetch-mode", "cors", true),
        ] {
            let verdict = judge(&[("host", "127.0.0.1:10261"), (name, value)]);
            assert_eq!(verdict.err(), (!passes).then_some(Refusal::CrossOrigin), "{name}: {value}");
        }
        assert_eq!(judge(&[("origin", "http://")]), Err(Refusal::CrossOrigin));
    }
}

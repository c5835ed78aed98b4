//! Values, written as Go and Kubernetes write them. An error says what was expected.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// `text` for an error message: on one line, short, and without a bootstrap token's secret.
pub fn quoted(text: &str) -> String {
    let text = masked(text);
    let start: String = text.chars().take(80).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// Hides what follows the dot in `ID.SECRET`, even if a character too many has slipped in.
pub(crate) fn masked(text: &str) -> String {
    let (mut shown, mut previous) = (String::new(), "");
    let is_other = |c: char| !c.is_ascii_alphanumeric();
    for piece in text.split_inclusive(is_other) {
        let word = piece.trim_end_matches(is_other);
        let follows_id = previous.strip_suffix('.').is_some_and(|id| id.len() >= 6);
        let secret = follows_id && word.len() >= 16;
        shown.extend(if secret { ["***", &piece[word.len()..]] } else { [piece, ""] });
        previous = piece;
    }
    shown
}

/// A truth value in any of Go's spellings.
pub fn boolean(text: &str) -> Result<bool, String> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

/// The items of a comma list, without the empty ones.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// An integer in any of Go's notations, in which a leading zero means octal.
pub fn integer(text: &str) -> Result<i64, String> {
    let (sign, unsigned) = signed(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if unsigned.split('_').any(str::is_empty)
        || digits.is_empty()
        || !digits.chars().all(|c| c == '_' || c.is_digit(radix))
    {
        return Err("expected a whole number".into());
    }
    let size = i64::from_str_radix(&digits.replace('_', ""), radix);
    size.map(|size| sign * size).map_err(|_| "the number is too large".into())
}

/// A Go duration, such as `30s`, `1.5h` or `1h30m`.
pub fn nanoseconds(text: &str) -> Result<i64, String> {
    const EXPECTED: &str = "expected a duration such as 30s or 1h30m";
    let (sign, mut rest) = signed(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total: u128 = 0;
    loop {
        let (number, after) = Decimal::take(rest).ok_or(EXPECTED)?;
        let (unit, after) = after.split_at(after.find(in_decimal).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return Err(EXPECTED.into()),
        };
        total = total.saturating_add(number.times(unit));
        rest = after;
        if rest.is_empty() {
            let total = i64::try_from(total).map_err(|_| "the duration is too long")?;
            return Ok(sign * total);
        }
    }
}

/// A Kubernetes quantity, such as `128Mi`, `1.5G` or `1e9`, in whole bytes. It saturates.
pub fn bytes(text: &str) -> Result<i64, String> {
    const EXPECTED: &str = "expected a quantity such as 128Mi or 1G";
    let (sign, rest) = signed(text);
    let (number, suffix) = Decimal::take(rest).ok_or(EXPECTED)?;
    let power = |units: [&str; 6]| (1..).zip(units).find_map(|(n, u)| (u == suffix).then_some(n));
    let size = if let Some(power) = power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        number.times(1 << (10 * power))
    } else {
        let exponent = match (suffix, power(["k", "M", "G", "T", "P", "E"])) {
            (_, Some(power)) => Some(3 * power),
            ("", _) => Some(0),
            ("m", _) => Some(-3),
            _ => suffix.strip_prefix(['e', 'E']).and_then(|exponent| exponent.parse::<i32>().ok()),
        };
        let exponent = exponent.ok_or(EXPECTED)?;
        let scale = 10u128.saturating_pow(exponent.unsigned_abs());
        if exponent < 0 { number.times(1) / scale } else { number.times(scale) }
    };
    Ok(sign * i64::try_from(size).unwrap_or(i64::MAX))
}

/// An IP address, with or without brackets, or `localhost`.
pub fn ip(text: &str) -> Result<IpAddr, String> {
    let parsed = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) => inner.parse().map(IpAddr::V6),
        None if text == "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        None => text.parse(),
    };
    parsed.map(|ip| ip.to_canonical()).map_err(|_| "expected an IP address".into())
}

/// `IP:PORT`, `:PORT` for every address, or `0` for none.
pub fn listener(text: &str) -> Result<Option<SocketAddr>, String> {
    const EXPECTED: &str = "expected :PORT, IP:PORT or [IPv6]:PORT, or 0 for none";
    if text == "0" {
        return Ok(None);
    }
    let (host, port) = text.rsplit_once(':').ok_or(EXPECTED)?;
    let host = match host {
        "" => Ipv6Addr::UNSPECIFIED.into(),
        _ if host.contains(':') && !host.starts_with('[') => return Err(EXPECTED.into()),
        _ => ip(host).map_err(|_| EXPECTED)?,
    };
    let port = port.parse().ok().filter(|port| *port != 0);
    Ok(Some(SocketAddr::new(host, port.ok_or("the port must be from 1 to 65535")?)))
}

/// Whether `text` is a label of RFC 1123, whatever its length.
pub fn is_label(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn signed(text: &str) -> (i64, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn in_decimal(c: char) -> bool {
    c == '.' || c.is_ascii_digit()
}

/// The digits on either side of a decimal point.
struct Decimal<'a>(&'a str, &'a str);

impl<'a> Decimal<'a> {
    /// The number at the start of `text`, and what follows it.
    fn take(text: &'a str) -> Option<(Self, &'a str)> {
        let (number, rest) = text.split_at(text.find(|c| !in_decimal(c)).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let valid = !fraction.contains('.') && whole.len() + fraction.len() > 0;
        valid.then_some((Self(whole, fraction), rest))
    }

    /// Rounded down, and saturating.
    fn times(&self, unit: u128) -> u128 {
        let part = |digit: u8| u128::from(digit - b'0').saturating_mul(unit);
        let whole =
            self.0.bytes().fold(0u128, |sum, d| sum.saturating_mul(10).saturating_add(part(d)));
        let fraction = self.1.bytes().rfold(0u128, |sum, d| sum.saturating_add(part(d)) / 10);
        whole.saturating_add(fraction)
    }
}

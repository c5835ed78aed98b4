use proptest::prelude::*;

use crate::values::{bytes, integer, ip, listener, nanoseconds, quoted};

const SECOND: i64 = 1_000_000_000;

#[test]
fn a_token_in_the_wrong_place_is_not_shown() {
    for (text, shown) in [
        ("abcdef.0123456789abcdef", "abcdef.***"),
        ("é,abcdef.0123456789abcdefgé", "é,abcdef.***é"),
        ("https://abcdef.0123456789abcdef:6443", "https://abcdef.***:6443"),
        ("master.example.com", "master.example.com"),
        ("api.0123456789abcdef", "api.0123456789abcdef"),
    ] {
        assert_eq!(quoted(text), format!("{shown:?}"));
    }
}

#[test]
fn integers_are_gos() {
    for (text, number) in
        [("0", 0), ("+7", 7), ("-7", -7), ("010", 8), ("0x1F", 31), ("0b11", 3), ("1_000", 1000)]
    {
        assert_eq!(integer(text), Ok(number), "{text}");
    }
    for text in ["", "-", "--1", "0x", "0x-1", "09", "_1", "1_", "1__0", "1.0", " 1", "1e3", "٣"] {
        assert_eq!(integer(text).unwrap_err(), "expected a whole number", "{text}");
    }
    assert!(integer("9223372036854775808").unwrap_err().contains("too large"));
}

#[test]
fn durations_are_gos() {
    for (text, length) in [
        ("0", 0),
        ("30s", 30 * SECOND),
        ("1h30m", 5400 * SECOND),
        ("1.5h", 5400 * SECOND),
        ("-.5s", -SECOND / 2),
        ("1.s", SECOND),
        ("1ms2µs3ns", 1_002_003),
        ("0.1000000000000000000000000000000000000000000000000001s", SECOND / 10),
        ("2562047h47m16.854775807s", i64::MAX),
    ] {
        assert_eq!(nanoseconds(text), Ok(length), "{text}");
    }
    for text in ["", "30", "s", ".s", "1d", "1h30", "1 s", "1.2.3s", "1h-3m", "1S"] {
        assert!(nanoseconds(text).unwrap_err().contains("such as 30s"), "{text}");
    }
    for text in ["2562047h47m16.854775808s", &format!("{}h", "9".repeat(100))] {
        assert!(nanoseconds(text).unwrap_err().contains("too long"), "{text}");
    }
}

#[test]
fn quantities_are_kubernetes() {
    for (text, size) in [
        ("4096", 4096),
        ("128Mi", 128 << 20),
        ("1.5Gi", 3 << 29),
        ("2k", 2000),
        ("0.1G", 100_000_000),
        ("12e6", 12_000_000),
        ("1E3", 1000),
        ("1E", 1_000_000_000_000_000_000),
        ("128m", 0),
        ("-1Ki", -1024),
        ("99Ei", i64::MAX),
        ("1e2000000000", i64::MAX),
    ] {
        assert_eq!(bytes(text), Ok(size), "{text}");
    }
    for text in ["", "Mi", "1MB", "1MiB", "1K", "1 Mi", "1e", "1,5Gi"] {
        assert!(bytes(text).is_err(), "{text}");
    }
}

#[test]
fn addresses_are_of_either_family() {
    for (text, address) in [("[::1]", "::1"), ("::1", "::1"), ("localhost", "127.0.0.1")] {
        assert_eq!(ip(text).unwrap().to_string(), address);
    }
    for (text, address) in [(":80", "[::]:80"), ("[::1]:1", "[::1]:1"), ("0.0.0.0:1", "0.0.0.0:1")]
    {
        assert_eq!(listener(text).unwrap().unwrap().to_string(), address);
    }
    assert_eq!(listener("0"), Ok(None));
    for text in ["", "8080", ":0", ":65536", "::1:80", "host:80", "[127.0.0.1]:80", "$(POD_IP):80"]
    {
        assert!(listener(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_duration_is_the_sum_of_its_parts(h in 0..9999i64, m in 0..999i64, ms in 0..99_999i64) {
        let text = format!("{h}h{m}m{}.{:03}s", ms / 1000, ms % 1000);
        prop_assert_eq!(nanoseconds(&text), Ok((h * 3600 + m * 60) * SECOND + ms * 1_000_000));
    }
}

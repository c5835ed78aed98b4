use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::der;

use super::*;

const AUTHORITY: &[u8] = b"\x30\x03\x01\x01\xff";
const APPROVED: &str = "approved member";

fn with_pem(pem: &str) -> Spec {
    Spec { request: BASE64_STANDARD.encode(pem), ..spec(SITE, &Csr::member("site")) }
}

#[test]
fn keys_are_strong_and_there_is_one_plain_block() {
    let good = include_str!("rsa-3072.csr");
    let trailing = [Csr::member("site").to_der(), vec![5, 0]].concat();
    for (pem, outcome) in [
        (good, APPROVED),
        (&good.replace('\n', "\r\n"), APPROVED),
        (include_str!("ed25519.csr"), APPROVED),
        (include_str!("rsa-1024.csr"), "2048 bits or more"),
        (include_str!("rsa-1024-sha1.csr"), "2048 bits or more"),
        (&good.repeat(2), "not one PEM block"),
        (&format!("a note\n{good}"), "not one PEM block"),
        (&Csr::pem(&trailing), "not one PEM block"),
        ("", "not one PEM block"),
    ] {
        expect_of(&with_pem(pem), &policy(), &facts(), outcome);
    }
}

#[test]
fn whatever_a_signer_might_read_differently_is_refused() {
    let site = || Csr::member("site");
    let purpose = |last| der(0x30, &[der(6, &[[0x2b, 6, 1, 5, 5, 7, 3, last]])]);
    let plain = site().extension(19, b"\x30\x00").extension(15, b"\x03\x02\x05\xa0");
    for (csr, outcome) in [
        (plain.clone().extension(37, &purpose(2)), APPROVED),
        (site().extension(37, &purpose(1)), "UsagesNotAllowed"),
        (site().extension(37, &purpose(3)), "neither client nor server"),
        (site().extension(19, AUTHORITY), "certificate authority"),
        (site().extension(15, b"\x03\x02\x02\x84"), "key usage beyond"),
        (site().extension(30, b"\x30\x00"), "unknown extension"),
        (plain.clone().extension(19, b"\x30\x00"), "same extension twice"),
        (plain.next_attribute().names(&["hidden"]), "attributes besides"),
        (site().extension(17, b"\x30\x00\x82\x01a"), "not one PEM block"),
        (site().extension(17, b"\x30\x81\x03\x82\x01a"), "not one PEM block"),
        (site().extension(17, b"\x30\x03\x87\x01a"), "not one PEM block"),
        (site().subject(11, 0x0c, "unit"), "more in its subject"),
        // A BMPString, a TeletexString, and a name that C would cut short.
        (site().subject(10, 0x1e, "\0a\0b"), "not plain ASCII"),
        (site().subject(3, 0x14, "admin"), "not plain ASCII"),
        (Csr::member("site\0x"), "not plain ASCII"),
    ] {
        expect(SITE, &csr, outcome);
    }
}

#[test]
fn no_damage_to_what_is_signed_is_approved_and_none_panics() {
    let (sound, base) = (Csr::hub("edge").to_der(), spec(EDGE, &Csr::hub("edge")));
    let approves = |der: &[u8]| {
        let spec = Spec { request: BASE64_STANDARD.encode(Csr::pem(der)), ..base.clone() };
        decide(&spec, &policy(), &facts()).is_ok()
    };
    assert!(approves(&sound));
    let signed = 8 + usize::from(u16::from_be_bytes([sound[6], sound[7]]));
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= random.u8(1..);
        assert!(!approves(&damaged) || at >= signed, "byte {at}");
        assert!(!approves(&sound[..at]));
    }
}

//! Reads `spec.request`: a PKCS #10 request in PEM.

use std::net::IpAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::der::{
    BIT_STRING, BOOLEAN, INTEGER, Item, OCTET_STRING, OID, PRINTABLE_STRING, SEQUENCE, SET,
    UTF8_STRING,
};

const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const ORGANIZATION: &[u8] = b"\x55\x04\x0a";
const EXTENSION_REQUEST: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x0e";
const KEY_USAGE: &[u8] = b"\x55\x1d\x0f";
const ALTERNATIVE_NAMES: &[u8] = b"\x55\x1d\x11";
const BASIC_CONSTRAINTS: &[u8] = b"\x55\x1d\x13";
const EXTENDED_KEY_USAGE: &[u8] = b"\x55\x1d\x25";
const SERVER_AUTH: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x01";
const CLIENT_AUTH: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x02";
/// The only signatures under which x509-parser takes an RSA key of less than 2048 bits.
const SHA1: [&[u8]; 2] = [b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x05", b"\x2b\x0e\x03\x02\x1d"];

const ATTRIBUTES: u8 = 0xa0;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
/// digitalSignature and keyEncipherment.
const PLAIN_USAGES: u8 = 0b1010_0000;

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub common_names: Vec<String>,
    pub organizations: Vec<String>,
    pub dns_names: Vec<String>,
    pub addresses: Vec<IpAddr>,
    /// Its extended key usages, in the words of `spec.usages`.
    pub purposes: Vec<&'static str>,
    /// Something in it that no certificate of ours may have.
    pub flaw: Option<&'static str>,
}

impl Request {
    /// `encoded` is the field as JSON has it. None unless it is one PEM block of plain DER.
    pub fn read(encoded: &str) -> Option<Self> {
        let pem = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let body = pem.trim_ascii().strip_prefix("-----BEGIN CERTIFICATE REQUEST-----")?;
        let body = body.strip_suffix("-----END CERTIFICATE REQUEST-----")?;
        let der = BASE64_STANDARD.decode(body.split_ascii_whitespace().collect::<String>()).ok()?;

        let [info, algorithm, _signature] = Item::whole(&der)?.fields(SEQUENCE)?;
        let [version, subject, _key, attributes] = info.fields(SEQUENCE)?;
        let mut request = Self::default();
        request.read_subject(subject)?;
        request.read_attributes(attributes)?;

        let strong = !SHA1.contains(&algorithm.list(SEQUENCE)?.first()?.of(OID)?);
        let parsed = X509CertificationRequest::from_der(&der);
        if !(strong && parsed.is_ok_and(|(_, parsed)| parsed.verify_signature().is_ok())) {
            request.object(
                "no valid signature by P-256 or P-384 with SHA-256 or SHA-384, by Ed25519, \
                 or by RSA of 2048 bits or more with SHA-2",
            );
        }
        (version.of(INTEGER)? == [0]).then_some(request)
    }

    fn object(&mut self, flaw: &'static str) {
        self.flaw.get_or_insert(flaw);
    }

    /// Go puts all organizations in one set, and others put each in its own.
    fn read_subject(&mut self, subject: Item<'_>) -> Option<()> {
        for set in subject.list(SEQUENCE)? {
            for attribute in set.list(SET)? {
                let [kind, value] = attribute.fields(SEQUENCE)?;
                let plain = matches!(value.tag, UTF8_STRING | PRINTABLE_STRING);
                if !plain || !value.content.iter().all(|byte| (b' '..=b'~').contains(byte)) {
                    self.object("a subject that is not plain ASCII");
                }
                let text = String::from_utf8_lossy(value.content).into();
                match kind.of(OID)? {
                    COMMON_NAME => self.common_names.push(text),
                    ORGANIZATION => self.organizations.push(text),
                    _ => self.object("more in its subject than a common name and organizations"),
                }
            }
        }
        Some(())
    }

    fn read_attributes(&mut self, attributes: Item<'_>) -> Option<()> {
        let mut seen = Vec::new();
        for (place, attribute) in attributes.list(ATTRIBUTES)?.into_iter().enumerate() {
            let [kind, values] = attribute.fields(SEQUENCE)?;
            if place > 0 || kind.of(OID)? != EXTENSION_REQUEST {
                self.object("attributes besides one list of extensions");
                continue;
            }
            let [extensions] = values.fields(SET)?;
            for extension in extensions.list(SEQUENCE)? {
                let (kind, value) = match extension.list(SEQUENCE)?[..] {
                    [kind, value] | [kind, Item { tag: BOOLEAN, .. }, value] => (kind, value),
                    _ => return None,
                };
                if seen.contains(&kind.content) {
                    self.object("the same extension twice");
                }
                // Any longer list has a flaw already.
                seen.truncate(4);
                seen.push(kind.content);
                self.read_extension(kind.of(OID)?, value.of(OCTET_STRING)?)?;
            }
        }
        Some(())
    }

    /// kube-controller-manager copies only the names, but another signer may copy more.
    fn read_extension(&mut self, kind: &[u8], value: &[u8]) -> Option<()> {
        let list = || Item::whole(value)?.list(SEQUENCE);
        match kind {
            ALTERNATIVE_NAMES => list()?.into_iter().try_for_each(|name| self.read_name(name))?,
            BASIC_CONSTRAINTS => match list()?[..] {
                [] | [Item { tag: BOOLEAN, content: [0] }] => {}
                _ => self.object("the constraints of a certificate authority"),
            },
            KEY_USAGE => match Item::whole(value)?.of(BIT_STRING)? {
                [_, bits] | [_, bits, 0] if bits & !PLAIN_USAGES == 0 => {}
                _ => self.object("a key usage beyond signature and encipherment"),
            },
            EXTENDED_KEY_USAGE => {
                for purpose in list()? {
                    match purpose.of(OID)? {
                        SERVER_AUTH => self.purposes.push("server auth"),
                        CLIENT_AUTH => self.purposes.push("client auth"),
                        _ => self.object("an extended key usage that is neither client nor server"),
                    }
                }
            }
            _ => self.object("an unknown extension"),
        }
        Some(())
    }

    fn read_name(&mut self, Item { tag, content }: Item<'_>) -> Option<()> {
        match tag {
            DNS_NAME => self.dns_names.push(String::from_utf8_lossy(content).into()),
            IP_ADDRESS => {
                let four = <[u8; 4]>::try_from(content).map(IpAddr::from);
                let address = four.or_else(|_| <[u8; 16]>::try_from(content).map(IpAddr::from));
                // Go takes ::ffff:10.0.0.1 for 10.0.0.1.
                self.addresses.push(address.ok()?.to_canonical());
            }
            _ => self.object("an alternative name that is neither a DNS name nor an address"),
        }
        Some(())
    }
}

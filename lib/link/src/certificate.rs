//! Reads whom an X.509 certificate names and when it is valid. It verifies nothing.

use std::net::IpAddr;

use k8s_openapi::jiff::{Timestamp, civil::DateTime, tz::Offset};
use rustls::pki_types::{CertificateDer, pem::PemObject};

const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const VERSION: u8 = 0xA0;
const EXTENSIONS: u8 = 0xA3;
const OCTET_STRING: u8 = 0x04;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ORGANIZATION: &[u8] = &[0x55, 4, 10];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];

/// What a certificate says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Certificate {
    /// The start of its validity.
    pub not_before: Timestamp,
    /// The end of its validity.
    pub not_after: Timestamp,
    /// The user, to Kubernetes. Empty if it names none.
    pub common_name: String,
    /// The groups, to Kubernetes.
    pub organizations: Vec<String>,
    /// Its SubjectPublicKeyInfo in DER, which is what kubeadm's pins digest.
    pub public_key_info: Vec<u8>,
    /// The host names that it may serve as.
    pub dns_names: Vec<String>,
    /// The addresses likewise.
    pub addresses: Vec<IpAddr>,
}

impl Certificate {
    /// The first certificate in `pem`, which may hold a key as well.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::from_der(&CertificateDer::from_pem_slice(pem).ok()?)
    }

    /// The certificate that `der` encodes.
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let mut fields = Der(der).enter(SEQUENCE)?.enter(SEQUENCE)?;
        if fields.0.first() == Some(&VERSION) {
            fields.take()?;
        }
        let (_serial, _algorithm, _issuer) = (fields.take()?, fields.take()?, fields.take()?);
        let (mut validity, mut subject) = (fields.enter(SEQUENCE)?, fields.enter(SEQUENCE)?);
        let from_key = fields.0;
        fields.enter(SEQUENCE)?;
        let mut certificate = Self {
            not_before: validity.time()?,
            not_after: validity.time()?,
            public_key_info: from_key[..from_key.len() - fields.0.len()].into(),
            ..Self::default()
        };
        while !subject.0.is_empty() {
            let mut attributes = subject.enter(SET)?;
            while !attributes.0.is_empty() {
                let mut attribute = attributes.enter(SEQUENCE)?;
                let ((_, kind), (_, value)) = (attribute.take()?, attribute.take()?);
                let value = String::from_utf8_lossy(value).into_owned();
                match kind {
                    COMMON_NAME => certificate.common_name = value,
                    ORGANIZATION => certificate.organizations.push(value),
                    _ => {}
                }
            }
        }
        let mut names = fields.alternative_names().unwrap_or(Der(&[]));
        while let Some((tag, name)) = names.take() {
            match (tag, <[u8; 4]>::try_from(name), <[u8; 16]>::try_from(name)) {
                (DNS_NAME, ..) => certificate.dns_names.push(String::from_utf8_lossy(name).into()),
                (IP_ADDRESS, Ok(v4), _) => certificate.addresses.push(v4.into()),
                (IP_ADDRESS, _, Ok(v6)) => certificate.addresses.push(v6.into()),
                _ => {}
            }
        }
        Some(certificate)
    }

    /// Why it is not valid at `now`, such as "expired at 2031-05-01T12:00:00Z".
    pub fn fault(&self, now: Timestamp) -> Option<String> {
        if now > self.not_after {
            return Some(format!("expired at {}", self.not_after));
        }
        (now < self.not_before).then(|| format!("is not valid until {}", self.not_before))
    }
}

/// The elements that are left to read.
struct Der<'a>(&'a [u8]);

impl<'a> Der<'a> {
    /// The next element's tag and content.
    fn take(&mut self) -> Option<(u8, &'a [u8])> {
        let (&[tag, first], rest) = self.0.split_first_chunk()?;
        let (length, rest) = match first {
            0..=0x7F => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7F))?;
                (digits.iter().fold(0, |sum, &digit| sum << 8 | usize::from(digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some((tag, content))
    }

    fn enter(&mut self, expected: u8) -> Option<Self> {
        self.take().filter(|(tag, _)| *tag == expected).map(|(_, content)| Self(content))
    }

    /// Finds them among the fields that follow the public key.
    fn alternative_names(mut self) -> Option<Self> {
        let mut extensions = self.find(EXTENSIONS)?.enter(SEQUENCE)?;
        loop {
            let mut extension = extensions.enter(SEQUENCE)?;
            if extension.take()?.1 == ALTERNATIVE_NAMES {
                return extension.find(OCTET_STRING)?.enter(SEQUENCE);
            }
        }
    }

    fn find(&mut self, wanted: u8) -> Option<Self> {
        let found = std::iter::from_fn(|| self.take()).find(|(tag, _)| *tag == wanted);
        found.map(|(_, content)| Self(content))
    }

    fn time(&mut self) -> Option<Timestamp> {
        let (tag, text) = self.take()?;
        let (pairs, []) = text.strip_suffix(b"Z")?.as_chunks::<2>() else { return None };
        let number = |pair: &[u8; 2]| str::from_utf8(pair).ok()?.parse::<i8>().ok();
        let mut numbers = pairs.iter().map(number).collect::<Option<Vec<_>>>()?;
        match tag {
            UTC_TIME => numbers.insert(0, if *numbers.first()? < 50 { 20 } else { 19 }),
            GENERALIZED_TIME => {}
            _ => return None,
        }
        let [century, year, month, day, hour, minute, second] = numbers[..] else { return None };
        let year = i16::from(century) * 100 + i16::from(year);
        let time = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
        // The last day of 9999, which stands for "never", lies beyond what a timestamp holds.
        Some(Offset::UTC.to_timestamp(time).unwrap_or(Timestamp::MAX))
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData, date_time_ymd};

    use super::*;

    fn issue(from: i32, until: i32) -> (rcgen::Certificate, KeyPair) {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        params.distinguished_name.push(DnType::OrganizationName, "system:nodes");
        params.distinguished_name.push(DnType::CommonName, "system:node:edge");
        params.not_before = date_time_ymd(from, 2, 3);
        params.not_after = date_time_ymd(until, 12, 31);
        (params.self_signed(&key).unwrap(), key)
    }

    #[test]
    fn the_subject_the_key_and_both_forms_of_time_are_read() {
        let (issued, key) = issue(1999, 2051);
        let read = Certificate::from_pem((key.serialize_pem() + &issued.pem()).as_bytes()).unwrap();
        assert_eq!(read.common_name, "system:node:edge");
        assert_eq!(read.organizations, ["system:nodes"]);
        assert_eq!(read.public_key_info, key.subject_public_key_info());
        for (now, fault) in [
            ("1970-01-01T00:00:00Z", Some("is not valid until 1999-02-03T00:00:00Z")),
            ("2051-12-31T00:00:00Z", None),
            ("2051-12-31T00:00:01Z", Some("expired at 2051-12-31T00:00:00Z")),
        ] {
            assert_eq!(read.fault(now.parse().unwrap()).as_deref(), fault);
        }
        let lasting = Certificate::from_der(issue(2020, 9999).0.der()).unwrap();
        assert_eq!(lasting.not_after, Timestamp::MAX);
    }

    #[test]
    fn a_cut_certificate_is_refused_and_a_damaged_one_causes_no_panic() {
        let der = issue(2020, 2060).0.der().to_vec();
        for at in 0..der.len() {
            assert_eq!(Certificate::from_der(&der[..at]), None);
            for byte in [0, b'-', b'9', 0x7F, 0x83, 0xFF] {
                let mut damaged = der.clone();
                damaged[at] = byte;
                Certificate::from_der(&damaged);
            }
        }
    }
}

//! A certificate in the terms of a request, so that the two can be compared.

use std::{collections::BTreeSet, fmt, net::IpAddr, time::Duration};

use bothy_link::Timestamp;

/// Who Kubernetes takes a certificate's holder for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    /// The user.
    pub common_name: String,
    /// The groups.
    pub organizations: BTreeSet<String>,
}

/// Subject alternative names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// Host names.
    pub dns: BTreeSet<String>,
    /// Addresses.
    pub ips: BTreeSet<IpAddr>,
}

/// An X.509 certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// Whom it names.
    pub subject: Subject,
    /// What it may serve as.
    pub names: Names,
    /// The start of its validity, in Unix seconds.
    pub not_before: i64,
    /// The end of its validity, in Unix seconds.
    pub not_after: i64,
    /// The SubjectPublicKeyInfo.
    pub(crate) public_key: Vec<u8>,
}

impl From<bothy_link::Certificate> for Certificate {
    fn from(read: bothy_link::Certificate) -> Self {
        let organizations = read.organizations.into_iter().collect();
        Self {
            subject: Subject { common_name: read.common_name, organizations },
            names: Names {
                dns: read.dns_names.into_iter().collect(),
                ips: read.addresses.into_iter().collect(),
            },
            not_before: read.not_before.as_second(),
            not_after: read.not_after.as_second(),
            public_key: read.public_key_info,
        }
    }
}

impl Certificate {
    /// The first certificate in `pem`.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        bothy_link::Certificate::from_pem(pem).map(Self::from)
    }

    pub(crate) fn from_der(der: &[u8]) -> Option<Self> {
        bothy_link::Certificate::from_der(der).map(Self::from)
    }

    /// From the start of its validity to the end.
    pub fn lifetime(&self) -> Duration {
        Duration::from_secs((self.not_after - self.not_before).try_into().unwrap_or_default())
    }
}

impl Names {
    /// Whether all of `other` are among these.
    pub fn include(&self, other: &Self) -> bool {
        self.dns.is_superset(&other.dns) && self.ips.is_superset(&other.ips)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.organizations.iter().try_for_each(|name| write!(f, "O={name},"))?;
        write!(f, "CN={}", self.common_name)
    }
}

/// Unix seconds in the form of RFC 3339.
pub fn show(time: i64) -> String {
    Timestamp::from_second(time).unwrap_or(Timestamp::MAX).to_string()
}

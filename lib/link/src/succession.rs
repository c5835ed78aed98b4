//! Chooses between the certificate in a kubeconfig that is not ours to write, and its renewal.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{Certificate, Timestamp, credentials::authority};

/// Signers differ in how far they date a certificate back, so starts this close tell nothing.
const BACKDATING: i64 = 360;

/// A kubeconfig's client certificate, and the cluster that it is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The client certificate.
    pub certificate: Certificate,
    /// As [`Link::authority`](crate::Link::authority).
    authority: String,
}

impl Proof {
    /// Of a certificate that goes with these certificate authorities, in DER.
    pub fn new(certificate: Certificate, authorities: &[Vec<u8>]) -> Self {
        Self { certificate, authority: authority(authorities) }
    }

    /// None unless `config` holds or names a client certificate.
    pub fn of(config: &kube::Config) -> Option<Self> {
        let user = &config.auth_info;
        let pem = match &user.client_certificate_data {
            Some(data) => BASE64_STANDARD.decode(data).ok()?,
            None => std::fs::read(user.client_certificate.as_ref()?).ok()?,
        };
        let authorities = config.root_cert.as_deref().unwrap_or_default();
        Some(Self::new(Certificate::from_pem(&pem)?, authorities))
    }

    /// Whether the two trust a common authority, or one does not say whom it trusts.
    pub fn shares_authority(&self, other: &Self) -> bool {
        let theirs = || other.authority.split(',');
        self.authority.is_empty()
            || other.authority.is_empty()
            || self.authority.split(',').any(|key| theirs().any(|found| found == key))
    }

    /// Whether this is to be used in place of `other`. A valid certificate for another cluster or
    /// user is someone's choice, and is never passed over.
    pub fn supersedes(&self, other: &Self, now: Timestamp) -> bool {
        let (ours, theirs) = (&self.certificate, &other.certificate);
        let expired = [ours, theirs].map(|certificate| now > certificate.not_after);
        let lead = ours.not_before.as_second() - theirs.not_before.as_second();
        let later = match expired {
            [ours, theirs] if ours != theirs => theirs,
            _ if lead.abs() <= BACKDATING => ours.not_after > theirs.not_after,
            _ => lead > 0,
        };
        ours.common_name == theirs.common_name
            && later
            && (self.shares_authority(other) || expired[1])
    }
}

/// `given`, with the certificate of `renewed` if that supersedes its own.
pub(crate) fn choose(mut given: kube::Config, renewed: kube::Config) -> kube::Config {
    let Some((old, new)) = Proof::of(&given).zip(Proof::of(&renewed)) else { return given };
    if !new.supersedes(&old, Timestamp::now()) {
        return given;
    }
    if !new.shares_authority(&old) {
        return renewed;
    }
    let user = &mut given.auth_info;
    (user.client_certificate, user.client_key) = (None, None);
    user.client_certificate_data = renewed.auth_info.client_certificate_data;
    user.client_key_data = renewed.auth_info.client_key_data;
    given
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proof((user, authority, from, until): (&str, &str, i64, i64)) -> Proof {
        let certificate = Certificate {
            not_before: Timestamp::from_second(from * 60).unwrap(),
            not_after: Timestamp::from_second(until * 60).unwrap(),
            common_name: user.into(),
            organizations: Vec::new(),
            public_key_info: Vec::new(),
            ..Certificate::default()
        };
        Proof { certificate, authority: authority.into() }
    }

    #[test]
    fn the_later_issue_wins_among_valid_certificates_of_one_user_and_cluster() {
        let now = Timestamp::from_second(50 * 60).unwrap();
        for (one, other, wins) in [
            (("me", "a", 20, 90), ("me", "a", 10, 80), true),
            (("me", "a", 20, 60), ("me", "a", 10, 999), true),
            (("me", "a", 15, 90), ("me", "a", 20, 60), true),
            (("me", "a", 10, 80), ("me", "a", 10, 80), false),
            (("me", "a", 10, 80), ("me", "a", 20, 40), true),
            (("me", "a", 20, 40), ("me", "a", 10, 30), true),
            (("me", "a", 20, 90), ("me", "a,b", 10, 80), true),
            (("me", "a", 20, 90), ("me", "", 10, 80), true),
            (("me", "a", 20, 90), ("me", "b", 10, 80), false),
            (("me", "a", 20, 90), ("me", "b", 10, 40), true),
            (("me", "a", 20, 90), ("you", "a", 10, 40), false),
        ] {
            assert_eq!(proof(one).supersedes(&proof(other), now), wins, "{one:?} {other:?}");
            assert!(!proof(other).supersedes(&proof(one), now), "{other:?} {one:?}");
        }
    }
}

//! When a certificate is due for renewal.

use std::time::Duration;

use crate::Certificate;

/// kube-controller-manager dates each certificate this many seconds back.
const BACKDATE: i64 = 300;
/// Whatever the threshold, a certificate is used for a tenth of its life.
const MOST_REMAINING: f64 = 0.9;

/// How early a certificate is renewed.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Renewal starts when between this part of the life and one and a half times as much is left.
    pub threshold: f64,
    /// The least time between two renewals.
    pub pause: Duration,
}

impl Policy {
    /// The time of renewal, in Unix seconds. `obtained` is when the certificate arrived, if known.
    pub(crate) fn due(&self, certificate: &Certificate, obtained: Option<i64>) -> i64 {
        let &Certificate { not_before, not_after, ref public_key, .. } = certificate;
        // Counting the backdated minutes would make a short certificate due as it arrives.
        let signed = Some(not_before + BACKDATE).filter(|&signed| signed < not_after);
        let start = signed.unwrap_or(not_before).max(obtained.unwrap_or(i64::MIN)).min(not_after);
        // Keys are random, and a jitter taken from the key is the same after a restart.
        let jitter = public_key.last_chunk().map_or(0, |&bytes| u16::from_be_bytes(bytes));
        let remaining = self.threshold * (1.0 + f64::from(jitter) / f64::from(u16::MAX) / 2.0);
        not_after - ((not_after - start) as f64 * remaining.min(MOST_REMAINING)).ceil() as i64
    }
}

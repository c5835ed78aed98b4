//! Whether a heartbeat counts. The checks are in the order of their cost.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::heartbeat::{Beat, MAX_BEAT_BYTES};
use bothy_link::passport::{self, Usage};
use k8s_openapi::jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use rustls::pki_types::CertificateDer;

use super::lease::Lease;
use crate::{
    cache::{Node, Pool},
    controllers::pod_binding::stance::is_off,
};

/// How long a challenge lasts, and so how long a voucher can keep a heartbeat for later. At the
/// default interval of 10 s, it lets a node try three neighbours.
const CHALLENGE_SECONDS: u64 = 40;
const MAX_CERTIFICATES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    Surplus,
    Unreadable,
    Stranger,
    Off,
    Untrusted,
    Forged,
    Outdated,
    Expired,
}

impl Refusal {
    pub const ALL: [Self; 8] = [
        Self::Surplus,
        Self::Unreadable,
        Self::Stranger,
        Self::Off,
        Self::Untrusted,
        Self::Forged,
        Self::Outdated,
        Self::Expired,
    ];

    /// For the metric.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// For the Event.
    pub fn cause(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Surplus => ("surplus", "too many came at once"),
            Self::Unreadable => ("unreadable", "it is too large or cannot be read"),
            Self::Stranger => ("stranger", "the two are not different nodes of one pool"),
            Self::Off => ("off", "a taint says that the node is out of service or shut down"),
            Self::Untrusted => {
                ("untrusted", "its certificate is not valid now under the client CA")
            }
            Self::Forged => ("forged", "that node has not signed it for this one"),
            Self::Outdated => ("outdated", "the node's Lease has changed since it was signed"),
            Self::Expired => ("expired", "it was held back, or the node beats too seldom"),
        }
    }
}

pub fn read(text: &str) -> Result<Beat, Refusal> {
    let beat = (text.len() <= MAX_BEAT_BYTES).then(|| serde_json::from_str::<Beat>(text).ok());
    beat.flatten().filter(|it| it.certificates.len() <= MAX_CERTIFICATES).ok_or(Refusal::Unreadable)
}

/// Whether `voucher` may speak for `node`, in this pool.
pub fn admit(node: Option<&Node>, voucher: &Node, pool: Option<&Pool>) -> Result<(), Refusal> {
    let (node, pool) = node.zip(pool).ok_or(Refusal::Stranger)?;
    if node.name == voucher.name || [node.pool(), voucher.pool()] != [Some(&*pool.name); 2] {
        return Err(Refusal::Stranger);
    }
    if is_off(node) { Err(Refusal::Off) } else { Ok(()) }
}

/// Whether the node that it names has signed it for `voucher`.
pub fn authenticate(
    beat: &Beat,
    voucher: &str,
    authorities: &[Vec<u8>],
    now: Timestamp,
) -> Result<(), Refusal> {
    let decode = |text: &String| BASE64_STANDARD.decode(text).map_err(|_| Refusal::Unreadable);
    let chain = beat.certificates.iter().map(|text| decode(text).map(CertificateDer::from));
    let (chain, signature) = (chain.collect::<Result<Vec<_>, _>>()?, decode(&beat.signature)?);
    let holder = passport::verify(&chain, authorities, Usage::Client, now);
    let holder = holder.map_err(|_| Refusal::Untrusted)?;
    let signed = |leaf| passport::has_signed(leaf, &beat.message(voucher), beat.scheme, &signature);
    let is_own =
        passport::node_of(&holder) == Some(&beat.node) && chain.first().is_some_and(signed);
    if is_own { Ok(()) } else { Err(Refusal::Forged) }
}

/// How a genuine heartbeat stands to its node's Lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    Fresh,
    /// It has no challenge, so nothing tells when it was signed.
    First,
    Expired,
    Outdated,
}

pub fn freshness(beat: &Beat, lease: &Lease, now: Timestamp) -> Freshness {
    let issued = beat.lease.challenge.split_once('-').and_then(|(time, _)| time.parse().ok());
    match issued {
        _ if beat.lease != lease.state() => Freshness::Outdated,
        None => Freshness::First,
        // Another replica's clock may be ahead.
        Some(issued) if now.as_second().abs_diff(issued) < CHALLENGE_SECONDS => Freshness::Fresh,
        Some(_) => Freshness::Expired,
    }
}

pub fn challenge(now: Timestamp) -> anyhow::Result<String> {
    let random = generate(&SystemRandom::new()).map_err(|_| anyhow::anyhow!("no random bytes"))?;
    Ok(format!("{}-{:032x}", now.as_second(), u128::from_ne_bytes(random.expose())))
}

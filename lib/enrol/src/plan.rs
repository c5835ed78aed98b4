//! Whether to ask for a certificate, with which credentials, and how soon after a failure.

use std::time::Duration;

use bothy_daemon::Backoff;
use bothy_link::Link;
use tokio::time::Instant;

use crate::Error;

/// Time for the link to try new credentials, before it counts that it is still refused.
const SETTLE: Duration = Duration::from_mins(1);

/// What the link says of its credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Up,
    /// A server answers, but one side does not accept the other's certificate.
    Refused,
    Silent,
}

impl Reach {
    pub fn of(link: &Link) -> Self {
        match (link.is_up(), link.is_refused()) {
            (true, _) => Self::Up,
            (_, true) => Self::Refused,
            _ => Self::Silent,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    None,
    /// The certificate is in order, but lacks groups that the flags ask for.
    Groups,
    Renewal,
    /// The certificate is missing or has expired.
    Enrolment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// Over the link, for no group that the certificate lacks.
    Link,
    /// Over the link, for those too. It may take an administrator to approve that.
    MoreGroups,
    Bootstrap,
    /// With a bootstrap credential, but only if it leads to other CAs than the present ones.
    NewAuthority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    None,
    Old,
    /// The last try with it failed.
    Failed,
    /// It came while the agent ran, and has not been looked at.
    Fresh,
}

/// Whether the link depends on the next try. Any other must never be in the way of such a one.
pub(crate) fn is_vital(need: Need, reach: Reach) -> bool {
    matches!(need, Need::Renewal | Need::Enrolment) || reach == Reach::Refused
}

/// `forbidden` says that the link's own credentials may not ask.
pub(crate) fn way(need: Need, reach: Reach, offer: Offer, forbidden: bool) -> Option<Way> {
    let offered = offer != Offer::None;
    match (reach, need) {
        (Reach::Up, Need::Renewal | Need::Enrolment) => {
            Some(if forbidden && offered { Way::Bootstrap } else { Way::Link })
        }
        (Reach::Refused, _) | (Reach::Silent, Need::Enrolment) => offered.then_some(Way::Bootstrap),
        (Reach::Up, Need::Groups) => Some(match offer {
            Offer::Old | Offer::Fresh => Way::Bootstrap,
            Offer::None | Offer::Failed => Way::MoreGroups,
        }),
        _ => (offer == Offer::Fresh).then_some(Way::NewAuthority),
    }
}

/// When the next try may start.
pub(crate) struct Retry {
    pub at: Instant,
    /// Whether the wait is for the network, and so ends when that returns.
    for_network: bool,
    /// Whether it is for the link to take up a new certificate.
    settling: bool,
    /// Whether it follows the failure of a try that the link did not depend on.
    optional: bool,
    unreachable: Backoff,
    failed: Backoff,
    denied: Backoff,
}

impl Retry {
    pub fn new() -> Self {
        Self {
            at: Instant::now(),
            for_network: false,
            settling: false,
            optional: false,
            unreachable: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            failed: Backoff::new(Duration::from_secs(2), Duration::from_mins(10)),
            denied: Backoff::new(Duration::from_secs(10), Duration::from_hours(1)),
        }
    }

    /// Whether a try may start. Failures that did not matter do not delay a `vital` one.
    pub fn allows(&mut self, vital: bool) -> bool {
        if vital && self.optional {
            *self = Self::new();
        }
        Instant::now() >= self.at
    }

    pub fn after_failure(&mut self, error: &Error, vital: bool) {
        self.optional = !vital;
        let backoff = match error {
            Error::Unreachable(_) => &mut self.unreachable,
            Error::Denied(_) => &mut self.denied,
            _ => &mut self.failed,
        };
        self.at = Instant::now() + backoff.next_delay();
        (self.for_network, self.settling) = (!matches!(error, Error::Denied(_)), false);
    }

    pub fn after_renewal(&mut self, pause: Duration) {
        *self = Self { at: Instant::now() + pause, ..Self::new() };
    }

    /// If the link refuses each new certificate too, enrolments must grow rare.
    pub fn after_enrolment(&mut self) {
        self.at = Instant::now() + SETTLE + self.denied.next_delay();
        (self.for_network, self.settling, self.optional) = (false, true, false);
    }

    pub fn is_settling(&self) -> bool {
        self.settling && Instant::now() < self.at
    }

    pub fn reach_changed(&mut self, from: Reach, to: Reach) {
        if self.settling && to == Reach::Up {
            *self = Self::new();
        } else if self.for_network && (to == Reach::Up || from == Reach::Silent) {
            self.at = Instant::now();
        }
    }
}

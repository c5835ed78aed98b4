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
    Renewal,
    /// The certificate is missing or has expired.
    Enrolment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Link,
    Bootstrap,
    /// With a bootstrap credential, but only if it leads to other CAs than the present ones.
    NewAuthority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    None,
    Old,
    /// It came while the agent ran, and has not been looked at.
    Fresh,
}

/// `forbidden` says that the link's own credentials may not ask.
pub(crate) fn way(need: Need, reach: Reach, offer: Offer, forbidden: bool) -> Option<Way> {
    let own = need != Need::None && reach == Reach::Up;
    let stranded = match reach {
        Reach::Up => own && forbidden,
        Reach::Refused => true,
        Reach::Silent => need == Need::Enrolment,
    };
    match offer {
        Offer::Old | Offer::Fresh if stranded => Some(Way::Bootstrap),
        Offer::Fresh => Some(Way::NewAuthority),
        _ => own.then_some(Way::Link),
    }
}

/// When the next try may start.
pub(crate) struct Retry {
    pub at: Instant,
    /// Whether the wait is for the network, and so ends when that returns.
    for_network: bool,
    /// Whether it is for the link to take up a new certificate.
    settling: bool,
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
            unreachable: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            failed: Backoff::new(Duration::from_secs(2), Duration::from_mins(10)),
            denied: Backoff::new(Duration::from_secs(10), Duration::from_hours(1)),
        }
    }

    pub fn after_failure(&mut self, error: &Error) {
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
        (self.for_network, self.settling) = (false, true);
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

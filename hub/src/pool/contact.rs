//! What is known of each neighbour, and what its endpoints are therefore taken for. No I/O.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Fault, report::Report};
use crate::filter::{Elsewhere, Pods};

/// A report counts for this long, and a neighbour that is out of reach for this long is dead.
pub(super) const FRESH: Duration = Duration::from_secs(10);

pub(super) type Contacts = BTreeMap<String, Contact>;

#[derive(Clone, Debug, Default)]
pub(super) struct Contact {
    /// Whether it has answered this hub, also before a restart. One that has not may be alive behind
    /// a firewall, or run YurtHub.
    pub met: bool,
    /// When it last reported, asked or unasked.
    pub heard: Option<Instant>,
    online: bool,
    kubelet_silent: bool,
    /// Its pods, and their digest.
    pods: Option<(Arc<Pods>, u64)>,
    /// The digest of this node's pods, as it has them.
    pub knows: u64,
    /// Why it does not answer, and since when.
    pub fault: Option<(Fault, Instant)>,
    /// When it last had this hub read its Lease, and relay a heartbeat.
    pub favours: [Option<Instant>; 2],
}

impl Contact {
    pub fn met() -> Self {
        Self { met: true, ..Self::default() }
    }

    pub fn answers(&self) -> bool {
        self.met && self.heard.is_some() && self.fault.is_none()
    }

    pub fn has(&self) -> u64 {
        self.pods.as_ref().map_or(0, |(_, digest)| *digest)
    }

    pub fn hear(&mut self, report: Report, now: Instant) {
        let Report { online, kubelet_silent, digest, has, pods } = report.vetted();
        (self.heard, self.online, self.kubelet_silent, self.knows) =
            (Some(now), online, kubelet_silent, has);
        // Pods that are out of date stay until the next report, which the old digest asks for.
        if let Some(pods) = pods {
            self.pods = Some((pods, digest));
        }
    }

    pub fn fail(&mut self, fault: Fault, now: Instant, is_online: bool) {
        // With the link up, a closed port is more likely a setting than a death.
        self.met &= !(fault == Fault::Foreign || fault == Fault::Closed && is_online);
        let since = self.fault.take().map_or(now, |(_, since)| since);
        self.fault = Some((fault, since));
    }

    /// `grace` is for a node that is there, but whose hub does not answer.
    pub fn verdict(&self, now: Instant, is_cut_off: bool, grace: Duration) -> Option<Elsewhere> {
        let pods = self.pods.as_ref().map(|(pods, _)| pods.clone());
        if !is_cut_off {
            return pods
                .filter(|it| self.is_fresh(now) && !it.noted.is_empty())
                .map(Elsewhere::Ahead);
        }
        let is_lost = self.fault.as_ref().is_some_and(|(fault, since)| {
            let silence = now - self.heard.map_or(*since, |heard| heard.max(*since));
            match fault {
                Fault::Unreachable(_) => silence >= FRESH,
                Fault::Closed | Fault::Broken(_) => silence >= grace.max(FRESH),
                Fault::Foreign | Fault::Untrusted(_) | Fault::Refused(..) => false,
            }
        });
        if self.met && is_lost || self.kubelet_silent && self.is_fresh(now) {
            return Some(Elsewhere::Dead);
        }
        pods.map(Elsewhere::Reported)
    }

    pub fn is_fresh(&self, now: Instant) -> bool {
        self.heard.is_some_and(|heard| now - heard < FRESH)
    }

    /// With the link up, an old report would only mislead at the start of the next outage.
    pub fn expire(&mut self, now: Instant) {
        if !self.is_fresh(now) {
            self.pods = None;
        }
    }
}

/// The neighbours that have just said that they reach the control plane.
pub(super) fn online(contacts: &Contacts, now: Instant) -> Vec<String> {
    let online =
        contacts.iter().filter(|(_, it)| it.online && it.fault.is_none() && it.is_fresh(now));
    online.map(|(node, _)| node.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::PodStatus;

    const GRACE: Duration = Duration::from_secs(40);

    fn word(contact: &Contact, now: Instant, is_cut_off: bool) -> &'static str {
        match contact.verdict(now, is_cut_off, GRACE) {
            Some(Elsewhere::Ahead(_)) => "ahead",
            Some(Elsewhere::Reported(_)) => "reported",
            Some(Elsewhere::Dead) => "dead",
            None => "",
        }
    }

    fn report() -> Report {
        let noted = [("n/web".into(), PodStatus::default())].into();
        Report {
            digest: 7,
            pods: Some(Arc::new(Pods { noted, ..Pods::default() })),
            ..Report::default()
        }
    }

    #[test]
    fn only_a_hub_that_is_cut_off_declares_dead_and_only_one_that_it_has_met() {
        let (start, unreachable) = (Instant::now(), Fault::Unreachable(String::new()));
        for (met, fault, seconds, cut_off, online) in [
            (true, unreachable.clone(), 9, "reported", "ahead"),
            (true, unreachable.clone(), 10, "dead", ""),
            (false, unreachable, 99, "reported", ""),
            (true, Fault::Closed, 39, "reported", ""),
            (true, Fault::Closed, 40, "dead", ""),
            (true, Fault::silence(), 40, "dead", ""),
            (true, Fault::Foreign, 99, "reported", ""),
            (true, Fault::Untrusted(String::new()), 99, "reported", ""),
            (true, Fault::Refused(403, String::new()), 99, "reported", ""),
        ] {
            let (mut contact, now) =
                (Contact { met, ..Contact::default() }, start + Duration::from_secs(seconds));
            contact.hear(report(), start);
            contact.fail(fault.clone(), start, false);
            contact.fail(fault.clone(), now, false);
            assert_eq!(
                [true, false].map(|cut| word(&contact, now, cut)),
                [cut_off, online],
                "{fault} {seconds}"
            );
            // It may be heard while it cannot be asked.
            contact.hear(Report { pods: None, ..report() }, now);
            assert_eq!((word(&contact, now, true), contact.has()), ("reported", 7), "{fault}");
        }
    }

    #[test]
    fn a_node_whose_kubelet_is_silent_is_dead_and_a_port_that_is_off_is_not() {
        let (mut contact, now) = (Contact::met(), Instant::now());
        contact.hear(Report { kubelet_silent: true, ..report() }, now);
        assert_eq!(word(&contact, now, true), "dead");
        contact.fail(Fault::Closed, now, true);
        contact.expire(now + GRACE);
        assert_eq!(word(&contact, now + GRACE, true), "");
    }
}

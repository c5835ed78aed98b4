//! What is known of each neighbour, and what its endpoints are therefore taken for. No I/O.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Fault, report::Report};
use crate::filter::{Elsewhere, Pods};

/// A report counts for this long, and a neighbour that is out of reach for this long is dead.
pub(super) const FRESH: Duration = Duration::from_secs(10);

/// Each change of a neighbour's pods has every slice filtered again, so none is taken sooner after the last.
const MIN_PAUSE: Duration = Duration::from_secs(1);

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
    pods_taken: Option<Instant>,
    /// Until it reports again. A node that is booting fails in other ways than one that is off.
    is_dead: bool,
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

    /// A YurtHub does not answer either, but is no fault.
    pub fn fails(&self) -> bool {
        self.fault.as_ref().is_some_and(|(fault, _)| *fault != Fault::Foreign)
    }

    pub fn has(&self) -> u64 {
        self.pods.as_ref().map_or(0, |(_, digest)| *digest)
    }

    pub fn hear(&mut self, report: Report, now: Instant) {
        let Report { online, kubelet_silent, digest, has, pods } = report.vetted();
        (self.heard, self.online, self.kubelet_silent, self.knows) =
            (Some(now), online, kubelet_silent, has);
        // Pods that are out of date stay until the next report, which the old digest asks for.
        let is_due = self.pods_taken.is_none_or(|taken| now - taken >= MIN_PAUSE);
        if let Some(pods) = pods.filter(|_| is_due) {
            (self.pods, self.pods_taken) = (Some((pods, digest)), Some(now));
        }
        self.is_dead &= kubelet_silent;
    }

    pub fn fail(&mut self, fault: Fault, now: Instant, is_online: bool) {
        // With the link up, a closed port is more likely a setting than a death.
        self.met &= !(fault == Fault::Foreign || fault == Fault::Closed && is_online);
        self.is_dead &= fault != Fault::Foreign;
        let since = self.fault.take().map_or(now, |(_, since)| since);
        self.fault = Some((fault, since));
    }

    /// `grace` is for a node that is there, but whose hub does not answer.
    pub fn verdict(
        &mut self,
        now: Instant,
        is_cut_off: bool,
        grace: Duration,
    ) -> Option<Elsewhere> {
        if !is_cut_off {
            // An old report would also mislead at the start of the next outage.
            (self.pods, self.is_dead) = (self.pods.take().filter(|_| self.is_fresh(now)), false);
        }
        let pods = self.pods.as_ref().map(|(pods, _)| pods.clone());
        if !is_cut_off {
            return pods.filter(|pods| !pods.noted.is_empty()).map(Elsewhere::Ahead);
        }
        let is_lost = self.fault.as_ref().is_some_and(|(fault, since)| {
            let silence = now - self.heard.map_or(*since, |heard| heard.max(*since));
            match fault {
                Fault::Unreachable(_) => silence >= FRESH,
                Fault::Closed | Fault::Broken(_) => silence >= grace.max(FRESH),
                _ => false,
            }
        });
        self.is_dead |= self.met && is_lost || self.kubelet_silent && self.is_fresh(now);
        if self.is_dead { Some(Elsewhere::Dead) } else { pods.map(Elsewhere::Reported) }
    }

    pub fn is_fresh(&self, now: Instant) -> bool {
        self.heard.is_some_and(|heard| now - heard < FRESH)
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
        match contact.clone().verdict(now, is_cut_off, GRACE) {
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
    fn a_dead_node_stays_so_while_it_boots_and_until_it_reports() {
        let (mut contact, now) = (Contact::met(), Instant::now());
        contact.fail(Fault::Unreachable(String::new()), now, false);
        assert_eq!(contact.verdict(now + FRESH, true, GRACE), Some(Elsewhere::Dead));
        contact.fail(Fault::Closed, now + FRESH, false);
        assert_eq!(word(&contact, now + FRESH, true), "dead");
        contact.hear(report(), now + FRESH);
        contact.hear(Report { digest: 8, ..report() }, now + FRESH);
        assert_eq!((word(&contact, now + FRESH, true), contact.has()), ("reported", 7));
    }

    #[test]
    fn a_node_whose_kubelet_is_silent_is_dead_and_a_port_that_is_off_is_not() {
        let (mut contact, now) = (Contact::met(), Instant::now());
        contact.hear(Report { kubelet_silent: true, ..report() }, now);
        assert_eq!(word(&contact, now, true), "dead");
        contact.fail(Fault::Closed, now, true);
        contact.verdict(now + GRACE, false, GRACE);
        assert_eq!(word(&contact, now + GRACE, true), "");
    }
}

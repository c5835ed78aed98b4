//! The certificate by which YurtHubs know a leader. Bothy's own hubs need none.
//!
//! An approver may rightly refuse it, as for an address that two sites use, and most pools would
//! not miss it. So it has no part in the status or the metrics, and only the log tells of it.

use std::{net::IpAddr, sync::Arc};

use bothy_daemon::with_each;
use bothy_enrol::{Metrics, Monitor, Renewal};
use bothy_link::Settings;
use tokio::sync::watch;

use super::{
    identity::POLICY,
    pki,
    serving::{Applicant, Callers, Port},
};

pub struct Leader {
    pub applicant: Applicant,
    pub settings: Settings,
    pub port: Port,
}

impl Leader {
    /// Keeps a certificate for whatever address the node leads at. The file outlasts the term.
    pub async fn run(self, leads_at: watch::Receiver<Option<IpAddr>>) {
        let keep = async |address: Option<IpAddr>| {
            self.port.send_replace(None);
            if let Some(address) = address {
                Box::pin(self.renewal(address).run()).await;
            }
        };
        with_each(leads_at, |address| Some(*address), keep).await;
    }

    fn renewal(&self, address: IpAddr) -> Renewal {
        let Self { applicant, settings, port } = self;
        Renewal {
            what: "certificate for YurtHub followers",
            remedy: "",
            link: applicant.link.clone(),
            settings: settings.clone(),
            holder: Arc::new(applicant.serving(Callers::Followers, address, port.clone())),
            offers: None,
            pending_key: applicant.pki.path(pki::LEADER_PENDING),
            policy: Some(POLICY),
            metrics: Metrics::default(),
            monitor: Monitor::default(),
        }
    }
}

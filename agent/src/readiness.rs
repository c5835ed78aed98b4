//! The member role's answer to `/readyz`.

use bothy_daemon::{election::Standing, probes, server::Body};
use bothy_link::{Link, State};
use http::Response;
use tokio::sync::watch;

use crate::cluster::Admission;

#[derive(Clone)]
pub struct Readiness {
    pub link: Link,
    pub standing: watch::Receiver<Standing>,
    pub admission: watch::Receiver<Admission>,
}

impl Readiness {
    pub fn answer(&self, query: &str) -> Response<Body> {
        probes::readiness(self.checks(), query)
    }

    fn checks(&self) -> [(&'static str, Result<String, String>); 3] {
        let link = match &*self.link.state().borrow() {
            State::Up => Ok("up".into()),
            State::Connecting => Err("connecting".into()),
            State::Doubtful => Err("the control plane is silent".into()),
            State::Down(cause) => Err(cause.to_string()),
        };
        let standing = self.standing.borrow().clone();
        let identity = match &*self.admission.borrow() {
            Admission::Admitted => Ok("no conflict is known".into()),
            Admission::Refused(why) => Err(why.clone()),
            _ if standing == Standing::Leading && link.is_ok() => Err("not checked yet".into()),
            _ => Ok("checked once this replica leads and the link is up".into()),
        };
        [("link", link), ("election", standing.check()), ("identity", identity)]
    }
}

//! The member role's answer to `/readyz`.

use bothy_daemon::{
    election::Standing,
    server::{self, Body},
};
use bothy_link::{Link, State};
use http::{Response, StatusCode};
use tokio::sync::watch;

use crate::cluster::Admission;

#[derive(Clone)]
pub struct Readiness {
    pub link: Link,
    pub standing: watch::Receiver<Standing>,
    pub admission: watch::Receiver<Admission>,
}

impl Readiness {
    /// One line for each check. As in Kubernetes, `exclude=NAME` in the query leaves one out.
    pub fn answer(&self, query: &str) -> Response<Body> {
        let (mut status, mut text) = (StatusCode::OK, String::new());
        for (name, outcome) in self.checks() {
            let excluded = query.split('&').any(|pair| pair.strip_prefix("exclude=") == Some(name));
            text += &match outcome {
                Ok(note) => format!("[+]{name} ok: {note}\n"),
                Err(why) if excluded => format!("[+]{name} excluded: {why}\n"),
                Err(why) => {
                    status = StatusCode::SERVICE_UNAVAILABLE;
                    format!("[-]{name} failed: {why}\n")
                }
            };
        }
        server::text(status, text)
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
        let election = match standing {
            Standing::Leading => Ok("leading".into()),
            // A rolling update stops the old leader only once its successor is ready.
            Standing::Following(leader) => Ok(format!("standing by for {leader}")),
            Standing::Unsure(why) => Err(why),
        };
        [("link", link), ("election", election), ("identity", identity)]
    }
}

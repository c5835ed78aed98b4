//! What the identity check allows so far.

use std::sync::Mutex;

use bothy_daemon::lock;
use tokio::sync::watch;
use tracing::{error, info};

use super::Replica;

/// In the state directory, so that a restart without the link does not undo a refusal.
const REFUSED: &str = "refused";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// Nothing may be done yet.
    Unchecked,
    /// The control plane has yet to answer. What is stored may be applied.
    Provisional,
    Admitted,
    /// Nothing may be done, for the reason given.
    Refused(String),
}

impl Admission {
    pub fn allows_acting(&self) -> bool {
        matches!(self, Self::Provisional | Self::Admitted)
    }
}

pub struct Door {
    admission: watch::Sender<Admission>,
    gate: watch::Sender<bool>,
    replica: Mutex<Replica>,
}

impl Door {
    pub fn new(replica: Replica) -> Self {
        let admission = watch::Sender::new(Admission::Unchecked);
        Self { admission, gate: watch::Sender::new(false), replica: Mutex::new(replica) }
    }

    pub fn admission(&self) -> watch::Receiver<Admission> {
        self.admission.subscribe()
    }

    /// True while admitted.
    pub fn gate(&self) -> watch::Receiver<bool> {
        self.gate.subscribe()
    }

    /// Whether the last check with this state directory admitted this member. None if there was none.
    pub fn knows(&self, name: &str, id: Option<&str>) -> Option<bool> {
        match lock(&self.replica).recorded.as_str() {
            "" => None,
            REFUSED => Some(false),
            recorded => id.map(|id| recorded == format!("{name} {id}")),
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(*self.admission.borrow(), Admission::Refused(_))
    }

    pub fn allow_stored(&self) {
        self.set(Admission::Provisional);
    }

    pub fn admit(&self, name: &str, id: Option<&str>) {
        if self.is_refused() {
            info!("the identity check now passes");
        }
        lock(&self.replica).record(&id.map(|id| format!("{name} {id}")).unwrap_or_default());
        self.set(Admission::Admitted);
    }

    pub fn refuse(&self, why: &str) {
        lock(&self.replica).record(REFUSED);
        if self.set(Admission::Refused(why.into())) {
            error!("not acting: {why}");
        }
    }

    pub fn close(&self) {
        self.set(Admission::Unchecked);
    }

    fn set(&self, new: Admission) -> bool {
        self.gate.send_replace(new == Admission::Admitted);
        self.admission.send_if_modified(|old| std::mem::replace(old, new.clone()) != new)
    }
}

//! One set's entry in the statuses, to which its worker and that worker's job both write.

use std::sync::{Arc, Mutex};

use bothy_daemon::lock;
use tokio::sync::watch;

use crate::{Progress, SetName, Status, Statuses, machine::Machine};

#[derive(Clone)]
pub struct Board {
    statuses: watch::Sender<Statuses>,
    set: SetName,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    status: Option<Status>,
    trouble: Option<String>,
    detail: String,
    progress: Option<Progress>,
}

impl Board {
    pub fn new(statuses: &watch::Sender<Statuses>, set: &SetName) -> Self {
        Self { statuses: statuses.clone(), set: set.clone(), notes: Arc::default() }
    }

    /// What a job has said goes with the phase and the target that it was about.
    pub fn show(&self, machine: Option<&Machine>) {
        self.edit(&mut |notes| {
            let status = machine.map(|machine| machine.journal().status());
            let about = |it: &Option<Status>| it.as_ref().map(|it| (it.phase, it.target.clone()));
            if about(&status) != about(&notes.status) {
                *notes = Notes::default();
            }
            notes.status = status;
            notes.trouble = machine.and_then(Machine::trouble).map(Into::into);
        });
    }

    pub fn detail(&self, detail: &str) {
        self.edit(&mut |notes| notes.detail = detail.into());
    }

    pub fn progress(&self, progress: &Progress) {
        self.edit(&mut |notes| notes.progress = Some(progress.clone()));
    }

    fn edit(&self, change: &mut dyn FnMut(&mut Notes)) {
        let mut notes = lock(&self.notes);
        change(&mut notes);
        let Notes { status, trouble, detail, progress } = &*notes;
        let detail = trouble.as_ref().unwrap_or(detail).clone();
        let status = status.clone().map(|it| Status { detail, progress: progress.clone(), ..it });
        self.statuses.send_if_modified(|statuses| match status {
            Some(new) => statuses.insert(self.set.clone(), new.clone()) != Some(new),
            None => statuses.remove(&self.set).is_some(),
        });
    }
}

//! Turns Services' faults into Events.

use std::{cell::RefCell, collections::HashMap, time::Instant};

use tracing::info;

use super::{
    Service,
    ledger::{Fault, Ledger, Pace},
};
use crate::{context::Context, queue::Queue};

pub struct Reporter<'a> {
    context: &'a Context,
    queue: &'a Queue,
    pace: Pace,
    /// By the Service's key, with its UID.
    ledgers: RefCell<HashMap<String, (String, Ledger)>>,
}

impl<'a> Reporter<'a> {
    /// It puts a Service's key into `queue` when that is due for another report.
    pub fn new(context: &'a Context, queue: &'a Queue, pace: Pace) -> Self {
        Self { context, queue, pace, ledgers: RefCell::default() }
    }

    /// Takes all the faults that the Service has now.
    pub fn report(&self, service: &Service, faults: Vec<Fault>) {
        let (key, now) = (service.metadata.key(), Instant::now());
        let mut ledgers = self.ledgers.borrow_mut();
        let (uid, ledger) = ledgers.entry(key.clone()).or_default();
        if *uid != service.metadata.uid {
            (*uid, *ledger) = (service.metadata.uid.clone(), Ledger::default());
        }
        let (due, next) = ledger.review(faults, self.pace, now);
        for (fault, repeat) in due {
            let (reason, cause) = (fault.reason, fault.message());
            info!(service = key, reason, cause, "reported a Service's fault");
            let subject = service.metadata.subject("v1", "Service");
            self.context.events.tell(subject, reason, &cause, repeat);
        }
        if let Some(next) = next {
            self.queue.push_after(&key, next.saturating_duration_since(now));
        }
    }

    pub fn forget(&self, key: &str) {
        self.ledgers.borrow_mut().remove(key);
    }
}

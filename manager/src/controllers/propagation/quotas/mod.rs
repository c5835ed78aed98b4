//! Holds bindings to the `overall` of their namespace's FederatedResourceQuotas.

use anyhow::Result;
use bothy_flags::Error;

use super::{Fleet, records::Binding};
use crate::{context::Context, flags::Given};

/// Whether, and how, quotas are enforced.
#[derive(Debug)]
pub struct Enforcement;

impl Enforcement {
    pub fn new(_given: &Given) -> Result<Self, Error> {
        Ok(Self)
    }
}

/// Lasts as long as the [`Fleet`].
pub struct Quotas;

impl Quotas {
    pub async fn new(_context: &Context, _enforcement: &Enforcement) -> Self {
        Self
    }
}

pub enum Charge {
    /// The binding may be written.
    Granted,
    /// The message for `QuotaExceeded`.
    Refused(String),
    /// Something is yet to be listed, or has just changed. The pass is to be tried again.
    NotYet,
}

impl Fleet<'_> {
    /// Whether `new` may replace `old`, in a write that has the version of `old` as its precondition.
    pub async fn charge(&self, _old: Option<&Binding>, _new: &Binding) -> Result<Charge> {
        Ok(Charge::Granted)
    }

    /// Until dropped. Brings a binding that was refused back when there may be room.
    pub async fn follow_quotas(&self) {}
}

//! From the command line and `--config` to settings. `docs/manager.md` is the reference.

mod gates;
mod peers;
mod selection;
mod table;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use bothy_daemon::logging::Format;
use bothy_flags::{
    Error,
    common::{self, namespace, per_second},
    values,
};
use bothy_rest::Limiter;

use crate::{
    controllers::{ALL, Controller},
    leadership::Election,
    webhooks,
};
pub use gates::gates;
use selection::Selection;
use table::Part;

pub type Given = bothy_flags::Given<Part>;

#[derive(Debug)]
pub struct Settings {
    pub kubeconfig: Option<PathBuf>,
    /// Those that are on, with their names.
    pub controllers: Vec<(&'static str, Box<dyn Controller>)>,
    pub election: Option<Election>,
    pub limit: Limiter,
    pub metrics: Option<SocketAddr>,
    pub probes: Option<SocketAddr>,
    pub webhooks: webhooks::Settings,
    pub verbosity: u8,
    pub log_format: Format,
    /// What has no effect, to be logged once logging has started.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn new(given: &Given) -> Result<Self, Error> {
        let selection = given.get("controllers", Selection::parse)?;
        let chosen = ALL.iter().filter(|entry| selection.runs(entry.name));
        let controllers = chosen.map(|entry| Ok((entry.name, (entry.configure)(given)?)));
        let rate = given.get(spelling(given, "rest-config-qps")?, per_second)?;
        let burst = given.number(spelling(given, "rest-config-burst")?, 1..=1_000_000)?;
        let webhooks = webhooks::Settings::new(given, |name| selection.runs(name))?;
        let mut settings = Self {
            kubeconfig: given.path("kubeconfig"),
            controllers: controllers.collect::<Result<_, Error>>()?,
            election: election(given)?,
            limit: Limiter::new(rate, burst),
            metrics: given.get(spelling(given, "metrics-addr")?, values::listener)?,
            probes: given.get(spelling(given, "health-probe-addr")?, values::listener)?,
            verbosity: given.number("v", 0..=u8::MAX)?,
            log_format: common::log_format(given)?,
            warnings: webhooks.warnings(given),
            webhooks,
        };
        settings.warnings.extend(gates::warnings(given)?);
        resync_period(given)?;
        for entry in given.entries() {
            let (name, part) = (entry.flag.name, entry.flag.role);
            let for_election = name.starts_with("leader-elect-")
                || name == "working-namespace" && !settings.webhooks.use_a_service();
            let idle = match part {
                Part::Controller(name) if !selection.runs(name) => Some(format!("{name} is off")),
                _ if for_election && settings.election.is_none() => {
                    Some("no leader is elected".into())
                }
                _ if name.ends_with("-burst") && rate == 0.0 => Some("no rate is set".into()),
                _ => None,
            };
            let idle = idle.map(|why| format!("{} has no effect: {why}", entry.label()));
            settings.warnings.extend(entry.judge()?.or(idle));
        }
        if settings.controllers.is_empty() {
            settings.warnings.push("--controllers leaves no controller on".into());
        }
        Ok(settings)
    }
}

/// Whether `--controllers` leaves this one on.
pub fn runs(given: &Given, controller: &str) -> Result<bool, Error> {
    Ok(given.get("controllers", Selection::parse)?.runs(controller))
}

/// `--resync-period`, for [`crate::reconcile::every`]. None is never.
pub fn resync_period(given: &Given) -> Result<Option<Duration>, Error> {
    match given.get("resync-period", values::nanoseconds)? {
        0 => Ok(None),
        _ => common::duration(given, "resync-period", common::SECOND).map(Some),
    }
}

fn election(given: &Given) -> Result<Option<Election>, Error> {
    if !given.get(spelling(given, "leader-elect")?, values::boolean)? {
        return Ok(None);
    }
    let mut place = given.get("working-namespace", namespace)?;
    if given.text("leader-elect-resource-namespace").is_some() {
        place = given.get("leader-elect-resource-namespace", namespace)?;
    }
    let name = given.get("leader-elect-resource-name", |name| {
        let valid = name.len() <= 253 && name.split('.').all(values::is_label);
        valid.then(|| name.into()).ok_or("expected lower-case letters, digits and dashes".into())
    })?;
    Ok(Some(Election { namespace: place, name, timing: common::election_timing(given)? }))
}

/// The name under which a flag with a synonym was given.
fn spelling(given: &Given, name: &'static str) -> Result<&'static str, Error> {
    let synonym = table::SYNONYMS.iter().find(|(usual, _)| *usual == name);
    match (given.entry(name), synonym.and_then(|(_, other)| given.entry(other))) {
        (Some(one), Some(other)) if one.value != other.value => Err(Error(format!(
            "{} and {} are one setting, and disagree: give only one",
            one.label(),
            other.label()
        ))),
        (None, Some(other)) => Ok(other.flag.name),
        _ => Ok(name),
    }
}

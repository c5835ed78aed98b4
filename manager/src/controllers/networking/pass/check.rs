//! Tells a Service's faults to the ServiceImport and the MultiClusterIngresses that name it.

use std::collections::BTreeSet;

use bothy_api::networking::derived_name;
use serde_json::Value;

use super::{
    super::{
        ingress::services,
        keeper::Keeper,
        records::{Import, Kind, Port},
    },
    survey::Survey,
};
use crate::reconcile::Next;

const IMPORT_FAILED: &str = "SyncDerivedServiceFailed";
const BACKEND_FAILED: &str = "SyncBackendFailed";

impl Keeper<'_> {
    pub fn check(&self, key: &str) -> Next {
        let (survey, events) = (self.survey(key), &self.context.events);
        if survey.is_taken {
            let name = derived_name(survey.name);
            self.complain(
                &survey,
                &format!("The Service {name} is somebody else's, and is left alone"),
            );
        }
        if let Some(import) = &survey.import {
            for (reason, text) in self.import_faults(&survey, import) {
                events.warn_about(import.id.subject(Kind::IMPORT), reason, &text);
            }
        }
        for wish in self.users_of(key) {
            let mut spec = wish.spec.clone();
            let backends = services(&mut spec).into_iter().filter(|it| it["name"] == survey.name);
            for text in backends.filter_map(|it| backend_fault(&survey, &it["port"])) {
                events.warn_about(wish.id.subject(Kind::MULTI_INGRESS), BACKEND_FAILED, &text);
            }
        }
        Next::Rest
    }

    /// Warns all who wait for the derived Service.
    pub(super) fn complain(&self, survey: &Survey, text: &str) {
        let events = &self.context.events;
        if let Some(import) = &survey.import {
            events.warn_about(import.id.subject(Kind::IMPORT), IMPORT_FAILED, text);
        }
        for wish in self.users_of(survey.key) {
            events.warn_about(wish.id.subject(Kind::MULTI_INGRESS), BACKEND_FAILED, text);
        }
    }

    fn import_faults(&self, survey: &Survey, import: &Import) -> Vec<(&'static str, String)> {
        let mut faults = Vec::new();
        if import.is_headless {
            faults.push((IMPORT_FAILED, "A Headless import gets no derived Service".into()));
        } else if import.ports.is_empty() {
            faults.push((IMPORT_FAILED, "An import with no ports gets no derived Service".into()));
        }
        if import.has_ips {
            let text = "spec.ips has no effect: each member gives the derived Service an address";
            faults.push(("UnsupportedField", text.into()));
        }
        let ports = survey.wanted().map(|it| it.ports).unwrap_or_default();
        faults.extend(ports.iter().filter_map(|it| Some((IMPORT_FAILED, unmatched(survey, it)?))));
        let reports = self.reports.group(survey.key);
        let senders = reports.iter().filter(|it| it.slice.is_some()).map(|it| &it.member);
        for member in BTreeSet::from_iter(senders.filter(|it| !survey.sources.contains(*it))) {
            let text = format!(
                "The endpoints of {member} are left out: no ServiceExport is propagated to it"
            );
            faults.push((IMPORT_FAILED, text));
        }
        faults
    }
}

/// Slices are matched with a Service's ports by name.
fn unmatched(survey: &Survey, port: &Port) -> Option<String> {
    let is_named = survey.service.as_ref()?.ports.iter().any(|it| it.name == port.name);
    let (service, number, name) = (survey.name, port.port?, &port.name);
    (!is_named).then(|| {
        format!("Port {number} gets no endpoints: the Service {service} has no port named {name:?}")
    })
}

/// `port` is that of a backend.
fn backend_fault(survey: &Survey, port: &Value) -> Option<String> {
    let name = survey.name;
    if let Some(derived) = survey.service.as_ref().and_then(|it| it.derived.as_ref()) {
        return Some(format!(
            "The Service {name} is itself derived: name {} instead",
            derived.source
        ));
    }
    let Some(port) = &survey.derived_port(port) else {
        return Some(format!(
            "The ServiceImport {name} gives the number {} to another port",
            port["number"]
        ));
    };
    let Some(wanted) = survey.wanted() else {
        return Some(match survey.service {
            Some(_) => format!("The Service {name} is an ExternalName, or has no ports"),
            None => {
                format!("There is no Service {name} on the control plane, and no ServiceImport")
            }
        });
    };
    let is_meant = |it: &&Port| port["name"] == it.name || port["number"].as_i64() == it.port;
    let Some(found) = wanted.ports.iter().find(is_meant) else {
        let port = port.get("name").unwrap_or(&port["number"]);
        let import = if wanted.derived.for_import { " that fits its ServiceImport" } else { "" };
        return Some(format!("The Service {name} has no port {port}{import}"));
    };
    let is_nowhere = survey.sources.is_empty();
    unmatched(survey, found)
        .or_else(|| is_nowhere.then(|| format!("The Service {name} is propagated to no member")))
}

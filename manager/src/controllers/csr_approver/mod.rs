//! Approves the certificates of nodes and members, and says why when it does not.
//!
//! `request` reads a CSR, `decision` and `serving` judge it, and `facts` asks the API server what
//! they need to know. Nothing is ever denied: an administrator may still approve.

mod decision;
mod der;
mod facts;
mod policy;
pub mod request;
mod serving;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use bothy_flags::{
    Error,
    Kind::{Bool, Int, List},
    flag,
};
use bothy_rest::{self as rest, Detail, Verb, escape};
use futures::future::LocalBoxFuture;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::{
    Api, Resource, ResourceExt,
    api::ObjectMeta,
    runtime::{self, watcher},
};
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::{Controller, Entry};
use crate::{
    context::Context,
    flags::Given,
    reconcile::{self, Next, lean_metadata},
};
use decision::{Facts, Kind, Refusal, Spec, Stop};
use facts::Inquirer;
use policy::Policy;

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "csrapprover",
    aliases: &["csr-approver-controller", "agentcsrapproving"],
    flags: &[
        flag("concurrent-csr-approver-workers", Int, "COUNT", "3", "How many CSRs are judged at a time."),
        flag("csr-extra-organizations", List, "NAME,...", "", "Further groups that a token may give a node. A final * stands for any ending."),
        flag("csr-hub-addresses", List, "IP,...", "169.254.2.1,fd00::2:1", "The addresses that every hub may serve on, besides loopback."),
        flag("csr-node-addresses", Bool, "", "true", "Let a hub's serving certificate name its node's own address, as YurtHub's does."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Approver {
        workers: given.number("concurrent-csr-approver-workers", 1..=100)?,
        policy: Policy::new(given)?,
        approved: Family::default(),
        refused: Family::default(),
    }))
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = CertificateSigningRequest)]
struct Csr {
    #[serde(deserialize_with = "lean_metadata")]
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Status {
    #[serde(default)]
    conditions: Vec<Value>,
}

impl Csr {
    fn is_pending(&self) -> bool {
        let ends =
            |one: &Value| matches!(one["type"].as_str(), Some("Approved" | "Denied" | "Failed"));
        self.metadata.deletion_timestamp.is_none() && !self.status.conditions.iter().any(ends)
    }
}

type Tally = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone, Debug)]
struct Approver {
    workers: u16,
    policy: Policy,
    approved: Tally,
    refused: Tally,
}

impl Controller for Approver {
    fn register(&self, registry: &mut Registry) {
        for kind in Kind::ALL {
            self.approved.get_or_create(&[("kind", kind.name())]).inc_by(0);
        }
        for reason in decision::REASONS {
            self.refused.get_or_create(&[("reason", reason)]).inc_by(0);
        }
        registry.register("bothy_csr_approved", "CSRs approved", self.approved.clone());
        registry.register("bothy_csr_refused", "CSRs left unapproved", self.refused.clone());
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let csrs = Api::<Csr>::all(context.client.clone());
            let watched = runtime::Controller::new(csrs, watcher::Config::default());
            let term = Arc::new((self.clone(), Inquirer::new(context.clone()), context.clone()));
            let judge = |csr: Arc<Csr>| {
                let term = term.clone();
                async move { term.0.judge(&csr, &term.1, &term.2).await }
            };
            reconcile::run(&context, watched, self.workers, judge).await;
        })
    }
}

impl Approver {
    async fn judge(&self, csr: &Csr, inquirer: &Inquirer, context: &Context) -> Result<Next> {
        if !csr.is_pending() {
            return Ok(Next::Rest);
        }
        let mut facts = Facts::default();
        loop {
            match decision::decide(&csr.spec, &self.policy, &facts) {
                Ok(kind) => return self.approve(csr, kind, context).await,
                Err(Stop::NotOurs) => return Ok(Next::Rest),
                Err(Stop::Refuse(refusal)) => return Ok(self.explain(csr, &refusal, context)),
                Err(Stop::Ask(question)) => inquirer.answer(question, &mut facts).await?,
            }
        }
    }

    async fn approve(&self, csr: &Csr, kind: Kind, context: &Context) -> Result<Next> {
        let (name, requester) = (csr.name_any(), &csr.spec.username);
        let mut conditions = csr.status.conditions.clone();
        conditions.push(json!({
            "type": "Approved",
            "status": "True",
            "reason": "AutoApproved",
            "message": format!("bothy-manager approved a {} certificate for {requester}", kind.name()),
        }));
        // With the version, so that it cannot land on another CSR that has since taken the name.
        let patch = json!({
            "metadata": {"uid": csr.uid(), "resourceVersion": csr.resource_version()},
            "status": {"conditions": conditions},
        });
        let path = format!("{}/{}/approval", Csr::url_path(&(), None), escape(&name));
        match context.api.write::<IgnoredAny>(Verb::Merge, &path, &patch, Detail::Metadata).await {
            // The watch brings whatever came between.
            Err(rest::Error { code: 404 | 409, .. }) => return Ok(Next::Rest),
            written => written.context("cannot approve")?,
        };
        info!(csr = name, requester, kind = kind.name(), "approved a CSR");
        self.approved.get_or_create(&[("kind", kind.name())]).inc();
        Ok(Next::Rest)
    }

    fn explain(&self, csr: &Csr, refusal: &Refusal, context: &Context) -> Next {
        let Refusal { reason, message, may_pass } = refusal;
        if context.events.warn(csr, reason, &format!("Not approved: {message}")) {
            let (name, requester) = (csr.name_any(), &csr.spec.username);
            warn!(csr = name, requester, reason, cause = message, "left a CSR unapproved");
            // Only YurtHubs would miss a leader's, and sites often use the same addresses.
            if !(*reason == decision::BAD_NAME && name.starts_with("bothy-leader-")) {
                self.refused.get_or_create(&[("reason", reason)]).inc();
            }
        }
        if *may_pass { Next::LookAgain } else { Next::Rest }
    }
}

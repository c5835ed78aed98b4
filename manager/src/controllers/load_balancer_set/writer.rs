//! The requests that bring one Service and its PoolServices into line.

use std::sync::Arc;

use bothy_api::pool_service::{FINALIZER, SERVICE_NAME};
use bothy_rest::{Detail, Error, Result, Verb, escape};
use k8s_openapi::api::core::v1::LoadBalancerIngress;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tracing::info;

use super::{
    aggregate,
    plan::{self, Plan},
    share::{API, Share},
};
use crate::{
    cache::{Cache, Cached, Pool},
    context::Context,
    events::{Repeat, Subject},
    reconcile::Next,
    services::{Fault, Service},
};

pub struct Writer<'a> {
    pub context: &'a Context,
    pub pools: &'a Cache<Pool>,
    pub shares: &'a Cache<Share>,
}

impl Writer<'_> {
    /// A 404 or a 409 means that something has changed meanwhile.
    pub async fn reconcile(&self, service: Arc<Service>, faults: &mut Vec<Fault>) -> Result<Next> {
        let owned = self.shares.group(&service.metadata.key());
        let selector = plan::selector(&service).map_err(|fault| faults.push(fault));
        let Ok(Some(selector)) = selector else {
            return self.dissolve(service, &owned).await;
        };
        let named = |name: &str| self.shares.get(&format!("{}/{name}", service.metadata.namespace));
        let mut plan = Plan::new(&service, selector, &self.pools.all(), &owned, named);
        let (entries, left_out) = aggregate::metadata(&service, &owned);
        faults.extend(plan.faults.drain(..).chain(left_out));

        let mut service = service;
        if !has_finalizer(&service) {
            let finalizers = [&service.metadata.finalizers[..], &[FINALIZER.into()]].concat();
            self.patch(&mut service, "", json!({"metadata": {"finalizers": finalizers}})).await?;
        }
        // What is refused holds up nothing else.
        let shares = self.carry_out(&service, plan).await;
        let status = self.show(&mut service, aggregate::ingress(&owned)).await;
        let entries = match entries {
            Some(entries) => self.patch(&mut service, "", json!({"metadata": entries})).await,
            None => Ok(()),
        };
        for (outcome, reason, what) in [
            (&shares, "CannotWritePoolService", "a PoolService"),
            (&status, aggregate::FAILED, "the pools' addresses"),
            (&entries, aggregate::FAILED, "the pools' labels or annotations"),
        ] {
            if let Err(error @ Error { code: 400 | 403 | 413 | 422, .. }) = outcome {
                let cause = format!("The API server refuses {what}: {:.700}", error.message);
                faults.push(Fault::new(reason, cause, "It will be tried again").passing());
            }
        }
        shares.and(status).and(entries).map(|()| Next::Rest)
    }

    /// Deletes the PoolServices of a Service that went without waiting for them. The control plane
    /// may have no garbage collector, and one would keep them for their other owner, the pool.
    pub async fn sweep(&self, key: &str) -> Result<Next> {
        let owned = self.shares.group(key);
        let is_left = owned.iter().any(|share| share.metadata.deletion_timestamp.is_none());
        let Some((namespace, name)) = key.split_once('/').filter(|_| is_left) else {
            return Ok(Next::Rest);
        };
        // The Service may be so new that the watch has yet to bring it.
        let named = escape(&format!("metadata.name={name}"));
        let path = format!("/api/v1/namespaces/{namespace}/services?fieldSelector={named}");
        let found = self.context.api.page(&path, Detail::Metadata).await?.items;
        if found.iter().flatten().next().is_some() {
            return Ok(Next::LookAgain);
        }
        self.delete(&owned).await.map(|()| Next::Rest)
    }

    async fn carry_out(&self, service: &Service, plan: Plan) -> Result<()> {
        let (events, key) = (&self.context.events, service.metadata.key());
        for share in &plan.conflicts {
            let text =
                format!("Service {key} needs this name for one of its pools, and goes without");
            events.warn_about(subject(share), plan::CONFLICT, &text);
        }
        let mut outcome = self.delete(&plan.delete).await;
        for object in &plan.create {
            match self.send(Verb::Create, &collection(service), object).await {
                Ok(()) => {
                    let name = object["metadata"]["name"].as_str();
                    info!(service = key, name, "created a PoolService");
                }
                // The watch will bring it.
                Err(Error { code: 409, .. }) => {}
                failed => outcome = outcome.and(failed),
            }
        }
        for (share, patch) in &plan.repair {
            let repaired = self.send(Verb::Merge, &share.path(), patch).await;
            if repaired.is_ok() {
                let text = format!("Its labels, owners and class were set back to those of {key}");
                events.tell(subject(share), "Modified", &text, Repeat::Always);
            }
            outcome = outcome.and(repaired);
        }
        outcome
    }

    /// Takes back all that a Service was given, and its finalizer last.
    async fn dissolve(&self, mut service: Arc<Service>, owned: &[Arc<Share>]) -> Result<Next> {
        if !owned.is_empty() {
            // The other addresses may be those of whoever serves it from now on.
            let (ours, mut kept) =
                (aggregate::ingress(owned), aggregate::defaulted(service.ingress()));
            kept.retain(|address| !ours.contains(address));
            self.show(&mut service, kept).await?;
            self.delete(owned).await?;
        } else if has_finalizer(&service) {
            if self.has_unseen(&service).await? {
                return Ok(Next::LookAgain);
            }
            let mut metadata = aggregate::metadata(&service, &[]).0.unwrap_or_default();
            let others = service.metadata.finalizers.iter().filter(|name| *name != FINALIZER);
            metadata["finalizers"] = others.cloned().collect();
            self.patch(&mut service, "", json!({"metadata": metadata})).await?;
        }
        Ok(Next::Rest)
    }

    /// Whether it has a PoolService so new that the watch has yet to bring it.
    async fn has_unseen(&self, service: &Service) -> Result<bool> {
        let selector = escape(&format!("{SERVICE_NAME}={}", service.metadata.name));
        let path = format!("{}?labelSelector={selector}&", collection(service));
        let (key, mut found) = (service.metadata.key(), false);
        let listing = self.context.api.list(&path, Detail::Metadata, |share| {
            found |= serde_json::from_str::<Share>(share.get())?.group() == Some(&key);
            Ok(())
        });
        listing.await.map(|_| found)
    }

    async fn delete(&self, shares: &[Arc<Share>]) -> Result<()> {
        let mut outcome = Ok(());
        for share in shares.iter().filter(|share| share.metadata.deletion_timestamp.is_none()) {
            let options = json!({"preconditions": {"uid": share.metadata.uid}});
            match self.send(Verb::Delete, &share.path(), &options).await {
                Ok(()) => info!(name = share.metadata.key(), "deleted a PoolService"),
                Err(Error { code: 404 | 409, .. }) => {}
                failed => outcome = outcome.and(failed),
            }
        }
        outcome
    }

    async fn show(
        &self,
        service: &mut Arc<Service>,
        ingress: Vec<LoadBalancerIngress>,
    ) -> Result<()> {
        if aggregate::defaulted(service.ingress()) == ingress {
            return Ok(());
        }
        self.patch(service, "/status", json!({"status": {"loadBalancer": {"ingress": ingress}}}))
            .await
    }

    /// Patches this version of the Service, and replaces it with the result.
    async fn patch(&self, service: &mut Arc<Service>, part: &str, mut patch: Value) -> Result<()> {
        patch["metadata"]["resourceVersion"] = json!(service.metadata.resource_version);
        let path = service.metadata.path("/api/v1", "services") + part;
        *service = self.context.api.write(Verb::Merge, &path, &patch, Detail::Whole).await?;
        Ok(())
    }

    async fn send(&self, verb: Verb, path: &str, body: &Value) -> Result<()> {
        self.context.api.write::<IgnoredAny>(verb, path, body, Detail::Whole).await.map(drop)
    }
}

fn has_finalizer(service: &Service) -> bool {
    service.metadata.finalizers.iter().any(|name| name == FINALIZER)
}

fn collection(service: &Service) -> String {
    format!("{API}/namespaces/{}/poolservices", service.metadata.namespace)
}

fn subject(share: &Share) -> Subject<'_> {
    share.metadata.subject("network.openyurt.io/v1alpha1", "PoolService")
}

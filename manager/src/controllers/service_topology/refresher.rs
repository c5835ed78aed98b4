//! Keeps the digests of one kind's objects current.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use bothy_api::pools::{Scope, TOPOLOGY_DIGEST, UPDATE_TRIGGER};
use bothy_rest::{Detail, Verb, found};
use k8s_openapi::jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::watch;
use tracing::debug;

use super::digest::{Digest, Memberships, Refresh, Seen, Step};
use crate::{
    cache::{Cache, Cached, while_complete},
    context::Context,
    queue::Queue,
    reconcile::{self, Next},
    services::{Endpoint, Endpoints, Fleet, Meta, Service, Slice},
};

/// What YurtHub filters. Its group is its Service's key.
pub trait Filtered: Cached {
    fn metadata(&self) -> &Meta;
    fn path(&self) -> String;
    /// With none, it is never written.
    fn endpoints(&self) -> &[Endpoint];
}

impl Filtered for Slice {
    fn metadata(&self) -> &Meta {
        &self.metadata
    }

    fn path(&self) -> String {
        self.metadata.path("/apis/discovery.k8s.io/v1", "endpointslices")
    }

    fn endpoints(&self) -> &[Endpoint] {
        // Kubernetes would undo our write, but passes on the one to the Endpoints.
        if self.is_mirrored { &[] } else { &self.endpoints }
    }
}

impl Filtered for Endpoints {
    fn metadata(&self) -> &Meta {
        &self.metadata
    }

    fn path(&self) -> String {
        self.metadata.path("/api/v1", "endpoints")
    }

    fn endpoints(&self) -> &[Endpoint] {
        &self.addresses
    }
}

pub struct Refresher<'a> {
    pub fleet: &'a watch::Receiver<Fleet>,
    /// Nothing is written before.
    pub start: Instant,
    pub delay: Duration,
    pub refreshes: &'a Counter,
}

impl Refresher<'_> {
    /// Until dropped.
    pub async fn run<T: Filtered>(&self, context: &Context, workers: u16) {
        let (services, objects) = (context.cache::<Service>(), context.cache::<T>());
        let act = async || self.follow(context, workers, &services, &objects).await;
        while_complete(&[&services, &objects], act).await;
    }

    async fn follow<T: Filtered>(
        &self,
        context: &Context,
        workers: u16,
        services: &Cache<Service>,
        objects: &Cache<T>,
    ) {
        let (queue, mut fleet) = (Queue::default(), self.fleet.clone());
        let memberships = RefCell::new(Memberships::of(&fleet.borrow_and_update()));
        let refreshes = RefCell::new(HashMap::<String, Refresh>::new());

        let push = |object: &T| queue.push(&object.metadata().key());
        let push_all = |service: &Service| {
            objects.group(&service.metadata.key()).iter().for_each(|object| push(object));
        };
        let on_service = |old: Option<&Service>, new: Option<&Service>| {
            if old.map(Service::scope) != new.map(Service::scope) {
                new.into_iter().for_each(push_all);
            }
        };
        let on_object = |old: Option<&T>, new: Option<&T>| {
            let [before, after] = [old, new].map(|one| one.map(|one| &one.metadata().uid));
            if let Some(old) = old.filter(|_| before != after) {
                refreshes.borrow_mut().remove(&old.metadata().key());
            }
            new.into_iter().for_each(push);
        };
        let on_fleet = async {
            while fleet.changed().await.is_ok() {
                memberships.replace(Memberships::of(&fleet.borrow_and_update()));
                let pooled = services.all().into_iter().filter(|s| s.scope() == Some(Scope::Pool));
                pooled.for_each(|service| push_all(&service));
            }
        };
        let refresh = async |key: &str| {
            let Some(object) = objects.get(key).filter(|one| !one.endpoints().is_empty()) else {
                refreshes.borrow_mut().remove(key);
                return Ok(Next::Rest);
            };
            let Some(service) = object.group().and_then(|key| services.get(key)) else {
                return Ok(Next::Rest);
            };
            let nodes = object.endpoints().iter().map(|endpoint| endpoint.node_name.as_str());
            let wanted = service.scope().map(|scope| memberships.borrow().digest(scope, nodes));
            let (metadata, now) = (object.metadata(), Instant::now());
            let generation = metadata.generation;
            let seen = Seen { digest: metadata.annotation(TOPOLOGY_DIGEST), generation };
            let delay = self.delay.max(self.start.saturating_duration_since(now));
            let step = (refreshes.borrow_mut().entry(key.into()).or_default())
                .step(&seen, wanted, delay, now);
            match step {
                Step::Rest => {}
                Step::Wait(due) => queue.push_after(key, due - now),
                Step::Write(digest) => {
                    let (last, clock) = (metadata.annotation(UPDATE_TRIGGER), Timestamp::now());
                    let trigger = (refreshes.borrow_mut().entry(key.into()).or_default())
                        .next_trigger(last, clock.as_second());
                    self.write(context, &*object, &digest, trigger).await?;
                    if let Some(refresh) = refreshes.borrow_mut().get_mut(key) {
                        refresh.wrote(digest, generation);
                    }
                    queue.push(key);
                }
            }
            Ok(Next::Rest)
        };
        let work = reconcile::work(context, &queue, workers, refresh);
        tokio::join!(services.follow(on_service), objects.follow(on_object), on_fleet, work);
    }

    async fn write(
        &self,
        context: &Context,
        object: &impl Filtered,
        digest: &Digest,
        trigger: i64,
    ) -> Result<()> {
        let annotations = json!({UPDATE_TRIGGER: trigger.to_string(), TOPOLOGY_DIGEST: digest});
        let (path, patch) = (object.path(), json!({"metadata": {"annotations": annotations}}));
        let written = context.api.write::<IgnoredAny>(Verb::Merge, &path, &patch, Detail::Metadata);
        if found(written.await).context("cannot refresh")?.is_some() {
            debug!(path, digest, "refreshed for YurtHub");
            self.refreshes.inc();
        }
        Ok(())
    }
}

//! What a controller is given to work with.

use std::{ops::Deref, sync::Arc};

use bothy_link::Link;
use bothy_rest::{Limiter, Rest};
use http::Uri;
use prometheus_client::registry::Registry;

use crate::{cache::Caches, client, events::Events, metrics::Reconciles, reconcile::Faults};

/// What all controllers have in common. It lasts as long as the process.
pub struct Shared {
    /// For kube's typed requests and watches.
    pub client: kube::Client,
    /// The same client, for requests that need only a few fields.
    pub api: Rest,
    /// The API server, as the manager reaches it.
    pub server: Uri,
    pub link: Link,
    pub caches: Caches,
    pub events: Events,
    pub reconciles: Reconciles,
    pub faults: Faults,
}

impl Shared {
    pub fn new(link: &Link, limit: Limiter, server: Uri, registry: &mut Registry) -> Self {
        let client = client::over(link, limit);
        Self {
            api: Rest::new(client.clone()),
            client,
            server,
            link: link.clone(),
            caches: Caches::default(),
            events: Events::new(registry),
            reconciles: Reconciles::new(registry),
            faults: Faults::default(),
        }
    }
}

/// [`Shared`], under one controller's name.
#[derive(Clone)]
pub struct Context {
    pub name: &'static str,
    shared: Arc<Shared>,
}

impl Context {
    pub fn new(name: &'static str, shared: Arc<Shared>) -> Self {
        Self { name, shared }
    }

    /// For a controller's second queue, which has metrics of its own.
    pub fn named(&self, name: &'static str) -> Self {
        Self::new(name, self.shared.clone())
    }
}

impl Deref for Context {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

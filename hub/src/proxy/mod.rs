//! The proxy port: sends each request to a view, the cache or upstream.

mod body;
mod events;
mod filtered;
pub(crate) mod needs;
mod opening;
mod read;
pub(crate) mod refill;
mod relay;
mod stored;
mod viewed;
mod watch;
mod write;

use std::sync::Arc;

use bothy_link::Link;
use http::{Request, StatusCode};
use hyper::body::Incoming;

pub(crate) use viewed::{for_neighbour, list_from_view};

use crate::{
    answer::{self, Response},
    cache::Cache,
    metrics::{Metrics, Uncached},
    request::{Call, Caller, Door, Verb},
};

pub(crate) struct Proxy {
    pub link: Link,
    /// The node's identity, as stored names have it.
    pub identity: Arc<str>,
    pub cache: Arc<Cache>,
    pub metrics: Metrics,
}

impl Proxy {
    pub async fn answer(&self, request: Request<Incoming>, door: Door) -> Response {
        let (head, body) = request.into_parts();
        let caller = Caller::of(&head.headers, door, &self.identity);
        let mut call = match caller.and_then(|caller| Call::new(head, caller)) {
            Ok(call) => call,
            Err(status) => return answer::failure(&status),
        };
        let is_heartbeat = self.cache.note_kubelet(&call);
        let meter = self.metrics.meter(&call);
        let response = self.route(&mut call, body).await;
        self.cache.clients.note(&call);
        if is_heartbeat {
            self.cache.note_renewal(&call, response.status());
        }
        if let Caller::Token(holder) = &call.caller
            && response.status() == StatusCode::UNAUTHORIZED
        {
            Box::pin(self.cache.doubt(holder)).await;
        }
        if response.status() == StatusCode::CREATED
            && matches!(call.caller, Caller::Node(_))
            && call.resource().is_some_and(|made| made.plural == "pods" && made.name.is_empty())
        {
            self.cache.mirror_pod_made.cancel();
        }
        let (client, method, uri) = (&call.client.0, &call.head.method, &call.head.uri);
        tracing::debug!(client, %method, %uri, status = response.status().as_u16(), "answered");
        meter.attach(response)
    }

    async fn route(&self, call: &mut Call, body: Incoming) -> Response {
        let (cache, reader) = (&self.cache, self.cache.filters.reader(call));
        let has_filters = match &reader {
            Some(reader) => Box::pin(cache.settled_lens(reader)).await.has_filters(),
            None => false,
        };
        // A cloud node keeps nothing, and has views only to filter or to share them.
        let cached = cache.catalog.keeps
            || matches!(call.verb, Verb::List | Verb::Watch)
                && (has_filters || cache.may_share(call));
        if let Some(token) = call.token().filter(|_| cached) {
            // Boxed, so that the node's own requests keep no room for it.
            match Box::pin(cache.identify(&token)).await {
                Ok(Some(holder)) => call.caller = Caller::Token(holder),
                Ok(None) => {}
                Err(refusal) => return answer::failure(&refusal),
            }
        }
        let body = match body::receive(call, body).await {
            Ok(body) => body,
            Err(status) => return answer::failure(&status),
        };
        let response = match (cached && call.caller.identity().is_some(), call.verb) {
            (_, Verb::Upgrade) => relay::upgrade(&self.link, call, body).await,
            (true, Verb::Get) => read::answer(cache, call).await,
            (true, Verb::List) => viewed::list(cache, call).await,
            (true, Verb::Watch) => viewed::watch(cache, call).await,
            (true, Verb::Write) => write::answer(cache, call, body).await,
            (_, verb) => {
                if cached && matches!(verb, Verb::Get | Verb::List | Verb::Watch) {
                    self.metrics.uncached(call, Uncached::Caller);
                }
                relay::stream(&self.link, call, body).await
            }
        };
        match reader {
            Some(reader) => Box::pin(filtered::apply(cache, call, reader, response)).await,
            None => response,
        }
    }
}

//! What the rest of the agent may know of the node, and ask in its name.

use std::{sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_link::Pace;
use bothy_wire::{Encoding, Message};
use bytes::Bytes;
use http::{Method, header::ACCEPT, request::Builder};
use tokio::time::sleep;

use crate::{
    answer::{self, Response},
    cache::{Cache, Queued},
    proxy::list_from_view,
    request::{Proof, Resource, Version},
    upstream,
    view::{Phase, View, ViewKey},
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(60);

/// Is shown the objects of a view, and whether they are upstream's present ones.
pub type Take<'a> = &'a (dyn Fn(&mut dyn Iterator<Item = Message>, bool) + Sync);

/// The node's own views and rights.
#[derive(Clone)]
pub struct Own(pub(crate) Arc<Cache>);

impl Own {
    /// Follows the Node for as long as kubelet, or [`hold`](Self::hold), keeps a view of it.
    pub async fn follow_node(&self, take: Take<'_>) {
        let query = self.0.own_node().query_name();
        self.follow(&|view| is_whole(view, &query), take).await;
    }

    /// The Node as it was last heard of, if a view of it is open.
    pub fn node(&self) -> Option<Message> {
        let query = self.0.own_node().query_name();
        self.0.views.all().iter().filter(|view| is_whole(view, &query)).find_map(|view| {
            let state = view.state();
            let replica = state.replica.as_ref()?;
            Some(Message::new(replica.shape.encoding, replica.items.values().next()?.clone()))
        })
    }

    /// Follows the node's pods likewise, in JSON.
    pub async fn follow_pods(&self, take: Take<'_>) {
        let name = self.0.node_pods().name();
        self.follow(&|view| view.name == name, take).await;
    }

    async fn follow(&self, suits: &(dyn Fn(&View) -> bool + Sync), take: Take<'_>) {
        let mut opened = self.0.views.openings();
        loop {
            let open = |view: &Arc<View>| suits(view) && !view.ended.is_cancelled();
            let found = self.0.views.all().into_iter().find(open);
            match found {
                Some(view) => drop(view.ended.run_until_cancelled(read(&view, take)).await),
                None => drop(opened.changed().await),
            }
        }
    }

    /// Whether the link is up.
    pub fn is_online(&self) -> bool {
        self.0.link.is_up()
    }

    /// Resolves once kubelet has announced a static pod through this hub.
    pub async fn mirror_pod_made(&self) {
        self.0.mirror_pod_made.cancelled().await;
    }

    /// Keeps both views fed for ever, which on a cloud node nothing else does.
    pub async fn hold(&self) {
        tokio::join!(self.hold_view(self.0.own_node()), self.hold_view(self.0.node_pods()));
    }

    async fn hold_view(&self, key: ViewKey) {
        let mut backoff = Backoff::new(FIRST_RETRY, MAX_RETRY);
        loop {
            if let Some(view) = self.0.lease(key.clone(), Proof::Node, Version::Any, true) {
                view.ended.cancelled().await;
            }
            sleep(backoff.next_delay()).await;
        }
    }

    /// The node's pods as a JSON PodList, or else a Status.
    pub async fn pods(&self) -> Response {
        let key = self.0.node_pods();
        if self.0.catalog.keeps {
            return list_from_view(&self.0, key).await;
        }
        let (uri, accept) = (key.uri("resourceVersion=0"), key.representation.header(true));
        match upstream::get(&self.0.link, &Proof::Node, &uri, &accept, Pace::Prompt).await {
            Ok(pods) => answer::typed(
                http::StatusCode::OK,
                pods.encoding.media_type(),
                answer::streamed(pods.chunks),
            ),
            Err(failure) => answer::failure(&answer::unavailable(failure)),
        }
    }

    /// Sends a request as the node, and returns the answer as JSON. An error has upstream's
    /// status, unless upstream is out of reach.
    pub async fn send(
        &self,
        mut request: Builder,
        body: Bytes,
    ) -> Result<Vec<u8>, (Option<u16>, String)> {
        let link = &self.0.link;
        if request.headers_ref().is_some_and(|headers| !headers.contains_key(ACCEPT)) {
            request = request.header(ACCEPT, Encoding::Json.media_type());
        }
        let exchange = async {
            self.0.online().await;
            upstream::send(link, &Proof::Node, request, body, Pace::Prompt).await?.object().await
        };
        tokio::select! {
            biased;
            () = link.unreachable() => Err((None, "the control plane is out of reach".into())),
            answer = exchange => answer.map_err(|failure| (failure.code(), failure.to_string())),
        }
    }

    /// Queues a JSON Event, which is uploaded when the link allows. False if the queue is full.
    pub fn record(&self, namespace: &str, event: Bytes) -> bool {
        let write = Queued {
            method: Method::POST.to_string(),
            path: Resource::core("events", namespace, "").path(),
            content_type: Encoding::Json.media_type().into(),
            subject: String::new(),
        };
        self.0.events.push(write, event)
    }
}

fn is_whole(view: &View, query: &str) -> bool {
    view.name.starts_with(query) && !view.key.representation.metadata
}

async fn read(view: &View, take: Take<'_>) {
    let mut changes = view.changes();
    loop {
        {
            let state = view.state();
            if let Some(replica) = state.replica.as_ref() {
                let items = replica.items.values().cloned();
                let mut items = items.map(|item| Message::new(replica.shape.encoding, item));
                take(&mut items, state.phase == Phase::Live);
            }
        }
        // The sender lives in `view`, so the wait cannot fail.
        let _ = changes.changed().await;
    }
}

//! The TLS port on which the API server asks for reviews.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_daemon::{
    describe,
    server::{self, Body, Budget, Socket, Source, descriptors},
};
use bothy_rest::Rest;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::{Hook, Request, certificate::Certificate};

/// How long the API server waits for a review.
pub const DEADLINE: Duration = Duration::from_secs(5);
/// A review holds its object twice, and etcd takes none above 1.5 MiB.
const MAX_BODY: usize = 4 << 20;
/// How many bodies are held at a time.
const MAX_REVIEWS: usize = 16;
const MAX_CONNECTIONS: usize = 512;
/// One address may hold a quarter of the connections.
const SHARES: usize = 4;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

type Refusal = (StatusCode, String);

pub struct Server {
    hooks: Vec<&'static Hook>,
    api: Rest,
    room: Semaphore,
    reviews: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Server {
    pub fn new(hooks: Vec<&'static Hook>, api: Rest, registry: &mut Registry) -> Arc<Self> {
        let reviews = Family::default();
        registry.register("bothy_webhook_reviews", "Reviews, by their result", reviews.clone());
        let server = Self { hooks, api, room: Semaphore::new(MAX_REVIEWS), reviews };
        for hook in &server.hooks {
            for result in ["changed", "unchanged", "error"] {
                server.tally(hook, result).inc_by(0);
            }
        }
        Arc::new(server)
    }

    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        certificate: watch::Receiver<Arc<Certificate>>,
        until: CancellationToken,
    ) {
        let budget = Budget::new(descriptors(4, MAX_CONNECTIONS), SHARES);
        server::accept(listener, &until, |stream, from| {
            let seat = budget.seat(Source::Address(from.ip().to_canonical()))?;
            let handshake = certificate.borrow().acceptor.accept(Socket::new(stream, seat));
            let (this, until) = (self.clone(), until.clone());
            let handler = move |request| this.clone().answer(request);
            Some(Box::pin(async move {
                match timeout(DEADLINE, handshake).await.unwrap_or_else(|late| Err(late.into())) {
                    Ok(stream) => server::converse(stream, until, handler).await,
                    Err(error) => debug!(%from, %error, "a handshake on the webhook port failed"),
                }
            }))
        })
        .await;
    }

    async fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> Response<Body> {
        let name = request.uri().path().strip_prefix('/');
        let Some(hook) = self.hooks.iter().find(|hook| name == Some(hook.name)) else {
            return server::text(StatusCode::NOT_FOUND, "no such webhook is on\n");
        };
        if request.method() != Method::POST {
            return server::text(StatusCode::METHOD_NOT_ALLOWED, "use POST\n");
        }
        let late = |_| Err((StatusCode::REQUEST_TIMEOUT, "the review took too long".into()));
        match timeout(DEADLINE, self.review(hook, request.into_body())).await.unwrap_or_else(late) {
            Ok(review) => {
                let json = HeaderValue::from_static("application/json");
                server::respond(StatusCode::OK, json, server::full(review.to_string()))
            }
            // The API server logs it, and lets the write through.
            Err((status, why)) => {
                self.tally(hook, "error").inc();
                debug!(webhook = hook.name, error = why, "cannot review");
                server::text(status, why + "\n")
            }
        }
    }

    async fn review(&self, hook: &Hook, body: Incoming) -> Result<Value, Refusal> {
        let _room = self.room.acquire().await;
        let body = Limited::new(body, MAX_BODY).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() {
                (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have {MAX_BODY} bytes"))
            } else {
                (StatusCode::BAD_REQUEST, describe(&*error))
            }
        });
        let body = body?.to_bytes();
        let unreadable =
            |error| (StatusCode::BAD_REQUEST, format!("not a review of ours: {error}"));
        let Review { request } = serde_json::from_slice(&body).map_err(unreadable)?;
        let patch = (hook.review)(&request, &self.api).await.map_err(|error| {
            let failed = |error: anyhow::Error| (StatusCode::BAD_GATEWAY, describe(&*error));
            error.downcast().map_or_else(failed, unreadable)
        })?;

        self.tally(hook, if patch.is_empty() { "unchanged" } else { "changed" }).inc();
        let mut response = json!({"uid": request.uid, "allowed": true});
        if !patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(Value::from(patch).to_string()).into();
        }
        Ok(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    }

    fn tally(&self, hook: &Hook, result: &'static str) -> Counter {
        self.reviews.get_or_create(&[("webhook", hook.name), ("result", result)]).clone()
    }
}

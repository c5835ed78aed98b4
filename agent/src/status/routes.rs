//! The routes of the status, the doctor and the cache. Only allowed users reach them.

use std::sync::Arc;

use bothy_api::status::{
    DOCTOR, PAGE, RENEW, STATUS,
    cache::{ENTRIES, OBJECTS, VERIFY, Verified},
};
use bothy_daemon::server::{Answering, Body, json, only, text};
use bothy_hub::{Route, Wanted};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};

use super::{Node, Site, page};

const ROOT: &str = "/";

impl Site {
    pub fn routes(self: &Arc<Self>) -> Vec<Route> {
        let routes = [ROOT, PAGE, STATUS, DOCTOR, RENEW, ENTRIES, OBJECTS, VERIFY].map(|path| {
            let site = self.clone();
            Route::new(path, move |request| -> Answering { Box::pin(site.clone().answer(request)) })
        });
        routes.into()
    }

    async fn answer(self: Arc<Self>, request: Request<Bytes>) -> Response<Body> {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let posted = [RENEW, VERIFY].contains(&path);
        let mut response = match (path, &self.node) {
            _ if posted && request.method() != Method::POST => only("POST"),
            _ if !posted && !matches!(*request.method(), Method::GET | Method::HEAD) => only("GET"),
            (OBJECTS, Some(node)) => node.objects(query).await,
            _ if !query.is_empty() => text(StatusCode::BAD_REQUEST, "this takes no parameters\n"),
            (ROOT | PAGE, _) => page::answer(&self.status().await),
            (STATUS, _) => json(&self.status().await),
            (DOCTOR, _) => json(&self.doctor().await),
            (VERIFY, _) => json(&self.verify().await),
            (RENEW, Some(node)) => node.renew(),
            (_, Some(node)) => json(&node.hub.entries()),
            (_, None) => text(StatusCode::CONFLICT, "this agent has no node role\n"),
        };
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    async fn verify(&self) -> Vec<Verified> {
        let mut all = Vec::new();
        for (name, store) in self.stores() {
            let bothy_store::Audit { intact, lost, damaged, problem } = store.audit().await;
            all.push(Verified { store: name.into(), intact, lost, damaged, problem });
        }
        all
    }
}

impl Node {
    async fn objects(&self, query: &str) -> Response<Body> {
        let objects = async { self.hub.objects(&Wanted::parse(query)?).await };
        match objects.await {
            Ok(objects) => json(&objects),
            Err(why) => text(StatusCode::BAD_REQUEST, why + "\n"),
        }
    }

    fn renew(&self) -> Response<Body> {
        let client = self.certificates.first().map(|(_, it)| it.condition()).unwrap_or_default();
        let why = match client.certificate {
            None => "the node has no certificate with which to ask for another: give it a token",
            Some(_) if client.due.is_none() => {
                "the node's certificate is kubelet's or a kubeconfig's, and not the agent's to renew"
            }
            Some(_) => {
                self.certificates.iter().for_each(|(_, certificate)| certificate.renew());
                return text(StatusCode::ACCEPTED, "the certificates are due now\n");
            }
        };
        text(StatusCode::CONFLICT, format!("{why}\n"))
    }
}

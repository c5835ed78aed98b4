//! Lets kube send over a link, in place of its own HTTP/1.1 connections.

use http::{HeaderValue, Request, header::USER_AGENT};
use http_body_util::BodyExt;
use tower::{ServiceBuilder, service_fn};
use tower_http::decompression::DecompressionLayer;

use crate::{Credential, Link, Pace};

/// The User-Agent of the requests that the agent makes for itself.
pub const AGENT: &str = concat!("bothy-agent/", env!("CARGO_PKG_VERSION"));

pub(crate) fn client(link: Link) -> kube::Client {
    let send = service_fn(move |mut request: Request<kube::client::Body>| {
        let link = link.clone();
        let watch = request
            .uri()
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
        let request = request.map(|body| body.map_err(std::io::Error::other).boxed_unsync());
        async move {
            link.send(Credential::Own, request, if watch { Pace::Stream } else { Pace::Prompt })
                .await
        }
    });
    kube::Client::new(
        ServiceBuilder::new().layer(DecompressionLayer::new()).service(send),
        "default",
    )
}

//! The way to the API server.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};
use bothy_link::{Credential, Link, Pace, Source, kubeconfig};
use bothy_rest::Limiter;
use http::{HeaderValue, Request, Uri, header::USER_AGENT};
use http_body_util::BodyExt;
use tokio_util::sync::CancellationToken;

use crate::metrics::REQUESTS;

const AGENT: &str = concat!("bothy-manager/", env!("CARGO_PKG_VERSION"));

/// `KUBECONFIG`, unless it is empty.
pub fn variable() -> Option<PathBuf> {
    env::var_os("KUBECONFIG").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// A link by `--kubeconfig`, `KUBECONFIG` or the pod's ServiceAccount, and its server's URL.
pub async fn connect(flag: Option<PathBuf>, hang_up: CancellationToken) -> Result<(Link, Uri)> {
    let (path, origin) = match (flag, variable()) {
        (Some(path), _) => (path, "--kubeconfig"),
        (None, Some(path)) => {
            let single = env::split_paths(&path).count() == 1;
            ensure!(single, "KUBECONFIG names several files: choose one with --kubeconfig");
            (path, "KUBECONFIG")
        }
        (None, None) => {
            let config = kube::Config::incluster()
                .context("--kubeconfig is required outside a pod with a ServiceAccount token")?;
            return Ok((Link::in_cluster(Default::default(), hang_up)?, config.cluster_url));
        }
    };
    ensure!(path.is_file() || !path.exists(), "{origin}: {path:?} is not a regular file");
    let server = kubeconfig::load(&path, None, None).await.context(origin)?.cluster_url;
    let link = Link::start(Source { path, ..Default::default() }, Default::default(), hang_up);
    Ok((link.await.context(origin)?, server))
}

/// A client whose every request, a watch's too, waits for `limit` and is counted.
pub fn over(link: &Link, limit: Limiter) -> kube::Client {
    let link = link.clone();
    let send = tower::service_fn(move |mut request: Request<kube::client::Body>| {
        let (link, limit) = (link.clone(), limit.clone());
        async move {
            let mut query = request.uri().query().unwrap_or_default().split('&');
            let watch = query.any(|pair| pair == "watch=true");
            let pace = if watch { Pace::Stream } else { Pace::Prompt };
            let method = request.method().to_string();
            request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
            let request = request.map(|body| body.map_err(std::io::Error::other).boxed_unsync());
            limit.wait().await;
            let answer = link.send(Credential::Own, request, pace).await;
            let status = answer.as_ref().map(|answer| answer.status().as_u16().to_string());
            let code = status.unwrap_or_else(|_| "<error>".into());
            REQUESTS.get_or_create(&[("code", code), ("method", method)]).inc();
            answer
        }
    });
    kube::Client::new(send, "default")
}

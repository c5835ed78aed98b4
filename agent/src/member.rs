//! The member role: the Work applier, with its link, its store and its two ports.

use std::{env, future::ready, sync::Arc};

use anyhow::{Context, Result, bail};
use bothy_daemon::server::{self, Body};
use bothy_link::{Link, kubeconfig};
use bothy_store::Store;
use futures::future::OptionFuture;
use http::{Method, Request, Response, StatusCode};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    flags::{self, Common},
    host, metrics,
    supervisor::Supervisor,
    works::{self, Works},
};

const STORE: &str = "works";

/// The role with its credentials read and its store open, but no port bound.
pub struct Member {
    settings: flags::Member,
    works: Works,
    store: Store,
}

/// The role with its ports bound.
pub struct Bound {
    role: Member,
    metrics: Option<TcpListener>,
    probes: Option<TcpListener>,
}

impl Member {
    pub async fn prepare(
        settings: flags::Member,
        common: &Common,
        hang_up: &CancellationToken,
        registry: &mut Registry,
    ) -> Result<Self> {
        let link = link(&settings, common, hang_up).await.context("--karmada-kubeconfig")?;
        let member = member_config(&settings).await?;
        let store = host::open_store(common, STORE).await?;
        metrics::add_link(registry, "member", &link);
        metrics::add_store(registry, STORE, &store);
        let applier = works::Settings {
            cluster_name: settings.cluster_name.clone(),
            workers: settings.workers,
            execution: true,
            work_status: true,
            resync: settings.resync,
            retries: settings.retries.clone(),
            control_plane_limit: settings.control_plane_limit.clone(),
            member_limit: settings.member_limit.clone(),
        };
        let interpreter = tokio::sync::watch::channel(Arc::default()).1;
        let works = Works::new(applier, link, member, store.clone(), interpreter, registry)?;
        Ok(Self { settings, works, store })
    }

    pub async fn bind(self) -> Result<Bound> {
        let listen = |listener: Option<_>| OptionFuture::from(listener.map(host::listen));
        let metrics = listen(self.settings.metrics).await.transpose()?;
        let probes = listen(self.settings.probes).await.transpose()?;
        Ok(Bound { role: self, metrics, probes })
    }
}

impl Bound {
    pub fn start(self, registry: Arc<Registry>, supervisor: &mut Supervisor) {
        let Member { settings, works, store } = self.role;
        info!(cluster = settings.cluster_name, "the member role has started");
        supervisor.close_last(store);
        supervisor.spawn("the Work applier", |shutdown| async move { works.run(shutdown).await });
        if let Some(listener) = self.metrics {
            let handler =
                move |request| ready(route(&request, &["/metrics"], || server::metrics(&registry)));
            supervisor.spawn("the metrics port", |stop| server::serve(listener, stop, handler));
        }
        if let Some(listener) = self.probes {
            // Neither probe looks at the link: an outage is when the agent is needed most.
            let ok = || server::text(StatusCode::OK, "ok");
            let handler = move |request| ready(route(&request, &["/healthz", "/readyz"], ok));
            supervisor.spawn("the probe port", |stop| server::serve(listener, stop, handler));
        }
    }
}

async fn link(
    settings: &flags::Member,
    common: &Common,
    hang_up: &CancellationToken,
) -> Result<Link, bothy_link::Error> {
    let context = settings.control_plane_context.as_deref();
    let config = kubeconfig::load(&settings.control_plane_kubeconfig, context, None).await?;
    let link = bothy_link::Settings { heartbeat: common.heartbeat, ..Default::default() };
    Link::start(&config, link, hang_up.clone())
}

async fn member_config(settings: &flags::Member) -> Result<kube::Config> {
    if let Some(path) = &settings.kubeconfig {
        return kubeconfig::load(path, None, None).await.context("--kubeconfig");
    }
    // karmada-agent would follow the variable. To pass over it could put Works in the wrong cluster.
    if env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty()) {
        bail!("the agent does not read KUBECONFIG: name the member with --kubeconfig, or unset it");
    }
    kube::Config::incluster()
        .context("--kubeconfig is required outside a pod with a ServiceAccount token")
}

fn route<B>(
    request: &Request<B>,
    paths: &[&str],
    answer: impl FnOnce() -> Response<Body>,
) -> Response<Body> {
    if !paths.contains(&request.uri().path()) {
        server::text(StatusCode::NOT_FOUND, format!("this port serves {}\n", paths.join(" and ")))
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        server::text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n")
    } else {
        answer()
    }
}

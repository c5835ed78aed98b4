//! The member role: its parts, who may run them, and their link, store and two ports.

mod certificate;
pub mod document;
mod secret;

use std::{env, future::ready, sync::Arc};

use anyhow::{Context, Result, bail};
use bothy_daemon::{apart, probes::route, server};
use bothy_hub::Route;
use bothy_link::Nearby;
use bothy_store::Store;
use futures::future::OptionFuture;
use http::{Request, StatusCode};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    cluster::{Cluster, Leadership, Replica},
    customizations::Customizations,
    exports::{self, Exports},
    flags::{self, Common},
    host, metrics, mirror,
    readiness::Readiness,
    status,
    supervisor::Supervisor,
    systemd::Pulse,
    works::{self, Works},
};

use certificate::Certificate;
pub use certificate::Credentials;
pub use secret::Place;

pub const STORE: &str = "works";

/// The role with its credentials read and its store open, but no port bound.
pub struct Member {
    settings: flags::Member,
    certificate: Certificate,
    cluster: Cluster,
    leadership: Leadership,
    readiness: Readiness,
    customizations: Customizations,
    works: Works,
    exports: Exports,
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
        let (credentials, name) = (settings.credentials.clone(), &settings.cluster_name);
        let certificate = Certificate::open(credentials, name, common, hang_up, registry).await?;
        let link = certificate.link();
        let member = member_client(&settings, hang_up).await?;
        let store = host::open_store(common, STORE).await?;
        metrics::add_link(registry, "member", &link);
        metrics::add_store(registry, STORE, &store);
        metrics::add_karmada(registry);
        let (cluster, leadership) = Cluster::new(
            settings.cluster.clone(),
            link.clone(),
            member.clone(),
            Replica::open(&common.root_dir),
            settings.election.clone(),
            registry,
        );
        let cluster = cluster.limited(&settings.control_plane_limit, &settings.member_limit);
        let (standing, admission) = (leadership.standing(), cluster.admission());
        let readiness = Readiness { link: link.clone(), standing, admission };
        let applier = works::Settings {
            cluster_name: settings.cluster_name.clone(),
            workers: settings.workers,
            execution: settings.controllers.execution,
            work_status: settings.controllers.work_status,
            resync: settings.resync,
            retries: settings.retries.clone(),
            control_plane_limit: settings.control_plane_limit.clone(),
            member_limit: settings.member_limit.clone(),
        };
        let central = |link| mirror::Source::control_plane(link, &settings.control_plane_limit);
        let directory = settings.interpreter_dir.as_deref();
        // Not behind the identity check, which a standby never makes.
        let customizations = Customizations::new(directory, central(&link), store.clone())?;
        let link = cluster.checked_link();

        let works = Works::new(
            applier,
            link.clone(),
            member.client,
            store.clone(),
            &customizations,
            registry,
        )?;
        let kinds = exports::Settings {
            service_export: settings.controllers.service_export,
            multi_cluster_service: settings.controllers.endpoint_slice_collect,
        };
        let exports = Exports::new(kinds, &settings.cluster_name, central(&link), &works);
        Ok(Self {
            settings,
            certificate,
            cluster,
            leadership,
            readiness,
            customizations,
            works,
            exports,
            store,
        })
    }

    pub async fn bind(self) -> Result<(Bound, status::Member)> {
        let listen = |listener: Option<_>| OptionFuture::from(listener.map(host::listen));
        let metrics = listen(self.settings.metrics).await.transpose()?;
        let probes = listen(self.settings.probes).await.transpose()?;
        let shown = status::Member {
            name: self.settings.cluster_name.clone(),
            readiness: self.readiness.clone(),
            certificate: self.certificate.monitor.clone(),
            store: self.store.clone(),
            works: self.works.overview.clone(),
            cluster: self.works.member(),
        };
        Ok((Bound { role: self, metrics, probes }, shown))
    }
}

impl Bound {
    pub fn pulse(&self) -> Option<Pulse> {
        Some((self.probes.as_ref()?.local_addr().ok()?, "/healthz"))
    }

    pub fn start(self, registry: Arc<Registry>, routes: Vec<Route>, supervisor: &mut Supervisor) {
        let Member {
            settings,
            certificate,
            cluster,
            leadership,
            readiness,
            customizations,
            works,
            exports,
            store,
        } = self.role;
        info!(cluster = settings.cluster_name, "the member role has started");
        supervisor.close_last(store);
        let loaded = customizations.loaded();
        supervisor.spawn("the customizations", |shutdown| customizations.run(shutdown));
        let renewal = certificate.run(works.member(), leadership.standing());
        supervisor.spawn("the member's certificate", |stop| async move {
            stop.run_until_cancelled(renewal).await;
        });
        supervisor.spawn("the member role", |shutdown| async move {
            let (loaded, works, exports) = (&loaded, &works, &exports);
            let act = |stop: CancellationToken| async move {
                if stop.run_until_cancelled(loaded.wait()).await.is_some() {
                    tokio::join!(works.run(stop.clone()), apart(exports.run(stop)));
                }
            };
            leadership.run(apart(cluster.run()), act, shutdown).await;
        });
        if let Some(listener) = self.metrics {
            let handler =
                move |request| ready(route(&request, &["/metrics"], || server::metrics(&registry)));
            supervisor.spawn("the metrics port", |stop| server::serve(listener, stop, handler));
        }
        if let Some(listener) = self.probes {
            let handler = move |request: &Request<_>| {
                let answer = || match request.uri().path() {
                    "/readyz" => readiness.answer(request.uri().query().unwrap_or_default()),
                    // Whatever the state of the link: an outage is when the agent is needed most.
                    _ => server::text(StatusCode::OK, "ok"),
                };
                route(request, &["/healthz", "/readyz"], answer)
            };
            supervisor.spawn("the probe port", |stop| {
                bothy_hub::serve_beside(listener, settings.allowed_uids, routes, handler, stop)
            });
        }
    }
}

async fn member_client(settings: &flags::Member, hang_up: &CancellationToken) -> Result<Nearby> {
    if let Some(path) = &settings.kubeconfig {
        return Nearby::follow(path, hang_up.clone()).await.context("--kubeconfig");
    }
    // karmada-agent would follow the variable. To pass over it could put Works in the wrong cluster.
    if env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty()) {
        bail!("the agent does not read KUBECONFIG: name the member with --kubeconfig, or unset it");
    }
    let config = kube::Config::incluster()
        .context("--kubeconfig is required outside a pod with a ServiceAccount token")?;
    Nearby::new(config).context("the pod's ServiceAccount")
}

//! Starts the node's link, and what keeps its certificates current.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use bothy_enrol::{Bootstrap, Cluster, Holder, Metrics, Monitor, Policy, Renewal, files};
use bothy_hub::Route;
use bothy_link::{Link, Settings, Source, State, Timestamp};
use futures::{FutureExt, future::BoxFuture};
use prometheus_client::registry::Registry;
use rustls::sign::CertifiedKey;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    client::{self, Lent, Own},
    leader::Leader,
    pki::{self, Pki},
    serving::{Applicant, Callers},
    stand_in::StandIn,
    token::{self, Tokens},
    yurthub::YurtHub,
};
use crate::{
    flags::{self, Common, Credentials, Enrolment},
    host,
    supervisor::Supervisor,
};

/// Earlier than kubelet: what is left of a certificate is the longest outage that it survives.
pub const POLICY: Policy = Policy { threshold: 1.0 / 3.0, pause: Duration::from_secs(2) };
const REMEDY: &str =
    "to enrol, give a fresh token by POST /v1/token, --bootstrap-file or --join-token";

pub struct Identity {
    pub link: Link,
    node: String,
    pki: Pki,
    settings: Settings,
    /// Whether the link may be without a certificate at first.
    waits: bool,
    tokens: Option<Arc<Tokens>>,
    lifetime: Option<Duration>,
    yurthub: YurtHub,
    /// The client certificate, and then the serving one.
    pub certificates: Vec<(&'static str, Monitor)>,
    tasks: Vec<(&'static str, BoxFuture<'static, ()>)>,
}

impl Identity {
    pub async fn prepare(
        node: &flags::Node,
        common: &Common,
        hang_up: &CancellationToken,
        registry: &mut Registry,
    ) -> Result<Self> {
        let pki = Pki::new(&common.root_dir);
        let (servers, heartbeat) = (node.servers.clone(), common.heartbeat);
        let settings = Settings { servers, balance: node.balance, heartbeat };
        let link = start_link(node, common, &pki, settings.clone(), hang_up.clone()).await?;
        let waits = !matches!(node.credentials, Credentials::Kubeconfig(_));
        let (name, tasks) = (node.name.clone(), Vec::new());
        let (lifetime, yurthub) = (common.certificate_lifetime, YurtHub::new(node, common));
        let mut this = Self {
            link,
            node: name,
            pki,
            settings,
            waits,
            tokens: None,
            lifetime,
            yurthub,
            certificates: Vec::new(),
            tasks,
        };

        let lent = Arc::new(Lent(this.link.clone()));
        let mut renewal = this.renewal("client certificate", lent, pki::CLIENT_PENDING, registry);
        if let Some(holder) = this.client(node).await? {
            let (pki, settings) = (this.pki.clone(), this.settings.clone());
            let lent = node.credentials != Credentials::Enrolled;
            let tokens = Tokens::load(holder.clone(), lent, pki, settings, &node.enrolment).await;
            let offers = Some(tokens.offers.subscribe());
            renewal = Renewal { holder, offers, remedy: REMEDY, ..renewal };
            let tokens = Arc::new(tokens);
            this.tokens = Some(tokens.clone());
            let follow = async move { Bootstrap::follow_files(&tokens.offers).await };
            this.tasks.push(("the watch on --bootstrap-file", follow.boxed()));
        } else {
            renewal.policy = None;
        }
        this.tasks.push(("the client certificate's renewal", renewal.run()));
        Ok(this)
    }

    /// What keeps a client certificate that the agent obtains. None if it could use none.
    async fn client(&self, node: &flags::Node) -> Result<Option<Arc<dyn Holder>>> {
        let (pki, link, user) = (self.pki.clone(), self.link.clone(), super::user(&node.name));
        let request =
            client::request(&node.name, node.enrolment.organizations.clone(), self.lifetime);
        let is_the_nodes = link.certificate().is_some_and(|lent| lent.common_name == user);
        match &node.credentials {
            Credentials::Enrolled => {
                let own = Own { pki, settings: self.settings.clone(), link, request };
                self.yurthub.hand_over_client(&self.pki, node).await;
                own.restore().await;
                Ok(Some(Arc::new(own)))
            }
            Credentials::Kubeconfig(path) if !(path.is_file() && is_the_nodes) => {
                ensure!(
                    node.enrolment == Enrolment::default(),
                    "--node-kubeconfig: to go with the flags for an enrolment, {path:?} must be a \
                     file with a client certificate for {user}"
                );
                Ok(None)
            }
            _ => Ok(Some(Arc::new(StandIn { pki, link, request }))),
        }
    }

    /// The certificate for a TLS port at `address`, as it comes and is renewed.
    pub async fn serve_at(
        &mut self,
        address: IpAddr,
        registry: &mut Registry,
    ) -> watch::Receiver<Option<Arc<CertifiedKey>>> {
        let (sender, port) = watch::channel(None);
        let serving = self.applicant().serving(Callers::Pods, address, sender);
        self.yurthub.hand_over_serving(&self.pki, &self.link).await;
        self.pki.warn_of_damage(pki::SERVING).await;
        // Now, so that a pod that comes at once after a reboot is not turned away.
        serving.held().await;
        let renewal =
            self.renewal("serving certificate", Arc::new(serving), pki::SERVING_PENDING, registry);
        self.tasks.push(("the serving certificate's renewal", renewal.run()));
        port
    }

    /// The certificate for the multiplexer port, while `leads_at` holds an address.
    pub fn lead_at(
        &mut self,
        leads_at: watch::Receiver<Option<IpAddr>>,
    ) -> watch::Receiver<Option<Arc<CertifiedKey>>> {
        let (port, certificate) = watch::channel(None);
        let leader = Leader { applicant: self.applicant(), settings: self.settings.clone(), port };
        self.tasks.push(("the leader certificate's renewal", leader.run(leads_at).boxed()));
        certificate
    }

    fn applicant(&self) -> Applicant {
        let (node, pki, link) = (self.node.clone(), self.pki.clone(), self.link.clone());
        Applicant { node, pki, link, lifetime: self.lifetime }
    }

    pub fn token_route(&self) -> Route {
        let tokens = self.tokens.clone();
        Route::new(token::PATH, move |request| token::answer(tokens.clone(), request))
    }

    /// An outage leaves a node ready, since its cache answers. An expiry that the API server has
    /// confirmed does not: that is the sign on which `yurtadm renew certificate` hands over a token.
    pub fn readiness(&self) -> Box<dyn Fn() -> Result<(), String> + Send + Sync> {
        let (link, waits) = (self.link.clone(), self.waits);
        let lacks_one = move |link: &Link| match link.certificate() {
            Some(held) => link.is_refused() && held.not_after < Timestamp::now(),
            None => waits,
        };
        Box::new(move || {
            let state = link.state().borrow().clone();
            match state {
                State::Down(cause) if lacks_one(&link) => Err(cause.to_string()),
                _ => Ok(()),
            }
        })
    }

    pub fn start(self, supervisor: &mut Supervisor) {
        for (name, task) in self.tasks {
            supervisor.spawn(name, |shutdown| shutdown.run_until_cancelled_owned(task).map(drop));
        }
    }

    fn renewal(
        &mut self,
        what: &'static str,
        holder: Arc<dyn Holder>,
        pending_key: &str,
        registry: &mut Registry,
    ) -> Renewal {
        let (name, monitor) = (what.trim_end_matches(" certificate"), Monitor::default());
        self.certificates.push((name, monitor.clone()));
        Renewal {
            what,
            remedy: "",
            link: self.link.clone(),
            settings: self.settings.clone(),
            holder,
            offers: None,
            pending_key: self.pki.path(pending_key),
            policy: Some(POLICY),
            metrics: Metrics::registered(registry, name),
            monitor,
        }
    }
}

async fn start_link(
    node: &flags::Node,
    common: &Common,
    pki: &Pki,
    settings: Settings,
    hang_up: CancellationToken,
) -> Result<Link> {
    let renewed = (node.credentials != Credentials::Enrolled).then(|| pki.path(pki::STAND_IN));
    let source = |path| Source { path, same_user: true, renewed, context: None };
    let name = match &node.credentials {
        Credentials::Kubeconfig(path) => {
            let link = Link::start(source(path.clone()), settings, hang_up).await;
            return link.context("--node-kubeconfig");
        }
        Credentials::Kubelet { authority, certificate } => {
            let [authority, pair] = [authority, certificate].map(|path| path.to_string_lossy());
            let user = json!({"client-certificate": pair, "client-key": pair});
            let cluster = Cluster::at(settings.servers.first().context("--server-addr is empty")?);
            let kubeconfig = cluster.kubeconfig(Some(&authority), user);
            files::write(&pki.path(pki::KUBELET_KUBECONFIG), kubeconfig)
                .await
                .context("--root-dir")?;
            pki::KUBELET_KUBECONFIG
        }
        Credentials::Enrolled => {
            host::state_dir(common, pki::DIR)?;
            pki::KUBECONFIG
        }
    };
    // The cache is stored under this name, whatever becomes of the certificate.
    Ok(Link::start_as(&super::user(&node.name), source(pki.path(name)), settings, hang_up).await)
}

//! The member's certificate for the control plane: what to ask for, who asks, and where it is kept.

use std::{
    future::pending,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bothy_daemon::{election::Standing, lock};
use bothy_enrol::{
    Bootstrap, Error, Held, Holder, Issued, Metrics, Monitor, Names, Policy, Purpose, Renewal,
    Request, Subject, files,
};
use bothy_link::{Link, Proof, Server, Source, Timestamp};
use futures::{FutureExt, future::BoxFuture};
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    document::Document,
    secret::{Place, Secret, Sharing},
};
use crate::{flags::Common, works::rest::Rest};

const DIRECTORY: &str = "member-pki";
const GROUP: &str = "system:karmada:agents";
/// What `karmadactl register` asks for.
const FIRST_LIFETIME: Duration = Duration::from_hours(365 * 24);
const REMEDY: &str = "put a new token in --karmada-bootstrap-file, restart with one in \
    --karmada-join-token, or replace --karmada-kubeconfig";

/// Where the credentials for the control plane come from.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// One that is ready-made. The agent never writes to it.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Empty for the kubeconfig's own.
    pub servers: Vec<Server>,
    pub bootstrap: Vec<Bootstrap>,
    /// None unless the agent renews its certificate.
    pub policy: Option<Policy>,
    pub secret: Option<Place>,
}

/// The link's certificate, and the file in which the agent keeps those that it obtains.
pub struct Keeper {
    pub link: Link,
    pub file: PathBuf,
    /// The ready-made kubeconfig.
    given: Option<PathBuf>,
    cluster_name: String,
    lifetime: Option<Duration>,
    /// What this process has obtained and not yet seen in the Secret, and whether a token led to it.
    pub unshared: Mutex<Option<(Proof, bool)>>,
    /// Held by whoever decides what `file` is to hold.
    pub turn: tokio::sync::Mutex<()>,
}

pub struct Certificate {
    settings: Credentials,
    link_settings: bothy_link::Settings,
    keeper: Arc<Keeper>,
    metrics: Metrics,
    pub monitor: Monitor,
}

impl Certificate {
    /// Starts the link, which stays down until there is a certificate.
    pub async fn open(
        settings: Credentials,
        cluster_name: &str,
        common: &Common,
        hang_up: &CancellationToken,
        registry: &mut Registry,
    ) -> Result<Self> {
        let file = common.root_dir.join(DIRECTORY).join(format!("{cluster_name}.conf"));
        let given = settings.kubeconfig.clone();
        let source = Source {
            path: given.clone().unwrap_or_else(|| file.clone()),
            context: settings.context.clone(),
            renewed: given.as_ref().map(|_| file.clone()),
            same_user: false,
        };
        let link_settings = bothy_link::Settings {
            servers: settings.servers.clone(),
            heartbeat: common.heartbeat,
            ..Default::default()
        };
        let (on, until) = (link_settings.clone(), hang_up.clone());
        let link = match &given {
            Some(path) if path.exists() || settings.bootstrap.is_empty() => {
                let link = Link::start(source, on, until).await.context("--karmada-kubeconfig")?;
                let renewable =
                    path.is_file() && link.config().as_ref().and_then(Proof::of).is_some();
                ensure!(
                    renewable || settings.policy.is_none(),
                    "--karmada-kubeconfig: to be renewed, {path:?} must be a file with a client certificate"
                );
                link
            }
            _ => Link::start_as(&user(cluster_name), source, on, until).await,
        };
        let (unshared, turn) = Default::default();
        let keeper = Keeper {
            link,
            file,
            given,
            cluster_name: cluster_name.into(),
            lifetime: common.certificate_lifetime,
            unshared,
            turn,
        };
        let metrics = Metrics::registered(registry, "member");
        Ok(Self {
            settings,
            link_settings,
            keeper: Arc::new(keeper),
            metrics,
            monitor: Monitor::default(),
        })
    }

    pub fn link(&self) -> Link {
        self.keeper.link.clone()
    }

    /// Never returns.
    pub async fn run(self, member: Rest, standing: watch::Receiver<Standing>) {
        let offers = watch::Sender::new(self.settings.bootstrap.clone());
        let sharing = watch::Sender::new(Sharing::Unknown);
        let share = async {
            let Some(place) = &self.settings.secret else {
                sharing.send_replace(Sharing::Alone);
                return pending().await;
            };
            let context = self.settings.context.as_deref();
            Secret { place, context, member: &member, keeper: &self.keeper, sharing: &sharing }
                .run()
                .await;
        };
        tokio::join!(
            share.boxed(),
            Bootstrap::follow_files(&offers).boxed(),
            self.renew(&offers, sharing.subscribe(), standing).boxed(),
        );
    }

    /// Replicas that share a Secret leave the asking to the one that led last, so that a member
    /// whose API server is down still renews. The others only report on the certificate.
    async fn renew(
        &self,
        offers: &watch::Sender<Vec<Bootstrap>>,
        mut sharing: watch::Receiver<Sharing>,
        mut standing: watch::Receiver<Standing>,
    ) {
        let (mut led, mut asked, mut renewal) = (false, None, pending().boxed());
        loop {
            match *standing.borrow_and_update() {
                Standing::Leading => led = true,
                Standing::Following(_) => led = false,
                Standing::Unsure(_) => {}
            }
            let asks = match *sharing.borrow_and_update() {
                Sharing::Unknown => None,
                Sharing::Alone => Some(true),
                Sharing::Shared => Some(led),
            };
            if std::mem::replace(&mut asked, asks) != asks {
                renewal = self.renewal(offers.subscribe(), asks == Some(true)).run();
            }
            tokio::select! {
                () = &mut renewal => return,
                Ok(()) = sharing.changed() => {}
                Ok(()) = standing.changed() => {}
            }
        }
    }

    fn renewal(&self, offers: watch::Receiver<Vec<Bootstrap>>, asks: bool) -> Renewal {
        Renewal {
            what: "member's certificate",
            remedy: REMEDY,
            link: self.link(),
            settings: self.link_settings.clone(),
            holder: self.keeper.clone(),
            offers: Some(offers),
            pending_key: self.keeper.file.with_extension("pending.key"),
            policy: self.settings.policy.filter(|_| asks),
            metrics: self.metrics.clone(),
            monitor: self.monitor.clone(),
        }
    }
}

fn user(cluster_name: &str) -> String {
    format!("system:karmada:agent:{cluster_name}")
}

impl Keeper {
    /// Whom the certificate names, or will.
    pub fn user(&self) -> String {
        self.link.certificate().map_or_else(|| user(&self.cluster_name), |held| held.common_name)
    }

    pub fn in_use(&self) -> Option<Proof> {
        Proof::of(&self.link.config()?)
    }

    /// Whether the server and the certificate authority come from a ready-made kubeconfig.
    pub fn is_given(&self) -> bool {
        self.given.as_ref().is_some_and(|path| path.exists())
    }

    pub async fn store(&self, kubeconfig: String) -> Result<(), Error> {
        files::keep(&self.file, kubeconfig).await;
        Ok(self.link.reload().await?)
    }
}

impl Holder for Keeper {
    fn held(&self) -> BoxFuture<'_, Held> {
        Box::pin(async {
            let Some(config) = self.link.config() else { return Held::default() };
            Held::of(&config).await
        })
    }

    /// As karmada-agent asks: for the subject and the lifetime that it has.
    fn request<'a>(&'a self, held: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        let first = || Subject { common_name: self.user(), organizations: [GROUP.into()].into() };
        let held = held.certificate.as_ref();
        let request = Request {
            prefix: self.cluster_name.clone(),
            subject: held.map_or_else(first, |held| held.subject.clone()),
            names: Names::default(),
            signer: Request::CLIENT_SIGNER,
            purpose: Purpose::Client,
            lifetime: self.lifetime.or(Some(held.map_or(FIRST_LIFETIME, |held| held.lifetime()))),
        };
        std::future::ready(Ok(request)).boxed()
    }

    fn keep<'a>(&'a self, issued: &'a Issued) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            let _turn = self.turn.lock().await;
            let cluster = issued.cluster.clone().or(self.held().await.cluster);
            let cluster =
                cluster.ok_or_else(|| Error::Failed("no control plane is known".into()))?;
            let kubeconfig = cluster.kubeconfig(None, issued.pair.user());
            let proof = Document::parse(kubeconfig.as_bytes(), None).and_then(|read| read.proof());
            let proof = proof.map_err(|why| Error::Failed(format!("the new kubeconfig {why}")))?;
            let old = self.in_use().filter(|old| *old != proof && self.is_given());
            if old.is_some_and(|old| !proof.supersedes(&old, Timestamp::now())) {
                return Err(Error::Denied(
                    "the new certificate is not used: --karmada-kubeconfig has a valid one that is \
                     later, or for another certificate authority"
                        .into(),
                ));
            }
            *lock(&self.unshared) = Some((proof, issued.cluster.is_some()));
            self.store(kubeconfig).await
        })
    }

    fn report(&self, problem: Option<&str>, usable: bool) {
        self.link.explain(problem.filter(|_| !usable).map(String::from));
    }
}

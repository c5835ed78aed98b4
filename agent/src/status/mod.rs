//! What the agent tells an operator on site. `docs/status.md` is the manual.

mod doctor;
mod page;
mod rights;
mod routes;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use bothy_api::status::{self, Reboot, Status};
use bothy_enrol::{Monitor, show_time};
use bothy_hub::Own;
use bothy_link::{Link, State, Timestamp};
use bothy_store::Store;
use futures::future::OptionFuture;
use tokio::time::timeout;

use crate::{
    cluster::Admission,
    flags::Common,
    readiness::Readiness,
    root_dir,
    upgrades::Upgrades,
    works::{Overview, rest::Rest},
};

/// A status is wanted most when the link or the disk is slow.
const PATIENCE: Duration = Duration::from_secs(5);
const UNSAVED: &str = "changes cannot be written to disk";

/// Both roles, as far as they are on.
pub struct Site {
    node: Option<Node>,
    member: Option<Member>,
    root_dir: PathBuf,
    volatile: Option<String>,
    key_caution: Option<String>,
    started: Instant,
}

pub struct Node {
    pub name: String,
    pub proxy: SocketAddr,
    /// That of `yurt-hub-cfg`.
    pub namespace: String,
    pub link: Link,
    pub certificates: Vec<(&'static str, Monitor)>,
    pub store: Option<Store>,
    pub hub: Own,
    pub upgrades: Arc<Upgrades>,
}

pub struct Member {
    pub name: String,
    pub readiness: Readiness,
    pub certificate: Monitor,
    pub store: Store,
    pub works: Overview,
    /// The client of the member's own API server.
    pub cluster: Rest,
}

impl Site {
    pub fn new(node: Option<Node>, member: Option<Member>, common: &Common) -> Arc<Self> {
        let (root_dir, volatile) = (common.root_dir.clone(), common.volatile.clone());
        let key_caution = root_dir::key_caution(common);
        Arc::new(Self { node, member, root_dir, volatile, key_caution, started: Instant::now() })
    }

    async fn status(&self) -> Status {
        let node = OptionFuture::from(self.node.as_ref().map(Node::status));
        let member =
            self.member.as_ref().map(|member| member.status(&self.root_dir, self.volatile.clone()));
        let (mut node, mut member) = tokio::join!(node, OptionFuture::from(member));
        let of_node = node.iter_mut().map(|node| &mut node.reboot);
        for reboot in of_node.chain(member.iter_mut().map(|member| &mut member.reboot)) {
            reboot.cautions.extend(self.key_caution.clone());
        }
        Status {
            version: crate::VERSION.into(),
            time: show_time(Timestamp::now().as_second()),
            uptime_seconds: self.started.elapsed().as_secs(),
            node,
            member,
        }
    }

    fn stores(&self) -> impl Iterator<Item = (&'static str, &Store)> {
        let hub = self.node.iter().flat_map(|node| &node.store).map(|it| (crate::node::STORE, it));
        hub.chain(self.member.iter().map(|member| (crate::member::STORE, &member.store)))
    }
}

impl Node {
    async fn status(&self) -> status::Node {
        let (reboot, upgrades) =
            tokio::join!(self.reboot(), timeout(PATIENCE, self.upgrades.all()));
        let upgrades = upgrades.unwrap_or_else(|_| Err("the node's pods are slow to list".into()));
        status::Node {
            name: self.name.clone(),
            proxy: self.proxy.to_string(),
            reboot,
            link: link(&self.link),
            certificates: self
                .certificates
                .iter()
                .map(|(name, it)| certificate(name, it))
                .collect(),
            cache: self.hub.cache(),
            upgrades_problem: upgrades.as_ref().err().cloned(),
            upgrades: upgrades.unwrap_or_default(),
        }
    }

    async fn reboot(&self) -> Reboot {
        let Reboot { mut missing, mut cautions, .. } = self.hub.reboot().await;
        // Afterwards, so that all that a yes rests on has reached the disk.
        if let Some(store) = self.store.as_ref().filter(|_| missing.is_empty()) {
            missing.extend(unsaved(store).await);
        }
        if !root_dir::is_supervised() {
            cautions.push(
                "neither systemd nor kubelet started the agent: see that it starts at boot".into(),
            );
        }
        Reboot::new(missing, cautions)
    }
}

impl Member {
    async fn status(&self, dir: &Path, volatile: Option<String>) -> status::Member {
        let Readiness { link: central, standing, admission } = &self.readiness;
        let conflict = match &*admission.borrow() {
            Admission::Refused(why) => Some(why.clone()),
            _ => None,
        };
        let election = standing.borrow().check();
        let works = self.works.summary();
        let lacks = [volatile, self.works.lack(), unsaved(&self.store).await];
        let fleeting = "the state is in an emptyDir, so a new pod would wait for the link";
        let cautions = Vec::from_iter(root_dir::is_in_an_empty_dir(dir).then(|| fleeting.into()));
        let refused = conflict.as_ref().map(|_| "the control plane has refused this member".into());
        status::Member {
            name: self.name.clone(),
            reboot: Reboot::new(lacks.into_iter().flatten().chain(refused).collect(), cautions),
            link: link(central),
            certificates: vec![certificate("member", &self.certificate)],
            election: election.clone().unwrap_or_else(|_| "not known".into()),
            election_problem: election.err(),
            conflict,
            works,
        }
    }
}

async fn unsaved(store: &Store) -> Option<String> {
    match timeout(PATIENCE, store.flush()).await {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(format!("{UNSAVED}: {error}")),
        Err(_) => Some("the disk is slow to take the latest changes".into()),
    }
}

fn link(link: &Link) -> status::Link {
    let (state, cause) = match &*link.state().borrow() {
        State::Up => ("up", None),
        State::Connecting => ("connecting", None),
        State::Doubtful => ("silent", None),
        State::Down(cause) => ("down", Some(cause.to_string())),
    };
    let metrics = link.metrics();
    status::Link {
        state: state.into(),
        cause,
        servers: link.servers().iter().map(ToString::to_string).collect(),
        outages: metrics.outages.get(),
        sent_bytes: metrics.sent.get(),
        received_bytes: metrics.received.get(),
    }
}

fn certificate(name: &str, monitor: &Monitor) -> status::Certificate {
    let condition = monitor.condition();
    let held = condition.certificate.as_ref();
    status::Certificate {
        name: name.into(),
        subject: held.map(|held| held.subject.to_string()),
        expires: held.map(|held| show_time(held.not_after)),
        renews: condition.due.map(show_time),
        renewals: condition.renewals,
        problem: condition.problem,
    }
}

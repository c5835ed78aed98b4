//! Registers the member with its control plane, and reports how it is.
//!
//! `registration` follows the Cluster, `survey` and `census` follow the member, and `status` writes
//! the difference. The `heartbeat` waits for none of the last three. `docs/cluster.md` describes the
//! behaviour.

mod admission;
mod census;
mod discovery;
mod health;
mod heartbeat;
mod inventory;
mod leadership;
mod metrics;
mod registration;
mod replica;
mod secrets;
mod spec;
mod status;
mod survey;
#[cfg(test)]
mod tests;

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::{Backoff, election::Standing};
use bothy_link::{Link, Nearby};
use bothy_rest::lease;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tracing::warn;

pub use admission::Admission;
pub use health::Thresholds;
pub use leadership::{Election, Leadership};
pub use replica::{REPLICA_FILE, Replica};
pub use secrets::Secrets;
pub use spec::Description;

use crate::works::{Limiter, rest::Rest};
use admission::Door;
use inventory::Inventory;
use metrics::Metrics;
use survey::Survey;

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
const API_VERSION: &str = "cluster.karmada.io/v1alpha1";

/// What to say of the member, and how often.
#[derive(Clone, Debug)]
pub struct Settings {
    pub name: String,
    pub description: Description,
    pub secrets: Secrets,
    /// Whether the status and the heartbeat are sent.
    pub reports: bool,
    pub period: Duration,
    pub thresholds: Thresholds,
    pub lease_duration: Duration,
    pub renew_every: Duration,
    /// How long a first Ready waits for the nodes and pods to be listed.
    pub sync_timeout: Duration,
    /// Whether nodes and pods are summed up.
    pub summaries: bool,
    /// Whether nodes are also sorted into grades.
    pub modelings: bool,
}

/// The member's side of its Cluster.
pub struct Cluster {
    settings: Settings,
    link: Link,
    central: Rest,
    member: Rest,
    /// For the requests that are not for objects.
    client: kube::Client,
    insecure: bool,
    identity: String,
    standing: watch::Receiver<Standing>,
    door: Door,
    metrics: Metrics,
}

/// What the loops share from the time a replica leads until another does.
#[derive(Default)]
struct Term {
    /// The Cluster, while it is known to be this member's.
    object: watch::Sender<Option<Arc<Value>>>,
    survey: Mutex<Option<Survey>>,
    inventory: Mutex<Inventory>,
    /// Asks for the status to be worked out again.
    wake: Notify,
}

impl Cluster {
    /// Neither cluster has to be reachable.
    pub fn new(
        settings: Settings,
        link: Link,
        Nearby { client, insecure }: Nearby,
        replica: Replica,
        election: Option<Election>,
        registry: &mut Registry,
    ) -> (Self, Leadership) {
        let (member, identity) = (Rest::new(client.clone()), replica.identity.clone());
        let door = Door::new(replica);
        let leadership = Leadership::new(
            &settings.name,
            &identity,
            election,
            &member,
            door.admission(),
            registry,
        );
        let cluster = Self {
            metrics: Metrics::register(registry, &settings.name),
            central: Rest::new(link.kube_client()),
            standing: leadership.standing(),
            settings,
            link,
            member,
            client,
            insecure,
            identity,
            door,
        };
        (cluster, leadership)
    }

    /// Applies the rate limits. Leases and health checks never wait for them.
    pub fn limited(self, control_plane: &Limiter, member: &Limiter) -> Self {
        Self {
            central: self.central.limited(control_plane),
            member: self.member.limited(member),
            ..self
        }
    }

    /// The link for whatever must not hear the control plane before the identity check has passed.
    pub fn checked_link(&self) -> Link {
        self.link.behind(self.door.gate())
    }

    pub fn admission(&self) -> watch::Receiver<Admission> {
        self.door.admission()
    }

    /// Never returns. A leader that loses the member's API loses its Lease too, yet someone must
    /// say that the member is down: so a term lasts until another replica is known to lead.
    pub async fn run(&self) {
        loop {
            self.until(|standing| *standing == Standing::Leading).await;
            let (term, mut authorities) = (Term::default(), self.link.authorities());
            tokio::select! {
                biased;
                () = self.until(|standing| matches!(standing, Standing::Following(_))) => {}
                // It may be another control plane, which has to pass the identity check afresh.
                Ok(()) = authorities.changed() => {}
                () = registration::run(self, &term) => {}
                () = secrets::run(self, &term) => {}
                () = self.report(&term) => {}
            }
            self.door.close();
            self.metrics.clear();
        }
    }

    /// Returns when another replica has taken over the heartbeat.
    async fn report(&self, term: &Term) {
        if !self.settings.reports {
            return pending().await;
        }
        tokio::select! {
            () = heartbeat::run(self, term) => {}
            () = survey::run(self, term) => {}
            () = census::run(self, term) => {}
            () = status::run(self, term) => {}
        }
    }

    fn leads(&self) -> bool {
        *self.standing.borrow() == Standing::Leading
    }

    async fn leading(&self) {
        self.until(|standing| *standing == Standing::Leading).await;
    }

    async fn until(&self, reached: impl FnMut(&Standing) -> bool) {
        if self.standing.clone().wait_for(reached).await.is_err() {
            pending().await
        }
    }

    fn backoff(&self) -> Backoff {
        Backoff::new(Duration::from_millis(250), self.settings.period * 6)
    }
}

impl Term {
    /// Waits until the member is registered.
    async fn registered(&self) -> Arc<Value> {
        let mut object = self.object.subscribe();
        loop {
            if let Some(object) = object.borrow_and_update().clone() {
                return object;
            }
            // The sender lives in `self`, so the wait cannot fail.
            let _ = object.changed().await;
        }
    }
}

/// The owner references of what is to go when the Cluster does.
fn owned_by(cluster: &Value) -> Value {
    let (name, uid) = (&cluster["metadata"]["name"], &cluster["metadata"]["uid"]);
    json!([{"apiVersion": API_VERSION, "kind": "Cluster", "name": name, "uid": uid}])
}

/// Logs a lasting fault once.
#[derive(Default)]
pub struct Complaint(String);

impl Complaint {
    pub fn say(&mut self, text: String) {
        if text != self.0 {
            warn!("{text}");
            self.0 = text;
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

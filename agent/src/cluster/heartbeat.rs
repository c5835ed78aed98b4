//! Renews the Lease by which the control plane knows that the agent is there.

use bothy_api::{cluster::LEASE_NAMESPACE, names::annotation::REPORTER};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Cluster, Complaint, Term, lease::Lease, owned_by};
use crate::works::rest::{Rest, Result};

/// Returns when this replica no longer leads and another has written the Lease.
pub async fn run(cluster: &Cluster, term: &Term) {
    let (mut lease, every) = (lease(cluster), cluster.settings.renew_every);
    let (mut backoff, mut complaint) = (cluster.backoff(), Complaint::default());
    loop {
        cluster.link.up().await;
        let (object, began) = (term.registered().await, Instant::now());
        match renew(cluster, &mut lease, &object).await {
            Ok(false) => return,
            Ok(true) => {
                complaint.clear();
                backoff.reset();
                sleep_until(began + every).await;
            }
            Err(error) => {
                if cluster.link.is_up() {
                    complaint.say(format!("cannot renew the Cluster's Lease: {error}"));
                }
                sleep(backoff.next_delay_after(error.retry_after).min(every)).await;
            }
        }
    }
}

/// Whether this replica was the last to renew the Lease.
pub async fn is_ours(cluster: &Cluster) -> Result<bool> {
    let mut lease = lease(cluster);
    lease.fetch().await?;
    Ok(names_us(cluster, &lease))
}

fn lease(cluster: &Cluster) -> Lease {
    Lease::new(&Rest::new(cluster.link.kube_client()), LEASE_NAMESPACE, &cluster.settings.name)
}

fn names_us(cluster: &Cluster, lease: &Lease) -> bool {
    lease.seen["metadata"]["annotations"][REPORTER] == cluster.identity
}

async fn renew(cluster: &Cluster, lease: &mut Lease, object: &Value) -> Result<bool> {
    if lease.seen.is_null() {
        lease.fetch().await?;
    }
    while cluster.leads() || names_us(cluster, lease) {
        let mut renewed = lease.renewed(&cluster.settings.name, cluster.settings.lease_duration);
        renewed["metadata"]["ownerReferences"] = owned_by(object);
        renewed["metadata"]["annotations"][REPORTER] = json!(cluster.identity);
        // This clears them. They would be half of every answer.
        renewed["metadata"]["managedFields"] = json!([{}]);
        if lease.store(renewed).await? {
            return Ok(true);
        }
        lease.fetch().await?;
    }
    Ok(false)
}

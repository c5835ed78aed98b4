//! `unregister` under bothy-manager, which puts back the Works and the rights of a member until its
//! Cluster is deleted. So there the Cluster goes first.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use bothy_api::cluster::{FINALIZER, READY};
use serde_json::Value;

use super::centre::Centre;
use crate::{
    centre::rights,
    connect::unless,
    objects::{Changes, condition, has_finalizer, is_leaving},
    progress::{Look, wait},
};

/// The agent's heartbeats, by this machine's clock.
pub struct Pulse {
    lease: Value,
    heard: Instant,
}

impl Pulse {
    /// Whether the manager may soon give up on the agent, and let its Works go unfinished.
    pub fn is_failing(&self) -> bool {
        let seconds = self.lease["spec"]["leaseDurationSeconds"].as_u64();
        seconds.is_some_and(|it| self.heard.elapsed() > Duration::from_secs(it) / 4 * 3)
    }
}

impl Centre<'_> {
    /// The Cluster, if it has the manager's finalizer. Karmada's has the same name.
    pub async fn managed(&self) -> Result<Option<Value>> {
        match self.cluster().await?.filter(|it| has_finalizer(it, FINALIZER)) {
            Some(cluster) if !rights::is_karmada(self.api).await? => Ok(Some(cluster)),
            _ => Ok(None),
        }
    }

    /// Deletes the Cluster, if it is the manager's.
    pub async fn dismiss(&self, changes: &mut Changes) -> Result<()> {
        match self.managed().await? {
            Some(cluster) => changes.remove(self.api, &cluster).await,
            None => Ok(()),
        }
    }

    /// Waits for a sign of life, since the Cluster's deletion cannot be taken back.
    pub async fn await_agent(&self) -> Result<Pulse> {
        let mut pulse = Pulse { lease: self.lease().await?, heard: Instant::now() };
        let mut has_beaten = false;
        let look = async || {
            has_beaten |= self.listen(&mut pulse).await?;
            let cluster = self.cluster().await?.unwrap_or_default();
            Ok(match (has_beaten, condition(&cluster, READY).0) {
                (true, "True") => Look::Done(()),
                _ if is_leaving(&cluster) => Look::Done(()),
                (_, "True") => Look::NotYet("it has yet to renew its Lease".into()),
                _ => Look::NotYet("the member is not Ready".into()),
            })
        };
        wait("the agent to report", self.limit, look).await.map_err(|error| {
            anyhow!(
                "{error:#}\nNothing was changed. See that the agent runs and reaches the control \
                 plane, and run this again. Or give --keep-workloads to leave the workloads"
            )
        })?;
        Ok(pulse)
    }

    /// Says whether the Lease has been renewed since the last time.
    pub async fn listen(&self, pulse: &mut Pulse) -> Result<bool> {
        let lease = self.lease().await?;
        let time = &lease["spec"]["renewTime"];
        let is_renewed = !time.is_null() && *time != pulse.lease["spec"]["renewTime"];
        if is_renewed {
            *pulse = Pulse { lease, heard: Instant::now() };
        }
        Ok(is_renewed)
    }

    /// Null if there is none, or no right to it.
    async fn lease(&self) -> Result<Value> {
        let lease = self.api.get(&rights::lease(self.name).path()).await;
        Ok(unless(&[403], lease)?.flatten().unwrap_or_default())
    }
}

//! The control plane's side of `unregister`.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use bothy_api::{
    cluster::{FINALIZER, READY},
    names::{EXECUTION_FINALIZER, execution_namespace},
};
use bothy_enrol::Cluster;
use bothy_link::Timestamp;
use bothy_policy::names::WORK_ID;
use serde_json::Value;

use crate::{
    centre::{
        cluster_info::{self, Published},
        rights,
    },
    connect::{Api, unless},
    member::{credentials::Credentials, installation::Installation},
    objects::{
        Changes, Id, WORK_FINALIZERS, condition, edit_finalizers, has_finalizer, is_leaving, items,
        name, release, some, text,
    },
    progress::{Look, wait},
};

pub struct Centre<'a> {
    pub api: &'a Api,
    pub name: &'a str,
    pub limit: Duration,
}

impl Centre<'_> {
    fn work(&self, name: &str) -> Id {
        Id::new("work.karmada.io/v1alpha1", "Work", &execution_namespace(self.name), name)
    }

    fn id(&self) -> Id {
        Id::new("cluster.karmada.io/v1alpha1", "Cluster", "", self.name)
    }

    /// A member loses the right to it when bothy-manager removes it.
    pub async fn cluster(&self) -> Result<Option<Value>> {
        Ok(unless(&[403], self.api.get(&self.id().path()).await)?.flatten())
    }

    /// The Works' metadata. A member loses the right to them when Karmada deletes their namespace.
    async fn works(&self) -> Result<Vec<Value>> {
        let works = self.api.list_metadata(&self.work("").collection()).await;
        Ok(unless(&[403], works)?.unwrap_or_default())
    }

    /// That the control plane and the Cluster are the member's, if the member is at hand.
    pub async fn check(&self, member: Option<&Installation>) -> Result<()> {
        let name = self.name;
        let cluster = self.api.get(&self.id().path()).await.map_err(|error| {
            anyhow!("{error:#}\nGive a --karmada-config that works, or --only member if the control plane is gone or done with {name}")
        })?;
        let cluster = cluster.unwrap_or_default();
        ensure!(
            cluster["spec"]["syncMode"] != "Push",
            "the control plane pushes to {name}. Use karmadactl unjoin"
        );
        let Some(member) = member else { return Ok(()) };
        match (text(&cluster["spec"]["id"]), member.credentials()) {
            ("", Some(held)) => self.check_has_issued(&held).await?,
            ("", None) => {}
            (id, _) => ensure!(
                id == member.id,
                "Cluster {name} is another member than the one in the kubeconfig. Check \
                 --cluster-kubeconfig, or give --only control-plane if that member is gone"
            ),
        }
        Ok(())
    }

    /// Any other cluster would seem to have no Works left, and the agent would go before its workloads.
    async fn check_has_issued(&self, held: &Credentials) -> Result<()> {
        let known = &held.cluster.authority;
        if Cluster::of(&self.api.config).authority.overlaps(known) {
            return Ok(());
        }
        // An administrator may come through a proxy with a CA of its own.
        let map = self.api.get(&cluster_info::id().path()).await?;
        ensure!(
            map.as_ref().and_then(Published::read).is_some_and(|it| it.authority.overlaps(known)),
            "{} is registered with {}, and {} is another cluster. Check --karmada-config and \
             --karmada-context, or give --only member if that control plane is gone",
            self.name,
            held.cluster.server,
            self.api.url()
        );
        Ok(())
    }

    /// An agent that still has a watch open would delete the workloads along with their Works.
    pub async fn check_agent_is_silent(&self) -> Result<()> {
        if self.works().await?.is_empty() {
            return Ok(());
        }
        let lease = self.api.get(&rights::lease(self.name).path()).await?.unwrap_or_default();
        let seconds = lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or_default();
        let renewed = text(&lease["spec"]["renewTime"]).parse::<Timestamp>();
        let left =
            renewed.map_or(0, |time| time.as_second() + seconds - Timestamp::now().as_second());
        ensure!(
            left <= 0,
            "the agent of {} still reports, and would delete the workloads along with their Works. \
             Stop it, and try again {left}s later",
            self.name
        );
        Ok(())
    }

    async fn delete(&self, work: &Value, changes: &mut Changes) -> Result<()> {
        let mut live = self.work(name(work)).object();
        live["metadata"] = work["metadata"].clone();
        unless(&[403], changes.remove(self.api, &live).await).map(drop)
    }

    /// Deletes the Works, and waits until the agent has deleted what they delivered. False if the
    /// manager may have let them go before that.
    pub async fn drain(&self, changes: &mut Changes) -> Result<bool> {
        let finalizer = Value::from(EXECUTION_FINALIZER);
        let is_held = |work: &Value| has_finalizer(work, EXECUTION_FINALIZER);
        let comes_back = |work: &Value| work["metadata"]["labels"][WORK_ID].is_string();
        let mut pulse = None;
        if !changes.is_dry()
            && self.works().await?.iter().any(comes_back)
            && self.managed().await?.is_some()
        {
            pulse = Some(self.await_agent().await?);
        }
        // Again and again, since Karmada may make a Work anew.
        let look = async || {
            let works = self.works().await?;
            let staying = || works.iter().filter(|work| !is_leaving(work));
            // Only by the finalizer does the agent say that it is done.
            for work in staying().filter(|work| !is_held(work) && !changes.is_dry()) {
                let hold = |all: &mut Vec<Value>| {
                    all.extend((!all.contains(&finalizer)).then(|| finalizer.clone()))
                };
                edit_finalizers(self.api, &self.work(name(work)), hold).await?;
            }
            if let Some(pulse) = &mut pulse {
                self.listen(pulse).await?;
                self.dismiss(changes).await?;
            }
            for work in staying() {
                self.delete(work, changes).await?;
            }
            let left =
                some(works.iter().filter(|work| !is_leaving(work) || is_held(work)).map(name));
            Ok(match left.is_empty() || changes.is_dry() {
                true => Look::Done(()),
                false => Look::NotYet(format!("these Works are left: {left}")),
            })
        };
        wait("the agent to delete the workloads", self.limit, look).await.map_err(|error| {
            anyhow!(
                "{error:#}\nSee that the agent runs and reaches the control plane, and run this \
                 again. Or give --keep-workloads to leave what is still there"
            )
        })?;
        let Some(pulse) = pulse else { return Ok(true) };
        let cluster = self.cluster().await?;
        Ok(!pulse.is_failing() && cluster.is_none_or(|it| condition(&it, READY).0 == "True"))
    }

    /// Removes the Cluster and what is left of the Works, once the agent has stopped. With `releases`
    /// it does not wait for the manager, which may not be running, to let the Cluster go.
    pub async fn remove(&self, changes: &mut Changes, releases: bool) -> Result<()> {
        let look = async || {
            let works = self.works().await?;
            for work in &works {
                self.delete(work, changes).await?;
            }
            if !works.is_empty() && !changes.is_dry() {
                unless(&[403], release(self.api, changes, &self.work(""), WORK_FINALIZERS).await)?;
            }
            let cluster = self.cluster().await?;
            if let Some(cluster) = &cluster {
                changes.remove(self.api, cluster).await?;
                let let_go = |all: &mut Vec<Value>| all.retain(|it| it != FINALIZER);
                if releases
                    && works.is_empty()
                    && !changes.is_dry()
                    && edit_finalizers(self.api, &self.id(), let_go).await?
                {
                    changes.did(&format!("{} released from its finalizer", self.id()));
                }
            }
            let left = works
                .first()
                .map(|work| ("Work", work))
                .or(cluster.as_ref().map(|it| ("Cluster", it)));
            Ok(left.filter(|_| !changes.is_dry()).map_or(Look::Done(()), |(kind, object)| {
                let finalizers = items(&object["metadata"]["finalizers"]).iter().map(text);
                Look::NotYet(match some(finalizers) {
                    names if names.is_empty() => format!("{kind} {} is going", name(object)),
                    names => format!("{kind} {} is held by {names}", name(object)),
                })
            }))
        };
        let gone = wait("the Cluster to go", self.limit, look).await;
        gone.map_err(|error| {
            anyhow!("{error:#}\nRun this again to finish, with a longer --wait if need be")
        })
    }
}

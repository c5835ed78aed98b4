//! Keeps a Work with a ResourceQuota in each member that a quota assigns a part to.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use bothy_api::{
    names::{EXECUTION_FINALIZER, execution_namespace},
    quota::Assignment,
};
use bothy_policy::quota::{problems, work};
use bothy_rest::{Detail, Error, Verb, escape, found};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{
    GATHER, Keeper, WORKERS,
    records::{CRD, Quota, Site, Work, collection, work_name},
};
use crate::{
    cache::{Cache, while_complete},
    events::fingerprint,
    reconcile::{self, Next},
};

/// One write of a member's Work.
enum Step<'a> {
    Create(Value),
    Update(&'a Work, Value),
    Delete(&'a Work),
}

pub async fn run(keeper: &Keeper<'_>) {
    until_used(keeper).await;
    let sites = keeper.context.cache::<Site>();
    let site_changed = |old: Option<&Site>, new: Option<&Site>| {
        let Some(site) = new.or(old) else { return };
        for quota in keeper.quotas.all() {
            if quota.spec.static_assignments.iter().any(|it| it.cluster_name == site.metadata.name)
            {
                keeper.queue.push_after(&quota.named.key(), GATHER);
            }
        }
    };
    let act = async || {
        let sync = async |key: &str| keeper.sync(key, &sites).await;
        tokio::join!(
            keeper.follow(),
            sites.follow(site_changed),
            reconcile::work(keeper.context, &keeper.queue, WORKERS, sync),
        );
    };
    while_complete(&[&sites], act).await;
}

/// Spares a fleet without quotas one more watch of its Clusters.
async fn until_used(keeper: &Keeper<'_>) {
    let used = Notify::new();
    tokio::select! {
        () = used.notified() => {}
        () = keeper.quotas.follow(|_, _| used.notify_one()) => {}
        () = keeper.works.follow(|_, _| used.notify_one()) => {}
    }
}

impl Keeper<'_> {
    async fn sync(&self, key: &str, sites: &Cache<Site>) -> Result<Next> {
        let (seen, works) = (self.quotas.get(key), self.works.group(key));
        let quota = seen.as_deref().filter(|it| !it.is_deleted);
        let steps = self.plan(quota, &works, sites).await?;
        if steps.is_empty() {
            return Ok(Next::Rest);
        }
        // Another replica may have acted on a quota that this one has yet to see.
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let path = format!("{}/{}", collection(namespace), escape(name));
        let live = found(self.context.api.get::<Quota>(&path).await)?.filter(|it| !it.is_deleted);
        match (&live, quota) {
            (Some(live), Some(seen)) if live.asks_the_same(seen) => {}
            (None, None) if self.is_installed().await? => {}
            _ => return Ok(Next::LookAgain),
        }

        let (name, mut next, mut failures) = (work_name(namespace, name), Next::Rest, Vec::new());
        let mut latest = None;
        for (member, step) in steps {
            match self.take(member, &name, step).await {
                Ok(version) => latest = version.or(latest),
                Err(error) if reconcile::is_stale(&error) => next = Next::LookAgain,
                Err(error) => failures.push(format!("{member}: {error:#}")),
            }
        }
        if let Some(version) = latest {
            self.works.reaches(&version).await;
        }
        if !failures.is_empty() {
            let text = failures.join("; ");
            quota.inspect(|it| self.complain(it, &text));
            bail!(text);
        }
        if let (Some(quota), Next::Rest) = (quota, &next) {
            let text = "The Works of its assignments are up to date";
            self.context.events.inform(quota.subject(), "SyncWorkSucceed", text);
        }
        Ok(next)
    }

    /// What is to be written, by member.
    async fn plan<'a>(
        &self,
        quota: Option<&'a Quota>,
        works: &'a [Arc<Work>],
        sites: &Cache<Site>,
    ) -> Result<Vec<(&'a str, Step<'a>)>> {
        let mut spare = BTreeMap::from_iter(works.iter().map(|it| (it.member.as_str(), &**it)));
        let (mut steps, mut unknown) = (Vec::new(), Vec::new());
        if let Some(quota) = quota {
            let problems = [quota.unreadable.clone(), problems(&quota.spec)].concat();
            if !problems.is_empty() {
                self.complain(
                    quota,
                    &format!("Its Works stay as they are: {}", problems.join("; ")),
                );
                return Ok(steps);
            }
            for assignment in &quota.spec.static_assignments {
                let member = assignment.cluster_name.as_str();
                let old = spare.remove(member);
                match sites.get(member) {
                    None => unknown.push(member),
                    // Its removal takes its Works along.
                    Some(site) if site.metadata.deletion_timestamp.is_some() => {}
                    Some(_) => {
                        steps.extend(step(quota, assignment, old).await?.map(|it| (member, it)))
                    }
                }
            }
            if !unknown.is_empty() {
                let text = format!("These get their parts once they join: {}", unknown.join(", "));
                self.context.events.warn_about(quota.subject(), "ClusterNotFound", &text);
            }
        }
        let spare = spare.into_iter().filter(|(_, work)| !work.is_deleted);
        steps.extend(spare.map(|(member, work)| (member, Step::Delete(work))));
        Ok(steps)
    }

    /// Returns the version that the Work is left at.
    async fn take(&self, member: &str, name: &str, step: Step<'_>) -> Result<Option<String>> {
        let (api, namespace) =
            (&self.context.api, escape(&execution_namespace(member)).to_string());
        let works = format!("/apis/work.karmada.io/v1alpha1/namespaces/{namespace}/works");
        let path = format!("{works}/{}", escape(name));
        match step {
            Step::Create(work) => match api.write_tersely(Verb::Create, &works, &work).await {
                Err(Error { code: 409, .. }) if api.get::<Work>(&path).await?.quota.is_none() => {
                    bail!("the Work {name} is there already, and is not for this quota")
                }
                written => Ok(Some(written?.version)),
            },
            Step::Update(old, mut work) => {
                let others = old.finalizers.iter().filter(|it| **it != EXECUTION_FINALIZER);
                work["metadata"]["finalizers"] =
                    others.cloned().chain([EXECUTION_FINALIZER.into()]).collect();
                work["metadata"]["resourceVersion"] = json!(old.version);
                work["spec"]["suspendDispatching"] = Value::Null;
                work["spec"]["preserveResourcesOnDeletion"] = Value::Null;
                Ok(Some(api.write_tersely(Verb::Merge, &path, &work).await?.version))
            }
            Step::Delete(old) => {
                let options = json!({"preconditions": {"resourceVersion": old.version}});
                found(api.write::<Value>(Verb::Delete, &path, &options, Detail::Whole).await)?;
                Ok(None)
            }
        }
    }

    /// To uninstall the kind deletes every quota, and is not to ask for the members to lose theirs.
    async fn is_installed(&self) -> Result<bool> {
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldSelector=metadata.name%3D{CRD}"
        );
        let page = self.context.api.page(&path, Detail::Metadata).await?;
        let Some(crd) = page.items.iter().flatten().next() else { return Ok(false) };
        Ok(serde_json::from_str::<Value>(crd.get())?["metadata"]["deletionTimestamp"].is_null())
    }

    pub(super) fn complain(&self, quota: &Quota, text: &str) {
        self.context.events.warn_about(quota.subject(), "SyncWorkFailed", text);
    }
}

async fn step<'a>(
    quota: &Quota,
    assignment: &Assignment,
    old: Option<&'a Work>,
) -> Result<Option<Step<'a>>> {
    let new = work(&quota.named, assignment, old.and_then(|it| it.id.as_deref())).await?;
    let Some(old) = old else { return Ok(Some(Step::Create(new))) };
    let is_right = old.digest == fingerprint(&new["spec"])
        && old.id.is_some()
        && old.finalizers.iter().any(|it| it == EXECUTION_FINALIZER);
    // The end of one that is deleted brings another look.
    Ok((!is_right && !old.is_deleted).then_some(Step::Update(old, new)))
}

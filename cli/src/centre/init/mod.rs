//! `bothy init`

mod options;
mod verdict;

use anyhow::{Context, Result, bail, ensure};
use bothy_enrol::Cluster;
use serde_json::Value;

pub use options::Options;
use verdict::Verdict;

use super::{
    cluster_info::{self, Published},
    deinit,
    manifests::{self, CRD},
    record::{Record, VERSION},
    rights, stakes,
};
use crate::{
    Report,
    connect::Api,
    objects::{
        Changes, Id, Maker, condition, flags, items, name, owner, remove_namespace, settled, text,
        workload::{self, MANAGER},
    },
    output::note,
    progress::{Look, wait},
};

/// A wanted object, what the cluster has of that name, and what to do about it.
type Step = (Value, Option<Value>, Verdict);

impl Options {
    pub async fn run(self) -> Result<Report> {
        let api = self.connection.open().await?;
        let earlier = Record::read(&api).await?;
        let managers = workload::all(&api, MANAGER).await?;
        let rival = managers.iter().find(|one| !Maker::Init.made(one));
        // What a chart's manager lacks belongs beside it.
        let usual = rival.and_then(|rival| rival["metadata"]["namespace"].as_str());
        let mut settings = self.settings(earlier.as_ref(), usual.or(api.namespace.as_deref()))?;
        let made = settings.made(&api).await?;
        if let Some(rival) = rival.filter(|_| !settings.external_manager) {
            bail!(
                "{} already runs a manager, and {}. Upgrade it the way it was installed, or give \
                 --external-manager to add only what the cluster lacks",
                Id::of(rival),
                owner(rival)
            );
        }

        let is_karmada = rights::is_aggregated(&api).await?;
        if is_karmada && self.template_rights == Some(true) {
            note("warning: --template-rights has no effect while Karmada is the control plane");
        }
        let mut wanted = manifests::wanted(&settings, is_karmada)?;
        wanted.splice(1..1, self.cluster_info(&api, &settings).await?);
        let kinds = wanted.iter().map(Id::of).map(|id| (id.kind, id.api_version));
        settings.kinds.extend(kinds);
        // First, so that a run that is cut short has left its settings.
        wanted.insert(0, settings.object());
        let steps = self.plan(&api, wanted, &settings).await?;

        let mut changes = Changes::new(self.mode);
        for (wanted, live, verdict) in &steps {
            match verdict {
                Verdict::Write => changes.put(&api, wanted, live.as_ref()).await?,
                Verdict::Leave(why) => changes.leave(&Id::of(wanted), why),
                Verdict::Pass | Verdict::Refuse(_) => {}
            }
        }
        let is_wanted = |old: &Value| steps.iter().any(|(new, ..)| Id::of(new).is(&Id::of(old)));
        let obsolete = Vec::from_iter(made.iter().rev().filter(|old| !is_wanted(old)));
        self.prune(&api, &mut changes, &obsolete, &settings).await?;
        if self.wait && !changes.is_dry() {
            self.await_readiness(&api, &steps, &settings).await?;
        }
        let summary = self.summary(&api, &settings, changes.is_empty(), rival.is_some());
        changes.conclude(&summary)
    }

    /// What is published stays, unless the endpoint is given: this run may come through a tunnel.
    async fn cluster_info(&self, api: &Api, settings: &Record) -> Result<Option<Value>> {
        let live = api.get(&cluster_info::id().path()).await?;
        if let Some(live) = &live
            && let published = Published::read(live)
            && (!Maker::Init.made(live)
                || published.is_some() && self.api_server_endpoint.is_none())
        {
            let ours = Cluster::of(&api.config).authority;
            if published.is_some_and(|it| !ours.is_empty() && !it.authority.overlaps(&ours)) {
                note("warning: cluster-info publishes another CA than the kubeconfig's");
            }
            return Ok(Some(cluster_info::with(text(&live["data"]["kubeconfig"]))));
        }
        let map = cluster_info::compose(api, settings.api_server_endpoint.as_deref()).await?;
        let map = map.context(
            "cannot make cluster-info, for want of the cluster's CA or https address. Use a \
             kubeconfig with a certificate-authority, and give --api-server-endpoint",
        )?;
        if Published::read(&map).and_then(|it| it.server).is_some_and(|it| it.is_loopback()) {
            note(
                "warning: only this machine reaches the API server at its loopback address. \
                  Give --api-server-endpoint for the one that nodes and members use",
            );
        }
        Ok(Some(map))
    }

    /// Looks at everything before anything is written.
    async fn plan(&self, api: &Api, wanted: Vec<Value>, settings: &Record) -> Result<Vec<Step>> {
        let services = api.list("/apis/apiregistration.k8s.io/v1/apiservices").await?;
        let policies = api.get("/apis/admissionregistration.k8s.io/v1").await?.unwrap_or_default();
        let facts = verdict::Facts {
            aggregated: (services.iter().filter(|one| one["spec"]["service"].is_object()))
                .map(|one| text(&one["spec"]["group"]))
                .collect(),
            has_policies: (items(&policies["resources"]).iter())
                .any(|one| one["kind"] == "ValidatingAdmissionPolicy"),
            adopt: self.adopt,
            deploys: !settings.external_manager,
        };
        let (mut steps, mut refusals) = (Vec::new(), String::new());
        for object in wanted {
            let id = Id::of(&object);
            let live = settled(api, &id).await?;
            let verdict = verdict::judge(&object, live.as_ref(), &facts);
            if let Verdict::Refuse(why) = &verdict {
                refusals += &format!("\n  {id}: {why}");
            }
            steps.push((Maker::Init.sign(object), live, verdict));
        }
        ensure!(
            refusals.is_empty(),
            "these are in the way, so nothing was changed:{refusals}\nGive --adopt to take over \
             what was applied by hand, or remove them"
        );
        Ok(steps)
    }

    /// Removes what an earlier release, or earlier settings, called for.
    async fn prune(
        &self,
        api: &Api,
        changes: &mut Changes,
        obsolete: &[&Value],
        settings: &Record,
    ) -> Result<()> {
        let (namespaces, others): (Vec<&Value>, Vec<&Value>) =
            obsolete.iter().partition(|old| old["kind"] == "Namespace");
        for old in others {
            let id = Id::of(old);
            if id.kind == CRD && !stakes::objects_of(api, old).await?.is_empty() {
                changes.leave(&id, "this release lacks it, but it still has objects");
                continue;
            }
            changes.remove(api, old).await?;
            if id.is(&workload::id(&id.namespace, MANAGER)) && settings.external_manager {
                deinit::remove_webhooks(api, changes, Some(&id.namespace)).await?;
            }
            // The manager has moved, and with this has lost the right to make its Lease again.
            if id.kind == "ServiceAccount" && id.name == MANAGER {
                changes.remove_named(api, &deinit::lease(&id.namespace)).await?;
            }
        }
        for namespace in namespaces {
            remove_namespace(api, changes, namespace).await?;
        }
        Ok(())
    }

    async fn await_readiness(&self, api: &Api, steps: &[Step], settings: &Record) -> Result<()> {
        let definitions = steps
            .iter()
            .filter(|(one, _, verdict)| one["kind"] == CRD && *verdict == Verdict::Write);
        let mut pending = Vec::from_iter(definitions.map(|(one, ..)| Id::of(one)));
        let namespace = &settings.namespace;
        let look = async || {
            while let Some(id) = pending.last() {
                let live = api.get(&id.path()).await?.unwrap_or_default();
                match condition(&live, "Established") {
                    ("True", _) => pending.pop(),
                    (_, why) => {
                        return Ok(Look::NotYet(format!("{} is not served. {why}", name(&live))));
                    }
                };
            }
            match settings.external_manager {
                true => Ok(Look::Done(())),
                false => workload::rollout(api, namespace, MANAGER).await,
            }
        };
        wait("the control plane", self.timeout, look).await.map_err(|error| {
            anyhow::anyhow!(
                "{error:#}\nThe objects are in place. See kubectl -n {namespace} describe \
                 deployment {MANAGER}, then run bothy init --wait again"
            )
        })
    }

    fn summary(&self, api: &Api, settings: &Record, unchanged: bool, has_rival: bool) -> String {
        let (url, namespace) = (api.url(), &settings.namespace);
        if unchanged {
            return format!("{url} is up to date with Bothy {VERSION}.");
        }
        let mut text = format!("{url} is set up for Bothy {VERSION}.\n");
        if settings.external_manager && !has_rival {
            text += &format!(
                "Run {MANAGER} --working-namespace={namespace} --webhook-url=URL yourself, as the \
                 ServiceAccount {namespace}/{MANAGER}.\n"
            );
        } else if !settings.external_manager && !self.wait {
            text += "bothy init --wait waits for the manager.\n";
        }
        if let Some(seconds) = settings.certificate_lifetime_seconds {
            text += &format!(
                "Nodes and members will ask for certificates of {}. kube-controller-manager's \
                 --cluster-signing-duration caps that.\n",
                flags::spell(seconds)
            );
        }
        text + "To add a node:   bothy token create --print-join-command\n\
                To add a member: bothy token create --print-register-command --cluster-name NAME"
    }
}

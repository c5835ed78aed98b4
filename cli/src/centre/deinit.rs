//! `bothy deinit`

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_api::{cluster, node_pool::keys, pool_service};
use bothy_policy::names::BINDING_FINALIZERS;
use clap::Args;
use serde_json::{Value, json};

use super::{
    manifests::{BINDING, CRD, DEFAULT_NAMESPACE},
    record::Record,
    rights, stakes,
};
use crate::{
    Report,
    connect::{Api, Connection},
    objects::{
        Changes, Id, Maker, Mode, RBAC, WORK_FINALIZERS, await_revocation, items, name, owner,
        release, remove_namespace, some, text,
        workload::{self, MANAGER},
    },
    output::{harmless, note},
    progress::{Look, duration, wait},
};

const POOLS: &str = "nodepools.apps.openyurt.io";
const CLUSTERS: &str = "clusters.cluster.karmada.io";
const WORKS: &str = "works.work.karmada.io";
/// The manager's finalizers, by their kind's CRD.
const HOLDS: [(&str, &str); 4] = [
    (POOLS, keys::HELD),
    (CLUSTERS, cluster::FINALIZER),
    ("resourcebindings.work.karmada.io", BINDING_FINALIZERS[0]),
    ("clusterresourcebindings.work.karmada.io", BINDING_FINALIZERS[1]),
];
const WEBHOOKS: &str = "mutatingwebhookconfigurations";
/// How long the manager has for taking what pools gave off their nodes.
const WITHDRAWAL: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Options {
    /// Delete the CRDs although they have objects, and so those objects
    #[arg(long)]
    delete_data: bool,
    /// Leave the CRDs and their objects
    #[arg(long, conflicts_with = "delete_data")]
    keep_crds: bool,
    /// Go on although nodes have joined or members are registered
    #[arg(long)]
    force: bool,
    /// How long to wait for the manager to stop, and for the CRDs to go
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let api = &self.connection.open().await?;
        let record = Record::read(api).await?;
        let mut made = record.clone().unwrap_or_default().made(api).await?;
        made.retain(|one| !(self.keep_crds && one["kind"] == CRD));
        let mut changes = Changes::new(self.mode);
        let managers = workload::all(api, MANAGER).await?;
        let rival = managers.iter().find(|one| !Maker::Init.made(one));
        let stays = rival.map_or(String::new(), |rival| {
            format!(
                "\n{} stays: {}. Remove it the way it was installed.",
                Id::of(rival),
                owner(rival)
            )
        });
        if made.is_empty() {
            return changes
                .conclude(&format!("{} has nothing for deinit to remove.{stays}", api.url()));
        }
        let of_kind = |kind: &str| Vec::from_iter(made.iter().filter(|one| one["kind"] == kind));
        let definitions = of_kind(CRD);

        let account = of_kind("ServiceAccount").first().map(|one| Id::of(one).namespace);
        let namespace = record.map(|record| record.namespace).or(account);
        // None if an earlier run has left only CRDs or namespaces.
        let namespace = namespace.as_deref();
        self.check(api, &definitions, namespace.is_some(), rival.is_some()).await?;
        let mut has_works = false;
        if let Some(works) = definitions.iter().find(|one| name(one) == WORKS) {
            has_works = !stakes::objects_of(api, works).await?.is_empty();
        }

        // Karmada's kinds go once the manager has stopped. It would take the loss of a policy or of a
        // Cluster for an order, and change what runs in the members.
        let (karmadas, others): (Vec<&Value>, Vec<&Value>) = definitions
            .iter()
            .partition(|one| [".karmada.io", ".x-k8s.io"].iter().any(|it| name(one).ends_with(it)));
        // While the manager runs, since only it can take what pools gave off their nodes.
        for definition in others {
            changes.remove(api, definition).await?;
        }
        if !changes.is_dry() && definitions.iter().any(|one| name(one) == POOLS) {
            await_withdrawal(api, namespace.unwrap_or(DEFAULT_NAMESPACE)).await?;
        }
        let stops = of_kind("Deployment").into_iter().chain(of_kind("ClusterRoleBinding"));
        for object in stops.chain(of_kind("RoleBinding")) {
            changes.remove(api, object).await?;
        }
        if let Some(namespace) = namespace {
            self.clear_up_after_manager(api, &mut changes, namespace, &made, rival.is_some())
                .await?;
        }
        for definition in &karmadas {
            changes.remove(api, definition).await?;
        }
        self.await_definitions(api, &mut changes, &definitions).await?;
        if karmadas.iter().any(|one| name(one) == CLUSTERS) {
            let kinds = ["RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole"];
            for right in Maker::Manager.find(api, &kinds.map(|kind| (RBAC, kind))).await? {
                changes.remove(api, &right).await?;
            }
        }

        // The record goes last, so that a run that is cut short can be repeated.
        let (last, rest): (Vec<_>, Vec<_>) =
            made.iter().partition(|one| Id::of(one) == Record::id());
        for object in rest.into_iter().rev().filter(|one| one["kind"] != "Namespace").chain(last) {
            changes.remove(api, object).await?;
        }
        for namespace in of_kind("Namespace") {
            remove_namespace(api, &mut changes, namespace).await?;
        }
        let workloads = match has_works {
            true => " Agents delete what the deleted Works had delivered.",
            false => "",
        };
        changes.conclude(&format!(
            "What init made is removed from {}{}. Tokens and invited members' rights stay: see bothy \
             token list and bothy unregister.{workloads}{stays}",
            api.url(),
            if self.keep_crds { ", but for its CRDs" } else { "" }
        ))
    }

    async fn check(
        &self,
        api: &Api,
        definitions: &[&Value],
        has_manager: bool,
        has_rival: bool,
    ) -> Result<()> {
        let data = stakes::data(api, definitions, has_manager && !has_rival).await?;
        let fleet = if has_manager { stakes::fleet(api).await? } else { Vec::new() };
        let mut refusal = String::new();
        for (lines, allowed, way) in [
            (
                data,
                self.delete_data,
                "Give --keep-crds to keep these objects, or --delete-data to delete them",
            ),
            (fleet, self.force, "See to these first, or give --force to go on all the same"),
        ] {
            if allowed {
                lines.iter().for_each(|line| note(&harmless(&format!("warning: {line}"))));
            } else if !lines.is_empty() {
                refusal += &format!("\n  {}\n{way}", lines.join("\n  "));
            }
        }
        ensure!(
            refusal.is_empty(),
            "the control plane is in use, so nothing was changed:{refusal}"
        );
        Ok(())
    }

    /// Removes what the manager made for itself, unless it is somebody else's manager.
    async fn clear_up_after_manager(
        &self,
        api: &Api,
        changes: &mut Changes,
        namespace: &str,
        made: &[Value],
        has_rival: bool,
    ) -> Result<()> {
        let binding = api.get(&Id::new(RBAC, "ClusterRoleBinding", "", BINDING).path()).await?;
        let keeps_rights = binding.is_some_and(|binding| !Maker::Init.made(&binding));
        let was_deployed =
            made.iter().any(|one| one["kind"] == "Service" || one["kind"] == "Deployment");
        if has_rival || keeps_rights && !was_deployed {
            note("The manager is not init's, so its webhooks, Lease and finalizers stay");
            return Ok(());
        }
        if !changes.is_dry() {
            let lease = json!({"verb": "create", "group": "coordination.k8s.io", "resource": "leases", "namespace": namespace});
            let hooks = json!({"verb": "delete", "group": "admissionregistration.k8s.io", "resource": WEBHOOKS, "name": MANAGER});
            let role_binding = format!("{BINDING}/{namespace}");
            for (binding, right) in [(BINDING, hooks), (&role_binding, lease)] {
                let binding = Some(binding).filter(|_| !keeps_rights);
                await_revocation(api, (namespace, MANAGER), binding, right, self.timeout).await?;
            }
        }
        remove_webhooks(api, changes, None).await?;
        changes.remove_named(api, &lease(namespace)).await?;
        let is_karmada = rights::is_aggregated(api).await?;
        for (crd, finalizer) in HOLDS.into_iter().filter(|(crd, _)| *crd == POOLS || !is_karmada) {
            let id = Id::new("apiextensions.k8s.io/v1", CRD, "", crd);
            if let Some(definition) = api.get(&id.path()).await? {
                release(api, changes, &stakes::kind_of(&definition), &[finalizer]).await?;
            }
        }
        // yurt-manager has a finalizer of the same name.
        if workload::all(api, "yurt-manager").await?.is_empty() {
            let services = Id::new("v1", "Service", "", "");
            release(api, changes, &services, &[pool_service::FINALIZER]).await?;
        }
        Ok(())
    }

    async fn await_definitions(
        &self,
        api: &Api,
        changes: &mut Changes,
        definitions: &[&Value],
    ) -> Result<()> {
        let ours = [WORK_FINALIZERS, &HOLDS.map(|(_, finalizer)| finalizer)].concat();
        let mut pending = if changes.is_dry() { Vec::new() } else { definitions.to_vec() };
        let look = async || {
            while let Some(definition) = pending.last() {
                if api.get(&Id::of(definition).path()).await?.is_none() {
                    pending.pop();
                    continue;
                }
                let left = release(api, changes, &stakes::kind_of(definition), &ours).await?;
                let held = left.iter().find_map(|object| {
                    let mut finalizers = items(&object["metadata"]["finalizers"]).iter().map(text);
                    let other = finalizers.find(|one| !ours.contains(one))?;
                    Some(format!(
                        ": {} has the finalizer {other}, which is not Bothy's to remove",
                        name(object)
                    ))
                });
                return Ok(Look::NotYet(format!(
                    "{} is left{}",
                    name(definition),
                    held.unwrap_or_default()
                )));
            }
            Ok(Look::Done(()))
        };
        let gone = wait("the CRDs to go", self.timeout, look).await;
        gone.map_err(|error| anyhow::anyhow!("{error:#}\nRun bothy deinit again to finish"))
    }
}

/// The leader's.
pub fn lease(namespace: &str) -> Id {
    Id::new("coordination.k8s.io/v1", "Lease", namespace, MANAGER)
}

/// Removes the manager's webhook configuration, with `namespace` only if it leads to a Service there.
pub async fn remove_webhooks(
    api: &Api,
    changes: &mut Changes,
    namespace: Option<&str>,
) -> Result<()> {
    let live =
        api.get(&format!("/apis/admissionregistration.k8s.io/v1/{WEBHOOKS}/{MANAGER}")).await?;
    let meant = |live: &Value| {
        namespace
            .is_none_or(|name| live["webhooks"][0]["clientConfig"]["service"]["namespace"] == name)
    };
    match live.filter(meant) {
        Some(live) => changes.remove(api, &live).await,
        None => Ok(()),
    }
}

async fn await_withdrawal(api: &Api, namespace: &str) -> Result<()> {
    let lease = api.get(&lease(namespace).path()).await?.unwrap_or_default();
    let has_leader = !text(&lease["spec"]["holderIdentity"]).is_empty();
    let look = async || {
        let nodes = api.list_metadata("/api/v1/nodes").await?;
        let marked =
            nodes.iter().filter(|node| node["metadata"]["annotations"][keys::APPLIED].is_string());
        match some(marked.map(name)) {
            names if names.is_empty() => Ok(Look::Done(())),
            names if has_leader => Ok(Look::NotYet(format!("it has yet to do {names}"))),
            names => anyhow::bail!("no manager runs to do {names}"),
        }
    };
    if let Err(error) = wait("the manager to undo the pools", WITHDRAWAL, look).await {
        note(&harmless(&format!("warning: nodes keep their pools' labels and taints: {error:#}")));
    }
    Ok(())
}

//! `bothy unregister`
//!
//! The member's Secret goes last, so that a run that is cut short can be repeated.

mod centre;
mod dismissal;
mod member;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bothy_api::cluster::LEASE_NAMESPACE;
use bothy_flags::common::namespace;
use clap::{Args, ValueEnum};

use centre::Centre;
use member::Member;

use super::installation::{FILES_IN, Installation, REPORTS_IN};
use crate::{
    Report,
    centre::rights,
    connect::{Api, Connection},
    objects::{Changes, Id, Mode, flags, owner, workload::AGENT},
    output::note,
    progress::duration,
};

#[derive(Args)]
#[command(
    after_help = "What the member's Works delivered is deleted, as by karmadactl, unless you \
    give --keep-workloads or a Work has preserveResourcesOnDeletion."
)]
pub struct Options {
    /// The member
    #[arg(value_name = "NAME", value_parser = flags::member_name)]
    name: String,
    /// The member's kubeconfig, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", visible_alias = "kubeconfig")]
    cluster_kubeconfig: Option<PathBuf>,
    /// Its context, in place of the current one
    #[arg(long, value_name = "NAME", visible_alias = "context")]
    cluster_context: Option<String>,
    /// An administrator's kubeconfig for the control plane. Without one, the member's rights stay
    #[arg(long, value_name = "FILE")]
    karmada_config: Option<PathBuf>,
    /// Its context, or without --karmada-config one of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "NAME")]
    karmada_context: Option<String>,
    /// The agent's namespace, which must be where register put it
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// The agent's Deployment, which must be the one that register made
    #[arg(long, value_name = "NAME", default_value = AGENT)]
    agent_name: String,
    /// The namespace of the tokens that the member reported [default: as it was registered]
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    cluster_namespace: Option<String>,
    /// Leave what the Works delivered in the member
    #[arg(long)]
    keep_workloads: bool,
    /// Clear up one side, when the other is gone or done. Stop the agent first. Workloads stay
    #[arg(long, value_name = "SIDE")]
    only: Option<Side>,
    /// How long to wait for each of: the workloads, the agent, the Cluster
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    wait: Duration,
    /// How long one request may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    request_timeout: Duration,
    #[command(flatten)]
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Member,
    ControlPlane,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        self.check()?;
        let (name, limit) = (self.name.as_str(), self.wait);
        let member = self.member().await?;
        let installed = member.as_ref().map(|(_, installed)| installed);
        let reports_in = self
            .cluster_namespace
            .as_deref()
            .or(installed.and_then(|it| it.annotation(REPORTS_IN)));
        let centre = self.centre(installed).await?;
        let centre = centre.as_ref().map(|api| Centre { api, name, limit });
        let member = member.as_ref().map(|(api, installed)| Member { api, installed, name, limit });

        let mut changes = Changes::new(self.mode);
        let drains = !self.keep_workloads && self.only.is_none();
        let (mut is_managed, mut is_drained) = (false, false);
        if let Some(centre) = &centre {
            centre.check(installed).await?;
            is_managed = centre.managed().await?.is_some();
            if drains {
                is_drained = centre.drain(&mut changes).await?;
                if changes.is_dry() && !changes.is_empty() {
                    note(
                        "warning: what these Works delivered would be deleted too. --keep-workloads leaves it",
                    );
                }
            } else if installed.and_then(Installation::name).is_none() {
                centre.check_agent_is_silent().await?;
            }
        }
        if let Some(member) = &member {
            member.stop_agent(&mut changes).await?;
        }
        let mut has_rights = true;
        if let Some(centre) = &centre {
            let secrets = reports_in.unwrap_or(LEASE_NAMESPACE);
            has_rights = !rights::may_revoke(centre.api, name).await?;
            if !has_rights {
                centre.dismiss(&mut changes).await?;
                rights::revoke(centre.api, &mut changes, name, secrets, limit).await?;
            }
            centre.remove(&mut changes, is_managed && !has_rights).await?;
            if !has_rights {
                rights::clear_up(centre.api, &mut changes, name, secrets).await?;
            }
        }
        if let Some(member) = &member {
            member.clear_up(&mut changes, reports_in).await?;
        }

        if changes.is_empty() {
            bail!("nothing of a member {name} was found. Check the name and the kubeconfigs");
        }
        let mut summary = format!("{name} is unregistered. ");
        summary += match (drains, self.only) {
            (true, _) if !is_drained => {
                "Its agent stopped reporting midway, so some of what its Works delivered may be left."
            }
            (true, _) => "What its Works delivered is deleted, unless they preserve it.",
            (false, None) => "What its Works delivered stays, and nothing keeps it up to date.",
            (false, Some(_)) => "This run has touched no workload.",
        };
        if let Some(directory) = installed.and_then(|installed| installed.annotation(FILES_IN)) {
            summary += &format!(
                "\nStop the agent's process, and remove its state and its files in {directory}."
            );
        }
        if has_rights {
            summary += match is_managed {
                true => {
                    "\nThe manager removes its rights. An administrator clears up anything else"
                }
                false => {
                    "\nIts rights on the control plane are left. An administrator removes them"
                }
            };
            summary += &format!(
                " with:\n  bothy unregister {name} --only control-plane --karmada-config FILE"
            );
        }
        changes.conclude(&summary)
    }

    fn names_centre(&self) -> bool {
        self.karmada_config.is_some() || self.karmada_context.is_some()
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.agent_name == AGENT,
            "--agent-name: register names its Deployment {AGENT}, and no other is removed. For \
             karmada-agent's, use karmadactl unregister"
        );
        let names_member = self.cluster_kubeconfig.is_some()
            || self.cluster_context.is_some()
            || self.namespace.is_some();
        match self.only {
            Some(Side::Member) if self.names_centre() => {
                bail!("--only member takes no --karmada-config or --karmada-context")
            }
            Some(Side::ControlPlane) if names_member || !self.names_centre() => bail!(
                "--only control-plane takes --karmada-config or --karmada-context, and no kubeconfig, \
                 context or namespace of the member's"
            ),
            _ => Ok(()),
        }
    }

    async fn member(&self) -> Result<Option<(Api, Installation)>> {
        if self.only == Some(Side::ControlPlane) {
            return Ok(None);
        }
        let (kubeconfig, context) = (self.cluster_kubeconfig.clone(), self.cluster_context.clone());
        let api = Connection { kubeconfig, context, request_timeout: self.request_timeout }
            .open()
            .await?;
        let installed = Installation::read(&api).await?;
        if let Some(rival) = installed.rivals.first() {
            bail!(
                "the member's agent is {}, and {}. Remove it the way it was installed. Then --only \
                 control-plane clears up the other side",
                Id::of(rival),
                owner(rival)
            );
        }
        if let Some((name, namespace)) = installed.name().zip(installed.namespace()) {
            ensure!(
                name == self.name,
                "{} is the member {name}, not {}. Check --cluster-kubeconfig",
                api.url(),
                self.name
            );
            ensure!(
                self.namespace.as_ref().is_none_or(|given| given == namespace),
                "the agent is in the namespace {namespace}. Leave out --namespace"
            );
        }
        Ok(Some((api, installed)))
    }

    async fn centre(&self, installed: Option<&Installation>) -> Result<Option<Api>> {
        if self.only == Some(Side::Member) {
            return Ok(None);
        }
        if self.names_centre() {
            let (kubeconfig, context) = (self.karmada_config.clone(), self.karmada_context.clone());
            return Connection { kubeconfig, context, request_timeout: self.request_timeout }
                .open()
                .await
                .map(Some);
        }
        let credentials =
            installed.and_then(Installation::credentials).filter(|it| !it.has_expired());
        let credentials = credentials.context(
            "this cluster has no valid certificate from bothy register. Check --cluster-kubeconfig, \
             or give --karmada-config, or --only member",
        )?;
        credentials.open(self.request_timeout).await.map(Some)
    }
}

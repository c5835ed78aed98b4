//! `bothy register`
//!
//! Nothing is made in the member until the control plane has admitted it, and the Deployment comes
//! last. So a run that is cut short leaves no Cluster, and can be repeated.

mod admission;
mod agent;
mod enrol;
mod options;
mod process;
mod storage;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bothy_api::cluster::LEASE_NAMESPACE;
use serde_json::Value;

pub use options::Options;

use super::{credentials::SECRET, installation::Installation};
use crate::{
    Report,
    centre::rights::CLUSTERS,
    connect::Api,
    objects::{
        Changes, Id, MEMBER, Maker, condition, flags, owner, settled,
        workload::{self, AGENT},
    },
    output::note,
    progress::{Look, wait},
};

/// One run, once the member has been looked at.
struct Registration<'a> {
    options: &'a Options,
    member: &'a Api,
    installed: &'a Installation,
    name: String,
    namespace: String,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        self.check()?;
        let token = self.token.as_deref().map(str::parse).transpose();
        let token = token.map_err(|why| anyhow!("--token: {why}"))?;
        let member = &self.connection.open().await?;
        let installed = &Installation::read(member).await?;
        let (name, namespace) = self.identify(member, installed)?;
        Registration { options: &self, member, installed, name, namespace }.run(token).await
    }

    fn check(&self) -> Result<()> {
        let pinned = !self.discovery_token_ca_cert_hash.is_empty();
        match (pinned, self.discovery_token_unsafe_skip_ca_verification) {
            (false, false) if self.token.is_some() => bail!(
                "--token needs --discovery-token-ca-cert-hash, which bothy token create \
                 --print-register-command prints, or --discovery-token-unsafe-skip-ca-verification"
            ),
            (true, true) => note(
                "warning: --discovery-token-unsafe-skip-ca-verification has no effect: a hash is given",
            ),
            (false, true) => {
                note("warning: with no hash, whoever has the token can pose as the control plane")
            }
            _ => {}
        }
        ensure!(
            self.replicas.is_none_or(|count| count == 1) || self.ephemeral_state,
            "more than one of --replicas (--karmada-agent-replicas) needs --ephemeral-state, since \
             agents cannot share a volume. At a site that is often offline, one is better"
        );
        match (self.bothy_image.as_deref(), &self.write_config) {
            (None, None) => bail!(
                "give --bothy-image, such as registry.example/bothy:{}, or --write-config DIR to run \
                 the agent as a process",
                env!("CARGO_PKG_VERSION")
            ),
            (Some(_), Some(_)) => note("warning: --bothy-image has no effect with --write-config"),
            (Some(image), None) if image.contains("karmada-agent") => {
                note(
                    "warning: the image must have /usr/local/bin/bothy-agent, which Karmada's lacks",
                );
            }
            _ => {}
        }
        if self.report_secrets.is_empty() && self.cluster_namespace != LEASE_NAMESPACE {
            note("warning: --cluster-namespace has no effect without --report-secrets");
        }
        Ok(())
    }

    /// The member's name, and the agent's namespace.
    fn identify(&self, member: &Api, installed: &Installation) -> Result<(String, String)> {
        if let Some(rival) = installed.rivals.first() {
            bail!(
                "this cluster is a member already: {} is an agent, and {}. Remove it the way it was \
                 installed, or change its image to Bothy's",
                Id::of(rival),
                owner(rival)
            );
        }
        let name = self.cluster_name.as_deref().or(installed.name()).or(member.cluster.as_deref());
        let name = name.context("give the member a name with --cluster-name")?;
        let name = flags::member_name(name).map_err(|why| {
            anyhow!(
                "the context's cluster {name:?} will not do as a name: {why}. Give --cluster-name"
            )
        })?;
        let namespace =
            self.namespace.as_deref().or(installed.namespace()).or(member.namespace.as_deref());
        let namespace =
            bothy_flags::common::namespace(namespace.unwrap_or(agent::DEFAULT_NAMESPACE))
                .map_err(|why| anyhow!("the context's namespace: {why}. Give --namespace"))?;
        if let Some((old, place)) = installed.name().zip(installed.namespace()) {
            ensure!(
                (old, place) == (&name, &namespace),
                "this cluster is registered already, as {old} with its agent in {place}. Run bothy \
                 unregister {old} first"
            );
        }
        Ok((name, namespace))
    }
}

impl Registration<'_> {
    async fn run(&self, token: Option<bothy_enrol::Token>) -> Result<Report> {
        let Self { options, member, name, .. } = self;
        let mut wanted = self.account()?;
        let secret = self.id("v1", "Secret", SECRET);
        let rest = match &options.write_config {
            Some(directory) => vec![self.check_directory(directory).map(|()| self.token_secret())?],
            None => {
                let (claim, volume) = self.storage().await?;
                claim.into_iter().chain([self.deployment(volume)]).collect()
            }
        };
        for id in wanted.iter().chain(&rest).map(Id::of).chain([secret.clone()]) {
            self.check_is_free(&id).await?;
        }

        let mut changes = Changes::new(options.mode);
        let admitted = self.enrol(token.as_ref(), &mut changes).await?;
        // The agent renews what the Secret holds, so that is written only when it has to be.
        if let Some(credentials) = &admitted.fresh {
            wanted.push(self.secret(credentials));
        }
        wanted.extend(rest);
        self.install(&wanted, &mut changes).await?;
        if changes.is_dry() && admitted.held.is_none() {
            changes.did(&format!("{secret} written, with a new certificate"));
        }
        if let Some(directory) = &options.write_config {
            let file = self.write_files(directory, admitted.current(), &mut changes).await?;
            return changes.conclude(&format!(
                "{name} may register. It does so when you start its agent:\n  {AGENT} --config {}",
                flags::quote(&file.to_string_lossy())
            ));
        }
        let waits = options.wait != Some(false);
        if let Some(credentials) = admitted.current().filter(|_| waits && !changes.is_dry()) {
            let centre = credentials.open(options.connection.request_timeout).await?;
            self.await_agent(&centre).await?;
        }
        changes.conclude(&match waits {
            true => format!("{name} is registered with {}, and Ready.", options.endpoint),
            false => format!("{name} registers when its agent in {} has started.", member.url()),
        })
    }

    fn id(&self, api_version: &str, kind: &str, name: &str) -> Id {
        Id::new(api_version, kind, &self.namespace, name)
    }

    async fn check_is_free(&self, id: &Id) -> Result<()> {
        let Some(live) = settled(self.member, id).await? else { return Ok(()) };
        ensure!(
            id.kind == "Namespace" || Maker::Register.made(&live),
            "{id} is in the way: {}. If this cluster is no member any more, delete it",
            owner(&live)
        );
        Ok(())
    }

    async fn install(&self, wanted: &[Value], changes: &mut Changes) -> Result<()> {
        let member = self.member;
        for object in wanted {
            let (id, mut object) = (Id::of(object), object.clone());
            let live = member.get(&id.path()).await?;
            // A claim cannot be changed, and a namespace may be anybody's.
            if live.is_some() && ["Namespace", "PersistentVolumeClaim"].contains(&id.kind.as_str())
            {
                continue;
            }
            object["metadata"]["labels"][MEMBER] = self.name.as_str().into();
            changes.put(member, &Maker::Register.sign(object), live.as_ref()).await?;
        }
        // What the other way of running the agent needed.
        let is_wanted = |old: &&Value| wanted.iter().any(|new| Id::of(new) == Id::of(old));
        for old in self.installed.made.iter().rev().filter(|old| !is_wanted(old)) {
            match Id::of(old) {
                id if id.name == SECRET || id.kind == "Namespace" => {}
                id if id.kind == "PersistentVolumeClaim" => {
                    changes.leave(&id, "it is unused now, but has the agent's state")
                }
                _ => changes.remove(member, old).await?,
            }
        }
        Ok(())
    }

    async fn await_agent(&self, centre: &Api) -> Result<()> {
        let Self { member, name, namespace, .. } = self;
        let look = async || {
            if let Look::NotYet(state) = workload::rollout(member, namespace, AGENT).await? {
                return Ok(Look::NotYet(state));
            }
            Ok(match centre.get(&format!("{CLUSTERS}/{name}")).await {
                Err(error) => Look::NotYet(format!("{error:#}")),
                Ok(None) => Look::NotYet("it has not made its Cluster".into()),
                Ok(Some(cluster)) => match condition(&cluster, "Ready") {
                    ("True", _) => Look::Done(()),
                    (_, why) => Look::NotYet(format!("its Cluster is not Ready. {why}")),
                },
            })
        };
        wait("the agent", self.options.discovery_timeout, look).await.map_err(|error| {
            anyhow!(
                "{error:#}\nThe agent is deployed, and registers once it runs. See kubectl -n \
                 {namespace} describe pods, and logs deployment/{AGENT}. It is safe to run this \
                 command again, and bothy unregister {name} undoes it"
            )
        })
    }
}

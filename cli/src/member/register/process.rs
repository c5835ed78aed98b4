//! `--write-config`: the files with which the agent runs as a process.

use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_enrol::{Cluster, files};
use serde_json::{Value, json};

use super::Registration;
use crate::{
    connect,
    member::{credentials::Credentials, installation::FILES_IN},
    objects::{Changes, Id, text, workload::AGENT},
    output::yaml,
    progress::{Look, wait},
};

const CONFIG: &str = "member-agent.yaml";
const CENTRE: &str = "control-plane.conf";
const MEMBER: &str = "member.conf";

impl Registration<'_> {
    pub(super) fn check_directory(&self, directory: &Path) -> Result<()> {
        let directory = absolute(directory).context("--write-config")?;
        ensure!(
            directory.is_dir() || !directory.exists(),
            "--write-config: {directory:?} is no directory"
        );
        let is_ours = self
            .installed
            .annotation(FILES_IN)
            .is_some_and(|earlier| directory == Path::new(earlier));
        for file in [CONFIG, CENTRE, MEMBER].map(|name| directory.join(name)) {
            ensure!(
                is_ours || !file.exists(),
                "--write-config: {file:?} is in the way. Remove it, or choose another directory"
            );
        }
        let cluster = Cluster::of(&self.member.config);
        ensure!(
            connect::server(&self.member.config).is_some() && !cluster.authority.is_empty(),
            "--write-config needs a kubeconfig with the member's https address and its certificate-authority"
        );
        Ok(())
    }

    /// The process acts as the agent's ServiceAccount, so it is given nobody's own credentials.
    pub(super) fn token_secret(&self) -> Value {
        let mut secret = self.id("v1", "Secret", &format!("{AGENT}-token")).object();
        secret["type"] = "kubernetes.io/service-account-token".into();
        secret["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": AGENT});
        secret
    }

    /// Returns the file for `--config`.
    pub(super) async fn write_files(
        &self,
        directory: &Path,
        credentials: Option<&Credentials>,
        changes: &mut Changes,
    ) -> Result<PathBuf> {
        let directory = absolute(directory)?;
        let Some(credentials) = credentials.filter(|_| !changes.is_dry()) else {
            changes.did(&format!("{CONFIG}, {CENTRE} and {MEMBER} written in {directory:?}"));
            return Ok(directory.join(CONFIG));
        };
        let user = json!({"token": self.await_token().await?});
        let kubeconfigs = [("karmada-kubeconfig", CENTRE.into()), ("kubeconfig", MEMBER.into())];
        let config: Value = self.settings().into_iter().chain(kubeconfigs).collect();
        for (name, content) in [
            (CENTRE, credentials.kubeconfig()),
            (MEMBER, Cluster::of(&self.member.config).kubeconfig(None, user)),
            (CONFIG, yaml(&config)?),
        ] {
            let file = directory.join(name);
            if files::read(&file).await?.is_none_or(|old| old != content.as_bytes()) {
                files::write(&file, content).await?;
                changes.did(&format!("{file:?} written"));
            }
        }
        Ok(directory.join(CONFIG))
    }

    async fn await_token(&self) -> Result<String> {
        let id = Id::of(&self.token_secret());
        let look = async || {
            let secret = self.member.get(&id.path()).await?.unwrap_or_default();
            let token = String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["token"]))?)?;
            Ok(match token.is_empty() {
                true => Look::NotYet(format!("the member's token controller has not filled {id}")),
                false => Look::Done(token),
            })
        };
        wait("the agent's token", self.options.discovery_timeout, look).await
    }
}

//! `bothy renew certificate`

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bothy_api::status::{Certificate, Link, RENEW, STATUS, Status};
use bytes::Bytes;
use clap::{Args, Subcommand};
use http::{Method, StatusCode};

use super::{
    flags::{DryRun, TokenFlags},
    hub,
    record::Record,
    say, warn,
};
use crate::{
    admin::Admin,
    progress::{Look, duration, wait},
};

#[derive(Subcommand)]
pub enum Command {
    /// Has the agent obtain a new certificate, with a token if the node is locked out
    Certificate(Options),
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    token: TokenFlags,
    /// The agent's admin port [default: that of the join, or 127.0.0.1:10267]
    #[arg(long, value_name = "IP:PORT")]
    address: Option<SocketAddr>,
    /// yurtadm's name for that port's IP address
    #[arg(long, value_name = "IP", conflicts_with = "address")]
    yurthub_server_addr: Option<IpAddr>,
    /// How long to wait. The agent goes on trying
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    dry_run: DryRun,
    #[arg(long, hide = true)]
    server_addr: Option<String>,
}

impl Options {
    pub async fn run(&self) -> Result<String> {
        if self.server_addr.is_some() {
            warn("--server-addr has no effect: the agent keeps the servers that it has");
        }
        if self.token.any_authority == Some(true) {
            warn(
                "--discovery-token-unsafe-skip-ca-verification has no effect: the agent believes no unknown CA",
            );
        }
        let (token, admin) = (self.token.read().await?, self.admin());
        let (link, before) = look(admin).await?;
        if let (None, Some(cause)) = (&token, &link.cause) {
            bail!(
                "the link is down: {cause}\nIf the node is locked out, give a --token from `bothy token create`"
            );
        }
        if token.is_none() && before.renews.is_none() {
            bail!(
                "the agent's certificate is kubelet's or a kubeconfig's, and not its own to renew. Once it has failed, give a --token"
            );
        }
        if self.dry_run.is_on {
            let given = if token.is_some() { "be given the token, and " } else { "" };
            return Ok(format!(
                "The agent would {given}ask for a certificate. This was a dry run: nothing has changed.\n"
            ));
        }

        if let Some(token) = &token {
            hub::give_token(admin, token, &self.token.pins.iter().cloned().collect()).await?;
            say("The cluster accepts the token");
            let now = self.until(admin, |_| true).await?;
            if now.renewals != before.renewals {
                return Ok(outcome(&now));
            }
        }
        let (status, words) = admin.send(Method::POST, RENEW, Bytes::new()).await?;
        let words = String::from_utf8_lossy(&words);
        match status {
            StatusCode::ACCEPTED => {
                Ok(outcome(&self.until(admin, |now| now.renewals != before.renewals).await?))
            }
            StatusCode::CONFLICT if token.is_some() => Ok(format!(
                "The agent keeps the token, and has no need of it yet: {}.\n",
                words.trim()
            )),
            _ => bail!("{}", words.trim()),
        }
    }

    fn admin(&self) -> Admin {
        // Only root can read the record, and others may be allowed to renew.
        let joined = Record::load().ok().flatten().map(|record| record.admin);
        let mut address = self.address.or(joined).unwrap_or(([127, 0, 0, 1], 10267).into());
        address.set_ip(self.yurthub_server_addr.unwrap_or(address.ip()));
        Admin(address)
    }

    /// Waits until the link is up with such a certificate.
    async fn until(
        &self,
        admin: Admin,
        wanted: impl Fn(&Certificate) -> bool,
    ) -> Result<Certificate> {
        wait("a certificate", self.timeout, async || {
            let (link, certificate) = look(admin).await?;
            if link.state == "up" && certificate.expires.is_some() && wanted(&certificate) {
                return Ok(Look::Done(certificate));
            }
            let why = certificate.problem.or(link.cause);
            Ok(Look::NotYet(why.unwrap_or("the request is to be approved and signed".into())))
        })
        .await
    }
}

async fn look(admin: Admin) -> Result<(Link, Certificate)> {
    let node = admin.get::<Status>(STATUS).await?.node.context("this agent has no node role")?;
    let client = node.certificates.into_iter().find(|it| it.name == "client");
    Ok((node.link, client.unwrap_or_default()))
}

fn outcome(certificate: &Certificate) -> String {
    let expires = certificate.expires.as_deref().unwrap_or_default();
    format!("The node has a new certificate, which expires at {expires}.\n")
}

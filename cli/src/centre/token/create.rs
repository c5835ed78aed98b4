//! `bothy token create`

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bothy_api::cluster::LEASE_NAMESPACE;
use bothy_enrol::Token;
use bothy_flags::values;
use bothy_link::{Server, Timestamp};
use clap::{Args, ValueEnum};
use ring::rand::{self, SystemRandom};
use serde_json::json;

use super::{
    MEMBER_TOKENS, NODE_TOKENS, Target,
    entry::{Entry, USAGES},
    invitation::Invitation,
    secret_id,
};
use crate::{
    Report,
    centre::rights,
    connect::{Api, unless},
    objects::{Changes, Mode, flags},
    output::note,
};

#[derive(Args)]
pub struct Options {
    /// The token, in place of a random one
    token: Option<String>,
    /// Who is to use it [default: nodes, unless another flag is about members]
    #[arg(long = "for", value_name = "WHOM", value_delimiter = ',', conflicts_with = "groups")]
    holders: Vec<Holder>,
    /// How long it lasts; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = ttl)]
    ttl: u32,
    /// What it is for, in at most 1,024 characters
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Its groups, each under system:bootstrappers:, in place of kubeadm's or Karmada's
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = group)]
    groups: Vec<String>,
    /// What it may be used for
    #[arg(long, value_delimiter = ',', value_parser = USAGES, default_values = USAGES)]
    usages: Vec<String>,
    /// Print the command with which a node joins
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = values::boolean)]
    print_join_command: Option<bool>,
    /// Print the command with which a member registers
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = values::boolean)]
    print_register_command: Option<bool>,
    /// Also give the member of this name its rights on the control plane. Needs an administrator
    #[arg(long, value_name = "NAME", value_parser = flags::member_name)]
    cluster_name: Option<String>,
    /// The image for the member's agent [default: that of bothy init]
    #[arg(long, value_name = "IMAGE", value_parser = flags::image, requires = "print_register_command")]
    bothy_image: Option<String>,
    /// The API server's address in the command [default: that of bothy init, or the kubeconfig's]
    #[arg(long, value_name = "HOST:PORT", value_parser = flags::endpoint)]
    api_server_endpoint: Option<Server>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Holder {
    Nodes,
    Members,
}

fn ttl(text: &str) -> Result<u32, String> {
    match values::nanoseconds(text)? {
        0 => Ok(0),
        length => (u32::try_from(length / 1_000_000_000).ok().filter(|seconds| *seconds > 0))
            .ok_or_else(|| "it must be 0, or from 1s to 136 years".into()),
    }
}

/// The API server's rule.
fn group(text: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ":-".contains(c);
    let rest = text.strip_prefix("system:bootstrappers:").unwrap_or_default();
    let sound =
        (1..=256).contains(&rest.len()) && rest.chars().all(allowed) && !rest.ends_with([':', '-']);
    let expected =
        "expected system:bootstrappers: and lower-case letters, digits, dashes or colons";
    sound.then(|| text.into()).ok_or_else(|| expected.into())
}

fn random(length: usize) -> Result<String> {
    let mut text = String::new();
    while text.len() < length {
        let byte = rand::generate::<[u8; 4]>(&SystemRandom::new()).ok();
        let byte = byte.context("the system gives no random numbers")?.expose()[0];
        // Larger values are dropped, which keeps all characters equally likely.
        text.extend(char::from_digit(u32::from(byte % 64), 36));
    }
    Ok(text)
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let [join, register] =
            [self.print_join_command, self.print_register_command].map(|flag| flag == Some(true));
        let token = match &self.token {
            Some(token) => token.clone(),
            None => format!("{}.{}", random(6)?, random(16)?),
        };
        let token: Token = token.parse().map_err(|why| anyhow!("{why}"))?;
        let mut entry = self.entry(&token, join, register)?;

        let api = self.target.open().await?;
        let invitation = match join || register {
            true => Some(Invitation::read(&api, self.api_server_endpoint.as_ref()).await?),
            false => None,
        };
        let mut changes = Changes::new(self.mode).aside();
        if let Some(member) = &self.cluster_name {
            admit(&api, &mut changes, member).await?;
        } else if register && !rights::is_karmada(&api).await? {
            note(
                "warning: a member needs rights before it can register. --cluster-name NAME makes them",
            );
        }
        let id = secret_id(token.id());
        let shown = if changes.is_dry() {
            changes.did(&format!("{id} created"));
            format!("{}.{}", token.id(), "*".repeat(16))
        } else {
            let whole = token.expose();
            let secret = entry.secret(&whole[token.id().len() + 1..]);
            let made = unless(&[409], api.create(&id.collection(), &secret).await)?;
            made.with_context(|| {
                format!("there is a token {} already. Delete it, or choose another", token.id())
            })?;
            whole
        };

        let mut commands = Vec::new();
        if let Some(invitation) = &invitation {
            if !changes.is_dry() {
                Invitation::await_signature(&api, &token).await;
            }
            if join {
                commands.push(("joinCommand", invitation.join(&shown)));
            }
            if register {
                let (name, image) = (self.cluster_name.as_deref(), self.bothy_image.as_deref());
                commands.push((
                    "registerCommand",
                    invitation.register(&api, &shown, name, image).await,
                ));
            }
        }
        entry.token = Some(shown.clone());
        let mut value = json!(entry);
        commands.iter().for_each(|(field, line)| value[field] = line.as_str().into());
        let text = self.mode.output.render(&value, |_| match commands.is_empty() {
            true => shown + "\n",
            false => commands.iter().map(|(_, line)| format!("{line}\n")).collect(),
        })?;
        Ok(Report { text, passed: true })
    }

    fn entry(&self, token: &Token, join: bool, register: bool) -> Result<Entry> {
        let about_members = register || self.cluster_name.is_some();
        let (nodes, members) = match &self.holders[..] {
            [] => (join || !about_members, about_members),
            given => (given.contains(&Holder::Nodes), given.contains(&Holder::Members)),
        };
        let usual = [(nodes, NODE_TOKENS), (members, MEMBER_TOKENS)];
        let usual = usual.into_iter().filter(|(wanted, _)| *wanted).map(|(_, group)| group.into());
        let end = Timestamp::now().checked_add(Duration::from_secs(self.ttl.into()))?;
        let entry = Entry {
            id: token.id().into(),
            token: None,
            description: self.description.clone().unwrap_or_default(),
            expires: (self.ttl > 0).then(|| format!("{end:.0}")),
            usages: self.usages.clone(),
            groups: if self.groups.is_empty() { usual.collect() } else { self.groups.clone() },
        };
        ensure!(
            entry.description.chars().count() <= 1024,
            "--description may have 1,024 characters"
        );
        ensure!(
            !join || entry.is_for_nodes(),
            "no node can join with this token: it needs the group {NODE_TOKENS}"
        );
        ensure!(
            !about_members || entry.is_for_members(),
            "no member can register with this token: it needs the group {MEMBER_TOKENS}"
        );
        if !(join || register) {
            ensure!(
                self.api_server_endpoint.is_none(),
                "--api-server-endpoint is for --print-join-command or --print-register-command"
            );
        } else if !USAGES.iter().all(|usage| entry.usages.iter().any(|given| given == usage)) {
            bail!(
                "the command needs a token for both signing and authentication. Leave out --usages"
            );
        }
        Ok(entry)
    }
}

async fn admit(api: &Api, changes: &mut Changes, member: &str) -> Result<()> {
    let grant = async {
        let cluster = api.get(&format!("{}/{member}", rights::CLUSTERS)).await?.unwrap_or_default();
        ensure!(
            cluster["spec"]["id"].as_str().is_none_or(str::is_empty),
            "it is registered already. Choose another name, or run bothy unregister {member}. For a \
             token with which it enrols again, give --for members in place of --cluster-name"
        );
        rights::grant(api, changes, member, LEASE_NAMESPACE).await
    };
    grant.await.with_context(|| format!("cannot give the member {member} its rights"))
}

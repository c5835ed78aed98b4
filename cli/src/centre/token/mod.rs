//! `bothy token`

mod create;
mod entry;
mod invitation;

use anyhow::{Context, Result, bail};
use bothy_enrol::Token;
use bothy_link::Timestamp;
use clap::Subcommand;
use serde_json::{Value, json};

use entry::Entry;

use crate::{
    Report,
    connect::{Api, Target},
    objects::{Changes, Id, Mode, name},
    output::{Output, note, table},
};

const NODE_TOKENS: &str = "system:bootstrappers:kubeadm:default-node-token";
pub const MEMBER_TOKENS: &str = "system:bootstrappers:karmada:default-cluster-token";
const TYPE: &str = "bootstrap.kubernetes.io/token";

#[derive(Subcommand)]
pub enum Command {
    /// Makes a token, and prints it or the command that uses it
    Create(Box<create::Options>),
    /// Lists the tokens, without their secret halves
    List {
        /// Show whole tokens
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        target: Target,
    },
    /// Deletes tokens. Certificates that they have obtained stay valid
    Delete {
        /// A token, or its first six characters
        #[arg(value_name = "TOKEN", required = true)]
        tokens: Vec<String>,
        #[command(flatten)]
        mode: Mode,
        #[command(flatten)]
        target: Target,
    },
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Create(options) => options.run().await,
            Self::List { show_secrets, output, target } => {
                list(&target.open().await?, show_secrets, output).await
            }
            Self::Delete { tokens, mode, target } => delete(&target, &tokens, mode).await,
        }
    }
}

fn secret_id(id: &str) -> Id {
    Id::new("v1", "Secret", "kube-system", &format!("bootstrap-token-{id}"))
}

fn all() -> String {
    format!("{}?fieldSelector=type%3D{TYPE}", secret_id("").collection())
}

async fn list(api: &Api, show_secrets: bool, output: Output) -> Result<Report> {
    let secrets = api.list(&all()).await?;
    let entries = Vec::from_iter(secrets.iter().map(|secret| Entry::read(secret, show_secrets)));
    if entries.is_empty() {
        note("There are no tokens. bothy token create makes one");
    }
    let text = output.render(&json!({"items": entries}), |wide| {
        let heading = ["TOKEN", "FOR", "TTL", "DESCRIPTION", "EXPIRES", "USAGES", "GROUPS"];
        let rows = entries.iter().map(|entry| entry.row(Timestamp::now()));
        let rows = [heading.map(String::from)].into_iter().chain(rows);
        let columns = if wide { heading.len() } else { 4 };
        let rows = Vec::from_iter(rows.map(|row| row[..columns].to_vec()));
        if entries.is_empty() { String::new() } else { table(&rows) }
    })?;
    Ok(Report { text, passed: true })
}

async fn delete(target: &Target, tokens: &[String], mode: Mode) -> Result<Report> {
    let mut ids = Vec::new();
    for (number, token) in (1..).zip(tokens) {
        let whole = if token.contains('.') { token.clone() } else { format!("{token}.{:016}", 0) };
        // Not quoted: with a typing error it is still most of a secret.
        let token = whole.parse::<Token>().ok();
        ids.push(token.with_context(|| {
            format!("argument {number} is neither a token nor a token's ID, such as abcdef")
        })?);
    }
    let api = target.open().await?;
    let secrets = api.list_metadata(&all()).await?;
    let (mut changes, mut missing) = (Changes::new(mode), Vec::new());
    for token in &ids {
        let id = secret_id(token.id());
        let Some(secret) = secrets.iter().find(|secret| name(secret) == id.name) else {
            missing.push(token.id());
            continue;
        };
        let mut live: Value = id.object();
        live["metadata"]["uid"] = secret["metadata"]["uid"].clone();
        changes.remove(&api, &live).await?;
    }
    if !missing.is_empty() {
        bail!("there is no token {}. See bothy token list", missing.join(" or "));
    }
    changes.conclude("The API server may accept a deleted token for ten more seconds.")
}

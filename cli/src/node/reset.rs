//! `bothy reset`

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use bothy_api::autonomy::{CONDITION, SIGNATURE};
use bothy_link::kubeconfig;
use clap::Args;
use k8s_openapi::api::core::v1::{Node, NodeCondition};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::timeout;

use super::{
    change::Change,
    credentials,
    flags::DryRun,
    record::{self, Before, Record},
    warn,
};

/// What the member role leaves in the agent's `--root-dir`.
const MEMBER_STATE: &str = "works";
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Options {
    /// Reset even if kubelet cannot reach the API server with its own credentials
    #[arg(short, long)]
    force: bool,
    /// Keep the agent's cache and certificates, for a later join
    #[arg(long)]
    keep_state: bool,
    #[command(flatten)]
    dry_run: DryRun,
    #[arg(long, hide = true)]
    cert_dir: Option<String>,
    #[arg(long, hide = true)]
    cri_socket: Option<String>,
    #[arg(long, hide = true)]
    ignore_preflight_errors: Vec<String>,
}

impl Options {
    pub async fn run(&self) -> Result<String> {
        for (name, given, why) in [
            ("cert-dir", self.cert_dir.is_some(), "reset removes only what join made"),
            ("cri-socket", self.cri_socket.is_some(), "reset stops no container"),
            ("ignore-preflight-errors", !self.ignore_preflight_errors.is_empty(), "see --force"),
        ] {
            if given {
                warn(&format!("--{name} has no effect: {why}"));
            }
        }
        let _charge = record::take_charge()?;
        let Some(mut record) = Record::load()? else {
            return Ok("`bothy join` has changed nothing on this machine.\n".into());
        };
        if let (Before::Kubeconfig(path), true) = (&record.before, record.complete && !self.force) {
            check_way_back(path).await?;
        }
        if self.keep_state || record.root_dir.join(MEMBER_STATE).exists() {
            record.spare_state();
        }
        if self.dry_run.is_on {
            let steps = record.changes.iter().rev().map(|change| change.undoing() + "\n");
            return Ok(steps.collect::<String>() + "This was a dry run: nothing has changed.\n");
        }
        let summary = summary(&record);
        if let Err(error) = record.undo().await {
            bail!("{error:#}\nMend that, and run `bothy reset` again for the rest");
        }
        // Only now, since a running hub would write it again.
        if let Before::Kubeconfig(path) = &record.before {
            let cleared = timeout(PATIENCE, clear_condition(path, &record.node)).await;
            if let Err(error) = cleared.unwrap_or_else(|late| Err(late.into())) {
                warn(&format!("the Node may keep the hub's {CONDITION} condition: {error:#}"));
            }
        }
        Ok(summary)
    }
}

/// It would go on saying that the cache could carry a reboot.
async fn clear_condition(kubeconfig: &Path, node: &str) -> Result<()> {
    let nodes = kube::Api::<Node>::all(kubeconfig::load(kubeconfig, None, None).await?.try_into()?);
    let conditions = nodes.get_opt(node).await?.and_then(|node| node.status?.conditions);
    let is_ours = |it: &NodeCondition| {
        it.type_ == CONDITION && it.message.as_ref().is_some_and(|text| text.starts_with(SIGNATURE))
    };
    if conditions.iter().flatten().any(is_ours) {
        let patch = json!({"status": {"conditions": [{"type": CONDITION, "$patch": "delete"}]}});
        nodes.patch_status(node, &PatchParams::default(), &Patch::Strategic(patch)).await?;
    }
    Ok(())
}

async fn check_way_back(path: &Path) -> Result<()> {
    let tried = async {
        credentials::try_out(&kubeconfig::load(path, None, None).await?, Vec::new()).await
    };
    tried.await.with_context(|| {
        format!(
            "nothing has changed, since kubelet would be left without a cluster. Wait for the link, \
             renew {path:?}, or give --force. The cause"
        )
    })
}

fn summary(record: &Record) -> String {
    let Record { node, root_dir, .. } = record;
    let mut text = format!("{node} is as it was before the join.\n");
    if root_dir.exists() && !record.changes.contains(&Change::State(root_dir.clone())) {
        text += &format!("The agent's keys and cache are still in {}.\n", root_dir.display());
    }
    if record.complete {
        text += &match record.before {
            Before::Kubeconfig(_) => "Pods that were pointed at the hub, such as kube-proxy's, \
                reach the API server once they are deleted and made anew.\n"
                .into(),
            Before::AnotherHub => "kubelet expects its earlier hub: start that again.\n".into(),
            Before::NotAtAll => format!(
                "It has left the cluster, but its containers run on until a reboot. \
                 To remove its Node: kubectl delete node {node}\n"
            ),
        };
    }
    text
}

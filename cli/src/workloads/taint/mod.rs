//! `bothy taint`, `cordon` and `uncordon`

mod edits;

use anyhow::{Context, Result, ensure};
use bothy_api::cluster::{NOT_READY, UNREACHABLE};
use bothy_daemon::escape;
use bothy_link::Timestamp;
use clap::Args;
use serde_json::{Value, json};

use edits::Edit;
pub use edits::spell;

use super::flags::CLUSTERS;
use crate::{
    Report,
    connect::{Api, Target, code},
    objects::{Changes, Id, Mode, flags::object_name, items},
    output::note,
};

const UNSCHEDULABLE: &str = "cluster.karmada.io/unschedulable";
const MANAGERS_OWN: [&str; 2] = [NOT_READY, UNREACHABLE];
const MOST_CONFLICTS: usize = 20;

#[derive(Args)]
pub struct Cordon {
    /// The members
    #[arg(value_name = "CLUSTER", required = true, value_parser = object_name)]
    names: Vec<String>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
#[command(after_help = "Example: bothy taint clusters site-1 dedicated=lab:NoSchedule old-")]
pub struct Options {
    /// Only clusters have taints here
    #[arg(value_name = "clusters", value_parser = ["clusters", "cluster"], ignore_case = true)]
    #[arg(hide_possible_values = true)]
    _kind: String,
    /// The members, then KEY=VALUE:EFFECT or KEY:EFFECT to add, and KEY:EFFECT- or KEY- to remove
    #[arg(value_name = "NAME... TAINT", required = true)]
    words: Vec<String>,
    /// Replace the value of a taint that is there
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    target: Target,
}

impl Cordon {
    pub async fn run(self, cordons: bool) -> Result<Report> {
        let (key, effect) = (UNSCHEDULABLE.into(), "NoSchedule".into());
        let edit = Edit { key, value: String::new(), effect, removes: !cordons };
        let change = |taints: &mut Vec<Value>| match taints.iter().any(|it| edit.means(it)) {
            has if has == cordons => Ok(()),
            _ => edit.make(taints, false, ""),
        };
        let (done, summary) = match cordons {
            true => (
                "cordoned",
                "What is there stays. New workloads keep away, unless they tolerate it.",
            ),
            false => ("uncordoned", "The cordon no longer keeps workloads away."),
        };
        let words = [done, &format!("already {done}")];
        change_all(&self.target, &self.names, self.mode, words, change).await?.conclude(summary)
    }
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let count = self.words.iter().take_while(|word| !edits::is_edit(word)).count();
        let (names, edits) = self.words.split_at(count);
        ensure!(!names.is_empty(), "name a cluster before the taints");
        ensure!(!edits.is_empty(), "give a taint, as KEY=VALUE:EFFECT, KEY:EFFECT or KEY-");
        for name in names {
            ensure!(object_name(name).is_ok(), "{name:?} is no name of a cluster");
        }
        let edits = edits::parse(edits)?;
        for Edit { key, .. } in edits.iter().filter(|it| MANAGERS_OWN.contains(&it.key.as_str())) {
            note(&format!(
                "warning: the manager sets {key}:NoSchedule by Ready, and may undo this"
            ));
        }
        let now = format!("{:.0}", Timestamp::now());
        let change = |taints: &mut Vec<Value>| {
            edits.iter().try_for_each(|edit| edit.make(taints, self.overwrite, &now))
        };
        let done = match edits.iter().filter(|edit| edit.removes).count() {
            0 => "tainted",
            count if count == edits.len() => "untainted",
            _ => "modified",
        };
        let changes =
            change_all(&self.target, names, self.mode, [done, "unchanged"], change).await?;
        changes.conclude("Taints steer new placements. What is there stays, unless the manager evicts for NoExecute.")
    }
}

/// Changes none of the clusters unless `change` suits them all.
async fn change_all(
    target: &Target,
    names: &[String],
    mode: Mode,
    [done, spared]: [&str; 2],
    change: impl Fn(&mut Vec<Value>) -> Result<()>,
) -> Result<Changes> {
    let api = target.open().await?;
    let mut unique = Vec::new();
    for name in names {
        if !unique.contains(&name) {
            change_one(&api, name, true, &change).await?;
            unique.push(name);
        }
    }
    let mut changes = Changes::new(mode);
    for name in unique {
        let (taints, has_changed) = change_one(&api, name, mode.dry_run, &change).await?;
        let id = Id::new("cluster.karmada.io/v1alpha1", "Cluster", "", name);
        let mut cluster = id.object();
        cluster["spec"] = json!({"taints": taints});
        changes.list(cluster);
        match has_changed {
            true => changes.did(&format!("{id} {done}")),
            false => changes.say(&format!("{id} {spared}")),
        }
    }
    Ok(changes)
}

/// The cluster's new taints, and whether they differ from the old.
async fn change_one(
    api: &Api,
    name: &str,
    is_dry: bool,
    change: impl Fn(&mut Vec<Value>) -> Result<()>,
) -> Result<(Vec<Value>, bool)> {
    let (path, mut conflicts) = (format!("{CLUSTERS}/{}", escape(name)), 0);
    loop {
        let cluster = api.get(&path).await?;
        let cluster = cluster
            .with_context(|| format!("there is no cluster {name}. See bothy get clusters"))?;
        let old = items(&cluster["spec"]["taints"]);
        let mut taints = old.to_vec();
        change(&mut taints).with_context(|| format!("cluster {name}"))?;
        let has_changed = taints != old;
        if is_dry || !has_changed {
            return Ok((taints, has_changed));
        }
        // The list is replaced whole, and the manager edits it too.
        let metadata = json!({"resourceVersion": cluster["metadata"]["resourceVersion"]});
        let kept = Some(&taints).filter(|all| !all.is_empty());
        match api.patch(&path, &json!({"metadata": metadata, "spec": {"taints": kept}})).await {
            Err(error) if code(&error) == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
            Err(error) => return Err(error.context(format!("cannot update cluster {name}"))),
            Ok(_) => return Ok((taints, true)),
        }
    }
}

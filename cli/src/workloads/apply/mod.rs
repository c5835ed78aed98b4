//! `bothy apply`

mod ownership;
mod policy;
mod step;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bothy_policy::{
    matching::claim_of,
    names::{self, SKIP_AUTO_PROPAGATION},
    scope::Scope,
    select::Subject,
};
use clap::Args;
use tokio::time::{Instant, sleep};

use step::Step;

use super::{
    files::{self, Files, Manifest, Own},
    flags::{self, CLUSTERS, Skipped},
    kinds::{Discovery, is_definition},
};
use crate::{
    Report,
    connect::{Api, Target, code},
    objects::{Changes, Id, Mode, flags::object_name, name},
    output::{harmless, note},
};

/// How long a server may go on using the schema that a definition had before.
const SCHEMA_LAG: Duration = Duration::from_secs(3);

#[derive(Args)]
#[command(mut_arg("filename", |arg| arg.required(true)))]
pub struct Options {
    #[command(flatten)]
    files: Files,
    /// Send each object to every member
    #[arg(long, conflicts_with = "cluster")]
    all_clusters: bool,
    /// Send each object to these members
    #[arg(short = 'C', long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    cluster: Vec<String>,
    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    skipped: Skipped,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let (scope, documents) = (self.skipped.scope()?, self.files.read()?);
        let api = self.target.open().await?;
        let mut manifests =
            files::resolve(documents, Some(&api), self.namespace.as_deref()).await?;
        // What steers an object comes before it, so that it never goes out without.
        manifests.sort_by_key(|it| (!holds_others(it), Own::of(&it.object).is_none()));
        let first = manifests.iter().take_while(|it| holds_others(it)).count();
        let propagates = self.all_clusters || !self.cluster.is_empty();
        if propagates {
            self.check_destinations(&api).await?;
        }
        let mut steps = Vec::new();
        for manifest in manifests {
            let step = Step::new(&api, manifest).await?;
            if propagates {
                // Before its object, or a wider policy would claim that, and keep it.
                steps.push(Step::new(&api, self.policy_for(&step, &scope)?).await?);
            }
            steps.push(step);
        }
        let (holders, rest) = steps.split_at_mut(first * if propagates { 2 } else { 1 });
        let unchecked = check(&api, holders, rest).await.context("nothing was applied")?;
        let mut changes = Changes::new(self.mode);
        for step in &*holders {
            step.write(&api, &mut changes).await?;
        }
        if !changes.is_dry() {
            for step in &*holders {
                step.settle(&api).await?;
            }
            let checked = check_again(&api, rest, &unchecked).await;
            checked.context("only the Namespaces and CustomResourceDefinitions were applied")?;
        }
        for step in &*rest {
            step.write(&api, &mut changes).await?;
        }
        changes.conclude(match propagates {
            true => "Applied. bothy get KIND shows what the members report.",
            false => "Applied to the control plane. Policies decide what goes to members.",
        })
    }

    async fn check_destinations(&self, api: &Api) -> Result<()> {
        let served =
            Discovery::new(api).exactly("policy.karmada.io/v1alpha1", "PropagationPolicy").await?;
        ensure!(served.is_some(), "{} has no policies. bothy init installs their CRDs", api.url());
        if self.cluster.is_empty() {
            return Ok(());
        }
        let known = api.list_metadata(CLUSTERS).await?;
        flags::check_members(&self.cluster, &Vec::from_iter(known.iter().map(name)))
    }

    fn policy_for(&self, step: &Step, scope: &Scope) -> Result<Manifest> {
        let Manifest { object, place, .. } = &step.manifest;
        let (id, subject) = (Id::of(object), Subject::of(object));
        if let Some(why) = scope.bars(&subject) {
            bail!(
                "{place}: it cannot go to members: {why}. Apply it apart, without --all-clusters \
                 or --cluster. Nothing was applied"
            );
        }
        let policy = policy::of(&step.manifest, &self.cluster);
        let warn = |text: String| note(&harmless(&format!("warning: {id} {text}")));
        if !self.all_clusters && scope.goes_everywhere(&subject) {
            warn(format!(
                "goes to every member, unless it has the label {SKIP_AUTO_PROPAGATION}=true"
            ));
        }
        let ours = names::key(&id.namespace, name(&policy.object));
        if let Some(holder) = step.live.as_ref().and_then(claim_of).filter(|it| it.key() != ours) {
            let holder = holder.key();
            warn(format!(
                "stays with the policy {holder} while that selects it. See bothy explain"
            ));
        }
        Ok(policy)
    }
}

fn holds_others(manifest: &Manifest) -> bool {
    is_definition(&manifest.object) || is_namespace(manifest)
}

fn is_namespace(manifest: &Manifest) -> bool {
    manifest.kind.has("v1", "Namespace")
}

/// Checks all that can be before anything is written. Returns the places in `rest` of the others.
async fn check(api: &Api, holders: &mut [Step], rest: &mut [Step]) -> Result<Vec<usize>> {
    let mut namespaces = Vec::new();
    for step in &mut *holders {
        step.check(api).await?;
        if is_namespace(&step.manifest) {
            namespaces.push(name(&step.manifest.object).to_owned());
        }
    }
    let redefines = holders.iter().any(|it| is_definition(&it.manifest.object) && !it.is_current);
    let (mut unchecked, mut coming) = (Vec::new(), Vec::<String>::new());
    for (index, step) in rest.iter_mut().enumerate() {
        let id = Id::of(&step.manifest.object);
        if step.live.is_none() && !id.namespace.is_empty() && !namespaces.contains(&id.namespace) {
            check_namespace(api, &id.namespace).await?;
            namespaces.push(id.namespace);
        }
        if redefines && step.manifest.is_defined_here {
            unchecked.push(index);
        } else if let Err(error) = step.check(api).await {
            // As a Pod is refused whose ServiceAccount is yet to be written.
            let cause = error.root_cause().to_string();
            let is_early = matches!(code(&error), Some(403 | 404))
                && (cause.contains("not found") || cause.contains("was found"))
                && coming.iter().any(|name| cause.contains(name));
            if !is_early {
                return Err(error);
            }
        }
        coming.extend(step.live.is_none().then_some(id.name));
    }
    Ok(unchecked)
}

async fn check_namespace(api: &Api, name: &str) -> Result<()> {
    match api.get(&Id::new("v1", "Namespace", "", name).path()).await {
        Ok(None) => bail!("there is no namespace {name}. Create it, or add it to the files"),
        // Rights within a namespace need not include reading it.
        Err(error) if code(&error) != Some(403) => Err(error),
        _ => Ok(()),
    }
}

async fn check_again(api: &Api, steps: &mut [Step], places: &[usize]) -> Result<()> {
    let deadline = Instant::now() + SCHEMA_LAG;
    for &index in places {
        while let Err(error) = steps[index].check(api).await {
            if Instant::now() > deadline {
                return Err(error);
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
    Ok(())
}

//! `bothy explain`. Every decision is made by `bothy_policy`, as it is for the manager.

mod answer;
mod contest;
mod deliver;
mod dependencies;
mod place;
mod plan;
mod settings;
mod show;
mod template;
mod world;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use answer::Explanation;
use world::World;

use super::{
    files::{self, Document, Files, LAST_APPLIED, Own},
    flags,
};
use crate::{
    Report,
    connect::{Api, Target},
    objects::flags::object_name,
    output::{Format, Output, note},
};

const HIDDEN: &str = "(hidden)";

#[derive(Args)]
#[command(
    after_help = "It writes nothing. Policies, Clusters and customizations in the files are \
    laid over the control plane's."
)]
pub struct Options {
    /// The object, as KIND/NAME or KIND NAME. Without it, all that the files hold
    #[arg(value_name = "OBJECT", required_unless_present = "filename")]
    words: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// Use only the files
    #[arg(long, requires = "filename")]
    offline: bool,
    /// Show only these members. All still take part in the placement
    #[arg(short = 'C', long, visible_alias = "clusters", value_name = "NAMES")]
    #[arg(value_delimiter = ',', value_parser = object_name)]
    cluster: Vec<String>,
    /// The namespace of the objects that name none [default: the context's]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Show the values in Secrets
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    manager: settings::Flags,
}

#[derive(Serialize)]
struct List {
    items: Vec<Explanation>,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let asked =
            (!self.words.is_empty()).then(|| flags::kind_and_names(&self.words)).transpose()?;
        let settings = self.manager.settings()?;
        let documents = self.files.read()?;
        let api = self.open(&documents).await?;
        let (api, namespace) = (api.as_ref(), self.namespace.as_deref());
        let files = files::resolve(documents, api, namespace).await?;
        let mut templates =
            template::gather(api, &files, asked, flags::home(namespace, api)).await?;
        let world =
            World::load(api, &files, &templates, self.manager.interpreter_dir.as_deref()).await?;
        flags::check_members(
            &self.cluster,
            &Vec::from_iter(world.members.iter().map(|it| it.name.as_str())),
        )?;
        let mut plans = Vec::new();
        for template in &mut templates {
            if let Some(api) = api {
                template.read_others(api, &world.policies).await?;
            }
            plans.push(plan::plan(template, &world, &settings).await?);
        }
        let requirers = deliver::requirers(&world, &plans)?;
        let mut items = Vec::new();
        for (mut plan, _) in plans.into_iter().zip(&templates).filter(|(_, it)| it.is_shown) {
            for dependency in &plan.dependencies {
                let home = &plan.named.namespace;
                let found = dependencies::find(dependency, home, &templates, api, &settings.scope);
                plan.answer.dependencies.extend(found.await?);
            }
            items.push(self.narrow(deliver::deliver(plan, &requirers, &world, api).await?));
        }
        let text = match self.output.format {
            format @ (Format::Table | Format::Wide) => {
                let each = items.iter().map(|it| show::show(it, format == Format::Wide));
                each.collect::<Result<Vec<_>>>()?.join("\n---\n")
            }
            _ => self.output.render(&List { items }, |_| String::new())?,
        };
        Ok(Report { text, passed: true })
    }

    /// None if there are only the files.
    async fn open(&self, documents: &[Document]) -> Result<Option<Api>> {
        let has_clusters = documents.iter().any(|it| Own::of(&it.object) == Some(Own::Cluster));
        let connection = self.target.connection();
        if self.offline || has_clusters && !connection.is_set() {
            note(match has_clusters {
                true => {
                    "Explained from the files alone: no server has checked them, or filled in defaults"
                }
                false => "warning: the files hold no Cluster, so there is no member to go to",
            });
            return Ok(None);
        }
        let reach = async {
            let api = connection.open().await?;
            let policies = api.get("/apis/policy.karmada.io/v1alpha1").await?;
            ensure!(
                policies.is_some(),
                "{} has no policies. bothy init installs their CRDs",
                api.url()
            );
            Ok(Some(api))
        };
        match documents.is_empty() {
            true => reach.await,
            false => reach.await.context("without --offline, the control plane is needed"),
        }
    }

    fn narrow(&self, mut it: Explanation) -> Explanation {
        it.clusters.retain(|site| self.cluster.is_empty() || self.cluster.contains(&site.name));
        if it.kind == "Secret" && !self.show_secrets {
            it.clusters.iter_mut().filter_map(|site| site.manifest.as_mut()).for_each(hide);
        }
        it
    }
}

fn hide(secret: &mut Value) {
    for field in ["data", "stringData"] {
        match secret.get_mut(field) {
            Some(Value::Object(map)) => map.values_mut().for_each(|value| *value = HIDDEN.into()),
            Some(other) => *other = HIDDEN.into(),
            None => {}
        }
    }
    // kubectl keeps a copy of the whole object there.
    if let Some(copy) = secret["metadata"]["annotations"].get_mut(LAST_APPLIED) {
        *copy = HIDDEN.into();
    }
}

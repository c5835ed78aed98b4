//! `bothy get`

mod clusters;
mod columns;
mod contact;
mod row;
mod show;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use bothy_api::names::execution_namespace;
use bothy_policy::select::{has_labels, strings};
use clap::{Args, ValueEnum};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Serialize;
use serde_json::Value;

use contact::Contact;
use row::Row;

use super::{
    flags,
    kinds::{Discovery, Kind, group},
    labels,
};
use crate::{
    Report,
    connect::{Api, Target},
    objects::{flags::object_name, items, name, text},
    output::{Format, Output, harmless, note},
};

#[derive(Args)]
#[command(
    after_help = "No member is dialled. STATUS-AGE is the time since it was last heard from."
)]
pub struct Options {
    /// A kind, by any of kubectl's names for it, and perhaps names. Or KIND/NAME
    #[arg(value_name = "KIND [NAME]", required = true)]
    words: Vec<String>,
    /// Only these members
    #[arg(short = 'C', long, visible_alias = "cluster", value_name = "NAMES")]
    #[arg(value_delimiter = ',', value_parser = object_name)]
    clusters: Vec<String>,
    /// The objects' namespace [default: the context's]
    #[arg(short, long, value_parser = flags::namespace)]
    namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only objects with these labels, such as app=web,tier!=db
    #[arg(short = 'l', long, visible_alias = "labels", value_name = "SELECTOR")]
    #[arg(value_parser = labels::selector)]
    selector: Option<LabelSelector>,
    /// Whose objects [default: members, but karmada for the kinds of karmada.io]
    #[arg(short = 's', long, value_name = "SCOPE")]
    operation_scope: Option<Side>,
    /// Succeed though a name is not found
    #[arg(long)]
    ignore_not_found: bool,
    /// Leave out the table's heading
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    /// The control plane's
    Karmada,
    /// What Works deliver
    Members,
    /// Both
    All,
}

/// Which objects are asked for.
struct Query<'a> {
    word: &'a str,
    /// None if the control plane does not have it. A Work may hold it all the same.
    kind: Option<Kind>,
    names: Vec<&'a str>,
    /// Empty for all.
    namespace: &'a str,
    selector: Option<&'a LabelSelector>,
}

impl Query<'_> {
    fn takes(&self, object: &Value) -> bool {
        let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let has_kind = match &self.kind {
            Some(known) => known.has(version, kind),
            None => Kind::guess(version, kind).answers_to(self.word),
        };
        let own = match (text(&object["metadata"]["namespace"]), &self.kind) {
            (_, Some(kind)) if !kind.is_namespaced => "",
            ("", Some(_)) => "default",
            (own, _) => own,
        };
        has_kind && (own.is_empty() || ["", own].contains(&self.namespace)) && self.picks(object)
    }

    fn picks(&self, object: &Value) -> bool {
        (self.names.is_empty() || self.names.contains(&name(object)))
            && self
                .selector
                .is_none_or(|it| has_labels(it, &strings(&object["metadata"]["labels"])))
    }

    fn rows_in(&self, work: &Value) -> Vec<Row> {
        let manifests = items(&work["spec"]["workload"]["manifests"]);
        let stand_in = self.kind.as_ref().filter(|_| manifests.is_empty()).and_then(|kind| {
            let object = row::missing_manifest(work)?;
            kind.kind.eq_ignore_ascii_case(text(&object["kind"])).then(|| kind.label(object))
        });
        let blocked = stand_in.iter().filter(|it| self.takes(it)).map(|object| {
            let mut row = Row::in_work(work, object);
            row.cells.iter_mut().for_each(|(_, cell)| cell.clear());
            row
        });
        let held = manifests.iter().filter(|it| self.takes(it)).map(|it| Row::in_work(work, it));
        held.chain(blocked).filter(|row| row.cluster.is_some()).collect()
    }
}

#[derive(Serialize)]
struct List<'a, T> {
    items: &'a [T],
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let (word, names) = flags::kind_and_names(&self.words)?;
        let api = self.target.open().await?;
        let kind = Discovery::new(&api).named(word).await?;
        let home = flags::home(self.namespace.as_deref(), Some(&api));
        let namespace = if self.all_namespaces { "" } else { home };
        let query = Query { word, kind, names, namespace, selector: self.selector.as_ref() };
        let own = query.kind.as_ref().filter(|it| group(&it.api_version).ends_with(".karmada.io"));
        if own.is_some_and(|kind| kind.has("cluster.karmada.io/v1alpha1", "Cluster")) {
            return self.list_clusters(&api, &query).await;
        }
        let usual = if own.is_some() { Side::Karmada } else { Side::Members };
        let side = self.operation_scope.unwrap_or(usual);
        let mut rows = Vec::new();
        if side == Side::Karmada {
            ensure!(self.clusters.is_empty(), "--clusters needs --operation-scope members or all");
        } else {
            rows = self.in_members(&api, &query).await?;
        }
        if let Some(kind) = query.kind.as_ref().filter(|_| side != Side::Members) {
            let row = |it: Value| Row::of(&it, &it["status"]);
            let keep = |it: Value| rows.extend(query.picks(&it).then(|| row(kind.label(it))));
            api.scan(&kind.collection(namespace), keep).await?;
        }
        if rows.is_empty() && query.kind.is_none() {
            bail!("the control plane has no kind {word}, and no Work holds such an object");
        }
        rows.sort_by(|a, b| {
            (&a.namespace, &a.name, &a.cluster).cmp(&(&b.namespace, &b.name, &b.cluster))
        });
        let is_namespaced = query.kind.as_ref().is_none_or(|kind| kind.is_namespaced);
        let mut place = String::from(if side == Side::Members { " in any Work" } else { "" });
        if is_namespaced && !self.all_namespaces {
            place += &format!(" for the namespace {namespace}");
        }
        let found = Vec::from_iter(rows.iter().map(|row| row.name.as_str()));
        let table = |wide| show::show(&rows, is_namespaced && self.all_namespaces, wide);
        self.report(&query, &rows, &found, &place, table)
    }

    async fn list_clusters(&self, api: &Api, query: &Query<'_>) -> Result<Report> {
        let names =
            [&query.names[..], &Vec::from_iter(self.clusters.iter().map(String::as_str))].concat();
        let query = Query { kind: None, names, ..*query };
        let rows = clusters::list(api, |it| query.picks(it)).await?;
        let found = Vec::from_iter(rows.iter().map(|row| row.name.as_str()));
        self.report(&query, &rows, &found, "", |wide| clusters::show(&rows, wide))
    }

    async fn in_members(&self, api: &Api, query: &Query<'_>) -> Result<Vec<Row>> {
        let works = Discovery::new(api).exactly("work.karmada.io/v1alpha1", "Work").await?;
        let works =
            works.with_context(|| format!("{} is no control plane: it has no Works", api.url()))?;
        let contacts = contact::of_all(api).await?;
        flags::check_members(&self.clusters, &Vec::from_iter(contacts.keys().map(String::as_str)))?;
        let mut namespaces =
            BTreeSet::from_iter(self.clusters.iter().map(|it| execution_namespace(it)));
        if namespaces.is_empty() {
            namespaces.insert(String::new());
        }
        let (mut rows, is_table) =
            (Vec::new(), matches!(self.output.format, Format::Table | Format::Wide));
        for namespace in namespaces {
            let keep = |work: Value| {
                for mut row in query.rows_in(&work) {
                    let contact = row.cluster.as_ref().and_then(|name| contacts.get(name));
                    row.contact = contact.cloned().unwrap_or(Contact::NONE);
                    if is_table {
                        row.status = Value::Null;
                    }
                    rows.push(row);
                }
            };
            api.scan(&works.collection(&namespace), keep).await?;
        }
        Ok(rows)
    }

    fn report(
        &self,
        query: &Query,
        items: &[impl Serialize],
        found: &[&str],
        place: &str,
        table: impl FnOnce(bool) -> String,
    ) -> Result<Report> {
        let missing =
            query.names.iter().filter(|name| !found.contains(name) && !self.ignore_not_found);
        let missing = Vec::from_iter(missing.copied()).join(" or ");
        if !missing.is_empty() {
            note(&harmless(&format!("error: found no {} named {missing}{place}", query.word)));
        } else if items.is_empty() && !self.ignore_not_found {
            note(&harmless(&format!("Found no {}{place}", query.word)));
        }
        let text = self.output.render(&List { items }, |wide| {
            let skipped = usize::from(self.no_headers || items.is_empty());
            table(wide).split_inclusive('\n').skip(skipped).collect()
        })?;
        Ok(Report { text, passed: missing.is_empty() })
    }
}

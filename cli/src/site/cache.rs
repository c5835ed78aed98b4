//! `bothy cache`

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use bothy_api::status::{
    cache::{ENTRIES, Entry, OBJECTS, Object, VERIFY, Verified},
    size,
};
use bothy_daemon::escape;
use clap::{Args, Subcommand};
use http::Method;
use serde_json::{Value, json};

use super::decode;
use crate::{
    Report,
    admin::{Address, Admin},
    output::{Format, Output, harmless, note, table},
};

const SHORT_NAMES: [(&str, &str); 8] = [
    ("cm", "configmaps"),
    ("ep", "endpoints"),
    ("no", "nodes"),
    ("ns", "namespaces"),
    ("po", "pods"),
    ("pv", "persistentvolumes"),
    ("pvc", "persistentvolumeclaims"),
    ("svc", "services"),
];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    address: Address,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the queries, answers and tokens that are stored, of all callers
    List {
        /// Only those of this resource, such as pods
        resource: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Shows objects that the node has read; with -o yaml or -o json, their content
    Get {
        /// Such as pods, svc or configmap/NAME
        #[arg(value_name = "RESOURCE[/NAME]")]
        resource: String,
        /// Only the object of this name
        name: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Has the agent read all that it stores back from the disk. It mends any damage that it finds
    Verify(Output),
}

#[derive(Args)]
struct Scope {
    /// Only this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// All namespaces, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let admin = self.address.find().await;
        let text = match self.command {
            Command::List { resource, scope } => list(admin, resource, scope).await?,
            Command::Get { resource, name, scope } => match (resource.split_once('/'), name) {
                (Some(_), Some(_)) => bail!("give RESOURCE NAME or RESOURCE/NAME, and not both"),
                (Some((resource, name)), _) => get(admin, resource, Some(name), scope).await?,
                (None, name) => get(admin, &resource, name.as_deref(), scope).await?,
            },
            Command::Verify(output) => return verify(admin, output).await,
        };
        Ok(Report { text, passed: true })
    }
}

async fn list(admin: Admin, resource: Option<String>, scope: Scope) -> Result<String> {
    let mut entries: Vec<Entry> = admin.get(ENTRIES).await?;
    let resource = resource.map(|word| resolve(&word, &entries)).transpose()?;
    entries.retain(|entry| {
        resource.as_ref().is_none_or(|wanted| entry.resource == *wanted)
            && scope.namespace.as_ref().is_none_or(|wanted| entry.namespace == *wanted)
    });
    entries.sort_by(|a, b| (&a.resource, &a.namespace).cmp(&(&b.resource, &b.namespace)));
    scope.output.render(&entries, |wide| {
        let heading = [
            "RESOURCE",
            "NAMESPACE",
            "SELECTION",
            "TYPE",
            "STATE",
            "SIZE",
            "FORM",
            "ESSENTIAL",
            "CALLER",
        ];
        let row = |it: &Entry| {
            let Entry { resource, namespace, selection, kind, state, form, caller, .. } =
                it.clone();
            [
                resource,
                namespace,
                selection,
                kind,
                state,
                size(it.bytes),
                form,
                it.essential.to_string(),
                caller,
            ]
        };
        let rows = [heading.map(String::from)].into_iter().chain(entries.iter().map(row));
        rows_or_note(rows.map(|row| row[..if wide { 9 } else { 6 }].to_vec()).collect())
    })
}

async fn get(admin: Admin, word: &str, name: Option<&str>, scope: Scope) -> Result<String> {
    let resource = resolve(word, &admin.get::<Vec<Entry>>(ENTRIES).await?)?;
    let content = matches!(scope.output.format, Format::Json | Format::Yaml);
    let [wanted, namespace, named] = [Some(&*resource), scope.namespace.as_deref(), name]
        .map(|it| escape(it.unwrap_or_default()));
    let query = format!("resource={wanted}&namespace={namespace}&name={named}&content={content}");
    let objects: Vec<Object> = admin.get(&format!("{OBJECTS}?{query}")).await?;
    if let (Some(name), true) = (name, objects.is_empty()) {
        bail!(
            "the node has no {resource} {name:?} in its cache; `bothy cache get {resource}` lists what it has"
        );
    }
    let contents = objects.iter().filter_map(|object| object.content.as_ref());
    let mut items = contents.map(decode::object).collect::<Result<Vec<Value>>>()?;
    let value = match (name, items.len()) {
        (Some(_), 1) => items.remove(0),
        _ => json!({"apiVersion": "v1", "kind": "List", "items": items}),
    };
    scope.output.render(&value, |_| {
        let heading = ["NAMESPACE", "NAME", "VERSION", "SIZE"].map(String::from).into();
        let row = |it: &Object| {
            let Object { namespace, name, resource_version, bytes, .. } = it.clone();
            vec![namespace, name, resource_version, size(bytes as u64)]
        };
        rows_or_note([heading].into_iter().chain(objects.iter().map(row)).collect())
    })
}

fn rows_or_note(rows: Vec<Vec<String>>) -> String {
    if rows.len() > 1 {
        return table(&rows);
    }
    note("Nothing of the kind is cached.");
    String::new()
}

/// The cached resource that a plural, a singular or a short name means, with or without its group.
fn resolve(word: &str, entries: &[Entry]) -> Result<String> {
    let cached = entries.iter().map(|entry| entry.resource.as_str());
    let cached: BTreeSet<_> = cached.filter(|resource| !resource.starts_with('/')).collect();
    let lower = word.to_lowercase();
    let (name, group) = lower.split_at(lower.find('.').unwrap_or(lower.len()));
    let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
    let ies = name.strip_suffix('y').map(|stem| format!("{stem}ies"));
    let mut plurals = ["", "s", "es"].map(|end| format!("{name}{end}")).into_iter().chain(ies);
    let found = plurals.find_map(|plural| {
        let (exact, grouped) = (format!("{plural}{group}"), format!("{plural}{group}."));
        cached.iter().find(|resource| **resource == exact || resource.starts_with(&grouped))
    });
    found.map(|found| (*found).to_owned()).with_context(|| {
        match Vec::from_iter(cached.clone()).join(", ") {
            all if all.is_empty() => "nothing is cached; `bothy status` says why".into(),
            all => format!("nothing of {word:?} is cached. There are: {all}"),
        }
    })
}

async fn verify(admin: Admin, output: Output) -> Result<Report> {
    note("Reading the stores back from the disk.");
    let stores: Vec<Verified> = admin.json(Method::POST, VERIFY).await?;
    let passed = stores.iter().all(|store| !store.damaged && store.problem.is_none());
    let text = output.render(&stores, |_| {
        let mut lines =
            Vec::from_iter(stores.is_empty().then(|| "A cloud node stores nothing.".into()));
        for Verified { store, intact, lost, damaged, problem } in &stores {
            lines.push(format!("{store}: {intact} intact, {} lost", lost.len()));
            lines.extend(lost.iter().map(|name| format!("  lost: {name}")));
            lines.extend(problem.iter().map(|problem| format!("  {problem}")));
            let mended = "  The store was damaged, and has been rebuilt from what is intact. \
                `bothy status` says when an offline reboot is safe again.";
            lines.extend(damaged.then(|| mended.into()));
        }
        lines.iter().map(|line| harmless(line) + "\n").collect()
    })?;
    Ok(Report { text, passed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_are_named_as_for_kubectl() {
        let cached = [
            "/version",
            "pods",
            "endpointslices.discovery.k8s.io",
            "runtimeclasses.node.k8s.io",
            "networkpolicies.networking.k8s.io",
        ];
        let entries = cached.map(|it| Entry { resource: it.into(), ..Entry::default() });
        for (word, place) in [
            ("po", 1),
            ("Pod", 1),
            ("endpointslice", 2),
            ("endpointslices.discovery", 2),
            ("endpointslices.discovery.k8s.io", 2),
            ("runtimeclass", 3),
            ("networkpolicy", 4),
        ] {
            assert_eq!(resolve(word, &entries).unwrap(), cached[place]);
        }
        for word in ["endpoints", "pods.apps", "", "/version"] {
            assert!(resolve(word, &entries).unwrap_err().to_string().contains("There are: end"));
        }
    }
}

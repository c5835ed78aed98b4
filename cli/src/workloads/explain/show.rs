//! An explanation as text.

use anyhow::Result;
use bothy_api::names::{annotation, label};
use bothy_policy::{names::key, prune::remove};
use serde_json::Value;

use super::answer::{Explanation, Site};
use crate::output::{harmless, table, yaml};

pub fn show(it: &Explanation, wide: bool) -> Result<String> {
    let line = |text: String| harmless(&text) + "\n";
    let mut text = line(format!("{} {}: {}", it.kind, key(&it.namespace, &it.name), it.summary));
    let policies = it.policies.iter().map(|it| {
        let result = match it.selects_by {
            _ if it.wins => "wins",
            Some(_) => "loses",
            None => "misses",
        };
        let policy = format!("{} {}", it.kind, key(&it.namespace, &it.name));
        let by = it.selects_by.unwrap_or_default().into();
        [policy, it.priority.to_string(), by, format!("{result}: {}", it.why)]
    });
    text += &section(["POLICY", "PRIORITY", "SELECTS-BY", "RESULT"], policies);
    let sites = it.clusters.iter().map(|site| {
        let gets = match site {
            Site { selected: false, .. } => "no",
            Site { error: Some(_), .. } => "blocked",
            Site { suspended: true, .. } => "suspended",
            _ => "yes",
        };
        let replicas = site.replicas.map(|count| count.to_string()).unwrap_or_default();
        [site.name.clone(), gets.into(), replicas, site.why.clone()]
    });
    text += &section(["CLUSTER", "GETS-IT", "REPLICAS", "WHY"], sites);
    let needs = it.dependencies.iter().map(|it| {
        let name = if it.name.is_empty() { "by labels" } else { &it.name };
        [
            format!("{} {name}", it.kind),
            if it.follows { "yes" } else { "no" }.into(),
            it.why.clone(),
        ]
    });
    text += &section(["DEPENDENCY", "FOLLOWS", "WHY"], needs);
    let unsupported =
        it.unsupported.iter().map(|field| format!("Nothing acts on the policy's {field}."));
    let notes = Vec::from_iter(it.notes.iter().cloned().chain(unsupported).map(line));
    if !notes.is_empty() {
        text += &format!("\n{}", notes.concat());
    }
    for (names, site, manifest) in alike(&it.clusters, wide) {
        text += "\n";
        text += &line(format!("# For {}", names.join(", ")));
        for rule in &site.overrides {
            let (policy, all) = (key(&rule.namespace, &rule.name), rule.overriders.join(", "));
            text += &line(format!("# Changed by {} {policy}: {all}", rule.kind));
        }
        text.extend(site.error.iter().map(|error| line(format!("# Blocked: {error}"))));
        text.extend(manifest.as_ref().map(yaml).transpose()?);
    }
    Ok(text)
}

fn section<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let all = Vec::from_iter([heading.map(String::from)].into_iter().chain(rows));
    if all.len() > 1 { format!("\n{}", table(&all)) } else { String::new() }
}

/// The members that get the same, with the first of them and what it gets.
fn alike(sites: &[Site], wide: bool) -> Vec<(Vec<&str>, &Site, Option<Value>)> {
    let mut groups = Vec::<(Vec<&str>, &Site, Option<Value>)>::new();
    for site in sites.iter().filter(|it| it.manifest.is_some() || it.error.is_some()) {
        let manifest = site.manifest.clone().map(|it| if wide { it } else { without_ties(it) });
        let twin = groups.iter_mut().find(|(_, first, theirs)| {
            *theirs == manifest && first.error == site.error && first.overrides == site.overrides
        });
        match twin {
            Some((names, ..)) => names.push(&site.name),
            None => groups.push((vec![&site.name], site, manifest)),
        }
    }
    groups
}

/// What ties an object to its Work differs in every member, and says nothing about the object.
fn without_ties(mut manifest: Value) -> Value {
    if manifest["metadata"]["annotations"][annotation::CONFLICT_RESOLUTION] == "abort" {
        remove(&mut manifest, "/metadata/annotations", &[annotation::CONFLICT_RESOLUTION]);
    }
    for (map, ties) in [("labels", label::TIES), ("annotations", annotation::TIES)] {
        remove(&mut manifest, &format!("/metadata/{map}"), ties);
        if manifest["metadata"][map].as_object().is_some_and(|map| map.is_empty()) {
            remove(&mut manifest, "/metadata", &[map]);
        }
    }
    manifest
}

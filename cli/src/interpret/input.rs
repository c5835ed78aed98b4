//! The files that `bothy interpret` reads.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bothy_api::{interpreter::ResourceInterpreterWebhookConfiguration, workload::StatusItem};
use bothy_interpreter::{Sources, files};
use serde_json::{Value, json};

/// The name of standard input.
pub const STANDARD: &str = "-";

/// What `-f` names, and what of it could not be read.
pub fn sources(paths: &[PathBuf]) -> (Sources, Vec<String>) {
    let (mut sources, mut problems) = (Sources::default(), Vec::new());
    for path in paths {
        let found = |sources: &Sources, problems: &[String]| {
            let Sources { customizations, webhooks, directory, services } = sources;
            customizations.len()
                + webhooks.len()
                + directory.len()
                + services.len()
                + problems.len()
        };
        let before = found(&sources, &problems);
        if let Err(error) = add(path, &mut sources, &mut problems) {
            problems.push(format!("{error:#}"));
        }
        if found(&sources, &problems) == before {
            problems.push(format!("{}: it holds no {}", path.display(), files::CUSTOMIZATION));
        }
    }
    (sources, problems)
}

fn add(path: &Path, sources: &mut Sources, problems: &mut Vec<String>) -> Result<()> {
    if path.is_dir() {
        let directory = files::read_directory(path)?;
        sources.directory.extend(directory.customizations);
        problems.extend(directory.problems);
        return Ok(());
    }
    let file = parse(path)?;
    for (index, document) in file.documents.iter().enumerate() {
        let added = match document["kind"].as_str() {
            Some("ResourceInterpreterWebhookConfiguration") => {
                webhooks(document).map(|found| sources.webhooks.push(found))
            }
            Some("Service") => {
                sources.services.push(document.clone());
                continue;
            }
            _ => files::customization(document, path).map(|one| sources.customizations.push(one)),
        };
        let added = added.map_err(|error| file.locate(index, error));
        problems.extend(added.err().map(|error| format!("{}: {error}", path.display())));
    }
    Ok(())
}

fn webhooks(
    document: &Value,
) -> bothy_interpreter::Result<ResourceInterpreterWebhookConfiguration> {
    let metadata = json!({"name": document["metadata"]["name"]});
    files::strictly(&json!({"metadata": metadata, "webhooks": document["webhooks"]}))
}

pub fn object(path: &Path) -> Result<Value> {
    let [object] = match <[Value; 1]>::try_from(parse(path)?.documents) {
        Ok(one) => one,
        Err(all) => bail!("{}: expected one object, found {}", path.display(), all.len()),
    };
    let typed = object["apiVersion"].is_string() && object["kind"].is_string();
    ensure!(typed, "{}: expected an object with an apiVersion and a kind", path.display());
    Ok(object)
}

pub fn status_items(path: &Path) -> Result<Vec<StatusItem>> {
    let file = parse(path)?;
    let read = |(number, item): (usize, &Value)| {
        let place = format!("{}: item {number}", path.display());
        files::strictly(item).map_err(|error| file.locate(number - 1, error)).or_else(|error| {
            match serde_json::from_value(item.clone()) {
                // karmadactl takes any other fields too.
                Ok(item) => {
                    crate::note(&format!("warning: {place}: {error}, which scripts do not see"));
                    Ok(item)
                }
                Err(_) => Err(error).context(place),
            }
        })
    };
    (1..).zip(&file.documents).map(read).collect()
}

fn parse(path: &Path) -> Result<files::Parsed> {
    let read = || match path.as_os_str() == STANDARD {
        true => anyhow::Ok(files::Parsed::read(io::stdin())?),
        false => Ok(files::Parsed::read(File::open(path)?)?),
    };
    read().with_context(|| path.display().to_string())
}

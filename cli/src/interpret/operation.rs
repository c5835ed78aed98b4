//! `bothy interpret --operation`

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use bothy_interpreter::{Interpreter, Operation};
use serde_json::{Value, json};

use super::{Format, Options, input};
use crate::{Report, note};

pub fn run(options: &Options, operation: Operation) -> Result<Report> {
    let (sources, problems) = input::sources(&options.filename);
    ensure!(problems.is_empty(), "{}", problems.join("\nerror: "));
    let interpreter = Interpreter::new(&sources).printing_to(note);
    interpreter.problems().iter().for_each(|problem| note(&format!("warning: {problem}")));
    for (given, flag, user) in [
        (options.status_file.is_some(), "--status-file", Operation::AggregateStatus),
        (options.desired_replica.is_some(), "--desired-replica", Operation::ReviseReplica),
    ] {
        if given && operation != user {
            note(&format!("warning: only {user} uses {flag}"));
        }
    }

    let (object, observed) = objects(options, operation)?;
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or(""));
    if !options.filename.is_empty() && !interpreter.customizes(api_version, kind, operation) {
        let lack = format!("-f has no {operation} script or webhook for {api_version} {kind}");
        // For a custom resource, the default answer would hide a mistyped target.
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        if group.contains('.') && !group.ends_with(".k8s.io") {
            let targets = sources.customizations.iter().chain(&sources.directory).map(|c| {
                format!(
                    "\n  it has scripts for {:?} {:?}",
                    c.spec.target.api_version, c.spec.target.kind
                )
            });
            bail!("{lack}{}", targets.collect::<String>());
        }
        note(&format!("warning: {lack}, so the built-in rule applies"));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let results = runtime.block_on(results(&interpreter, options, operation, &object, &observed));
    // A name lookup that outlived its webhook's timeout must not hold up the exit.
    runtime.shutdown_background();
    Ok(Report { text: render(results?, options.output)?, passed: true })
}

/// The object, and for Retain the observed one.
fn objects(options: &Options, operation: Operation) -> Result<(Value, Value)> {
    match (operation == Operation::Retain, &options.desired_file, &options.observed_file) {
        (true, Some(desired), Some(observed)) => {
            Ok((input::object(desired)?, input::object(observed)?))
        }
        (true, ..) => bail!("Retain needs both --desired-file and --observed-file"),
        (false, Some(path), None) | (false, None, Some(path)) => {
            Ok((input::object(path)?, Value::Null))
        }
        (false, ..) => {
            bail!("{operation} takes one object: give --desired-file or --observed-file")
        }
    }
}

async fn results(
    interpreter: &Interpreter,
    options: &Options,
    operation: Operation,
    object: &Value,
    observed: &Value,
) -> Result<Vec<(&'static str, Value)>> {
    Ok(vec![match operation {
        Operation::Retain => ("retained", interpreter.retain(object, observed).await?),
        Operation::InterpretReplica => {
            let Some(replicas) = interpreter.replicas(object).await? else {
                bail!("no rule counts the replicas of kind {}", object["kind"]);
            };
            let (count, requirements) = (json!(replicas.count), json!(replicas.requirements));
            return Ok(vec![("replica", count), ("requires", requirements)]);
        }
        Operation::InterpretComponent => {
            ("components", json!(interpreter.components(object).await?))
        }
        Operation::ReviseReplica => {
            let replicas = options.desired_replica.unwrap_or_default();
            ("revised", interpreter.revise_replicas(object, replicas).await?)
        }
        Operation::InterpretStatus => ("status", json!(interpreter.reflect_status(object).await?)),
        Operation::AggregateStatus => {
            let items = options.status_file.as_deref().map(input::status_items).transpose()?;
            ("aggregatedStatus", interpreter.aggregate_status(object, items.as_deref()).await?)
        }
        Operation::InterpretHealth => ("healthy", json!(interpreter.health(object).await?)),
        Operation::InterpretDependency => {
            ("dependencies", json!(interpreter.dependencies(object).await?))
        }
    }])
}

/// One object in the format asked for, or else a YAML document for each result, as karmadactl does.
fn render(results: Vec<(&str, Value)>, format: Option<Format>) -> Result<String> {
    if let Some(format) = format {
        return format.render(&results.into_iter().collect());
    }
    let mut text = String::new();
    for (number, (name, value)) in (1..).zip(&results) {
        let yaml = Format::Yaml.render(value)?;
        write!(text, "---\n# [{number}/{}] {name}:\n{yaml}", results.len())?;
    }
    Ok(text)
}

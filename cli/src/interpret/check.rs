//! `bothy interpret --check`

use std::fmt::Write;

use anyhow::Result;
use bothy_interpreter::{Interpreter, Operation, check_script};
use serde_json::{Map, json};

use super::{Options, input};
use crate::Report;

pub fn run(options: &Options) -> Result<Report> {
    let (sources, mut problems) = input::sources(&options.filename);
    problems.extend_from_slice(Interpreter::new(&sources).problems());
    let (mut text, mut checked, mut passed) = (String::new(), Vec::new(), problems.is_empty());
    for customization in sources.customizations.iter().chain(&sources.directory) {
        let name = customization.metadata.name.as_deref().unwrap_or_default();
        let target = &customization.spec.target;
        writeln!(text, "SOURCE: {name}\nTARGET: {} {}", target.api_version, target.kind)?;
        let mut verdicts = Map::new();
        for operation in Operation::ALL {
            let script = customization.spec.customizations.get(operation);
            let verdict = match script.map(|script| check_script(operation, script)) {
                None => "UNSET".into(),
                Some(Ok(())) => "PASS".into(),
                Some(Err(error)) => {
                    passed = false;
                    format!("ERROR: {error}")
                }
            };
            writeln!(text, "    {:21}{verdict}", format!("{operation}:"))?;
            verdicts.insert(operation.to_string(), verdict.into());
        }
        checked.push(json!({"name": name, "target": target, "scripts": verdicts}));
    }
    for configuration in &sources.webhooks {
        let name = configuration.metadata.name.as_deref().unwrap_or_default();
        writeln!(text, "SOURCE: {name}\nWEBHOOKS: {}, not called", configuration.webhooks.len())?;
    }
    match options.output {
        Some(format) => {
            let all = json!({"passed": passed, "customizations": checked, "problems": problems});
            text = format.render(&all)?;
        }
        None => problems.iter().for_each(|problem| crate::note(&format!("error: {problem}"))),
    }
    Ok(Report { text, passed })
}

//! Makes changes, or in a dry run does not, and tells of each.

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args};
use serde_json::{Value, json};

use super::{Id, covers, flags, is_leaving, text};
use crate::{
    Report,
    connect::Api,
    output::{Format, Output, harmless, harmless_lines, note, print},
};

/// The flags of every command that changes a cluster.
#[derive(Args, Clone, Copy)]
pub struct Mode {
    /// Say what would change, and only read
    #[arg(long, num_args = 0..=1, require_equals = true, value_name = "client")]
    #[arg(default_value = "none", default_missing_value = "client", hide_default_value = true)]
    #[arg(action = ArgAction::Set, value_parser = flags::dry_run)]
    pub dry_run: bool,
    #[command(flatten)]
    pub output: Output,
}

pub struct Changes {
    mode: Mode,
    /// Whether standard output is for something else than the lines.
    aside: bool,
    /// For JSON and YAML: the objects that are the command's, or those that it removed.
    listed: Vec<Value>,
    /// Deleted, or in a dry run taken for deleted.
    removed: Vec<String>,
    count: usize,
}

impl Changes {
    pub fn new(mode: Mode) -> Self {
        let aside = matches!(mode.output.format, Format::Json | Format::Yaml);
        Self { mode, aside, listed: Vec::new(), removed: Vec::new(), count: 0 }
    }

    /// Keeps standard output free.
    pub fn aside(self) -> Self {
        Self { aside: true, ..self }
    }

    pub fn is_dry(&self) -> bool {
        self.mode.dry_run
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn has_removed(&self, object: &Value) -> bool {
        self.removed.iter().any(|uid| object["metadata"]["uid"] == *uid)
    }

    /// Tells of a change that the caller makes, unless this is a dry run.
    pub fn did(&mut self, what: &str) {
        self.count += 1;
        self.say(&format!("{what}{}", if self.is_dry() { " (dry run)" } else { "" }));
    }

    pub fn leave(&self, id: &Id, why: &str) {
        self.say(&format!("{id} left alone: {why}"));
    }

    /// Adds an object to what JSON and YAML show.
    pub fn list(&mut self, object: Value) {
        self.listed.push(without_secrets(object));
    }

    pub fn say(&self, line: &str) {
        let line = harmless(line);
        if self.aside {
            return note(&line);
        }
        // A reader that has left must not stop the work half way.
        let _ = print(&(line + "\n"));
    }

    /// Brings `live`, which is the caller's to change, in line with `wanted`.
    pub async fn put(&mut self, api: &Api, wanted: &Value, live: Option<&Value>) -> Result<()> {
        let id = Id::of(wanted);
        ensure!(!live.is_some_and(is_leaving), "{id} is being deleted. Try again once it has gone");
        self.list(wanted.clone());
        if live.is_some_and(|live| covers(live, wanted)) {
            if self.mode.output.format == Format::Wide {
                self.say(&format!("{id} unchanged"));
            }
            return Ok(());
        }
        if !self.is_dry() {
            // A binding's role cannot be changed.
            if let Some(live) = live.filter(|live| !covers(&live["roleRef"], &wanted["roleRef"])) {
                api.delete(&id.path(), live["metadata"]["uid"].as_str()).await?;
            }
            api.apply(&id.path(), wanted).await.with_context(|| format!("cannot write {id}"))?;
        }
        self.did(&format!("{id} {}", if live.is_some() { "updated" } else { "created" }));
        Ok(())
    }

    pub async fn remove(&mut self, api: &Api, live: &Value) -> Result<()> {
        if self.has_removed(live) {
            return Ok(());
        }
        let (id, uid) = (Id::of(live), text(&live["metadata"]["uid"]));
        self.removed.push(uid.into());
        if is_leaving(live) {
            return Ok(());
        }
        if !self.is_dry() {
            api.delete(&id.path(), Some(uid))
                .await
                .with_context(|| format!("cannot delete {id}"))?;
        }
        self.listed.push(id.object());
        self.did(&format!("{id} deleted"));
        Ok(())
    }

    /// Removes the object if there is one.
    pub async fn remove_named(&mut self, api: &Api, id: &Id) -> Result<()> {
        match api.get(&id.path()).await? {
            Some(live) => self.remove(api, &live).await,
            None => Ok(()),
        }
    }

    /// Ends with `summary`, which a dry run has not earned.
    pub fn conclude(self, summary: &str) -> Result<Report> {
        let summary =
            if self.is_dry() { "This was a dry run: nothing was changed." } else { summary };
        let summary = harmless_lines(summary);
        if self.aside {
            note(&summary);
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.listed});
        Ok(Report { text: self.mode.output.render(&list, |_| summary + "\n")?, passed: true })
    }
}

fn without_secrets(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut().filter(|fields| fields["kind"] == "Secret") {
        fields.remove("data");
    }
    if let Some(Value::Array(args)) = object.pointer_mut("/spec/template/spec/containers/0/args") {
        for arg in args {
            // A URL may hold a password.
            if let Some((start, rest)) = text(arg).split_once("://")
                && let Some((_, host)) = rest.rsplit_once('@')
            {
                *arg = format!("{start}://***@{host}").into();
            }
        }
    }
    object
}

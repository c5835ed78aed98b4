//! `bothy convert`: another system's resources as plain objects and policies.

mod kubefed;
mod notes;

use anyhow::Result;
use bothy_interpreter::files::documents;
use clap::Subcommand;
use serde_json::Value;

use self::notes::Notes;
use crate::{Report, output};

#[derive(Subcommand)]
pub enum Command {
    /// Prints plain objects and policies for KubeFed's Federated resources
    #[command(after_help = "Whatever is not carried over exactly is listed on standard error. \
        The exit status is 1 if an object could not be converted at all.")]
    Kubefed(kubefed::Options),
}

impl Command {
    pub fn run(self) -> Result<Report> {
        let Self::Kubefed(options) = self;
        let mut notes = Notes::default();
        let text = stream(&options.convert(&mut notes)?)?;
        Ok(Report { text, passed: notes.conclude() })
    }
}

/// It begins with `---`, or kubectl might take all of it for JSON.
fn stream(objects: &[Value]) -> Result<String> {
    let document = |object: &Value| {
        let yaml = output::yaml(object)?;
        let read = documents(yaml.as_bytes());
        let is_faithful = read.is_ok_and(|read| read == std::slice::from_ref(object));
        Ok(format!("---\n{}", if is_faithful { yaml } else { output::json(object)? }))
    };
    objects.iter().map(document).collect()
}

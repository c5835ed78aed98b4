//! One step of a join.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{
    change::{self, Change},
    record::Record,
    say, systemctl,
};

pub enum Step {
    /// `shown` is what a dry run prints of the content.
    Write {
        path: PathBuf,
        content: Vec<u8>,
        mode: u32,
        shown: String,
    },
    MakeState(PathBuf),
    /// Only records what a later step will bring about.
    Expect(Change),
    Enable(&'static str),
    /// Starts or restarts a service, which is stopped when this is undone.
    Start(&'static str),
    /// Restarts a service that is [disturbed](Change::Disturbed).
    Restart(&'static str),
}

impl Step {
    /// Writes a file that anybody may read.
    pub fn public(path: impl Into<PathBuf>, text: String) -> Self {
        Self::Write { path: path.into(), content: text.clone().into(), mode: 0o644, shown: text }
    }

    pub fn title(&self) -> Option<String> {
        Some(match self {
            Self::Write { path, .. } if change::exists(path) => {
                format!("Write {}, and keep the present one", path.display())
            }
            Self::Write { path, .. } => format!("Write {}", path.display()),
            Self::MakeState(path) => format!("Make {}", path.display()),
            Self::Expect(_) => return None,
            Self::Enable(unit) => format!("Enable {unit}"),
            Self::Start(unit) => format!("Start {unit}"),
            Self::Restart(unit) => format!("Restart {unit}"),
        })
    }

    /// Its lines in a dry run.
    pub fn describe(&self) -> String {
        let shown = if let Self::Write { shown, .. } = self { shown } else { "" };
        let details = shown.lines().map(|line| format!("    {line}").trim_end().to_owned());
        self.title().into_iter().chain(details).map(|line| line + "\n").collect()
    }

    pub async fn take(&self, record: &mut Record) -> Result<()> {
        let title = self.title().inspect(|title| say(title)).unwrap_or_default();
        self.act(record).await.with_context(|| format!("this step failed: {title}"))
    }

    async fn act(&self, record: &mut Record) -> Result<()> {
        match self {
            Self::Write { path, content, mode, .. } => {
                make_parents(path, record)?;
                record.announce(Change::file(path, content)?)?;
                change::keep_original(path)?;
                Ok(change::write(path, content, *mode)?)
            }
            Self::MakeState(path) => {
                make_parents(path, record)?;
                record.announce(Change::State(path.clone()))?;
                Ok(change::make_directory(path, 0o700)?)
            }
            Self::Expect(change) => record.announce(change.clone()),
            Self::Enable(unit) => {
                record.announce(Change::Enabled((*unit).into()))?;
                systemctl::run(&["enable", unit]).await
            }
            Self::Start(unit) | Self::Restart(unit) => {
                if matches!(self, Self::Start(_)) {
                    record.announce(Change::Started((*unit).into()))?;
                }
                systemctl::restart(unit).await
            }
        }
    }
}

fn make_parents(path: &Path, record: &mut Record) -> Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|dir| !change::exists(dir)).collect();
    for dir in missing.into_iter().rev() {
        record.announce(Change::Directory(dir.into()))?;
        change::make_directory(dir, 0o755)?;
    }
    Ok(())
}

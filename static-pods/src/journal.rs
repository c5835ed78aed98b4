//! All that is known of one set, as one file: a line with its SHA-256, and then JSON.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use bothy_api::static_set::is_bare_name;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::{Failure, Phase, SetName, Status, pod::MAX_MANIFEST};

/// Four manifests, each byte of which JSON may write as six.
pub const MAX_JOURNAL: usize = 25 * MAX_MANIFEST;
const EXTENSION: &str = "journal";

/// An older agent may have to read this after a newer one: add only fields that it can do without.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    pub set: SetName,
    /// Where the manifest is. A file of its name in another directory is not the managed one.
    pub directory: PathBuf,
    pub manifest: String,
    pub mode: u32,
    pub guard: bool,
    pub current: Version,
    /// Whether another program put `current` in place.
    pub adopted: bool,
    pub kept: Option<Version>,
    pub target: Option<Target>,
    /// The last release that failed though it had passed the check.
    pub failed: Option<Version>,
    pub failures: Vec<Failure>,
    pub retry: String,
    pub repairs: u32,
    pub last_repair: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub hash: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    pub version: Version,
    pub phase: Phase,
    pub confirmed: bool,
    /// It is the kept release, to which an operator goes back.
    pub taking_back: bool,
    /// How often the agent has started during its gate.
    pub starts: u32,
}

impl Journal {
    pub fn phase(&self) -> Phase {
        self.target.as_ref().map_or(Phase::Settled, |target| target.phase)
    }

    /// Whether the pod may be down.
    pub fn is_changing(&self) -> bool {
        matches!(self.phase(), Phase::Verifying | Phase::RollingBack)
    }

    /// What the manifest has to hold.
    pub fn wanted(&self) -> &Version {
        let verifying = self.target.as_ref().filter(|target| target.phase == Phase::Verifying);
        verifying.map_or(&self.current, |target| &target.version)
    }

    pub fn status(&self) -> Status {
        Status {
            manifest: self.manifest.clone(),
            guarded: self.guard,
            hash: self.current.hash.clone(),
            kept: self.kept.as_ref().map(|kept| kept.hash.clone()),
            phase: self.phase(),
            target: self.target.as_ref().map(|target| target.version.hash.clone()),
            confirmed: self.target.as_ref().is_some_and(|target| target.confirmed),
            taking_back: self.target.as_ref().is_some_and(|target| target.taking_back),
            detail: String::new(),
            progress: None,
            failures: self.failures.clone(),
            retry: self.retry.clone(),
            repairs: self.repairs,
            last_repair: self.last_repair.clone(),
        }
    }

    pub fn encode(&self) -> serde_json::Result<String> {
        let body = serde_json::to_string(self)?;
        Ok(format!("{}\n{body}", sum(&body)))
    }

    /// None if it is damaged. A flipped bit must never be "restored" over a sound manifest.
    pub fn decode(text: &str) -> Option<Self> {
        let (_, body) = text.split_once('\n').filter(|(stated, body)| *stated == sum(body))?;
        serde_json::from_str(body).ok().filter(|journal: &Self| is_bare_name(&journal.manifest))
    }
}

pub fn sum(text: &str) -> String {
    BASE64.encode(digest(&SHA256, text.as_bytes()))
}

pub fn directory(root_dir: &Path) -> PathBuf {
    root_dir.join("static-pods")
}

/// Named by a digest, since a set's name can be longer than a file's.
pub fn path(root_dir: &Path, set: &SetName) -> PathBuf {
    directory(root_dir).join(sum(&set.to_string())).with_extension(EXTENSION)
}

pub fn is_journal(path: &Path) -> bool {
    path.extension() == Some(OsStr::new(EXTENSION))
}

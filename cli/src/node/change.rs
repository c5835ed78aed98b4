//! The things that a join does to a machine, and how each is undone.
//!
//! A change is recorded before it is made, so undoing it must also suit one that was cut short,
//! never begun, or undone already.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bothy_enrol::sha256_hex;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::{say, systemctl, warn};

/// By which the agent knows its own interface.
const HARDWARE_ADDRESS: &str = "02:62:6f:74:68:79";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Directory(PathBuf),
    /// One that took the place of another has left that at [`original`].
    File {
        path: PathBuf,
        sha256: String,
        replaced: bool,
    },
    /// The agent's `--root-dir`.
    State(PathBuf),
    /// The agent's dummy interface.
    Interface(String),
    Enabled(String),
    /// A service that is to be stopped again.
    Started(String),
    /// A service that was running, and is to be restarted once the later changes are undone.
    Disturbed(String),
}

impl Change {
    pub fn file(path: &Path, content: &[u8]) -> Result<Self> {
        let (kept, replaced) = (original(path), exists(path));
        ensure!(!exists(&kept), "{kept:?} is in the way: move it elsewhere");
        Ok(Self::File { path: path.into(), sha256: sha256_hex(content), replaced })
    }

    /// What [`undo`](Self::undo) does.
    pub fn undoing(&self) -> String {
        match self {
            Self::Directory(path) => format!("Remove {}, if it is empty", path.display()),
            Self::File { path, sha256, replaced } => {
                let verb = if *replaced { "Restore" } else { "Remove" };
                let was_written = !replaced || exists(&original(path));
                let edited = (was_written && is_edited(path, sha256))
                    .then_some(", and keep the edited one beside it");
                format!("{verb} {}{}", path.display(), edited.unwrap_or_default())
            }
            Self::State(path) => format!("Delete the agent's cache and keys in {}", path.display()),
            Self::Interface(name) => format!("Delete the interface {name}"),
            Self::Enabled(unit) => format!("Disable {unit}"),
            Self::Started(unit) => format!("Stop {unit}"),
            Self::Disturbed(unit) => format!("Restart {unit}"),
        }
    }

    pub async fn undo(&self) -> Result<()> {
        match self {
            // A read-only disk refuses to remove even what is not there.
            Self::Directory(path) | Self::State(path) if !exists(path) => {}
            Self::Directory(path) => match fs::remove_dir(path) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                    say(&format!("Kept {}, which holds other files", path.display()));
                }
                removed => gone(removed)?,
            },
            Self::File { path, sha256, replaced } => restore(path, sha256, *replaced)?,
            Self::State(path) => match fs::remove_dir_all(path) {
                // It has become a mount point, and is empty now.
                Err(error) if error.kind() == ErrorKind::ResourceBusy => {}
                removed => gone(removed)?,
            },
            Self::Interface(name) => delete_interface(name).await,
            Self::Enabled(unit) if systemctl::is_enabled(unit).await? => {
                systemctl::run(&["disable", unit]).await?;
            }
            Self::Started(unit) if systemctl::is_running(unit).await? => {
                systemctl::run(&["stop", unit]).await?;
            }
            Self::Enabled(_) | Self::Started(_) => {}
            Self::Disturbed(unit) => {
                systemctl::run(&["daemon-reload"]).await?;
                // It may have been failing before the join, too.
                if let Err(error) = systemctl::run(&["restart", unit]).await {
                    warn(&format!("{error:#}"));
                }
            }
        }
        Ok(())
    }
}

/// Whether anything has this name, a broken link included.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn interface(name: &str) -> PathBuf {
    Path::new("/sys/class/net").join(name)
}

pub fn make_directory(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    sync_name(path)
}

/// A second link keeps all of the old file: its content, owner, mode and labels.
pub fn keep_original(path: &Path) -> io::Result<()> {
    gone(fs::hard_link(path, original(path)))
}

/// Leaves `path` whole at every moment, also after a power cut.
pub fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let draft = draft(path);
    gone(fs::remove_file(&draft))?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_name(path)
}

pub fn remove(path: &Path) -> io::Result<()> {
    unlink(&draft(path))?;
    unlink(path)
}

/// It looks first, since a read-only disk refuses to remove even what is not there.
fn unlink(path: &Path) -> io::Result<()> {
    if exists(path) { gone(fs::remove_file(path).and_then(|()| sync_name(path))) } else { Ok(()) }
}

fn restore(path: &Path, sha256: &str, replaced: bool) -> Result<()> {
    unlink(&draft(path))?;
    let original = original(path);
    if replaced && !exists(&original) {
        return Ok(());
    }
    if is_edited(path, sha256) {
        let names =
            (1..=u16::MAX).map(|number| path.with_added_extension(format!("edited-{number}")));
        let aside = names.into_iter().find(|name| !exists(name)).context("no name is free")?;
        fs::rename(path, &aside)?;
        warn(&format!(
            "{} was edited after the join, and is kept as {}",
            path.display(),
            aside.display()
        ));
    }
    if !replaced {
        return Ok(remove(path)?);
    }
    fs::rename(&original, path)?;
    // A rename leaves both names if they are of one file.
    gone(fs::remove_file(original))?;
    Ok(sync_name(path)?)
}

/// Whether `path` is neither what the join wrote nor what it found.
fn is_edited(path: &Path, written: &str) -> bool {
    let inode = |path: &Path| path.symlink_metadata().ok().map(|found| found.ino());
    let is_ours =
        path.is_file() && fs::read(path).is_ok_and(|content| sha256_hex(&content) == written);
    exists(path) && !is_ours && inode(path) != inode(&original(path))
}

async fn delete_interface(name: &str) {
    let address = fs::read_to_string(interface(name).join("address")).unwrap_or_default();
    if address.trim() == HARDWARE_ADDRESS {
        let deleted = Command::new("ip").args(["link", "delete", "dev", name]).output().await;
        if !deleted.is_ok_and(|output| output.status.success()) {
            warn(&format!("`ip link delete dev {name}` failed. A reboot removes the interface"));
        }
    }
}

fn original(path: &Path) -> PathBuf {
    path.with_added_extension("before-bothy")
}

fn draft(path: &Path) -> PathBuf {
    path.with_added_extension("bothy-draft")
}

fn sync_name(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn gone(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

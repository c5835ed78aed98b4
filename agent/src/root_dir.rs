//! Finds somewhere to keep the state in a pod that was written for karmada-agent or YurtHub, and
//! tells whether that place outlasts a reboot.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use nix::sys::statfs::{FsType, TMPFS_MAGIC, statfs};
use tracing::{info, warn};

use crate::{
    flags::{self, Common},
    host,
};

const LOST: &str = "An agent that starts without its state repairs nothing until the link is up, \
    and does not clean up after Works that vanished meanwhile. Mount a volume at --root-dir";

const RAMFS_MAGIC: FsType = FsType(0x8584_58f6_u32 as _);

pub fn settle(
    common: &mut Common,
    node: Option<&flags::Node>,
    member: Option<&flags::Member>,
) -> Result<()> {
    match (node, member) {
        _ if !common.default_root => {}
        (Some(node), _) => borrow_yurthubs_volume(common, &node.yurthub_dir),
        // A node's cache is there to outlast a reboot, so it takes no second best.
        (None, Some(member)) => take_any_dir(common, &member.cluster_name)?,
        (None, None) => {}
    }
    let lost = || volatility(&common.root_dir).or_else(|| lost_key(&common.key_file));
    common.volatile = common.volatile.clone().or_else(lost);
    if let Some(why) = common.volatile.as_ref().filter(|_| node.is_some_and(|it| it.keeps_store)) {
        warn!("{why}: the node would not survive an offline reboot. Put it on a disk");
    }
    Ok(())
}

/// Whether something that starts programs at boot has started this one.
pub fn is_supervised() -> bool {
    env::var_os("NOTIFY_SOCKET").is_some() || is_in_pod()
}

/// YurtHub's static pod mounts its own directory, and not ours.
fn borrow_yurthubs_volume(common: &mut Common, yurthub_dir: &Path) {
    if is_in_pod() && !is_on_a_volume(&common.root_dir) && is_on_a_volume(yurthub_dir) {
        relocate(common, yurthub_dir.join("bothy"));
        info!("keeping the state in {:?}, which is on a volume", common.root_dir);
    }
}

/// Moves the state to a temporary directory if the default one cannot be written.
fn take_any_dir(common: &mut Common, cluster_name: &str) -> Result<()> {
    let usual = common.root_dir.clone();
    let error = match host::create_private_dir(&usual).and_then(|()| try_writing(&usual)) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            error
        }
        _ => {
            if is_in_pod() && !is_on_a_volume(&usual) {
                warn!("{usual:?} is not a volume, so the state ends with this container. {LOST}");
            }
            return Ok(());
        }
    };
    // A disk that has turned read-only still has a store worth reading.
    if fs::read_dir(usual.join(crate::member::STORE)).is_ok() {
        return Ok(());
    }
    // Pods have a writable /dev/shm even if their root is read-only.
    let parents = [env::temp_dir(), PathBuf::from("/dev/shm")];
    let Some(dir) = parents.iter().find_map(|parent| private_dir(parent, cluster_name).ok()) else {
        bail!("cannot write to {usual:?} (--root-dir), nor to any of {parents:?}: {error}");
    };
    warn!(
        "cannot write to {usual:?}: {error}. Keeping the state in {dir:?}, which does not outlast the pod or a reboot. {LOST}"
    );
    common.volatile = Some(format!("the state is in the temporary directory {}", dir.display()));
    relocate(common, dir);
    Ok(())
}

fn relocate(common: &mut Common, dir: PathBuf) {
    if let Ok(name) = common.key_file.strip_prefix(&common.root_dir) {
        common.key_file = dir.join(name);
    }
    common.root_dir = dir;
}

fn volatility(dir: &Path) -> Option<String> {
    Some(format!("the state's directory {} {}", dir.display(), fleeting(dir)?))
}

/// The agent makes a key that is missing, and after a reboot it would make another.
fn lost_key(file: &Path) -> Option<String> {
    let place = fleeting(file).filter(|_| !file.exists())?;
    Some(format!("the new key {} {place}", file.display()))
}

/// Of a key in memory that was there at the start, the agent cannot tell who put it there.
pub fn key_caution(common: &Common) -> Option<String> {
    let file = &common.key_file;
    let credential = env::var_os("CREDENTIALS_DIRECTORY").is_some_and(|dir| file.starts_with(dir));
    let place = fleeting(file).filter(|_| !credential && common.volatile.is_none())?;
    Some(format!("the key {} {place}: see that it is back at boot, with no link", file.display()))
}

fn fleeting(path: &Path) -> Option<&'static str> {
    let disk = path.ancestors().find_map(|path| statfs(path).ok());
    match disk.map(|disk| disk.filesystem_type()) {
        Some(TMPFS_MAGIC | RAMFS_MAGIC) => Some("is in memory"),
        _ if is_in_pod() && !is_on_a_volume(path) => {
            Some("is not a volume, and ends with this container")
        }
        _ => None,
    }
}

fn try_writing(dir: &Path) -> io::Result<()> {
    File::options().append(true).create(true).open(dir.join(crate::cluster::REPLICA_FILE)).map(drop)
}

/// A static pod that starts with the link down may lack the variable.
fn is_in_pod() -> bool {
    env::var_os("KUBERNETES_SERVICE_HOST").is_some() || Path::new("/dev/termination-log").exists()
}

/// By the mounts, since a volume may be on the device that holds the container's root.
fn is_on_a_volume(dir: &Path) -> bool {
    !volumes_above(dir).is_empty()
}

/// Whether `dir` outlasts a reboot, but not the pod.
pub fn is_in_an_empty_dir(dir: &Path) -> bool {
    volumes_above(dir).last().is_some_and(|source| source.contains("kubernetes.io~empty-dir"))
}

/// What is mounted at or above `dir`, but for the root: each as its path on its own disk.
fn volumes_above(dir: &Path) -> Vec<String> {
    let dir = dir.ancestors().find_map(|dir| dir.canonicalize().ok()).unwrap_or_default();
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    let sources = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(3);
        let (source, point) = (words.next()?, words.next()?);
        (point != "/" && dir.starts_with(point.replace(r"\040", " "))).then(|| source.into())
    });
    sources.collect()
}

/// The name is the same at each start, so one that another user has made must not be trusted.
fn private_dir(parent: &Path, cluster_name: &str) -> io::Result<PathBuf> {
    let user = fs::metadata("/proc/self")?.uid();
    let dir = parent.join(format!("bothy-{user}-{cluster_name}"));
    let made = DirBuilder::new().mode(0o700).create(&dir);
    let found = fs::symlink_metadata(&dir).map_err(|error| made.err().unwrap_or(error))?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o007 != 0 {
        return Err(ErrorKind::PermissionDenied.into());
    }
    try_writing(&dir).map(|()| dir)
}

//! Finds the member role somewhere to keep its state in a pod that was written for karmada-agent,
//! which keeps none.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use tracing::warn;

use crate::{flags::Common, host};

const LOST: &str = "An agent that starts without its state repairs nothing until the link is up, \
    and does not clean up after Works that vanished meanwhile. Mount a volume at --root-dir";

/// Moves the state to a temporary directory if the default one cannot be written.
pub fn settle(common: &mut Common, cluster_name: &str) -> Result<()> {
    if !common.default_root {
        return Ok(());
    }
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
            if env::var_os("KUBERNETES_SERVICE_HOST").is_some() && is_on_the_root_device(&usual) {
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
    if let Ok(name) = common.key_file.strip_prefix(&usual) {
        common.key_file = dir.join(name);
    }
    common.root_dir = dir;
    Ok(())
}

fn try_writing(dir: &Path) -> io::Result<()> {
    File::options().append(true).create(true).open(dir.join(crate::cluster::REPLICA_FILE)).map(drop)
}

fn is_on_the_root_device(dir: &Path) -> bool {
    let device = |path: &Path| fs::metadata(path).ok().map(|found| found.dev());
    device(dir) == device(Path::new("/"))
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

//! What the roles take from the machine: ports and state directories.

use std::{
    fs::{DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use bothy_store::Store;
use tokio::net::TcpListener;

use crate::flags::{Common, Listener};

pub async fn listen(Listener { address, flag }: Listener) -> Result<TcpListener> {
    let bound = bothy_daemon::probes::bind(address).await;
    bound.with_context(|| format!("cannot listen on {address} (--{flag})"))
}

/// Opens the store in the directory `name` of `--root-dir`.
pub async fn open_store(common: &Common, name: &str) -> Result<Store> {
    let dir = state_dir(common, name)?;
    Ok(Store::open(bothy_store::Config { dir, key_file: common.key_file.clone() }).await?)
}

/// Makes the directory `name` of `--root-dir`.
pub fn state_dir(common: &Common, name: &str) -> Result<PathBuf> {
    use ErrorKind::{AlreadyExists, InvalidFilename, NotADirectory, PermissionDenied};
    let dir = common.root_dir.join(name);
    // The agent rides out a full or failing disk, but a wrong path never mends by itself.
    if let Err(error) = create_private_dir(&dir)
        && matches!(
            error.kind(),
            AlreadyExists | InvalidFilename | NotADirectory | PermissionDenied
        )
    {
        bail!("cannot create the directory {dir:?} (--root-dir): {error}");
    }
    Ok(dir)
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    for parent in dir.ancestors().skip(1).take(missing) {
        // Best effort: a parent may be writable without being readable.
        let _ = File::open(parent).and_then(|parent| parent.sync_all());
    }
    Ok(())
}

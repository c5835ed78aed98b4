//! The few things that are done to files, each of which a test can fail or crash at.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use nix::libc::{ELOOP, ENXIO, O_NOFOLLOW, O_NONBLOCK};

/// What has a file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Missing,
    /// A link, a directory, a device, or a file that is too large or not UTF-8.
    Odd,
    File {
        text: String,
        mode: u32,
    },
}

impl Found {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::File { text, .. } => Some(text),
            Self::Missing | Self::Odd => None,
        }
    }
}

pub trait Disk: Send + Sync {
    fn read(&self, path: &Path, limit: usize) -> io::Result<Found>;
    /// Makes a file in place of any other, with its directory, and syncs its content.
    fn write(&self, path: &Path, text: &str, mode: u32) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Succeeds if there is no such file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes the names in the directory of `path` outlast a power cut.
    fn sync_names(&self, path: &Path) -> io::Result<()>;

    /// Leaves `path` whole at every moment.
    fn replace(&self, path: &Path, draft: &Path, text: &str, mode: u32) -> io::Result<()> {
        let placed = self.write(draft, text, mode).and_then(|()| self.rename(draft, path));
        if placed.is_err() {
            let _ = self.remove(draft);
        }
        placed.and_then(|()| self.sync_names(path))
    }
}

pub struct RealDisk;

impl Disk for RealDisk {
    fn read(&self, path: &Path, limit: usize) -> io::Result<Found> {
        // Opening a FIFO would otherwise wait for ever.
        let file = match File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Missing),
            Err(error) if matches!(error.raw_os_error(), Some(ELOOP | ENXIO)) => {
                return Ok(Found::Odd);
            }
            file => file?,
        };
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        if !metadata.is_file() || file.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
            return Ok(Found::Odd);
        }
        let mode = metadata.permissions().mode() & 0o777;
        Ok(String::from_utf8(bytes).map_or(Found::Odd, |text| Found::File { text, mode }))
    }

    fn write(&self, path: &Path, text: &str, mode: u32) -> io::Result<()> {
        if let Some(directory) = path.parent().filter(|directory| !directory.is_dir()) {
            fs::create_dir_all(directory)?;
            self.sync_names(directory)?;
        }
        self.remove(path)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(text.as_bytes())?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        // A read-only file system refuses even to remove what is not there.
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            _ => fs::remove_file(path),
        }
    }

    fn sync_names(&self, path: &Path) -> io::Result<()> {
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        File::open(directory.unwrap_or(Path::new(".")))?.sync_all()
    }
}

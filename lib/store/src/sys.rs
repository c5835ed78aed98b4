//! What the store needs from the operating system.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt},
    },
    path::Path,
};

use nix::libc;

/// Makes a private directory, and any missing parents, durably.
pub(crate) fn create_dir(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|dir| !dir.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    for parent in path.ancestors().skip(1).take(missing) {
        sync(if parent.as_os_str().is_empty() { Path::new(".") } else { parent })?;
    }
    Ok(())
}

/// Writes a private file in place, durably. Overwriting needs no free space.
pub(crate) fn write_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)?;
    file.write_all(contents)?;
    if file.metadata()?.len() > contents.len() as u64 {
        file.set_len(contents.len() as u64)?;
    }
    file.sync_data()
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Removes whatever is at `path`, if anything.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(e) if e.kind() == ErrorKind::NotFound => Ok(()),
        Err(e) => Err(e),
    }
}

/// Does `chattr +S`, and `+D` on a directory, whose new files inherit it.
#[allow(unsafe_code)]
pub(crate) fn make_synchronous(path: &Path) -> io::Result<()> {
    const SYNC: libc::c_int = 0x8;
    const DIRSYNC: libc::c_int = 0x1_0000;
    let file = File::open(path)?;
    let wanted = if file.metadata()?.is_dir() { SYNC | DIRSYNC } else { SYNC };
    let ioctl = |request, flags: &mut libc::c_int| {
        // SAFETY: the descriptor is open, and both requests take a pointer to one int.
        let status = unsafe { libc::ioctl(file.as_raw_fd(), request, std::ptr::from_mut(flags)) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    let mut flags = 0;
    ioctl(libc::FS_IOC_GETFLAGS, &mut flags)?;
    if flags & wanted != wanted {
        ioctl(libc::FS_IOC_SETFLAGS, &mut (flags | wanted))?;
        ioctl(libc::FS_IOC_GETFLAGS, &mut flags)?;
    }
    if flags & wanted == wanted { Ok(()) } else { Err(ErrorKind::Unsupported.into()) }
}

/// Hands freed memory back to the kernel.
#[allow(unsafe_code)]
pub(crate) fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim takes no pointers and locks the allocator itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

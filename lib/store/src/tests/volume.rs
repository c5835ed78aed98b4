//! Small filesystems to fill, protect and pull the plug on.

use std::{io::Write, process::Command};

use tempfile::TempDir;

use super::*;

/// Whether filesystems can be mounted. If not, says that the test is skipped.
pub fn can_mount() -> bool {
    let root = nix::unistd::geteuid().is_root();
    if !root {
        let reason = "needs root to mount a small disk";
        let no_skip = std::env::var_os("BOTHY_NO_SKIP").is_some_and(|v| !v.is_empty() && v != "0");
        assert!(!no_skip, "BOTHY_NO_SKIP is set, and this test cannot run: {reason}");
        let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap());
        // Written directly, because the test harness hides what `eprintln!` prints.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    root
}

pub fn run(program: &str, args: &[&str], path: &Path) {
    let output = Command::new(program).args(args).arg(path).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Unmounted when dropped.
pub struct Volume {
    pub root: PathBuf,
    home: TempDir,
}

impl Volume {
    pub fn tmpfs() -> Self {
        let volume = Self::unmounted();
        run("mount", &["-t", "tmpfs", "-o", "size=12m", "tmpfs"], &volume.root);
        volume
    }

    pub fn ext4() -> Self {
        let volume = Self::unmounted();
        fs::File::create(volume.image()).unwrap().set_len(24 << 20).unwrap();
        let eager = "lazy_itable_init=0,lazy_journal_init=0";
        run("mkfs.ext4", &["-q", "-b", "4096", "-E", eager], &volume.image());
        volume.mount_image()
    }

    /// What the device holds, without what the kernel has yet to write to it.
    pub fn after_power_cut(&self) -> Self {
        let mut image = fs::read(self.image()).unwrap();
        // A copy made while the kernel was writing is no state that the device ever had.
        while std::mem::replace(&mut image, fs::read(self.image()).unwrap()) != image {}
        let volume = Self::unmounted();
        fs::write(volume.image(), image).unwrap();
        volume.mount_image()
    }

    /// Takes up all the free space but `spare` bytes.
    pub fn fill(&self, spare: u64) {
        let mut filler = fs::File::create(self.root.join("filler")).unwrap();
        for block in [1 << 16, 1 << 12] {
            while filler.write_all(&vec![1; block]).is_ok() {}
            filler.sync_all().unwrap();
        }
        filler.set_len(filler.metadata().unwrap().len() - spare).unwrap();
        filler.sync_all().unwrap();
    }

    pub fn free(&self) {
        fs::remove_file(self.root.join("filler")).unwrap();
    }

    /// Sets the mount `ro` or `rw`.
    pub async fn remount(&self, mode: &str) {
        // It is busy for as long as sled's threads keep a file open.
        let mut mount = Command::new("mount");
        mount.args(["-o", &format!("remount,{mode}")]).arg(&self.root);
        let mount = std::cell::RefCell::new(mount);
        until("remounted", || mount.borrow_mut().output().unwrap().status.success()).await;
    }

    fn unmounted() -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("mount");
        fs::create_dir(&root).unwrap();
        Self { root, home }
    }

    fn mount_image(self) -> Self {
        // The journal must not save the day by committing on its own.
        run("mount", &["-o", "loop,commit=600", self.image().to_str().unwrap()], &self.root);
        self
    }

    fn image(&self) -> PathBuf {
        self.home.path().join("image")
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.root).output();
    }
}

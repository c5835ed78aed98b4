//! What the state directory says of this replica: who it is, and which member it last served.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    sync::{Arc, Mutex},
};

use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};

pub const REPLICA_FILE: &str = "replica";
const MAX_RECORD: usize = 256;

pub struct Replica {
    /// The name under which it stands for election.
    pub identity: String,
    /// What [`Self::record`] last wrote, in this process or an earlier one.
    pub recorded: String,
    file: Option<Arc<File>>,
    records: u64,
    /// The number of the last record that was written.
    written: Arc<Mutex<u64>>,
}

impl Replica {
    /// The identity names a file that this process has locked, and this boot of this kernel. So a
    /// successor has the same one, and no live process has: not even one on a copy of the disk.
    pub fn open(root_dir: &Path) -> Self {
        let kernel = |name| fs::read_to_string(Path::new("/proc/sys/kernel").join(name));
        let file = lock(&root_dir.join(REPLICA_FILE)).ok();
        let seed = file.as_ref().and_then(|file| {
            let (file, boot) = (file.metadata().ok()?, kernel("random/boot_id").ok()?);
            Some(format!("{boot} {} {}", file.dev(), file.ino()))
        });
        let seed = seed.unwrap_or_else(|| {
            let random = generate::<[u8; 16]>(&SystemRandom::new()).map(|bytes| bytes.expose());
            format!("{random:?} {:?}", std::time::SystemTime::now())
        });
        let sum = digest(&SHA256, seed.as_bytes());
        let sum: String = sum.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        let mut record = [0; MAX_RECORD];
        let length = file.as_ref().and_then(|file| file.read_at(&mut record, 0).ok());
        Self {
            identity: format!("{}_{sum}", kernel("hostname").unwrap_or_default().trim()),
            recorded: String::from_utf8_lossy(&record[..length.unwrap_or(0)]).trim().into(),
            file: file.map(Arc::new),
            records: 0,
            written: Arc::default(),
        }
    }

    /// Best effort. It writes in place, since the lock and the identity belong to the inode.
    pub fn record(&mut self, text: &str) {
        if self.recorded == text {
            return;
        }
        self.recorded = text.into();
        let (file, line) = (self.file.clone(), format!("{text:<0$}\n", MAX_RECORD - 1));
        self.records += 1;
        let (number, written) = (self.records, self.written.clone());
        tokio::task::spawn_blocking(move || {
            // Threads start in any order, and an admission must not overwrite the refusal after it.
            let mut written = bothy_daemon::lock(&written);
            let file = file.filter(|_| number > *written)?;
            *written = number;
            file.write_all_at(line.as_bytes(), 0).and_then(|()| file.sync_data()).ok()
        });
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.try_lock()?;
    Ok(file)
}

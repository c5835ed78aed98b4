//! The key file, and the keys derived from it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::Path,
};

use ring::{
    aead, hkdf, hmac,
    rand::{SecureRandom, SystemRandom},
};

use crate::{
    error::{Context, Error, Result},
    sys,
};

const SECRET_BYTES: std::ops::RangeInclusive<usize> = 32..=4096;

/// Stands for a name on disk without revealing it.
pub(crate) type Id = [u8; 16];

pub(crate) struct Key {
    pub sealing: aead::LessSafeKey,
    naming: hmac::Key,
}

impl Key {
    pub fn load_or_create(path: &Path) -> Result<Self> {
        let unusable = |reason| Error::KeyFile { path: path.to_owned(), reason };
        if fs::metadata(path).is_err_and(|e| e.kind() == ErrorKind::NotFound) {
            create(path).context("create the key file", path)?;
        }
        let mut secret = Vec::new();
        let limit = *SECRET_BYTES.end() as u64 + 1;
        match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut secret)) {
            Err(e) if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::IsADirectory) => {
                return Err(unusable(e.to_string()).into());
            }
            read => read.context("read the key file", path)?,
        };
        if !SECRET_BYTES.contains(&secret.len()) {
            let (least, most) = SECRET_BYTES.into_inner();
            return Err(unusable(format!("it must hold {least} to {most} bytes")).into());
        }
        // Editors and secret managers add and drop final newlines.
        Self::derive(secret.trim_ascii_end())
            .map_err(|_| unusable("no key can be derived from it".into()).into())
    }

    fn derive(secret: &[u8]) -> Result<Self, ring::error::Unspecified> {
        let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"bothy-store").extract(secret);
        let sealing = root.expand(&[b"sealing"], &aead::CHACHA20_POLY1305)?.into();
        let naming = root.expand(&[b"naming"], hmac::HMAC_SHA256)?.into();
        Ok(Self { sealing: aead::LessSafeKey::new(sealing), naming })
    }

    pub fn collection_id(&self, name: &str) -> Id {
        self.id(&[b"c", name.as_bytes()])
    }

    pub fn entry_id(&self, collection: &Id, key: &str) -> Id {
        self.id(&[b"e", collection, key.as_bytes()])
    }

    /// Tells this key from others.
    pub fn fingerprint(&self) -> String {
        hex(&self.id(&[b"k"]))
    }

    /// The same at every start, but not for others to guess.
    pub fn scratch_name(&self, dir: &Path) -> String {
        format!("bothy-store-{}", hex(&self.id(&[b"s", dir.as_os_str().as_encoded_bytes()])))
    }

    fn id(&self, parts: &[&[u8]]) -> Id {
        let mut mac = hmac::Context::with_key(&self.naming);
        parts.iter().for_each(|part| mac.update(part));
        let mac = mac.sign();
        std::array::from_fn(|i| mac.as_ref()[i])
    }
}

/// Links a finished file into place, so that of several racing creators one wins and all read
/// the winner's key.
fn create(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    sys::create_dir(parent)?;
    let draft = parent.join(format!(".key-{}", hex(&random::<8>()?)));
    let secret = hex(&random::<32>()?) + "\n";
    let placed = sys::write_file(&draft, secret.as_bytes()).and_then(|()| {
        fs::hard_link(&draft, path).or_else(|_| {
            // Either the race is lost, or the filesystem has no hard links.
            static RENAMING: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let _turn = RENAMING.lock();
            if path.symlink_metadata().is_ok() { Ok(()) } else { fs::rename(&draft, path) }
        })
    });
    let _ = fs::remove_file(&draft);
    placed.and_then(|()| sys::sync(parent))
}

pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("no random numbers"))?;
    Ok(bytes)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

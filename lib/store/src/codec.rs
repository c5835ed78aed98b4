//! Compresses and seals a name with its value: `nonce, ChaCha20-Poly1305(zstd(plain)), tag`.

use ring::aead::{Aad, NONCE_LEN, Nonce};
use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::{
    error::{Error, Fault, Result},
    key::{self, Key},
};

const LEVEL: i32 = 1;

/// Lives for one operation, so that zstd's contexts cost nothing in between.
pub(crate) struct Codec<'a> {
    pub key: &'a Key,
    compressor: Option<CCtx<'static>>,
    decompressor: Option<DCtx<'static>>,
    plain: Vec<u8>,
    packed: Vec<u8>,
}

impl<'a> Codec<'a> {
    pub fn new(key: &'a Key) -> Self {
        Self { key, compressor: None, decompressor: None, plain: Vec::new(), packed: Vec::new() }
    }

    /// The result opens only at `place`, its key in the database.
    pub fn seal(&mut self, place: &[u8], name: &str, value: &[u8]) -> Result<Vec<u8>> {
        let failed = |why: &str| Error::Disk(format!("cannot seal a value: {why}"));
        let name_len = u32::try_from(name.len()).map_err(|_| failed("its key is too long"))?;
        self.plain.clear();
        for part in [&name_len.to_be_bytes(), name.as_bytes(), value] {
            self.plain.extend_from_slice(part);
        }
        self.packed.clear();
        self.packed.reserve(zstd_safe::compress_bound(self.plain.len()));
        self.compressor
            .get_or_insert_with(CCtx::create)
            .compress(&mut self.packed, &self.plain, LEVEL)
            .map_err(|code| failed(zstd_safe::get_error_name(code)))?;
        let nonce = key::random::<NONCE_LEN>().map_err(|e| failed(&e.to_string()))?;
        let tag = (self.key.sealing)
            .seal_in_place_separate_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(place),
                &mut self.packed,
            )
            .map_err(|_| failed("it is too long"))?;
        Ok([&nonce, &self.packed[..], tag.as_ref()].concat())
    }

    /// Proves that `sealed` is what was written at `place`, without decompressing it.
    pub fn verify(&mut self, place: &[u8], sealed: &[u8]) -> Result<()> {
        let broken = || Fault::damage("a record fails authentication");
        let (nonce, rest) = sealed.split_first_chunk().ok_or_else(broken)?;
        self.packed.clear();
        self.packed.extend_from_slice(rest);
        let len = (self.key.sealing)
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), &mut self.packed)
            .map_err(|_| broken())?
            .len();
        self.packed.truncate(len);
        Ok(())
    }

    /// Lengths are believed only after authentication, so damage cannot ask for absurd memory.
    pub fn open(&mut self, place: &[u8], sealed: &[u8]) -> Result<(&str, &[u8])> {
        self.verify(place, sealed)?;
        self.unpack().ok_or_else(|| Fault::damage("a record is malformed"))
    }

    fn unpack(&mut self) -> Option<(&str, &[u8])> {
        let len = zstd_safe::get_frame_content_size(&self.packed).ok()??;
        self.plain.clear();
        self.plain.reserve(usize::try_from(len).ok()?);
        let decompressor = self.decompressor.get_or_insert_with(DCtx::create);
        decompressor.decompress(&mut self.plain, &self.packed).ok()?;
        let (name_len, rest) = self.plain.split_first_chunk()?;
        let (name, value) = rest.split_at_checked(u32::from_be_bytes(*name_len) as usize)?;
        Some((str::from_utf8(name).ok()?, value))
    }
}

/// A sealed value's authentication tag. A collection's digest is the XOR of its entries' tags.
pub(crate) fn tag(sealed: &[u8]) -> u128 {
    sealed.last_chunk().map_or(0, |tag| u128::from_be_bytes(*tag))
}

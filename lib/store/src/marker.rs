//! The two small files that vouch for the database from outside it.
//!
//! Each is one line of text that ends in a checksum, so damage is never taken for a newer
//! format, another key or a later generation.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use ring::digest;

use crate::{
    error::{Context, Result, means_damage},
    key::hex,
    records::Head,
    sys,
};

pub(crate) const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found<T> {
    Missing,
    Garbled,
    Intact(T),
}

/// `bothy-store VERSION KEY-FINGERPRINT`
pub(crate) struct Format {
    pub version: u32,
    pub key: String,
}

impl Format {
    pub fn read(path: &Path) -> Result<Found<Self>> {
        read_line(path, |line| {
            let mut words = line.strip_prefix("bothy-store ")?.split(' ');
            let version = words.next()?.parse().ok()?;
            Some(Self { version, key: words.next().unwrap_or_default().to_owned() })
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_line(path, &format!("bothy-store {} {}", self.version, self.key))
    }
}

/// `GENERATION CENSUS`: the last commit known to be durable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Marker {
    pub generation: u64,
    pub census: Census,
}

impl Marker {
    pub fn read(path: &Path) -> Result<Found<Self>> {
        read_line(path, |line| {
            let (generation, census) = line.split_once(' ')?;
            Some(Self {
                generation: u64::from_str_radix(generation, 16).ok()?,
                census: Census(u128::from_str_radix(census, 16).ok()?),
            })
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_line(path, &format!("{:016x} {:032x}", self.generation, self.census.0))
    }
}

/// The XOR of all heads' tags: it differs if any collection is missing or at another version.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Census(u128);

impl Census {
    pub fn of<'a>(heads: impl IntoIterator<Item = &'a Head>) -> Self {
        Self(heads.into_iter().fold(0, |sum, head| sum ^ head.tag))
    }
}

pub(crate) fn checksum(text: &str) -> String {
    hex(&digest::digest(&digest::SHA256, text.as_bytes()).as_ref()[..4])
}

fn write_line(path: &Path, text: &str) -> Result<()> {
    let line = format!("{text} {}\n", checksum(text));
    sys::write_file(path, line.as_bytes()).context("write", path)
}

fn read_line<T>(path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<Found<T>> {
    let mut line = String::new();
    match File::open(path).and_then(|file| file.take(512).read_to_string(&mut line)) {
        Err(e) if e.kind() == ErrorKind::NotFound => return Ok(Found::Missing),
        Err(e) if means_damage(&e) => return Ok(Found::Garbled),
        read => read.context("read", path)?,
    };
    let text = line.trim_end().rsplit_once(' ').filter(|(text, sum)| checksum(text) == *sum);
    Ok(text.and_then(|(text, _)| parse(text)).map_or(Found::Garbled, Found::Intact))
}

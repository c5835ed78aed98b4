//! What a failing device, or a careless operator, does to a store's files.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::disk::files;

const SECTOR: usize = 512;
const BLOCK: usize = 4096;

/// Which stores have been damaged. One that has not is held to every check.
#[derive(Default)]
pub struct Damaged {
    pub hub: bool,
    pub works: bool,
}

impl Damaged {
    /// `part` is a path in the state. What is in neither store, such as the key, belongs to both.
    pub fn add(&mut self, part: &str) {
        self.hub |= !part.starts_with("works");
        self.works |= !part.starts_with("hub");
    }
}

/// Spoils something in the directory of a store that is not in use, and says what.
pub fn spoil(store: &Path, random: &mut Rng) -> String {
    let (data, name) = (store.join("data"), store.file_name().unwrap().display());
    if random.u8(..12) == 0 {
        let whole = random.bool();
        fs::remove_dir_all(if whole { store } else { &data }).ok();
        return format!("removed {name}{}", if whole { "" } else { "/data" });
    }
    let others = [files(&data), vec![store.join("generation")]].concat();
    // The log is where nearly all the bytes are.
    let file = if random.bool() { data.join("db") } else { random.choice(others).unwrap() };
    let name = format!("{name}/{}", file.strip_prefix(store).unwrap().display());
    let Ok(mut bytes) = fs::read(&file) else { return format!("found no {name}") };
    if random.u8(..8) == 0 || bytes.is_empty() {
        fs::remove_file(file).unwrap();
        return format!("removed {name}");
    }
    let what = garble(&mut bytes, random);
    fs::write(file, bytes).unwrap();
    format!("{what} of {name}")
}

fn garble(bytes: &mut Vec<u8>, random: &mut Rng) -> String {
    let in_use = bytes.chunks(SECTOR).enumerate().filter(|(_, sector)| **sector != [0; SECTOR]);
    let sector = random.choice(Vec::from_iter(in_use)).map_or(0, |(index, _)| index * SECTOR);
    let at = random.usize(sector..bytes.len().min(sector + SECTOR));
    let block = at / BLOCK * BLOCK..bytes.len().min((at / BLOCK + 1) * BLOCK);
    let what = match random.u8(..5) {
        0 => {
            bytes[at] ^= 1 << random.u8(..8);
            "flipped a bit"
        }
        1 => {
            bytes[block].fill(0);
            "zeroed the block"
        }
        2 => {
            random.fill(&mut bytes[block]);
            "scrambled the block"
        }
        3 => {
            let from = random.usize(..=bytes.len() - block.len()) / BLOCK * BLOCK;
            bytes.copy_within(from..from + block.len(), block.start);
            "copied another block over that"
        }
        _ => {
            bytes.truncate(at);
            "cut off the rest"
        }
    };
    format!("{what} at byte {at}")
}

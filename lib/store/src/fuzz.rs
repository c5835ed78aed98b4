//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../../tests/fuzz/check.rs"]
mod check;

use std::{collections::BTreeMap, fs, path::PathBuf};

use bytes::Bytes;

use self::check::{Check, halves, in_file, scratch, text};
use crate::{
    change::Write,
    codec::Codec,
    database::Database,
    key::Key,
    marker::{Format, Found, Marker, checksum},
    records::{Heads, Records, State},
};

pub const RECORDS: &[Check] = &[
    (sealed, &[b"name\0value value value"]),
    (marker, &[b"bothy-store 1 0123abcd", b"000000000000002a 00000000000000000000000000c0ffee"]),
    (rows, &[b"\0\x01\0\0\x01\x02\x05\x07", b"\x02\x03\x28\x01\x03\x04\x11\0\x04\x05\x09\0"]),
];

struct Fixture {
    key: Key,
    db: Database,
    _dir: Directory,
}

struct Directory(PathBuf);

impl Drop for Directory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

thread_local! {
    /// Opening a database takes far longer than a check.
    static FIXTURE: Fixture = {
        let dir = scratch("store");
        Fixture {
            key: Key::load_or_create(&dir.join("key")).unwrap(),
            db: Database::open(&dir.join("data"), &Default::default()).unwrap(),
            _dir: Directory(dir),
        }
    };
}

/// A record opens as it was sealed, at its own place alone, and nothing else opens.
fn sealed(input: &[u8]) {
    FIXTURE.with(|Fixture { key, .. }| {
        let (mut codec, (name, value)) = (Codec::new(key), halves(input));
        let mut sealed = codec.seal(b"here", &text(name), value).unwrap();
        assert_eq!(codec.open(b"here", &sealed).unwrap(), (&*text(name), value));
        assert!(codec.open(b"there", &sealed).is_err() && codec.open(b"here", input).is_err());
        let at = input.len() * 31 % sealed.len();
        sealed[at] ^= 1;
        assert!(codec.open(b"here", &sealed).is_err());
    });
}

/// A line counts only with its checksum, and what is read from it is written the same.
fn marker(input: &[u8]) {
    let line = format!("{} {}\n", text(input), checksum(&text(input)));
    in_file(line.as_bytes(), |path| {
        if let Found::Intact(format) = Format::read(path).unwrap() {
            format.write(path).unwrap();
            let Found::Intact(again) = Format::read(path).unwrap() else { panic!("{line}") };
            assert_eq!((again.version, again.key), (format.version, format.key));
        } else if let Found::Intact(marker) = Marker::read(path).unwrap() {
            marker.write(path).unwrap();
            assert!(Marker::read(path).unwrap() == Found::Intact(marker));
        }
    });
    in_file(&[b"0", line.as_bytes()].concat(), |path| {
        assert!(matches!(Marker::read(path).unwrap(), Found::Garbled));
    });
}

/// Every four bytes damage one row of a database. A collection then loads whole or not at all,
/// before and after a sweep.
fn rows(input: &[u8]) {
    let long = Bytes::from_iter((0..150_u8).flat_map(|n| crate::key::hex(&[n]).into_bytes()));
    let noise = std::iter::repeat_with(|| crate::key::random::<1500>().unwrap()).take(6).flatten();
    let entries = BTreeMap::from([("a", long), ("b", Bytes::new()), ("c", noise.collect())]);
    let entries = Vec::from_iter(entries.into_iter().map(|(key, value)| (key.to_owned(), value)));
    let wanted = entries.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
    let write = Write { header: "header".into(), entries: wanted.collect(), whole: true };
    FIXTURE.with(|Fixture { key, db, .. }| {
        let mut records = Records::new(db, key);
        records.begin(State { generation: 1, rolled_back: false });
        records.write("pods", None, &write, 1).unwrap();
        let rows = all_rows(db);
        for [fault, row, at, byte] in input.as_chunks().0.iter().take(8) {
            let (mut place, mut value) = rows[usize::from(*row) % rows.len()].clone();
            let at = |bytes: &[u8]| usize::from(*at) % bytes.len();
            let (in_place, in_value) = (at(&place), at(&value));
            match fault % 6 {
                0 => value[in_value] ^= byte,
                1 => value.truncate(in_value),
                2 => place[in_place] ^= byte,
                3 => place.truncate(in_place + 1),
                4 => place.push(*byte),
                _ => {
                    db.remove_piece(&place).unwrap();
                    continue;
                }
            }
            db.insert_piece(&place, &value).unwrap();
        }
        for _ in 0..2 {
            let mut heads = Heads::new();
            let _ = (records.state(), records.heads(&[], &mut heads));
            for (name, head) in &heads {
                assert_eq!((&**name, &head.header), ("pods", &write.header));
                assert!(records.load(name, head).ok().is_none_or(|found| found == entries));
            }
            let _ = records.sweep(&heads);
        }
        all_rows(db).iter().for_each(|(place, _)| drop(db.remove_piece(place).unwrap()));
    });
}

fn all_rows(db: &Database) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut rows = Vec::new();
    db.scan_pieces(&[], |place, value| {
        rows.push((place.to_vec(), value.to_vec()));
        Ok(())
    })
    .unwrap();
    rows
}

#[test]
fn the_seeds_pass() {
    check::replay(&[RECORDS]);
}

//! Records of any size, cut into pieces small enough for sled's log.
//!
//! sled moves a page of 128 KiB or more into a file of its own. It leaks such files, deletes them
//! before their successors are durable, and hangs if one cannot be written. So no page may grow
//! that large: a long value keeps its start and a serial number in its own place, and the rest
//! under `p PLACE SERIAL INDEX`. The pieces are written first and removed last, which makes the
//! change as atomic as that of a short value.

use sled::IVec;

use crate::{
    database::Database,
    error::{Error, Fault, Result},
    key,
};

/// A page splits above 16 records, and a merge adds three. This leaves room for 31.
const PIECE_BYTES: usize = 4000;
const PIECE: &[u8] = b"p";
const SERIAL_BYTES: usize = 8;

impl Database {
    pub fn get(&self, place: &[u8]) -> Result<Option<IVec>> {
        self.get_piece(place)?.map(|first| self.join(place, first)).transpose()
    }

    /// Visits the records under `prefix` in order.
    pub fn scan(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(IVec, IVec) -> Result<()>,
    ) -> Result<()> {
        self.scan_pieces(prefix, |place, first| {
            let value = self.join(&place, first)?;
            visit(place, value)
        })
    }

    pub fn insert(&self, place: &[u8], value: &[u8]) -> Result<()> {
        let old = if value.len() <= PIECE_BYTES {
            self.insert_piece(place, value)?
        } else {
            let (start, rest) = value.split_at(PIECE_BYTES);
            let serial = key::random::<SERIAL_BYTES>().map_err(|e| Error::Disk(e.to_string()))?;
            for (index, piece) in (0_u32..).zip(rest.chunks(PIECE_BYTES)) {
                self.insert_piece(&[PIECE, place, &serial, &index.to_be_bytes()].concat(), piece)?;
            }
            self.insert_piece(place, &[start, &serial].concat())?
        };
        self.remove_rest(place, old)
    }

    pub fn remove(&self, place: &[u8]) -> Result<()> {
        self.remove_rest(place, self.remove_piece(place)?)
    }

    /// Removes the pieces that an interrupted change left without a record.
    pub fn sweep_pieces(&self) -> Result<()> {
        self.scan_pieces(PIECE, |at, _| {
            let end = at.len().saturating_sub(SERIAL_BYTES + size_of::<u32>());
            let place = at.get(PIECE.len()..end).ok_or(Fault::damage("a piece is misplaced"))?;
            let rest = self.get_piece(place)?.and_then(|first| rest_prefix(place, &first));
            if !rest.is_some_and(|prefix| at.starts_with(&prefix)) {
                self.remove_piece(&at)?;
            }
            Ok(())
        })
    }

    /// A missing piece goes unnoticed here, but not by the seal.
    fn join(&self, place: &[u8], first: IVec) -> Result<IVec> {
        let Some(prefix) = rest_prefix(place, &first) else { return Ok(first) };
        let mut value = first[..PIECE_BYTES].to_vec();
        self.scan_pieces(&prefix, |_, piece| {
            value.extend_from_slice(&piece);
            Ok(())
        })?;
        Ok(value.into())
    }

    fn remove_rest(&self, place: &[u8], first: Option<IVec>) -> Result<()> {
        let Some(prefix) = first.and_then(|first| rest_prefix(place, &first)) else {
            return Ok(());
        };
        self.scan_pieces(&prefix, |at, _| self.remove_piece(&at).map(drop))
    }
}

/// Where the rest of a value is, if its first piece is not all of it.
fn rest_prefix(place: &[u8], first: &[u8]) -> Option<Vec<u8>> {
    let serial = first.get(PIECE_BYTES..).filter(|serial| !serial.is_empty())?;
    Some([PIECE, place, serial].concat())
}

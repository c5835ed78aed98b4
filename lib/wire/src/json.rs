//! Finds the boundaries of JSON values in a stream, without parsing them or recursing.

use crate::{Error, MAX_DEPTH, MAX_OBJECT_BYTES, Result, malformed};

/// Gathers one JSON object from chunks, less its whitespace: the API server indents its answers
/// to curl, and a watch event must fit on a line.
#[derive(Default)]
pub struct Gatherer {
    pub bytes: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

/// Where gathering paused.
#[derive(PartialEq, Eq)]
pub enum Pause {
    /// At the end of the chunk.
    Starved,
    /// After the `[` of one of the object's own fields.
    Array,
    /// At the end of the object.
    Whole,
}

impl Gatherer {
    /// Consumes `rest` up to the next pause.
    pub fn gather(&mut self, rest: &mut &[u8]) -> Result<Pause> {
        let (chunk, mut at, mut copied, mut pause) = (*rest, 0, 0, Pause::Starved);
        while pause == Pause::Starved && at < chunk.len() {
            if self.in_string {
                at += self.skip_string(&chunk[at..]);
                continue;
            }
            match chunk[at] {
                b' ' | b'\n' | b'\r' | b'\t' => {
                    self.bytes.extend_from_slice(&chunk[copied..at]);
                    copied = at + 1;
                }
                byte if self.depth == 0 && byte != b'{' => return malformed("not a JSON object"),
                b'{' | b'[' if self.depth == MAX_DEPTH => return Err(Error::TooDeep),
                byte @ (b'{' | b'[') => {
                    self.depth += 1;
                    if self.depth == 2 && byte == b'[' {
                        pause = Pause::Array;
                    }
                }
                b'}' | b']' => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        pause = Pause::Whole;
                    }
                }
                byte => self.in_string = byte == b'"',
            }
            at += 1;
        }
        if self.bytes.len() + at - copied > MAX_OBJECT_BYTES {
            return Err(Error::TooLarge);
        }
        self.bytes.extend_from_slice(&chunk[copied..at]);
        *rest = &chunk[at..];
        Ok(pause)
    }

    /// The next whole object in `rest`, which is consumed up to its end.
    pub fn object(&mut self, rest: &mut &[u8]) -> Result<Option<Vec<u8>>> {
        loop {
            match self.gather(rest)? {
                Pause::Starved => return Ok(None),
                Pause::Array => {}
                Pause::Whole => return Ok(Some(std::mem::take(&mut self.bytes))),
            }
        }
    }

    /// How many of `bytes`, at least one, belong to the present string.
    fn skip_string(&mut self, bytes: &[u8]) -> usize {
        if std::mem::take(&mut self.escaped) {
            return 1;
        }
        let Some(at) = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\')) else {
            return bytes.len();
        };
        self.escaped = bytes[at] == b'\\';
        self.in_string = self.escaped;
        at + 1
    }
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

//! What a conversion does not carry over exactly, by object and field.

use std::{collections::BTreeSet, fmt::Display};

use crate::output::{harmless, note};

#[derive(Default)]
pub struct Notes {
    lines: BTreeSet<String>,
    left_out: usize,
}

/// The notes on one object.
pub struct About<'a> {
    notes: &'a mut Notes,
    subject: String,
}

impl Notes {
    pub fn about(&mut self, subject: impl Display) -> About<'_> {
        About { notes: self, subject: subject.to_string() }
    }

    /// Writes them to standard error. Returns whether every object could be converted.
    pub fn conclude(self) -> bool {
        self.lines.iter().for_each(|line| note(&harmless(line)));
        if self.left_out > 0 {
            note(&format!("error: {} of the objects could not be converted", self.left_out));
        }
        self.left_out == 0
    }
}

impl About<'_> {
    /// `text` never quotes a template's or an override's value, which may be a secret.
    pub fn say(&mut self, field: impl Display, text: impl Display) {
        self.notes.lines.insert(format!("{}: {field}: {text}", self.subject));
    }

    /// The object is missing from the output, and the command fails for that.
    pub fn give_up(&mut self, field: &str, why: impl Display) {
        self.notes.left_out += 1;
        self.say(field, format_args!("not converted: {why}"));
    }

    /// Goes on with another object that bears on this one.
    pub fn other(&mut self, subject: impl Display) -> About<'_> {
        self.notes.about(subject)
    }
}

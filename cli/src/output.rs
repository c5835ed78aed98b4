//! What commands print. Text from a cluster or an agent never acts on the terminal.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// The format of the output
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "table")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Wide,
    Json,
    Yaml,
}

impl Output {
    /// `value` as JSON or YAML, or else what `text` makes, which is told whether to be wide.
    pub fn render(
        self,
        value: &impl Serialize,
        text: impl FnOnce(bool) -> String,
    ) -> Result<String> {
        match self.format {
            Format::Table => Ok(text(false)),
            Format::Wide => Ok(text(true)),
            Format::Json => json(value),
            Format::Yaml => yaml(value),
        }
    }
}

/// Writes to standard output, whose reader may have left.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line to standard error, unless that is closed.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Spells out what a terminal would act on: control characters, and those that reorder a line.
pub fn harmless(text: &str) -> String {
    let spell = |c: char| if acts(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// The same for text of several lines.
pub fn harmless_lines(text: &str) -> String {
    text.split('\n').map(harmless).collect::<Vec<_>>().join("\n")
}

fn acts(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON escapes only the first 32 control characters by itself.
pub fn json(value: &impl Serialize) -> Result<String> {
    let spell = |c: char| match c {
        c if c != '\n' && acts(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    Ok((serde_json::to_string_pretty(value)? + "\n").chars().map(spell).collect())
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    let text = serde_saphyr::to_string(value)?;
    // JSON is YAML too, and can spell out any character wherever it stands.
    if text.chars().any(|c| c != '\n' && acts(c)) { json(value) } else { Ok(text) }
}

/// A length of time, in the largest unit of which there are two.
pub fn span(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86400),
    }
}

/// Columns as kubectl sets them. The first row is the heading.
pub fn table<Row: AsRef<[Cell]>, Cell: AsRef<str>>(rows: &[Row]) -> String {
    let cell =
        |text: &Cell| if text.as_ref().is_empty() { "-".into() } else { harmless(text.as_ref()) };
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.as_ref().iter().map(cell).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or_default()];
    for (column, text) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(text.chars().count());
    }
    let line = |row: &Vec<String>| {
        let pad = |(text, width): (&String, &usize)| {
            text.clone() + &" ".repeat(width + 3 - text.chars().count())
        };
        row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_of_the_clusters_acts_on_the_terminal() {
        let text = "a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}é";
        assert_eq!(harmless(text), r"a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}é");
        assert_eq!(table(&[["NAME"], [text]]).lines().count(), 2);
        let (json, yaml) = (json(&[text]).unwrap(), yaml(&[text]).unwrap());
        for shown in [&table(&[[text]]), &json, &yaml] {
            assert!(shown.chars().all(|c| c == '\n' || !acts(c)), "{shown:?}");
        }
        assert_eq!(serde_json::from_str::<[String; 1]>(&json).unwrap(), [text]);
        assert_eq!(serde_saphyr::from_str::<Vec<String>>(&yaml).unwrap(), [text]);
    }
}

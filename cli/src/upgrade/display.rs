//! Upgrades as text for a terminal.

use bothy_api::ota::Upgrade;

/// Spells out what a terminal would act on: control characters, and those that reorder a line.
pub fn harmless(text: &str) -> String {
    let spell = |c: char| if acts(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

fn acts(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON escapes only the first 32 control characters by itself.
pub fn json(upgrades: &[Upgrade]) -> String {
    let spell = |c: char| match c {
        c if c != '\n' && acts(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    format!("{:#}\n", serde_json::json!(upgrades)).chars().map(spell).collect()
}

pub fn table(upgrades: &[Upgrade]) -> String {
    let cell = |text: &str| if text.is_empty() { "-".into() } else { harmless(text) };
    let heading = ["NAMESPACE", "POD", "KIND", "CURRENT", "PENDING", "STATE", "DETAIL"];
    let mut rows = vec![heading.map(cell)];
    for Upgrade { namespace, pod, kind, current, pending, state, detail, .. } in upgrades {
        let state = format!("{state:?}");
        rows.push([namespace, pod, kind, current, pending, &state, detail].map(|text| cell(text)));
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let line = |row: &[String; 7]| {
        let pad = |(column, text): (usize, &String)| {
            let room = width(column).unwrap_or_default() + 3 - text.chars().count();
            text.clone() + &" ".repeat(room)
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// One step of progress.
pub fn progress(Upgrade { state, detail, .. }: &Upgrade) -> String {
    if detail.is_empty() { format!("{state:?}") } else { format!("{state:?}: {detail}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_of_the_clusters_acts_on_the_terminal() {
        let detail = "a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}é";
        let upgrades =
            [Upgrade { pod: detail.into(), detail: detail.into(), ..Default::default() }];
        assert_eq!(harmless(detail), r"a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}é");
        assert_eq!(table(&upgrades).lines().count(), 2);
        for text in [table(&upgrades), json(&upgrades)] {
            assert!(text.chars().all(|c| c == '\n' || !acts(c)), "{text:?}");
        }
        assert_eq!(serde_json::from_str::<Vec<Upgrade>>(&json(&upgrades)).unwrap(), upgrades);
    }
}

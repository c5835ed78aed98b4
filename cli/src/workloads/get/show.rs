//! The table of objects.

use super::row::Row;
use crate::output::table;

/// No member can have this name.
const CONTROL_PLANE: &str = "<control-plane>";
/// Of the notes, outside the wide form.
const LONGEST: usize = 100;

pub fn show(rows: &[Row], with_namespace: bool, wide: bool) -> String {
    let own = rows.first().map_or(&[][..], |row| &row.cells);
    let has_members = rows.iter().any(|row| row.cluster.is_some());
    let has_notes = rows.iter().any(|row| !row.notes.is_empty());
    let has_images = wide && rows.iter().any(|row| !row.images.is_empty());
    let columns = |row: &Row| {
        let applied = row.applied.map(|is_applied| if is_applied { "True" } else { "False" });
        let applied = applied.or(row.cluster.as_ref().map(|_| "Unknown"));
        let mut all = vec![("CLUSTER", row.cluster.as_deref().unwrap_or(CONTROL_PLANE).to_owned())];
        all.extend(with_namespace.then(|| ("NAMESPACE", row.namespace.clone())));
        all.push(("NAME", row.name.clone()));
        for (heading, _) in own {
            let cell = row.cells.iter().find(|(it, _)| it == heading);
            all.push((heading, cell.map(|(_, cell)| cell.clone()).unwrap_or_default()));
        }
        if has_members {
            all.push(("APPLIED", applied.unwrap_or_default().into()));
            all.push(("HEALTH", row.health.clone().unwrap_or_default()));
            all.push(("STATUS-AGE", row.contact.cell()));
            all.extend(wide.then(|| ("WORK", row.work.clone().unwrap_or_default())));
        }
        all.extend(has_images.then(|| ("IMAGES", row.images.join(","))));
        all.extend(has_notes.then(|| ("NOTES", notes(row, wide))));
        all
    };
    let heading =
        rows.iter().take(1).map(|row| columns(row).iter().map(|it| it.0.into()).collect());
    let lines = rows.iter().map(|row| columns(row).into_iter().map(|it| it.1).collect());
    table(&Vec::<Vec<String>>::from_iter(heading.chain(lines)))
}

fn notes(row: &Row, wide: bool) -> String {
    let cut = |note: &String| match note.char_indices().nth(LONGEST) {
        Some((end, _)) if !wide => format!("{}...", &note[..end]),
        _ => note.clone(),
    };
    Vec::from_iter(row.notes.iter().map(cut)).join("; ")
}

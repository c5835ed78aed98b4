//! Upgrades as text for a terminal.

use bothy_api::ota::Upgrade;

use crate::output;

pub fn table(upgrades: &[Upgrade]) -> String {
    let heading = ["NAMESPACE", "POD", "KIND", "CURRENT", "PENDING", "STATE", "DETAIL"];
    let mut rows = vec![heading.map(String::from)];
    for Upgrade { namespace, pod, kind, current, pending, state, detail, .. } in upgrades {
        let state = format!("{state:?}");
        rows.push([namespace, pod, kind, current, pending, &state, detail].map(String::clone));
    }
    output::table(&rows)
}

/// One step of progress.
pub fn progress(Upgrade { state, detail, .. }: &Upgrade) -> String {
    if detail.is_empty() { format!("{state:?}") } else { format!("{state:?}: {detail}") }
}

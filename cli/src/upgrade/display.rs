//! Upgrades as text for a terminal.

use bothy_api::ota::{Action, Upgrade};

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

/// What `action` would ask for. Only the agent can tell whether it would agree.
pub fn intention(action: Action, upgrade: &Upgrade) -> String {
    let Upgrade { namespace, pod, current, pending, .. } = upgrade;
    let offer = if pending.is_empty() { "a release that is not on offer yet" } else { pending };
    let what = match action {
        Action::Pull => format!("pull the images of {offer} for"),
        Action::Upgrade | Action::Retry => format!("apply {offer} to"),
        Action::Rollback => format!("take {current} back from"),
    };
    format!(
        "would ask the agent to {what} {namespace}/{pod}, which is {} (dry run)",
        progress(upgrade)
    )
}

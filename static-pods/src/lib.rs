//! Upgrades static pods' manifests behind a health gate, and rolls them back.
//!
//! It needs the disk and the container runtime, and knows nothing of the control plane. `machine`
//! holds every step that writes, and `gate` decides whether a pod is well. A `worker` for each set
//! joins them to the runtime and to the requests that come through the [`Engine`].

mod check;
mod cri;
mod disk;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod journal;
mod logins;
mod machine;
mod pod;
mod preflight;
mod probe;
mod pull;
mod status;
#[cfg(test)]
mod tests;
mod verify;
mod worker;

pub use engine::Engine;
pub use logins::KUBELET_LOGINS;
pub use pod::RELEASE;
pub use status::{
    Error, Failure, Phase, Progress, Reason, Release, SetName, Settings, Status, Statuses,
};

/// The longest message that is kept. Messages end up in annotations and Events.
const MAX_MESSAGE: usize = 600;

/// Another program's words, on one line. The middle of a long one goes: causes come last.
fn brief(text: &str) -> String {
    let plain = |letter: char| if letter.is_control() { ' ' } else { letter };
    let letters: Vec<char> = text.trim().chars().map(plain).collect();
    if letters.len() <= MAX_MESSAGE {
        return letters.iter().collect();
    }
    let (start, end) =
        (&letters[..MAX_MESSAGE / 2], &letters[letters.len() + 1 - MAX_MESSAGE / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}

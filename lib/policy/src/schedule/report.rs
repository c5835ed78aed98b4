//! The words of an outcome. A message holds nothing that moves with each report of a member, since
//! every change to it is a write.

use std::collections::BTreeMap;

use super::attempt::{Attempt, Placed};
use crate::{
    Member,
    words::{clipped, counted, listed},
};

/// In bytes.
pub(super) const LONGEST: usize = 4096;
/// What each term may use, however many there are.
const LEAST_FOR_A_TERM: usize = 400;

pub(super) fn success(placed: &Placed, term: &str, unheeded: &[&str]) -> String {
    let mut message = format!("placed in {}", counted(placed.targets.len(), "cluster"));
    if !term.is_empty() {
        message.extend([" by affinity ", term]);
    }
    let notes = placed.note.as_deref().into_iter().chain(unheeded.iter().copied());
    message.extend(notes.flat_map(|note| ["; ", note]));
    clipped(message, LONGEST)
}

/// The cause for each term, and its members grouped by what became of them.
pub(super) fn failure(attempts: &[Attempt], members: &[&Member]) -> String {
    let budget = (LONGEST / attempts.len().max(1)).max(LEAST_FOR_A_TERM) - ". ".len();
    let of_one = |attempt: &Attempt| {
        let cause = under(attempt.term, &attempt.result.as_ref().err()?.cause);
        let mut groups = BTreeMap::<&str, Vec<&str>>::new();
        for (member, why) in members.iter().zip(&attempt.whys) {
            groups.entry(why).or_default().push(&member.name);
        }
        if groups.is_empty() {
            return Some(cause);
        }
        let mut text = String::new();
        for shown in [usize::MAX, 50, 10, 3, 1] {
            let each = groups
                .iter()
                .map(|(why, names)| format!("{}: {why}", listed(names.iter().copied(), shown)));
            text = format!("{cause} ({})", Vec::from_iter(each).join("; "));
            if text.len() <= budget {
                break;
            }
        }
        Some(clipped(text, budget))
    };
    clipped(Vec::from_iter(attempts.iter().filter_map(of_one)).join(". "), LONGEST)
}

/// Why no term gave anything to the member with this index, with figures.
pub(super) fn refusal(attempts: &[Attempt], index: usize) -> String {
    let of_one = |attempt: &Attempt| match (&attempt.whys[index], attempt.figures.get(&index)) {
        (why, Some(figures)) => format!("{why} ({figures})"),
        (why, None) => why.clone(),
    };
    let whys = Vec::from_iter(attempts.iter().map(of_one));
    if whys.windows(2).all(|pair| pair[0] == pair[1]) {
        return whys.into_iter().next().unwrap_or_default();
    }
    let each = attempts.iter().zip(&whys).map(|(attempt, why)| under(attempt.term, why));
    Vec::from_iter(each).join("; ")
}

fn under(term: &str, text: &str) -> String {
    if term.is_empty() { text.into() } else { format!("affinity {term}: {text}") }
}

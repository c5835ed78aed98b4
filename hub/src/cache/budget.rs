//! Decides what makes room for what. Age alone never evicts.

/// Views and recorded answers together. Each costs memory for its name, however small it is.
pub(crate) const MAX_ENTRIES: usize = 4096;

/// What the decision needs to know of something that is stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub bytes: u64,
    /// kubelet or kube-proxy reads it.
    pub essential: bool,
    /// A client is watching it.
    pub watched: bool,
    /// When it was last read or written, in ticks.
    pub used: u64,
}

/// Which of `others` must go for `claim` to fit in `limit`. `None` if it does not fit even then,
/// and nothing goes.
pub(super) fn make_room<K>(
    claim: Claim,
    mut others: Vec<(K, Claim)>,
    limit: u64,
) -> Option<Vec<K>> {
    let mut bytes = claim.bytes + others.iter().map(|(_, other)| other.bytes).sum::<u64>();
    let mut count = 1 + others.len();
    // Watched views do not displace their equals, which would only come back and displace them.
    others.retain(|(_, other)| match (claim.essential, other.essential) {
        (true, false) => true,
        (false, true) => false,
        _ => !other.watched,
    });
    others.sort_by_key(|(_, other)| (other.essential, other.watched, other.used));
    let (mut candidates, mut victims) = (others.into_iter(), Vec::new());
    while bytes > limit || count > MAX_ENTRIES {
        let (key, victim) = candidates.next()?;
        (bytes, count) = (bytes - victim.bytes, count - 1);
        victims.push(key);
    }
    Some(victims)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(bytes: u64, essential: bool, watched: bool, used: u64) -> Claim {
        Claim { bytes, essential, watched, used }
    }

    #[test]
    fn what_the_node_needs_goes_last_and_only_for_its_like() {
        let others = vec![
            ("kubelet, watched", claim(10, true, true, 1)),
            ("kubelet", claim(10, true, false, 2)),
            ("watched", claim(10, false, true, 3)),
            ("recent", claim(10, false, false, 5)),
            ("old", claim(10, false, false, 4)),
        ];
        for (bytes, essential, victims) in [
            (0, false, Some(vec![])),
            (1, false, Some(vec!["old"])),
            (20, false, Some(vec!["old", "recent"])),
            (21, false, None),
            (21, true, Some(vec!["old", "recent", "watched"])),
            (40, true, Some(vec!["old", "recent", "watched", "kubelet"])),
            (41, true, None),
        ] {
            assert_eq!(make_room(claim(bytes, essential, true, 9), others.clone(), 50), victims);
        }
    }

    #[test]
    fn the_number_of_entries_is_bounded_too() {
        let others = (0..MAX_ENTRIES as u64).map(|n| (n, claim(0, false, false, n))).collect();
        assert_eq!(make_room(claim(0, false, false, 0), others, 1), Some(vec![0]));
    }
}

//! Which member goes in which bucket.

use std::collections::BTreeSet;

/// The new contents of `buckets`, and then those of the buckets to add. A member stays where it is
/// if it can, since every hub of the pool is sent each bucket that changes.
pub fn pack<'a>(members: &[&'a str], buckets: &[Vec<&str>], max: usize) -> Vec<Vec<&'a str>> {
    let mut unplaced = BTreeSet::from_iter(members.iter().copied());
    let stay = |old: &Vec<&str>| -> Vec<&'a str> {
        old.iter().filter_map(|name| unplaced.take(*name)).take(max).collect()
    };
    let mut packed = Vec::from_iter(buckets.iter().map(stay));
    let mut unplaced = unplaced.into_iter().peekable();
    for bucket in &mut packed {
        bucket.extend(unplaced.by_ref().take(max - bucket.len()));
    }
    while unplaced.peek().is_some() {
        packed.push(unplaced.by_ref().take(max).collect());
    }
    packed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(text: &str) -> Vec<&str> {
        text.matches(char::is_alphabetic).collect()
    }

    #[test]
    fn members_stay_put_and_gaps_fill_first() {
        for (members, before, max, after) in [
            ("", "", 2, ""),
            ("abcde", "", 2, "ab|cd|e"),
            ("abc", "c|ba", 2, "c|ba"),
            ("abcd", "c|ba", 2, "cd|ba"),
            ("ab", "c|ba", 2, "|ba"),
            ("abd", "c|ba", 2, "d|ba"),
            ("ab", "aa|ab", 2, "a|b"),
            ("abcde", "abcd|e", 2, "ab|ec|d"),
            ("abc", "a|b|c", 9, "a|b|c"),
        ] {
            let buckets = Vec::from_iter(before.split_terminator('|').map(letters));
            let packed = pack(&letters(members), &buckets, max);
            let shown = Vec::from_iter(packed.iter().map(|bucket| bucket.concat())).join("|");
            assert_eq!(shown, after, "{members} in {before}");
            assert_eq!(pack(&letters(members), &packed, max), packed);
        }
    }
}

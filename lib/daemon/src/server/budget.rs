//! How many connections a class of clients may hold.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::lock;

/// Whom a connection is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A local user.
    User(u32),
    /// Whoever has this address.
    Address(IpAddr),
    /// All who are not told apart.
    Unknown,
}

/// A limit on open connections, in all and from each source.
pub struct Budget {
    total: usize,
    each: usize,
    held: Held,
}

/// The sources that hold seats, and how many.
type Held = Arc<Mutex<Vec<(Source, usize)>>>;

/// One connection's place in a [`Budget`], given back when dropped.
pub struct Seat {
    source: Source,
    held: Held,
}

impl Budget {
    /// Room for `total` connections, of which a source may hold one of so many `shares`.
    pub fn new(total: usize, shares: usize) -> Self {
        Self { total, each: total.div_ceil(shares), held: Held::default() }
    }

    /// A seat for `source`, if there is room.
    pub fn seat(&self, source: Source) -> Option<Seat> {
        let mut held = lock(&self.held);
        if held.iter().map(|(_, seats)| seats).sum::<usize>() >= self.total {
            return None;
        }
        match held.iter_mut().find(|(holder, _)| *holder == source) {
            Some((_, seats)) if *seats >= self.each => return None,
            Some((_, seats)) => *seats += 1,
            None => held.push((source, 1)),
        }
        Some(Seat { source, held: self.held.clone() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.held).retain_mut(|(holder, seats)| {
            *seats -= usize::from(*holder == self.source);
            *seats > 0
        });
    }
}

/// One of so many `parts` of the descriptors that the process may have, and at most `most`.
///
/// It first raises the soft limit to the hard one.
pub fn descriptors(parts: u64, most: usize) -> usize {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return most };
    let allowed = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    usize::try_from(allowed / parts).unwrap_or(usize::MAX).clamp(1, most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_gets_its_share_and_all_together_the_total() {
        let budget = Budget::new(5, 2);
        let take = |uid| Vec::from_iter(std::iter::from_fn(|| budget.seat(Source::User(uid))));
        let (mut first, second) = (take(1), take(2));
        assert_eq!((first.len(), second.len(), take(3).len()), (3, 2, 0));
        first.pop();
        assert_eq!(take(3).len(), 1);
        drop((first, second));
        assert!(lock(&budget.held).is_empty());
    }
}

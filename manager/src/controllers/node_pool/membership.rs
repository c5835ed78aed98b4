//! Keeps a node's two membership labels in agreement: whichever is changed, the other follows.

use bothy_api::{
    node_pool::keys::AGREED,
    pools::{DESIRED_NODE_POOL, NODE_POOL},
};
use serde_json::{Value, json};

use crate::cache::Node;

/// `None` is absent.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Marks<'a> {
    pool: Option<&'a str>,
    desired: Option<&'a str>,
    /// Tells which of the two has been changed since.
    agreed: Option<&'a str>,
}

impl Marks<'_> {
    fn settled(self) -> Self {
        let both = |pool| Self { pool, desired: pool, agreed: pool };
        match self {
            Self { desired: None, agreed: None, .. } => self,
            // Removing the desired pool takes a node out of that pool, and of no other.
            Self { desired: None, pool, agreed } => {
                Self { pool: pool.filter(|_| pool != agreed), ..both(None) }
            }
            Self { desired, agreed, .. } if desired != agreed => both(desired),
            Self { pool, .. } => both(pool),
        }
    }
}

/// The patch that a node needs, if any.
pub fn patch(node: &Node) -> Option<Value> {
    let marks = Marks {
        pool: node.pool(),
        desired: node.label(DESIRED_NODE_POOL),
        agreed: node.annotations.get(AGREED).map(String::as_str),
    };
    let Marks { pool, desired, agreed } = Some(marks.settled()).filter(|new| *new != marks)?;
    Some(json!({"metadata": {
        "labels": {NODE_POOL: pool, DESIRED_NODE_POOL: desired},
        "annotations": {AGREED: agreed},
    }}))
}

/// How to empty a pool, for messages.
pub fn way_out(pool: &str) -> String {
    format!("kubectl label nodes -l {NODE_POOL}={pool} {NODE_POOL}- {DESIRED_NODE_POOL}-")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pool, the desired pool and the agreed one, with a dash for none.
    fn marks(text: &str) -> Marks<'_> {
        let mark = |at: usize| Some(&text[at..=at]).filter(|mark| *mark != "-");
        Marks { pool: mark(0), desired: mark(1), agreed: mark(2) }
    }

    #[test]
    fn the_label_that_was_changed_leads() {
        for (case, before, after) in [
            ("in no pool", "---", "---"),
            ("only the later label", "a--", "a--"),
            ("joins by the older", "-a-", "aaa"),
            ("as yurt-manager left it", "aa-", "aaa"),
            ("moves by the older", "aba", "bbb"),
            ("moves by the later", "baa", "bbb"),
            ("leaves by the older", "a-a", "---"),
            ("leaves by the later", "-aa", "---"),
            ("leaves by both", "--a", "---"),
            ("gains an older that disagrees", "ab-", "bbb"),
            ("both changed, and disagree", "bca", "ccc"),
            ("moves by the later and drops the older", "b-a", "b--"),
        ] {
            assert_eq!(marks(before).settled(), marks(after), "{case}");
        }
    }

    #[test]
    fn one_write_settles_any_marks() {
        let all = ["-", "a", "b", "c"];
        for n in 0..64 {
            let text = [n % 4, n / 4 % 4, n / 16].map(|at| all[at]).concat();
            let settled = marks(&text).settled();
            assert_eq!(settled.settled(), settled, "{text}");
        }
    }
}

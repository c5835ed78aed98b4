use std::fs;

use crate::cluster::{REPLICA_FILE, Replica};

#[test]
fn only_a_successor_on_the_same_directory_has_the_same_identity() {
    let (dir, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let first = Replica::open(dir.path());
    fs::copy(dir.path().join(REPLICA_FILE), copy.path().join(REPLICA_FILE)).unwrap();
    for other in [dir.path(), copy.path(), &dir.path().join("missing")] {
        assert_ne!(Replica::open(other).identity, first.identity);
    }
    let identity = first.identity.clone();
    drop(first);
    assert_eq!(Replica::open(dir.path()).identity, identity);
}

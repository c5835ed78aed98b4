use proptest::prelude::*;

use crate::works::revision::Revision;

fn at((control_plane, epoch, resource_version): (&str, u64, u64)) -> Revision {
    Revision { control_plane: control_plane.into(), epoch, resource_version }
}

#[test]
fn a_store_is_behind_a_record_that_may_know_more() {
    for (store, record, behind) in [
        (("a", 0, 5), ("a", 0, 5), false),
        (("a", 0, 6), ("a", 0, 5), false),
        (("a", 0, 4), ("a", 0, 5), true),
        (("a", 0, 9), ("a", 1, 5), true),
        (("a", 1, 1), ("a", 0, 5), false),
        (("b", 0, 9), ("a", 0, 5), true),
        (("b", 1, 1), ("a", 0, 5), false),
    ] {
        assert_eq!(at(store).is_behind(&at(record)), behind, "{store:?} {record:?}");
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_fresh_listing_overtakes_any_record(
        ours in ("[ab]", 0..3u64, 0..3u64),
        theirs in ("[ab]", 0..3u64, 0..3u64),
    ) {
        let (ours, record) = (at((&ours.0, ours.1, ours.2)), at((&theirs.0, theirs.1, theirs.2)));
        let after = Revision { epoch: ours.epoch_after(&record), ..ours.clone() };
        prop_assert!(!after.is_behind(&record));
        prop_assert!(after == record || record.is_behind(&after));
        prop_assert!(after.epoch >= ours.epoch);
    }
}

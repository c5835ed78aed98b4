//! The oracle takes true histories, and names what is wrong with each false one.

use super::Sighting::{Bookmark, Deleted, List, Put};
use super::*;

/// `a` is written at 1 and 3, `b` at 2 and deleted at 4, and `c` is written at 5 and leaves the selection at 6.
fn upstream() -> History {
    let mut history = History::default();
    for (revision, name) in (1..).zip(["a", "b", "a", "b", "c", "c"]) {
        let state = State { digest: revision * 10, selected: revision != 6, ..State::default() };
        history.push(&format!("maps/{name}"), revision, (revision != 4).then_some(state));
    }
    history
}

fn item(name: &str, version: u64) -> Item {
    Item { name: name.into(), version, digest: version * 10 }
}

fn witness() -> Witness {
    Witness::new(Scope { prefix: "maps/".into(), has_selector: true, filtered: false })
}

fn verdict(outcome: Result<impl Sized>) -> String {
    outcome.map_or_else(|error| format!("{error:#}"), |_| "sound".into())
}

#[test]
fn a_client_may_be_sent_only_what_upstream_had() {
    let (a1, b2, a3) = (item("a", 1), item("b", 2), item("a", 3));
    let gone = |name: &str| Deleted(name.into());
    let cases = [
        (vec![Put(a3.clone()), gone("b"), Bookmark(4), Put(item("c", 5)), gone("c")], "sound"),
        // A leap has its deletions first, and may be given twice.
        (vec![gone("b"), gone("b"), Put(a3.clone()), Bookmark(6)], "sound"),
        (vec![Put(a3.clone()), List(1, vec![a1.clone()])], "sound"),
        (vec![List(3, vec![a3.clone()])], DELETED),
        (vec![List(3, vec![])], DELETED),
        (vec![gone("a")], DELETED),
        (vec![List(3, vec![a1.clone(), b2.clone()])], INVENTED),
        (vec![List(4, vec![a3.clone(), b2.clone()])], INVENTED),
        (vec![List(7, vec![a3.clone()])], INVENTED),
        (vec![List(4, vec![a3.clone(), a3.clone()])], INVENTED),
        (vec![Put(Item { digest: 1, ..a3.clone() })], INVENTED),
        (vec![Put(Item { version: 2, ..a3.clone() })], INVENTED),
        (vec![Put(item("c", 6))], INVENTED),
        (vec![Put(a3.clone()), Bookmark(4)], INVENTED),
        (vec![Put(a3), Put(a1.clone())], "went back"),
    ];
    for (sightings, wanted) in cases {
        let (history, mut witness) = (upstream(), witness());
        witness.judge(&history, &List(2, vec![a1.clone(), b2.clone()])).unwrap();
        let found = verdict(sightings.iter().try_for_each(|one| witness.judge(&history, one)));
        assert!(found.contains(wanted), "{sightings:?}: {found}");
    }
}

#[test]
fn a_client_has_converged_only_with_the_present_state() {
    let (history, mut witness) = (upstream(), witness());
    assert_eq!(witness.scope.last_change(&history), 6);
    witness.judge(&history, &List(5, vec![item("a", 3), item("c", 5)])).unwrap();
    witness.is_current(&history).unwrap_err();
    witness.judge(&history, &Deleted("c".into())).unwrap();
    witness.is_current(&history).unwrap();
}

#[test]
fn the_member_may_get_only_what_works_ask_for() {
    // What the Work asked for and what its object had, with 0 for nothing; then the verdict, and the surplus.
    let cases: [(&[u64], &[u64], _, _); 9] = [
        (&[1, 2, 3], &[1, 3], "sound", Some(0)),
        (&[1, 0, 2], &[1, 0, 2], "sound", Some(0)),
        (&[1, 0], &[1], "sound", Some(1)),
        (&[1, 2], &[1], "sound", None),
        (&[1], &[], "sound", None),
        (&[1, 2], &[1, 0, 2], DELETED, Some(0)),
        (&[1, 0, 2], &[1, 2, 0, 2], DELETED, Some(0)),
        (&[1, 3], &[1, 2, 3], INVENTED, Some(0)),
        (&[1, 2], &[2, 1, 2], "went back", Some(0)),
    ];
    for (asked, had, wanted, surplus) in cases {
        let (mut central, mut member) = (History::default(), History::default());
        for (revision, &serial) in (1..).zip(asked) {
            let manifests = Manifests::from([("maps/a".into(), serial)]);
            let work = State { manifests, settled: true, ..State::default() };
            central.push("works/a", revision, (serial > 0).then_some(work));
        }
        for (revision, &serial) in (1..).zip(had) {
            let object = State { serial: Some(serial), ..State::default() };
            member.push("maps/a", revision, (serial > 0).then_some(object));
        }
        let objects = &["maps/".into()];
        let delivery = Delivery { central: &central, works: "works/", member: &member, objects };
        let found = verdict(delivery.judge(0, member.revision));
        assert!(found.contains(wanted), "{asked:?}, {had:?}: {found}");
        assert_eq!(delivery.surplus().ok().map(|keys| keys.len()), surplus, "{asked:?}, {had:?}");
    }
}

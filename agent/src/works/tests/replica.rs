use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::pulled;
use crate::works::{
    conditions::Verdict,
    entry::Presence::{self, Gone, Held, Listed},
    manifest::Target,
    replica::{Ledger, Listing, Replica},
    revision::Revision,
    work::Pulled,
};

fn manifest(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "n"}})
}

/// A Work named by the first letter of its UID, with an object for each letter of `objects`.
fn work(uid: &str, objects: &str, version: u64) -> Pulled {
    let manifests: Vec<_> = objects.chars().map(|name| manifest(&name.to_string())).collect();
    let mut metadata =
        json!({"uid": uid, "name": uid[..1], "resourceVersion": version.to_string()});
    if uid.ends_with('!') {
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    }
    pulled(&json!({"metadata": metadata, "spec": {"workload": {"manifests": manifests}}}))
}

fn listing(uids: &str, rewound: bool) -> Listing {
    let works: Vec<_> = uids.split_whitespace().map(|uid| work(uid, "", 1)).collect();
    let uids = works.iter().map(|work| work.uid().to_owned()).collect();
    Listing { cursor: "1".into(), uids, works, rewound, deleted: vec![] }
}

fn with(replica: &Replica, presence: Presence) -> String {
    let entries = replica.entries().iter().filter(|(_, entry)| entry.presence == presence);
    Vec::from_iter(entries.map(|(uid, _)| uid.as_str())).join(" ")
}

#[test]
fn works_missing_from_a_listing_are_deleted_unless_it_looks_like_an_accident() {
    for (before, after, rewound, gone, held) in [
        ("a b c", "a b", false, "c", ""),
        ("a b", "a", false, "b", ""),
        ("a b c", "a", false, "", "b c"),
        ("a b c", "a x y z", false, "", "b c"),
        ("a", "", false, "", "a"),
        ("a b c", "a b", true, "", "c"),
        ("a b c", "a2 b2 c2", false, "a b c", ""),
        ("a b! c!", "a", false, "b! c!", ""),
        ("a b c!", "", false, "c!", "a b"),
    ] {
        let mut replica = Replica::default();
        replica.saw_listing(listing(before, false));
        replica.saw_listing(listing(after, rewound));
        let found = (with(&replica, Gone), with(&replica, Held));
        assert_eq!(found, (gone.into(), held.into()), "{before} -> {after}");
    }
}

#[test]
fn a_store_that_was_behind_holds_absent_works_unless_their_deletion_was_seen() {
    for (recorded, seen, gone, held) in
        [(1, false, "c", ""), (2, false, "", "c"), (2, true, "c", "")]
    {
        let mut replica = Replica::default();
        replica.saw_listing(listing("a b c", false));
        let deleted = Vec::from_iter(seen.then(|| work("c", "", 3)));
        replica.saw_listing(Listing { cursor: "9".into(), deleted, ..listing("a b", false) });
        replica.reset(replica.header.clone(), replica.entries().values().cloned().collect());
        replica
            .review_presumed(Some(&Revision { resource_version: recorded, ..Revision::default() }));
        assert_eq!([Gone, Held].map(|presence| with(&replica, presence)), [gone, held]);
        assert!(!replica.presumes_deletions());
    }
}

#[test]
fn a_hold_lasts_until_the_works_return_or_an_operator_answers() {
    let mut replica = Replica::default();
    replica.saw_listing(listing("a b c", false));
    replica.saw_listing(listing("", false));
    let token = replica.hold_token();
    replica.saw_listing(listing("", false));
    assert_eq!((with(&replica, Held).as_str(), replica.hold_token()), ("a b c", token.clone()));

    replica.saw(work("a", "", 2));
    replica.saw(work("b2", "", 3));
    assert_eq!([Listed, Gone, Held].map(|presence| with(&replica, presence)), ["a b2", "b", "c"]);
    assert_ne!(replica.hold_token(), token);
    replica.settle_hold(Gone);
    assert_eq!(with(&replica, Gone), "b c");
}

#[test]
fn only_a_change_to_what_is_asked_moves_the_revision_or_outdates_a_pass() {
    let mut replica = Replica::default();
    replica.saw(work("a", "x", 5));
    replica.saw(work("a", "x", 6));
    assert_eq!((replica.changes, replica.header.revision.resource_version), (1, 5));
    replica.saw(work("a", "y", 7));
    assert_eq!((replica.changes, replica.header.revision.resource_version), (2, 7));
    replica.passed("a", 1, Ledger::default(), Verdict::Suspended);
    assert_eq!(replica.entries()["a"].verdict, None);
}

#[derive(Clone, Debug)]
enum Step {
    Put(String, String),
    Delete(String),
    /// A listing of those Works whose UIDs have one of these letters.
    List(String, bool),
    CleanUp(String),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    const UID: &str = "[abc][12]";
    prop_oneof![
        4 => (UID, "[xyz]{0,3}").prop_map(|(uid, objects)| Step::Put(uid, objects)),
        1 => UID.prop_map(Step::Delete),
        1 => ("[abc]{0,4}", any::<bool>()).prop_map(|(kept, rewound)| Step::List(kept, rewound)),
        2 => UID.prop_map(Step::CleanUp),
        1 => Just(Step::Restart),
    ]
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn no_object_is_forgotten_and_the_store_mirrors_the_replica(
        steps in prop::collection::vec(step(), 1..30),
    ) {
        let mut replica = Replica::default();
        let mut upstream = BTreeMap::<String, String>::new();
        let mut ever_named = BTreeMap::<String, BTreeSet<String>>::new();
        let mut stored = BTreeMap::<String, String>::new();
        for (version, step) in (1..).zip(steps) {
            match step {
                Step::Put(uid, _) if upstream.keys().any(|other| other[..1] == uid[..1] && *other != uid) => {}
                Step::Put(uid, objects) => {
                    replica.saw(work(&uid, &objects, version));
                    ever_named.entry(uid.clone()).or_default().extend(objects.chars().map(String::from));
                    upstream.insert(uid, objects);
                }
                Step::Delete(uid) => if upstream.remove(&uid).is_some() {
                    replica.saw_deleted(&uid[..1], version.to_string());
                },
                Step::List(kept, rewound) => {
                    upstream.retain(|uid, _| kept.contains(&uid[..1]));
                    let uids = upstream.keys().cloned().collect();
                    replica.saw_listing(Listing { cursor: version.to_string(), uids, rewound, ..Listing::default() });
                }
                Step::CleanUp(uid) => if let Some(entry) = replica.entries().get(&uid) && entry.presence == Gone {
                    replica.passed(&uid, entry.change, Ledger::default(), Verdict::Cleaned);
                    ever_named.remove(&uid);
                },
                Step::Restart => {
                    let entries = stored.values().map(|entry| serde_json::from_str(entry).unwrap());
                    replica.reset(replica.header.clone(), entries.collect());
                }
            }
            let text = |uid: &String| replica.entries().get(uid).map(|e| serde_json::to_string(e).unwrap());
            for uid in &replica.effects.store {
                stored.remove(uid);
                stored.extend(text(uid).map(|text| (uid.clone(), text)));
            }
            let all = replica.entries().keys().map(|uid| (uid.clone(), text(uid).unwrap()));
            prop_assert_eq!(&stored, &all.collect());
            replica.effects = Default::default();

            let remembered = replica.entries().iter().map(|(uid, entry)| {
                let targets = entry.targets.iter().chain(&entry.dropped);
                (uid.clone(), targets.map(|target| target.name.clone()).collect())
            });
            prop_assert_eq!(&ever_named, &remembered.collect());
            for object in ["x", "y", "z"] {
                let target = Target::of_manifest(&manifest(object).to_string()).unwrap();
                let found = Vec::from_iter(replica.claimants(&target, true).into_iter().map(|c| c.uid));
                let wanting = upstream.iter().filter(|(_, objects)| objects.contains(object));
                prop_assert_eq!(found, Vec::from_iter(wanting.map(|(uid, _)| uid.clone())));
            }
        }
    }
}

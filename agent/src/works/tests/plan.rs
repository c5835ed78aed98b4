use std::borrow::Cow;

use serde_json::{Value, json};

use super::{merged, owner};
use crate::works::{
    claims::{Claimant, winner},
    plan::{Delivery, Obstacle, Removal, Standing, deliver, obstacle, receipt, remove},
    retained::Retained,
};

fn desired() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "labels": {"karmada.io/managed": "true"},
            "annotations": {"work.karmada.io/namespace": "es", "work.karmada.io/name": "mine"},
        },
        "data": {"a": "1"},
    })
}

fn asked(desired: &Value) -> Retained<'_> {
    Retained { desired, object: Cow::Borrowed(desired), revision: 0, opaque: false }
}

fn us() -> Value {
    owner("bothy", json!({"f:data": {"f:a": {}}}))
}

fn delivered() -> Value {
    merged(&desired(), &metadata(json!({"uid": "1", "managedFields": [us()]})))
}

fn metadata(patch: Value) -> Value {
    json!({"metadata": patch})
}

fn stripped() -> Value {
    metadata(json!({"labels": null, "annotations": null, "managedFields": null}))
}

fn named(work: &str) -> Value {
    metadata(json!({"annotations": {"work.karmada.io/name": work}}))
}

fn claimant(name: &str, created: i64) -> Claimant {
    Claimant { uid: name.into(), name: name.into(), created, ..Claimant::default() }
}

fn standing<'a>() -> Standing<'a> {
    Standing { uid: "mine", namespace: "es", name: "mine", ..Standing::default() }
}

#[test]
fn an_object_is_written_only_if_it_is_ours_and_differs() {
    let added_by = |manager| {
        let owners = json!([us(), owner(manager, json!({"f:data": {"f:b": {}}}))]);
        json!({"data": {"b": "2"}, "metadata": {"managedFields": owners}})
    };
    let replaced = merged(&stripped(), &metadata(json!({"uid": "2"})));
    let disowned = merged(
        &added_by("script"),
        &metadata(json!({"managedFields": [owner("bothy", json!({}))]})),
    );
    // What became of the object, whether we have a receipt, the conflict resolution, the outcome.
    for (change, has_receipt, conflict_resolution, wanted) in [
        (json!({}), true, None, "settled"),
        (json!({"status": {"ready": true}}), true, None, "settled"),
        (added_by("operator"), true, None, "settled"),
        (added_by("kubectl-edit"), true, None, "seize"),
        (json!({"data": {"a": "2"}}), true, None, "write"),
        (disowned, true, None, "write"),
        (json!({}), false, None, "settled"),
        (added_by("operator"), false, None, "settled"),
        (added_by("kubectl-edit"), false, None, "seize"),
        (json!({"data": {"a": "2"}}), false, None, "write"),
        (stripped(), true, None, "write"),
        (metadata(json!({"labels": null})), false, None, "write"),
        (metadata(json!({"managedFields": null})), false, None, "write"),
        (stripped(), false, None, "refused"),
        (stripped(), false, Some("abort"), "refused"),
        (stripped(), false, Some("Overwrite"), "refused"),
        (stripped(), false, Some("overwrite"), "write"),
        (replaced, true, None, "refused"),
        (metadata(json!({"deletionTimestamp": "now"})), true, None, "refused"),
        (named("rival"), true, None, "taken"),
        (named("unknown"), true, None, "write"),
    ] {
        let receipt = has_receipt.then(|| receipt(&asked(&desired()), &delivered(), None));
        let claimants = &[claimant("mine", 1), claimant("rival", 2)];
        let standing =
            Standing { receipt: receipt.as_ref(), conflict_resolution, claimants, ..standing() };
        let live = merged(&delivered(), &change);
        let desired = desired();
        let asked = asked(&desired);
        let delivery = deliver(&asked, Some(&live), standing);
        let outcome = match (obstacle(&desired, Some(&live), standing), delivery) {
            (Some(Obstacle::Taken(_)), _) => "taken",
            (Some(Obstacle::Refused(_)), _) => "refused",
            (None, Delivery::Settled) => "settled",
            (None, Delivery::Write(write)) if write.seize.is_some() => "seize",
            (None, Delivery::Write(_)) => "write",
        };
        assert_eq!(outcome, wanted, "{change} {has_receipt} {conflict_resolution:?}");
    }
}

#[test]
fn a_manifests_conflict_resolution_overrules_its_works() {
    let abort = metadata(json!({"annotations": {"work.karmada.io/conflict-resolution": "abort"}}));
    let standing = Standing { conflict_resolution: Some("overwrite"), ..standing() };
    let found = obstacle(&merged(&desired(), &abort), Some(&json!({})), standing);
    assert!(matches!(found, Some(Obstacle::Refused(why)) if why.contains("\"abort\"")));
}

#[test]
fn an_object_is_deleted_only_if_it_is_ours_and_unwanted() {
    let elsewhere = metadata(json!({"annotations": {"work.karmada.io/namespace": "other"}}));
    let heir = [claimant("heir", 1)];
    let dormant = [Claimant { suspended: true, ..claimant("dormant", 1) }];
    let successor = [Claimant { suspended: true, uid: "new".into(), ..claimant("mine", 1) }];
    // What became of the object, whether we have a receipt, who wants it, preserve, the outcome.
    for (change, has_receipt, claimants, preserve, wanted) in [
        (json!({}), false, &[][..], false, "delete"),
        (json!({}), false, &[], true, "release"),
        (json!({}), true, &heir, false, "bequeath"),
        (json!({}), true, &heir, true, "bequeath"),
        (json!({}), true, &dormant, false, "delete"),
        (json!({}), true, &successor, false, "bequeath"),
        (stripped(), true, &[], false, "leave"),
        (metadata(json!({"labels": null, "annotations": null})), true, &[], false, "delete"),
        (metadata(json!({"managedFields": null, "annotations": null})), true, &[], false, "delete"),
        (elsewhere.clone(), true, &[], false, "leave"),
        (stripped(), false, &[], false, "leave"),
        (merged(&stripped(), &metadata(json!({"uid": "2"}))), true, &[], false, "leave"),
        (metadata(json!({"labels": null, "managedFields": null})), false, &[], false, "leave"),
        (metadata(json!({"annotations": null})), false, &[], false, "leave"),
        (elsewhere, false, &[], false, "leave"),
        (named("rival"), true, &[], false, "leave"),
        (named("typo"), true, &[], false, "delete"),
        (metadata(json!({"deletionTimestamp": "now"})), true, &[], false, "leave"),
    ] {
        let receipt = has_receipt.then(|| receipt(&asked(&desired()), &delivered(), None));
        let standing = Standing { receipt: receipt.as_ref(), claimants, ..standing() };
        let live = merged(&delivered(), &change);
        let outcome = match remove(&live, preserve, standing, |name| name == "rival") {
            Removal::Leave | Removal::Going => "leave",
            Removal::Bequeath(_) => "bequeath",
            Removal::Release(_) => "release",
            Removal::Delete => "delete",
        };
        assert_eq!(outcome, wanted, "{change} {has_receipt} {claimants:?}");
    }
}

#[test]
fn the_holder_of_an_object_wins_and_then_the_oldest() {
    let holding = |claimant| Claimant { has_receipt: true, ..claimant };
    let suspended = |claimant| Claimant { suspended: true, ..claimant };
    let (old, new) = (|| claimant("old", 1), || claimant("new", 2));
    for (claimants, named, wanted) in [
        (vec![new(), old()], None, Some("old")),
        (vec![claimant("b", 1), claimant("a", 1)], None, Some("a")),
        (vec![old(), holding(new())], None, Some("new")),
        (vec![holding(old()), new()], Some("new"), Some("new")),
        (vec![suspended(old()), new()], None, Some("new")),
        (vec![old(), suspended(holding(new()))], None, Some("new")),
        (vec![suspended(old())], Some("other"), None),
    ] {
        assert_eq!(winner(&claimants, named).map(|w| w.name.as_str()), wanted, "{claimants:?}");
    }
}

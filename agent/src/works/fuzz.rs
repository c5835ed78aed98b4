//! The checks of Works and their manifests. See `docs/fuzzing.md`.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, value::RawValue};

use super::{
    digest::fingerprint,
    entry::Entry,
    fields::{self, Paths},
    gist,
    manifest::{self, Target},
    options::Options,
    retained,
    work::Pulled,
};

pub const WORKS: &[&[u8]] = &[
    br#"{"metadata":{"name":"a","uid":"u","generation":1,"deletionTimestamp":"2026-01-01T00:00:00Z"},"spec":{"suspendDispatching":true,"workload":{"manifests":[{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}]}},"status":{"conditions":[{"type":"Applied","status":"True","reason":"a","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}"#,
];

pub const MANIFESTS: &[&[u8]] = &[
    br#"{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","namespace":"n","uid":"u","annotations":{"bothy.dev/recreate":"true"}},"stringData":{"a":"b"}}"#,
    br#"{"apiVersion":"apps/v1","kind":"A","metadata":{"name":"a","managedFields":[{"manager":"kubectl-edit","apiVersion":"apps/v1","fieldsV1":{"f:spec":{".":{},"f:replicas":{},"f:a":{}}}},{"manager":"bothy","operation":"Apply","apiVersion":"apps/v1","fieldsV1":{"f:list":{"k:{\"n\":1}":{},"v:2":{},"i:0":{}}}}]},"list":[{"n":1},2]}"#,
];

/// Any Work that can be pulled can be stored and read again: one that could not would cost the store.
pub fn work(input: &[u8]) {
    let Ok(Ok(work)) = serde_json::from_slice::<&RawValue>(input).map(Pulled::parse) else {
        return;
    };
    work.unknown_fields();
    let entry = Entry::new(work);
    let mut again: Entry = serde_json::from_slice(&serde_json::to_vec(&entry).unwrap()).unwrap();
    again.read_spec();
    assert!(again.work.asks_the_same(&entry.work));
    assert_eq!((again.targets, again.suspended), (entry.targets, entry.suspended));
}

/// What is sent for a manifest is the object that was claimed for it. Taking fields from their
/// owners makes up none, and is done in one go.
pub fn manifest(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    if let Ok(target) = Target::of_manifest(text)
        && let Ok(desired) = manifest::desired(text, true, "space", "work")
    {
        assert_eq!(Target::of_manifest(&desired.to_string()), Ok(target));
        assert_eq!(manifest::restamp(desired.clone(), &desired).as_ref(), Ok(&desired));
        let _ = Options::of(&desired);
    }
    let Ok(mut live) = serde_json::from_str::<Value>(text) else { return };
    if let Ok(gist) = gist::parse(text) {
        assert_eq!(fingerprint(&gist), fingerprint(&live));
    }
    let _ = (retained::is_met(&live, &live), fields::at_adoption(&live));
    let is_retained = |path: &[String]| path.last().is_some_and(|step| step == "f:replicas");
    let Some(seizure) = fields::seize(&live, is_retained, None) else { return };
    let before = Paths::from_iter(fields::of_anyone(&live));
    live["metadata"]["managedFields"] = seizure.managed_fields;
    assert!(fields::of_anyone(&live).all(|path| before.contains(&path)));
    assert!(fields::seize(&live, is_retained, None).is_none());
}

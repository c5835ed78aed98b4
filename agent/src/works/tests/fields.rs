use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::{merged, owner};
use crate::works::fields::{at_adoption, ours, seize};

fn object(owners: Value) -> Value {
    json!({"apiVersion": "v1", "metadata": {"managedFields": owners}})
}

#[test]
fn only_hand_edits_and_karmadas_fields_are_seized() {
    let field = json!({"f:data": {"f:a": {}}});
    let labelled =
        merged(&field, &json!({"f:metadata": {"f:labels": {"f:karmada.io/managed": {}}}}));
    let with = |manager, patch| merged(&owner(manager, field.clone()), &patch);
    // The owner, and whether what is seized counts as drift.
    for (entry, seized) in [
        (with("kubectl-edit", json!({})), Some(true)),
        (with("kubectl", json!({"operation": "Apply"})), Some(true)),
        (with("kubectl", json!({"subresource": "scale"})), Some(true)),
        (with("kubectl-edit", json!({"subresource": "status"})), None),
        (with("kubectl-edit", json!({"apiVersion": "v2"})), None),
        (with("operator", json!({})), None),
        (with("karmada-agent", json!({})), Some(true)),
        (owner("renamed-agent", labelled), Some(true)),
        (with("bothy", json!({})), None),
        (with("bothy", json!({"operation": "Update"})), Some(false)),
    ] {
        let seizure = seize(&object(json!([entry])), |_| false, None);
        assert_eq!(seizure.as_ref().map(|seizure| seizure.from_others), seized, "{entry}");
        if let Some(seizure) = seizure {
            assert_eq!(seizure.managed_fields, json!([owner("bothy", entry["fieldsV1"].clone())]));
        }
    }
}

#[test]
fn adopted_and_retained_fields_stay_with_their_owner_as_does_what_holds_them() {
    let adopted = at_adoption(&object(json!([owner("helm", json!({"f:data": {"f:old": {}}}))])));
    let edited = json!({"f:data": {".": {}, "f:old": {}, "f:new": {}}, "f:replicas": {}});
    let live = object(json!([owner("bothy", json!({"f:x": {}})), owner("kubectl-edit", edited)]));
    let seizure = seize(&live, |path| path == ["f:replicas"], adopted.as_deref()).unwrap();
    let wanted = json!([
        owner("kubectl-edit", json!({"f:data": {".": {}, "f:old": {}}, "f:replicas": {}})),
        owner("bothy", json!({"f:x": {}, "f:data": {"f:new": {}}})),
    ]);
    assert_eq!(seizure.managed_fields, wanted);
}

fn field_set() -> impl Strategy<Value = Value> {
    Just(json!({})).prop_recursive(4, 24, 3, |inner| {
        (prop::collection::btree_map("f:[abc]", inner, 1..4), any::<bool>()).prop_map(
            |(children, member)| {
                let itself = member.then(|| (".".to_owned(), json!({})));
                Map::from_iter(children.into_iter().chain(itself)).into()
            },
        )
    })
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn seizing_loses_no_field_and_is_done_in_one_step(mine in field_set(), hand in field_set()) {
        let retained = |path: &[String]| path.iter().any(|step| step == "f:c");
        let live = object(json!([owner("bothy", mine), owner("kubectl", hand)]));
        let all = |object: &Value| {
            let renamed = object.to_string().replace("kubectl", "bothy");
            ours(&serde_json::from_str(&renamed).unwrap())
        };
        if let Some(seizure) = seize(&live, retained, None) {
            let after = object(seizure.managed_fields);
            prop_assert_eq!(all(&after), all(&live));
            prop_assert!(ours(&after).difference(&ours(&live)).all(|path| !retained(path)));
            prop_assert!(seize(&after, retained, None).is_none());
        }
    }
}

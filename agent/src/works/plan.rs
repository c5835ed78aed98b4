//! What to do about one object, given what is asked and what the member has. No I/O.

use std::borrow::Cow;

use bothy_api::names::{annotation, label};
use bothy_interpreter::carry_over_common;
use serde_json::{Map, Value, json};

use super::{
    claims::{Claimant, winner},
    digest,
    entry::Receipt,
    fields,
    manifest::{MARKS, set},
    retained::{Retained, is_met},
};

/// The Work on whose behalf an object is looked at.
#[derive(Clone, Copy, Default)]
pub struct Standing<'a> {
    pub uid: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// The Work's own setting, for manifests that have none.
    pub conflict_resolution: Option<&'a str>,
    pub receipt: Option<&'a Receipt>,
    /// Every Work that wants the object.
    pub claimants: &'a [Claimant],
}

impl<'a> Standing<'a> {
    /// The Work of our namespace that the object says it belongs to.
    fn named_on<'v>(&self, live: &'v Value) -> Option<&'v str> {
        let annotations = &live["metadata"]["annotations"];
        let name = annotations[annotation::WORK_NAME].as_str();
        name.filter(|_| annotations[annotation::WORK_NAMESPACE] == self.namespace)
    }

    /// Whether the object is this Work's to report on.
    pub fn has(&self, live: &Value) -> bool {
        self.named_on(live) == Some(self.name) || self.receipt_for(live).is_some()
    }

    fn knows(&self, live: &Value) -> bool {
        self.receipt_for(live).is_some() || fields::has_ours(live)
    }

    /// Our receipt, if it is for this very object and not an earlier one of its name.
    fn receipt_for(&self, live: &Value) -> Option<&'a Receipt> {
        self.receipt.filter(|receipt| live["metadata"]["uid"] == receipt.uid)
    }
}

#[derive(Debug, PartialEq)]
pub enum Delivery<'a> {
    /// The object is as it should be.
    Settled,
    Write(Write<'a>),
}

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// Another Work, of this name, has the object.
    Taken(String),
    Refused(String),
}

#[derive(Debug, PartialEq)]
pub struct Write<'a> {
    /// `managedFields` to set first.
    pub seize: Option<Value>,
    pub object: Cow<'a, Value>,
}

/// Why the Work may not write the object, if it may not.
pub fn obstacle(desired: &Value, live: Option<&Value>, standing: Standing) -> Option<Obstacle> {
    let named = live.and_then(|live| standing.named_on(live));
    if let Some(other) = winner(standing.claimants, named).filter(|w| w.uid != standing.uid) {
        return Some(Obstacle::Taken(other.name.clone()));
    }
    let live = live?;
    if !standing.knows(live) && live["metadata"]["labels"][label::MANAGED] != "true" {
        let own = desired["metadata"]["annotations"][annotation::CONFLICT_RESOLUTION].as_str();
        let resolution = own.or(standing.conflict_resolution).unwrap_or_default();
        if resolution != "overwrite" {
            return Some(Obstacle::Refused(format!(
                "it already exists in the member, and {} is {resolution:?}, not \"overwrite\"",
                annotation::CONFLICT_RESOLUTION
            )));
        }
    }
    let going = !live["metadata"]["deletionTimestamp"].is_null();
    going.then(|| Obstacle::Refused("it is being deleted in the member".into()))
}

/// For an object that is never updated: the merge patch that makes it its Work's, if it is not.
pub fn tie(desired: &Value, live: &Value) -> Delivery<'static> {
    let mut object = Value::Null;
    for (map, key) in MARKS {
        let mark = &desired["metadata"][map][key];
        if live["metadata"][map][key] != *mark {
            set(&mut object, &["metadata", map, key], mark.clone());
        }
    }
    if object.is_null() {
        Delivery::Settled
    } else {
        Delivery::Write(Write { seize: None, object: Cow::Owned(object) })
    }
}

/// For an object with no [`obstacle`].
pub fn deliver<'a>(asked: &'a Retained, live: Option<&Value>, standing: Standing) -> Delivery<'a> {
    let (desired, mut object) = (asked.desired, Cow::Borrowed(&*asked.object));
    let Some(live) = live else { return Delivery::Write(Write { seize: None, object }) };

    let receipt = standing.receipt_for(live);
    let adopted = match standing.knows(live) {
        true => receipt.and_then(|receipt| receipt.adopted.clone()).or_else(|| adopted(live)),
        false => fields::at_adoption(live),
    };
    if let Some(marks) = &adopted {
        let path = ["metadata", "annotations", annotation::ADOPTED_FIELDS];
        set(object.to_mut(), &path, marks.as_str().into());
    }
    let seizure = fields::seize(live, |path| asked.covers(path), adopted.as_deref());

    let untouched = |receipt: &Receipt| {
        let same =
            (receipt.live, receipt.interpreter) == (digest::fingerprint(live), asked.revision);
        same || (receipt.owned == asked.digest_of_ours(live) && contains(live, &object))
    };
    let settled = match receipt.filter(|receipt| receipt.desired == digest::of([desired])) {
        Some(receipt) => untouched(receipt) && seizure.as_ref().is_none_or(|it| !it.from_others),
        // The store was lost, or another replica did the writing.
        None => seizure.is_none() && is_met(&object, live),
    };
    if settled {
        return Delivery::Settled;
    }
    Delivery::Write(Write { seize: seizure.map(|seizure| seizure.managed_fields), object })
}

/// The receipt for `live` as the answer to what was asked.
pub fn receipt(asked: &Retained, live: &Value, refusal: Option<String>) -> Receipt {
    Receipt {
        uid: live["metadata"]["uid"].as_str().unwrap_or_default().into(),
        desired: digest::of([asked.desired]),
        live: digest::fingerprint(live),
        owned: asked.digest_of_ours(live),
        interpreter: asked.revision,
        adopted: adopted(live),
        refusal,
    }
}

fn adopted(live: &Value) -> Option<String> {
    live["metadata"]["annotations"][annotation::ADOPTED_FIELDS].as_str().map(Into::into)
}

/// Whether every value that `wanted` sets is in `live`.
fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(map) => map.iter().all(|(key, value)| contains(&live[key], value)),
        Value::Array(items) => {
            let mut others = live.as_array().into_iter().flatten();
            items.iter().all(|item| others.any(|other| contains(other, item)))
        }
        scalar => live == scalar,
    }
}

/// For a write of the whole object: adds the metadata that others have put on `live`.
pub fn whole(mut object: Value, live: &Value) -> Value {
    let ours = fields::ours(live);
    for map in ["labels", "annotations"] {
        for (key, value) in live["metadata"][map].as_object().into_iter().flatten() {
            let path = vec!["f:metadata".into(), format!("f:{map}"), format!("f:{key}")];
            if !ours.contains(&path) && object["metadata"][map].get(key).is_none() {
                set(&mut object, &["metadata", map, key], value.clone());
            }
        }
    }
    carry_over_common(live, &mut object);
    object
}

#[derive(Debug)]
pub enum Removal<'a> {
    /// The object is not this Work's.
    Leave,
    /// It is already on its way out.
    Going,
    /// Another Work wants it.
    Bequeath(&'a Claimant),
    /// It stays in the member, without its ties, by this merge patch.
    Release(Value),
    Delete,
}

/// `is_work` tells whether a name is that of a Work we know.
pub fn remove<'a>(
    live: &Value,
    preserve: bool,
    standing: Standing<'a>,
    is_work: impl Fn(&str) -> bool,
) -> Removal<'a> {
    let named = standing.named_on(live);
    let labelled = live["metadata"]["labels"][label::MANAGED] == "true";
    let tied = labelled || fields::has_ours(live);
    let receipted = standing.receipt_for(live).is_some();
    let namespace = live["metadata"]["annotations"][annotation::WORK_NAMESPACE].as_str();
    let foreign = namespace.is_some_and(|namespace| namespace != standing.namespace);
    let ours = match named {
        Some(name) if name == standing.name => tied || receipted,
        // A receipt from a restored store may be for an object that was released since.
        _ => tied && receipted && !foreign && !named.is_some_and(is_work),
    };
    if !ours {
        return Removal::Leave;
    }
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Removal::Going;
    }
    if let Some(heir) = winner(standing.claimants, named) {
        return Removal::Bequeath(heir);
    }
    if !preserve {
        return Removal::Delete;
    }
    let nulls = |keys: &[&str]| Map::from_iter(keys.iter().map(|&key| (key.into(), Value::Null)));
    Removal::Release(json!({"metadata": {
        "resourceVersion": live["metadata"]["resourceVersion"],
        "labels": nulls(label::TIES),
        "annotations": nulls(annotation::TIES),
        "managedFields": fields::without_ours(live),
    }}))
}

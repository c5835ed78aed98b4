//! The annotations by which a manifest chooses how its object is updated and deleted. No I/O.

use bothy_api::names::annotation::{
    ADOPTED_FIELDS, DELETE_OPTIONS, DELETION_GRACE_PERIOD, DELETION_PROPAGATION, RECREATE,
    UPDATE_STRATEGY,
};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Apply,
    Replace,
    CreateOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// Serializes as the fields of DeleteOptions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    pub propagation_policy: Propagation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub strategy: Strategy,
    pub recreate: bool,
    pub deletion: Deletion,
}

impl Options {
    pub fn of(object: &Value) -> Result<Self, String> {
        let strategies = [
            ("server-side-apply", Strategy::Apply),
            ("replace", Strategy::Replace),
            ("create-only", Strategy::CreateOnly),
        ];
        let strategy = choice(object, UPDATE_STRATEGY, strategies)?;
        let recreate = choice(object, RECREATE, [("false", false), ("true", true)])?;
        if recreate && strategy == Strategy::CreateOnly {
            return Err(format!("{RECREATE} cannot act on an object that is create-only"));
        }
        Ok(Self { strategy, recreate, deletion: Deletion::of(object)? })
    }
}

const PROPAGATIONS: [(&str, Propagation); 3] = [
    ("background", Propagation::Background),
    ("foreground", Propagation::Foreground),
    ("orphan", Propagation::Orphan),
];

impl Deletion {
    pub fn of(object: &Value) -> Result<Self, String> {
        let grace = given(object, DELETION_GRACE_PERIOD).map(|value| {
            let seconds = value.as_str().and_then(|text| text.parse().ok());
            seconds.ok_or_else(|| invalid(DELETION_GRACE_PERIOD, value, "a number of seconds"))
        });
        let apart = Self {
            propagation_policy: choice(object, DELETION_PROPAGATION, PROPAGATIONS)?,
            grace_period_seconds: grace.transpose()?,
        };
        let Some(value) = given(object, DELETE_OPTIONS) else { return Ok(apart) };
        let both = apart.overlaid(value).ok_or_else(|| {
            let expected = "a JSON object of only gracePeriodSeconds (0 or more) and \
                            propagationPolicy (Background, Foreground or Orphan)";
            invalid(DELETE_OPTIONS, value, expected)
        })?;
        for (key, differs) in [
            (DELETION_PROPAGATION, both.propagation_policy != apart.propagation_policy),
            (DELETION_GRACE_PERIOD, both.grace_period_seconds != apart.grace_period_seconds),
        ] {
            if differs && given(object, key).is_some() {
                return Err(format!("the annotations {DELETE_OPTIONS} and {key} disagree"));
            }
        }
        Ok(both)
    }

    /// With the fields of that annotation in place of its own.
    fn overlaid(mut self, annotation: &Value) -> Option<Self> {
        let fields: Value = serde_json::from_str(annotation.as_str()?).ok()?;
        for (name, value) in fields.as_object()? {
            match name.as_str() {
                "gracePeriodSeconds" | "propagationPolicy" if value.is_null() => {}
                "gracePeriodSeconds" => {
                    self.grace_period_seconds = Some(value.as_u64()?.try_into().ok()?);
                }
                "propagationPolicy" => self.propagation_policy = named(value, PROPAGATIONS)?,
                _ => return None,
            }
        }
        Some(self)
    }
}

/// Just the annotations that say how to delete it, if a manifest has [`DELETE_OPTIONS`].
pub fn delete_options(manifest: &str) -> Option<Value> {
    let object = manifest.contains(DELETE_OPTIONS).then(|| serde_json::from_str(manifest))?.ok()?;
    given(&object, DELETE_OPTIONS)?;
    let mut kept = Value::Null;
    for key in [DELETE_OPTIONS, DELETION_PROPAGATION, DELETION_GRACE_PERIOD] {
        if let Some(value) = given(&object, key) {
            kept["metadata"]["annotations"][key] = value.clone();
        }
    }
    Some(kept)
}

/// The annotations under our prefix that mean nothing, and so are probably misspelt.
pub fn unknown(object: &Value) -> impl Iterator<Item = &String> {
    let known = [
        UPDATE_STRATEGY,
        RECREATE,
        DELETION_PROPAGATION,
        DELETION_GRACE_PERIOD,
        DELETE_OPTIONS,
        ADOPTED_FIELDS,
    ];
    let keys = object["metadata"]["annotations"].as_object().into_iter().flat_map(|map| map.keys());
    keys.filter(move |key| key.starts_with("bothy.dev/") && !known.contains(&key.as_str()))
}

fn given<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object["metadata"]["annotations"].get(key)
}

/// The first choice is the default.
fn choice<T: Copy, const N: usize>(
    object: &Value,
    key: &str,
    choices: [(&str, T); N],
) -> Result<T, String> {
    let Some(value) = given(object, key) else { return Ok(choices[0].1) };
    named(value, choices).ok_or_else(|| {
        invalid(key, value, &format!("one of {}", choices.map(|(name, _)| name).join(", ")))
    })
}

fn named<T: Copy, const N: usize>(value: &Value, choices: [(&str, T); N]) -> Option<T> {
    let text = value.as_str()?;
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, choice)| *choice)
}

fn invalid(key: &str, value: &Value, expected: &str) -> String {
    format!("the annotation {key} is {value}, but must be a string with {expected}")
}

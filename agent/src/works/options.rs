//! The annotations by which a manifest chooses how its object is updated and deleted. No I/O.

use bothy_api::names::annotation::{
    ADOPTED_FIELDS, DELETION_GRACE_PERIOD, DELETION_PROPAGATION, RECREATE, UPDATE_STRATEGY,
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

impl Deletion {
    pub fn of(object: &Value) -> Result<Self, String> {
        use Propagation::{Background, Foreground, Orphan};
        let policies = [("background", Background), ("foreground", Foreground), ("orphan", Orphan)];
        let grace = given(object, DELETION_GRACE_PERIOD).map(|value| {
            let seconds = value.as_str().and_then(|text| text.parse().ok());
            seconds.ok_or_else(|| invalid(DELETION_GRACE_PERIOD, value, "a number of seconds"))
        });
        Ok(Self {
            propagation_policy: choice(object, DELETION_PROPAGATION, policies)?,
            grace_period_seconds: grace.transpose()?,
        })
    }
}

/// The annotations under our prefix that mean nothing, and so are probably misspelt.
pub fn unknown(object: &Value) -> impl Iterator<Item = &String> {
    let known =
        [UPDATE_STRATEGY, RECREATE, DELETION_PROPAGATION, DELETION_GRACE_PERIOD, ADOPTED_FIELDS];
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
    let text = value.as_str().unwrap_or_default();
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        invalid(key, value, &format!("one of {}", choices.map(|(name, _)| name).join(", ")))
    })
}

fn invalid(key: &str, value: &Value, expected: &str) -> String {
    format!("the annotation {key} is {value}, but must be a string with {expected}")
}

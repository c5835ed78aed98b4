//! Labels and their selectors, as they are typed.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::objects::flags::object_name;

const WORD: &str = "at most 63 letters, digits and -_. that begin and end with a letter or digit";

fn is_word(text: &str) -> bool {
    let is_mark = |c: char| "-_.".contains(c);
    text.len() <= 63
        && text.trim_matches(is_mark) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || is_mark(c))
}

pub fn check_key(key: &str) -> Result<()> {
    let (domain, name) = key.split_once('/').unwrap_or(("a", key));
    let is_sound = object_name(domain).is_ok() && !name.is_empty() && is_word(name);
    ensure!(is_sound, "{key:?} is no key: expected {WORD}, perhaps after DOMAIN/");
    Ok(())
}

pub fn check_value(value: &str) -> Result<()> {
    ensure!(is_word(value), "{value:?} is no value: expected {WORD}");
    Ok(())
}

/// Reads `a=b,c!=d,e,!f,g in (h,i),j notin (k)`.
pub fn selector(text: &str) -> Result<LabelSelector> {
    let mut is_inside = false;
    let parts = text.split(|c| {
        is_inside = c == '(' || is_inside && c != ')';
        c == ',' && !is_inside
    });
    let parts = parts.map(str::trim).filter(|_| !text.trim().is_empty());
    let tests = parts.map(requirement).collect::<Result<_>>()?;
    Ok(LabelSelector { match_expressions: Some(tests), match_labels: None })
}

fn requirement(text: &str) -> Result<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((start, list)) = text.split_once('(') {
        let list = list.strip_suffix(')').context("expected a ) at the end of the values")?;
        match Vec::from_iter(start.split_whitespace())[..] {
            [key, "in"] => (key, "In", list.split(',').collect()),
            [key, "notin"] => (key, "NotIn", list.split(',').collect()),
            _ => bail!("expected KEY in (VALUES) or KEY notin (VALUES)"),
        }
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, "In", vec![value])
    } else {
        text.strip_prefix('!').map_or((text, "Exists", vec![]), |key| (key, "DoesNotExist", vec![]))
    };
    let values = Vec::from_iter(values.into_iter().map(|value| value.trim().to_owned()));
    check_key(key.trim())?;
    values.iter().try_for_each(|value| check_value(value))?;
    let (key, operator) = (key.trim().into(), operator.into());
    Ok(LabelSelectorRequirement { key, operator, values: Some(values) })
}

#[cfg(test)]
mod tests {
    use bothy_policy::select::has_labels;

    use super::*;

    #[test]
    fn selectors_select_as_kubectls_do() {
        let labels = [("app", "web"), ("x.io/tier", "")].map(|(k, v)| (k.into(), v.into())).into();
        for (text, selects) in [
            ("", Some(true)),
            ("app=web", Some(true)),
            (" app == web , x.io/tier=", Some(true)),
            ("app=web,other", Some(false)),
            ("app!=web", Some(false)),
            ("other!=web,!other", Some(true)),
            ("app in (db, web),other notin(a,b)", Some(true)),
            ("app notin (db,web)", Some(false)),
            ("app=web,", None),
            ("app in (web", None),
            ("app among (web)", None),
            ("app=a b", None),
            ("app>1", None),
            ("=web", None),
        ] {
            assert_eq!(selector(text).ok().map(|it| has_labels(&it, &labels)), selects, "{text}");
        }
    }
}

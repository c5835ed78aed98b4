//! `statePreservation`: parts of the old copy's status, as labels for the new.

use bothy_api::policy::StateRule;
use bothy_flags::values::quoted;
use serde_json::Value;

use crate::select::Labels;

/// One step of a JSONPath.
enum Step<'a> {
    Field(String),
    /// From the end if negative.
    Index(i64),
    /// The first item whose field has this text.
    Where(&'a str, &'a str),
}

/// The labels that `rules` make of `status`.
pub fn preserved_state(rules: &[StateRule], status: &Value) -> Result<Labels, String> {
    let label = |StateRule { alias_label_name, json_path }: &StateRule| {
        let found = steps(json_path)?.iter().try_fold(status, follow);
        let text = match found {
            Some(Value::String(text)) => text.clone(),
            Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
            _ => return Err(format!("its status has no single value at {}", quoted(json_path))),
        };
        let is_inner = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let fits = text.len() <= 63 && text.chars().all(is_inner);
        if !fits || text.trim_matches(['-', '_', '.']) != text {
            return Err(format!("{} cannot be the value of {alias_label_name}", quoted(&text)));
        }
        Ok((alias_label_name.clone(), text))
    };
    rules.iter().map(label).collect()
}

/// Why a rule's `jsonPath` cannot be followed, if it cannot.
pub fn check_path(path: &str) -> Result<(), String> {
    steps(path).map(drop)
}

fn follow<'v>(value: &'v Value, step: &Step) -> Option<&'v Value> {
    match step {
        Step::Field(name) => value.get(name),
        Step::Index(index) => {
            let items = value.as_array()?;
            let from = if *index < 0 { i64::try_from(items.len()).ok()? } else { 0 };
            items.get(usize::try_from(from + index).ok()?)
        }
        Step::Where(field, text) => value.as_array()?.iter().find(|item| item[*field] == *text),
    }
}

fn steps(path: &str) -> Result<Vec<Step<'_>>, String> {
    let all = || {
        let inner = path.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
        let (mut rest, mut steps) = (inner.strip_prefix('$').unwrap_or(inner), Vec::new());
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('[') {
                Some(rest) => {
                    rest.split_once(']').and_then(|(it, after)| Some((bracket(it)?, after)))?
                }
                None => field(rest.strip_prefix('.')?)?,
            };
            steps.push(step);
            rest = after;
        }
        Some(steps).filter(|steps| !steps.is_empty())
    };
    all().ok_or_else(|| {
        format!("the jsonPath {} is not of the form {{.a.b[0].c[?(@.d==\"e\")].f}}", quoted(path))
    })
}

/// The name that `text` begins with, and the rest.
fn field(text: &str) -> Option<(Step<'_>, &str)> {
    let (mut name, mut chars) = (String::new(), text.chars());
    while !chars.as_str().is_empty() && !chars.as_str().starts_with(['.', '[']) {
        name.push(match chars.next()? {
            '\\' => chars.next()?,
            '*' | '{' | '}' | ' ' | ',' | ']' => return None,
            plain => plain,
        });
    }
    (!name.is_empty()).then_some((Step::Field(name), chars.as_str()))
}

fn bracket(text: &str) -> Option<Step<'_>> {
    if let Some(test) = text.strip_prefix("?(@.").and_then(|it| it.strip_suffix(')')) {
        let (field, value) = test.split_once("==").filter(|(field, _)| !field.contains('.'))?;
        return Some(Step::Where(field.trim(), unquoted(value.trim())?));
    }
    unquoted(text).map(|name| Step::Field(name.into())).or(text.parse().ok().map(Step::Index))
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark))
}

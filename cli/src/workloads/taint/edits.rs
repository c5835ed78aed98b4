//! Changes to taints, as kubectl writes them.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{objects::text, workloads::labels};

/// The adding or the removal of a taint.
#[derive(Debug, PartialEq)]
pub struct Edit {
    pub key: String,
    pub value: String,
    /// In a removal it may be empty, for all.
    pub effect: String,
    pub removes: bool,
}

/// Whether `word` is meant as a change, and not as a name.
pub fn is_edit(word: &str) -> bool {
    word.contains(['=', ':']) || word.ends_with('-')
}

pub fn parse(words: &[String]) -> Result<Vec<Edit>> {
    let mut all = Vec::<Edit>::new();
    for word in words {
        let edit = Edit::parse(word).with_context(|| format!("{word:?} is no taint"))?;
        let overlaps = |other: &Edit| {
            other.key == edit.key
                && (other.effect == edit.effect
                    || other.effect.is_empty()
                    || edit.effect.is_empty())
        };
        ensure!(!all.iter().any(overlaps), "the taint {} is changed twice", edit.key);
        all.push(edit);
    }
    Ok(all)
}

/// `KEY=VALUE:EFFECT`, or `KEY:EFFECT`.
pub fn spell(taint: &Value) -> String {
    let [key, value, effect] = ["key", "value", "effect"].map(|field| text(&taint[field]));
    format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
}

impl Edit {
    fn parse(word: &str) -> Result<Self> {
        let (word, removes) = word.strip_suffix('-').map_or((word, false), |word| (word, true));
        let (pair, effect) = match word.split_once(':') {
            Some((pair, effect @ ("NoSchedule" | "NoExecute"))) => (pair, effect),
            Some(_) => bail!("a cluster's taint has the effect NoSchedule or NoExecute"),
            None if removes && !word.contains('=') => (word, ""),
            None => {
                bail!("write KEY=VALUE:EFFECT or KEY:EFFECT, and KEY:EFFECT- or KEY- to remove")
            }
        };
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        labels::check_key(key)?;
        labels::check_value(value)?;
        Ok(Self { key: key.into(), value: value.into(), effect: effect.into(), removes })
    }

    pub fn means(&self, taint: &Value) -> bool {
        taint["key"] == self.key && (self.effect.is_empty() || taint["effect"] == self.effect)
    }

    /// Makes the change at the time `now`.
    pub fn make(&self, taints: &mut Vec<Value>, overwrite: bool, now: &str) -> Result<()> {
        let Self { key, value, effect, removes } = self;
        let held = taints.iter_mut().find(|taint| self.means(taint));
        let mut taint = json!({"key": key, "effect": effect});
        if !value.is_empty() {
            taint["value"] = value.as_str().into();
        }
        if effect == "NoExecute" {
            taint["timeAdded"] = now.into();
        }
        match (held, removes) {
            (None, true) => bail!("it has no taint {}", spell(&taint).trim_end_matches(':')),
            (Some(_), true) => taints.retain(|taint| !self.means(taint)),
            (None, false) => taints.push(taint),
            // Tolerations count from its time, which so must stay.
            (Some(held), false) if text(&held["value"]) == value => {}
            (Some(held), false) if overwrite => *held = taint,
            (Some(held), false) => {
                bail!("it has the taint {}. --overwrite replaces it", spell(held))
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(line: &str, overwrite: bool) -> Result<Vec<Value>> {
        let mut taints = vec![
            json!({"key": "a", "value": "1", "effect": "NoSchedule"}),
            json!({"key": "a", "effect": "NoExecute", "timeAdded": "then"}),
        ];
        for edit in parse(&Vec::from_iter(line.split(' ').map(String::from)))? {
            edit.make(&mut taints, overwrite, "now")?;
        }
        Ok(taints)
    }

    #[test]
    fn taints_are_added_replaced_and_removed() {
        for (line, overwrite, left) in [
            ("x.io/b=2:NoSchedule", false, "a=1:NoSchedule a:NoExecute@then x.io/b=2:NoSchedule"),
            ("b=:NoExecute a-", false, "b:NoExecute@now"),
            ("a:NoSchedule-", false, "a:NoExecute@then"),
            ("a=9:NoExecute-", false, "a=1:NoSchedule"),
            ("a:NoExecute a=1:NoSchedule", false, "a=1:NoSchedule a:NoExecute@then"),
            ("a=2:NoExecute a:NoSchedule", true, "a:NoSchedule a=2:NoExecute@now"),
        ] {
            let shown = |it: &Value| format!("{}@{}", spell(it), text(&it["timeAdded"]));
            let all = Vec::from_iter(after(line, overwrite).unwrap().iter().map(shown));
            assert_eq!((all.join(" ") + " ").replace("@ ", " ").trim(), left, "{line}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, cause) in [
            ("a=2:NoSchedule", "--overwrite"),
            ("b-", "no taint b"),
            ("b:NoExecute-", "no taint b:NoExecute"),
            ("b=1", "write KEY=VALUE:EFFECT"),
            ("b=1-", "write KEY=VALUE:EFFECT"),
            ("b:PreferNoSchedule", "NoSchedule or NoExecute"),
            ("b:noschedule", "NoSchedule or NoExecute"),
            (":NoSchedule", "no key"),
            ("-", "no key"),
            ("a/b/c:NoSchedule", "no key"),
            ("b=1=2:NoSchedule", "no value"),
            ("b:NoSchedule b-", "twice"),
            ("b=1:NoSchedule b=2:NoSchedule", "twice"),
        ] {
            let error = format!("{:#}", after(line, false).unwrap_err());
            assert!(error.contains(cause), "{line}: {error}");
        }
    }
}

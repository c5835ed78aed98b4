//! A request's parameters.

use std::{collections::BTreeMap, time::Duration};

use super::escape;

/// Longer than any client means, and short enough to add to an instant.
const MAX_TIMEOUT_SECONDS: u64 = 365 * 86_400;

/// Which state a read asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Version {
    #[default]
    Latest,
    Any,
    NotOlderThan(u64),
    /// For a watch: everything after this one.
    Exact(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Query {
    pub watch: bool,
    pub bookmarks: bool,
    /// `sendInitialEvents`.
    pub initial_events: Option<bool>,
    pub version: Version,
    /// How many zeros the version was written with at its front.
    pub zeros: usize,
    pub labels: String,
    pub fields: String,
    pub limit: Option<usize>,
    /// `continue`.
    pub page: String,
    pub timeout: Option<Duration>,
    /// The parameters that the hub does not know, in canonical form. They may change the answer.
    pub others: String,
}

impl Query {
    /// Reads a query. Only for a `collection` are its parameters list options.
    pub fn of(query: &str, collection: bool) -> Result<Self, String> {
        let mut pairs = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            pairs.entry(name.into_owned()).or_insert(value.into_owned());
        }
        pairs.remove("timeout");
        let version = pairs.remove("resourceVersion").unwrap_or_default();
        let mut query =
            if collection { Self::list_options(&version, &mut pairs)? } else { Self::default() };
        query.others = pairs
            .iter()
            .map(|(name, value)| format!("&{}={}", escape(name), escape(value)))
            .collect();
        Ok(query)
    }

    fn list_options(version: &str, pairs: &mut BTreeMap<String, String>) -> Result<Self, String> {
        let mut flag = |name| {
            pairs.remove(name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
        };
        let (watch, bookmarks) = (flag("watch") == Some(true), flag("allowWatchBookmarks"));
        let initial_events = flag("sendInitialEvents");
        let mut text = |name| pairs.remove(name).unwrap_or_default();
        let limit = number::<i64>("limit", &text("limit"))?;
        let limit = limit.and_then(|limit| usize::try_from(limit).ok()).filter(|limit| *limit > 0);
        let timeout = number::<u64>("timeoutSeconds", &text("timeoutSeconds"))?
            .filter(|seconds| *seconds > 0)
            .map(|seconds| Duration::from_secs(seconds.min(MAX_TIMEOUT_SECONDS)));
        let (page, matching) = (text("continue"), text("resourceVersionMatch"));
        let zeros = version.len() - version.trim_start_matches('0').len();
        let version = number("resourceVersion", version)?;

        let wrong = match (watch, initial_events.is_some(), matching.as_str()) {
            (false, true, _) => Some("sendInitialEvents needs watch=true"),
            (true, true, "NotOlderThan") | (_, false, "") => None,
            (true, ..) => Some(
                "a watch takes sendInitialEvents and resourceVersionMatch=NotOlderThan only together",
            ),
            _ if version.is_none() => Some("resourceVersionMatch needs a resourceVersion"),
            (.., "Exact") if version == Some(0) => Some("resourceVersion 0 cannot be Exact"),
            (.., "Exact" | "NotOlderThan") => None,
            _ => Some("resourceVersionMatch must be Exact or NotOlderThan"),
        };
        if let Some(wrong) = wrong {
            return Err(wrong.into());
        }
        let exact = match watch {
            true => initial_events != Some(true),
            false => matching == "Exact" || matching.is_empty() && limit.is_some(),
        };
        let version = match version {
            None => Version::Latest,
            Some(0) => Version::Any,
            Some(version) if exact => Version::Exact(version),
            Some(version) => Version::NotOlderThan(version),
        };
        Ok(Self {
            watch,
            bookmarks: bookmarks == Some(true),
            initial_events,
            version,
            zeros,
            labels: text("labelSelector"),
            fields: text("fieldSelector"),
            limit,
            page,
            timeout,
            others: String::new(),
        })
    }

    /// All that tells this query's answer from another's at the same path.
    pub fn canonical(&self) -> String {
        let (labels, fields, page) =
            (escape(&self.labels), escape(&self.fields), escape(&self.page));
        let limit = self.limit.unwrap_or_default();
        let exact = if let Version::Exact(version) = self.version { version } else { 0 };
        format!("{labels}&{fields}&{limit}&{page}&{exact}{}", self.others)
    }
}

fn number<T: std::str::FromStr>(name: &str, text: &str) -> Result<Option<T>, String> {
    let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
    parsed.map_err(|_| format!("{name} must be a whole number, not {text:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_mean_what_they_mean_upstream() {
        let streaming = "watch&sendInitialEvents=true&resourceVersionMatch=NotOlderThan";
        for (query, version) in [
            ("limit=500", Version::Latest),
            ("resourceVersion=", Version::Latest),
            ("resourceVersion=0&limit=500", Version::Any),
            ("resourceVersion=7", Version::NotOlderThan(7)),
            ("resourceVersion=7&limit=5", Version::Exact(7)),
            (
                "resourceVersion=7&limit=5&resourceVersionMatch=NotOlderThan",
                Version::NotOlderThan(7),
            ),
            ("resourceVersion=7&resourceVersionMatch=Exact", Version::Exact(7)),
            ("watch=true&resourceVersion=7&resourceVersion=8", Version::Exact(7)),
            (streaming, Version::Latest),
            (&format!("{streaming}&resourceVersion=7"), Version::NotOlderThan(7)),
        ] {
            assert_eq!(Query::of(query, true).unwrap().version, version, "{query}");
        }
    }

    #[test]
    fn a_bad_value_is_named() {
        for (query, named) in [
            ("limit=many", "limit"),
            ("timeoutSeconds=-1", "timeoutSeconds"),
            ("resourceVersion=99999999999999999999", "resourceVersion"),
            ("resourceVersionMatch=Exact", "resourceVersionMatch"),
            ("resourceVersion=1&resourceVersionMatch=Near", "resourceVersionMatch"),
            ("sendInitialEvents=true", "sendInitialEvents"),
            ("watch=true&sendInitialEvents=true", "sendInitialEvents"),
        ] {
            assert!(Query::of(query, true).unwrap_err().contains(named), "{query}");
        }
    }

    #[test]
    fn unknown_parameters_tell_answers_apart_and_timeouts_do_not() {
        let canonical = |query| Query::of(query, true).unwrap().canonical();
        assert_eq!(canonical("a=1&b=2&timeout=5s"), canonical("b=2&timeoutSeconds=9&a=1"));
        assert_ne!(canonical("a=1"), canonical("a=2"));
        assert_ne!(canonical("labelSelector=a"), canonical("fieldSelector=a"));
    }
}

//! Label selectors, as `kubectl --selector` takes them.

use std::{collections::BTreeMap, iter::Peekable};

use bothy_flags::values::quoted;

use crate::services::syntax::{is_label_key, is_label_value};

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

#[derive(Debug)]
pub struct Selector<'a>(Vec<(&'a str, Test<'a>)>);

#[derive(Debug)]
enum Test<'a> {
    Present,
    Absent,
    In(Vec<&'a str>),
    NotIn(Vec<&'a str>),
    Above(i64),
    Below(i64),
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (mut tokens, mut terms) = (Tokens(text).peekable(), Vec::new());
        while tokens.peek().is_some() {
            if !terms.is_empty() {
                expect(&mut tokens, ",")?;
            }
            terms.push(term(&mut tokens)?);
        }
        Ok(Self(terms))
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.get(*key).map(String::as_str);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(all) => value.is_some_and(|value| all.contains(&value)),
                Test::NotIn(all) => value.is_none_or(|value| !all.contains(&value)),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

/// The words and operators of what is left.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_ascii_start();
        let end = match text.find(|c: char| SYMBOLS.contains(&c) || c.is_ascii_whitespace()) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(end) => end.max(1),
            None => text.len(),
        };
        let token;
        (token, self.0) = text.split_at(end);
        Some(token).filter(|token| !token.is_empty())
    }
}

fn term<'a>(tokens: &mut Peekable<Tokens<'a>>) -> Result<(&'a str, Test<'a>), String> {
    let negated = tokens.next_if_eq(&"!").is_some();
    let key = tokens.next();
    let key = key.filter(|key| is_label_key(key)).ok_or_else(|| wanted("a label's key", key))?;
    if negated {
        return Ok((key, Test::Absent));
    }
    let test = match tokens.next_if(|token| *token != ",") {
        None => Test::Present,
        Some("=" | "==") => Test::In(vec![value(tokens)?]),
        Some("!=") => Test::NotIn(vec![value(tokens)?]),
        Some("in") => Test::In(set(tokens)?),
        Some("notin") => Test::NotIn(set(tokens)?),
        Some(">") => Test::Above(number(tokens)?),
        Some("<") => Test::Below(number(tokens)?),
        other => return Err(wanted("=, !=, in, notin, < or >", other)),
    };
    Ok((key, test))
}

fn value<'a>(tokens: &mut Peekable<Tokens<'a>>) -> Result<&'a str, String> {
    let word = tokens.next_if(|token| !token.starts_with(SYMBOLS)).unwrap_or_default();
    is_label_value(word).then_some(word).ok_or_else(|| wanted("a label's value", Some(word)))
}

fn number(tokens: &mut Peekable<Tokens>) -> Result<i64, String> {
    let word = value(tokens)?;
    word.parse().map_err(|_| wanted("a whole number", Some(word)))
}

fn set<'a>(tokens: &mut Peekable<Tokens<'a>>) -> Result<Vec<&'a str>, String> {
    expect(tokens, "(")?;
    let mut values = vec![value(tokens)?];
    while tokens.next_if_eq(&",").is_some() {
        values.push(value(tokens)?);
    }
    expect(tokens, ")").map(|()| values)
}

fn expect(tokens: &mut Peekable<Tokens>, symbol: &str) -> Result<(), String> {
    match tokens.next() {
        Some(token) if token == symbol => Ok(()),
        other => Err(wanted(&quoted(symbol), other)),
    }
}

fn wanted(what: &str, found: Option<&str>) -> String {
    format!("expected {what}, found {}", found.map_or("the end".into(), quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_kubernetes_does() {
        let labels = [("app", "web"), ("a.io/size", "7"), ("blank", "")];
        let labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        let hits = "app=web; app == web ;app!=db;gone!=x;app;!gone;app in (db, web);gone notin(x);\
            a.io/size>6,a.io/size<8;blank=;blank=,app;blank in ();blank in (x,); ";
        let misses =
            "app=db;app!=web;gone;! app;gone=;app notin (web);a.io/size>7;app<1;app=web,gone";
        for (texts, expected) in [(hits, true), (misses, false)] {
            for text in texts.split(';') {
                assert_eq!(Selector::parse(text).unwrap().matches(&labels), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("a=b,", "a label's key, found the end"),
            ("=b", "a label's key, found \"=\""),
            ("{\"a\":\"b\"}", "a label's key"),
            ("A.io/b", "a label's key"),
            ("a b", "in, notin"),
            ("a=b c", "\",\", found \"c\""),
            ("a===b", "\",\", found \"=\""),
            ("!a=b", "\",\""),
            ("a=é", "a label's value"),
            ("a=*", "a label's value"),
            ("a in b", "\"(\""),
            ("a in (b", "\")\", found the end"),
            ("a>x", "a whole number"),
        ] {
            let error = Selector::parse(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}

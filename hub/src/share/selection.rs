//! A namespace and selectors, evaluated here. What is not plainly valid is left to upstream. No I/O.

use bothy_wire::{Field, Message};

use crate::{
    filter::fields::{LABELS, NAME, NAMESPACE, SERVICE_CLUSTER_IP, SERVICE_TYPE},
    view::ViewKey,
};

const MAX_TERMS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Selection {
    terms: Vec<Term>,
    /// The one name that a field selector asks for, by which upstream also judges access.
    pub name: Option<String>,
}

#[derive(Debug)]
struct Term {
    subject: Subject,
    /// `None` for any value.
    among: Option<Vec<String>>,
    wanted: bool,
}

#[derive(Debug)]
enum Subject {
    Label(String),
    Field(&'static [Field<'static>]),
}

impl Selection {
    /// `None` if the hub cannot be sure what upstream would make of the selectors.
    pub fn of(query: &ViewKey) -> Option<Self> {
        let (collection, mut selection) = (&query.collection, Self::default());
        let field = |path, value: &str, wanted| Term {
            subject: Subject::Field(path),
            among: Some(vec![value.into()]),
            wanted,
        };
        if !collection.namespace.is_empty() {
            selection.terms.push(field(NAMESPACE, &collection.namespace, true));
        }
        let services = collection.api == "/api/v1" && collection.plural == "services";
        for term in split(&query.fields) {
            let (name, value, wanted) = comparison(term).filter(|_| !term.contains('\\'))?;
            let path = match name {
                // Metadata lacks all other fields.
                _ if query.representation.metadata && !name.starts_with("metadata.") => {
                    return None;
                }
                _ if value.contains('=') => return None,
                "metadata.name" => NAME,
                // Some kinds outside of namespaces refuse it.
                "metadata.namespace" if services || collection.plural == "endpointslices" => {
                    NAMESPACE
                }
                "spec.clusterIP" if services => SERVICE_CLUSTER_IP,
                "spec.type" if services => SERVICE_TYPE,
                _ => return None,
            };
            if name == "metadata.name" && wanted && selection.name.replace(value.into()).is_some() {
                return None;
            }
            selection.terms.push(field(path, value, wanted));
        }
        for term in split(&query.labels) {
            selection.terms.push(label_term(term.trim_matches(' '))?);
        }
        (selection.terms.len() <= MAX_TERMS).then_some(selection)
    }

    pub fn has(&self, object: &Message) -> bool {
        self.terms.iter().all(|Term { subject, among, wanted }| {
            let value = match subject {
                Subject::Label(name) => object.entry(LABELS, name),
                Subject::Field(path) => Some(object.text(path)),
            };
            let is_among =
                |value: &str| among.as_ref().is_none_or(|all| all.iter().any(|v| v == value));
            value.is_some_and(|value| is_among(&value)) == *wanted
        })
    }
}

/// The terms of a selector: what lies between the commas outside of brackets.
fn split(selector: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let terms = selector.split(move |letter| {
        inside = letter == '(' || inside && letter != ')';
        letter == ',' && !inside
    });
    terms.filter(|_| !selector.is_empty())
}

/// The sides of `a=b`, `a==b` or `a!=b`, and whether they are to be equal.
fn comparison(term: &str) -> Option<(&str, &str, bool)> {
    let (name, value) = term.split_once('=').filter(|_| !term.contains(['(', ')']))?;
    Some(match name.strip_suffix('!') {
        Some(name) => (name, value, false),
        None => (name, value.strip_prefix('=').unwrap_or(value), true),
    })
}

fn label_term(term: &str) -> Option<Term> {
    let trim = |text| str::trim_matches(text, ' ');
    let (name, among, wanted) = if let Some((name, value, wanted)) = comparison(term) {
        (name, Some(vec![trim(value)]), wanted)
    } else if let Some((head, values)) = term.strip_suffix(')').and_then(|t| t.split_once('(')) {
        let (name, operator) = trim(head).split_once(' ')?;
        let values: Vec<_> = values.split(',').map(trim).collect();
        if !["in", "notin"].contains(&trim(operator)) || values.contains(&"") {
            return None;
        }
        (name, Some(values), trim(operator) == "in")
    } else {
        (term.strip_prefix('!').unwrap_or(term), None, !term.starts_with('!'))
    };
    let name = trim(name);
    let valid = is_label_name(name) && among.iter().flatten().all(|v| v.is_empty() || is_word(v));
    let among = among.map(|values| values.into_iter().map(String::from).collect());
    valid.then(|| Term { subject: Subject::Label(name.into()), among, wanted })
}

fn is_label_name(name: &str) -> bool {
    let is_domain = |domain: &str| {
        let plain =
            |part: &str| is_word(part) && !part.contains(|c: char| c == '_' || c.is_uppercase());
        domain.len() <= 253 && domain.split('.').all(plain)
    };
    name.split_once('/').map_or(is_word(name), |(domain, name)| is_domain(domain) && is_word(name))
}

/// Whether `text` is a valid label value, and no keyword.
fn is_word(text: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|letter| plain(letter) || "-_.".contains(letter))
        && !["in", "notin"].contains(&text)
}

#[cfg(test)]
mod tests {
    use bothy_wire::Encoding;
    use serde_json::json;

    use super::*;
    use crate::request::Resource;

    #[test]
    fn selectors_select_or_are_left_to_upstream() {
        let service = json!({
            "metadata": {"namespace": "n", "name": "web", "labels": {"a": "1", "x.io/b": ""}},
            "spec": {"clusterIP": "None", "type": "ClusterIP"},
        });
        let service = Message::new(Encoding::Json, service.to_string().into());
        let many = vec!["a"; MAX_TERMS + 1].join(",");
        for (namespace, labels, fields, selected) in [
            ("", "", "", Some(true)),
            ("n", "a", "metadata.name==web", Some(true)),
            ("m", "", "", Some(false)),
            ("", "a = 1, x.io/b=, !c, c!=1", "", Some(true)),
            ("", "a!=1", "", Some(false)),
            ("", "!x.io/b", "", Some(false)),
            ("", "a in (2, 1),c notin (1)", "spec.type=ClusterIP", Some(true)),
            ("", "a notin (1)", "", Some(false)),
            ("", "c in (1)", "", Some(false)),
            ("", "", "spec.clusterIP!=None", Some(false)),
            ("", "a>0", "", None),
            ("", "a in ()", "", None),
            ("", "a,", "", None),
            ("", "a=b=c", "", None),
            ("", "-a", "", None),
            ("", &many, "", None),
            ("", "", "spec.ports=1", None),
            ("", "", r"metadata.name=a\,b", None),
            ("", "", "metadata.name=a,metadata.name=b", None),
        ] {
            let all = ViewKey::all("", Resource::core("services", namespace, ""));
            let selection =
                Selection::of(&ViewKey { labels: labels.into(), fields: fields.into(), ..all });
            assert_eq!(selection.map(|s| s.has(&service)), selected, "{labels:?} {fields:?}");
        }
    }
}

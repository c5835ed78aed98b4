//! In what form a client wants its answer.

use bothy_wire::Encoding;
use http::{
    HeaderMap,
    header::{ACCEPT, ACCEPT_ENCODING, HeaderName},
};
use serde::{Deserialize, Serialize};

/// A form in which objects can be kept in a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Representation {
    /// Metadata alone.
    pub metadata: bool,
    /// Custom resources come as JSON whatever is preferred.
    pub preferred: Encoding,
}

impl Representation {
    pub const JSON: Self = Self { metadata: false, preferred: Encoding::Json };
    pub const PROTOBUF: Self = Self { metadata: false, preferred: Encoding::Protobuf };
    pub const METADATA: Self = Self { metadata: true, preferred: Encoding::Protobuf };

    /// The Accept header that asks for it.
    pub fn header(self, list: bool) -> String {
        let form = match (self.metadata, list) {
            (false, _) => "",
            (true, false) => ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            (true, true) => ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        };
        let json = format!("{}{form}", Encoding::Json.media_type());
        match self.preferred {
            Encoding::Json => json,
            Encoding::Protobuf => format!("{}{form},{json}", Encoding::Protobuf.media_type()),
        }
    }

    /// A word for stored names.
    pub fn word(self) -> &'static str {
        match (self.metadata, self.preferred) {
            (false, Encoding::Json) => "json",
            (false, Encoding::Protobuf) => "protobuf",
            (true, Encoding::Json) => "json-metadata",
            (true, Encoding::Protobuf) => "protobuf-metadata",
        }
    }
}

pub(crate) struct Accept {
    /// Best first. `None` is a form that views do not hold, such as a Table.
    offers: Vec<Option<Representation>>,
    pub text: String,
    pub gzip: bool,
}

impl Accept {
    pub fn of(headers: &HeaderMap) -> Self {
        let text = joined(headers, ACCEPT);
        let offers = match text.trim() {
            "" => vec![Some(Representation::JSON)],
            text => ranked(text).map(|(name, parameters)| offer(name, &parameters)).collect(),
        };
        let gzip = ranked(&joined(headers, ACCEPT_ENCODING)).any(|(name, _)| name == "gzip");
        Self { offers, text, gzip }
    }

    /// The form that upstream would answer in, if a view can hold it.
    pub fn best(&self) -> Option<Representation> {
        *self.offers.first()?
    }

    /// The forms under which an acceptable answer may be stored, best first.
    pub fn candidates(&self) -> Vec<Representation> {
        let mut candidates = Vec::new();
        for offer in self.offers.iter().flatten() {
            for preferred in [offer.preferred, Encoding::Json, Encoding::Protobuf] {
                let candidate = Representation { preferred, ..*offer };
                if !candidates.contains(&candidate) {
                    candidates.push(candidate);
                }
            }
        }
        candidates
    }

    pub fn takes(&self, encoding: Encoding) -> bool {
        self.offers.iter().flatten().any(|offer| offer.preferred == encoding)
    }
}

fn joined(headers: &HeaderMap, name: HeaderName) -> String {
    let values = headers.get_all(name).into_iter().map(|v| String::from_utf8_lossy(v.as_bytes()));
    values.collect::<Vec<_>>().join(",")
}

/// The clauses of a header with their parameters: by quality, then with wildcards last.
fn ranked(header: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    let mut clauses = Vec::new();
    for clause in header.split(',') {
        let mut parts = clause.split(';').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let (quality, parameters): (Vec<_>, Vec<_>) = parts.partition(|p| p.starts_with("q="));
        let quality: f32 = quality.first().map_or(1.0, |q| q[2..].parse().unwrap_or_default());
        if quality > 0.0 {
            clauses.push((quality, name, parameters));
        }
    }
    clauses.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.ends_with('*').cmp(&b.1.ends_with('*'))));
    clauses.into_iter().map(|(_, name, parameters)| (name, parameters))
}

fn offer(name: &str, parameters: &[&str]) -> Option<Representation> {
    let wildcard = ["*/*", "application/*"].contains(&name);
    let preferred = if wildcard { Encoding::Json } else { Encoding::of(name)? };
    let mut parameters = parameters.to_vec();
    parameters.retain(|p| *p != "stream=watch" && !p.starts_with("charset="));
    parameters.sort_unstable();
    let metadata = match parameters[..] {
        [] => false,
        ["as=PartialObjectMetadata" | "as=PartialObjectMetadataList", "g=meta.k8s.io", "v=v1"] => {
            true
        }
        _ => return None,
    };
    Some(Representation { metadata, preferred })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accept(name: HeaderName, value: &str) -> Accept {
        Accept::of(&HeaderMap::from_iter([(name, value.parse().unwrap())]))
    }

    #[test]
    fn the_best_offer_decides_the_representation() {
        for (header, word) in [
            ("", Some("json")),
            ("*/*", Some("json")),
            ("application/vnd.kubernetes.protobuf, */*", Some("protobuf")),
            ("*/*, application/vnd.kubernetes.protobuf", Some("protobuf")),
            ("application/vnd.kubernetes.protobuf;q=0.5,application/json", Some("json")),
            (&Representation::METADATA.header(true), Some("protobuf-metadata")),
            ("application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io", Some("json-metadata")),
            ("application/json;as=Table;v=v1;g=meta.k8s.io,application/json", None),
            ("application/yaml", None),
            ("application/json;q=0", None),
        ] {
            assert_eq!(accept(ACCEPT, header).best().map(Representation::word), word, "{header}");
        }
    }

    #[test]
    fn gzip_is_taken_only_when_offered() {
        for (header, gzip) in [("br, gzip", true), ("gzip;q=0", false), ("identity", false)] {
            assert_eq!(accept(ACCEPT_ENCODING, header).gzip, gzip, "{header}");
        }
    }
}

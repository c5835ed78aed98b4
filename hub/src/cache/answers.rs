//! Recorded answers: the last thing that upstream said to a read that no view holds, and tokens.

use bothy_wire::{Encoding, TokenRequest};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{About, Catalog};
use crate::{
    answer::{Answer, Response, failure},
    request::{Call, Query, Representation, Resource, Target, escape, fingerprint},
    view::ViewKey,
};

/// How many tokens of one pod, or of one user, are told apart from forgeries offline.
const MAX_TOKENS: usize = 16;

/// All of a recorded answer but its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub status: u16,
    content_type: String,
    gzip: bool,
    digest: String,
    /// What was read, unless that is discovery. What was found is kept while it can be read.
    pub subject: Option<Subject>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relayed: Option<Relayed>,
}

/// The latest tokens that were issued for one request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Relayed {
    pub digests: Vec<String>,
    /// The request named no audience, which stands for the API server.
    pub for_api: bool,
}

/// Adds a token's digest to a list of the latest. False if it is there already.
pub(crate) fn keep_latest(digests: &mut Vec<String>, digest: &str) -> bool {
    let new = !digests.iter().any(|known| known == digest);
    if new {
        digests.push(digest.into());
        digests.drain(..digests.len().saturating_sub(MAX_TOKENS));
    }
    new
}

impl Recorded {
    pub fn verdict(&self) -> Verdict {
        if self.status < 400 { Verdict::Found } else { Verdict::Denied }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub uri: String,
    /// Empty if any object of that name will do.
    pub uid: String,
}

/// Where an answer is recorded.
pub(crate) struct Slot {
    pub name: String,
    subject: Option<Subject>,
    /// How the names of the views that could answer the same read begin.
    rivals: Option<String>,
    /// For a token: whether it is for the API server.
    for_api: Option<bool>,
}

/// How the names of the answers about one path begin.
pub(crate) fn answers_about(identity: &str, path: &str) -> String {
    format!("answer {identity} {path} ")
}

/// How the names of the answers to a view's query begin.
pub(crate) fn answers_to(view: &ViewKey) -> String {
    let about = answers_about(&view.identity, &view.collection.path());
    format!("{about} {}&{}&", escape(&view.labels), escape(&view.fields))
}

/// How the names of the tokens bound to one object begin.
pub(crate) fn tokens_bound_to(identity: &str, uid: &str) -> String {
    format!("token {identity} {} ", escape(uid))
}

fn read_name(identity: &str, path: &str, subresource: &str, query: &Query, form: &str) -> String {
    let (about, subresource) = (answers_about(identity, path), escape(subresource));
    format!("{about}{subresource} {} {}", query.canonical(), escape(form))
}

/// What a recorded answer said.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Found,
    /// 403 or 404.
    Denied,
}

impl Slot {
    /// For a read, answered in a form that views know or else as its Accept header asks.
    pub fn of_read(call: &Call, representation: Option<Representation>) -> Option<Self> {
        let identity = call.caller.identity()?;
        let form = representation.map_or(call.accept.text.as_str(), |known| known.word());
        match &call.target {
            Target::Resource(resource) => Some(Self::of(identity, resource, &call.query, form)),
            Target::Discovery(path) => {
                let name = read_name(identity, path, "", &call.query, form);
                Some(Self { name, subject: None, rivals: None, for_api: None })
            }
            Target::Other => None,
        }
    }

    /// For a read of an object or a collection.
    pub fn of(identity: &str, resource: &Resource, query: &Query, form: &str) -> Self {
        let (labels, fields) = (escape(&query.labels), escape(&query.fields));
        let selected = format!("?limit=1&labelSelector={labels}&fieldSelector={fields}");
        let uri = resource.path() + if resource.name.is_empty() { &selected } else { "" };
        Self {
            name: read_name(identity, &resource.path(), &resource.subresource, query, form),
            subject: resource.subresource.is_empty().then(|| Subject { uri, uid: String::new() }),
            rivals: Some(ViewKey::family(identity, resource)),
            for_api: None,
        }
    }

    /// For a token of `account`.
    pub fn of_token(identity: &str, account: &Resource, request: &TokenRequest) -> Self {
        let [kind, name, uid] = &request.bound;
        let audiences: String =
            request.audiences.iter().map(|a| format!(" {}", escape(a))).collect();
        let uri = Resource::core("pods", &account.namespace, name).path();
        let bound = format!("{}/{}", escape(kind), escape(name));
        Self {
            name: format!(
                "{}{} {bound}{audiences}",
                tokens_bound_to(identity, uid),
                account.path()
            ),
            subject: (kind == "Pod").then(|| Subject { uri, uid: uid.clone() }),
            rivals: None,
            for_api: Some(request.audiences.is_empty()),
        }
    }

    /// How the names of this read's answers begin, in whichever form.
    pub fn in_any_form(&self) -> &str {
        self.name.trim_end_matches(|c| c != ' ')
    }
}

impl Catalog {
    /// Records an answer. False if it does not fit.
    pub fn record(&self, slot: Slot, answer: &Answer, essential: bool) -> bool {
        let about = About::Answer(Recorded {
            status: answer.status.as_u16(),
            content_type: answer.content_type.clone(),
            gzip: answer.gzip,
            digest: fingerprint(&answer.body),
            relayed: slot.for_api.map(|for_api| self.relayed(&slot.name, for_api, answer)),
            subject: slot.subject,
        });
        // The same answer again is not worth a write, unless a view has since contradicted it.
        let same =
            self.header(&slot.name).filter(|old| old.about == about && self.holds(&slot.name));
        let outranked = |tick| {
            let later = |views| self.find(views, |_, view| (view.tick > tick).then_some(()));
            slot.rivals.as_deref().is_some_and(|views| !later(views).is_empty())
        };
        if same.is_some_and(|old| answer.status.is_success() || !outranked(old.tick)) {
            self.touch(&slot.name, essential);
            return true;
        }
        let body = Bytes::copy_from_slice(&answer.body);
        self.put(&slot.name, about, essential, vec![("body".into(), body)])
    }

    /// The tokens that were issued under `name`, with the one in `answer`.
    fn relayed(&self, name: &str, for_api: bool, answer: &Answer) -> Relayed {
        let mut digests = match self.header(name).map(|header| header.about) {
            Some(About::Answer(old)) => old.relayed.unwrap_or_default().digests,
            _ => Vec::new(),
        };
        if let Some(token) = answer.issued_token() {
            keep_latest(&mut digests, &token.digest);
        }
        Relayed { digests, for_api }
    }

    /// The ticks and names of the answers under `prefix` that gave `verdict`.
    pub fn answers(&self, prefix: &str, verdict: Verdict) -> Vec<(u64, String)> {
        self.find(prefix, |name, header| match &header.about {
            About::Answer(old) if old.verdict() == verdict => Some((header.tick, name.to_owned())),
            _ => None,
        })
    }

    /// Whether an answer under `prefix` is a 403.
    pub fn forbids(&self, prefix: &str) -> bool {
        let forbidden = |about: &About| matches!(about, About::Answer(old) if old.status == 403);
        !self.find(prefix, |_, header| forbidden(&header.about).then_some(())).is_empty()
    }

    /// Removes those answers. False if there were none.
    pub fn remove_answers(&self, prefix: &str, verdict: Verdict) -> bool {
        let answers = self.answers(prefix, verdict);
        answers.iter().for_each(|(_, name)| self.remove(name));
        !answers.is_empty()
    }

    /// The answer recorded under `name`.
    pub async fn answer(&self, name: &str) -> Option<Answer> {
        let (About::Answer(recorded), mut entries) = self.load(name).await? else { return None };
        Some(Answer {
            status: StatusCode::from_u16(recorded.status).ok()?,
            content_type: recorded.content_type,
            gzip: recorded.gzip,
            body: entries.pop()?.1,
        })
    }

    /// That answer for a client, unless the client cannot decode it.
    pub async fn recall(&self, name: &str, call: &Call) -> Option<Response> {
        let answer = self.answer(name).await?;
        self.touch(name, call.is_essential());
        let protobuf = Encoding::of(&answer.content_type) == Some(Encoding::Protobuf);
        if !protobuf || call.accept.text.contains(Encoding::Protobuf.media_type()) {
            return Some(answer.response(call.accept.gzip));
        }
        (!answer.status.is_success()).then(|| failure(&answer.failure()))
    }
}

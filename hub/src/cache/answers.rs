//! Recorded answers: the last thing that upstream said to a read that no view holds, and tokens.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bothy_wire::{Encoding, TokenRequest};
use bytes::Bytes;
use http::StatusCode;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{About, Catalog};
use crate::{
    answer::Answer,
    request::{Call, Representation, Resource, Target, escape},
    view::ViewKey,
};

/// All of a recorded answer but its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    status: u16,
    content_type: String,
    gzip: bool,
    digest: String,
    /// The answer is worth keeping while the caller can read this.
    pub subject: Option<Subject>,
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
}

/// How the names of the answers about one path begin.
pub(crate) fn answers_about(identity: &str, path: &str) -> String {
    format!("answer {identity} {path} ")
}

/// How the names of the tokens bound to one object begin.
pub(crate) fn tokens_bound_to(identity: &str, uid: &str) -> String {
    format!("token {identity} {} ", escape(uid))
}

impl Slot {
    /// For a read, answered in a form that views know or else as its Accept header asks.
    pub fn of_read(call: &Call, representation: Option<Representation>) -> Option<Self> {
        let (path, subresource, uri) = match &call.target {
            Target::Discovery(path) => (path.clone(), "", None),
            Target::Resource(r) => {
                let (labels, fields) = (escape(&call.query.labels), escape(&call.query.fields));
                let selected = format!("?limit=1&labelSelector={labels}&fieldSelector={fields}");
                let uri = r.path() + if r.name.is_empty() { &selected } else { "" };
                (r.path(), r.subresource.as_str(), r.subresource.is_empty().then_some(uri))
            }
            Target::Other => return None,
        };
        let about = answers_about(call.caller.identity()?, &path);
        let form = representation.map_or(call.accept.text.as_str(), |known| known.word());
        let name = format!("{about}{subresource} {} {}", call.query.canonical(), escape(form));
        let subject = uri.map(|uri| Subject { uri, uid: String::new() });
        let rivals = call.resource().zip(call.caller.identity());
        Some(Self {
            name,
            subject,
            rivals: rivals.map(|(r, identity)| ViewKey::family(identity, r)),
        })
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
            digest: BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, &answer.body).as_ref()[..18]),
            subject: slot.subject.filter(|_| answer.status.is_success()),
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

    /// Removes the answers under `prefix` that found something.
    pub fn remove_found(&self, prefix: &str) {
        let found = self.find(prefix, |name, header| {
            matches!(&header.about, About::Answer(old) if old.status < 400).then(|| name.to_owned())
        });
        found.iter().for_each(|name| self.remove(name));
    }

    /// The answer recorded under `name`, unless the client cannot decode it.
    pub async fn recall(&self, name: &str, call: &Call) -> Option<Answer> {
        let (About::Answer(recorded), mut entries) = self.load(name).await? else { return None };
        let protobuf = Encoding::of(&recorded.content_type) == Some(Encoding::Protobuf);
        if protobuf && !call.accept.text.contains(Encoding::Protobuf.media_type()) {
            return None;
        }
        self.touch(name, call.client.is_essential());
        Some(Answer {
            status: StatusCode::from_u16(recorded.status).ok()?,
            content_type: recorded.content_type,
            gzip: recorded.gzip,
            body: entries.pop()?.1,
        })
    }
}

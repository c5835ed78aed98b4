//! Shows an operator what is cached. Only the node's own reads have their content shown, and
//! Secrets' values and tokens never leave.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::status::{
    self, Reboot,
    cache::{Content, Entry, MAX_CONTENT_BYTES, Object},
};
use bothy_wire::{Encoding, Field, Message, Meta};
use bytes::Bytes;
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{
    Own,
    cache::{About, Cache, Verdict},
    reboot,
    request::{Resource, Target},
    view::Phase,
};

const SECRETS: &str = "secrets";

/// Which objects to show.
#[derive(Debug, Default)]
pub struct Wanted {
    /// As [`Entry::resource`] has it.
    pub resource: String,
    /// Empty for all.
    pub namespace: String,
    /// Likewise.
    pub name: String,
    /// Whether to give their content.
    pub content: bool,
}

impl Wanted {
    /// Reads the query of a request.
    pub fn parse(query: &str) -> Result<Self, String> {
        let mut wanted = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match (&*name, &*value) {
                ("resource", _) => wanted.resource = value.into(),
                ("namespace", _) => wanted.namespace = value.into(),
                ("name", _) => wanted.name = value.into(),
                ("content", "true" | "false") => wanted.content = value == "true",
                _ => {
                    return Err(
                        "the parameters are resource, namespace, name and content=true".into()
                    );
                }
            }
        }
        if wanted.resource.is_empty() { Err("name a resource".into()) } else { Ok(wanted) }
    }
}

impl Own {
    /// Whether the node would survive an offline reboot, if what is cached has reached the disk.
    pub async fn reboot(&self) -> Reboot {
        reboot::judge(self).await
    }

    /// None on a cloud node.
    pub fn cache(&self) -> Option<status::Cache> {
        let catalog = &self.0.catalog;
        let (views, bytes) = catalog.totals();
        let (queued_events, behind) = (self.0.events.len(), catalog.store.behind());
        let cache =
            status::Cache { views, bytes, limit_bytes: catalog.limit, queued_events, behind };
        catalog.keeps.then_some(cache)
    }

    /// The stored views, answers and tokens.
    pub fn entries(&self) -> Vec<Entry> {
        let cache = &self.0;
        let all = cache.catalog.find("", |name, header| Some((name.to_owned(), header.clone())));
        let entries = all.into_iter().filter_map(|(name, header)| {
            let (kind, rest) = name.split_once(' ')?;
            let (identity, rest) = rest.split_once(' ')?;
            let caller =
                if identity == &*cache.identity { "node".into() } else { unescape(identity) };
            Some(Entry {
                kind: kind.into(),
                caller,
                bytes: cache.catalog.size(&name),
                essential: header.essential,
                ..describe(cache, &name, rest, &header.about)?
            })
        });
        entries.collect()
    }

    /// The latest version of each wanted object. An error says that there is too much content.
    pub async fn objects(&self, wanted: &Wanted) -> Result<Vec<Object>, String> {
        let cache = &self.0;
        let mut found = Found { wanted, all: BTreeMap::new(), content_bytes: 0 };
        let views = cache.catalog.find(&format!("view {} ", cache.identity), |name, header| {
            let About::View(saved) = &header.about else { return None };
            let suits =
                !saved.shape.is_metadata() && word(&saved.key.collection) == wanted.resource;
            suits.then(|| name.to_owned())
        });
        for name in views {
            let read = cache.read(&name, |view| {
                for item in view.items.values() {
                    found.offer(view.shape.encoding, view.shape.object(item));
                }
            });
            read.await;
        }
        let prefix = format!("answer {} ", cache.identity);
        for (_, name) in cache.catalog.answers(&prefix, Verdict::Found) {
            // An object's own path, with no subresource, in a form that holds all of it.
            let words: Vec<_> = name.split(' ').skip(2).collect();
            if let [path, "", _, "json" | "protobuf"] = words[..]
                && let Target::Resource(resource) = Target::of(path)
                && !resource.name.is_empty()
                && word(&resource) == wanted.resource
                && let Some(answer) = cache.catalog.answer(&name).await
                && let Some(encoding) = Encoding::of(&answer.content_type)
                && let Ok(chunks) = answer.chunks().try_collect::<Vec<_>>().await
            {
                found.offer(encoding, chunks.concat().into());
            }
        }
        found.finish()
    }
}

/// `rest` is what follows the identity in the entry's `name`.
fn describe(cache: &Cache, name: &str, rest: &str, about: &About) -> Option<Entry> {
    let recorded = match about {
        About::View(saved) => {
            let key = &saved.key;
            let live = cache.views.get(name).is_some_and(|view| view.state().phase == Phase::Live);
            return Some(Entry {
                selection: selectors([key.labels.clone(), key.fields.clone()]),
                form: key.representation.word().into(),
                state: if live { "live" } else { "stored" }.into(),
                ..about_resource(&key.collection)
            });
        }
        About::Answer(recorded) => recorded,
        About::Caller(_) | About::Right(_) => return None,
    };
    let state = match recorded.verdict() {
        Verdict::Found => "stored".into(),
        Verdict::Denied => recorded.status.to_string(),
    };
    let words: Vec<_> = rest.split(' ').collect();
    let (path, detail, form) = match words[..] {
        [_, account, bound, ..] if name.starts_with("token ") => {
            (account, format!("for {}", unescape(bound)), String::new())
        }
        [path, subresource, query, form] => {
            let query = query.split('&').take(2).map(unescape);
            (path, selectors(query.chain([unescape(subresource)])), unescape(form))
        }
        _ => return None,
    };
    let entry = match Target::of(path) {
        Target::Resource(resource) => {
            let selection = [resource.name.as_str(), &detail].join(" ").trim().into();
            Entry { selection, ..about_resource(&resource) }
        }
        _ => Entry { resource: path.into(), ..Entry::default() },
    };
    Some(Entry { form, state, ..entry })
}

fn about_resource(resource: &Resource) -> Entry {
    Entry { resource: word(resource), namespace: resource.namespace.clone(), ..Entry::default() }
}

/// A resource as kubectl names it.
fn word(resource: &Resource) -> String {
    match resource.api.strip_prefix("/apis/").and_then(|api| api.split_once('/')) {
        Some((group, _)) => format!("{}.{group}", resource.plural),
        None => resource.plural.clone(),
    }
}

fn selectors(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
}

fn unescape(word: &str) -> String {
    percent_decode_str(word).decode_utf8_lossy().into()
}

/// Of one version JSON is preferred, since it names its fields.
type Rank = (u64, bool);

struct Found<'a> {
    wanted: &'a Wanted,
    all: BTreeMap<(String, String), (Rank, Object)>,
    content_bytes: usize,
}

impl Found<'_> {
    fn offer(&mut self, encoding: Encoding, object: Bytes) {
        let Ok(meta) = Meta::of_object(encoding, &object) else { return };
        let wanted = self.wanted;
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        if !fits(&wanted.namespace, &meta.namespace) || !fits(&wanted.name, &meta.name) {
            return;
        }
        let rank = (meta.resource_version.parse().unwrap_or(0), encoding == Encoding::Json);
        let key = (meta.namespace.to_string(), meta.name.to_string());
        if self.all.get(&key).is_some_and(|(best, _)| *best >= rank) {
            return;
        }
        let bytes = object.len();
        self.content_bytes += bytes;
        let shown = wanted.content && self.content_bytes <= MAX_CONTENT_BYTES;
        let content = shown.then(|| match encoding {
            _ if wanted.resource == SECRETS => {
                Content::Json(hide(encoding, &object, &meta).to_string())
            }
            Encoding::Json => Content::Json(String::from_utf8_lossy(&object).into()),
            Encoding::Protobuf => Content::Protobuf(BASE64_STANDARD.encode(&object)),
        });
        let ((namespace, name), resource_version) = (key.clone(), meta.resource_version.into());
        self.all.insert(key, (rank, Object { namespace, name, resource_version, bytes, content }));
    }

    fn finish(self) -> Result<Vec<Object>, String> {
        if self.wanted.content && self.content_bytes > MAX_CONTENT_BYTES {
            return Err("that is more than 16 MiB: name a namespace or an object".into());
        }
        Ok(self.all.into_values().map(|(_, object)| object).collect())
    }
}

/// Names what is safe to show, since annotations and unknown fields may repeat the values.
fn hide(encoding: Encoding, secret: &Bytes, meta: &Meta) -> Value {
    let secret = Message::of_object(encoding, secret);
    let keys = secret.keys(&[Field("data", 2)]);
    let data: Value = keys.into_iter().map(|key| (key, "(hidden)")).collect();
    let Meta { name, namespace, uid, resource_version, .. } = meta;
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": secret.text(&[Field("type", 3)]), "data": data,
        "metadata": {"name": name, "namespace": namespace, "uid": uid, "resourceVersion": resource_version},
    })
}

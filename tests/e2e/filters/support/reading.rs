//! One program's query, asked in every way that a client can ask.

use anyhow::{Result, ensure};
use bothy_tests::{Api, JSON, eventually};

use crate::hub::support::{ENCODINGS, Events, Object, list, read, try_list, with};

/// A path of JSON names and protobuf numbers.
pub type Field = &'static [(&'static str, usize)];

pub const NAMES: &[Field] = &[];
/// Those of an EndpointSlice.
pub const ADDRESSES: &[Field] = &[&[("endpoints", 2), ("addresses", 1)]];
/// The addresses of Endpoints: the ready ones, then the others.
pub const SUBSETS: &[Field] = &[
    &[("subsets", 2), ("addresses", 1), ("ip", 1)],
    &[("subsets", 2), ("notReadyAddresses", 2), ("ip", 1)],
];

/// Answers are compared as sorted lines, one for each object: its name, then the values of `fields`.
#[derive(Clone)]
pub struct Reading {
    pub client: Api,
    pub path: String,
    fields: &'static [Field],
}

impl Reading {
    pub fn new(client: Api, path: impl Into<String>, fields: &'static [Field]) -> Self {
        Self { client, path: path.into(), fields }
    }

    /// The same query by another client.
    pub fn by(&self, client: &Api) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    pub fn with(&self, query: &str) -> Self {
        Self { path: with(&self.path, query), ..self.clone() }
    }

    pub fn showing(&self, fields: &'static [Field]) -> Self {
        Self { fields, ..self.clone() }
    }

    pub fn line(&self, object: &Object) -> String {
        let values = self.fields.iter().flat_map(|field| object.values(field));
        Vec::from_iter([object.name.clone()].into_iter().chain(values)).join(" ")
    }

    pub fn lines<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) -> Vec<String> {
        let mut lines = Vec::from_iter(objects.into_iter().map(|object| self.line(object)));
        lines.sort();
        lines
    }

    /// Whether an informer's first list gives these lines, in both encodings.
    pub async fn gives(&self, wanted: &[impl AsRef<str>]) -> Result<()> {
        let wanted = Vec::from_iter(wanted.iter().map(AsRef::as_ref));
        for accept in ENCODINGS {
            let list =
                try_list(&self.client, &with(&self.path, "resourceVersion=0"), accept).await?;
            let lines = self.lines(&list.items);
            ensure!(lines == wanted, "{} as {accept} gives {lines:?}, not {wanted:?}", self.path);
        }
        Ok(())
    }

    pub async fn comes_to(&self, wanted: &[impl AsRef<str>]) {
        eventually("a list", async || self.gives(wanted).await).await;
    }

    /// Opens a streaming list, and returns what it begins with and the version of that.
    pub async fn stream(&self, accept: &str) -> (Vec<Object>, String, Events) {
        let query =
            "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
        let mut events = Events::open(&self.client, &with(&self.path, query), accept).await;
        let mut objects = Vec::new();
        loop {
            let event = events.next().await;
            if event.ends_initial_events() {
                return (objects, event.object.version, events);
            }
            assert_eq!(event.change, "ADDED", "{} as {accept}", self.path);
            objects.push(event.object);
        }
    }

    /// Every kind of list and watch must give these lines at once, in both encodings.
    pub async fn assert_lists(&self, wanted: &[impl AsRef<str>]) {
        let (client, path) = (&self.client, &self.path);
        let wanted = Vec::from_iter(wanted.iter().map(AsRef::as_ref));
        self.gives(&wanted).await.unwrap();
        for accept in ENCODINGS {
            let mut watch = Events::open(client, &with(path, "resourceVersion=0"), accept).await;
            let watched = watch.take(wanted.len()).await.into_iter().map(|event| event.object);
            for (way, objects) in [
                ("the latest list", list(client, path, accept).await.items),
                ("a list in pages", self.pages(accept).await),
                ("a watch", watched.collect()),
                ("a streaming list", self.stream(accept).await.0),
            ] {
                assert_eq!(self.lines(&objects), wanted, "{way} of {path} as {accept}");
            }
        }
    }

    /// A get of each object that `upstream` has must give its line, or 404 if it has none.
    pub async fn assert_gets(&self, upstream: &Api, wanted: &[impl AsRef<str>]) {
        let collection = self.path.split('?').next().unwrap();
        for Object { name, .. } in list(upstream, &self.path, JSON).await.items {
            let path = format!("{collection}/{name}");
            let line =
                wanted.iter().map(AsRef::as_ref).find(|it| it.split(' ').next() == Some(&name));
            for accept in ENCODINGS {
                if let Some(line) = line {
                    let object = read(&self.client, &path, accept).await;
                    assert_eq!(self.line(&object), line, "{path} as {accept}");
                } else {
                    let reply =
                        self.client.request("GET", &path).header("accept", accept).send().await;
                    assert_eq!(reply.status, 404, "{path} as {accept}: {reply:?}");
                }
            }
        }
    }

    /// Lists must hold the very objects that `upstream` sends.
    pub async fn assert_untouched(&self, upstream: &Api) {
        for accept in ENCODINGS {
            let wanted = list(upstream, &self.path, accept).await;
            for path in [&with(&self.path, "resourceVersion=0"), &self.path] {
                assert_eq!(list(&self.client, path, accept).await, wanted, "{path} as {accept}");
            }
        }
    }

    async fn pages(&self, accept: &str) -> Vec<Object> {
        let path = with(&self.path, "limit=2");
        let mut page = list(&self.client, &path, accept).await;
        let mut objects = std::mem::take(&mut page.items);
        while !page.next.is_empty() {
            page = list(&self.client, &page.next_page(&path), accept).await;
            objects.append(&mut page.items);
        }
        objects
    }
}

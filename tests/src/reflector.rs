//! A client that lists and watches by client-go's rules, and checks each event against what it holds.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::TryFutureExt;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::decode::{Event, Events, Object, list, try_list, with};
use crate::{Api, PATIENCE, Reply, eventually};

const PAUSE: Duration = Duration::from_millis(50);
/// For the many clients of a long run, which would otherwise spend the CPU on retries.
const LONG_PAUSE: Duration = Duration::from_millis(300);

/// How a client fetches everything.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// client-go's default.
    Plain,
    /// With `WatchListPageSize` set. The limit makes the version of a relist an exact one.
    Paged,
    /// With `WatchListClient` on.
    Streaming,
}

/// What a client was sent.
pub enum Sent<'a> {
    /// Everything, at a version.
    List(&'a str, &'a [Object]),
    /// An event that is no error.
    Event(&'a Event),
}

#[derive(Default)]
struct State {
    objects: BTreeMap<String, Object>,
    lists: usize,
}

#[derive(Clone)]
struct Client {
    api: Api,
    path: String,
    accept: &'static str,
    style: Style,
    pause: Duration,
    witness: Arc<dyn Fn(Sent) + Send + Sync>,
    state: Arc<Mutex<State>>,
}

/// Runs until it is dropped.
pub struct Reflector {
    client: Client,
    task: JoinHandle<()>,
}

impl Reflector {
    /// Begins to list and watch `path`.
    pub fn start(api: &Api, path: &str, accept: &'static str, style: Style) -> Self {
        Self::spawn(Client::new(api, path, accept, style))
    }

    /// The same, and shows `witness` all that it is sent.
    pub fn witnessed(
        api: &Api,
        path: &str,
        accept: &'static str,
        style: Style,
        witness: impl Fn(Sent) + Send + Sync + 'static,
    ) -> Self {
        let client = Client::new(api, path, accept, style);
        Self::spawn(Client { pause: LONG_PAUSE, witness: Arc::new(witness), ..client })
    }

    fn spawn(client: Client) -> Self {
        Self { task: tokio::spawn(client.clone().run()), client }
    }

    /// False once it has been sent what client-go could not decode.
    pub fn is_running(&self) -> bool {
        !self.task.is_finished()
    }

    /// How often it has had to fetch everything.
    pub fn lists(&self) -> usize {
        self.client.state.lock().unwrap().lists
    }

    /// Waits until it holds exactly what `upstream` does.
    pub async fn converges(&self, upstream: &Api) {
        let Client { path, accept, state, .. } = &self.client;
        let items = list(upstream, path, accept).await.items;
        let wanted: Vec<_> = items.into_iter().map(Object::bare).collect();
        eventually(&format!("the client of {path} as {accept} to converge"), async || {
            assert!(self.is_running(), "the client of {path} was sent nonsense");
            let held: Vec<_> = state.lock().unwrap().objects.values().cloned().collect();
            let lists = self.lists();
            ensure!(lists > 0 && held == wanted, "after {lists} lists, {held:?}, not {wanted:?}");
            Ok(())
        })
        .await;
    }
}

impl Drop for Reflector {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The next event, however long it takes, or nothing once the watch has ended or broken.
async fn whenever(events: &mut Events) -> Option<Event> {
    loop {
        if let Ok(next) = timeout(PATIENCE / 2, events.try_next()).await {
            return next.ok()?;
        }
    }
}

impl Client {
    fn new(api: &Api, path: &str, accept: &'static str, style: Style) -> Self {
        let (api, path, state) = (api.clone(), path.into(), Arc::default());
        Self { api, path, accept, style, pause: PAUSE, witness: Arc::new(|_| ()), state }
    }

    async fn run(self) {
        let mut cursor = "0".to_owned();
        loop {
            let listed = match self.style {
                Style::Streaming => self.stream(&cursor).or_else(|_| self.list(&cursor)).await,
                Style::Plain | Style::Paged => self.list(&cursor).await,
            };
            match listed {
                Ok((version, events)) => cursor = self.follow(version, events).await,
                // The version may be gone or lie in the future, so ask for the latest.
                Err(_) if cursor != "0" => cursor.clear(),
                Err(_) => {}
            }
            sleep(self.pause).await;
        }
    }

    async fn list(&self, cursor: &str) -> Result<(String, Option<Events>)> {
        let limited = self.style == Style::Paged || ["", "0"].contains(&cursor);
        let paged = with(&self.path, if limited { "limit=5" } else { "limit=0" });
        let first = with(&paged, &format!("resourceVersion={cursor}"));
        let mut page = try_list(&self.api, &first, self.accept).await?;
        let mut items = std::mem::take(&mut page.items);
        while !page.next.is_empty() {
            page = try_list(&self.api, &page.next_page(&paged), self.accept).await?;
            items.append(&mut page.items);
        }
        self.replace(&page.version, items);
        Ok((page.version, None))
    }

    async fn stream(&self, cursor: &str) -> Result<(String, Option<Events>)> {
        let query = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan";
        let Ok(mut events) = self.watch(&with(&self.path, query), cursor).await? else {
            bail!("the streaming list was refused");
        };
        let mut items = Vec::new();
        while let Some(event) = events.try_next().await? {
            if event.ends_initial_events() {
                self.replace(&event.object.version, items);
                return Ok((event.object.version, Some(events)));
            }
            ensure!(event.change != "ERROR");
            assert_eq!(event.change, "ADDED");
            items.push(event.object);
        }
        bail!("the initial events did not end")
    }

    async fn watch(&self, path: &str, cursor: &str) -> Result<Result<Events, Reply>> {
        let path = with(path, &format!("allowWatchBookmarks=true&resourceVersion={cursor}"));
        Events::try_open(&self.api, &path, self.accept).await
    }

    /// Watches, resuming after a break, until told to list again. Returns the last version seen.
    async fn follow(&self, mut cursor: String, mut open: Option<Events>) -> String {
        loop {
            if let Some(mut events) = open.take() {
                while let Some(event) = whenever(&mut events).await {
                    if event.change == "ERROR" {
                        return cursor;
                    }
                    cursor.clone_from(&event.object.version);
                    self.apply(event);
                }
            }
            match self.watch(&self.path, &cursor).await {
                Ok(Ok(events)) => open = Some(events),
                Ok(Err(refusal)) if refusal.header("retry-after").is_empty() => return cursor,
                _ => sleep(self.pause).await,
            }
        }
    }

    fn replace(&self, version: &str, items: Vec<Object>) {
        (self.witness)(Sent::List(version, &items));
        let mut state = self.state.lock().unwrap();
        state.objects = items.into_iter().map(|item| (item.name.clone(), item.bare())).collect();
        state.lists += 1;
    }

    fn apply(&self, event: Event) {
        (self.witness)(Sent::Event(&event));
        let Event { change, object } = event;
        assert!(object.kind.is_some(), "client-go cannot decode {change} {object:?}");
        let objects = &mut self.state.lock().unwrap().objects;
        match change.as_str() {
            "ADDED" | "MODIFIED" => drop(objects.insert(object.name.clone(), object.bare())),
            "DELETED" => drop(objects.remove(&object.name)),
            other => assert_eq!(other, "BOOKMARK"),
        }
    }
}

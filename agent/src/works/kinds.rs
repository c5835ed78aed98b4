//! The member's kinds: where they are served, and a watch on the delivered objects of each.
//!
//! Of an object only its fingerprint and version are kept, once a pass has collected its text.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_api::names::label::MANAGED;
use bothy_daemon::{Backoff, lock};
use futures::TryStreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde_json::{Value, value::RawValue};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::{
    claims::Claimant,
    digest::fingerprint,
    gist,
    manifest::{Target, Type},
    rest::{Change, Detail, Error, Rest, Result, escape, found},
    revision::number,
    state::State,
};

const WATCH_SPAN: Duration = Duration::from_secs(300);
/// How long passes wait for a kind's first listing before they read objects one by one.
const FIRST_LISTING: Duration = Duration::from_secs(2);
/// How long it is taken for granted that a kind is still missing.
const ABSENCE: Duration = Duration::from_millis(250);

/// Where a kind is served.
#[derive(Clone)]
pub struct Resource {
    root: String,
    plural: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn collection(&self, target: &Target) -> String {
        match self.namespaced {
            true => {
                format!("{}/namespaces/{}/{}", self.root, escape(&target.namespace), self.plural)
            }
            false => format!("{}/{}", self.root, self.plural),
        }
    }

    /// The target without a namespace that means nothing.
    pub fn scoped(&self, target: &Target) -> Target {
        let namespace = if self.namespaced { target.namespace.clone() } else { String::new() };
        Target { namespace, ..target.clone() }
    }

    pub fn path(&self, target: &Target) -> String {
        format!("{}/{}", self.collection(target), escape(&target.name))
    }
}

/// Namespace and name.
type Name = (String, String);

struct Seen {
    fingerprint: u64,
    version: u64,
    /// Spares the pass that reports on this version a request.
    text: Mutex<Option<Box<RawValue>>>,
}

enum Sight {
    Starting,
    Watching(HashMap<Name, Seen>),
    Blind,
    /// The member no longer serves the kind.
    Withdrawn,
}

/// A kind that is being watched.
pub struct Kind {
    pub resource: Resource,
    sight: watch::Receiver<Sight>,
    pub started: Instant,
    _watcher: AbortOnDropHandle<()>,
}

impl Kind {
    /// The fingerprint of a delivered object, if the watch knows one.
    pub async fn fingerprint(&self, target: &Target) -> Option<u64> {
        self.seen(target, |seen| seen.fingerprint).await
    }

    /// The version of a delivered object, and its text unless that has been collected before.
    pub async fn collect(&self, target: &Target) -> Option<(u64, Option<Box<RawValue>>)> {
        self.seen(target, |seen| (seen.version, lock(&seen.text).take())).await
    }

    async fn seen<T>(&self, target: &Target, read: impl FnOnce(&Seen) -> T) -> Option<T> {
        let mut sight = self.sight.clone();
        let listed = sight.wait_for(|sight| !matches!(sight, Sight::Starting));
        let sight = timeout_at(self.started + FIRST_LISTING, listed).await.ok()?.ok()?;
        let Sight::Watching(objects) = &*sight else { return None };
        let Target { namespace, name, .. } = self.resource.scoped(target);
        objects.get(&(namespace, name)).map(read)
    }

    /// Whether drift would go unnoticed.
    pub fn is_blind(&self) -> bool {
        matches!(*self.sight.borrow(), Sight::Blind)
    }
}

pub struct Kinds {
    state: Arc<State>,
    member: Rest,
    watched: Mutex<HashMap<Type, Arc<Kind>>>,
    missing: Mutex<HashMap<Type, Instant>>,
}

impl Kinds {
    pub fn new(state: Arc<State>, member: Rest) -> Self {
        Self { state, member, watched: Mutex::default(), missing: Mutex::default() }
    }

    /// Starts watching a kind if need be. `None` if the member does not serve it.
    pub async fn watch(&self, of: &Type) -> Result<Option<Arc<Kind>>> {
        if let Some(kind) = self.watched(of) {
            return Ok(Some(kind));
        }
        if lock(&self.missing).get(of).is_some_and(|since| since.elapsed() < ABSENCE) {
            return Ok(None);
        }
        let Some(resource) = self.discover(&of.api_version, &of.kind).await? else {
            lock(&self.missing).insert(of.clone(), Instant::now());
            return Ok(None);
        };
        Ok(Some(self.watched(of).unwrap_or_else(|| self.start(of, resource))))
    }

    /// Where objects of a kind are, at any version. `None` if there can be none.
    pub async fn locate(&self, of: &Type) -> Result<Option<Resource>> {
        if let Some(kind) = self.watched(of).filter(|kind| !kind.is_blind()) {
            return Ok(Some(kind.resource.clone()));
        }
        let resource = self.discover(&of.api_version, &of.kind).await?;
        if resource.is_some() || of.group().is_empty() {
            return Ok(resource);
        }
        let group: Option<APIGroup> =
            found(self.member.get(&format!("/apis/{}", of.group())).await)?;
        for version in group.map(|group| group.versions).unwrap_or_default() {
            if let Some(resource) = self.discover(&version.group_version, &of.kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Stops the watches that no Work needs.
    pub fn keep_only(&self, needed: &HashSet<Type>) {
        lock(&self.watched).retain(|of, _| needed.contains(of));
        lock(&self.missing).clear();
    }

    fn watched(&self, of: &Type) -> Option<Arc<Kind>> {
        let kind = lock(&self.watched).get(of).cloned();
        kind.filter(|kind| !matches!(*kind.sight.borrow(), Sight::Withdrawn))
    }

    async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let prefix = if api_version.contains('/') { "apis" } else { "api" };
        let root = format!("/{prefix}/{api_version}");
        let list: Option<APIResourceList> = found(self.member.get(&root).await)?;
        let mut resources = list.into_iter().flat_map(|list| list.resources);
        let resource = resources.find(|found| found.kind == kind && !found.name.contains('/'));
        Ok(resource.map(|found| Resource {
            root,
            plural: found.name,
            namespaced: found.namespaced,
        }))
    }

    fn start(&self, of: &Type, resource: Resource) -> Arc<Kind> {
        let (sender, sight) = watch::channel(Sight::Starting);
        let selector = escape(&format!("{MANAGED}=true"));
        let started = Instant::now();
        let watcher = Watcher {
            started,
            state: self.state.clone(),
            member: self.member.clone(),
            of: of.clone(),
            path: format!("{}/{}?labelSelector={selector}&", resource.root, resource.plural),
            sight: sender,
        };
        let _watcher = AbortOnDropHandle::new(tokio::spawn(watcher.run()));
        let kind = Arc::new(Kind { resource, sight, started, _watcher });
        lock(&self.watched).insert(of.clone(), kind.clone());
        kind
    }
}

struct Watcher {
    started: Instant,
    state: Arc<State>,
    member: Rest,
    of: Type,
    path: String,
    sight: watch::Sender<Sight>,
}

impl Watcher {
    async fn run(self) {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        loop {
            let began = Instant::now();
            let Err(error) = self.list_and_watch().await;
            if began.elapsed() > Duration::from_secs(5) {
                backoff.reset();
            }
            if error.code == 404 {
                // Discovery may go on listing the kind for a while, and would start us again.
                sleep(ABSENCE).await;
                self.sight.send_replace(Sight::Withdrawn);
                return self.recheck_all();
            }
            if error.code != 410 && !matches!(self.sight.send_replace(Sight::Blind), Sight::Blind) {
                warn!(kind = self.of.kind, %error, "cannot watch the member; polling for drift");
                self.recheck_all();
            }
            sleep(backoff.next_delay_after(error.retry_after)).await;
        }
    }

    async fn list_and_watch(&self) -> Result<std::convert::Infallible> {
        let mut objects = HashMap::new();
        let each = |item: &RawValue| {
            // One that cannot be parsed counts as absent, and its own pass says why.
            if let Ok(object) = gist::parse(item.get()) {
                objects.insert(name(&object), self.note(&object, item).0);
            }
            Ok(())
        };
        let mut cursor = self.member.list(&self.path, Detail::Whole, each).await?;
        let mut listed = Some(objects);
        loop {
            let began = Instant::now();
            let mut events = pin!(self.member.watch(&self.path, &cursor, WATCH_SPAN).await?);
            if let Some(objects) = listed.take() {
                self.sight.send_replace(Sight::Watching(objects));
                self.recheck_all();
            }
            while let Some(event) = events.try_next().await? {
                let object = gist::parse(event.object.get())?;
                cursor = object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into();
                match event.change {
                    Change::Added | Change::Modified => {
                        let (now, concerned) = self.note(&object, &event.object);
                        self.saw(&object, Some(now), &concerned);
                    }
                    Change::Deleted => self.saw(&object, None, &self.claimants(&object)),
                    Change::Bookmark | Change::Error => {}
                }
            }
            // The server may have been restored meanwhile, so this is treated as a lost cursor.
            if began.elapsed() < WATCH_SPAN / 2 {
                return Err(Error { code: 410, ..Error::other("the watch ended early") });
            }
        }
    }

    fn claimants(&self, object: &Value) -> Vec<Claimant> {
        let (namespace, name) = name(object);
        let target = Target { of: self.of.clone(), namespace, name };
        self.state.read(|replica| replica.claimants(&target, !target.namespace.is_empty()))
    }

    /// Also returns the Works to which this version is news.
    fn note(&self, object: &Value, text: &RawValue) -> (Seen, Vec<Claimant>) {
        let (fingerprint, version) = (fingerprint(object), version(object));
        let mut concerned = self.claimants(object);
        concerned.retain(|claimant| !self.has_dealt_with(claimant, fingerprint, version));
        let awaited = self.state.settings.work_status && !concerned.is_empty();
        let text = Mutex::new(awaited.then(|| text.to_owned()));
        (Seen { fingerprint, version, text }, concerned)
    }

    /// Whether a pass has both accepted and reported on this very version, as one that wrote it has.
    fn has_dealt_with(&self, claimant: &Claimant, fingerprint: u64, version: u64) -> bool {
        self.state.read(|replica| {
            let Some(entry) = replica.entries().get(&claimant.uid) else { return false };
            let reflections = entry.reflections.as_deref().unwrap_or_default();
            let mut bases = reflections.iter().filter_map(|reflection| reflection.basis);
            version != 0
                && entry.receipts.get(&claimant.key).is_some_and(|it| it.live == fingerprint)
                && bases.any(|basis| (basis.version, basis.watch) == (version, self.started))
        })
    }

    fn saw(&self, object: &Value, now: Option<Seen>, concerned: &[Claimant]) {
        let changed = self.sight.send_if_modified(|sight| match (sight, now) {
            (Sight::Watching(objects), Some(now)) => {
                let fingerprint = now.fingerprint;
                let was = objects.insert(name(object), now).map(|was| was.fingerprint);
                was != Some(fingerprint) || self.state.settings.work_status
            }
            (Sight::Watching(objects), None) => objects.remove(&name(object)).is_some(),
            _ => false,
        });
        if changed {
            concerned.iter().for_each(|it| self.state.to_apply.add_drifted(&it.uid));
        }
    }

    fn recheck_all(&self) {
        self.state.read(|replica| {
            let uses_kind = |targets: &[Target]| targets.iter().any(|target| target.of == self.of);
            for entry in replica.listed().filter(|entry| uses_kind(&entry.targets)) {
                self.state.to_apply.add_drifted(entry.work.uid());
            }
        });
    }
}

pub fn version(object: &Value) -> u64 {
    number(object["metadata"]["resourceVersion"].as_str().unwrap_or_default())
}

fn name(object: &Value) -> Name {
    let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default().to_owned();
    (text("namespace"), text("name"))
}

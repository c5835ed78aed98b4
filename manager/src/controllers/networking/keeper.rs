//! Starts what is needed once the kinds are used, and turns changes into passes.

use std::{cell::RefCell, collections::HashMap, future::pending, time::Duration};

use bothy_api::{
    binding::Reference,
    networking::{DERIVED, DERIVED_PREFIX, EXPORT},
};
use bothy_policy::{names::key, select::Labels};
use bothy_rest::{Detail, Error};
use futures::future::OptionFuture;
use tokio::sync::Notify;

use super::{
    Settings,
    records::{
        Bound, IMPORTER, Import, Ingress, Kind, MANAGED_BY, Mark, MultiIngress, Report, Service,
        Site, Slice,
    },
};
use crate::{
    cache::{Cache, Cached, Needed, while_complete},
    context::Context,
    queue::Queue,
    reconcile,
};

const WORKERS: u16 = 4;
/// What is applied together arrives one by one, and is no fault meanwhile.
const SETTLING: Duration = Duration::from_secs(2);

/// A kind that users write. It may be switched off, missing or on its way out.
pub struct Wishes<T>(Option<Cache<T>>);

impl<T: Cached> Wishes<T> {
    fn new(context: &Context, is_on: bool) -> Self {
        Self(is_on.then(|| context.cache()))
    }

    /// The cache, if what it lacks is not wanted.
    pub fn known(&self) -> Option<&Cache<T>> {
        self.0.as_ref().filter(|it| it.is_complete() && !it.served().is_deleted)
    }

    async fn follow(&self, each: impl FnMut(Option<&T>, Option<&T>)) {
        OptionFuture::from(self.0.as_ref().map(|it| it.follow(each))).await;
    }

    /// Calls `each` whenever the cache becomes complete.
    async fn when_listed(&self, each: impl Fn()) {
        let Some(cache) = &self.0 else { return };
        loop {
            cache.until_complete_is(true).await;
            each();
            cache.until_complete_is(false).await;
        }
    }
}

pub struct Keeper<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub imports: Wishes<Import>,
    pub wishes: Wishes<MultiIngress>,
    pub reports: Cache<Report>,
    pub marks: Cache<Mark>,
    pub sites: Cache<Site>,
    pub bindings: Cache<Bound>,
    pub services: Cache<Service>,
    pub slices: Cache<Slice>,
    pub ingresses: Cache<Ingress>,
    /// The labels of a workload's pods, by the key of its binding, and which state of it had them.
    pub pods: RefCell<HashMap<String, (Reference, Labels)>>,
    service_queue: Queue,
    ingress_queue: Queue,
    /// Services whose faults are to be told.
    check_queue: Queue,
    /// Changes that concern every Service share a look at them.
    all_due: Notify,
}

pub async fn run(context: &Context, settings: &Settings) {
    let reports = context.cache::<Report>();
    // Without Works this is no control plane, and nothing else is asked for.
    reports.until_complete_is(true).await;
    let imports = Wishes::<Import>::new(context, settings.imports);
    let wishes = Wishes::<MultiIngress>::new(context, settings.ingresses);
    let used = Notify::new();
    let watching = async {
        tokio::join!(
            reports.follow(|_, _| used.notify_one()),
            imports.follow(|_, _| used.notify_one()),
            wishes.follow(|_, _| used.notify_one()),
        )
    };
    tokio::select! {
        _ = watching => {}
        () = used.notified() => {}
        () = until_leftovers_are_found(context) => {}
    }
    let held = Keeper::new(context, settings);
    let Keeper { reports, marks, sites, bindings, services, slices, ingresses, .. } = &held;
    let needed: [&dyn Needed; 7] = [reports, marks, sites, bindings, services, slices, ingresses];
    // A pass that is dropped keeps its key, so each turn has queues of its own.
    while_complete(&needed, async || Keeper::new(context, settings).act().await).await;
}

/// Resolves if something that an earlier run made may be there still.
async fn until_leftovers_are_found(context: &Context) {
    for (kind, labels) in [
        (Kind::SERVICE, DERIVED),
        (Kind::INGRESS, DERIVED),
        (Kind::WORK, EXPORT),
        (Kind::SLICE, &format!("{MANAGED_BY}%3D{IMPORTER}")),
    ] {
        let first = format!("{}/{}?limit=1&labelSelector={labels}", kind.api(), kind.plural);
        match context.api.page(&first, Detail::Metadata).await {
            Ok(page) if page.items.as_ref().is_none_or(Vec::is_empty) => {}
            Err(Error { code: 403, .. }) => {}
            _ => return,
        }
    }
    pending().await
}

/// Both states of a change.
fn both<'a, T>(old: Option<&'a T>, new: Option<&'a T>) -> impl Iterator<Item = &'a T> {
    old.into_iter().chain(new)
}

impl<'a> Keeper<'a> {
    fn new(context: &'a Context, settings: &'a Settings) -> Self {
        Self {
            context,
            settings,
            imports: Wishes::new(context, settings.imports),
            wishes: Wishes::new(context, settings.ingresses),
            reports: context.cache(),
            marks: context.cache(),
            sites: context.cache(),
            bindings: context.cache(),
            services: context.cache(),
            slices: context.cache(),
            ingresses: context.cache(),
            pods: RefCell::default(),
            service_queue: Queue::default(),
            ingress_queue: Queue::default(),
            check_queue: Queue::default(),
            all_due: Notify::new(),
        }
    }

    async fn act(&self) {
        let (services, ingresses) = (&self.service_queue, &self.ingress_queue);
        let named = ["derivedservice", "derivedservicecheck", "multiclusteringress"];
        let [of_services, of_checks, of_ingresses] = named.map(|name| self.context.named(name));
        tokio::join!(
            self.follow(),
            reconcile::work(&of_services, services, WORKERS, async |key| {
                let next = self.service_pass(key).await;
                self.users_of(key).iter().for_each(|it| ingresses.push(&it.id.key()));
                self.check_queue.push_after(key, SETTLING);
                next
            }),
            reconcile::work(&of_checks, &self.check_queue, 1, async |key| Ok(self.check(key))),
            reconcile::work(&of_ingresses, ingresses, WORKERS, async |key| {
                self.ingress_pass(key).await
            }),
        );
    }

    async fn follow(&self) {
        let push = |key: &str| self.service_queue.push(key);
        tokio::join!(
            self.reports.follow(|old, new| both(old, new).for_each(|it| push(&it.source))),
            self.marks.follow(|old, new| both(old, new).for_each(|it| push(&it.source))),
            self.slices.follow(|old, new| both(old, new).for_each(|it| push(&it.source))),
            self.imports.follow(|old, new| both(old, new).for_each(|it| push(&it.id.key()))),
            self.wishes.follow(|old, new| both(old, new).for_each(|it| self.revisit(it))),
            self.services.follow(|old, new| both(old, new).for_each(|it| self.service_changed(it))),
            self.bindings.follow(|old, new| self.binding_changed(old, new)),
            self.sites.follow(|_, _| self.all_due.notify_one()),
            self.ingresses.follow(|old, new| {
                both(old, new).for_each(|it| self.ingress_queue.push(&it.id.key()));
            }),
            self.imports.when_listed(|| self.all_due.notify_one()),
            self.wishes.when_listed(|| self.all_due.notify_one()),
            async {
                loop {
                    self.all_due.notified().await;
                    self.revisit_all();
                }
            },
        );
    }

    fn revisit(&self, wish: &MultiIngress) {
        self.ingress_queue.push(&wish.id.key());
        wish.backends
            .iter()
            .for_each(|name| self.service_queue.push(&key(&wish.id.namespace, name)));
    }

    fn revisit_all(&self) {
        let push = |key: &str| self.service_queue.push(key);
        self.wishes.known().into_iter().flat_map(Cache::all).for_each(|it| self.revisit(&it));
        self.imports.known().into_iter().flat_map(Cache::all).for_each(|it| push(&it.id.key()));
        self.ingresses.all().iter().for_each(|it| self.ingress_queue.push(&it.id.key()));
        self.reports.all().iter().for_each(|it| push(&it.source));
        self.marks.all().iter().for_each(|it| push(&it.source));
        let services = self.services.all();
        services.iter().filter(|it| it.derived.is_some()).for_each(|it| self.service_changed(it));
    }

    fn service_changed(&self, service: &Service) {
        let (namespace, name) = (&service.id.namespace, &service.id.name);
        let source = service.derived.as_ref().map(|it| it.source.as_str());
        self.service_queue.push(&service.id.key());
        if let Some(source) = source.or(name.strip_prefix(DERIVED_PREFIX)) {
            self.service_queue.push(&key(namespace, source));
        }
    }

    fn binding_changed(&self, old: Option<&Bound>, new: Option<&Bound>) {
        let Some(binding) = new.or(old) else { return };
        let Reference { namespace, name, .. } = &binding.resource;
        if !binding.is_workload {
            return self.service_queue.push(&key(namespace, name));
        }
        if new.is_none() {
            self.pods.borrow_mut().remove(&binding.key);
        }
        let neighbours = self.wishes.known().into_iter().flat_map(|all| all.group(namespace));
        neighbours.for_each(|wish| self.revisit(&wish));
    }
}

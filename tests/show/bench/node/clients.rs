//! Three programs that list and watch through a hub, as client-go does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::Api;
use bothy_wire::{Encoding, EventType, FrameSplitter, Message, Meta};
use bytes::Bytes;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::truth::{self, Truth};
use crate::bench::services::{Informer, split};

/// Those whose EndpointSlices both hubs filter.
const PROGRAMS: [&str; 3] = ["kube-proxy", "coredns", "nginx-ingress-controller"];
const RETRY: Duration = Duration::from_millis(250);

/// Each follows the Services and the EndpointSlices. kubelet follows its Node beside them.
pub struct Clients {
    held: Vec<(Informer, Arc<Mutex<Held>>)>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Held {
    items: BTreeMap<String, Bytes>,
    /// Absent until it has listed, and after a 410.
    version: Option<String>,
    events: usize,
}

pub fn informers() -> Vec<Informer> {
    PROGRAMS.into_iter().flat_map(|it| [Informer::services(it), Informer::slices(it)]).collect()
}

impl Clients {
    pub fn start(hub: &Api) -> Self {
        let held: Vec<_> = informers().into_iter().map(|it| (it, Arc::default())).collect();
        let mut tasks = JoinSet::new();
        for (informer, held) in held.iter().cloned().chain([(Informer::own_node(), Arc::default())])
        {
            let hub = hub.clone();
            tasks.spawn(async move {
                loop {
                    // A hub that keeps failing shows in what the client holds.
                    follow(&hub, &informer, &held).await.ok();
                    sleep(RETRY).await;
                }
            });
        }
        Self { held, _tasks: tasks }
    }

    pub fn have_listed(&self) -> Result<()> {
        for (informer, held) in &self.held {
            ensure!(held.lock().unwrap().version.is_some(), "{} has no list", informer.client);
        }
        Ok(())
    }

    /// How many events each informer has had, in the order of [`informers`].
    pub fn events(&self) -> Vec<usize> {
        self.held.iter().map(|(_, held)| held.lock().unwrap().events).collect()
    }

    pub fn hold(&self, truth: &Truth) -> Result<()> {
        self.held.iter().try_for_each(|(informer, held)| {
            let (held, wanted) = (held.lock().unwrap(), truth.of(informer));
            let same = held.items.len() == wanted.len()
                && held.items.values().all(|item| wanted.contains(item));
            if same {
                return Ok(());
            }
            truth::check(informer, &held.items.values().cloned().collect(), wanted)
        })
    }
}

/// Lists if it must, and follows one watch to its end.
async fn follow(hub: &Api, informer: &Informer, held: &Mutex<Held>) -> Result<()> {
    let known = held.lock().unwrap().version.clone();
    let version = match known {
        Some(version) => version,
        None => {
            let (items, version) = split(informer.list(hub).await?.success()?);
            let mut held = held.lock().unwrap();
            held.items = items.into_iter().map(|item| (truth::name(&item), item)).collect();
            held.version.insert(version).clone()
        }
    };
    let mut watch = informer.watch(hub, &version).await?;
    let mut frames = FrameSplitter::new(Encoding::Protobuf);
    while let Some(chunk) = watch.next_chunk().await? {
        let mut held = held.lock().unwrap();
        for event in frames.push(&chunk)? {
            if event.kind == EventType::Error {
                held.version = None;
                return Ok(());
            }
            let meta = Meta::of_object(Encoding::Protobuf, &event.object)?;
            held.version = Some(meta.resource_version.into());
            let item = Message::of_object(Encoding::Protobuf, &event.object).into_bytes();
            match event.kind {
                EventType::Bookmark => continue,
                EventType::Deleted => held.items.remove(&*meta.name),
                _ => held.items.insert(meta.name.into(), item),
            };
            held.events += 1;
        }
    }
    Ok(())
}

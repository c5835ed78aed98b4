//! All that a filter's output may depend on besides the object. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    net::SocketAddr,
};

use super::{
    Elsewhere,
    services::{Service, Services},
    statuses::PodStatus,
};

/// A part of the inputs, which is followed from when a filter first needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    Components,
    Hub,
    Pool,
    Neighbours,
    Services,
    Pods,
}

const PARTS: usize = Input::Pods as usize + 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Inputs {
    pub node: String,
    /// The further programs that `yurt-hub-cfg` names for each filter.
    pub components: BTreeMap<&'static str, BTreeSet<String>>,
    /// The TLS port, once it serves.
    pub hub: Option<SocketAddr>,
    pub pool: Option<String>,
    /// Whether the pool, or that there is none, is known.
    pub placed: bool,
    /// The nodes of that pool.
    pub neighbours: BTreeSet<String>,
    pub services: Services,
    /// The local pods that upstream may be behind on, by `namespace/name`.
    pub pods: BTreeMap<String, PodStatus>,
    /// What neighbours say of theirs, by node.
    pub elsewhere: BTreeMap<String, Elsewhere>,
    /// The parts that have been read, or are known to be out of reach.
    pub settled: BTreeSet<Input>,
    /// Of each part, as of [`seal`](Self::seal).
    pub digests: [u64; PARTS],
}

impl Inputs {
    pub fn service(&self, key: &str) -> Service {
        self.services.get(key)
    }

    /// Takes the digests anew, so that no watch has to for each event.
    pub fn seal(&mut self) {
        use Input::{Components, Hub, Neighbours, Pods, Pool, Services};
        self.digests = [Components, Hub, Pool, Neighbours, Services, Pods].map(|part| {
            let mut sum = DefaultHasher::new();
            self.hash(part, &mut sum);
            sum.finish()
        });
    }

    fn hash(&self, part: Input, sum: &mut DefaultHasher) {
        match part {
            Input::Components => self.components.hash(sum),
            Input::Hub => self.hub.hash(sum),
            Input::Pool => (&self.pool, self.placed).hash(sum),
            Input::Neighbours => (&self.node, &self.neighbours).hash(sum),
            Input::Services => self.services.digest.hash(sum),
            Input::Pods if self.elsewhere.is_empty() => self.pods.hash(sum),
            Input::Pods => (&self.pods, &self.elsewhere).hash(sum),
        }
    }
}

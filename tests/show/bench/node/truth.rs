//! What a hub must show, worked out from the API server's own lists.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use bothy_tests::Api;
use bothy_wire::{Encoding, Field, Message};
use bytes::Bytes;

use crate::bench::services::{Informer, NEAR_NODES, TOPOLOGY_KEYS, node_name};

const METADATA: Field = Field("metadata", 1);
const NAME: &[Field] = &[METADATA, Field("name", 1)];
const ENDPOINTS: &[Field] = &[Field("endpoints", 2)];

pub type Items = BTreeSet<Bytes>;

/// The objects as the three clients must have them, byte for byte. Their selectors leave none out.
pub struct Truth {
    pub services: Items,
    pub slices: Items,
}

impl Truth {
    pub async fn read(upstream: &Api) -> Self {
        let services = Informer::services("").truth(upstream).await;
        let in_pool = services.iter().map(message).filter(|service| {
            service.entry(&[METADATA, Field("annotations", 12)], TOPOLOGY_KEYS).is_some()
        });
        let in_pool: BTreeSet<_> = in_pool.map(|it| it.text(NAME).into_owned()).collect();
        let near: Vec<_> = (0..NEAR_NODES).map(node_name).collect();
        let confine = |mut slice: Message| {
            if in_pool.contains(&*slice.text(NAME)) {
                slice.retain(ENDPOINTS, |endpoint| {
                    let node = endpoint.text(&[Field("nodeName", 6)]);
                    near.iter().any(|near| *near == node)
                });
            }
            slice.into_bytes()
        };
        let slices = Informer::slices("").truth(upstream).await;
        Self { services, slices: slices.iter().map(message).map(confine).collect() }
    }

    pub fn of(&self, informer: &Informer) -> &Items {
        if informer.query.contains("/services") { &self.services } else { &self.slices }
    }
}

pub fn message(item: &Bytes) -> Message {
    Message::new(Encoding::Protobuf, item.clone())
}

pub fn name(item: &Bytes) -> String {
    message(item).text(NAME).into()
}

pub fn endpoints(slice: &Bytes) -> usize {
    message(slice).each(ENDPOINTS).len()
}

pub fn check(informer: &Informer, given: &Items, wanted: &Items) -> Result<()> {
    let Some(odd) = given.symmetric_difference(wanted).next() else { return Ok(()) };
    let (path, client) = (informer.query.split('?').next().unwrap(), informer.client);
    let (right, given, wanted) = (given.intersection(wanted).count(), given.len(), wanted.len());
    let counts = format!("{given} objects of {wanted} at {path}, and {right} are right");
    bail!("{client} was given {counts}; {} is not", name(odd))
}

//! Gets a view's whole state from upstream, for as few bytes as can be.

use bothy_link::{Link, Pace};
use bothy_wire::{ListMeta, Meta, Shape};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Listing, View, ViewKey,
    replica::{Items, item_key, version},
};
use crate::{
    request::{Representation, Version, escape},
    upstream::{self, Failure},
};

/// A smaller view costs less to list again than to compare.
const MIN_BYTES_TO_COMPARE: u64 = 8 << 10;
/// Objects that are fetched one by one are not compressed, while a list shrinks about fourfold.
const MAX_CHANGED_ONE_IN: usize = 4;
const CONCURRENT_FETCHES: usize = 8;
const PAGE_ITEMS: usize = 250;

/// The items of a list so far.
#[derive(Default)]
pub(crate) struct Gathered {
    items: Items,
    pub bytes: u64,
}

impl Gathered {
    pub fn add(&mut self, meta: &Meta, item: Bytes, limit: u64) -> Result<(), Failure> {
        let key = item_key(&meta.namespace, &meta.name);
        self.bytes += (key.len() + item.len()) as u64;
        self.items.insert(key, item);
        if self.bytes > limit { Err(Failure::TooLarge) } else { Ok(()) }
    }

    pub fn finish(self, shape: Shape, meta: &ListMeta) -> Result<Listing, Failure> {
        Ok(Listing { shape, version: version(&meta.resource_version)?, items: self.items })
    }
}

pub(super) struct Fetcher<'a> {
    pub link: &'a Link,
    pub view: &'a View,
    pub limit: u64,
    /// One answer compresses best, but on a slow link it may outlast the API server's patience.
    pub paged: bool,
}

/// The version that upstream has reached.
///
/// It is asked for plainly: `NotOlderThan` would take an idle watch cache for a restored etcd.
pub(crate) async fn latest_version(link: &Link, view: &View) -> Result<u64, Failure> {
    let accept = format!("{},application/json", Representation::METADATA.header(true));
    let list =
        upstream::get(link, &view.proof(), &view.key.uri("limit=1"), &accept, Pace::Prompt).await?;
    Ok(version(&list.list(|_, _| Ok(())).await?.1.resource_version)?)
}

impl Fetcher<'_> {
    /// Lists the view in full.
    pub async fn list(&self, at: Version) -> Result<Listing, Failure> {
        let mut gathered = Gathered::default();
        let take = |meta: &Meta, item: &Bytes| self.gather(&mut gathered, meta, item);
        let (shape, meta) = self.pages(&self.view.key, at, take).await?;
        gathered.finish(shape, &meta)
    }

    pub fn gather(
        &self,
        gathered: &mut Gathered,
        meta: &Meta,
        item: &Bytes,
    ) -> Result<(), Failure> {
        // Sharing what is unchanged keeps a large view from being held twice.
        let item = self.held(meta).filter(|held| held == item).unwrap_or(item.clone());
        gathered.add(meta, item, self.limit)
    }

    /// Gets the latest state, by its difference from the replica if that is cheaper.
    pub async fn latest(&self) -> Result<Listing, Failure> {
        let shape = self.view.state().replica.as_ref().and_then(|replica| {
            let worth_it = replica.bytes >= MIN_BYTES_TO_COMPARE && !replica.shape.is_metadata();
            worth_it.then(|| replica.shape.clone())
        });
        if let Some(shape) = shape {
            match self.difference(shape).await {
                Ok(Some(listing)) => return Ok(listing),
                Ok(None) => {}
                // A full list would fare no better, and cost more.
                Err(failure @ (Failure::Link(_) | Failure::Broken(_))) => return Err(failure),
                Err(failure) if failure.code() == Some(429) => return Err(failure),
                Err(failure) => tracing::debug!(%failure, "cannot compare; listing in full"),
            }
        }
        self.list(Version::Latest).await
    }

    /// Lists metadata, and fetches what differs at that list's version. It lists by name, since
    /// kube-proxy may not get.
    async fn difference(&self, shape: Shape) -> Result<Option<Listing>, Failure> {
        let (mut gathered, mut changed) = (Gathered::default(), Vec::new());
        let metadata =
            ViewKey { representation: Representation::METADATA, ..self.view.key.clone() };
        let (_, meta) = self
            .pages(&metadata, Version::Latest, |meta, _| {
                match self.held(meta) {
                    Some(held) if Meta::of_item(shape.encoding, &held)? == *meta => {
                        gathered.add(meta, held, self.limit)?;
                    }
                    _ => changed.push((meta.namespace.to_string(), meta.name.to_string())),
                }
                Ok(())
            })
            .await?;
        let expected = gathered.items.len() + changed.len();
        if changed.len() * MAX_CHANGED_ONE_IN > expected {
            return Ok(None);
        }
        let at = Version::Exact(version(&meta.resource_version)?);
        let fetch = |(namespace, name): (String, String)| async move {
            let (key, mut found) = (self.view.key.narrowed(&namespace, &name), Vec::new());
            let take = |_: &Meta, item: &Bytes| {
                found.push(item.clone());
                Ok(())
            };
            let (shape, _) = self.pages(&key, at, take).await?;
            Ok::<_, Failure>((shape.encoding, found))
        };
        let mut fetched = stream::iter(changed).map(fetch).buffer_unordered(CONCURRENT_FETCHES);
        while let Some((encoding, found)) = fetched.try_next().await? {
            for item in found.iter().filter(|_| encoding == shape.encoding) {
                gathered.add(&Meta::of_item(encoding, item)?, item.clone(), self.limit)?;
            }
        }
        (gathered.items.len() == expected).then(|| gathered.finish(shape, &meta)).transpose()
    }

    fn held(&self, meta: &Meta) -> Option<Bytes> {
        let state = self.view.state();
        state.replica.as_ref()?.items.get(&item_key(&meta.namespace, &meta.name)).cloned()
    }

    async fn pages(
        &self,
        key: &ViewKey,
        at: Version,
        mut take: impl FnMut(&Meta, &Bytes) -> Result<(), Failure>,
    ) -> Result<(Shape, ListMeta), Failure> {
        let limit = if self.paged { format!("&limit={PAGE_ITEMS}") } else { String::new() };
        let mut from = match at {
            // The watch cache, which answers this, does not page.
            Version::Any if !self.paged => "resourceVersion=0".into(),
            Version::Exact(version) => {
                format!("resourceVersion={version}&resourceVersionMatch=Exact")
            }
            _ => String::new(),
        };
        let accept = key.representation.header(true);
        loop {
            let uri = key.uri(&format!("{from}{limit}"));
            let page =
                upstream::get(self.link, &self.view.proof(), &uri, &accept, Pace::Prompt).await?;
            let (shape, meta) = page.list(&mut take).await?;
            if meta.next_page.is_empty() {
                return Ok((shape, meta));
            }
            from = format!("continue={}", escape(&meta.next_page));
        }
    }
}

//! Fetches what the node's running pods need for an offline boot, and the cache lacks.
//!
//! kubelet asks for an immutable Secret once, and for a token once an hour. After a store is lost,
//! nothing else would bring them back in time.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bytes::Bytes;
use tokio::time::sleep;

use super::{
    body::Received,
    needs::{self, Need, as_kubelet, has_token},
    read, stored, write,
};
use crate::cache::Cache;

/// Gives kubelet time to ask by itself.
const SETTLE: Duration = Duration::from_secs(10);

/// Refills once after the start, and again whenever the store loses something.
pub(crate) async fn run(cache: Arc<Cache>) {
    let mut losses = cache.catalog.store.losses();
    loop {
        let mut backoff = Backoff::new(SETTLE, SETTLE * 30);
        loop {
            sleep(SETTLE).await;
            cache.online().await;
            match needs::of_node(&cache) {
                Some(needs) if fetch_all(&cache, &needs).await => break,
                Some(_) => sleep(backoff.next_delay()).await,
                None => {}
            }
        }
        if losses.changed().await.is_err() {
            return;
        }
    }
}

/// False if something should be tried again.
async fn fetch_all(cache: &Cache, all: &BTreeSet<Need>) -> bool {
    fetch_missing(cache, all).await && fetch_missing(cache, &needs::volumes(cache, all).await).await
}

async fn fetch_missing(cache: &Cache, needs: &BTreeSet<Need>) -> bool {
    // The status turns to yes with the last that a pod needs, so what kubelet itself needs goes before.
    let (own, of_pods): (Vec<_>, Vec<_>) =
        needs.iter().partition(|(uri, _)| uri.starts_with(needs::CSI_NODES));
    for (uri, token) in own.into_iter().chain(of_pods) {
        let Some(call) = as_kubelet(cache, uri, token.is_some()) else { continue };
        let response = match token.clone().map(Bytes::from) {
            None if stored::answer(cache, &call).await.is_some() => continue,
            None => read::answer(cache, &call).await,
            Some(body) if has_token(cache, &call, &body) => continue,
            Some(body) => write::answer(cache, &call, Received::Whole(body)).await,
        };
        let status = response.status().as_u16();
        if matches!(status, 401 | 429 | 500..) {
            return false;
        }
        tracing::info!(uri, status, "fetched what a running pod needs and the cache lacked");
    }
    true
}

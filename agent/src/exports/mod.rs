//! Reports the EndpointSlices of exported Services to the control plane, each as a suspended Work.
//!
//! Nothing is stored: both clusters are compared afresh. `docs/exports.md` describes the behaviour.

mod plan;
mod services;
mod slice;
#[cfg(test)]
mod tests;
mod writer;

use std::{future::pending, time::Duration};

use bothy_api::{names::execution_namespace, work::Work};
use bothy_daemon::Backoff;
use bothy_link::Link;
use futures::future::OptionFuture;
use kube::Resource;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    mirror::Source,
    works::{Exported, Works, rest::Detail},
};
use plan::{MULTI_CLUSTER_SERVICE, SERVICE_EXPORT};
use services::Slices;
use writer::Writer;

/// Changes that come closer than this share a write.
const GATHER: Duration = Duration::from_millis(100);

/// Which kinds export Services.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub service_export: bool,
    pub multi_cluster_service: bool,
}

/// The Services that applied Works export, once that is known.
type Delivered = watch::Receiver<Option<Exported>>;

pub struct Exports {
    settings: Settings,
    namespace: String,
    works: String,
    control_plane: Source,
    member: Source,
    delivered: Delivered,
}

impl Exports {
    pub fn new(
        settings: Settings,
        cluster_name: &str,
        control_plane: Source,
        applier: &Works,
    ) -> Self {
        let namespace = execution_namespace(cluster_name);
        let member =
            Source { api: applier.member(), link: None, changed: control_plane.changed.clone() };
        let works = Work::url_path(&(), Some(&namespace));
        Self {
            settings,
            namespace,
            works,
            control_plane,
            member,
            delivered: applier.service_exports(),
        }
    }

    /// Runs until `stop`, and may be run again.
    pub async fn run(&self, stop: CancellationToken) {
        stop.run_until_cancelled(self.report(self.delivered.clone())).await;
    }

    async fn report(&self, mut delivered: Delivered) {
        let Settings { service_export, multi_cluster_service } = self.settings;
        let provided = multi_cluster_service
            .then(|| services::multi_cluster_services(&self.control_plane, &self.works));
        let mut trigger = delivered.clone();
        let mut in_use = Box::pin(async {
            match service_export {
                true => self.until_exports_are_used(&mut trigger).await,
                false => pending().await,
            }
        });
        let (mut exports, mut writer, mut slices) = (None, None, Slices::default());
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(30));
        loop {
            let mut exported = Vec::new();
            // A delivered export that someone deleted in the member is about to be put back.
            let coming = delivered.borrow_and_update().clone();
            let present = exports.as_ref().and_then(services::all);
            exported
                .extend(present.zip(coming).map(|(one, other)| (&SERVICE_EXPORT, &one | &other)));
            let provided = provided.as_ref().and_then(services::all);
            exported.extend(provided.map(|provided| (&MULTI_CLUSTER_SERVICE, provided)));
            slices.follow(&self.member, &exported);

            let mut retry = None;
            if !exported.is_empty() {
                let new = || Writer::new(&self.control_plane, &self.namespace, &self.works);
                match writer.get_or_insert_with(new).sync(&exported, &slices).await {
                    Ok(()) => backoff.reset(),
                    Err(asked) => {
                        sleep(asked).await;
                        retry = Some(backoff.next_delay());
                    }
                }
            }
            tokio::select! {
                () = &mut in_use, if exports.is_none() => {
                    info!("reporting the EndpointSlices of the member's ServiceExports");
                    exports = Some(services::service_exports(&self.member));
                }
                () = self.member.changed.notified() => {}
                Ok(()) = delivered.changed() => {}
                () = sleep(retry.unwrap_or_default()), if retry.is_some() => {}
            }
            sleep(GATHER).await;
        }
    }

    /// Resolves once a Work exports a Service, or a Work from an earlier run is found.
    async fn until_exports_are_used(&self, delivered: &mut Delivered) {
        let first = format!("{}?limit=1&labelSelector={}", self.works, SERVICE_EXPORT.name_label);
        let left_over = async {
            let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(120));
            loop {
                OptionFuture::from(self.control_plane.link.as_ref().map(Link::up)).await;
                match self.control_plane.api.page(&first, Detail::Metadata).await {
                    Ok(page) => return page.items.is_some_and(|works| !works.is_empty()),
                    // The Work applier meets the same error, and says so.
                    Err(error) => sleep(backoff.next_delay_after(error.retry_after)).await,
                }
            }
        };
        let has_any = |exports: &Option<Exported>| exports.iter().any(|all| !all.is_empty());
        tokio::select! {
            true = left_over => {}
            true = async { delivered.wait_for(has_any).await.is_ok() } => {}
            else => pending().await,
        }
    }
}

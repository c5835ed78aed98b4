//! Whether a real Karmada is the control plane.

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tracing::info;

use super::{Cached, Source};
use crate::context::Context;

/// The APIService of the Cluster API. One for a CRD names no Service.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
struct ClusterApi {
    is_aggregated: bool,
}

impl From<Value> for ClusterApi {
    fn from(api: Value) -> Self {
        Self { is_aggregated: api["spec"]["service"].is_object() }
    }
}

impl Cached for ClusterApi {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/apiregistration.k8s.io/v1/apiservices?fieldSelector=metadata.name%3Dv1alpha1.cluster.karmada.io",
    );
}

/// Starts `act` whenever Karmada is known not to serve the Cluster API, and drops it when it does.
pub async fn unless_karmada(context: &Context, act: impl AsyncFn()) {
    let apis = context.cache::<ClusterApi>();
    let (changed, mut changes) = watch::channel(());
    let is_karmada = || apis.all().iter().any(|api| api.is_aggregated);
    let decide = async {
        apis.settled().await;
        loop {
            let was = is_karmada();
            let run = async {
                match was {
                    true => info!(
                        controller = context.name,
                        "off, since Karmada serves the Cluster API"
                    ),
                    false => act().await,
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                _ = changes.wait_for(|()| is_karmada() != was) => {}
                () = run => {}
            }
        }
    };
    tokio::join!(apis.follow(|_, _| changed.send_replace(())), decide);
}

//! A client of a cluster that is at hand, and so needs no link, but whose credentials get renewed.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use bothy_daemon::{BoxError, describe, lock, shutdown::vital};
use http::{HeaderValue, header::USER_AGENT};
use tokio_util::sync::CancellationToken;
use tower::service_fn;

use crate::{AGENT, Error, Source, credentials::authority, reload::Follower};

/// A client that never retries by itself.
#[derive(Clone)]
pub struct Nearby {
    /// Each request goes out with the credentials last loaded. Those under way run on.
    pub client: kube::Client,
    /// Whether the server's certificate goes unchecked.
    pub insecure: bool,
}

struct Loaded {
    nearby: Nearby,
    server: http::Uri,
    authority: String,
    has_credentials: bool,
}

impl Nearby {
    /// For a `config` that keeps itself fresh, as a pod's does.
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        let insecure = config.accept_invalid_certs;
        config.default_retry = false;
        config.disable_compression = true;
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        let client = kube::Client::try_from(config).map_err(|error| {
            Error::Config(format!("unusable credentials: {}", describe(&error)))
        })?;
        Ok(Self { client, insecure })
    }

    /// Follows the kubeconfig at `path` until `shutdown`, for as long as it leads to one cluster.
    pub async fn follow(path: &Path, shutdown: CancellationToken) -> Result<Self, Error> {
        let follower = Follower::new(Source { path: path.into(), ..Source::default() }, None);
        let current = Arc::new(Mutex::new(None::<Loaded>));
        let (slot, path) = (current.clone(), path.to_owned());
        let accept = move |config| {
            let (new, mut slot) = (Loaded::new(config)?, lock(&slot));
            if let Some(why) = slot.as_ref().and_then(|old| new.objection(old)) {
                return Err(Error::Config(format!("{path:?} {why}")));
            }
            *slot = Some(new);
            Ok(())
        };
        follower.load(&accept).await?;
        let follow = async move { follower.follow(&accept, &|_| ()).await };
        tokio::spawn(shutdown.run_until_cancelled_owned(vital(follow)));

        let insecure = lock(&current).as_ref().is_some_and(|loaded| loaded.nearby.insecure);
        let send = service_fn(move |request| {
            let client = lock(&current).as_ref().map(|loaded| loaded.nearby.client.clone());
            async move { Ok::<_, BoxError>(client.ok_or("no credentials")?.send(request).await?) }
        });
        Ok(Self { client: kube::Client::new(send, "default"), insecure })
    }
}

impl Loaded {
    fn new(config: kube::Config) -> Result<Self, Error> {
        let user = serde_json::to_value(&config.auth_info).unwrap_or_default();
        Ok(Self {
            server: config.cluster_url.clone(),
            authority: authority(config.root_cert.as_deref().unwrap_or_default()),
            has_credentials: user.as_object().is_some_and(|fields| !fields.is_empty()),
            nearby: Nearby::new(config)?,
        })
    }

    /// What was learnt of one cluster must not be acted on in another.
    fn objection(&self, old: &Self) -> Option<&'static str> {
        let known = |key| old.authority.split(',').any(|found| found == key);
        if self.server != old.server {
            Some("names another server, which takes a restart")
        } else if !self.authority.split(',').any(known) {
            Some("keeps none of its certificate authorities, which takes a restart")
        } else {
            (old.has_credentials && !self.has_credentials).then_some("holds no credentials")
        }
    }
}

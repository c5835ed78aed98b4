//! Follows a kubeconfig on disk, so that renewed credentials need no restart.

use std::{path::PathBuf, sync::Arc};

use tokio::time::sleep;
use tracing::{info, warn};

use crate::{
    Error, Server,
    credentials::{Credentials, fingerprint},
    kubeconfig,
    pool::Pool,
};

/// Where a link's credentials come from.
#[derive(Clone, Debug)]
pub struct Source {
    /// The kubeconfig.
    pub path: PathBuf,
    /// A context in place of its current one.
    pub context: Option<String>,
    /// Whether new credentials must name the same user, because what is cached was read as that one.
    pub same_user: bool,
}

/// A kubeconfig and the files that it names, as last read.
pub(crate) struct Follower {
    source: Source,
    server: Option<Server>,
    /// Empty for a pipe, which reads only once.
    files: Vec<PathBuf>,
    digest: String,
}

impl Follower {
    pub fn new(source: Source, server: Option<Server>) -> Self {
        Self { source, server, files: Vec::new(), digest: String::new() }
    }

    pub async fn load(&mut self) -> Result<kube::Config, Error> {
        let Source { path, context, .. } = &self.source;
        if path.is_file() {
            self.files = kubeconfig::files(path);
        }
        // First, so that a change during the load is seen as one.
        self.digest = self.digest_now().await;
        kubeconfig::load(path, context.as_deref(), self.server.as_ref()).await
    }

    async fn digest_now(&self) -> String {
        let mut contents = Vec::new();
        for file in &self.files {
            let small =
                |file: std::fs::Metadata| file.is_file() && file.len() <= kubeconfig::MAX_BYTES;
            let readable = tokio::fs::metadata(file).await.is_ok_and(small);
            let content = if readable { tokio::fs::read(file).await.ok() } else { None };
            contents.push(content.unwrap_or_default());
        }
        fingerprint(contents.iter().map(Vec::as_slice))
    }

    pub async fn follow(mut self, pool: Arc<Pool>, first: kube::Config) {
        while !self.files.is_empty() {
            sleep(pool.settings.heartbeat.interval).await;
            if self.digest_now().await == self.digest {
                continue;
            }
            match self.reload(&pool, &first).await {
                Ok(()) => info!(kubeconfig = ?self.source.path, "loaded new credentials"),
                Err(error) => warn!(%error, "keeping the old credentials"),
            }
        }
    }

    async fn reload(&mut self, pool: &Pool, first: &kube::Config) -> Result<(), Error> {
        let config = self.load().await?;
        let credentials = Credentials::new(&config)?;
        let route = |config: &kube::Config| {
            (config.cluster_url.clone(), config.proxy_url.clone(), config.tls_server_name.clone())
        };
        let changed = if route(&config) != route(first) {
            "server or proxy"
        } else if self.source.same_user && credentials.identity != pool.dialer.identity {
            "user"
        } else {
            pool.dialer.credentials.send_replace(Arc::new(credentials));
            return Ok(());
        };
        let path = &self.source.path;
        Err(Error::Config(format!("{path:?} names another {changed}, which takes a restart")))
    }
}

//! Follows a kubeconfig on disk, so that renewed credentials need no restart.

use std::{path::PathBuf, time::Duration};

use bothy_daemon::{Backoff, files::Watch};
use tokio::{sync::Mutex, time::sleep};
use tracing::{info, warn};

use crate::{Error, Server, credentials::fingerprint, kubeconfig, succession};

/// Files may become usable with no change to them, as when a credential plugin recovers.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(120);

/// Where a link's credentials come from.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The kubeconfig.
    pub path: PathBuf,
    /// A context in place of its current one.
    pub context: Option<String>,
    /// Whether new credentials must name the same user, because what is cached was read as that one.
    pub same_user: bool,
    /// A kubeconfig in which renewals of the certificate are kept, where `path` is not ours to
    /// write. It stands in for a missing `path`, and lends its certificate if that
    /// [supersedes](crate::Proof::supersedes) the other.
    pub renewed: Option<PathBuf>,
}

impl Source {
    /// What the files say now. `server` takes the place of their own.
    pub async fn read(&self, server: Option<&Server>) -> Result<kube::Config, Error> {
        let given = kubeconfig::load(&self.path, self.context.as_deref(), server).await;
        let Some(renewed) = &self.renewed else { return given };
        match (given, kubeconfig::load(renewed, None, server).await) {
            (Ok(given), Ok(renewed)) => Ok(succession::choose(given, renewed)),
            (Err(_), Ok(renewed)) if !self.path.exists() => Ok(renewed),
            (given, _) => given,
        }
    }
}

/// A kubeconfig and the files that it names.
pub(crate) struct Follower {
    pub source: Source,
    server: Option<Server>,
    /// Of the files as they were last accepted.
    digest: Mutex<Option<String>>,
}

impl Follower {
    pub fn new(source: Source, server: Option<Server>) -> Self {
        Self { source, server, digest: Mutex::default() }
    }

    /// A pipe reads only once.
    fn is_pipe(&self) -> bool {
        self.source.path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
    }

    fn files(&self) -> Vec<PathBuf> {
        if self.is_pipe() {
            return Vec::new();
        }
        kubeconfig::files(&self.source.path)
            .into_iter()
            .chain(self.source.renewed.clone())
            .collect()
    }

    fn digest_now(&self) -> String {
        let small = |file: std::fs::Metadata| file.is_file() && file.len() <= kubeconfig::MAX_BYTES;
        let read = |file: &PathBuf| {
            let content = file.metadata().is_ok_and(small).then(|| std::fs::read(file).ok());
            content.flatten().unwrap_or_default()
        };
        let contents: Vec<_> = self.files().iter().map(read).collect();
        fingerprint(contents.iter().map(Vec::as_slice))
    }

    /// Hands the kubeconfig to `accept`, unless it is as last accepted.
    pub async fn load(&self, accept: &Accept<'_>) -> Result<(), Error> {
        let mut accepted = self.digest.lock().await;
        let digest = self.digest_now();
        if accepted.as_ref() == Some(&digest) {
            return Ok(());
        }
        accept(self.source.read(self.server.as_ref()).await?)?;
        if accepted.is_some() {
            info!(kubeconfig = ?self.source.path, "loaded new credentials");
        }
        // What changed while it was read is read again.
        *accepted = Some(if self.digest_now() == digest { digest } else { String::new() });
        Ok(())
    }

    /// Loads after each change. `unusable` hears of failures while nothing has been accepted.
    pub async fn follow(&self, accept: &Accept<'_>, unusable: &(dyn Fn(&Error) + Sync)) {
        let (mut watch, mut retry) = (Watch::default(), Backoff::new(FIRST_RETRY, LAST_RETRY));
        let mut last_failure = None;
        if self.is_pipe() {
            return;
        }
        loop {
            let files = self.files();
            watch.follow(&files);
            if self.files() != files {
                continue;
            }
            let Err(error) = self.load(accept).await else {
                last_failure = None;
                retry.reset();
                watch.changed().await;
                continue;
            };
            if self.digest.lock().await.is_none() {
                unusable(&error);
            } else if last_failure.replace(error.to_string()) != last_failure {
                warn!(%error, "keeping the old credentials");
            }
            tokio::select! {
                () = watch.changed() => {}
                () = sleep(retry.next_delay()) => {}
            }
        }
    }
}

/// Puts a kubeconfig to use, or says why not.
pub(crate) type Accept<'a> = dyn Fn(kube::Config) -> Result<(), Error> + Sync + 'a;

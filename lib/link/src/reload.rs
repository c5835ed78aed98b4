//! Follows a kubeconfig on disk, so that renewed credentials need no restart.

use std::{path::PathBuf, time::Duration};

use bothy_daemon::{Backoff, files::Watch, lock};
use tokio::{sync::Mutex, time::sleep};
use tracing::{info, warn};

use crate::{
    Error, Proof, Server,
    credentials::{Credentials, fingerprint},
    kubeconfig, succession, unsaved,
};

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
    /// [supersedes](crate::Proof::supersedes) the other. With `same_user` it only lends, under
    /// an authority of `path`, and the link's identity stays that of `path`.
    pub renewed: Option<PathBuf>,
}

/// A kubeconfig and the files that it names.
pub(crate) struct Follower {
    pub source: Source,
    server: Option<Server>,
    /// Of the files as they were last accepted.
    digest: Mutex<Option<String>>,
    /// That of `source.path`, if it is to outlast a certificate from `source.renewed`.
    identity: std::sync::Mutex<Option<String>>,
}

impl Follower {
    pub fn new(source: Source, server: Option<Server>) -> Self {
        Self { source, server, digest: Mutex::default(), identity: Default::default() }
    }

    /// The identity that goes with the last reading, unless that is its credentials' own.
    pub fn identity(&self) -> Option<String> {
        lock(&self.identity).clone()
    }

    /// What the files say now.
    async fn read(&self) -> Result<kube::Config, Error> {
        let (Source { path, context, same_user, renewed }, server) =
            (&self.source, self.server.as_ref());
        let given = kubeconfig::load(path, context.as_deref(), server).await;
        let Some(renewed) = renewed else { return given };
        *lock(&self.identity) = None;
        match (given, kubeconfig::load(renewed, None, server).await) {
            (Ok(given), Ok(renewed)) if *same_user => {
                let proofs = Proof::of(&given).zip(Proof::of(&renewed));
                if !proofs.is_some_and(|(old, new)| new.shares_authority(&old)) {
                    return Ok(given);
                }
                *lock(&self.identity) = Some(Credentials::new(&given)?.identity);
                Ok(succession::choose(given, renewed))
            }
            (Ok(given), Ok(renewed)) => Ok(succession::choose(given, renewed)),
            (Err(_), Ok(renewed)) if !same_user && !path.exists() => Ok(renewed),
            (given, _) => given,
        }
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
            if let Some(content) = unsaved::get(file) {
                return content.into_bytes();
            }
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
        accept(self.read().await?)?;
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

//! The ways to start a link, and to give it new credentials.

use std::sync::Arc;

use bothy_daemon::{describe, shutdown::vital};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Certificate, Error, Link, Settings, Source, dial::Dialer, metrics::forget_server, pool::Pool,
    reload::Follower, supervisor,
};

/// A link's tie to its kubeconfig.
pub(crate) struct Origin {
    follower: Follower,
    /// Whom the owner says that the credentials will name.
    user: Option<String>,
}

impl Link {
    /// Starts connecting, and keeps at it until `shutdown`. New credentials in `source` are taken
    /// up as they appear.
    pub async fn start(
        source: Source,
        settings: Settings,
        shutdown: CancellationToken,
    ) -> Result<Self, Error> {
        let link = Self::following(source, None, settings);
        link.reload().await?;
        Ok(link.run(shutdown))
    }

    /// As [`start`](Self::start), but the link is down for as long as `source` is missing or
    /// unusable. Its identity is `user`, the common name of the certificate to come.
    pub async fn start_as(
        user: &str,
        source: Source,
        settings: Settings,
        shutdown: CancellationToken,
    ) -> Self {
        let link = Self::following(source, Some(user.into()), settings);
        link.pool.identity.get_or_init(|| user.into());
        if let Err(error) = link.reload().await {
            link.lacks_credentials(&error);
        }
        link.run(shutdown)
    }

    /// A link for a few requests with other credentials, such as a bootstrap token. It keeps out
    /// of the log, and ends with the guard.
    pub fn errand(config: &kube::Config, settings: Settings) -> Result<(Self, DropGuard), Error> {
        let end = CancellationToken::new();
        Ok((Self::fixed(config, Pool::new(settings, false))?.run(end.clone()), end.drop_guard()))
    }

    /// As [`start`](Self::start), with the pod's ServiceAccount. kube reads its token and its
    /// certificate authority again each minute.
    pub fn in_cluster(settings: Settings, shutdown: CancellationToken) -> Result<Self, Error> {
        let config = kube::Config::incluster().map_err(|error| Error::Config(describe(&error)))?;
        Ok(Self::fixed(&config, Pool::new(settings, true))?.run(shutdown))
    }

    /// Reads the kubeconfig now. After an error the link goes on with what it had.
    pub async fn reload(&self) -> Result<(), Error> {
        let Some(origin) = &self.origin else { return Ok(()) };
        Box::pin(origin.follower.load(&|config| self.accept(&config))).await
    }

    /// Changes whenever new credentials have been loaded.
    pub fn reloads(&self) -> watch::Receiver<()> {
        self.pool.reloads.subscribe()
    }

    /// The client certificate of the credentials last loaded.
    pub fn certificate(&self) -> Option<Certificate> {
        self.pool.dialer()?.credentials.certificate.clone()
    }

    /// The kubeconfig last loaded.
    pub fn config(&self) -> Option<kube::Config> {
        Some(self.pool.dialer()?.config.clone())
    }

    /// Adds the owner's words, such as "not enrolled yet", to the reason for being down.
    pub fn explain(&self, note: Option<String>) {
        self.pool.explain(note);
    }

    fn fixed(config: &kube::Config, pool: Pool) -> Result<Self, Error> {
        let link = Self { pool: Arc::new(pool), origin: None, gate: None };
        link.accept(config).map(|()| link)
    }

    fn following(source: Source, user: Option<String>, settings: Settings) -> Self {
        let follower = Follower::new(source, settings.servers.first().cloned());
        let origin = Some(Arc::new(Origin { follower, user }));
        Self { pool: Arc::new(Pool::new(settings, true)), origin, gate: None }
    }

    fn run(self, shutdown: CancellationToken) -> Self {
        if let Some(origin) = self.origin.clone() {
            let link = self.clone();
            tokio::spawn(shutdown.clone().run_until_cancelled_owned(vital(async move {
                let accept = |config| link.accept(&config);
                origin.follower.follow(&accept, &|error| link.lacks_credentials(error)).await;
            })));
        }
        let pool = self.pool.clone();
        tokio::spawn(async move {
            shutdown.run_until_cancelled(vital(supervisor::run(pool.clone()))).await;
            if !pool.logs {
                pool.go_down("the link has been closed");
            }
        });
        self
    }

    fn lacks_credentials(&self, error: &Error) {
        let present = self.origin.as_ref().is_some_and(|o| o.follower.source.path.exists());
        self.pool.lack_credentials(present.then(|| error.to_string()));
    }

    fn accept(&self, config: &kube::Config) -> Result<(), Error> {
        let pool = &self.pool;
        let (mut new, old) = (Dialer::new(config, &pool.settings, &pool.metrics)?, pool.dialer());
        if let Some(origin) = &self.origin {
            if let Some(identity) = origin.follower.identity() {
                new.credentials.identity = identity;
            }
            origin.check(&new, old.as_deref())?;
        }
        if let Some(old) = old.filter(|old| old.server(0) != new.server(0)) {
            forget_server(&pool.metrics.healthy, old.server(0));
        }
        pool.identity.get_or_init(|| new.credentials.identity.clone());
        pool.renew(new);
        Ok(())
    }
}

impl Origin {
    fn check(&self, new: &Dialer, old: Option<&Dialer>) -> Result<(), Error> {
        let Source { path, same_user, .. } = &self.follower.source;
        let (new, old) = (&new.credentials, old.map(|old| &old.credentials));
        let named = new.certificate.as_ref().map(|certificate| &certificate.common_name);
        let why = match (&self.user, named) {
            // A file that is cut short may still parse.
            _ if new.is_anonymous && old.is_some_and(|old| !old.is_anonymous) => {
                "holds no credentials".into()
            }
            _ if !same_user => return Ok(()),
            (Some(user), Some(named)) if user != named => {
                format!("has a certificate for {named:?}, not for {user:?}")
            }
            (Some(_), None) => "holds no client certificate".into(),
            (None, _) if old.is_some_and(|old| old.identity != new.identity) => {
                "names another user, which takes a restart".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Config(format!("{path:?} {why}")))
    }
}

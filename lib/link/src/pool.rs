//! Finds each request a connection.
//!
//! The primary connection decides the link's state and carries all that it can. Others are opened
//! only for another credential, or when the server's limit on streams is reached: kube-apiserver
//! allows 100, and kubelet alone may hold more watches than that.

use std::sync::{Arc, Mutex, OnceLock};

use bothy_daemon::lock;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Credential, Error, Metrics, Settings, State, Timestamp, clock,
    connection::{Connection, End, Readiness, Slot},
    dial::Dialer,
    reason::Reason,
};

pub(crate) struct Pool {
    pub settings: Settings,
    pub metrics: Metrics,
    /// Whether the link's ups and downs belong in the log.
    pub logs: bool,
    pub identity: OnceLock<String>,
    /// That of the primary connection, or before the first one, of the first credentials.
    pub authority: watch::Sender<Arc<str>>,
    pub reloads: watch::Sender<()>,
    /// The newest credentials. The primary connection may still have earlier ones.
    dialer: Mutex<Option<Arc<Dialer>>>,
    reason: Mutex<Reason>,
    pub state: watch::Sender<State>,
    /// When the link last stopped being unreachable, or was made.
    pub back_since: Mutex<Instant>,
    open: Mutex<Open>,
    /// Held while dialling, so that a burst of requests opens one connection and not one each.
    dialling: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Open {
    primary: Option<Arc<Connection>>,
    others: Vec<Arc<Connection>>,
    /// Cancelled by an outage. It severs every connection, retired ones too.
    session: CancellationToken,
}

impl Pool {
    pub fn new(settings: Settings, logs: bool) -> Self {
        Self {
            settings,
            metrics: Metrics::default(),
            logs,
            identity: OnceLock::new(),
            authority: watch::Sender::default(),
            reloads: watch::Sender::default(),
            dialer: Mutex::default(),
            reason: Mutex::default(),
            state: watch::Sender::new(State::Connecting),
            back_since: Mutex::new(Instant::now()),
            open: Mutex::default(),
            dialling: Default::default(),
        }
    }

    pub fn dialer(&self) -> Option<Arc<Dialer>> {
        lock(&self.dialer).clone()
    }

    pub fn renew(&self, dialer: Dialer) {
        if self.authority.borrow().is_empty() {
            self.authority.send_replace(dialer.credentials.authority.clone());
        }
        *lock(&self.dialer) = Some(Arc::new(dialer));
        self.reloads.send_replace(());
    }

    /// The newest credentials, once there are any other than `known`.
    pub async fn dialer_after(&self, known: Option<&Arc<Dialer>>) -> Arc<Dialer> {
        let mut reloads = self.reloads.subscribe();
        loop {
            match self.dialer() {
                Some(newest) if known.is_none_or(|known| !Arc::ptr_eq(known, &newest)) => {
                    return newest;
                }
                // The sender lives in `self`, so the wait cannot fail.
                _ => drop(reloads.changed().await),
            }
        }
    }

    pub fn session(&self) -> CancellationToken {
        lock(&self.open).session.clone()
    }

    /// Makes `primary` the connection for new requests. Streams on earlier ones run to their end.
    pub fn install(&self, primary: Arc<Connection>) {
        let authority = &primary.dialer.credentials.authority;
        self.authority.send_if_modified(|old| std::mem::replace(old, authority.clone()) != *old);
        let mut open = lock(&self.open);
        open.others.retain(|other| is_sibling(other, &primary));
        open.primary = Some(primary);
        drop(open);
        lock(&self.reason).logged.clear();
        self.metrics.up.set(1);
        self.note_return();
        self.state.send_replace(State::Up);
    }

    /// Fails every request under way, and every new one, with `cause`.
    pub fn go_down(&self, cause: &str) {
        std::mem::take(&mut *lock(&self.open)).session.cancel();
        if self.metrics.up.set(0) == 1 {
            self.metrics.outages.inc();
        }
        lock(&self.reason).cause = Some(cause.into());
        self.state_reason(self.logs);
    }

    /// There are no credentials, because of `error` or because they are still to come.
    pub fn lack_credentials(&self, error: Option<String>) {
        let logs = error.is_some();
        lock(&self.reason).cause = error;
        self.state_reason(logs);
    }

    pub fn explain(&self, note: Option<String>) {
        lock(&self.reason).note = note;
        if matches!(*self.state.borrow(), State::Down(_)) {
            self.state_reason(false);
        }
    }

    fn state_reason(&self, log: bool) {
        let certificate = self.dialer().and_then(|dialer| dialer.credentials.certificate.clone());
        let fault = certificate.and_then(|found| clock::client_fault(&found, Timestamp::now()));
        let mut reason = lock(&self.reason);
        let cause = reason.text(fault);
        if log && std::mem::replace(&mut reason.logged, cause.clone()) != cause {
            tracing::warn!(cause, "the link is down");
        }
        self.set_state(State::Down(cause.into()));
    }

    /// Finds out whether a 401 on `connection` was meant for our credentials, and not passed on
    /// from behind the server. A busy link would never be probed otherwise.
    pub async fn check_rejection(&self, connection: &Connection) -> Result<(), Error> {
        let probed = connection.probe(&self.settings.heartbeat, |_| ()).await;
        let Some(cause) = connection.rejection.borrow().clone() else {
            // kube-apiserver closes a connection on which it rejects someone. The next one tells.
            let closed = |_| Error::Failed("it rejected our credentials (401) and hung up".into());
            return probed.map(drop).map_err(closed);
        };
        if let Some(primary) =
            lock(&self.open).primary.as_ref().filter(|p| is_sibling(connection, p))
        {
            primary.rejection.send_replace(Some(cause.clone()));
        }
        Err(Error::Down(cause.into()))
    }

    pub fn set_state(&self, new: State) {
        if !new.is_unreachable() {
            self.note_return();
        }
        self.state.send_if_modified(|state| std::mem::replace(state, new.clone()) != new);
    }

    fn note_return(&self) {
        if self.state.borrow().is_unreachable() {
            *lock(&self.back_since) = Instant::now();
        }
    }

    /// The primary connection, once there is one or the attempt has failed.
    pub async fn primary(&self) -> Result<Arc<Connection>, Error> {
        let mut state = self.state.subscribe();
        loop {
            if let State::Down(cause) = &*state.borrow_and_update() {
                return Err(Error::Down(cause.clone()));
            }
            if let Some(primary) =
                lock(&self.open).primary.clone().filter(|primary| !primary.is_retired())
            {
                return Ok(primary);
            }
            // The sender lives in `self`, so the wait cannot fail.
            let _ = state.changed().await;
        }
    }

    pub async fn slot(self: &Arc<Self>, credential: Credential) -> Result<Slot, Error> {
        let primary = self.primary().await?;
        if credential == Credential::Own
            && let Some(slot) = primary.slot()
        {
            return Ok(slot);
        }
        let (session, _waiter) = (self.session(), primary.vitals.waiter());
        let other =
            session.run_until_cancelled(self.other_slot(&primary, credential, &session)).await;
        let mut slot = other.ok_or_else(|| Error::Failed("the link went down".into()))??;
        slot.primary = Some(primary.vitals.clone());
        Ok(slot)
    }

    async fn other_slot(
        self: &Arc<Self>,
        primary: &Connection,
        credential: Credential,
        session: &CancellationToken,
    ) -> Result<Slot, Error> {
        let free = || {
            lock(&self.open)
                .others
                .iter()
                .filter(|other| other.credential == credential && is_sibling(other, primary))
                .find_map(Connection::slot)
        };
        if let Some(slot) = free() {
            return Ok(slot);
        }
        let _dialling = self.dialling.lock().await;
        if let Some(slot) = free() {
            return Ok(slot);
        }
        let other = Connection::open(&primary.dialer, primary.server, credential, session)
            .await
            .map_err(Error::Failed)?;
        let slot = other
            .slot()
            .ok_or_else(|| Error::Failed("the server closed a new connection".into()))?;
        lock(&self.open).others.push(other.clone());
        tokio::spawn(self.clone().keep_while_used(other));
        Ok(slot)
    }

    /// Probes a connection other than the primary until it is idle, and severs it if it fails.
    pub async fn keep_while_used(self: Arc<Self>, other: Arc<Connection>) {
        let heartbeat = &self.settings.heartbeat;
        let unused = async {
            sleep(heartbeat.interval).await;
            while !other.is_idle() {
                sleep(heartbeat.interval).await;
            }
        };
        tokio::select! {
            () = unused => {}
            end = other.monitor(heartbeat, Readiness::NotReady, |_| ()) => if let End::Failed(_) = end {
                other.sever();
            },
        }
        lock(&self.open).others.retain(|kept| !Arc::ptr_eq(kept, &other));
    }
}

/// Whether both lead to the same server from the same reading of the kubeconfig.
fn is_sibling(one: &Connection, other: &Connection) -> bool {
    one.server == other.server && Arc::ptr_eq(&one.dialer, &other.dialer)
}

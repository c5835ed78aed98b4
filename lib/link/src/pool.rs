//! Finds each request a connection.
//!
//! The primary connection decides the link's state and carries all that it can. Others are opened
//! only for another credential, or when the server's limit on streams is reached: kube-apiserver
//! allows 100, and kubelet alone may hold more watches than that.

use std::sync::{Arc, Mutex};

use bothy_daemon::lock;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    Credential, Error, Settings, State,
    connection::{Connection, End, Readiness, Slot},
    dial::Dialer,
};

pub(crate) struct Pool {
    pub dialer: Arc<Dialer>,
    pub settings: Settings,
    pub state: watch::Sender<State>,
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
    pub fn new(dialer: Dialer, settings: Settings) -> Self {
        let state = watch::Sender::new(State::Connecting);
        Self {
            dialer: Arc::new(dialer),
            settings,
            state,
            open: Mutex::default(),
            dialling: Default::default(),
        }
    }

    pub fn session(&self) -> CancellationToken {
        lock(&self.open).session.clone()
    }

    /// Makes `primary` the connection for new requests. Streams on earlier ones run to their end.
    pub fn install(&self, primary: Arc<Connection>) {
        let mut open = lock(&self.open);
        open.others.retain(|other| other.server == primary.server);
        open.primary = Some(primary);
        drop(open);
        self.dialer.metrics.up.set(1);
        self.state.send_replace(State::Up);
    }

    /// Sends no new request on the other connections made so far.
    pub fn retire_others(&self) {
        lock(&self.open).others.clear();
    }

    /// Fails every request under way, and every new one, with `cause`.
    pub fn go_down(&self, cause: &str) {
        std::mem::take(&mut *lock(&self.open)).session.cancel();
        if self.dialer.metrics.up.set(0) == 1 {
            self.dialer.metrics.outages.inc();
        }
        self.set_state(State::Down(cause.into()));
    }

    pub fn set_state(&self, new: State) {
        self.state.send_if_modified(|state| std::mem::replace(state, new.clone()) != new);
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
        let other = session
            .run_until_cancelled(self.other_slot(primary.server, credential, &session))
            .await;
        let mut slot = other.ok_or_else(|| Error::Failed("the link went down".into()))??;
        slot.primary = Some(primary.vitals.clone());
        Ok(slot)
    }

    async fn other_slot(
        self: &Arc<Self>,
        server: usize,
        credential: Credential,
        session: &CancellationToken,
    ) -> Result<Slot, Error> {
        let free = || {
            lock(&self.open)
                .others
                .iter()
                .filter(|other| other.credential == credential)
                .find_map(Connection::slot)
        };
        if let Some(slot) = free() {
            return Ok(slot);
        }
        let _dialling = self.dialling.lock().await;
        if let Some(slot) = free() {
            return Ok(slot);
        }
        let other = Connection::open(&self.dialer, server, credential, session)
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

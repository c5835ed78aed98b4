//! The handle through which the agent asks for changes. Each managed set has a task of its own.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use bothy_daemon::lock;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    Error, Release, SetName, Settings, Statuses, journal,
    worker::{self, Letter, Request},
};

/// Upgrades and guards this node's managed manifests. Dropping the last clone stops it, which is
/// safe at any moment, as is dropping the future of any call.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    settings: Arc<Settings>,
    statuses: watch::Sender<Statuses>,
    workers: Mutex<BTreeMap<SetName, mpsc::Sender<Letter>>>,
}

impl Engine {
    /// Whether any set is managed. If so, [`start`](Self::start) must wait for nothing: not for the
    /// link, the store or a certificate. A rollback may be due.
    pub fn has_state(root_dir: &Path) -> bool {
        let mut files = fs::read_dir(journal::directory(root_dir)).into_iter().flatten().flatten();
        files.any(|file| journal::is_journal(&file.path()))
    }

    /// Reads the journals, and carries on with whatever was under way. The statuses are whole when
    /// it returns. It holds no task, thread or watch while no set is managed.
    pub async fn start(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let statuses = watch::Sender::new(Statuses::new());
        let workers = Mutex::new(worker::resume_all(&settings, &statuses).await);
        Self(Arc::new(Inner { settings, statuses, workers }))
    }

    /// Every managed set's state. It shows what a call has done before that call returns.
    pub fn statuses(&self) -> watch::Receiver<Statuses> {
        self.0.statuses.subscribe()
    }

    /// Takes `manifest`, with `.yaml`, as it is, and manages it from now on, across restarts too.
    /// Does nothing if that is so already. Without `guard`, edits are adopted in place of being
    /// undone, and a deletion ends the management.
    ///
    /// Refused if the name is not a bare one, or the file is missing, holds another pod, or is that
    /// of the pod in which this agent runs.
    pub async fn manage(&self, set: &SetName, manifest: &str, guard: bool) -> Result<(), Error> {
        self.ask(set, Request::Manage(manifest.into(), guard)).await
    }

    /// Stops guarding the manifest, leaves it as it is, and forgets the set. Busy during a gate or
    /// a rollback.
    pub async fn let_go(&self, set: &SetName) -> Result<(), Error> {
        match self.ask(set, Request::LetGo).await {
            Err(Error::Unknown(_)) => Ok(()),
            outcome => outcome,
        }
    }

    /// Checks a release and keeps it on disk as the target, in place of any other. Pulls nothing.
    /// Does nothing if it is the target already, and drops the target if it is in place.
    ///
    /// Failed if it does not pass the check, or has failed before. Busy during another's gate.
    pub async fn offer(&self, release: Release) -> Result<(), Error> {
        self.ask(&release.set.clone(), Request::Offer(release)).await
    }

    /// Drops the target, and stops its pull. Busy during a gate or a rollback.
    pub async fn withdraw(&self, set: &SetName) -> Result<(), Error> {
        self.ask(set, Request::Withdraw).await
    }

    /// Begins to pull the images of the target, `hash`, unless that has begun. It ends as Staged
    /// or as a failure.
    pub async fn pull(&self, set: &SetName, hash: &str) -> Result<(), Error> {
        self.ask(set, Request::Pull(hash.into())).await
    }

    /// Lets the target, `hash`, go in. Does nothing if it is in place or in its gate.
    ///
    /// If it is Staged, the manifest is swapped before this returns, or else the call is Refused
    /// and nothing is confirmed: the runtime is down, the disk is full, an image has gone (it is
    /// then pulled again), or one that kubelet always pulls is out of reach. That takes up to 30 s.
    /// If it is Offered or Pulling, the swap follows the pull by itself.
    pub async fn confirm(&self, set: &SetName, hash: &str) -> Result<(), Error> {
        self.ask(set, Request::Confirm(hash.into())).await
    }

    /// Ends a gate with a rollback. At other times, makes the kept release the target and confirms
    /// it. Either way the release that is left fails as [`RolledBack`](crate::Reason::RolledBack).
    pub async fn roll_back(&self, set: &SetName) -> Result<(), Error> {
        self.ask(set, Request::RollBack).await
    }

    /// Forgets the failures, on an operator's word. Unless there is a target, the release that
    /// failed last is Offered again, so this works offline.
    pub async fn retry(&self, set: &SetName) -> Result<(), Error> {
        self.ask(set, Request::Retry).await
    }

    async fn ask(&self, set: &SetName, mut request: Request) -> Result<(), Error> {
        loop {
            let (reply, answer) = oneshot::channel();
            let worker = self.worker(set, matches!(request, Request::Manage(..)))?;
            // A worker that manages nothing ends as soon as its queue is empty.
            match worker.send((request, reply)).await {
                Err(unsent) => request = unsent.0.0,
                Ok(()) => {
                    let lost = || Error::Refused(format!("the task of {set} has stopped"));
                    return answer.await.unwrap_or_else(|_| Err(lost()));
                }
            }
        }
    }

    fn worker(&self, set: &SetName, create: bool) -> Result<mpsc::Sender<Letter>, Error> {
        let Inner { settings, statuses, workers } = &*self.0;
        let mut workers = lock(workers);
        workers.retain(|_, worker| !worker.is_closed());
        if create && !workers.contains_key(set) {
            workers.insert(set.clone(), worker::spawn(settings, statuses, set, None));
        }
        workers.get(set).cloned().ok_or_else(|| Error::Unknown(set.clone()))
    }
}

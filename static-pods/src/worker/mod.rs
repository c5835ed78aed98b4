//! The task of one set. It answers requests in turn, tends the manifest, and runs the job that the
//! journal's phase calls for. So a restart takes up any phase just as the phase before it would.

mod board;
mod journals;
mod requests;

use std::{collections::BTreeMap, future::pending, sync::Arc, time::Duration};

use bothy_daemon::files::Watch;
use futures::future::BoxFuture;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    Error, Phase, Reason, SetName, Settings, Statuses,
    journal::Target,
    machine::{Machine, Tended},
    pod,
    preflight::{self, Obstacle},
    pull,
    verify::{self, Outcome},
};
use board::Board;
pub use requests::Request;

/// How long a changed manifest has to stay the same before it is judged.
const CALM: Duration = Duration::from_secs(1);
/// Between tries at a disk that fails, or at a swap that something stands in the way of.
const PAUSE: Duration = Duration::from_secs(5);

pub type Letter = (Request, oneshot::Sender<Result<(), Error>>);

struct Worker {
    settings: Arc<Settings>,
    set: SetName,
    board: Board,
    machine: Option<Machine>,
    watch: Watch,
    /// When to tend the manifest, whatever the watch says.
    due: Option<Instant>,
    job: Option<Job>,
    /// The last job ended with nothing gained, so the next waits.
    thwarted: bool,
    may_stop_pulling: bool,
}

struct Job {
    about: (Phase, String),
    work: BoxFuture<'static, Done>,
}

enum Done {
    Pulled(Result<(), String>),
    Cleared(Result<(), Obstacle>, Target),
    Judged(Outcome),
}

pub async fn resume_all(
    settings: &Arc<Settings>,
    statuses: &watch::Sender<Statuses>,
) -> BTreeMap<SetName, mpsc::Sender<Letter>> {
    let shared = settings.clone();
    let machines = blocking(move || journals::load(&shared)).await.unwrap_or_default();
    let start = |machine: Machine| {
        let set = machine.journal().set.clone();
        (set.clone(), spawn(settings, statuses, &set, Some(machine)))
    };
    machines.into_iter().map(start).collect()
}

pub fn spawn(
    settings: &Arc<Settings>,
    statuses: &watch::Sender<Statuses>,
    set: &SetName,
    machine: Option<Machine>,
) -> mpsc::Sender<Letter> {
    let (sender, letters) = mpsc::channel(4);
    let board = Board::new(statuses, set);
    board.show(machine.as_ref());
    let worker = Worker {
        settings: settings.clone(),
        set: set.clone(),
        board,
        due: machine.is_some().then(Instant::now),
        machine,
        watch: Watch::default(),
        job: None,
        thwarted: false,
        may_stop_pulling: true,
    };
    tokio::spawn(worker.run(letters));
    sender
}

impl Worker {
    async fn run(mut self, mut letters: mpsc::Receiver<Letter>) {
        loop {
            self.plan();
            let (job, due) = (self.job.as_mut(), self.due);
            let work =
                async { if let Some(job) = job { (&mut job.work).await } else { pending().await } };
            tokio::select! {
                letter = letters.recv() => {
                    let Some((request, reply)) = letter else { return };
                    let answer = Box::pin(self.answer(request)).await;
                    self.board.show(self.machine.as_ref());
                    let _ = reply.send(answer);
                }
                done = work => Box::pin(self.finish(done)).await,
                () = self.watch.changed(), if due.is_none() => self.tend().await,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.tend().await,
            }
            self.board.show(self.machine.as_ref());
            // Nothing can slip in between the look and the end: the agent has one thread.
            if self.machine.is_none() && letters.is_empty() {
                return;
            }
        }
    }

    /// Starts the job that is called for, and stops any other.
    fn plan(&mut self) {
        let Some(machine) = &self.machine else { return self.job = None };
        if machine.trouble().is_some() {
            self.due.get_or_insert_with(|| Instant::now() + PAUSE);
        }
        let idle =
            |it: &Target| it.phase == Phase::Offered || it.phase == Phase::Staged && !it.confirmed;
        let Some(target) = machine.journal().target.as_ref().filter(|it| !idle(it)) else {
            (self.job, self.thwarted, self.may_stop_pulling) = (None, false, true);
            return;
        };
        let about = (target.phase, target.version.hash.clone());
        if self.job.as_ref().is_some_and(|job| job.about == about) {
            return;
        }
        let (settings, board) = (self.settings.clone(), self.board.clone());
        let (journal, target, file) = (machine.journal().clone(), target.clone(), machine.file());
        let (thwarted, may_stop_pulling) =
            (std::mem::take(&mut self.thwarted), self.may_stop_pulling);
        let work = async move {
            if thwarted {
                sleep(PAUSE).await;
            }
            let text = &target.version.text;
            match target.phase {
                Phase::Pulling => {
                    let images = pod::images(&pod::parse(text).unwrap_or_default()["spec"]);
                    Done::Pulled(pull::all(&settings, &images, &|it| board.progress(&it)).await)
                }
                Phase::Staged => Done::Cleared(
                    preflight::clear(&settings, &journal.set, file, text).await,
                    target,
                ),
                _ => {
                    let show = |detail: String| board.detail(&detail);
                    Done::Judged(verify::run(&settings, &journal, may_stop_pulling, &show).await)
                }
            }
        };
        self.job = Some(Job { about, work: Box::pin(work) });
    }

    async fn finish(&mut self, done: Done) {
        let forward = self.job.take().is_some_and(|job| job.about.0 == Phase::Verifying);
        let outcome = match done {
            Done::Pulled(Ok(())) => self.step(|it| it.has_images(true)).await,
            Done::Pulled(Err(why)) => {
                self.step(move |it| it.fail(Reason::ImagePullFailed, &why)).await
            }
            Done::Cleared(clearance, target) => {
                let soon = matches!(clearance, Err(Obstacle::Image(_) | Obstacle::Runtime(_)));
                let outcome = self.swap_if(clearance, target).await;
                if outcome.is_err() && !soon {
                    drop(self.step(Machine::unconfirm).await);
                }
                outcome
            }
            Done::Judged(Outcome::Ready) if forward => self.step(Machine::pass).await,
            Done::Judged(Outcome::Ready) => self.step(|it| it.rolled_back(None)).await,
            Done::Judged(Outcome::Failed(reason, why)) if forward => {
                self.step(move |it| it.fail(reason, &why)).await
            }
            Done::Judged(Outcome::Failed(_, why)) => {
                self.step(|it| it.rolled_back(Some(why))).await
            }
            Done::Judged(Outcome::Unpulled) => {
                self.may_stop_pulling = false;
                self.step(Machine::stop_pulling).await
            }
        };
        if let Err(Error::Refused(why)) = outcome {
            self.thwarted = true;
            self.board.detail(&why);
        }
    }

    async fn tend(&mut self) {
        let Some(machine) = &self.machine else { return self.due = None };
        self.watch.follow(&[machine.file()]);
        self.due = match self.step(Machine::tend).await {
            Ok(Tended::Done) => None,
            Ok(Tended::Changed) => Some(Instant::now() + CALM),
            Ok(Tended::Gone) => self.machine.take().and(None),
            Err(_) => Some(Instant::now() + PAUSE),
        };
    }

    fn machine(&self) -> Result<&Machine, Error> {
        self.machine.as_ref().ok_or_else(|| Error::Unknown(self.set.clone()))
    }

    /// Takes a step off the agent's one thread, which must never wait for a disk.
    async fn step<T: Send + 'static>(
        &mut self,
        step: impl FnOnce(&mut Machine) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let mut machine = self.machine()?.clone();
        let (outcome, machine) = blocking(move || (step(&mut machine), machine)).await?;
        self.machine = Some(machine);
        Ok(outcome)
    }
}

/// The work is boxed, so that tokio's machinery is compiled once for all of it.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let (sender, outcome) = oneshot::channel();
    let work: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work())));
    spawn_blocking(work);
    outcome.await.map_err(|_| Error::Refused("a step of the upgrade was cut short".into()))
}

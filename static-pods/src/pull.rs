//! Gets images while the old pod runs. A pull may take hours, and outlasts outages.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use bothy_daemon::Backoff;
use tokio::time::{Instant, sleep};

use crate::{
    Progress, Settings,
    cri::{
        Download, Runtime,
        grpc::{Fault, INVALID_ARGUMENT, NOT_FOUND},
    },
    logins,
    pod::{Image, Policy},
};

const TICK: Duration = Duration::from_secs(1);
/// After a silent cut, containerd can wait for ever. This doubles each time, since it also shows no
/// progress while it unpacks.
const FIRST_STALL: Duration = Duration::from_secs(300);
const MIN_TRIES: u32 = 3;
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// How runtimes say that no further try will help, if not by the status.
const HOPELESS: [&str; 3] = ["manifest unknown", "invalid reference format", "name unknown"];

pub type Show<'a> = &'a (dyn Fn(Progress) + Send + Sync);

/// Returns when all are there, or when one is not to be had.
pub async fn all(settings: &Settings, images: &[Image], show: Show<'_>) -> Result<(), String> {
    let progress = Progress { images: images.len(), ..Progress::default() };
    let mut pull = Pull { settings, show, progress, meter: Meter::default() };
    for image in images {
        pull.progress.image.clone_from(&image.name);
        pull.progress.setback.clear();
        pull.until_there(image).await.map_err(|why| format!("image {}: {why}", image.name))?;
        pull.meter.finish();
        pull.progress.images_done += 1;
        pull.report();
    }
    Ok(())
}

/// One try, with each login that is meant for the image, or with none if none is.
pub async fn once(settings: &Settings, image: &str) -> Result<(), Fault> {
    let node = logins::of_node(&settings.login_files).await;
    let all = node.iter().flat_map(|it| logins::for_image(it, image));
    let (runtime, all) = (Runtime(&settings.cri_socket), all.collect::<Vec<_>>());
    let mut outcome = runtime.pull(image, all.first()).await;
    for login in all.iter().skip(1) {
        if outcome.is_err() {
            outcome = runtime.pull(image, Some(login)).await;
        }
    }
    outcome
}

struct Pull<'a> {
    settings: &'a Settings,
    show: Show<'a>,
    progress: Progress,
    meter: Meter,
}

impl Pull<'_> {
    async fn until_there(&mut self, image: &Image) -> Result<(), String> {
        let Settings { cri_socket, health_timeout, online, .. } = self.settings;
        let mut backoff = Backoff::new(TICK, (*health_timeout / 4).clamp(TICK, MAX_PAUSE));
        let (mut setbacks, mut stall) = (Setbacks::default(), FIRST_STALL);
        loop {
            self.report();
            let before = self.meter.done();
            let fault = match (Runtime(cri_socket).has_image(&image.name).await, image.policy) {
                (Ok(true), Policy::Never | Policy::IfNotPresent) => return Ok(()),
                (Ok(false), Policy::Never) => {
                    return Err("it is not on the node, and imagePullPolicy is Never".into());
                }
                (Ok(_), _) => match self.metered(&image.name, &mut stall).await {
                    Ok(()) => return Ok(()),
                    Err(fault) => fault,
                },
                (Err(fault), _) => fault,
            };
            let gained = self.meter.done() > before;
            if setbacks.are_final(&fault, online(), gained, Instant::now(), *health_timeout) {
                return Err(fault.message);
            }
            if gained {
                backoff.reset();
            }
            self.progress.setback = fault.message;
            self.report();
            sleep(backoff.next_delay()).await;
        }
    }

    async fn metered(&mut self, image: &str, stall: &mut Duration) -> Result<(), Fault> {
        let settings = self.settings;
        let runtime = Runtime(&settings.cri_socket);
        let mut pulling = pin!(once(settings, image));
        let Some(earlier) = runtime.downloads().await else { return pulling.await };
        self.meter.begin(earlier);
        let watching = async {
            let mut moved = Instant::now();
            while moved.elapsed() < *stall {
                sleep(TICK).await;
                if self.meter.read(runtime.downloads().await) {
                    moved = Instant::now();
                    self.progress.setback.clear();
                    self.report();
                }
            }
            let message = format!("nothing was downloaded for {stall:?}");
            *stall = stall.saturating_mul(2);
            // gRPC's DEADLINE_EXCEEDED: the registry's silence, not the runtime's.
            Fault { code: Some(4), message }
        };
        tokio::select! {
            outcome = &mut pulling => outcome,
            fault = watching => Err(fault),
        }
    }

    fn report(&mut self) {
        (self.progress.bytes_done, self.progress.bytes) = (self.meter.done(), self.meter.size());
        (self.show)(self.progress.clone());
    }
}

/// The tries in a row that can be held against a release.
#[derive(Default)]
pub struct Setbacks {
    since: Option<Instant>,
    tries: u32,
}

impl Setbacks {
    /// Offline, even a 404 may be a captive portal's.
    pub fn are_final(
        &mut self,
        fault: &Fault,
        online: bool,
        gained: bool,
        now: Instant,
        limit: Duration,
    ) -> bool {
        if !online || fault.code.is_none() || gained {
            *self = Self::default();
            return false;
        }
        self.tries += 1;
        matches!(fault.code, Some(NOT_FOUND | INVALID_ARGUMENT))
            || HOPELESS.iter().any(|words| fault.message.contains(words))
            || now - *self.since.get_or_insert(now) >= limit && self.tries >= MIN_TRIES
    }
}

/// Sums containerd's downloads. It cannot tell them from those of a pull that runs beside this one.
#[derive(Default)]
pub struct Meter {
    /// Where each download stood at the last reading.
    last: BTreeMap<String, u64>,
    /// The furthest that each that has moved has come, and its size. So bytes that are fetched again
    /// are no gain, and a pull that always fails at its end is given up.
    furthest: BTreeMap<String, (u64, u64)>,
}

impl Meter {
    pub fn begin(&mut self, downloads: Vec<Download>) {
        self.last = downloads.into_iter().map(|it| (it.name, it.done)).collect();
    }

    /// Whether anything has moved.
    pub fn read(&mut self, downloads: Option<Vec<Download>>) -> bool {
        let Some(downloads) = downloads else { return false };
        let mut moved = false;
        for it in downloads.iter().filter(|it| self.last.get(&it.name) != Some(&it.done)) {
            let (done, size) = self.furthest.entry(it.name.clone()).or_default();
            (*done, *size, moved) = (it.done.max(*done), it.size.max(it.done).max(*size), true);
        }
        self.begin(downloads);
        moved
    }

    pub fn finish(&mut self) {
        self.furthest.values_mut().for_each(|(done, size)| *done = *size);
    }

    pub fn done(&self) -> u64 {
        self.furthest.values().fold(0, |sum, (done, _)| sum.saturating_add(*done))
    }

    pub fn size(&self) -> u64 {
        self.furthest.values().fold(0, |sum, (_, size)| sum.saturating_add(*size))
    }
}

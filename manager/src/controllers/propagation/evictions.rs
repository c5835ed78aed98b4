//! What all bindings' evictions share: their flags, their pace, and the pause in a mass outage.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Mutex,
    time::{Duration, Instant},
};

use bothy_api::policy::PurgeMode;
use bothy_daemon::lock;
use bothy_flags::{
    Error,
    common::{MOMENT, duration},
    values::boolean,
};
use bothy_policy::failover::is_mass_outage;
use tokio::{sync::Notify, time::sleep};
use tracing::{info, warn};

use super::{
    Fleet,
    agenda::Depth,
    records::{Presence, Site},
};
use crate::flags::{self, Given};

/// Members that lose their link together are noticed one by one: their heartbeats are up to 10 s
/// apart, and are checked every 5 s.
const SILENCE_SPREAD: Duration = Duration::from_secs(15);
/// The same for members that report a failure themselves.
const REPORT_SPREAD: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Rules {
    pub for_taints: bool,
    pub for_failures: bool,
    pub ends_tasks: bool,
    pub preserves_state: bool,
    pub purge_mode: PurgeMode,
    pub timeout: Duration,
    /// Between two evictions. None stops them all.
    interval: Option<Duration>,
    threshold: f64,
    resume_delay: Duration,
    silence_spread: Duration,
}

impl Rules {
    pub fn new(given: &Given) -> Result<Self, Error> {
        let gates = flags::gates(given)?;
        let number = |flag: &str, most: f64| {
            given.get(flag, |text| {
                let number = text.parse().ok().filter(|it| (0.0..=most).contains(it));
                number.ok_or_else(|| format!("it must be from 0 to {most}"))
            })
        };
        Ok(Self {
            for_taints: given.get("enable-taint-manager", boolean)?
                && gates.failover
                && given.is_true("enable-no-execute-taint-eviction"),
            for_failures: flags::runs(given, super::APPLICATION_FAILOVER.name)?,
            ends_tasks: flags::runs(given, super::GRACEFUL_EVICTION.name)?,
            preserves_state: gates.state_injection,
            purge_mode: given.get("no-execute-taint-eviction-purge-mode", |mode| match mode {
                "Gracefully" => Ok(PurgeMode::Gracefully),
                "Directly" => Ok(PurgeMode::Directly),
                _ => Err("it must be Gracefully or Directly".into()),
            })?,
            timeout: duration(given, "graceful-eviction-timeout", MOMENT)?,
            interval: Duration::try_from_secs_f64(1.0 / number("resource-eviction-rate", 1e6)?)
                .ok(),
            resume_delay: duration(given, "eviction-resume-delay", Duration::ZERO)?,
            threshold: number("unhealthy-cluster-threshold", 1.0)?,
            silence_spread: duration(given, "cluster-monitor-grace-period", MOMENT)?
                .min(SILENCE_SPREAD),
        })
    }
}

#[derive(Default)]
pub struct Evictions {
    line: Mutex<Line>,
    stirred: Notify,
    /// Since when each member that is not Ready has been as it is.
    losses: Mutex<HashMap<String, (Presence, Instant)>>,
    ready: Mutex<HashSet<String>>,
    outage_ended_at: Mutex<Option<Instant>>,
}

/// The keys of the bindings that want to evict.
#[derive(Default)]
struct Line {
    /// May hold some that no longer wait.
    order: VecDeque<String>,
    waiting: HashSet<String>,
    admitted: HashSet<String>,
}

impl Fleet<'_> {
    /// Until dropped. Admits one binding after another.
    pub async fn pace_evictions(&self) {
        let Some(interval) = self.settings.evictions.interval else { return };
        loop {
            let stirred = self.evictions.stirred.notified();
            while !self.until_resumed().is_zero() {
                sleep(self.until_resumed()).await;
            }
            let next = self.edit_line(|line| {
                let mut keys = std::iter::from_fn(|| line.order.pop_front());
                let key =
                    (!self.is_paused()).then(|| keys.find(|it| line.waiting.remove(it)))??;
                line.admitted.insert(key.clone());
                Some(key)
            });
            match next {
                Some(key) => {
                    self.agenda.push(&key, Depth::Binding);
                    sleep(interval).await;
                }
                None => stirred.await,
            }
        }
    }

    /// Whether it is this binding's turn. If not, it joins the line, and gets a pass when it is.
    pub fn may_evict(&self, key: &str) -> bool {
        self.edit_line(|line| {
            if self.is_paused() {
                line.admitted.remove(key);
            }
            let is_admitted = line.admitted.contains(key);
            if !is_admitted && line.waiting.insert(key.into()) {
                line.order.push_back(key.into());
                self.evictions.stirred.notify_one();
            }
            is_admitted
        })
    }

    /// It has had its turn, or needs none.
    pub fn leave_line(&self, key: &str) {
        self.edit_line(|line| {
            line.waiting.remove(key);
            line.admitted.remove(key);
            if line.waiting.is_empty() {
                line.order.clear();
            }
        });
    }

    fn edit_line<T>(&self, edit: impl FnOnce(&mut Line) -> T) -> T {
        let mut line = lock(&self.evictions.line);
        let result = edit(&mut line);
        self.metrics.evictions_waiting.set(line.waiting.len() as i64);
        result
    }

    pub fn is_paused(&self) -> bool {
        self.has_outage() || !self.until_resumed().is_zero()
    }

    /// Members come back one by one, and the last must not lose what they have.
    pub fn until_resumed(&self) -> Duration {
        let left = |at: Instant| self.settings.evictions.resume_delay.saturating_sub(at.elapsed());
        lock(&self.evictions.outage_ended_at).map_or(Duration::ZERO, left)
    }

    fn has_outage(&self) -> bool {
        let (lost, ready) = (lock(&self.evictions.losses).len(), lock(&self.evictions.ready).len());
        is_mass_outage(lost, ready, self.settings.evictions.threshold)
    }

    /// How long to wait before it is known whether `site` was lost alone.
    pub fn doubt(&self, site: &Site) -> Duration {
        let span = match site.presence {
            Presence::Silent => self.settings.evictions.silence_spread,
            Presence::NotReady => REPORT_SPREAD,
            Presence::New | Presence::Ready => Duration::ZERO,
        };
        let losses = lock(&self.evictions.losses);
        let known = losses.get(&site.member.name).filter(|(seen, _)| *seen == site.presence);
        span.saturating_sub(known.map_or(Duration::ZERO, |(_, since)| since.elapsed()))
    }

    /// Before any pass, so that none takes a part of the members for all of them.
    pub fn count_members(&self) {
        let mut sites = self.caches.sites.all();
        // With the lost ones last, no outage seems to have ended.
        sites.sort_by_key(|site| site.presence != Presence::Ready);
        sites.iter().for_each(|site| self.count_member(&site.member.name, Some(site)));
    }

    /// Counts a member that has come, changed or gone.
    pub fn count_member(&self, name: &str, site: Option<&Site>) {
        let had_outage = self.has_outage();
        {
            let (mut losses, mut ready) =
                (lock(&self.evictions.losses), lock(&self.evictions.ready));
            let known = losses.remove(name);
            ready.remove(name);
            match site.filter(|it| !it.member.is_leaving).map(|it| it.presence) {
                Some(Presence::Ready) => _ = ready.insert(name.into()),
                Some(lost @ (Presence::NotReady | Presence::Silent)) => {
                    let known = known.filter(|(seen, _)| *seen == lost);
                    losses.insert(name.into(), known.unwrap_or((lost, Instant::now())));
                }
                Some(Presence::New) | None => {}
            }
        }
        let has_outage = self.has_outage();
        self.metrics.evictions_paused.set(has_outage.into());
        match (had_outage, has_outage) {
            (false, true) => warn!("most members are not Ready, so nothing is evicted"),
            (true, false) => {
                info!("enough members are Ready for evictions to go on");
                *lock(&self.evictions.outage_ended_at) = Some(Instant::now());
                self.evictions.stirred.notify_one();
            }
            _ => {}
        }
    }
}

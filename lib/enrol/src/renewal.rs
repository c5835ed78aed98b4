//! The loop that keeps one certificate current.

use std::{path::PathBuf, sync::Arc, time::Duration};

use bothy_daemon::lock;
use bothy_link::{Link, Settings};
use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use crate::{
    Bootstrap, Condition, Error, Held, Holder, Metrics, Monitor, Policy,
    attempt::{Asker, Obtained},
    certificate::show,
    clock::Clock,
    csr::PendingKey,
    plan::{self, Need, Offer, Reach, Retry, Way},
    report::{self, Facts, Problem},
};

/// Timers do not follow the wall clock, so it is looked at this often.
const TICK: Duration = Duration::from_secs(10);
/// An approver that is running takes less.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a bootstrap credential asks in place of the link's own, once that was forbidden to.
const DETOUR: Duration = Duration::from_mins(2);
const REMINDER: Duration = Duration::from_hours(1);

/// Keeps one certificate current.
pub struct Renewal {
    /// What the log calls it, such as `client certificate`.
    pub what: &'static str,
    /// What an operator can do once it no longer works. May be empty.
    pub remedy: &'static str,
    /// The link over which it is renewed.
    pub link: Link,
    /// That link's settings, for connections with other credentials.
    pub settings: Settings,
    /// What is asked for, and where it is kept.
    pub holder: Arc<dyn Holder>,
    /// The bootstrap credentials, best first. Send again when the content of a file changes.
    /// None for a certificate that is not the link's own.
    pub offers: Option<watch::Receiver<Vec<Bootstrap>>>,
    /// Where the key of an unanswered request is kept.
    pub pending_key: PathBuf,
    /// None for a certificate that someone else renews: it is only reported on.
    pub policy: Option<Policy>,
    /// Where it is measured.
    pub metrics: Metrics,
    /// Where it is shown.
    pub monitor: Monitor,
}

type Attempt = BoxFuture<'static, Result<Option<Obtained>, Error>>;

struct Loop {
    renewal: Renewal,
    asker: Arc<Asker>,
    held: Held,
    /// When `held` arrived, if this process saw it.
    obtained: Option<i64>,
    /// Whether an operator has asked for a successor of `held`.
    demanded: bool,
    reach: Reach,
    /// The reach under which the API server last told the time.
    timed: Option<Reach>,
    offers: Vec<Bootstrap>,
    /// What is known of `offers`, if there are any.
    offer: Offer,
    /// When the link's own credentials were forbidden to ask.
    forbidden: Option<Instant>,
    attempt: Option<(Way, Attempt)>,
    retry: Retry,
    failure: Option<String>,
    reported: Option<(Option<Problem>, Instant)>,
}

impl Renewal {
    /// Runs until it is dropped.
    pub fn run(mut self) -> BoxFuture<'static, ()> {
        let asker = Arc::new(Asker {
            link: self.link.clone(),
            settings: self.settings.clone(),
            holder: self.holder.clone(),
            key: PendingKey::new(self.pending_key.clone()),
            clock: Clock::new(),
            waiting: Default::default(),
        });
        let offers = self.offers.as_mut().map(|offers| offers.borrow_and_update().clone());
        let state = Loop {
            renewal: self,
            asker,
            held: Held::default(),
            obtained: None,
            demanded: false,
            reach: Reach::Silent,
            timed: None,
            offers: offers.unwrap_or_default(),
            offer: Offer::Old,
            forbidden: None,
            attempt: None,
            retry: Retry::new(),
            failure: None,
            reported: None,
        };
        state.run().boxed()
    }
}

impl Loop {
    async fn run(mut self) {
        let (mut link, mut offers) = (self.renewal.link.state(), self.renewal.offers.clone());
        let (mut reloads, mut stale) = (self.renewal.link.reloads(), true);
        let monitor = self.renewal.monitor.clone();
        loop {
            link.mark_unchanged();
            self.look(stale).await;
            self.plan();
            self.report();
            let nap = self.nap();
            let offered = async {
                let offers = offers.as_mut()?;
                offers.changed().await.ok().map(|()| offers.borrow_and_update().clone())
            };
            let attempt = async {
                let (way, attempt) = self.attempt.as_mut()?;
                Some((*way, attempt.await))
            };
            stale = true;
            tokio::select! {
                biased;
                Some((way, outcome)) = attempt => self.conclude(way, outcome).boxed().await,
                Some(offers) = offered => {
                    (self.offers, self.offer) = (offers, Offer::Fresh);
                    (self.attempt, self.retry) = (None, Retry::new());
                }
                () = monitor.demanded() => {
                    (self.demanded, self.retry) = (self.policy().is_some(), Retry::new());
                }
                Ok(()) = link.changed() => {}
                Ok(()) = reloads.changed() => {}
                () = sleep(nap) => stale = self.need() != Need::None && self.attempt.is_none(),
            }
        }
    }

    /// Brings up to date what is known of the certificate, the link and the time.
    async fn look(&mut self, stale: bool) {
        if stale {
            self.held = self.renewal.holder.held().await;
        }
        if let Some(jump) = self.asker.clock.jump() {
            let side = if jump > 0 { "forward" } else { "back" };
            let (span, what) = (report::span(jump), self.renewal.what);
            info!("the clock jumped {side} by {span}: judging the {what} afresh");
            (self.timed, self.obtained, self.retry) = (None, None, Retry::new());
        }
        let reach = Reach::of(&self.renewal.link);
        if reach != self.reach {
            self.retry.reach_changed(self.reach, reach);
            self.reach = reach;
        }
        if reach != Reach::Silent && self.timed != Some(reach) && self.held.certificate.is_some() {
            let heard = self.asker.ask_the_time(&self.held).boxed().await;
            self.timed = (heard.is_some() || reach == Reach::Refused).then_some(reach);
        }
    }

    /// None while the certificate is someone else's to renew.
    fn policy(&self) -> Option<Policy> {
        self.renewal.policy.filter(|_| !self.held.lent)
    }

    fn due(&self) -> Option<i64> {
        Some(self.policy()?.due(self.held.certificate.as_ref()?, self.obtained))
    }

    fn need(&self) -> Need {
        let now = self.asker.clock.read().now();
        match &self.held.certificate {
            Some(held) if now <= held.not_after => {
                let due =
                    self.demanded || self.held.outdated || self.due().is_some_and(|due| now >= due);
                match (due, self.held.lacks_groups) {
                    (true, _) => Need::Renewal,
                    (false, true) => Need::Groups,
                    (false, false) => Need::None,
                }
            }
            // A kubeconfig may hold a token in place of a certificate.
            None if self.policy().is_none() => Need::None,
            _ => Need::Enrolment,
        }
    }

    /// Drops the try that the facts no longer call for, and starts the one that they do.
    fn plan(&mut self) {
        let offer = if self.offers.is_empty() { Offer::None } else { self.offer };
        let (need, forbidden) = (self.need(), self.forbidden.is_some_and(|t| t.elapsed() < DETOUR));
        let way = self.renewal.policy.and(plan::way(need, self.reach, offer, forbidden));
        let way = way.filter(|&way| !self.held.lent || way == Way::Bootstrap);
        self.attempt.take_if(|(under_way, _)| Some(*under_way) != way);
        if self.attempt.is_some() {
            return;
        }
        *lock(&self.asker.waiting) = None;
        match way {
            Some(way) if self.retry.allows(plan::is_vital(need, self.reach)) => {
                let (asker, held) = (self.asker.clone(), self.held.clone());
                let offers = self.offers.clone();
                let attempt = async move { asker.ask(way, &held, &offers).await };
                self.attempt = Some((way, attempt.boxed()));
            }
            None if need == Need::None && self.reach == Reach::Up => self.failure = None,
            _ => {}
        }
    }

    fn nap(&self) -> Duration {
        let now = self.asker.clock.read().now();
        let held = self.held.certificate.as_ref();
        let dates = [self.due(), held.map(|c| c.not_before), held.map(|c| c.not_after + 1)];
        let dates = dates.into_iter().flatten().filter_map(|date| (date - now).try_into().ok());
        let retry = self.retry.at.saturating_duration_since(Instant::now());
        let ahead = dates.map(Duration::from_secs).chain([retry]).filter(|wait| !wait.is_zero());
        // The moment of a retry may have passed since `plan` looked.
        let missed = self.attempt.is_none() && self.retry.at.elapsed() < Duration::from_secs(1);
        ahead.fold(if missed && retry.is_zero() { Duration::from_secs(1) } else { TICK }, Ord::min)
    }

    async fn conclude(&mut self, way: Way, outcome: Result<Option<Obtained>, Error>) {
        self.attempt = None;
        let outcome = match outcome {
            Ok(Some(obtained)) => self.keep(obtained).await,
            other => other.map(drop),
        };
        self.offer = match (way, &outcome) {
            // Nothing is learnt of a credential that the network kept from being looked at.
            (Way::Link | Way::MoreGroups, _) | (_, Err(Error::Unreachable(_))) => self.offer,
            (_, Ok(())) => Offer::Old,
            (_, Err(_)) => Offer::Failed,
        };
        let Err(error) = outcome else { return };
        if matches!(error, Error::Denied(_) | Error::Final(_)) {
            self.asker.key.discard().await;
        }
        if way == Way::NewAuthority {
            warn!(%error, "the new bootstrap credential is not used");
        }
        self.forbidden =
            (way == Way::Link && matches!(error, Error::Forbidden(_))).then(Instant::now);
        self.renewal.metrics.failures.inc();
        self.retry.after_failure(&error, plan::is_vital(self.need(), self.reach));
        self.failure = Some(error.to_string());
    }

    async fn keep(&mut self, (issued, offer): Obtained) -> Result<(), Error> {
        let kept = self.renewal.holder.keep(&issued).await;
        if let (Err(Error::Final(_)), Some(offer)) = (&kept, &offer) {
            self.offers.retain(|other| other != offer);
        }
        kept?;
        self.asker.key.discard().await;
        let (what, expires) = (self.renewal.what, issued.pair.certificate.not_after);
        info!(expires = show(expires), "obtained a new {what}");
        if self.held.certificate.as_ref().is_some_and(|old| old.not_after == expires) {
            warn!("the new {what} ends when the old one does: its CA may be about to expire");
        }
        self.renewal.metrics.renewals.inc();
        self.obtained = Some(self.asker.clock.read().now());
        (self.failure, self.forbidden, self.demanded) = (None, None, false);
        match (offer, self.renewal.policy) {
            (None, Some(policy)) => self.retry.after_renewal(policy.pause),
            _ if self.reach == Reach::Up => self.retry.after_renewal(TICK),
            _ => self.retry.after_enrolment(),
        }
        Ok(())
    }

    fn report(&mut self) {
        let Renewal { what, remedy, metrics, holder, offers, .. } = &self.renewal;
        let (certificate, clock) = (self.held.certificate.as_ref(), self.asker.clock.read());
        metrics.expiry.set(certificate.map_or(0, |held| held.not_after));
        metrics.due.set(self.due().unwrap_or_default());
        metrics.skew.set(clock.skew.unwrap_or_default());

        let waiting = lock(&self.asker.waiting).clone();
        let idle = self.attempt.is_none() || (waiting.is_none() && self.failure.is_some());
        let remedy = if idle && !self.retry.is_settling() { remedy } else { "" };
        // A tick begins a moment before the wait does.
        let overdue = waiting.filter(|(since, _)| since.elapsed() >= PATIENCE / 2);
        if let Some((_, why)) = overdue.filter(|(_, why)| self.failure.as_ref() != Some(why)) {
            metrics.failures.inc();
            self.failure = Some(why);
        }
        let refused = offers.is_some() && self.reach == Reach::Refused && !self.retry.is_settling();
        let failure = self.failure.as_deref();
        let facts = Facts { what, remedy, certificate, clock, refused, failure };
        let problem =
            report::problem(&facts).filter(|_| certificate.is_some() || self.policy().is_some());
        self.renewal.monitor.show(Condition {
            certificate: certificate.cloned(),
            due: self.due(),
            renewals: metrics.renewals.get(),
            problem: problem.as_ref().map(|problem| problem.text.clone()),
        });

        let (before, since) = self.reported.clone().unzip();
        if before.as_ref() == Some(&problem) && since.is_some_and(|t| t.elapsed() < REMINDER) {
            return;
        }
        match &problem {
            Some(problem) if certificate.is_none() && failure.is_none() => {
                info!("{}", problem.text)
            }
            Some(problem) => warn!("{}", problem.text),
            None if before.flatten().is_some() => info!("the {what} is in order"),
            None => {}
        }
        let usable = problem.as_ref().is_none_or(|problem| problem.usable);
        holder.report(problem.as_ref().map(|problem| problem.text.as_str()), usable);
        self.reported = Some((problem, Instant::now()));
    }
}

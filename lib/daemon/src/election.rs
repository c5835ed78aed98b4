//! Leader election over a Lease.
//!
//! No time written by another host is ever read. A candidate takes the Lease once it has itself
//! seen it unchanged for its duration, and a leader steps down once its own last renewal is older
//! than the shorter renew deadline.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

/// A Lease that is not released keeps every standby waiting, so a busy server is given time.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(7);

/// The pace of an election. Each must be shorter than the one before.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long others wait for a silent leader.
    pub lease_duration: Duration,
    /// How long a leader goes on without a renewal.
    pub renew_deadline: Duration,
    /// The pause between renewals, and between a candidate's looks.
    pub retry_period: Duration,
}

/// What a Lease says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Empty once released.
    pub holder: String,
    /// How long the holder asked others to wait.
    pub duration: Duration,
    /// Differs after every write.
    pub version: String,
}

/// Where the Lease is kept. Errors are for the log.
pub trait Lease {
    /// The Lease, if it exists.
    fn read(&mut self) -> impl Future<Output = Result<Option<Claim>, String>> + Send;

    /// Names `holder`, unless the Lease has changed since it was last read or written.
    fn write(
        &mut self,
        holder: &str,
        duration: Duration,
    ) -> impl Future<Output = Result<bool, String>> + Send;
}

/// A replica's place in the election.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It may act.
    Leading,
    /// The replica named holds the Lease.
    Following(String),
    /// It does not know who leads, for the reason given.
    Unsure(String),
}

impl Standing {
    /// What a readiness probe makes of it.
    pub fn check(&self) -> crate::probes::Check {
        match self {
            Self::Leading => Ok("leading".into()),
            // A rolling update stops the old leader only once its successor is ready.
            Self::Following(leader) => Ok(format!("standing by for {leader}")),
            Self::Unsure(why) => Err(why.clone()),
        }
    }
}

/// One replica's part in an election.
pub struct Candidate<L> {
    /// The Lease that all replicas share.
    pub lease: L,
    /// No two live processes may have the same. One that finds its own in the Lease leads at once.
    pub identity: String,
    /// The pace.
    pub timing: Timing,
}

impl<L: Lease> Candidate<L> {
    /// Stands for election until `done`, which must come only after the replica has stopped
    /// acting, since the Lease is then released.
    pub async fn run(mut self, standing: &watch::Sender<Standing>, done: &CancellationToken) {
        let terms = async {
            loop {
                let renewed = self.acquire(standing).await;
                announce(standing, Standing::Leading);
                let after = self.hold(renewed).await;
                announce(standing, after);
            }
        };
        done.run_until_cancelled(terms).await;
        if !matches!(*standing.borrow(), Standing::Following(_)) {
            match timeout(RELEASE_TIMEOUT, self.release()).await.unwrap_or_else(|_| silence()) {
                Ok(true) => info!("released the leader's Lease"),
                Ok(false) => {}
                Err(error) => warn!(error, "cannot release the leader's Lease"),
            }
        }
    }

    /// Returns when the write that won was sent.
    async fn acquire(&mut self, standing: &watch::Sender<Standing>) -> Instant {
        let mut rival = None;
        loop {
            let attempt = timeout(self.timing.renew_deadline, self.try_acquire(&mut rival)).await;
            match (attempt.unwrap_or_else(|_| silence()), &rival) {
                (Ok(Some(sent)), _) => return sent,
                (Ok(None), Some((claim, _))) => {
                    announce(standing, Standing::Following(claim.holder.clone()));
                }
                (Ok(None), None) => {}
                (Err(why), _) => announce(standing, Standing::Unsure(why)),
            }
            sleep(self.timing.retry_period.mul_f64(0.8 + fastrand::f64() * 0.2)).await;
        }
    }

    /// `rival` is another's claim, and since when it has been seen unchanged.
    async fn try_acquire(
        &mut self,
        rival: &mut Option<(Claim, Instant)>,
    ) -> Result<Option<Instant>, String> {
        let known = rival.as_ref().map(|(claim, _)| claim.clone());
        let claim = self.lease.read().await?.or_else(|| {
            // The holder of a deleted Lease may have renewed it since our last look.
            known.clone().map(|claim| Claim { version: String::new(), ..claim })
        });
        let claim = claim.filter(|claim| !claim.holder.is_empty() && claim.holder != self.identity);
        if claim != known {
            *rival = claim.map(|claim| (claim, Instant::now()));
        }
        if rival.as_ref().is_some_and(|(claim, since)| since.elapsed() < claim.duration) {
            return Ok(None);
        }
        let sent = Instant::now();
        Ok(self.lease.write(&self.identity, self.timing.lease_duration).await?.then_some(sent))
    }

    /// Renews until leadership is lost, and returns what follows.
    async fn hold(&mut self, mut renewed: Instant) -> Standing {
        let mut failure = None;
        loop {
            let deadline = renewed + self.timing.renew_deadline;
            let attempt = async {
                sleep(self.timing.retry_period).await;
                (Instant::now(), self.renew().await)
            };
            match timeout_at(deadline, attempt).await {
                Ok((sent, Ok(None))) => (renewed, failure) = (sent, None),
                Ok((_, Ok(Some(rival)))) => return Standing::Following(rival),
                Ok((_, Err(why))) => failure = Some(why),
                Err(_) => {
                    let why = failure.unwrap_or_else(|| "the Lease was not renewed in time".into());
                    return Standing::Unsure(why);
                }
            }
        }
    }

    /// Returns the replica that has taken the Lease, if one has.
    async fn renew(&mut self) -> Result<Option<String>, String> {
        while !self.lease.write(&self.identity, self.timing.lease_duration).await? {
            let holder = self.lease.read().await?.map(|claim| claim.holder).unwrap_or_default();
            if !holder.is_empty() && holder != self.identity {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    async fn release(&mut self) -> Result<bool, String> {
        // A renewal that was under way may land between the read and the write.
        while self.lease.read().await?.is_some_and(|claim| claim.holder == self.identity) {
            if self.lease.write("", Duration::from_secs(1)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn silence<T>() -> Result<T, String> {
    Err("the API server did not answer in time".into())
}

fn announce(standing: &watch::Sender<Standing>, new: Standing) {
    if *standing.borrow() == new {
        return;
    }
    match &new {
        Standing::Leading => info!("this replica leads"),
        Standing::Following(leader) => info!(leader, "this replica stands by"),
        Standing::Unsure(cause) => warn!(cause, "not acting, since no leader can be elected"),
    }
    standing.send_replace(new);
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::lock;

    const TIMING: Timing = Timing {
        lease_duration: Duration::from_secs(15),
        renew_deadline: Duration::from_secs(10),
        retry_period: Duration::from_secs(2),
    };

    /// A register behind a line that delays requests and answers, and loses some of each.
    struct Line {
        register: Arc<Mutex<Option<Claim>>>,
        seen: Option<Claim>,
        random: fastrand::Rng,
    }

    impl Line {
        async fn travel(&mut self) -> Result<(), String> {
            let longest = if self.random.u8(..20) == 0 { 30_000 } else { 200 };
            sleep(Duration::from_millis(self.random.u64(..longest))).await;
            if self.random.u8(..10) == 0 { Err("lost".into()) } else { Ok(()) }
        }
    }

    impl Lease for Line {
        async fn read(&mut self) -> Result<Option<Claim>, String> {
            self.travel().await?;
            let claim = lock(&self.register).clone();
            self.travel().await?;
            self.seen.clone_from(&claim);
            Ok(claim)
        }

        async fn write(&mut self, holder: &str, duration: Duration) -> Result<bool, String> {
            self.travel().await?;
            let version = self.random.u64(..).to_string();
            let claim = Some(Claim { holder: holder.into(), duration, version });
            let won = *lock(&self.register) == self.seen;
            if won {
                lock(&self.register).clone_from(&claim);
            }
            self.travel().await?;
            if won {
                self.seen = claim;
            }
            Ok(won)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn however_requests_are_delayed_or_lost_two_never_lead_at_once() {
        let register = Arc::default();
        let standings = [1, 2, 3].map(|seed| {
            let random = fastrand::Rng::with_seed(seed);
            let lease = Line { register: Arc::clone(&register), seen: None, random };
            let candidate = Candidate { lease, identity: seed.to_string(), timing: TIMING };
            let (sender, standing) = watch::channel(Standing::Unsure(String::new()));
            tokio::spawn(async move { candidate.run(&sender, &CancellationToken::new()).await });
            standing
        });
        let mut terms = [0; 3];
        for _ in 0..20_000 {
            sleep(Duration::from_millis(250)).await;
            let leading = standings.each_ref().map(|one| *one.borrow() == Standing::Leading);
            assert!(leading.iter().filter(|leads| **leads).count() <= 1);
            terms.iter_mut().zip(leading).for_each(|(ticks, leads)| *ticks += u32::from(leads));
        }
        assert!(terms.iter().all(|ticks| *ticks > 0), "{terms:?}");
    }
}

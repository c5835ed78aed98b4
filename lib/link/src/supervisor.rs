//! Keeps the primary connection: chooses a server, fails over, fails back, and backs off.

use std::{pin::pin, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    Balance, Credential, State,
    connection::{Connection, End, Readiness},
    credentials::Credentials,
    metrics::of_server,
    pool::Pool,
};

/// How long readers wait for a connection that is being made.
pub const GRACE: Duration = Duration::from_millis(1900);
/// The head start that each server gets over the next.
const HEAD_START: Duration = Duration::from_secs(1);
/// A connection that ends sooner than this does not earn a fresh backoff.
const STABLE: Duration = Duration::from_secs(5);
/// A starting server refuses what it will later allow, so an unready one is avoided. But one failing
/// check must not cut a fleet off for good: after this long, with no other server, it is used.
const UNREADY_TOLERATED_AFTER: Duration = Duration::from_secs(30);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(8);

enum Failure {
    NotReady(Arc<Connection>),
    Other(String),
}

pub(crate) async fn run(pool: Arc<Pool>) {
    let (settings, servers) = (&pool.settings, pool.settings.servers.len());
    let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
    let mut turn = fastrand::usize(..servers);
    let mut preferred = None;
    let mut renewals = pool.dialer.credentials.subscribe();
    loop {
        let first = if settings.balance == Balance::Priority { 0 } else { turn };
        let (primary, readiness) = match preferred.take() {
            Some(connection) => (connection, Readiness::Ready),
            None => connect(&pool, first, &mut backoff).await,
        };
        let (server, since) = (&settings.servers[primary.server], Instant::now());
        tracing::info!(%server, "the link is up");
        pool.install(primary.clone());
        turn = primary.server;

        let doubt = |doubtful| pool.set_state(if doubtful { State::Doubtful } else { State::Up });
        let better = async {
            tokio::select! {
                connection = find_preferred(&pool, primary.server, readiness) => connection,
                connection = find_renewed(&pool, primary.server, &mut renewals) => connection,
            }
        };
        let end = tokio::select! {
            end = primary.monitor(&settings.heartbeat, readiness, doubt) => end,
            connection = better => {
                preferred = Some(connection);
                // Its watches run on, and must not go deaf if it dies meanwhile.
                tokio::spawn(pool.clone().keep_while_used(primary.clone()));
                continue;
            }
        };
        let stable = since.elapsed() >= STABLE;
        match end {
            End::Retired => pool.set_state(State::Connecting),
            End::Failed(cause) => {
                turn = (turn + 1) % servers;
                of_server(&pool.dialer.metrics.healthy, server).set(0);
                go_down(&pool, &format!("{server}: {cause}"));
            }
        }
        drop(primary);
        if stable {
            backoff.reset();
        } else {
            within_grace(&pool, sleep(backoff.next_delay())).await;
        }
    }
}

fn go_down(pool: &Pool, cause: &str) {
    if !matches!(&*pool.state.borrow(), State::Down(known) if **known == *cause) {
        tracing::warn!(cause, "the link is down");
    }
    pool.go_down(cause);
}

/// Runs `work`, and stops keeping readers waiting if it takes long.
async fn within_grace<T>(pool: &Pool, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(done) = timeout(GRACE, &mut work).await {
        return done;
    }
    if *pool.state.borrow() == State::Connecting {
        pool.set_state(State::Doubtful);
    }
    work.await
}

/// Tries the servers in turn from `first`, round after round, until one works.
async fn connect(pool: &Pool, first: usize, backoff: &mut Backoff) -> (Arc<Connection>, Readiness) {
    let servers = &pool.settings.servers;
    let order: Vec<usize> = (first..servers.len()).chain(0..first).collect();
    let mut unready_since = None;
    loop {
        let recovering = matches!(*pool.state.borrow(), State::Down(_));
        let probes = if recovering { pool.settings.heartbeat.healthy_threshold } else { 1 };
        let mut failures = match within_grace(pool, race(pool, &order, probes)).await {
            Ok(connection) => return (connection, Readiness::Ready),
            Err(failures) => failures,
        };
        failures.sort_by_key(|(server, _)| *server);
        let (mut causes, mut unready) = (Vec::new(), None);
        for (server, failure) in failures {
            let cause = match failure {
                Failure::Other(cause) => cause,
                Failure::NotReady(connection) => {
                    unready.get_or_insert(connection);
                    "it is not ready".into()
                }
            };
            causes.push(format!("{}: {cause}", servers[server]));
        }
        match unready {
            None => unready_since = None,
            Some(connection)
                if unready_since.get_or_insert_with(Instant::now).elapsed()
                    >= UNREADY_TOLERATED_AFTER =>
            {
                tracing::warn!(server = %servers[connection.server], "no server is ready; using one that answers");
                return (connection, Readiness::NotReady);
            }
            Some(_) => {}
        }
        go_down(pool, &causes.join("; "));
        sleep(backoff.next_delay()).await;
    }
}

/// The first server in `order` to work. Each starts when the one before fails or has had its head start.
async fn race(
    pool: &Pool,
    order: &[usize],
    probes: u32,
) -> Result<Arc<Connection>, Vec<(usize, Failure)>> {
    let (mut waiting, mut attempts, mut failures) =
        (order.iter(), FuturesUnordered::new(), Vec::new());
    while failures.len() < order.len() {
        if let Some(&server) = waiting.next() {
            attempts.push(async move { (server, attempt(pool, server, probes).await) });
        }
        if let Ok(Some((server, outcome))) = timeout(HEAD_START, attempts.next()).await {
            of_server(&pool.dialer.metrics.healthy, &pool.settings.servers[server])
                .set(outcome.is_ok().into());
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(failure) => failures.push((server, failure)),
            }
        }
    }
    Err(failures)
}

async fn attempt(pool: &Pool, server: usize, probes: u32) -> Result<Arc<Connection>, Failure> {
    let connection = Connection::open(&pool.dialer, server, Credential::Own, &pool.session())
        .await
        .map_err(Failure::Other)?;
    for _ in 0..probes {
        if connection.probe(&pool.settings.heartbeat, |_| ()).await.map_err(Failure::Other)?
            == Readiness::NotReady
        {
            return Err(Failure::NotReady(connection));
        }
    }
    Ok(connection)
}

/// Resolves when a server that is better than the one in use works.
async fn find_preferred(pool: &Pool, in_use: usize, readiness: Readiness) -> Arc<Connection> {
    let settings = &pool.settings;
    let better: Vec<usize> = match (readiness, settings.balance) {
        (Readiness::NotReady, _) if settings.servers.len() > 1 => {
            (0..settings.servers.len()).collect()
        }
        (_, Balance::Priority) if in_use > 0 => (0..in_use).collect(),
        _ => return std::future::pending().await,
    };
    let mut backoff = Backoff::new(settings.heartbeat.interval, settings.heartbeat.interval * 6);
    loop {
        sleep(backoff.next_delay()).await;
        if let Ok(connection) = race(pool, &better, settings.heartbeat.healthy_threshold).await {
            return connection;
        }
    }
}

/// Resolves when new credentials have made a connection. Until then the old one serves.
async fn find_renewed(
    pool: &Pool,
    server: usize,
    renewals: &mut watch::Receiver<Arc<Credentials>>,
) -> Arc<Connection> {
    // The sender lives in `pool`, so the wait cannot fail.
    let _ = renewals.changed().await;
    let interval = pool.settings.heartbeat.interval;
    let mut backoff = Backoff::new(interval, interval * 6);
    loop {
        match attempt(pool, server, 1).await {
            Ok(connection) => {
                pool.retire_others();
                return connection;
            }
            Err(Failure::Other(cause)) => tracing::warn!(cause, "the new credentials do not work"),
            Err(Failure::NotReady(_)) => {}
        }
        sleep(backoff.next_delay()).await;
    }
}

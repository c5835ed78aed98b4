//! Keeps the primary connection: chooses a server, fails over, fails back, and backs off.

use std::{pin::pin, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Balance, Credential, State,
    connection::{Connection, End, Readiness},
    dial::Dialer,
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

/// Why no server would do.
struct Failures {
    causes: String,
    /// To one that answers, but is not ready.
    unready: Option<Arc<Connection>>,
}

pub(crate) async fn run(pool: Arc<Pool>) {
    let (settings, servers) = (&pool.settings, pool.settings.servers.len().max(1));
    let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
    let mut turn = fastrand::usize(..servers);
    let mut preferred = None;
    loop {
        let first = if settings.balance == Balance::Priority { 0 } else { turn };
        let (primary, readiness) = match preferred.take() {
            Some(found) => found,
            None => connect(&pool, in_turn(first, servers), &mut backoff).await,
        };
        let (server, since) = (primary.dialer.server(primary.server).clone(), Instant::now());
        if pool.logs {
            tracing::info!(%server, "the link is up");
        }
        pool.install(primary.clone());
        turn = primary.server;

        let doubt = |doubtful| pool.set_state(if doubtful { State::Doubtful } else { State::Up });
        let better = async {
            tokio::select! {
                connection = find_preferred(&pool, &primary, readiness) => (connection, Readiness::Ready),
                found = find_renewed(&pool, &primary, in_turn(turn, servers), readiness) => found,
            }
        };
        let end = tokio::select! {
            end = primary.monitor(&settings.heartbeat, readiness, doubt) => Some(end),
            cause = primary.rejected() => {
                let newest = pool.dialer().is_some_and(|d| Arc::ptr_eq(&d, &primary.dialer));
                if !newest {
                    pool.set_state(State::Connecting);
                }
                newest.then_some(End::Failed(cause))
            }
            found = better => {
                preferred = Some(found);
                None
            }
        };
        let Some(end) = end else {
            // Its watches run on, and must not go deaf if it dies meanwhile.
            tokio::spawn(pool.clone().keep_while_used(primary));
            continue;
        };
        let stable = since.elapsed() >= STABLE;
        match end {
            End::Retired => pool.set_state(State::Connecting),
            End::Failed(cause) => {
                turn = (turn + 1) % servers;
                of_server(&pool.metrics.healthy, &server).set(0);
                pool.go_down(&format!("{server}: {cause}"));
            }
        }
        let dialer = primary.dialer.clone();
        drop(primary);
        if stable {
            backoff.reset();
        } else {
            within_grace(&pool, pause(&pool, &dialer, &mut backoff)).await;
        }
    }
}

fn in_turn(first: usize, servers: usize) -> Vec<usize> {
    (first..servers).chain(0..first).collect()
}

/// Waits before the next attempt, unless there are newer credentials than those `tried`.
async fn pause(pool: &Pool, tried: &Arc<Dialer>, backoff: &mut Backoff) {
    if timeout(backoff.next_delay(), pool.dialer_after(Some(tried))).await.is_ok() {
        backoff.reset();
    }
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

/// Tries the servers in `order`, round after round, until one works.
async fn connect(
    pool: &Pool,
    order: Vec<usize>,
    backoff: &mut Backoff,
) -> (Arc<Connection>, Readiness) {
    let mut unready_since = None;
    loop {
        let dialer = pool.dialer_after(None).await;
        let recovering = matches!(*pool.state.borrow(), State::Down(_));
        let probes = if recovering { pool.settings.heartbeat.healthy_threshold } else { 1 };
        let Failures { causes, unready } =
            match within_grace(pool, race(pool, &dialer, &order, probes)).await {
                Ok(connection) => return (connection, Readiness::Ready),
                Err(failures) => failures,
            };
        match unready {
            None => unready_since = None,
            Some(connection)
                if unready_since.get_or_insert_with(Instant::now).elapsed()
                    >= UNREADY_TOLERATED_AFTER =>
            {
                tracing::warn!(server = %dialer.server(connection.server), "no server is ready; using one that answers");
                return (connection, Readiness::NotReady);
            }
            Some(_) => {}
        }
        pool.go_down(&causes);
        pause(pool, &dialer, backoff).await;
    }
}

/// The first server in `order` to work. Each starts when the one before fails or has had its head start.
async fn race(
    pool: &Pool,
    dialer: &Arc<Dialer>,
    order: &[usize],
    probes: u32,
) -> Result<Arc<Connection>, Failures> {
    let (mut waiting, mut attempts, mut failures) =
        (order.iter(), FuturesUnordered::new(), Vec::new());
    while failures.len() < order.len() {
        if let Some(&server) = waiting.next() {
            attempts.push(async move { (server, attempt(pool, dialer, server, probes).await) });
        }
        if let Ok(Some((server, outcome))) = timeout(HEAD_START, attempts.next()).await {
            of_server(&pool.metrics.healthy, dialer.server(server)).set(outcome.is_ok().into());
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(failure) => failures.push((server, failure)),
            }
        }
    }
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
        causes.push(format!("{}: {cause}", dialer.server(server)));
    }
    Err(Failures { causes: causes.join("; "), unready })
}

async fn attempt(
    pool: &Pool,
    dialer: &Arc<Dialer>,
    server: usize,
    probes: u32,
) -> Result<Arc<Connection>, Failure> {
    let connection = Connection::open(dialer, server, Credential::Own, &pool.session())
        .await
        .map_err(Failure::Other)?;
    // kube-apiserver answers one anonymous request on a connection, which must not be a probe.
    let probes = if dialer.credentials.is_anonymous { 0 } else { probes };
    for _ in 0..probes {
        let readiness = connection.probe(&pool.settings.heartbeat, |_| ()).await;
        if let Some(cause) = connection.rejection.borrow().clone() {
            return Err(Failure::Other(cause));
        }
        if readiness.map_err(Failure::Other)? == Readiness::NotReady {
            return Err(Failure::NotReady(connection));
        }
    }
    Ok(connection)
}

/// Resolves when a server that is better than the one in use works.
async fn find_preferred(pool: &Pool, in_use: &Connection, readiness: Readiness) -> Arc<Connection> {
    let settings = &pool.settings;
    let better: Vec<usize> = match (readiness, settings.balance) {
        (Readiness::NotReady, _) if settings.servers.len() > 1 => {
            (0..settings.servers.len()).collect()
        }
        (_, Balance::Priority) if in_use.server > 0 => (0..in_use.server).collect(),
        _ => return std::future::pending().await,
    };
    let mut backoff = Backoff::new(settings.heartbeat.interval, settings.heartbeat.interval * 6);
    loop {
        sleep(backoff.next_delay()).await;
        let probes = settings.heartbeat.healthy_threshold;
        if let Ok(connection) = race(pool, &in_use.dialer, &better, probes).await {
            return connection;
        }
    }
}

/// Resolves when new credentials have made a connection. Until then the old one serves.
async fn find_renewed(
    pool: &Pool,
    in_use: &Connection,
    order: Vec<usize>,
    readiness: Readiness,
) -> (Arc<Connection>, Readiness) {
    let mut backoff = Backoff::new(FIRST_DELAY, pool.settings.heartbeat.interval * 6);
    let mut logged = String::new();
    loop {
        let dialer = pool.dialer_after(Some(&in_use.dialer)).await;
        match race(pool, &dialer, &order, 1).await {
            Ok(connection) => return (connection, Readiness::Ready),
            Err(Failures { unready: Some(connection), .. }) if readiness == Readiness::NotReady => {
                return (connection, readiness);
            }
            Err(Failures { causes, .. }) if causes != logged => {
                tracing::warn!(cause = causes, "the new credentials do not work");
                logged = causes;
            }
            Err(_) => {}
        }
        // The old connection still works, whatever the attempt has found.
        of_server(&pool.metrics.healthy, in_use.dialer.server(in_use.server)).set(1);
        pause(pool, &dialer, &mut backoff).await;
    }
}

//! Asks the member, once a period, how it is and what it serves.

use std::time::Duration;

use bothy_daemon::lock;
use http::{Request, header::ACCEPT};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Cluster, Complaint, Term,
    discovery::{self, Discovery},
    health::{Health, Streak},
};
use crate::works::rest::{Error, Result};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const DISCOVERY_WITHIN: Duration = Duration::from_secs(20);

/// The latest answers.
pub struct Survey {
    pub streak: Streak,
    pub version: Option<String>,
    /// None from a member that is not ready, whose list may lack what it has yet to load.
    pub discovery: Option<Discovery>,
}

pub async fn run(cluster: &Cluster, term: &Term) {
    term.registered().await;
    let (mut streak, mut complaint) = (None, Complaint::default());
    loop {
        let began = Instant::now();
        let checked = check(&cluster.client).await;
        let health = match &checked {
            Ok(_) if cluster.leads() => Health::Ready,
            Ok(_) => Health::Leaderless,
            Err(Error { code: 0, .. }) => Health::Unreachable,
            Err(Error { code: 401 | 403, .. }) => Health::Rejected,
            Err(_) => Health::NotReady,
        };
        let streak = *streak.insert(Streak::after(streak, health, began));
        let mut survey = Survey { streak, version: None, discovery: None };
        if health == Health::Ready {
            let discovery = timeout(DISCOVERY_WITHIN, discovery::read(&cluster.client));
            let (version, discovery) = tokio::join!(version(&cluster.client), discovery);
            let discovery = discovery.unwrap_or_else(|_| Err(silence()));
            match &discovery {
                Ok(found) if found.failed.is_empty() => complaint.clear(),
                Ok(found) => complaint.say(format!("the member cannot list {}", found.failures())),
                Err(error) => complaint.say(format!("cannot list the member's APIs: {error}")),
            }
            (survey.version, survey.discovery) = (version, Some(discovery.unwrap_or_default()));
        } else if let Err(error) = checked {
            // A failed /readyz lists every check, each on a line.
            let cause = error.message.replace("\\n", "\n");
            let cause: Vec<_> = cause.lines().filter(|line| !line.contains("[+]")).collect();
            complaint.say(format!("the member's health check fails: {}", cause.join("; ")));
        }
        *lock(&term.survey) = Some(survey);
        term.wake.notify_one();
        sleep_until(began + cluster.settings.period).await;
    }
}

async fn check(client: &kube::Client) -> Result<String> {
    match ask(client, "/readyz", "*/*").await {
        Err(Error { code: 404, .. }) => ask(client, "/healthz", "*/*").await,
        answer => answer,
    }
}

async fn version(client: &kube::Client) -> Option<String> {
    let answer = ask(client, "/version", "application/json").await.ok()?;
    let answer: Value = serde_json::from_str(&answer).ok()?;
    answer["gitVersion"].as_str().filter(|version| !version.is_empty()).map(String::from)
}

pub async fn ask(client: &kube::Client, path: &str, accept: &str) -> Result<String> {
    let request = Request::get(path).header(ACCEPT, accept).body(Vec::new());
    let answer = timeout(ANSWER_WITHIN, client.request_text(request.map_err(Error::other)?));
    Ok(answer.await.map_err(|_| silence())??)
}

fn silence() -> Error {
    Error::other("the API server did not answer in time")
}

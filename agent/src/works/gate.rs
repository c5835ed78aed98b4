//! What must hold before the member is touched: the change is on disk, the store is not behind
//! the member's record of what was applied, and that record has moved up.

use std::time::Duration;

use bothy_api::names::annotation::HELD_WORKS;
use bothy_daemon::{Backoff, lock};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use super::{
    conditions::{Verdict, has_answer},
    entry::Presence,
    fields::MANAGER,
    replica::Ledger,
    rest::{self, Detail, Rest, Verb, found},
    revision::Revision,
    state::State,
};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
/// How often the record is read while an operator's answer is awaited.
const HOLD_POLL: Duration = Duration::from_secs(2);
/// A round costs a sync of the disk and two requests, so in a burst each waits to gather more:
/// this long for every Work of the last round but one...
const GATHER_EACH: Duration = Duration::from_millis(20);
/// ...and this long at most.
const GATHER_AT_MOST: Duration = Duration::from_millis(250);
const NAMES_SHOWN: usize = 100;

/// Works that may be acted on, unless they have changed since.
pub struct Batch {
    pub uids: Vec<String>,
    /// The last change that is committed and recorded.
    pub cleared: u64,
    /// Why later ones are not.
    pub disk_fault: Option<String>,
}

pub struct Gate<'a> {
    state: &'a State,
    member: &'a Rest,
    name: String,
    /// The last change known to be on disk, and its revision.
    committed: (u64, Revision),
    /// How far the replica had come at the last attempt to commit.
    position: Revision,
    announced_hold: Option<String>,
    next_round: Instant,
}

impl<'a> Gate<'a> {
    pub fn new(state: &'a State, member: &'a Rest, cluster_name: &str) -> Self {
        let name = format!("bothy-works-{cluster_name}");
        let (committed, position) = Default::default();
        Self {
            state,
            member,
            name,
            committed,
            position,
            announced_hold: None,
            next_round: Instant::now(),
        }
    }

    /// Waits until Works are due and the way is clear for them.
    pub async fn next(&mut self) -> Batch {
        let state = self.state;
        let holding = || state.read(|replica| replica.held().len() > 0);
        while timeout(HOLD_POLL, state.to_apply.due()).await.is_err() && !holding() {}
        if self.next_round > Instant::now() {
            sleep_until(self.next_round).await;
        }

        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        let (mut uids, mut complaint) = (Vec::new(), None);
        loop {
            uids.extend(std::iter::from_fn(|| state.to_apply.take()));
            let disk_fault = self.commit().await.err();
            let mut asked = None;
            match self.check_record().await {
                Ok(true) => {
                    if complaint.is_some() {
                        info!("the member answers again");
                        state.to_apply.retry_now();
                    }
                    let others = u32::try_from(uids.len().saturating_sub(1)).unwrap_or(u32::MAX);
                    self.next_round = Instant::now() + (GATHER_EACH * others).min(GATHER_AT_MOST);
                    return Batch { uids, cleared: self.committed.0, disk_fault };
                }
                // A conflict means that the record changed while we looked.
                Ok(false) | Err(rest::Error { code: 409, .. }) => {}
                Err(error) => {
                    let name = &self.name;
                    let why =
                        format!("cannot use the member's ConfigMap kube-system/{name}: {error}");
                    if complaint.as_ref() != Some(&why) {
                        warn!("{why}");
                    }
                    uids.iter().for_each(|uid| explain_wait(state, uid, &why));
                    (complaint, asked) = (Some(why), error.retry_after);
                }
            }
            sleep(backoff.next_delay_after(asked)).await;
        }
    }

    async fn commit(&mut self) -> Result<(), String> {
        let now = self.state.read(|replica| (replica.changes, replica.header.revision.clone()));
        self.position = self.state.read(|replica| replica.position());
        // With no change since the start, all that we have came from the disk.
        if now.0 != self.committed.0 {
            self.state.commit().await?;
        }
        self.committed = now;
        Ok(())
    }

    /// Brings the member's record up to what is committed. False if it is too early for that.
    async fn check_record(&mut self) -> rest::Result<bool> {
        let path = format!("{CONFIG_MAPS}/{}", self.name);
        let record: Value = found(self.member.get(&path).await)?.unwrap_or_default();
        let recorded = record["data"]["revision"].as_str();
        let recorded: Option<Revision> = recorded.and_then(|text| serde_json::from_str(text).ok());
        if self.is_stale(recorded.as_ref()) {
            return Ok(false);
        }
        if self.state.read(|replica| replica.presumes_deletions()) {
            self.state.edit(|replica| replica.review_presumed(recorded.as_ref()));
            // The outcome must be on disk before the record that it rests on moves.
            return Ok(false);
        }
        let ours = &self.committed.1;
        let revision = recorded.filter(|old| *ours == Revision::default() || !old.is_behind(ours));
        let revision = serde_json::to_string(revision.as_ref().unwrap_or(ours))?;
        let hold = self.review_hold(record["metadata"]["annotations"][HELD_WORKS].as_str());
        let data = json!({"revision": revision, "held": hold});
        if ["revision", "held"].iter().all(|key| record["data"][key] == data[key]) {
            return Ok(true);
        }
        let (verb, path, metadata) = match record["metadata"]["resourceVersion"].as_str() {
            Some(version) => (Verb::Merge, path.as_str(), json!({"resourceVersion": version})),
            None => (Verb::Create, CONFIG_MAPS, json!({"name": self.name})),
        };
        let mut body = json!({"metadata": metadata, "data": data});
        if let (Verb::Create, None, Some(data)) = (verb, hold, body["data"].as_object_mut()) {
            data.remove("held");
        }
        let path = format!("{path}?fieldManager={MANAGER}");
        self.member.write::<Value>(verb, &path, &body, Detail::Whole).await.map(|_| true)
    }

    fn is_stale(&self, recorded: Option<&Revision>) -> bool {
        let ahead = recorded.filter(|recorded| self.position.is_behind(recorded));
        let mut behind = lock(&self.state.behind);
        if behind.as_ref() != ahead {
            *behind = ahead.cloned();
            if ahead.is_some() {
                warn!("the store is behind what was applied to the member; waiting for a sync");
                self.state.relist.notify_one();
            }
        }
        self.state.metrics.stale.set(ahead.is_some().into());
        ahead.is_some()
    }

    /// Acts on an operator's answer to a hold. Returns the notice for a hold that goes on.
    fn review_hold(&mut self, answer: Option<&str>) -> Option<String> {
        let (count, token, names) = self.state.read(|replica| {
            let held = replica.held().filter_map(|uid| replica.entries().get(uid));
            let names: Vec<_> = held.take(NAMES_SHOWN).map(|entry| entry.work.name()).collect();
            (replica.held().len(), replica.hold_token(), names.join(", "))
        });
        if count == 0 {
            return None;
        }
        let fate = match answer.and_then(|answer| answer.strip_suffix(&token)) {
            Some("delete-") => Some(Presence::Gone),
            Some("keep-") => Some(Presence::Abandoned),
            _ => None,
        };
        if let Some(fate) = fate {
            info!(works = count, answer, "an operator ended the hold on deletions");
            self.state.edit(|replica| replica.settle_hold(fate));
            return None;
        }
        let notice = format!(
            "holding the deletion of {count} Works that are missing from the control plane \
             ({names}). To delete their objects, run this in the member; to keep them, write keep \
             for delete: kubectl -n kube-system annotate --overwrite configmap {} \
             {HELD_WORKS}=delete-{token}",
            self.name
        );
        if self.announced_hold.replace(token.clone()) != Some(token) {
            warn!("{notice}");
        }
        Some(notice)
    }
}

/// Says on a Work why it is not being acted on, unless it already has its answer.
pub fn explain_wait(state: &State, uid: &str, why: &str) {
    state.edit(|replica| {
        let Some(entry) = replica.entries().get(uid) else { return };
        let verdict = Verdict::Waiting(why.into());
        let settled =
            entry.cleaned || (entry.suspended && entry.is_wanted()) || has_answer(&entry.work);
        if !settled && entry.verdict.as_ref() != Some(&verdict) {
            replica.passed(uid, entry.change, Ledger::default(), verdict);
        }
    });
}

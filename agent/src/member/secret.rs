//! Keeps the certificate in the state directory and the one in the member's Secret the same.
//!
//! That is how a standby, a pod with an empty volume, and karmada-agent come by a renewal.

use std::{pin::pin, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_daemon::{Backoff, lock};
use bothy_enrol::files;
use bothy_link::Timestamp;
use futures::TryStreamExt;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::info;

use super::{certificate::Keeper, document::Document};
use crate::{
    cluster::Complaint,
    works::rest::{Change, Detail, Error, Rest, Result, Verb},
};

/// Of the Secret, and of its key.
const NAME: &str = "karmada-kubeconfig";
const WATCH_SPAN: Duration = Duration::from_secs(1800);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Slows a contest with a tool that keeps putting the old content back.
const AFTER_WRITE: Duration = Duration::from_secs(1);

/// Where the Secret is.
#[derive(Clone, Debug)]
pub struct Place {
    pub namespace: String,
    /// Whether the agent was given this place. If not, it makes no Secret, and heeds one only if
    /// that is for the control plane that it knows.
    pub assigned: bool,
}

/// Whether replicas have one certificate between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Unknown,
    Alone,
    Shared,
}

pub struct Secret<'a> {
    pub place: &'a Place,
    pub context: Option<&'a str>,
    pub member: &'a Rest,
    pub keeper: &'a Keeper,
    pub sharing: &'a watch::Sender<Sharing>,
}

impl Secret<'_> {
    /// Never returns.
    pub async fn run(self) {
        let mut backoff = Backoff::new(Duration::from_millis(250), LONGEST_PAUSE);
        let mut complaint = Complaint::default();
        loop {
            let began = Instant::now();
            match self.session(&mut complaint).await {
                Ok(()) | Err(Error { code: 409 | 410, .. }) => {}
                Err(error) => {
                    complaint.say(format!("cannot keep the certificate in {self}: {error}"));
                    if error.code == 403 || *self.sharing.borrow() == Sharing::Unknown {
                        self.share(self.place.assigned && error.code != 403);
                    }
                }
            }
            if began.elapsed() > LONGEST_PAUSE {
                backoff.reset();
            }
            sleep(backoff.next_delay()).await;
        }
    }

    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", self.place.namespace)
    }

    fn share(&self, shared: bool) {
        self.sharing.send_replace(if shared { Sharing::Shared } else { Sharing::Alone });
    }

    /// Reads the Secret, then follows one watch to its end.
    async fn session(&self, complaint: &mut Complaint) -> Result<()> {
        let query = format!("{}?fieldSelector=metadata.name%3D{NAME}&", self.collection());
        let (mut secret, mut reloads) = (Value::Null, self.keeper.link.reloads());
        let listed = self.member.list(&query, Detail::Whole, |item| {
            secret = serde_json::from_str(item.get())?;
            Ok(())
        });
        let cursor = listed.await?;
        let mut events = pin!(self.member.watch(&query, &cursor, WATCH_SPAN).await?);
        loop {
            self.settle(&secret, complaint).await?;
            tokio::select! {
                biased;
                event = events.try_next() => match event? {
                    None => return Ok(()),
                    Some(event) if event.change == Change::Deleted => secret = Value::Null,
                    Some(event) if event.change == Change::Bookmark => {}
                    Some(event) => secret = serde_json::from_str(event.object.get())?,
                },
                Ok(()) = reloads.changed() => {}
            }
        }
    }

    /// The kubeconfig in `secret`, if there is one. An error if it is not this agent's.
    fn content(&self, secret: &Value) -> Result<Option<Document>, String> {
        let text = secret["data"][NAME].as_str().filter(|text| !text.is_empty());
        let Some(text) = text else { return Ok(None) };
        let document =
            Document::parse(&BASE64_STANDARD.decode(text).unwrap_or_default(), self.context)?;
        let (proof, user) = (document.proof()?, self.keeper.user());
        if proof.certificate.common_name != user {
            return Err(format!("is for {:?}, not for {user:?}", proof.certificate.common_name));
        }
        if !self.place.assigned
            && !self.keeper.in_use().is_some_and(|ours| ours.shares_authority(&proof))
        {
            return Err("is for another control plane".into());
        }
        Ok(Some(document))
    }

    /// Copies the certificate whichever way is due.
    async fn settle(&self, secret: &Value, complaint: &mut Complaint) -> Result<()> {
        let keeper = self.keeper;
        let theirs = match self.content(secret) {
            Ok(None) if secret.is_null() && !self.place.assigned => None,
            Ok(theirs) => Some(theirs),
            Err(why) => {
                complaint.say(format!("leaving {self} alone: its kubeconfig {why}"));
                None
            }
        };
        let Some(theirs) = theirs else {
            self.share(false);
            return Ok(());
        };

        let turn = keeper.turn.lock().await;
        let kept = files::read(&keeper.file).await.ok().flatten();
        let ours = kept.and_then(|text| Document::parse(&text, None).ok());
        let proof = |document: &Option<Document>| document.as_ref()?.proof().ok();
        let (our_proof, their_proof) = (proof(&ours), proof(&theirs));
        let certificates =
            [&our_proof, &their_proof].map(|proof| proof.as_ref().map(|p| &p.certificate));
        let in_use = keeper.link.certificate();
        let unshared = {
            let mut unshared = lock(&keeper.unshared);
            unshared.take_if(|(new, _)| Some(&new.certificate) == certificates[1]);
            unshared.clone().filter(|(new, _)| Some(new) == our_proof.as_ref())
        };
        let ahead = match (&our_proof, &their_proof) {
            (Some(ours), Some(theirs)) => {
                unshared.is_some() || ours.supersedes(theirs, Timestamp::now())
            }
            (ours, _) => ours.is_some(),
        };
        match (ours, theirs) {
            // What the link has passed over for a later --karmada-kubeconfig is of use to nobody.
            (Some(ours), theirs) if ahead && certificates[0] == in_use.as_ref() => {
                drop(turn);
                let elsewhere =
                    our_proof.zip(their_proof).is_some_and(|(a, b)| !a.shares_authority(&b));
                let moves = elsewhere || unshared.is_some_and(|(_, by_token)| by_token);
                self.share(true);
                self.write(
                    secret,
                    theirs.map_or_else(|| ours.excerpt(), |old| old.renewed(&ours, moves)),
                )
                .await?;
            }
            (_, Some(theirs))
                if !(ahead || keeper.is_given() && certificates[1] == in_use.as_ref()) =>
            {
                keeper.store(theirs.excerpt()).await.map_err(Error::other)?;
                if keeper.link.certificate() != in_use {
                    info!("took up the certificate in {self}");
                }
            }
            _ => {}
        }
        self.share(true);
        complaint.clear();
        Ok(())
    }

    async fn write(&self, secret: &Value, kubeconfig: String) -> Result<()> {
        let (data, collection) =
            (json!({NAME: BASE64_STANDARD.encode(kubeconfig)}), self.collection());
        if secret.is_null() {
            let metadata = json!({"namespace": self.place.namespace, "name": NAME});
            self.member.create(&collection, &json!({"metadata": metadata, "data": data})).await?;
        } else {
            let metadata = json!({"resourceVersion": secret["metadata"]["resourceVersion"]});
            let (path, patch) =
                (format!("{collection}/{NAME}"), json!({"metadata": metadata, "data": data}));
            self.member.write::<Value>(Verb::Merge, &path, &patch, Detail::Metadata).await?;
        }
        info!("wrote the certificate to {self}");
        sleep(AFTER_WRITE).await;
        Ok(())
    }
}

impl std::fmt::Display for Secret<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the Secret {}/{NAME}", self.place.namespace)
    }
}

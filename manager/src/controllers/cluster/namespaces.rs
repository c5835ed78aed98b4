//! The members' execution namespaces, and the two that they share.

use std::time::Duration;

use anyhow::{Context as _, Result};
use bothy_api::{
    cluster::{ELECTION_NAMESPACE, LEASE_NAMESPACE},
    names::execution_namespace,
};
use bothy_interpreter::{items, text};
use bothy_rest::{Detail, Error, Verb, found};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tracing::info;

use super::keeper::Keeper;
use crate::cache::{Cached, Source};

pub const PATH: &str = "/api/v1/namespaces";
pub const SHARED: [&str; 2] = [LEASE_NAMESPACE, ELECTION_NAMESPACE];
/// kube-controller-manager starts on a deleted namespace after five seconds.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Namespace {
    pub name: String,
    pub is_deleted: bool,
    /// Whether a namespace controller has reported on its deletion.
    pub is_attended: bool,
    /// Whether it has the label of those that are made for members.
    pub is_ours: bool,
    /// The whole of one that is deleted, to be finalized.
    whole: Option<Value>,
}

impl From<Value> for Namespace {
    fn from(namespace: Value) -> Self {
        let metadata = &namespace["metadata"];
        let is_deleted = metadata["deletionTimestamp"].is_string();
        Self {
            name: text(&metadata["name"]).into(),
            is_deleted,
            is_attended: !items(&namespace["status"]["conditions"]).is_empty(),
            is_ours: metadata["labels"]["karmada.io/system"] == "true",
            whole: is_deleted.then_some(namespace),
        }
    }
}

impl Cached for Namespace {
    const SOURCE: Source = Source::BuiltIn(PATH);

    fn is_wanted(&self) -> bool {
        SHARED.contains(&self.name.as_str()) || self.member().is_some()
    }
}

impl Namespace {
    /// Whose execution namespace it is.
    pub fn member(&self) -> Option<&str> {
        self.name.strip_prefix(&execution_namespace(""))
    }
}

impl Keeper<'_> {
    /// Makes a namespace, and says whether that was not there.
    pub async fn make_namespace(&self, namespace: &Value) -> Result<bool> {
        let name = text(&namespace["metadata"]["name"]);
        match self.context.api.write_tersely(Verb::Create, PATH, namespace).await {
            Err(Error { code: 409, .. }) => Ok(false),
            made => {
                let made = made.with_context(|| format!("cannot create the namespace {name}"))?;
                self.namespaces.reaches(&made.version).await;
                Ok(true)
            }
        }
    }

    /// Whether it is deleted, and plainly no kube-controller-manager sees to that. While that is in
    /// doubt, `key` is looked at again.
    pub fn is_forsaken(&self, key: &str, namespace: &Namespace) -> bool {
        if !namespace.is_deleted || namespace.is_attended {
            return false;
        }
        let left = PATIENCE.checked_sub(self.terminating.read(&namespace.name));
        left.inspect(|left| self.queue.push_after(key, *left)).is_none()
    }

    /// Ends a namespace if it is forsaken.
    pub async fn finalize(&self, key: &str, namespace: &Namespace) -> Result<()> {
        let name = &namespace.name;
        let Some(whole) = namespace.whole.as_ref().filter(|_| self.is_forsaken(key, namespace))
        else {
            return Ok(());
        };
        let (mut body, all) = (whole.clone(), items(&whole["spec"]["finalizers"]));
        let others = Vec::from_iter(all.iter().filter(|one| *one != "kubernetes"));
        if others.len() == all.len() {
            return Ok(());
        }
        body["spec"] = json!({"finalizers": others});
        let path = format!("{PATH}/{name}/finalize");
        let written =
            self.context.api.write::<IgnoredAny>(Verb::Replace, &path, &body, Detail::Whole);
        found(written.await).with_context(|| format!("cannot finalize the namespace {name}"))?;
        info!(namespace = name, "finalized a namespace that no kube-controller-manager saw to");
        Ok(())
    }
}

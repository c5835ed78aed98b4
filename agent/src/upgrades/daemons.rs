//! What a node's owner asks for a DaemonSet's pod. The manager does the work, so it needs the link.

use bothy_api::{
    daemon_set::{self, IMAGE_READY, PULL_FAILED, PULLING, Phase, REQUEST, Record},
    ota::Action,
};
use bothy_wire::Message;
use serde_json::json;

use super::{
    Upgrades,
    pod::{ANNOTATIONS, Condition, Pod},
    upstream::Trouble,
};

#[derive(Debug, PartialEq)]
pub enum Write {
    Nothing,
    Condition(&'static str, Condition),
    /// All that yurt-manager knows.
    Delete,
}

pub fn records(node: &Message) -> Vec<Record> {
    node.entries(ANNOTATIONS).iter().filter_map(|(key, value)| Record::read(key, value)).collect()
}

pub fn plan(action: Action, pod: &Pod, record: Option<&Record>) -> Result<Write, String> {
    let hash = pod.offer().unwrap_or_default();
    let ask = |kind, holds, reason: &str, hash| {
        let message = daemon_set::message(hash);
        Ok(Write::Condition(kind, Condition { holds, reason: reason.into(), message }))
    };
    let images = pod.images.as_ref().filter(|images| images.revision() == hash);
    let phase = record.map(|record| record.phase);
    let busy = matches!(phase, Some(Phase::Pulling | Phase::Upgrading | Phase::RollingBack));
    // bothy-manager pulls first, so what the pod says of an earlier offer's images is no obstacle.
    let said = if record.is_some() { images } else { pod.images.as_ref() };
    let unpulled = said.filter(|_| !images.is_some_and(|images| images.holds));
    match (action, record) {
        (Action::Pull, _) if images.is_some_and(|it| it.holds || it.reason == PULLING) => {
            Ok(Write::Nothing)
        }
        (Action::Pull, _) => ask(IMAGE_READY, false, "", hash),
        (Action::Rollback, None) => {
            Err("only bothy-manager rolls back a pod of a DaemonSet".into())
        }
        (Action::Rollback, Some(record)) => match record.phase {
            Phase::Upgrading if pod.revision == record.attempted => {
                ask(REQUEST, true, daemon_set::ROLLBACK, &pod.revision)
            }
            _ if busy => Err("another change is under way".into()),
            _ if record.previous.is_empty() => Err("there is no revision to roll back to".into()),
            _ => ask(REQUEST, true, daemon_set::ROLLBACK, &pod.revision),
        },
        _ if busy => Err("another change is under way".into()),
        (Action::Upgrade, Some(record))
            if matches!(record.phase, Phase::Failed | Phase::RolledBack)
                && record.attempted == hash =>
        {
            let why = if record.reason.is_empty() { "it was rolled back" } else { &record.reason };
            Err(format!("revision {hash} has failed: {why}; `apply --retry` tries it again"))
        }
        (Action::Retry, Some(_)) => ask(REQUEST, true, daemon_set::UPGRADE, hash),
        _ if let Some(Condition { reason, message, .. }) = unpulled => {
            let how =
                if reason == PULL_FAILED { "could not be pulled" } else { "are not pulled yet" };
            Err(format!("the images of {hash} {how}; {IMAGE_READY} says {message:?}"))
        }
        (_, Some(_)) => ask(REQUEST, true, daemon_set::UPGRADE, hash),
        (_, None) => Ok(Write::Delete),
    }
}

impl Upgrades {
    pub(super) async fn act_on_daemon(&self, action: Action, pod: &Pod) -> Result<(), Trouble> {
        let records = records(&self.get_metadata(&self.node_path()).await?);
        let record = records.iter().find(|record| record.uid == pod.owner.uid);
        let refuse = |why| Trouble::Refused(format!("pod {}/{}: {why}", pod.namespace, pod.name));
        match plan(action, pod, record).map_err(refuse)? {
            Write::Nothing => Ok(()),
            Write::Condition(kind, condition) => {
                self.set_condition(pod, kind, Some(&condition)).await
            }
            Write::Delete => self
                .delete(&pod.path(), &json!({"preconditions": {"uid": pod.uid}}))
                .await
                .map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pull_of_an_earlier_offer_does_not_bar_the_next() {
        let said = |holds, reason: &str, hash| Condition {
            holds,
            reason: reason.into(),
            message: daemon_set::message(hash),
        };
        for images in [said(true, daemon_set::PULLED, "2"), said(false, PULL_FAILED, "2")] {
            let pod =
                Pod { need: Some(said(true, "", "3")), images: Some(images), ..Pod::default() };
            let asked = Write::Condition(REQUEST, said(true, daemon_set::UPGRADE, "3"));
            assert_eq!(plan(Action::Upgrade, &pod, Some(&Record::default())), Ok(asked));
        }
    }
}

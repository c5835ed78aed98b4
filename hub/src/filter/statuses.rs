//! Learns local pods' addresses and readiness from the statuses that kubelet tries to write.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc, time::Duration};

use bothy_wire::{Field, Message};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{
    Input,
    fields::{UID, VERSION},
};
use crate::{
    cache::Cache,
    request::Resource,
    view::{Replica, item_key},
};

const NAME: &str = "statuses";
const MAX_PODS: usize = 1024;
/// With the link up, kubelet has by now repeated its write and the controllers have acted on it.
const CAUGHT_UP: Duration = Duration::from_secs(60);
const STATUS: Field = Field("status", 3);

/// What kubelet says of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PodStatus {
    /// Empty if the write names none.
    pub uid: String,
    pub addresses: Vec<IpAddr>,
    pub ready: Option<bool>,
    /// The pod's version, once upstream has this status. Endpoints from after it are upstream's word.
    pub written: Option<u64>,
}

impl PodStatus {
    /// Reads a pod, or a strategic merge patch of one.
    fn of(pod: &Message) -> Self {
        let mut listed = pod.each(&[STATUS, Field("podIPs", 12)]);
        listed.retain(|entry| entry.text(&[Field("$patch", 0)]) != "delete");
        let listed = listed.iter().map(|entry| entry.text(&[Field("ip", 1)]));
        let addresses = std::iter::once(pod.text(&[STATUS, Field("podIP", 6)])).chain(listed);
        let mut addresses: Vec<IpAddr> = addresses.filter_map(|text| text.parse().ok()).collect();
        addresses.dedup_by_key(|address| address.is_ipv4());
        addresses.truncate(2);
        let conditions = pod.each(&[STATUS, Field("conditions", 2)]);
        let ready = conditions.iter().find(|c| c.text(&[Field("type", 1)]) == "Ready");
        let ready = ready.map(|c| c.text(&[Field("status", 2)])).filter(|text| !text.is_empty());
        let (uid, ready) = (pod.text(UID).chars().take(64).collect(), ready.map(|r| r == "True"));
        Self { uid, addresses, ready, written: None }
    }

    fn complete(&mut self, held: Self) {
        if self.uid == held.uid {
            self.ready = self.ready.or(held.ready);
            if self.addresses.is_empty() {
                self.addresses = held.addresses;
            }
        }
    }
}

impl Cache {
    /// Notes a write of a pod's status that upstream has not taken.
    pub fn note_unwritten(&self, pod: &Resource, write: &Message) {
        let (key, mut status) = (item_key(&pod.namespace, &pod.name), PodStatus::of(write));
        // A patch leaves out what upstream's pod has, which its endpoints may not have yet.
        let held = |pods: &Replica| {
            Some(PodStatus::of(&Message::new(pods.shape.encoding, pods.items.get(&key)?.clone())))
        };
        let pods = self.views.get(&self.node_pods().name());
        if let Some(held) = pods.and_then(|pods| pods.state().replica.as_ref().and_then(held)) {
            status.complete(held);
        }
        self.change_statuses(|pods| {
            if status.addresses.is_empty() && status.ready.is_none() {
                pods.remove(&key);
            } else if pods.len() < MAX_PODS || pods.contains_key(&key) {
                pods.insert(key, status);
            }
        });
    }

    /// Notes upstream's answer to one. Only a pod that upstream was behind on is of interest.
    pub fn note_written(&self, pod: &Resource, answer: &Message) {
        let key = item_key(&pod.namespace, &pod.name);
        if self.filters.inputs.borrow().pods.contains_key(&key) {
            let written = Some(answer.text(VERSION).parse().unwrap_or_default());
            let status = PodStatus { written, ..PodStatus::of(answer) };
            self.change_statuses(|pods| drop(pods.insert(key, status)));
        }
    }

    fn change_statuses(&self, change: impl FnOnce(&mut BTreeMap<String, PodStatus>)) {
        let before = self.filters.inputs.borrow().clone();
        self.filters.update(Input::Pods, |inputs| change(&mut inputs.pods));
        let pods = &self.filters.inputs.borrow().pods;
        if *pods != before.pods {
            let header = serde_json::to_vec(pods).unwrap_or_default();
            self.catalog.store.replace(NAME, header.into(), Vec::new());
        }
    }

    /// Takes up what was noted before a restart, which kubelet may have outlived.
    pub async fn load_statuses(&self) {
        let stored = self.catalog.store.load(NAME).await;
        let pods = stored.and_then(|stored| serde_json::from_slice(&stored.header).ok());
        self.filters.update(Input::Pods, |inputs| inputs.pods = pods.unwrap_or_default());
    }

    /// Lets go of each status once the link has been up for long enough since it last changed.
    pub async fn expire_statuses(&self) {
        let mut inputs = self.filters.inputs.subscribe();
        while inputs.wait_for(|inputs| !inputs.pods.is_empty()).await.is_ok() {
            self.online().await;
            let seen = Arc::clone(&inputs.borrow());
            tokio::select! {
                () = self.link.unreachable() => {}
                () = sleep(CAUGHT_UP) => self.change_statuses(|pods| {
                    pods.retain(|key, status| seen.pods.get(key) != Some(status));
                }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bothy_wire::Encoding;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_says_only_what_it_sets() {
        let ready = |status| json!([{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": status}]);
        let moved =
            json!([{"ip": "10.0.0.9"}, {"$patch": "delete", "ip": "fd00::1"}, {"ip": "fd00::9"}]);
        for (status, addresses, expected) in [
            (json!({"podIP": "10.0.0.9", "podIPs": moved}), &["10.0.0.9", "fd00::9"][..], None),
            (
                json!({"podIP": null, "podIPs": null, "conditions": ready("False")}),
                &[],
                Some(false),
            ),
            (json!({"podIP": "nonsense", "conditions": ready("True")}), &[], Some(true)),
            (json!({"conditions": [{"type": "Ready", "lastTransitionTime": "2026"}]}), &[], None),
            (json!(7), &[], None),
        ] {
            let patch = json!({"metadata": {"uid": "u"}, "status": status}).to_string();
            let read = PodStatus::of(&Message::new(Encoding::Json, patch.into()));
            let found: Vec<_> = read.addresses.iter().map(IpAddr::to_string).collect();
            assert_eq!((&*read.uid, read.ready), ("u", expected), "{status}");
            assert_eq!(found, addresses, "{status}");
        }
    }
}

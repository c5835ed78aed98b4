//! Learns local pods' addresses and readiness from the statuses that kubelet tries to write.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_wire::{Field, Message};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{
    Input, Inputs,
    chain::{Kind, local_endpoints},
    fields::{UID, VERSION},
};
use crate::{
    cache::Cache,
    request::Resource,
    view::{Phase, item_key},
};

const NAME: &str = "statuses";
pub(crate) const MAX_PODS: usize = 1024;
pub(crate) const MAX_FORMER: usize = 8;
/// kubelet repeats a write every 10 s. After this long without one, it has no more to say.
const GIVEN_UP: Duration = Duration::from_secs(60);
const FIRST_LOOK: Duration = Duration::from_secs(2);
const STATUS: Field = Field("status", 3);

/// What kubelet says of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodStatus {
    /// Empty if the write names none.
    pub uid: String,
    pub addresses: Vec<IpAddr>,
    pub ready: Option<bool>,
    /// The pod's version, once upstream has this status.
    pub written: Option<u64>,
    /// The addresses that it no longer has.
    pub former: Vec<IpAddr>,
}

impl PodStatus {
    /// Reads a pod, or a strategic merge patch of one.
    pub fn of(pod: &Message) -> Self {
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
        Self { uid, addresses, ready, written: None, former: Vec::new() }
    }

    /// Whether an endpoint at `address`, in an object of `version`, is from before this status.
    /// A later object may still be, since it may have been written for another pod.
    pub fn outdates(&self, version: u64, address: &str) -> bool {
        self.written.is_none_or(|written| version < written)
            || address.parse().is_ok_and(|address| self.former.contains(&address))
    }

    fn succeed<'a>(&mut self, earlier: impl Iterator<Item = &'a Self>) {
        let earlier = earlier.filter(|earlier| earlier.uid == self.uid);
        for address in earlier.flat_map(|earlier| earlier.addresses.iter().chain(&earlier.former)) {
            if !self.addresses.contains(address) && !self.former.contains(address) {
                self.former.push(*address);
            }
        }
        self.former.truncate(MAX_FORMER);
    }
}

/// A write of a pod's status that is on its way.
pub(crate) struct StatusWrite {
    key: String,
    new: PodStatus,
    /// What upstream had before.
    old: Option<PodStatus>,
}

impl Cache {
    pub fn status_write(&self, pod: &Resource, body: &Message) -> StatusWrite {
        let (key, mut new) = (item_key(&pod.namespace, &pod.name), PodStatus::of(body));
        let old = self.pod(&key).map(|pod| PodStatus::of(&pod)).filter(|old| old.uid == new.uid);
        // A patch leaves out what upstream's pod has, which its endpoints may not have yet.
        if let Some(old) = &old {
            new.ready = new.ready.or(old.ready);
            if new.addresses.is_empty() {
                new.addresses = old.addresses.clone();
            }
        }
        StatusWrite { key, new, old }
    }

    fn pod(&self, key: &str) -> Option<Message> {
        let view = self.views.get(&self.node_pods().name())?;
        let state = view.state();
        let pods = state.replica.as_ref()?;
        Some(Message::new(pods.shape.encoding, pods.items.get(key)?.clone()))
    }

    /// Notes that upstream has not taken it.
    pub fn note_unwritten(&self, write: &StatusWrite) {
        self.filters.unwritten.notify_one();
        self.note(write, write.new.clone());
    }

    /// Notes upstream's answer, if the link could go before the endpoints have followed a move.
    pub fn note_written(&self, write: &StatusWrite, answer: &Message) {
        let written = Some(answer.text(VERSION).parse().unwrap_or_default());
        let status = PodStatus { written, ..PodStatus::of(answer) };
        let mut old = write.old.iter().flat_map(|old| &old.addresses);
        if old.any(|old| !status.addresses.contains(old))
            || self.filters.inputs.borrow().pods.contains_key(&write.key)
        {
            self.note(write, status);
        }
    }

    fn note(&self, StatusWrite { key, old, .. }: &StatusWrite, mut status: PodStatus) {
        self.change_statuses(|pods| {
            status.succeed(old.iter().chain(pods.get(key)));
            if status.addresses.is_empty() && status.ready.is_none() && status.former.is_empty() {
                pods.remove(key);
            } else if pods.len() < MAX_PODS || pods.contains_key(key) {
                pods.insert(key.clone(), status);
            }
        });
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

    /// Lets go of each status once upstream has caught up with it, or never will.
    pub async fn expire_statuses(&self) {
        tokio::join!(self.expire(true), self.expire(false));
    }

    /// Does so for those that are `written`, or are not, whenever the link is up.
    async fn expire(&self, written: bool) {
        let mut inputs = self.filters.inputs.subscribe();
        let has =
            |inputs: &Arc<Inputs>| inputs.pods.values().any(|p| p.written.is_some() == written);
        while inputs.wait_for(has).await.is_ok() {
            self.online().await;
            tokio::select! {
                () = self.link.unreachable() => {}
                () = self.expire_written(), if written => {}
                () = self.expire_unwritten(), if !written => {}
            }
        }
    }

    async fn expire_written(&self) {
        let mut backoff = Backoff::new(FIRST_LOOK, GIVEN_UP);
        while self.filters.inputs.borrow().pods.values().any(|pod| pod.written.is_some()) {
            sleep(backoff.next_delay()).await;
            self.drop_caught_up();
        }
    }

    async fn expire_unwritten(&self) {
        while timeout(GIVEN_UP, self.filters.unwritten.notified()).await.is_ok() {}
        self.change_statuses(|pods| pods.retain(|_, pod| pod.written.is_some()));
    }

    fn drop_caught_up(&self) {
        let (inputs, mut behind) = (self.filters.inputs.borrow().clone(), Vec::new());
        let is_changed = |(kind, object): &(Kind, Message), inputs: &Inputs| {
            let mut shown = object.clone();
            local_endpoints::FILTER.rule(*kind).map(|rule| rule(&mut shown, inputs));
            shown != *object
        };
        for view in self.views.all() {
            let kind = Kind::of(&view.key.collection);
            let Some(kind) = kind.filter(|kind| local_endpoints::FILTER.rule(*kind).is_some())
            else {
                continue;
            };
            let state = view.state();
            let Some(replica) = &state.replica else { continue };
            if state.phase != Phase::Live {
                return;
            }
            let all = replica
                .items
                .values()
                .map(|item| Message::new(replica.shape.encoding, item.clone()));
            behind.extend(all.map(|object| (kind, object)).filter(|it| is_changed(it, &inputs)));
        }
        let mut alone = Inputs { elsewhere: BTreeMap::new(), ..Inputs::clone(&inputs) };
        self.change_statuses(|pods| {
            pods.retain(|key, pod| {
                alone.pods = [(key.clone(), pod.clone())].into();
                // Between two addresses, a pod must not lose track of the old one.
                let moving = pod.addresses.is_empty() && self.pod(key).is_some();
                pod.written.is_none() || moving || behind.iter().any(|it| is_changed(it, &alone))
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use bothy_wire::Encoding;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_outdates_older_endpoints_and_former_addresses() {
        let at = |address: &str| PodStatus {
            addresses: vec![address.parse().unwrap()],
            ..PodStatus::default()
        };
        let (mut second, mut third) = (at("10.0.0.2"), at("10.0.0.3"));
        second.succeed([&at("10.0.0.1"), &at("10.0.0.3")].into_iter());
        third.succeed([&second].into_iter());
        for (written, version, address, outdated) in [
            (None, 99, "10.0.0.9", true),
            (Some(50), 49, "10.0.0.9", true),
            (Some(50), 51, "10.0.0.1", true),
            (Some(50), 51, "10.0.0.2", true),
            (Some(50), 51, "10.0.0.3", false),
            (Some(50), 51, "10.0.0.9", false),
        ] {
            let status = PodStatus { written, ..third.clone() };
            assert_eq!(
                status.outdates(version, address),
                outdated,
                "{written:?} {version} {address}"
            );
        }
    }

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

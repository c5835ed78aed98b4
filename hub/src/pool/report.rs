//! What a hub tells a neighbour of its own node.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::IpAddr,
    sync::{Arc, Mutex},
};

use bothy_daemon::lock;
use bothy_wire::Message;
use serde::{Deserialize, Serialize};

use crate::{
    cache::Cache,
    filter::{Input, MAX_FORMER, MAX_PODS, PodStatus, Pods},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Report {
    /// Whether it reaches the control plane.
    pub online: bool,
    /// Whether a kubelet has used it, and has since fallen silent.
    pub kubelet_silent: bool,
    /// That of its pods.
    pub digest: u64,
    /// That of the receiver's pods, as the sender has them.
    pub has: u64,
    /// Left out if the receiver has them.
    pub pods: Option<Arc<Pods>>,
}

impl Report {
    /// Keeps it within a sender's limits. It also drops the addresses that the API server would refuse
    /// in an endpoint: they would have kube-proxy send traffic to the receiver's own loopback.
    pub fn vetted(mut self) -> Self {
        if let Some(pods) = self.pods.as_mut().map(Arc::make_mut) {
            if pods.noted.len().max(pods.known.len()) > MAX_PODS {
                *pods = Pods::default();
            }
            for pod in pods.noted.values_mut().chain(pods.known.values_mut()) {
                pod.addresses = pod.addresses.iter().copied().filter(is_routable).take(2).collect();
                pod.former = pod.former.iter().copied().take(MAX_FORMER).collect();
            }
        }
        self
    }
}

fn is_routable(address: &IpAddr) -> bool {
    let is_local = match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_broadcast(),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.to_ipv4_mapped().is_some(),
    };
    !(is_local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

/// The node's pods with their digest, and what they were made from.
#[derive(Default)]
pub(super) struct Latest(Mutex<Option<(Made, Arc<Pods>, u64)>>);

type Made = (Option<(u64, u64)>, u64);

impl Cache {
    /// For a neighbour whose pods this hub `has`, and which has those with the digest `known`.
    pub(super) fn report(&self, has: u64, known: u64) -> Report {
        let (pods, digest) = self.own_pods();
        let (online, kubelet_silent) = (self.link.is_up(), self.kubelet_is_silent());
        Report { online, kubelet_silent, digest, has, pods: (known != digest).then_some(pods) }
    }

    fn own_pods(&self) -> (Arc<Pods>, u64) {
        let (view, inputs) =
            (self.views.get(&self.node_pods().name()), self.filters.inputs.borrow().clone());
        let state = view.as_ref().map(|view| view.state());
        let replica = state.as_ref().and_then(|state| state.replica.as_ref());
        let replica = replica.filter(|it| it.items.len() <= MAX_PODS && self.may_serve());
        let since = replica.map(|replica| replica.unchanged_since);
        let made =
            (state.as_ref().map(|it| it.epoch).zip(since), inputs.digests[Input::Pods as usize]);
        let mut latest = lock(&self.pool.own_pods.0);
        if let Some((_, pods, digest)) = latest.as_ref().filter(|latest| latest.0 == made) {
            return (pods.clone(), *digest);
        }
        let known = replica.iter().flat_map(|replica| {
            let others = replica.items.iter().filter(|(key, _)| !inputs.pods.contains_key(*key));
            others.map(|(key, pod)| {
                (key.clone(), PodStatus::of(&Message::new(replica.shape.encoding, pod.clone())))
            })
        });
        let pods = Arc::new(Pods {
            noted: inputs.pods.clone(),
            known: known.collect(),
            complete_at: since,
        });
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&pods).max(1);
        *latest = Some((made, pods.clone(), digest));
        (pods, digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_cannot_name_an_address_that_leads_back_to_the_node() {
        let all =
            "10.1.2.3 fd00::9 127.0.0.1 ::1 0.0.0.0 169.254.2.1 fe80::1 224.0.0.1 ::ffff:127.0.0.1";
        let addresses = all.split(' ').map(|address| address.parse().unwrap()).collect();
        let noted = [("n/web".into(), PodStatus { addresses, ..PodStatus::default() })].into();
        let pods = Some(Arc::new(Pods { noted, ..Pods::default() }));
        let vetted = Report { pods, ..Report::default() }.vetted().pods.unwrap();
        let left = Vec::from_iter(vetted.noted["n/web"].addresses.iter().map(IpAddr::to_string));
        assert_eq!(left, ["10.1.2.3", "fd00::9"]);
    }

    #[test]
    fn a_report_of_more_pods_than_a_node_has_counts_for_none() {
        let known = (0..=MAX_PODS).map(|n| (n.to_string(), PodStatus::default())).collect();
        let pods = Some(Arc::new(Pods { known, complete_at: Some(9), ..Pods::default() }));
        assert_eq!(Report { pods, ..Report::default() }.vetted().pods, Some(Arc::default()));
    }
}

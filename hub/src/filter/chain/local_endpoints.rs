//! Gives this node's pods the addresses and readiness that kubelet could not tell upstream of.

use std::net::IpAddr;

use bothy_wire::{Field, Message, Value};

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{VERSION, key, slice, subset},
    statuses::PodStatus,
};

pub const FILTER: Filter = Filter {
    name: "localendpoints",
    components: &["kube-proxy", "coredns", "nginx-ingress-controller"],
    edge_only: true,
    reads: &[Input::Pods, Input::Services],
    rules: &[(Kind::EndpointSlice, update_slice), (Kind::Endpoints, update_endpoints)],
};

/// The status of the pod that `target` refers to, if it is news to this endpoint.
fn status<'a>(
    inputs: &'a Inputs,
    target: &Message,
    version: u64,
    address: &str,
) -> Option<&'a PodStatus> {
    let text = |name, number| target.text(&[Field(name, number)]).into_owned();
    let (kind, uid) = (text("kind", 1), text("uid", 4));
    let pod = inputs.pods.get(&format!("{}/{}", text("namespace", 2), text("name", 3)))?;
    let same = kind == "Pod" && (uid.is_empty() || pod.uid.is_empty() || uid == pod.uid);
    (same && pod.outdates(version, address)).then_some(pod)
}

fn update_slice(slice: &mut Message, inputs: &Inputs) -> Verdict {
    if inputs.pods.is_empty() {
        return Verdict::Show;
    }
    let (whole, version) = (slice.clone(), slice.text(VERSION).parse().unwrap_or_default());
    let always_ready = inputs.service(&slice::service(slice)).publishes_unready;
    slice.edit_each(slice::ENDPOINTS, |endpoint| {
        let target = endpoint.get(&[Field("targetRef", 4)]);
        let address = endpoint.texts(slice::ADDRESSES).into_iter().next().unwrap_or_default();
        let Some(pod) = status(inputs, &target, version, &address) else { return };
        if let Some(address) = pod.addresses.iter().find(|address| slice::takes(&whole, **address))
        {
            endpoint.set_all(slice::ADDRESSES, &[Value::Text(&address.to_string())]);
        }
        if let Some(serving) = pod.ready {
            let ending = endpoint.flag(&[slice::CONDITIONS, Field("terminating", 3)]) == Some(true);
            endpoint.set(slice::READY, Value::Flag(always_ready || serving && !ending));
            endpoint.set(&[slice::CONDITIONS, Field("serving", 2)], Value::Flag(serving));
        }
    });
    Verdict::Show
}

fn update_endpoints(endpoints: &mut Message, inputs: &Inputs) -> Verdict {
    const IP: &[Field] = &[Field("ip", 1)];
    if inputs.pods.is_empty() {
        return Verdict::Show;
    }
    let version = endpoints.text(VERSION).parse().unwrap_or_default();
    let always_ready = inputs.service(&key(endpoints)).publishes_unready;
    endpoints.edit_each(subset::SUBSETS, |subset| {
        let (mut ready, mut unready) = (Vec::new(), Vec::new());
        for (list, was_ready) in [(subset::READY, true), (subset::UNREADY, false)] {
            for mut at in subset.each(list) {
                let pod = status(inputs, &at.get(&[Field("targetRef", 2)]), version, &at.text(IP));
                let family = at.text(IP).parse().ok().map(|old: IpAddr| old.is_ipv4());
                let mut addresses = pod.iter().flat_map(|pod| &pod.addresses);
                if let Some(address) = addresses.find(|new| Some(new.is_ipv4()) == family) {
                    at.set(IP, Value::Text(&address.to_string()));
                }
                let is_ready =
                    pod.and_then(|pod| pod.ready).map_or(was_ready, |r| r || always_ready);
                if is_ready { &mut ready } else { &mut unready }.push(Value::Message(at));
            }
        }
        subset.set_all(subset::READY, &ready);
        subset.set_all(subset::UNREADY, &unready);
    });
    Verdict::Show
}

//! Gives the pods of this node and its neighbours the addresses and readiness that their kubelets
//! could not tell upstream of.

use std::net::IpAddr;

use bothy_wire::{Field, Message, Value};

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    elsewhere::{Claim, News},
    fields::{VERSION, key, slice, subset},
};

pub const FILTER: Filter = Filter {
    name: "localendpoints",
    components: &["kube-proxy", "coredns", "nginx-ingress-controller"],
    edge_only: true,
    reads: &[Input::Pods, Input::Services],
    rules: &[(Kind::EndpointSlice, update_slice), (Kind::Endpoints, update_endpoints)],
};

/// What is news to an endpoint on `node`. A neighbour speaks only for the endpoints on it.
fn news<'a>(
    inputs: &'a Inputs,
    target: &Message,
    node: &str,
    version: u64,
    address: &str,
) -> Option<News<'a>> {
    let text = |name, number| target.text(&[Field(name, number)]).into_owned();
    let pod =
        (text("kind", 1) == "Pod").then(|| format!("{}/{}", text("namespace", 2), text("name", 3)));
    let claim = Claim { pod, uid: &text("uid", 4), address, version };
    claim.news(&inputs.pods).or_else(|| inputs.elsewhere.get(node)?.news(&claim))
}

fn update_slice(slice: &mut Message, inputs: &Inputs) -> Verdict {
    if inputs.pods.is_empty() && inputs.elsewhere.is_empty() {
        return Verdict::Show;
    }
    let (whole, version) = (slice.clone(), slice.text(VERSION).parse().unwrap_or_default());
    let always_ready = inputs.service(&slice::service(slice)).publishes_unready;
    slice.retain(slice::ENDPOINTS, |endpoint| {
        let target = endpoint.get(&[Field("targetRef", 4)]);
        let address = endpoint.texts(slice::ADDRESSES).into_iter().next().unwrap_or_default();
        let node = slice::node(endpoint).unwrap_or_default();
        let pod = match news(inputs, &target, &node, version, &address) {
            Some(News::Status(pod)) => pod,
            Some(News::Gone) => return always_ready,
            None => return true,
        };
        if let Some(address) = pod.addresses.iter().find(|address| slice::takes(&whole, **address))
        {
            endpoint.set_all(slice::ADDRESSES, &[Value::Text(&address.to_string())]);
        }
        if let Some(serving) = pod.ready {
            let ending = endpoint.flag(&[slice::CONDITIONS, Field("terminating", 3)]) == Some(true);
            endpoint.set(slice::READY, Value::Flag(always_ready || serving && !ending));
            endpoint.set(&[slice::CONDITIONS, Field("serving", 2)], Value::Flag(serving));
        }
        true
    });
    Verdict::Show
}

fn update_endpoints(endpoints: &mut Message, inputs: &Inputs) -> Verdict {
    const IP: &[Field] = &[Field("ip", 1)];
    if inputs.pods.is_empty() && inputs.elsewhere.is_empty() {
        return Verdict::Show;
    }
    let version = endpoints.text(VERSION).parse().unwrap_or_default();
    let always_ready = inputs.service(&key(endpoints)).publishes_unready;
    endpoints.retain(subset::SUBSETS, |subset| {
        let (mut ready, mut unready, mut dropped) = (Vec::new(), Vec::new(), false);
        for (list, was_ready) in [(subset::READY, true), (subset::UNREADY, false)] {
            for mut at in subset.each(list) {
                let target = at.get(&[Field("targetRef", 2)]);
                let pod = match news(inputs, &target, &at.text(subset::NODE), version, &at.text(IP))
                {
                    Some(News::Status(pod)) => Some(pod),
                    Some(News::Gone) if !always_ready => {
                        dropped = true;
                        continue;
                    }
                    Some(News::Gone) | None => None,
                };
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
        !(dropped && ready.is_empty() && unready.is_empty())
    });
    Verdict::Show
}

//! Keeps a Service's traffic on the node, or in its pool. With no endpoint there, it has none.

use bothy_api::pools::Scope;
use bothy_wire::{Field, Message};

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{key, slice, subset},
};

pub(super) const FILTER: Filter = Filter {
    name: "servicetopology",
    components: &["kube-proxy", "coredns", "nginx-ingress-controller"],
    edge_only: false,
    reads: &[Input::Neighbours, Input::Services],
    rules: &[(Kind::EndpointSlice, confine_slice), (Kind::Endpoints, confine_endpoints)],
};

fn reaches(inputs: &Inputs, scope: Scope, node: &str) -> bool {
    node == inputs.node || scope == Scope::Pool && inputs.neighbours.contains(node)
}

fn confine_slice(slice: &mut Message, inputs: &Inputs) -> Verdict {
    if let Some(scope) = inputs.service(&slice::service(slice)).scope {
        slice.retain(slice::ENDPOINTS, |endpoint| {
            // Only v1beta1 may name the node among its topology labels.
            let labelled = || endpoint.entry(&[Field("topology", 5)], "kubernetes.io/hostname");
            let named =
                Some(endpoint.text(&[Field("nodeName", 6)])).filter(|name| !name.is_empty());
            named.or_else(labelled).is_some_and(|node| reaches(inputs, scope, &node))
        });
    }
    Verdict::Show
}

fn confine_endpoints(endpoints: &mut Message, inputs: &Inputs) -> Verdict {
    if let Some(scope) = inputs.service(&key(endpoints)).scope {
        endpoints.retain(subset::SUBSETS, |subset| {
            let lists = [subset::READY, subset::UNREADY];
            for list in lists {
                subset.retain(list, |at| reaches(inputs, scope, &at.text(&[Field("nodeName", 4)])));
            }
            lists.iter().any(|list| !subset.each(list).is_empty())
        });
    }
    Verdict::Show
}

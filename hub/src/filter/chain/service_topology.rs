//! Keeps a Service's traffic on the node, or in its pool. With no endpoint there, it has none.

use bothy_api::pools::Scope;
use bothy_wire::Message;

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
            slice::node(endpoint).is_some_and(|node| reaches(inputs, scope, &node))
        });
    }
    Verdict::Show
}

fn confine_endpoints(endpoints: &mut Message, inputs: &Inputs) -> Verdict {
    if let Some(scope) = inputs.service(&key(endpoints)).scope {
        endpoints.retain(subset::SUBSETS, |subset| {
            let lists = [subset::READY, subset::UNREADY];
            for list in lists {
                subset.retain(list, |at| reaches(inputs, scope, &at.text(subset::NODE)));
            }
            lists.iter().any(|list| !subset.each(list).is_empty())
        });
    }
    Verdict::Show
}

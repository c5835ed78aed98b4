//! Makes the hub the one endpoint of the `kubernetes` Service, for pods that dial its ClusterIP.

use bothy_wire::{Field, Message, Value};

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{is_named, slice},
};

pub(super) const FILTER: Filter = Filter {
    name: "forwardkubesvctraffic",
    components: &["kube-proxy"],
    edge_only: true,
    reads: &[Input::Hub],
    rules: &[(Kind::EndpointSlice, forward)],
};

fn forward(slice: &mut Message, inputs: &Inputs) -> Verdict {
    if let Some(hub) = inputs.hub
        && is_named(slice, "default", "kubernetes")
        && slice::takes(slice, hub.ip())
    {
        let mut endpoint = slice.blank();
        endpoint.set_all(slice::ADDRESSES, &[Value::Text(&hub.ip().to_string())]);
        endpoint.set(slice::READY, Value::Flag(true));
        slice.set_all(slice::ENDPOINTS, &[Value::Message(endpoint)]);
        slice.edit_each(&[Field("ports", 3)], |port| {
            if port.text(&[Field("name", 1)]) == "https" {
                port.set(&[Field("port", 3)], Value::Number(hub.port().into()));
            }
        });
    }
    Verdict::Show
}

//! Gives the `kubernetes` Service the hub's address, which kubelet then puts in pods' environments.

use bothy_wire::{Field, Message, Value};

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{SERVICE_CLUSTER_IP, SPEC, is_named},
};

pub(super) const FILTER: Filter = Filter {
    name: "masterservice",
    components: &["kubelet"],
    edge_only: false,
    reads: &[Input::Hub],
    rules: &[(Kind::Service, redirect)],
};

fn redirect(service: &mut Message, inputs: &Inputs) -> Verdict {
    if let Some(hub) = inputs.hub.filter(|_| is_named(service, "default", "kubernetes")) {
        let address = hub.ip().to_string();
        service.set(SERVICE_CLUSTER_IP, Value::Text(&address));
        service.set_all(&[SPEC, Field("clusterIPs", 18)], &[Value::Text(&address)]);
        service.edit_each(&[SPEC, Field("ports", 1)], |port| {
            if port.text(&[Field("name", 1)]) == "https" {
                port.set(&[Field("port", 3)], Value::Number(hub.port().into()));
            }
        });
    }
    Verdict::Show
}

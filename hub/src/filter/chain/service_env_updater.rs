//! Points at the hub the containers whose specs name the API server's address themselves.

use bothy_wire::{Field, Message, Value};

use super::{Filter, Kind, Verdict};
use crate::filter::{Input, Inputs, fields::SPEC};

pub(super) const FILTER: Filter = Filter {
    name: "serviceenvupdater",
    components: &["kubelet"],
    edge_only: true,
    reads: &[Input::Hub],
    rules: &[(Kind::Pod, update)],
};

fn update(pod: &mut Message, inputs: &Inputs) -> Verdict {
    let Some(hub) = inputs.hub else { return Verdict::Show };
    pod.edit_each(&[SPEC, Field("containers", 2)], |container| {
        container.edit_each(&[Field("env", 7)], |variable| {
            let value = match &*variable.text(&[Field("name", 1)]) {
                "KUBERNETES_SERVICE_HOST" => hub.ip().to_string(),
                "KUBERNETES_SERVICE_PORT" => hub.port().to_string(),
                _ => return,
            };
            variable.set(&[Field("value", 2)], Value::Text(&value));
        });
    });
    Verdict::Show
}

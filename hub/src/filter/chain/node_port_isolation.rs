//! Hides a NodePort or LoadBalancer Service from the pools in which it is not to listen.

use bothy_api::pools;
use bothy_wire::Message;

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{ANNOTATIONS, SERVICE_TYPE},
};

pub(super) const FILTER: Filter = Filter {
    name: "nodeportisolation",
    components: &["kube-proxy"],
    edge_only: false,
    reads: &[Input::Pool],
    rules: &[(Kind::Service, isolate)],
};

fn isolate(service: &mut Message, inputs: &Inputs) -> Verdict {
    let Some(listen) = service.entry(ANNOTATIONS, pools::LISTEN) else { return Verdict::Show };
    let has_ports = matches!(&*service.text(SERVICE_TYPE), "NodePort" | "LoadBalancer");
    let listens =
        inputs.placed && inputs.pool.as_ref().is_none_or(|pool| pools::listens(&listen, pool));
    if has_ports && !listens { Verdict::Hide } else { Verdict::Show }
}

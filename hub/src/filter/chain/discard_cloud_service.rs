//! Hides from edge nodes the Services whose endpoints they cannot reach.

use bothy_wire::Message;

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Inputs,
    fields::{ANNOTATIONS, SERVICE_TYPE, is_named},
};

const DISCARD: &str = "svc.openyurt.io/discard";
const TUNNEL: &str = "x-tunnel-server-internal-svc";

pub(super) const FILTER: Filter = Filter {
    name: "discardcloudservice",
    components: &["kube-proxy"],
    edge_only: true,
    reads: &[],
    rules: &[(Kind::Service, discard)],
};

fn discard(service: &mut Message, _: &Inputs) -> Verdict {
    let marked = service.entry(ANNOTATIONS, DISCARD).is_some_and(|value| value == "true")
        && service.text(SERVICE_TYPE) == "LoadBalancer";
    if marked || is_named(service, "kube-system", TUNNEL) { Verdict::Hide } else { Verdict::Show }
}

//! The doctor's check of the neighbours.

use bothy_api::status::Check;
use futures::future::join_all;

use super::{Fault, exchange};
use crate::Own;

const NAME: &str = "neighbours";

impl Own {
    /// Asks each neighbour afresh. None if the hub is on its own.
    pub async fn check_neighbours(&self) -> Option<Check> {
        let cache = &*self.0;
        let all = cache.pool.roster()?.neighbours(&cache.settings.node_name).into_keys();
        let ask = async |node: String| (exchange::greet(cache, &node, &mut None).await, node);
        Some(judge(&join_all(all.map(ask)).await))
    }
}

fn judge(all: &[(Result<(), Fault>, String)]) -> Check {
    let faults = all.iter().filter_map(|(outcome, node)| Some((node, outcome.as_ref().err()?)));
    let (foreign, faults): (Vec<_>, Vec<_>) = faults.partition(|it| *it.1 == Fault::Foreign);
    let Some((node, fault)) = faults.first() else {
        let others = if foreign.is_empty() { "" } else { "; YurtHub runs on the rest" };
        let answering = all.len() - foreign.len();
        return Check::ok(NAME, format!("{answering} of {} answer{others}", all.len()));
    };
    let remedy = match fault {
        Fault::Closed => "run the agent there, with the same --multiplexer-port",
        Fault::Untrusted(_) => {
            "check both nodes' client certificates, and that one CA signs them and the API server's"
        }
        Fault::Refused(..) => {
            "one of the two has yet to hear who is in the pool; see that both reach the control plane"
        }
        _ => "see that the node is on, and that no firewall drops --multiplexer-port",
    };
    let detail =
        format!("{} of {} do not answer, such as {node}: {fault}", faults.len(), all.len());
    Check::warning(NAME, detail, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_the_fault_and_a_yurthub_is_none() {
        for (fault, words) in [
            (Fault::Foreign, "1 of 2 answer; YurtHub runs on the rest"),
            (Fault::Closed, "run the agent there"),
            (Fault::Untrusted(String::new()), "client certificates"),
            (Fault::Unreachable(String::new()), "firewall"),
        ] {
            let check = format!("{:?}", judge(&[(Ok(()), "a".into()), (Err(fault), "b".into())]));
            assert!(check.contains(words), "{check}");
        }
    }
}

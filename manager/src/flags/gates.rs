//! `--feature-gates`.

use bothy_flags::{
    Error,
    values::{boolean, items, quoted},
};

use super::Given;

/// Karmada's gates that the manager acts on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gates {
    pub propagate_deps: bool,
    pub preemption: bool,
    pub resource_models: bool,
    pub failover: bool,
    pub state_injection: bool,
    pub quota_enforcement: bool,
}

pub fn gates(given: &Given) -> Result<Gates, Error> {
    Ok(given.get("feature-gates", parse)?.0)
}

/// About the gates that it does not have.
pub fn warnings(given: &Given) -> Result<Option<String>, Error> {
    let others = given.get("feature-gates", parse)?.1.join(", ");
    Ok((!others.is_empty()).then(|| format!("these --feature-gates have no effect: {others}")))
}

fn parse(list: &str) -> Result<(Gates, Vec<String>), String> {
    let mut gates = Gates {
        propagate_deps: true,
        preemption: true,
        resource_models: true,
        failover: true,
        state_injection: true,
        quota_enforcement: true,
    };
    let mut others = Vec::new();
    for item in items(list) {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        let gate = match name.trim() {
            "PropagateDeps" => &mut gates.propagate_deps,
            "PropagationPolicyPreemption" => &mut gates.preemption,
            "CustomizedClusterResourceModeling" => &mut gates.resource_models,
            "Failover" => &mut gates.failover,
            "StatefulFailoverInjection" => &mut gates.state_injection,
            "FederatedQuotaEnforcement" => &mut gates.quota_enforcement,
            other => {
                others.push(quoted(other));
                continue;
            }
        };
        *gate =
            boolean(value.trim()).map_err(|_| format!("expected {name}=true or {name}=false"))?;
    }
    Ok((gates, others))
}

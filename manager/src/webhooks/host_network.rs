//! Keeps the pods that ask for it out of hostNetwork pools. A pod's affinity cannot change later.

use std::future::ready;

use anyhow::Result;
use bothy_api::pools::{EXCLUDE_HOST_NETWORK, HOST_NETWORK};
use serde_json::{Value, json};

use super::{Hook, Patch};

pub const HOOK: Hook = Hook {
    name: "host-network",
    switch: "pod",
    controller: None,
    operation: "CREATE",
    resource: "pods",
    condition: "object.metadata.?annotations[?'apps.openyurt.io/exclude-host-network-pool']\
                .orValue('') == 'true'",
    review: |request, _| Box::pin(ready(review(request.object.get()))),
};

const WAY: [&str; 5] = [
    "spec",
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
];

fn review(pod: &str) -> Result<Patch> {
    let pod: Value = serde_json::from_str(pod)?;
    if pod["metadata"]["annotations"][EXCLUDE_HOST_NETWORK] != "true" {
        return Ok(Patch::new());
    }
    let wanted = json!({"key": HOST_NETWORK, "operator": "NotIn", "values": ["true"]});
    let add = |path: String, value| json!({"op": "add", "path": path, "value": value});

    let (mut path, mut here) = (String::new(), &pod);
    for (depth, step) in WAY.into_iter().enumerate() {
        (path, here) = (format!("{path}/{step}"), &here[step]);
        if here.is_null() || here.as_array().is_some_and(Vec::is_empty) {
            let terms = json!([{"matchExpressions": [wanted]}]);
            let rest = WAY[depth + 1..].iter().rfold(terms, |inner, step| json!({*step: inner}));
            return Ok(vec![add(path, rest)]);
        }
    }
    // Terms are alternatives, so each needs it.
    let terms = here.as_array().into_iter().flatten().enumerate();
    let additions = terms.filter_map(|(index, term)| match term["matchExpressions"].as_array() {
        Some(expressions) if expressions.contains(&wanted) => None,
        Some(_) => Some(add(format!("{path}/{index}/matchExpressions/-"), wanted.clone())),
        None => Some(add(format!("{path}/{index}/matchExpressions"), json!([wanted]))),
    });
    Ok(additions.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(value: &str, affinity: &Value) -> Value {
        let metadata = json!({"annotations": {EXCLUDE_HOST_NETWORK: value}});
        let mut pod = json!({"metadata": metadata, "spec": {"affinity": affinity}});
        let patch = review(&pod.to_string()).unwrap().into();
        let patch: json_patch::Patch = serde_json::from_value(patch).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
        pod["spec"]["affinity"].take()
    }

    #[test]
    fn every_term_gets_the_requirement_once_and_the_rest_stays() {
        let ours = json!({"key": HOST_NETWORK, "operator": "NotIn", "values": ["true"]});
        let other = json!({"key": "a", "operator": "Exists"});
        let required = |terms: Value| json!({"nodeAffinity": {WAY[3]: {WAY[4]: terms}}});
        let alone = required(json!([{"matchExpressions": [ours]}]));
        let mut beside = alone.clone();
        (beside["podAffinity"], beside["nodeAffinity"]["later"]) = (json!({}), json!(1));
        for (before, after) in [
            (Value::Null, alone.clone()),
            (required(json!([])), alone.clone()),
            (json!({"podAffinity": {}, "nodeAffinity": {"later": 1}}), beside),
            (
                required(json!([
                    {"matchExpressions": [other]},
                    {"matchFields": [other]},
                    {"matchExpressions": [ours, other]},
                ])),
                required(json!([
                    {"matchExpressions": [other, ours]},
                    {"matchFields": [other], "matchExpressions": [ours]},
                    {"matchExpressions": [ours, other]},
                ])),
            ),
        ] {
            assert_eq!(admit("false", &before), before);
            assert_eq!(admit("true", &before), after);
            assert_eq!(admit("true", &after), after);
        }
    }
}

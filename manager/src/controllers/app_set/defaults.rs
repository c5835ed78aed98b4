//! What OpenYurt 1.3's webhook put in a template, where the API server would not do the same.
//!
//! Users' files lack it, so applying one again would restart the pods that 1.3 made.

use bothy_interpreter::text;
use serde_json::Value;

use super::json::maps;

pub fn add_those_of_1_3(workload: &mut Value) {
    let Some(pod) = workload.pointer_mut("/spec/template/spec") else { return };
    let is_on_host = pod["hostNetwork"] == true;
    for (list, is_init) in [("/containers", false), ("/initContainers", true)] {
        for container in maps(pod, list) {
            // By the template's image, whichever a pool's patch puts in its place.
            let is_pinned = is_init && is_pinned(container.get("image").map_or("", text));
            let policy = container.entry("imagePullPolicy").or_insert(Value::Null);
            if policy.is_null() || *policy == "" {
                *policy = if is_pinned { "IfNotPresent" } else { "Always" }.into();
            }
            let ports = container.get_mut("ports").filter(|_| is_on_host);
            for port in ports.into_iter().flat_map(|ports| maps(ports, "")) {
                if port.get("hostPort").is_none_or(|it| it.is_null() || *it == 0) {
                    let own = port.get("containerPort").cloned().unwrap_or_default();
                    port.insert("hostPort".into(), own);
                }
            }
        }
    }
}

/// Whether Kubernetes takes this image not to change.
fn is_pinned(image: &str) -> bool {
    let name = image.split('@').next().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    name.split_once(':').map_or(image.contains('@'), |(_, tag)| tag != "latest")
}

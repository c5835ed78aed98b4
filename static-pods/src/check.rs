//! Finds what would keep a release from passing the gate, while the old pod still runs.
//!
//! This is not all of kubelet's validation. What slips through never starts, and is rolled back.

use std::{collections::BTreeSet, time::Duration};

use bothy_api::static_set::HASH;
use serde_json::Value;

use crate::{
    Release,
    pod::{self, list, string},
    probe::Probe,
};

/// Volumes, and sources of projected ones, that need the control plane.
const API_SOURCES: [&str; 8] = [
    "clusterTrustBundle",
    "configMap",
    "csi",
    "ephemeral",
    "persistentVolumeClaim",
    "podCertificate",
    "secret",
    "serviceAccountToken",
];
const NO_API: &str = "a static pod cannot refer to API objects";

pub fn release(release: &Release, health_timeout: Duration) -> Result<(), String> {
    let pod = pod::of_set(&release.text, &release.set)?;
    if release.hash.is_empty() || pod::hash(&pod) != release.hash {
        return Err(format!("its annotation {HASH} is not the release's hash"));
    }
    if !string(&pod["metadata"]["uid"]).is_empty() {
        return Err(
            "metadata.uid is set, so kubelet could not tell one release from another".into()
        );
    }
    let spec = &pod["spec"];
    if !list(&spec["readinessGates"]).is_empty() {
        return Err("spec.readinessGates cannot be judged on the node".into());
    }
    for field in ["serviceAccountName", "serviceAccount", "imagePullSecrets", "resourceClaims"] {
        if !string(&spec[field]).is_empty() || !list(&spec[field]).is_empty() {
            return Err(format!("spec.{field} is set, but {NO_API}"));
        }
    }
    let volumes = names("volume", &mut list(&spec["volumes"]).iter())?;
    for volume in list(&spec["volumes"]) {
        let mut sources = list(&volume["projected"]["sources"]).iter().chain([volume]);
        let refers = |source: &Value| API_SOURCES.into_iter().find(|it| !source[it].is_null());
        if let Some(kind) = sources.find_map(refers) {
            return Err(format!("volume {} has a {kind}, but {NO_API}", string(&volume["name"])));
        }
    }
    names("container", &mut pod::containers(spec).map(|(container, _)| container))?;
    pod::containers(spec).try_for_each(|(it, _)| {
        container(it, &volumes, health_timeout)
            .map_err(|fault| format!("container {}: {fault}", string(&it["name"])))
    })
}

fn names<'a>(
    kind: &str,
    items: &mut dyn Iterator<Item = &'a Value>,
) -> Result<BTreeSet<&'a str>, String> {
    let mut names = BTreeSet::new();
    for name in items.map(|item| string(&item["name"])) {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !plain || !(1..=63).contains(&name.len()) || name.trim_matches('-') != name {
            return Err(format!("the {kind} name {name:?} is not a DNS label"));
        }
        if !names.insert(name) {
            return Err(format!("two {kind}s are named {name}"));
        }
    }
    Ok(names)
}

fn container(it: &Value, volumes: &BTreeSet<&str>, timeout: Duration) -> Result<(), String> {
    let image = string(&it["image"]);
    if image.is_empty() || image.contains(char::is_whitespace) {
        return Err(format!("the image {image:?} is not a name"));
    }
    if !["", "Always", "IfNotPresent", "Never"].contains(&string(&it["imagePullPolicy"])) {
        return Err("imagePullPolicy is not Always, IfNotPresent or Never".into());
    }
    for field in ["command", "args"] {
        let words = it[field].as_array().is_some_and(|words| words.iter().all(Value::is_string));
        if !words && !it[field].is_null() {
            return Err(format!("{field} is not a list of strings"));
        }
    }
    let variables = list(&it["env"]);
    if let Some(odd) = variables.iter().find(|v| !v["value"].is_null() && !v["value"].is_string()) {
        return Err(format!("the value of {} is not a string", string(&odd["name"])));
    }
    let mut sources = variables.iter().map(|it| &it["valueFrom"]).chain(list(&it["envFrom"]));
    let references = ["configMapKeyRef", "configMapRef", "secretKeyRef", "secretRef"];
    if let Some(kind) = sources.find_map(|it| references.into_iter().find(|k| !it[k].is_null())) {
        return Err(format!("it has a {kind}, but {NO_API}"));
    }
    let mut mounts = list(&it["volumeMounts"]).iter().map(|mount| string(&mount["name"]));
    if let Some(name) = mounts.find(|name| !volumes.contains(name)) {
        return Err(format!("it mounts {name:?}, which is not a volume of the pod"));
    }
    Probe::read(it, "livenessProbe")?;
    for field in ["startupProbe", "readinessProbe"] {
        if Probe::read(it, field)?.is_some_and(|probe| probe.delay >= timeout) {
            return Err(format!(
                "{field}.initialDelaySeconds leaves no time to become Ready within the health \
                 timeout of {timeout:?}"
            ));
        }
    }
    Ok(())
}

//! What the manager's Deployment and the agent's have in common.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Id, condition, is_leaving, items, name, text};
use crate::{connect::Api, progress::Look};

pub const APP: &str = "app.kubernetes.io/name";
pub const MANAGER: &str = "bothy-manager";
pub const AGENT: &str = "bothy-agent";
/// The image's user.
const USER: u32 = 65532;

/// A Deployment whose name is also that of its program and its ServiceAccount.
pub struct Workload<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub image: &'a str,
    pub args: &'a [String],
    pub replicas: u32,
    pub pull_secrets: &'a [String],
    /// One of them is named `probes`.
    pub ports: &'a [(&'a str, u16)],
    pub readiness: &'a str,
    /// Of CPU and memory.
    pub requests: (&'a str, &'a str),
}

impl Workload<'_> {
    pub fn deployment(&self) -> Value {
        let labels = json!({APP: self.name});
        // kubelet would expand $(NAME).
        let args = Vec::from_iter(self.args.iter().map(|arg| arg.replace('$', "$$")));
        let ports =
            self.ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port}));
        let get = |path| json!({"path": path, "port": "probes"});
        let container = json!({
            "name": self.name.trim_start_matches("bothy-"),
            "image": self.image,
            "command": [format!("/usr/local/bin/{}", self.name)],
            "args": args,
            "ports": Vec::from_iter(ports),
            "imagePullPolicy": "IfNotPresent",
            "livenessProbe": {"httpGet": get("/healthz"), "timeoutSeconds": 5, "failureThreshold": 6},
            "readinessProbe": {
                "httpGet": get(self.readiness), "periodSeconds": 3, "timeoutSeconds": 3, "failureThreshold": 5,
            },
            "resources": {"requests": {"cpu": self.requests.0, "memory": self.requests.1}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        });
        let mut pod = json!({
            "serviceAccountName": self.name,
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                // Or each start would open the keys on a volume to the group.
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
        });
        if !self.pull_secrets.is_empty() {
            pod["imagePullSecrets"] =
                self.pull_secrets.iter().map(|it| json!({"name": it})).collect();
        }
        let mut deployment = id(self.namespace, self.name).object();
        deployment["metadata"]["labels"] = labels.clone();
        deployment["spec"] = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        });
        deployment
    }
}

pub fn id(namespace: &str, app: &str) -> Id {
    Id::new("apps/v1", "Deployment", namespace, app)
}

/// The Deployments of a program, whoever made them.
pub async fn all(api: &Api, app: &str) -> Result<Vec<Value>> {
    super::labelled(api, "apps/v1", "Deployment", &format!("{APP}%3D{app}")).await
}

pub async fn pods(api: &Api, namespace: &str, app: &str) -> Result<Vec<Value>> {
    api.list(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector={APP}%3D{app}")).await
}

/// Whether every replica is new and available, and if not, what a pod lacks.
pub async fn rollout(api: &Api, namespace: &str, app: &str) -> Result<Look<()>> {
    let id = id(namespace, app);
    let deployment =
        api.get(&id.path()).await?.with_context(|| format!("{id} has been deleted"))?;
    let Some(state) = lag(&deployment) else { return Ok(Look::Done(())) };
    let pods = pods(api, namespace, app).await.unwrap_or_default();
    let trouble = pods.iter().find_map(trouble);
    Ok(Look::NotYet(trouble.map_or(state.clone(), |trouble| format!("{state}; {trouble}"))))
}

fn lag(deployment: &Value) -> Option<String> {
    let count = |field| deployment["status"][field].as_u64().unwrap_or_default();
    let wanted = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
    let (all, new, available) =
        (count("replicas"), count("updatedReplicas"), count("availableReplicas"));
    if deployment["metadata"]["generation"].as_u64() > Some(count("observedGeneration")) {
        Some("the Deployment controller has not seen it yet".into())
    } else if let ("True", message) = condition(deployment, "ReplicaFailure") {
        Some(message.into())
    } else if all > new {
        Some(format!("{new} of {wanted} replicas are new, and {} old ones are left", all - new))
    } else {
        (available < wanted).then(|| format!("{available} of {wanted} replicas are available"))
    }
}

fn trouble(pod: &Value) -> Option<String> {
    let container = items(&pod["status"]["containerStatuses"]).first().unwrap_or(&Value::Null);
    let (waiting, ended) = (&container["state"]["waiting"], &container["lastState"]["terminated"]);
    let why = match condition(pod, "PodScheduled") {
        _ if is_leaving(pod) || container["ready"] == true => return None,
        ("False", message) => message.into(),
        _ if ended.is_object() => {
            let last = text(&ended["message"]).lines().last().unwrap_or_default();
            format!("it ended with status {}: {last}", ended["exitCode"])
        }
        _ => format!("{} {}", waiting["reason"].as_str()?, text(&waiting["message"])),
    };
    Some(format!("pod {}: {}", name(pod), why.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_ends_when_only_new_replicas_are_left_and_all_are_available() {
        for (seen, all, new, available, done) in
            [(2, 2, 2, 2, true), (1, 2, 2, 2, false), (2, 3, 1, 2, false), (2, 2, 2, 1, false)]
        {
            let status = json!({
                "observedGeneration": seen, "replicas": all, "updatedReplicas": new, "availableReplicas": available,
            });
            let it =
                json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            assert_eq!(lag(&it).is_none(), done, "{status}");
        }
    }

    #[test]
    fn a_pods_trouble_is_named() {
        let crashed =
            json!({"lastState": {"terminated": {"exitCode": 2, "message": "a\nbad flag\n"}}});
        for (container, told) in [
            (
                json!({"state": {"waiting": {"reason": "ErrImagePull"}}}),
                Some("pod p: ErrImagePull"),
            ),
            (crashed, Some("pod p: it ended with status 2: bad flag")),
            (json!({"ready": true}), None),
        ] {
            let pod =
                json!({"metadata": {"name": "p"}, "status": {"containerStatuses": [container]}});
            assert_eq!(trouble(&pod).as_deref(), told);
        }
    }
}

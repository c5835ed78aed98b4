//! The agent's objects in the member.

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::Registration;
use crate::{
    member::{
        credentials::{Credentials, SECRET},
        installation::{FILES_IN, REPORTS_IN},
    },
    objects::{
        Id, documents_for, flags,
        workload::{AGENT, Workload},
    },
};

pub const DEFAULT_NAMESPACE: &str = "bothy-system";
const ACCOUNT: &str = include_str!("../../../../deploy/rbac/in-member/agent.yaml");
const CREDENTIALS: &str = "/etc/bothy/kubeconfig";

impl Registration<'_> {
    /// The namespaces, the ServiceAccount and its rights.
    pub(super) fn account(&self) -> Result<Vec<Value>> {
        let options = self.options;
        let mut all = documents_for(ACCOUNT, DEFAULT_NAMESPACE, &self.namespace)?;
        // Tokens that were reported once stay until `unregister`.
        let reports = !options.report_secrets.is_empty();
        let reports_in = reports.then_some(options.cluster_namespace.as_str());
        let reports_in = reports_in.or(self.installed.annotation(REPORTS_IN));
        let files_in = options.write_config.as_deref().map(std::path::absolute).transpose()?;
        for account in all.iter_mut().filter(|one| one["kind"] == "ServiceAccount") {
            let files_in = files_in.as_ref().map(|directory| directory.to_string_lossy());
            for (key, value) in [(REPORTS_IN, reports_in), (FILES_IN, files_in.as_deref())] {
                if let Some(value) = value {
                    account["metadata"]["annotations"][key] = value.into();
                }
            }
        }
        // The agent would make it, but then nothing would show that it may be removed.
        if reports && options.cluster_namespace != self.namespace {
            all.push(Id::new("v1", "Namespace", "", &options.cluster_namespace).object());
        }
        Ok(all)
    }

    pub(super) fn secret(&self, credentials: &Credentials) -> Value {
        let mut secret = self.id("v1", "Secret", SECRET).object();
        secret["data"] = json!({SECRET: BASE64_STANDARD.encode(credentials.kubeconfig())});
        secret
    }

    /// The agent's flags but for its kubeconfigs, less those that `--agent-arg` has.
    pub(super) fn settings(&self) -> Vec<(&'static str, String)> {
        let options = self.options;
        let renews = options.enable_cert_rotation;
        let reports = !options.report_secrets.is_empty();
        let lifetime = options.lifetime().map(|lifetime| flags::spell(lifetime.as_secs()));
        // Karmada takes nothing but an https address.
        let endpoint = crate::connect::server(&self.member.config).map(|url| url.to_string());
        let all = [
            ("cluster-name", Some(self.name.clone())),
            ("leader-elect-resource-namespace", Some(self.namespace.clone())),
            ("karmada-kubeconfig-namespace", renews.then(|| self.namespace.clone())),
            ("controllers", renews.then(|| "*,certRotation".into())),
            ("certificate-lifetime", lifetime.filter(|_| renews)),
            ("cluster-api-endpoint", endpoint),
            ("cluster-provider", options.cluster_provider.clone()),
            ("cluster-region", options.cluster_region.clone()),
            ("cluster-zones", Some(options.cluster_zones.join(","))),
            ("proxy-server-address", options.proxy_server_address.clone()),
            ("report-secrets", Some(options.report_secrets.join(","))),
            ("cluster-namespace", reports.then(|| options.cluster_namespace.clone())),
        ];
        // Values of --controllers add up, so the user's go beside ours.
        let is_given = |name: &str| {
            name != "controllers"
                && options.agent_arg.iter().any(|arg| arg.starts_with(&format!("--{name}=")))
        };
        let set = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
        set.filter(|(name, value)| !value.is_empty() && !is_given(name)).collect()
    }

    /// `state` is the source of the volume for the agent's state.
    pub(super) fn deployment(&self, mut state: Value) -> Value {
        let options = self.options;
        // The user's come first, since a controller's first mention counts.
        let mut args = options.agent_arg.clone();
        args.push(format!("--karmada-kubeconfig={CREDENTIALS}/{SECRET}"));
        args.extend(self.settings().iter().map(|(name, value)| format!("--{name}={value}")));
        let workload = Workload {
            name: AGENT,
            namespace: &self.namespace,
            image: options.bothy_image.as_deref().unwrap_or_default(),
            args: &args,
            replicas: options.replicas.unwrap_or(1),
            pull_secrets: &options.image_pull_secret,
            ports: &[("metrics", 8080), ("probes", 10357)],
            // So that a rollout can finish while the site is offline.
            readiness: "/readyz?exclude=link",
            requests: ("20m", "32Mi"),
        };
        let mut deployment = workload.deployment();
        // The store takes one process, so a new pod would wait for ever beside the old one.
        deployment["spec"]["strategy"] = json!({"type": "Recreate"});
        let pod = &mut deployment["spec"]["template"]["spec"];
        state["name"] = "state".into();
        pod["volumes"] = json!([
            state,
            {"name": "tmp", "emptyDir": {}},
            {"name": "kubeconfig", "secret": {"secretName": SECRET, "defaultMode": 0o440}},
        ]);
        pod["containers"][0]["volumeMounts"] = json!([
            {"name": "state", "mountPath": "/var/lib/bothy"},
            {"name": "tmp", "mountPath": "/tmp"},
            {"name": "kubeconfig", "mountPath": CREDENTIALS, "readOnly": true},
        ]);
        deployment
    }
}

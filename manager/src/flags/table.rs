//! The flags that the manager acts on. Those of one controller are in its module.

use bothy_flags::{
    Kind::{Bool, Duration, Float, Int, List, Path, Text},
    Own, Peers, Program, flag,
};

use crate::controllers::ALL;

#[rustfmt::skip]
const GENERAL: &[Own] = &[
    flag("kubeconfig", Path, "FILE", "", "The credentials, in place of KUBECONFIG or the pod's ServiceAccount."),
    flag("controllers", List, "NAME,...", "*", "The controllers to run: * for all, NAME for one, -NAME for all but one."),
    flag("working-namespace", Text, "NAME", "kube-system", "Where the manager keeps its Lease, and has its Service."),
    flag("leader-elect", Bool, "", "true", "Act only while holding that Lease."),
    flag("leader-elect-resource-name", Text, "NAME", "bothy-manager", "The Lease's name."),
    flag("leader-elect-resource-namespace", Text, "NAME", "", "Its namespace, in place of the working one."),
    flag("leader-elect-lease-duration", Duration, "DURATION", "15s", "How long other replicas wait for a silent leader."),
    flag("leader-elect-renew-deadline", Duration, "DURATION", "10s", "How long a leader acts without a renewal."),
    flag("leader-elect-retry-period", Duration, "DURATION", "2s", "The pause between renewals, and between a standby's looks."),
    flag("metrics-addr", Text, "[IP]:PORT", ":10271", "Where /metrics is served; 0 for nowhere."),
    flag("health-probe-addr", Text, "[IP]:PORT", ":10272", "Where /healthz and /readyz are served; 0 for nowhere."),
    flag("webhook-port", Int, "PORT", "10273", "Where the webhooks are served, and the port of their Service."),
    flag("webhook-service", Text, "NAME", "bothy-manager", "The Service by which the API server reaches a manager in a pod."),
    flag("webhook-url", Text, "URL", "", "In place of the Service: https://HOST or https://HOST:PORT."),
    flag("cert-dir", Path, "DIR", "", "The webhooks' certificate, its key and ca.crt, in place of a self-signed one."),
    flag("tls-cert-file-name", Text, "NAME", "tls.crt", "The certificate's file in that directory."),
    flag("tls-private-key-file-name", Text, "NAME", "tls.key", "The key's file."),
    flag("tls-min-version", Text, "1.2|1.3", "1.2", "The oldest TLS that the webhook port speaks."),
    flag("disable-independent-webhooks", List, "NAME,...", "", "The webhooks to leave out: pod, endpointslice, or * for all."),
    flag("rest-config-qps", Float, "RATE", "50", "Requests a second to the API server; 0 for no limit."),
    flag("rest-config-burst", Int, "COUNT", "100", "How many requests may run ahead of that rate."),
    flag("resync-period", Duration, "DURATION", "0", "How often Clusters and what is propagated are looked at again unasked; 0 for never."),
    flag("feature-gates", List, "NAME=BOOL,...", "", "PropagateDeps, PropagationPolicyPreemption and CustomizedClusterResourceModeling are on."),
    flag("enable-leader-election", Bool, "", "", "The same as --leader-elect."),
    flag("metrics-bind-address", Text, "[IP]:PORT", "", "The same as --metrics-addr."),
    flag("health-probe-bind-address", Text, "[IP]:PORT", "", "The same as --health-probe-addr."),
    flag("kube-api-qps", Float, "RATE", "", "The same as --rest-config-qps."),
    flag("kube-api-burst", Int, "COUNT", "", "The same as --rest-config-burst."),
    flag("v", Int, "LEVEL", "0", "Verbosity: 4 adds detail, 6 the libraries' messages."),
    flag("logging-format", Text, "text|json", "text", "The form of the log, which goes to standard error."),
    flag("config", Path, "FILE", "", "The same settings as YAML, keyed by flag name. The command line wins."),
    flag("version", Bool, "", "", "Print the version."),
    flag("help", Bool, "", "", "Print this help."),
];

/// yurt-manager's name, and that of its 1.3 or of karmada-controller-manager.
pub const SYNONYMS: [(&str, &str); 5] = [
    ("leader-elect", "enable-leader-election"),
    ("metrics-addr", "metrics-bind-address"),
    ("health-probe-addr", "health-probe-bind-address"),
    ("rest-config-qps", "kube-api-qps"),
    ("rest-config-burst", "kube-api-burst"),
];

/// What a flag belongs to.
#[derive(Clone, Copy)]
pub enum Part {
    General,
    Controller(&'static str),
}

impl Program for Part {
    const NAME: &str = crate::NAME;
    const INTRODUCTION: &str = "\
Runs the central controllers for edge nodes and member clusters.

Usage:
  bothy-manager [--kubeconfig=FILE] [FLAG...]
";
    const CLOSING: &str = "
Any other flag of yurt-manager, karmada-controller-manager, karmada-scheduler or klog is accepted
with a warning if it means nothing here, and refused if it asks for something that this release does
not do. See docs/manager.md.
";
    const OWN: &[(Self, &[Own])] = &{
        let mut parts = [(Self::General, GENERAL); ALL.len() + 1];
        let mut i = 0;
        while i < ALL.len() {
            parts[i + 1] = (Self::Controller(ALL[i].name), ALL[i].flags);
            i += 1;
        }
        parts
    };
    const PEERS: &[Peers<Self>] = super::peers::TABLE;

    fn heading(self) -> &'static str {
        match self {
            Self::General => "General",
            Self::Controller(name) => name,
        }
    }
}

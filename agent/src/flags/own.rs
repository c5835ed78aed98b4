//! The flags that the agent acts on.

use bothy_flags::flag;

use super::flag::{
    Kind::{Bool, Commas, Duration, Float, Int, List, Path, Text},
    Own, Role,
};

pub const TABLE: &[(Role, &[Own])] =
    &[(Role::Node, NODE), (Role::Member, MEMBER), (Role::Either, EITHER)];

#[rustfmt::skip]
const NODE: &[Own] = &[
    flag("node-name", Text, "NAME", "", "The name of this Node. Required."),
    flag("node-kubeconfig", Path, "FILE", "", "Ready-made credentials for the node, in place of an enrolment."),
    flag("bootstrap-file", Path, "FILE", "", "A kubeconfig with which the node asks for its certificate."),
    flag("join-token", Text, "ID.SECRET", "", "A bootstrap token for the same purpose."),
    flag("discovery-token-ca-cert-hash", List, "sha256:HEX,...", "", "The keys of the CAs that a bootstrap may lead to."),
    flag("discovery-token-unsafe-skip-ca-verification", Bool, "", "false", "Believe any cluster that knows the token."),
    flag("hub-cert-organizations", List, "GROUP,...", "", "More groups for the node's certificate."),
    flag("bootstrap-mode", Text, "MODE", "token", "token for a certificate of its own, or kubeletcertificate."),
    flag("kubelet-ca-file", Path, "FILE", "/etc/kubernetes/pki/ca.crt", "The CA, in the mode kubeletcertificate."),
    flag("kubelet-client-certificate", Path, "FILE", "/var/lib/kubelet/pki/kubelet-client-current.pem", "The certificate and its key, likewise."),
    flag("server-addr", Commas, "URL,...", "", "The API servers, in place of the kubeconfig's own."),
    flag("lb-mode", Text, "rr|priority", "rr", "Use any server that works, or the first one that does."),
    flag("working-mode", Text, "edge|cloud", "edge", "An edge node keeps a cache for outages; a cloud node keeps none."),
    flag("bind-proxy-address", Text, "IP", "127.0.0.1", "The loopback address of the proxy port."),
    flag("proxy-port", Int, "PORT", "10261", "The port for kubelet and kube-proxy."),
    flag("allowed-users", List, "USER,...", "", "The names or UIDs that may act as the node, in place of root and the agent's own."),
    flag("proxy-secure-port", Int, "PORT", "10268", "The TLS port for pods; 0 for none."),
    flag("enable-dummy-if", Bool, "", "true", "Put the TLS port on a dummy interface, and not on the proxy port's address."),
    flag("dummy-if-ip", Text, "IP", "", "That interface's address, in place of 169.254.2.1 or fd00::2:1."),
    flag("dummy-if-name", Text, "NAME", "hub-dummy0", "That interface's name."),
    flag("bind-address", Text, "IP", "127.0.0.1", "The address of the admin port."),
    flag("serve-port", Int, "PORT", "10267", "The admin port: /v1/healthz, /v1/readyz, /v1/token, /metrics and /pods."),
    flag("cache-size-limit", Text, "QUANTITY", "128Mi", "The size budget of the cache."),
    flag("gc-frequency", Int, "MINUTES", "120", "How often the cache is checked for what upstream would no longer give."),
    flag("access-check-interval", Duration, "DURATION", "1m", "How often the token and the rights of a pod that uses the hub are checked again."),
    flag("min-request-timeout", Duration, "DURATION", "30m", "The least time for which a watch without a timeout stays open."),
];

#[rustfmt::skip]
const MEMBER: &[Own] = &[
    flag("cluster-name", Text, "NAME", "", "The member's name in the control plane. Required."),
    flag("karmada-kubeconfig", Path, "FILE", "", "Ready-made credentials for the control plane."),
    flag("karmada-context", Text, "NAME", "", "A context of that file, in place of its current one."),
    flag("karmada-server-addr", Commas, "URL,...", "", "The control plane's API servers, in place of a kubeconfig's own."),
    flag("karmada-bootstrap-file", Path, "FILE", "", "A kubeconfig with a bootstrap token, with which to enrol."),
    flag("karmada-join-token", Text, "TOKEN", "", "A bootstrap token, with which to enrol."),
    flag("karmada-discovery-token-ca-cert-hash", List, "sha256:HEX,...", "", "The keys of the CAs that a bootstrap may lead to."),
    flag("karmada-discovery-token-unsafe-skip-ca-verification", Bool, "", "false", "Believe any CA that the token has signed."),
    flag("karmada-kubeconfig-namespace", Text, "NAME", "karmada-system", "The member's namespace for the Secret with the renewed certificate."),
    flag("cert-rotation-remaining-time-threshold", Float, "FRACTION", "0.2", "The part of a certificate's life that is left when it is renewed."),
    flag("cert-rotation-checking-interval", Duration, "DURATION", "5m", "The least time between two renewals."),
    flag("kubeconfig", Path, "FILE", "", "The credentials for the member, in place of the pod's ServiceAccount."),
    flag("interpreter-dir", Path, "DIR", "", "Holds customizations for kinds that the control plane has none for."),
    flag("concurrent-work-syncs", Int, "COUNT", "5", "How many Works are applied at a time."),
    flag("kube-api-qps", Float, "RATE", "0", "Requests a second to the control plane; 0 for no limit."),
    flag("kube-api-burst", Int, "COUNT", "60", "How many requests may run ahead of that rate."),
    flag("cluster-api-qps", Float, "RATE", "0", "Requests a second to the member; 0 for no limit."),
    flag("cluster-api-burst", Int, "COUNT", "60", "How many requests may run ahead of that rate."),
    flag("rate-limiter-base-delay", Duration, "DURATION", "100ms", "The longest wait before a failed Work's first retry. It doubles."),
    flag("rate-limiter-max-delay", Duration, "DURATION", "30s", "Where the doubling stops."),
    flag("rate-limiter-qps", Int, "RATE", "0", "Retries a second, of all Works together; 0 for no limit."),
    flag("rate-limiter-bucket-size", Int, "COUNT", "100", "How many retries may run ahead of that rate."),
    flag("resync-period", Duration, "DURATION", "0s", "How often all objects are read and interpreted anew; 0s for never."),
    flag("controllers", List, "NAME,...", "*", "The parts to run: * for all but certRotation, NAME, or -NAME."),
    flag("feature-gates", List, "NAME=BOOL,...", "", "CustomizedClusterResourceModeling is on, and MultiClusterService off."),
    flag("cluster-api-endpoint", Text, "URL", "", "The member's API server, for the Cluster's spec."),
    flag("proxy-server-address", Text, "URL", "", "The proxy by which the control plane reaches it, likewise."),
    flag("cluster-provider", Text, "NAME", "", "The member's provider, likewise."),
    flag("cluster-region", Text, "NAME", "", "Its region, likewise."),
    flag("cluster-zones", List, "NAME,...", "", "Its zones, likewise."),
    flag("report-secrets", List, "KIND,...", "None", "The tokens that the control plane gets: KubeCredentials, KubeImpersonator."),
    flag("cluster-namespace", Text, "NAME", "karmada-cluster", "The namespace of those tokens, in both clusters."),
    flag("cluster-status-update-frequency", Duration, "DURATION", "10s", "How often the member is checked. The status is written only on change."),
    flag("cluster-failure-threshold", Duration, "DURATION", "30s", "How long checks must fail before the Cluster is not Ready."),
    flag("cluster-success-threshold", Duration, "DURATION", "30s", "How long they must pass before it is Ready again."),
    flag("cluster-cache-sync-timeout", Duration, "DURATION", "2m", "How long a first Ready waits for nodes and pods to be listed."),
    flag("cluster-lease-duration", Duration, "DURATION", "40s", "The duration of the Cluster's Lease."),
    flag("cluster-lease-renew-interval-fraction", Float, "FRACTION", "0.25", "The part of it after which it is renewed."),
    flag("enable-cluster-resource-modeling", Bool, "", "true", "Sum up nodes and pods in the status."),
    flag("leader-elect", Bool, "", "true", "Act only while holding a Lease in the member."),
    flag("leader-elect-resource-namespace", Text, "NAME", "karmada-system", "The member's namespace for that Lease. Made if missing."),
    flag("leader-elect-lease-duration", Duration, "DURATION", "15s", "How long other replicas wait for a silent leader."),
    flag("leader-elect-renew-deadline", Duration, "DURATION", "10s", "How long a leader acts without a renewal."),
    flag("leader-elect-retry-period", Duration, "DURATION", "2s", "The pause between renewals, and between a standby's looks."),
    flag("metrics-bind-address", Text, "[IP]:PORT", ":8080", "Where /metrics is served; 0 for nowhere."),
    flag("health-probe-bind-address", Text, "[IP]:PORT", ":10357", "Where /healthz and /readyz are served; 0 for nowhere."),
];

#[rustfmt::skip]
const EITHER: &[Own] = &[
    flag("root-dir", Path, "DIR", "/var/lib/bothy", "Holds all state."),
    flag("cache-key-file", Path, "FILE", "", "The key that seals the stores, in place of cache.key in --root-dir."),
    flag("heartbeat-interval-seconds", Int, "SECONDS", "10", "The quiet after which the link is probed."),
    flag("heartbeat-timeout-seconds", Int, "SECONDS", "2", "The silence after a probe that puts the link in doubt."),
    flag("heartbeat-failed-retry", Int, "COUNT", "3", "The timeouts in a row after which the link is down."),
    flag("heartbeat-healthy-threshold", Int, "COUNT", "2", "The answered probes after which it is up again."),
    flag("v", Int, "LEVEL", "0", "Verbosity: 4 adds every request, 6 the libraries' messages."),
    flag("logging-format", Text, "text|json", "text", "The form of the log, which goes to standard error."),
    flag("config", Path, "FILE", "", "The same settings as YAML, keyed by flag name. The command line wins."),
    flag("version", Bool, "", "", "Print the version."),
    flag("help", Bool, "", "", "Print this help."),
];

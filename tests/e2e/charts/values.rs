//! Every value of the charts, and what it must change.

use serde_json::{Value, json};

use super::helm::{AGENT, MANAGER};

pub const TOKEN: &str = "abcdef.0123456789abcdef";

/// Values to set together. Each row has a value's path and a setting, then a kind and a piece of
/// the JSON of its objects. A piece after `!` is one that must be gone.
pub type Case = (&'static str, Vec<(&'static str, Value, &'static str, String)>);

fn row(
    path: &'static str,
    value: impl Into<Value>,
    kind: &'static str,
    piece: impl Into<String>,
) -> (&'static str, Value, &'static str, String) {
    (path, value.into(), kind, piece.into())
}

/// A value that is a field of the pod as it stands.
fn field(name: &'static str, value: Value) -> (&'static str, Value, &'static str, String) {
    let piece = format!("\"{name}\":{value}");
    row(name, value, "Deployment", piece)
}

fn common(namespace: &str) -> Vec<(&'static str, Value, &'static str, String)> {
    let digest = format!("sha256:{}", "1".repeat(64));
    let term = json!({"topologyKey": "zone", "labelSelector": {}});
    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let resources = json!({"limits": {"memory": "1Gi"}, "requests": {"cpu": 2, "memory": "9Mi"}});
    vec![
        row(
            "image.registry",
            "registry.example:5000/a/",
            "Deployment",
            "registry.example:5000/a/b",
        ),
        row("image.repository", "b", "Deployment", "/b:"),
        row("image.tag", "1.10", "Deployment", ":1.10@"),
        row("image.digest", &*digest, "Deployment", &*digest),
        row("image.pullPolicy", "Always", "Deployment", r#""imagePullPolicy":"Always""#),
        row("namespace", namespace, "", "!\"namespace\":\"release\""),
        row("extraArgs", ["--v=2"], "Deployment", r#""--v=2"]"#),
        row(
            "podAnnotations",
            json!({"a": "x: {{ y }}\n---"}),
            "Deployment",
            r#""x: {{ y }}\n---""#,
        ),
        row("podLabels", json!({"team": "true"}), "Deployment", r#""team":"true""#),
        field("imagePullSecrets", json!([{"name": "login"}])),
        field("resources", resources),
        field("nodeSelector", json!({"kubernetes.io/os": "linux", "zone": "1"})),
        field("tolerations", json!([{"key": "a", "operator": "Exists"}])),
        field("affinity", json!({"podAntiAffinity": apart})),
        field("priorityClassName", "high".into()),
    ]
}

pub fn cases(namespace: &str) -> [Case; 6] {
    let (hash, pod) = (format!("sha256:{}", "2".repeat(64)), "Deployment");
    let issuer = json!({"kind": "ClusterIssuer", "name": "company"});
    let manager = vec![
        field("replicas", 3.into()),
        row("crds.openyurt", false, "CustomResourceDefinition", "!openyurt.io"),
        row("rbac.bootstrap", false, "", "!bothy:bootstrap"),
        row("certManager.enabled", true, "Certificate", format!("bothy-manager.{namespace}.svc")),
        row("certManager.enabled", true, "Issuer", "selfSigned"),
        row("certManager.enabled", true, pod, r#""secretName":"bothy-manager-webhooks""#),
    ];
    let own_issuer = vec![
        row("crds.karmada", false, "CustomResourceDefinition", "!karmada.io"),
        row("rbac.templates", false, "", "!bothy:manager:templates"),
        row("rbac.confinement", false, "", "!bothy-member-names"),
        row("rbac.node", false, "", "!bothy:node"),
        row("certManager.enabled", true, "", "!selfSigned"),
        row("certManager.issuerRef", issuer.clone(), "Certificate", issuer.to_string()),
    ];
    let own_certificate = vec![
        row("rbac.pools", false, "", "!bothy-nodepool-records"),
        row("certificateSecret", "mine", pod, r#""secretName":"mine""#),
        row("certificateSecret", "mine", pod, "--cert-dir=/etc/bothy/webhooks"),
    ];
    let servers = ["https://a.example", "https://b.example"];
    let agent = vec![
        row("clusterName", "north", pod, "--cluster-name=north"),
        row("controlPlane.servers", servers, pod, format!("-addr={}", servers.join(","))),
        row("controlPlane.token", TOKEN, pod, r#""bothy.dev/token-id":"abcdef""#),
        row("controlPlane.token", TOKEN, "", format!("!{TOKEN}")),
        row("controlPlane.caCertHashes", [&*hash], pod, format!("-ca-cert-hash={hash}")),
        row("controlPlane.kubeconfig.secret", "", pod, "!--karmada-kubeconfig="),
        row("persistence.size", "3Gi", "PersistentVolumeClaim", r#""storage":"3Gi""#),
        row("persistence.storageClass", "-", "PersistentVolumeClaim", r#""storageClassName":"""#),
        row("clusterRole", "edit", "ClusterRoleBinding", r#""name":"edit""#),
        row("interpreterConfigMap", "scripts", pod, r#""configMap":{"name":"scripts"}"#),
    ];
    let replicas = vec![
        field("replicas", 2.into()),
        row("persistence.enabled", false, "", "!laim"),
        row("persistence.enabled", false, pod, "RollingUpdate"),
        row("controlPlane.kubeconfig.secret", "mine", pod, r#""secretName":"mine""#),
        row("controlPlane.kubeconfig.key", "a.conf", pod, "=/etc/bothy/kubeconfig/a.conf"),
        row("controlPlane.kubeconfig.context", "a: b", pod, "--karmada-context=a: b"),
        row("controlPlane.kubeconfig.renew", true, pod, "--controllers=*,certRotation"),
    ];
    let own_objects = vec![
        row("controlPlane.tokenSecret", "mine", pod, r#""secretName":"mine""#),
        row("persistence.existingClaim", "disk", pod, r#""claimName":"disk""#),
        row("persistence.existingClaim", "disk", "", "!PersistentVolumeClaim"),
    ];
    [
        (MANAGER, manager),
        (MANAGER, own_issuer),
        (MANAGER, own_certificate),
        (AGENT, agent),
        (AGENT, replicas),
        (AGENT, own_objects),
    ]
    .map(|(chart, rows)| (chart, [common(namespace), rows].concat()))
}

//! How the commands find a cluster, and what they say of bad input.

use std::fs;

use bothy_tests::{Cluster, Link, User};
use serde_json::{Value, json};

use super::support::Shell;

const TOKEN: &str = "abcdef.0123456789abcdef";

fn admins(cluster: &Cluster) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(cluster.kubeconfig(&User::admin())).unwrap())
        .unwrap()
}

#[tokio::test]
async fn kubeconfigs_are_found_and_read_as_by_kubectl() {
    let cluster = Cluster::shared().await;
    let (whole, shell) = (admins(cluster), Shell::new(&[]));
    let file = |name: &str| shell.home.path().join(name);
    shell.fails("bothy token list", "give --kubeconfig, set KUBECONFIG").await;
    shell.fails("bothy token list --kubeconfig absent", "absent").await;

    fs::create_dir(file(".kube")).unwrap();
    let crlf = format!("\u{feff}# Mine\n{}", serde_saphyr::to_string(&whole).unwrap())
        .replace('\n', "\r\n");
    let utf16 = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [utf16, crlf.into_bytes(), whole.to_string().into_bytes()] {
        fs::write(file(".kube/config"), content).unwrap();
        shell.ok("bothy token list").await;
    }

    // Missing and empty files are passed over, and the first to set a value wins.
    let mut context = whole["contexts"][0].clone();
    context["name"] = "edge".into();
    context["context"]["namespace"] = "from-context".into();
    fs::write(file("empty"), "").unwrap();
    fs::write(file("blank"), "current-context: ''").unwrap();
    fs::write(file("first"), json!({"current-context": "edge", "contexts": [context]}).to_string())
        .unwrap();
    let list =
        std::env::join_paths(["absent", "empty", "blank", "first", ".kube/config"].map(file));
    let listed = Shell::with(list.unwrap().as_ref());
    let usual = whole["current-context"].as_str().unwrap();
    let register = format!(
        "bothy register 127.0.0.1:1 --token {TOKEN} --discovery-token-unsafe-skip-ca-verification=true --cluster-name a --image a --existing-claim absent"
    );
    for (flags, namespace) in [
        ("", "from-context"),
        ("-n given", "given"),
        (&format!("--context {usual}"), "bothy-system"),
    ] {
        listed
            .fails(
                &format!("{register} {flags}"),
                &format!("PersistentVolumeClaim {namespace}/absent"),
            )
            .await;
    }
    listed.ok(&format!("bothy token list --karmada-context {usual}")).await;
    listed.fails("bothy token list --context gone", r#"no context named "gone""#).await;
}

#[tokio::test]
async fn a_failure_to_connect_names_its_cause_and_quotes_no_secret() {
    let (cluster, shell) = (Cluster::shared().await, Shell::new(&[]));
    let (link, file) = (Link::to(cluster), shell.home.path().join("config"));
    let plugin = shell.home.path().join("plugin");
    fs::write(&plugin, "echo hunter2; echo log in first >&2; exit $1").unwrap();
    let exec = |status| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": [plugin, status], "interactiveMode": "Never"}});
    let with = |user: Value| {
        let mut config = admins(cluster);
        config["users"][0]["user"] = user;
        config.to_string()
    };
    for (content, cause) in [
        ("users:\n- name: a\n  user:\n    token: hunter2\n     x: [".into(), "line"),
        (with(json!({"token": "hunter2"})), "rejects the credentials"),
        (
            with(json!({"client-certificate-data": "hunter2!", "client-key-data": "hunter2!"})),
            "unusable",
        ),
        (with(exec("1")), "log in first"),
        (with(exec("0")), "no ExecCredential"),
        (
            fs::read_to_string(cluster.kubeconfig(&User::new("nobody", &[]))).unwrap(),
            "ask an administrator",
        ),
    ] {
        fs::write(&file, content).unwrap();
        let told = shell.fails("bothy token list --kubeconfig config", cause).await;
        assert!(!told.contains("hunter2"), "{told}");
    }
    let shell = Shell::with(&cluster.kubeconfig_at(&User::admin(), &link.url()));
    link.cut();
    shell
        .fails("bothy deinit --dry-run --request-timeout 200ms", "did not answer within 200ms")
        .await;
    link.refuse();
    shell.fails("bothy deinit --dry-run", "cannot reach").await;
}

#[tokio::test]
async fn bad_flags_are_refused_by_name_before_any_cluster_is_asked() {
    let shell = Shell::new(&[]);
    let register =
        format!("register a:1 --token {TOKEN} --discovery-token-ca-cert-hash sha256:{:064}", 0);
    for (line, cause) in [
        ("init --image 'a b'", "expected an image"),
        ("init --certificate-lifetime 5m", "from 10m"),
        ("init --manager-arg --working_namespace=a", "use --namespace"),
        ("init --replicas 17", "--replicas"),
        ("init --dry-run=server", "--dry-run=client"),
        ("deinit --keep-crds --delete-data", "cannot be used with"),
        ("token create --groups system:masters", "system:bootstrappers:"),
        ("token create --ttl=-1h", "--ttl"),
        ("token create --usages signing --print-join-command", "both signing and authentication"),
        ("token create --for members --print-join-command", "no node can join"),
        ("token create --groups system:bootstrappers:a --cluster-name a", "no member can register"),
        ("token create --cluster-name rbac-generator", "keeps that name"),
        ("token create abcdef.0123456789abcdefg", "expected a bootstrap token"),
        ("token delete abcdef.0123456789abcdefg", "argument 1"),
        (
            &format!("register a:1 --image a --token {TOKEN}"),
            "needs --discovery-token-ca-cert-hash",
        ),
        (
            &format!("{register} --image a").replace(TOKEN, &format!("{TOKEN}g")),
            "--token: expected",
        ),
        (&register, "give --bothy-image"),
        (
            &format!("{register} --karmada-agent-image a --karmada-agent-replicas 2"),
            "--ephemeral-state",
        ),
        (&format!("{register} --cert-expiration-seconds 599"), "--cert-expiration-seconds"),
        (&format!("{register} --write-config a --storage-class a"), "cannot be used with"),
        (&format!("{register} --agent-arg=--root-dir=/a"), "--root-dir cannot be passed on"),
        ("unregister a --agent-name karmada-agent", "karmadactl unregister"),
        ("unregister a --only control-plane", "--karmada-config"),
        ("unregister ../a", "lower-case letters"),
    ] {
        let told = shell.fails(&format!("bothy {line}"), cause).await;
        assert!(!told.contains("0123456789abcdef"), "{told}");
    }
}

use super::{NODE, assert_refused, settings};
use crate::flags::Credentials;

const EDGE: &str = "--node-name=edge --server-addr=https://api.example";
const TOKEN: &str = "--join-token=abcdef.hunter2hunter2xx";
const UNSAFE: &str = "--discovery-token-unsafe-skip-ca-verification";

fn pin() -> String {
    format!("--discovery-token-ca-cert-hash=sha256:{}", "0".repeat(64))
}

#[test]
fn what_cannot_enrol_is_refused_without_showing_the_token() {
    for (line, cause) in [
        (format!("{EDGE} {TOKEN}"), "needs --discovery-token-ca-cert-hash"),
        (format!("{EDGE} {TOKEN}x {UNSAFE}"), "invalid value for --join-token"),
        (format!("{EDGE} {TOKEN} {}0", pin()), "64 hexadecimal digits"),
        (format!("--node-name=edge {TOKEN} {UNSAFE}"), "--server-addr is required"),
        ("--node-name=edge --bootstrap-mode=token".into(), "--server-addr is required"),
        ("--node-name=edge --bootstrap-mode=kubeletcertificate".into(), "--server-addr"),
        (format!("{EDGE} --bootstrap-mode=kubelet"), "token or kubeletcertificate"),
        (format!("{NODE} --bootstrap-mode=token"), "either --node-kubeconfig or --bootstrap-mode"),
        (format!("{EDGE} {TOKEN} abcdef.hunter2hunter2xx"), "unexpected argument"),
        (format!("{NODE} --discovery-token-ca-cert-hash=abcdef.hunter2hunter2xx"), "sha256:"),
        (format!("{NODE} --server-addr=abcdef.hunter2hunter2xx"), "--server-addr"),
        (format!("{EDGE} --bootstrap-file=b --hub-cert-organizations=system:masters"), "masters"),
    ] {
        assert!(!assert_refused(&line, &[cause]).contains("hunter2"));
    }
}

#[test]
fn what_a_mode_does_not_use_is_warned_of() {
    for (line, warning) in [
        (format!("{EDGE} {TOKEN} {}", pin()), None),
        ("--node-name=edge --bootstrap-file=b --join-token=".into(), None),
        (format!("{EDGE} {TOKEN} {UNSAFE}"), Some("can pose as the cluster")),
        (format!("{EDGE} {TOKEN} {UNSAFE} {}", pin()), Some("verification has no effect")),
        (format!("{NODE} {TOKEN}"), None),
        (format!("{EDGE} --bootstrap-mode=kubeletcertificate {TOKEN}"), None),
        (format!("{EDGE} --bootstrap-file=b --kubelet-ca-file=c"), Some("file has no effect")),
    ] {
        let settings = settings(&line);
        assert_eq!(settings.warnings.len(), warning.iter().len(), "{line}");
        assert!(warning.is_none_or(|text| settings.warnings[0].contains(text)), "{line}");
        assert!(!format!("{settings:?}").contains("hunter2"));
    }
}

#[test]
fn kubelets_files_are_where_yurthub_looks() {
    let node = settings(&format!("{EDGE} --bootstrap-mode=kubeletcertificate")).node.unwrap();
    let Credentials::Kubelet { authority, certificate } = node.credentials else { panic!() };
    assert_eq!(authority.as_os_str(), "/etc/kubernetes/pki/ca.crt");
    assert_eq!(certificate.as_os_str(), "/var/lib/kubelet/pki/kubelet-client-current.pem");
}

#[test]
fn each_flag_changes_the_credentials() {
    let credentials = |flags: &str| {
        let node = settings(&format!("{EDGE} {flags}")).node.unwrap();
        (node.credentials, node.enrolment)
    };
    let (token, kubelet) =
        (format!("--bootstrap-mode=token {}", pin()), "--bootstrap-mode=kubeletcertificate");
    for (base, flag) in [
        ("--bootstrap-mode=token", &*pin()),
        (&token, TOKEN),
        (&token, UNSAFE),
        (&token, "--bootstrap-file=b"),
        (&token, "--hub-cert-organizations=shop"),
        (kubelet, TOKEN),
        (kubelet, "--kubelet-ca-file=c"),
        (kubelet, "--kubelet-client-certificate=c"),
    ] {
        assert_ne!(credentials(&format!("{base} {flag}")), credentials(base), "{flag}");
    }
}

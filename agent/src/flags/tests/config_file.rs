use tempfile::NamedTempFile;

use super::{NODE, assert_refused, settings};
use crate::flags::Credentials;

const CLEAN: &str = "\
# The edge.
node-name: 007
node_kubeconfig: /etc/node.conf
server-addr:
  - https://a.example
  - https://[::1]:6443
proxy-port: 20261
serve-port: \"20267\"
cache-size-limit: 1e9
min-request-timeout: 1h30m
enable-iptables: no
cache-key-file:
";

/// The file, and the flag that names it.
fn file(content: impl AsRef<[u8]>) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let flag = format!("--config={}", file.path().display());
    (file, flag)
}

#[test]
fn a_file_means_what_the_same_flags_mean_however_it_was_saved() {
    let mut expected = settings(
        "--node-name=007 --node-kubeconfig=/etc/node.conf --proxy-port=20261 --serve-port=20267 \
         --server-addr=https://a.example,https://[::1]:6443 --cache-size-limit=1G \
         --min-request-timeout=90m --enable-iptables=false",
    );
    expected.warnings[0] =
        expected.warnings[0].replace("--enable-iptables", "enable-iptables in --config");
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let documents =
        format!("---\n{}---\n", CLEAN.replace("proxy-port", "---\n# Ports.\nproxy-port"));
    let json = r#"{
	"node-name": "007", "node-kubeconfig": "/etc/node.conf", "proxy-port": 20261, "serve-port": "20267",
	"server-addr": ["https://a.example", "https://[::1]:6443"], "cache-size-limit": "1G",
	"min-request-timeout": "90m", "enable-iptables": false, "cache-key-file": null
}"#;
    for content in [CLEAN.into(), documents.into_bytes(), json.into(), windows.into(), utf16] {
        let (_file, flag) = file(content);
        assert_eq!(format!("{:?}", settings(&flag)), format!("{expected:?}"));
    }
}

#[test]
fn the_command_line_wins_wherever_it_names_the_file() {
    let (_file, flag) = file(CLEAN);
    let node = settings(&format!("--proxy-port=1 {flag} --server-addr=https://b")).node.unwrap();
    assert_eq!((node.proxy.address.port(), node.admin.address.port()), (1, 20267));
    assert_eq!(node.servers, ["https://b".parse().unwrap()]);
}

#[test]
fn paths_are_relative_to_the_file() {
    let (file, flag) = file(r#"{"root-dir": "state", "node-kubeconfig": "other.conf"}"#);
    let settings = settings(&format!("{NODE} {flag}"));
    assert_eq!(settings.common.root_dir, file.path().with_file_name("state"));
    assert_eq!(settings.node.unwrap().credentials, Credentials::Kubeconfig("node.conf".into()));
}

#[test]
fn a_file_may_set_nothing() {
    for content in ["", "# v: 4\n", "---\n", "{}"] {
        let (_file, flag) = file(content);
        assert_eq!(settings(&format!("{NODE} {flag}")).verbosity, 0);
    }
}

#[test]
fn a_bad_file_is_refused_with_the_cause_and_without_its_secrets() {
    for (content, causes) in [
        ("v: 1\nnodeName: x", &["unknown key \"nodeName\"", "node-name?", "line 2"][..]),
        ("v: 1\nv: 2", &["duplicate", "line 2"]),
        ("lb-mode: rr\nlb_mode: rr", &["duplicate key lb-mode"]),
        ("v: 1\n---\nv: 2", &["two documents have the key v"]),
        ("v: 1\r\n---\r\n# So.\r\nlb: rr", &["unknown key \"lb\"", "line 4"]),
        ("{\n  \"v\": 1,\n  \"lb\": \"rr\"\n}", &["unknown key \"lb\"", "line 3"]),
        ("v: many", &["\"many\" for v", "line 1"]),
        ("proxy-port: 0", &["proxy-port in --config", "from 1 to"]),
        ("root-dir: [a, b]", &["root-dir", "single value"]),
        ("root-dir:\n  path: a", &["root-dir", "single value"]),
        ("server-addr: {a: b}", &["a list for server-addr"]),
        ("config: other.yaml", &["command line"]),
        ("enable-iptables: true", &["enable-iptables in --config is refused"]),
        ("join-token: \"hunter2", &["line 1"]),
        ("hunter2", &["such as `logging-format: json`"]),
        ("- --v=2", &["such as `logging-format: json`"]),
        (&format!("server-addr: {}", "[".repeat(100_000)), &["line 1"]),
        (&format!("server-addr:\n{}a", "- ".repeat(100_000)), &["line 2"]),
        (&"#".repeat(2 << 20), &["1 MiB"]),
    ] {
        let (_file, flag) = file(content);
        let error = assert_refused(&format!("{NODE} {flag}"), causes);
        assert!(error.contains("--config") && !error.contains("hunter2"), "{error}");
    }
    let (_file, latin1) = file(b"root-dir: /caf\xe9\n");
    assert_refused(&format!("{NODE} {latin1}"), &["UTF-8"]);
    assert_refused("--config=/no/such/file", &["/no/such/file", "No such file"]);
    assert_refused("--config=/", &["directory"]);
    assert_refused("--config=/dev/zero", &["1 MiB"]);
}

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::Path, time::Duration};

use bothy_daemon::logging::Format;
use bothy_flags::{Kind, Treatment};
use bothy_link::Balance;
use proptest::{collection::vec, prelude::*, sample::select};

use super::{Command, parse};
use super::{Flag, MEMBER, NODE, assert_refused, run, settings};
use crate::flags::Credentials;

#[test]
fn the_defaults_are_the_peers() {
    let all = settings(&format!("{NODE} {MEMBER}"));
    let (node, member, beat) = (all.node.unwrap(), all.member.unwrap(), all.common.heartbeat);
    let ports = [node.proxy, node.admin, member.metrics.unwrap(), member.probes.unwrap()];
    assert_eq!(
        ports.map(|listener| listener.address.to_string()),
        ["127.0.0.1:10261", "127.0.0.1:10267", "[::]:8080", "[::]:10357"]
    );
    assert_eq!((beat.interval.as_secs(), beat.timeout.as_secs()), (10, 2));
    assert_eq!((beat.failed_retry, beat.healthy_threshold), (3, 2));
    assert_eq!((node.gc_every.as_secs(), node.min_request_timeout.as_secs()), (7200, 1800));
    assert_eq!((node.cache_limit, node.keeps_store), (128 << 20, true));
    assert_eq!((node.balance, member.workers, member.kubeconfig), (Balance::RoundRobin, 5, None));
    assert_eq!(all.common.key_file, Path::new("/var/lib/bothy/cache.key"));
    assert_eq!((all.verbosity, all.log_format, all.warnings), (0, Format::Text, vec![]));
}

#[test]
fn every_flag_that_is_acted_on_changes_the_settings() {
    let plain = format!("{:?}", settings(&format!("{NODE} {MEMBER}")));
    for flag in Flag::all().filter(|flag| matches!(flag.treatment, Treatment::Used(_))) {
        let value = match (flag.name, flag.kind) {
            ("config" | "help" | "version", _) => continue,
            ("server-addr", _) => "https://api.example",
            ("dummy-if-ip", _) => "169.254.7.7",
            ("enable-dummy-if" | "access-server-through-hub", _) => "false",
            ("enable-resource-filter" | "enable-node-pool", _) => "false",
            ("enable-pool-service-topology", _) => "true",
            ("disabled-resource-filters", _) => "masterservice",
            ("pool-scope-resources", _) => "/v1/endpoints",
            ("lb-mode", _) => "priority",
            ("working-mode", _) => "cloud",
            ("logging-format", _) => "json",
            ("cache-size-limit", _) => "1Gi",
            ("enable-coordinator", _) => "true",
            ("node-ip", _) => "10.0.0.7",
            ("kubelet-health-grace-period", _) => "7s",
            ("bind-address" | "bind-proxy-address", _) => "::1",
            ("metrics-bind-address" | "health-probe-bind-address", _) => "0",
            ("controllers", _) => "execution",
            ("feature-gates", _) => "MultiClusterService=true",
            ("report-secrets", _) => "KubeImpersonator",
            ("cluster-api-endpoint" | "proxy-server-address", _) => "https://site.example",
            ("karmada-server-addr", _) => "https://centre.example",
            ("karmada-join-token", _) => "abcdef.0123456789abcdef",
            // These need a token, and are tested with one in `certificate`.
            ("karmada-kubeconfig-namespace", _) => continue,
            (name, _) if name.starts_with("cert-rotation") => continue,
            (name, _) if name.starts_with("karmada-discovery") => continue,
            // These are tested in `credentials`.
            ("join-token" | "hub-cert-organizations", _) => continue,
            (name, _)
                if ["bootstrap", "discovery", "kubelet"].iter().any(|p| name.starts_with(p)) =>
            {
                continue;
            }
            ("cluster-lease-renew-interval-fraction", _) => "0.7",
            ("leader-elect-lease-duration", _) => "70s",
            ("leader-elect" | "enable-cluster-resource-modeling", _) => "false",
            ("certificate-lifetime", _) => "7h",
            ("tls-min-version", _) => "1.3",
            (_, Kind::Duration) => "7s",
            _ => "7",
        };
        let mut changed = settings(&format!("{NODE} {MEMBER} --{}={value}", flag.name));
        changed.warnings.clear();
        assert_ne!(format!("{changed:?}"), plain, "--{}", flag.name);
    }
}

#[test]
fn flags_are_split_as_pflag_does() {
    for form in ["--v=4", "--v 4", "-v 4", "-v=4", "-v4", "-v 1 --v=4", "--version=0 -v4  --"] {
        assert_eq!(settings(&format!("{NODE} {form}")).verbosity, 4, "{form}");
    }
    let node = settings(
        "--node_name a.b --node-kubeconfig=x=y --min_request-timeout 1h30m \
         --server-addr https://a,https://[::1]:6443,,https://a/",
    );
    let node = node.node.unwrap();
    assert_eq!(node.name, "a.b");
    assert_eq!(node.credentials, Credentials::Kubeconfig("x=y".into()));
    assert_eq!(node.min_request_timeout, Duration::from_mins(90));
    let servers: Vec<_> = node.servers.iter().map(ToString::to_string).collect();
    assert_eq!(servers, ["https://a", "https://[::1]:6443"]);
    for (line, start) in [("-h", "Keeps"), ("--help", "Keeps"), ("--version", "bothy-agent 0.")] {
        assert!(matches!(run(line), Ok(Command::Print(text)) if text.starts_with(start)));
    }
}

#[test]
fn a_repeat_adds_to_a_list_and_replaces_anything_else() {
    let zones = settings(&format!("{MEMBER} --cluster-zones=a,b --cluster-zones=c"));
    assert_eq!(zones.member.unwrap().cluster.description.zones, ["a", "b", "c"]);
    let twice = settings(&format!("{NODE} {NODE} --server-addr=https://a --server-addr=https://b"));
    assert_eq!(twice.node.unwrap().servers, ["https://b".parse().unwrap()]);
    assert_eq!(twice.warnings, ["--server-addr is given more than once: only the last counts"]);
}

#[test]
fn a_role_is_switched_on_by_its_flags_and_must_then_be_complete() {
    assert!(settings(&format!("{NODE} --kubeconfig= --leader-elect")).member.is_none());
    assert!(settings(&format!("{MEMBER} --heartbeat-timeout-seconds=1")).node.is_none());
    assert_refused("--v=2", &["no role"]);
    assert_refused("--node-name=edge", &["give --node-kubeconfig"]);
    assert_refused("--cluster-name=site", &["--karmada-kubeconfig is required"]);
    assert_refused(&format!("{MEMBER} --lb-mode=rr"), &["--node-name is required", "--lb-mode"]);
    assert_refused(&format!("{NODE} --kubeconfig=x"), &["--cluster-name is required"]);
}

#[test]
fn a_bad_flag_is_named_with_the_cause() {
    for (flag, cause) in [
        ("--node-nmae=x", "did you mean --node-name?"),
        ("--frobnicate", "see --help"),
        ("-node-name=x", "two dashes"),
        ("-x", "unknown flag"),
        ("--proxy-port", "needs a value"),
        ("--root-dir --v=2", "needs a value"),
        ("--root-dir=", "a directory"),
        ("--profiling false", "--profiling=false"),
        ("--profiling=no", "true or false"),
        ("run", "only flags"),
        ("--proxy-port=0", "from 1 to 65535"),
        ("--serve-port=65536", "from 1 to 65535"),
        ("--serve-port=10261", "both use port 10261"),
        ("--proxy-port=8080", "--metrics-bind-address both"),
        ("--bind-address=eth0", "an IP address"),
        ("--bind-proxy-address=0.0.0.0", "for local users"),
        ("--bind-proxy-address=::", "loopback"),
        ("--heartbeat-interval-seconds=0", "from 1 to"),
        ("--heartbeat-timeout-seconds -1", "from 1 to"),
        ("--heartbeat-failed-retry=4294967297", "from 1 to"),
        ("--heartbeat-healthy-threshold=99999999999999999999", "too large"),
        ("--gc-frequency=2h", "whole number"),
        ("--gc-frequency=9223372036854775807", "from 1 to"),
        ("--min-request-timeout=0", "from 1s to 24h"),
        ("--min-request-timeout=-5m", "from 1s to 24h"),
        ("--min-request-timeout=2000000h", "from 1s to 24h"),
        ("--min-request-timeout=1800", "such as 30s"),
        ("--cache-size-limit=128m", "from 1Ki to 1Ti"),
        ("--cache-size-limit=1e99", "from 1Ki to 1Ti"),
        ("--server-addr=https://a,http://b", "https://"),
        ("--lb-mode=random", "rr or priority"),
        ("--working-mode=local", "keep YurtHub"),
        ("--logging-format=xml", "text or json"),
        ("--node-name=Edge", "lower-case"),
        ("--cluster-name=a.b", "lower-case"),
        ("--concurrent-work-syncs=0", "from 1 to"),
        ("--kube-api-qps=1e-30", "at least 0.01"),
        ("--kube-api-qps=NaN", "at least 0.01"),
        ("--cluster-api-burst=0", "from 1 to"),
        ("--rate-limiter-base-delay=0s", "from 1ms to"),
        ("--resync-period=10ms", "from 1s to"),
        ("--controllers=exectuion", "workStatus"),
        ("--feature-gates=Typo=true", "no gate \"Typo\""),
        ("--feature-gates=Failover", "NAME=true"),
        ("--report-secrets=None,KubeCredentials", "None, or one or both"),
        ("--cluster-api-endpoint=site.example:6443", "https://"),
        ("--cluster-lease-renew-interval-fraction=1", "below 1"),
        ("--cluster-status-update-frequency=0", "from 0.1s to"),
        ("--leader-elect-renew-deadline=15s", "must exceed"),
        ("--leader-elect-resource-namespace=a/b", "lower-case"),
        ("--kubelet-health-grace-period=soon", "a duration"),
        ("--v=-1", "from 0 to"),
    ] {
        let name = flag.split(['=', ' ']).next().unwrap();
        assert_refused(&format!("{NODE} {MEMBER} {flag}"), &[name, cause]);
    }
    assert!(parse([OsString::from_vec(vec![0xff])]).unwrap_err().0.contains("UTF-8"));
}

#[test]
fn a_peers_flag_is_refused_only_if_it_asks_for_what_is_missing() {
    for (name, refused, harmless) in
        [("enable-iptables", "true", "false"), ("logtostderr", "false", "true")]
    {
        let line = format!("{NODE} {MEMBER} --{name}=");
        assert_refused(&(line.clone() + refused), &[&format!("--{name} is refused")]);
        assert_eq!(settings(&(line + harmless)).warnings.len(), 1, "{name}");
    }
}

#[test]
fn no_flag_without_effect_passes_in_silence() {
    for flag in Flag::all().filter(|flag| !matches!(flag.treatment, Treatment::Used(_))) {
        let value = if flag.kind == Kind::Duration { "1s" } else { "1" };
        let name = flag.name;
        match run(&format!("{NODE} {MEMBER} --{name}={value} --{name}={value}")) {
            Ok(Command::Run(settings)) => {
                assert_eq!(settings.warnings.len(), 1, "{name}");
                assert!(settings.warnings[0].starts_with(&format!("--{name} has no effect: ")));
            }
            other => assert!(other.unwrap_err().starts_with(&format!("--{name} is refused: "))),
        }
    }
    let cloud = settings(&format!("{NODE} --working-mode=cloud --cache-key-file=key"));
    assert_eq!(cloud.warnings, ["--cache-key-file has no effect: a cloud node keeps no cache"]);
    let both =
        settings(&format!("{NODE} {MEMBER} --working-mode=cloud --root-dir=/a --gc-frequency=1"));
    assert_eq!(both.warnings, ["--gc-frequency has no effect: a cloud node keeps no cache"]);
}

#[test]
fn the_runtimes_socket_is_a_path_in_either_spelling() {
    for socket in ["/run/cri.sock", "unix:///run/cri.sock"] {
        let node = settings(&format!("{NODE} --cri-socket={socket}")).node.unwrap();
        assert_eq!(node.static_pods.cri_socket.to_str(), Some("/run/cri.sock"));
    }
    for (flag, cause) in [
        ("--cri-socket=tcp://runtime:1", "Unix socket"),
        ("--manifest-dir=", "a directory"),
        ("--static-pod-health-timeout=0s", "from 1s"),
    ] {
        assert_refused(&format!("{NODE} {flag}"), &[cause]);
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_arguments_give_settings_or_one_line(
        flags in vec((
            select(Flag::all().map(|flag| flag.name).filter(|n| *n != "config").collect::<Vec<_>>()),
            "-{0,3}",
            "(=[-+]?[0-9.]{0,45}(h|ns|µs|Ei|e-?[0-9]{1,11})?)|([=\n:,é\\[\\]0x_]{0,6})",
        ), 0..3)
    ) {
        for (name, dashes, rest) in flags {
            for dashes in [dashes.as_str(), "--"] {
                if let Err(error) = run(&format!("{NODE} {MEMBER} {dashes}{name}{rest}")) {
                    prop_assert_eq!(error.lines().count(), 1, "{}", error);
                }
            }
        }
    }
}

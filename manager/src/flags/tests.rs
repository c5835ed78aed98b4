use std::collections::BTreeSet;

use bothy_flags::{Command, Flag, Kind, Treatment};

use super::{Part, Settings, peers};
use crate::controllers::ALL;

const MANUAL: &str = include_str!("../../../docs/manager.md");

fn parse(line: &str) -> Result<Settings, String> {
    match bothy_flags::parse(line.split(' ').map(Into::into), Settings::new) {
        Ok(Command::Run(settings)) => Ok(*settings),
        Ok(Command::Print(text)) => Err(text),
        Err(error) => Err(error.to_string()),
    }
}

#[test]
fn every_flag_that_is_acted_on_changes_the_settings() {
    let parse =
        |line: &str| parse(&format!("--cert-dir=a --enable-no-execute-taint-eviction {line}"));
    let plain = parse("").unwrap();
    assert!(plain.warnings.is_empty());
    for flag in Flag::<Part>::all().filter(Flag::is_used) {
        let value = match (flag.name, flag.kind) {
            ("config" | "help" | "version", _) => continue,
            ("controllers", _) => "-csrapprover",
            ("feature-gates", _) => "CustomizedClusterResourceModeling=false",
            ("create-default-pool" | "enable-empty-workload-propagation", _) => "true",
            ("allow-no-execute-taint-policy", _) => "true",
            ("no-execute-taint-eviction-purge-mode", _) => "Directly",
            ("unhealthy-cluster-threshold", _) => "1",
            ("interpreter-dir", _) => concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples"),
            ("disable-independent-webhooks", _) => "pod",
            ("webhook-url", _) => "https://a",
            ("tls-min-version", _) => "1.3",
            ("logging-format", _) => "json",
            ("csr-hub-addresses", _) => "169.254.9.9",
            ("leader-elect-lease-duration", _) => "70s",
            (name, _) if name.ends_with("-addr") || name.ends_with("-address") => "0",
            (_, Kind::Bool) => "false",
            (_, Kind::Duration) => "7s",
            _ => "7",
        };
        let mut changed = parse(&format!("--{}={value}", flag.name)).unwrap();
        changed.warnings.clear();
        assert_ne!(format!("{changed:?}"), format!("{plain:?}"), "--{}", flag.name);
    }
}

#[test]
fn controllers_go_by_any_of_their_names_and_the_first_mention_counts() {
    for (list, on) in [
        ("*", true),
        ("", true),
        ("csrapprover", true),
        ("csr-approver-controller", true),
        ("agentcsrapproving", true),
        ("-nodelifecycle,*", true),
        ("-nodelifecycle", false),
        ("*,-csr-approver-controller", false),
        ("-csrapprover,agentcsrapproving", false),
        ("* --controllers=-csrapprover", false),
    ] {
        let settings = parse(&format!("--controllers={list}")).unwrap();
        assert_eq!(
            settings.controllers.iter().any(|(name, _)| *name == "csrapprover"),
            on,
            "{list}"
        );
    }
}

#[test]
fn what_has_no_effect_earns_one_warning() {
    let chart = "--enable-leader-election=true --metrics-addr=:10271 --health-probe-addr=:10272 \
                 --v 4 --working-namespace=kube-system --controllers=-nodelifecycle,*";
    for (line, warning) in [
        ("--node-eviction-rate=1 --node-eviction-rate=2", "keep that one on"),
        ("--disable-independent-webhooks=node", "=node has no effect"),
        ("--disable-independent-webhooks=* --webhook-port=1", "no webhook is on"),
        ("--disable-independent-webhooks=* --cert-dir=a", "no webhook is on"),
        ("--concurrent-hubleaderrbac-workers=1", "does not have its controller"),
        ("--node-servant-image=servant:v1", "no worker pod"),
        ("--controllers=-nodepool-controller --create-default-pool", "nodepool is off"),
        (
            "--feature-gates=WorkloadAffinity=true,Failover=true,odd",
            "\"WorkloadAffinity\", \"odd\"",
        ),
        ("--cluster-status-update-frequency=10s", "give this flag to the agents"),
        ("--enable-scheduler-estimator=false", "resource summaries"),
        ("--controllers=-execution,-remedy --plugins=*", "all its rules"),
        ("--logtostderr=true", "standard error"),
        ("--leader-elect-resource-lock=leases", "always held over a Lease"),
        ("--kube-api-qps=-1 --rest-config-burst=5", "no rate is set"),
    ] {
        let warnings = parse(&format!("{chart} {line}")).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{line}: {warnings:?}");
    }
    let off = "--leader-elect=false --working-namespace=a --controllers=-csrapprover --csr-node-addresses \
               --disable-independent-webhooks=pod";
    let warnings = parse(off).unwrap().warnings.join("\n");
    for warning in ["no leader is elected", "csrapprover is off", "leaves no controller on"] {
        assert!(warnings.contains(warning), "{warnings}");
    }
}

#[test]
fn bad_flags_are_refused_by_name() {
    for (line, cause) in [
        ("--controllers=platformadmin", "does not have platformadmin"),
        ("--controllers=*,-csraprover", "\"-csraprover\" is not"),
        ("--controllers=nodelifecycle,*", "switch kube-controller-manager's own back on"),
        ("--controllers=execution", "agent does its work"),
        ("--controllers=*,remedy", "does not have Karmada's remedy"),
        ("--resource-eviction-rate=-1", "from 0 to"),
        ("--unhealthy-cluster-threshold=55", "from 0 to 1"),
        ("--no-execute-taint-eviction-purge-mode=Never", "Gracefully or Directly"),
        ("--plugins=*,-TaintToleration", "--plugins is refused"),
        ("--feature-gates=PropagateDeps", "PropagateDeps=true or PropagateDeps=false"),
        ("--resync-period=-1s", "from 1s to 24h"),
        ("--controllers=-*", "is not"),
        ("--max-nodes-per-bucket=0", "from 1 to 5000"),
        ("--leader-elect-resource-lock=endpoints", "is refused"),
        ("--leader-elect --enable-leader-election=false", "disagree"),
        ("--leader-elect-renew-deadline=15s", "must exceed"),
        ("--leader-elect-resource-name=a/b", "--leader-elect-resource-name"),
        ("--working-namespace=A", "--working-namespace"),
        ("--metrics-bind-address=10271", "--metrics-bind-address"),
        ("--metric-addr=:1", "did you mean --metrics-addr"),
        ("--concurrent-csr-approver-workers=0", "from 1 to 100"),
        ("--csr-hub-addresses=169.254.0.0/16", "expected an IP address"),
        ("--csr-extra-organizations=system:masters", "groups under system:"),
        ("--csr-extra-organizations=shops,*", "groups under system:"),
        ("--csr-extra-organizations=kube*", "groups under kubeadm:"),
        ("--csr-extra-organizations=a*b", "before its end"),
        ("--tls-min-version=1.1", "expected 1.2 or 1.3"),
        ("--tls-cert-file-name=a.crt", "needs --cert-dir"),
        ("run", "takes only flags"),
    ] {
        let error = parse(line).unwrap_err();
        assert!(error.contains(cause) && !error.contains('\n'), "{line}: {error}");
    }
}

#[test]
fn no_name_is_used_twice_and_the_help_fits_100_columns() {
    let ours = ALL.iter().flat_map(|entry| entry.aliases.iter().chain([&entry.name]));
    let controllers: Vec<_> = ours.copied().chain(peers::controllers()).collect();
    for names in [controllers, Flag::<Part>::all().map(|flag| flag.name).collect()] {
        assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
    }
    assert!(parse("--help").unwrap_err().lines().all(|line| line.len() <= 100));
}

#[test]
fn the_manual_has_the_rows_of_the_tables_and_no_others() {
    let flags = MANUAL.split("\n## ").find(|section| section.starts_with("Flags")).unwrap();
    let listed = |heading: &str| -> BTreeSet<&str> {
        let part = flags.split("\n### ").find(|part| part.starts_with(heading)).unwrap();
        let cells = part.lines().filter_map(|line| line.split('|').nth(1));
        cells
            .flat_map(|cell| cell.split('`').skip(1))
            .filter_map(|name| name.strip_prefix("--"))
            .collect()
    };
    let mut expected = [const { BTreeSet::new() }; 3];
    for flag in Flag::<Part>::all() {
        let section = match flag.treatment {
            Treatment::Used(own) => {
                let default = format!("`{}`", own.default).replace("``", "");
                let row = format!("| `--{}` | {default} |", own.name);
                assert!(flags.contains(&row.replace("  ", " ")), "the manual lacks {row}");
                0
            }
            Treatment::Inert(_) => 1,
            Treatment::Refused(..) => 2,
        };
        expected[section].insert(flag.name);
    }
    assert_eq!(["Flags", "Accepted with a warning", "Refused"].map(listed), expected);
}

use super::{MEMBER, settings};

/// The initials of the parts that run; `m` is for modelings.
fn running(flags: &str) -> String {
    let member = settings(&format!("{MEMBER} {flags}")).member.unwrap();
    let (cluster, others) = (member.cluster, member.controllers);
    let parts = [
        cluster.reports,
        others.execution,
        others.work_status,
        others.service_export,
        others.endpoint_slice_collect,
        cluster.modelings,
    ];
    "cewspm".chars().zip(parts).filter_map(|(initial, on)| on.then_some(initial)).collect()
}

#[test]
fn controllers_and_gates_switch_their_parts() {
    for (flags, wanted) in [
        ("", "cewsm"),
        ("--controllers=*,-clusterStatus,-certRotation", "ewsm"),
        ("--controllers=execution --controllers=workStatus,-execution", "ewm"),
        ("--controllers=-execution", "m"),
        ("--feature-gates=MultiClusterService=true", "cewspm"),
        ("--feature-gates=AllAlpha=true,AllBeta=false", "cewsp"),
        ("--feature-gates=MultiClusterService=false,AllAlpha=true", "cewsm"),
        ("--feature-gates=AllAlpha=true --controllers=*,-endpointsliceCollect", "cewsm"),
    ] {
        assert_eq!(running(flags), wanted, "{flags}");
    }
}

#[test]
fn the_arguments_of_karmadas_deployments_pass_without_a_warning() {
    for flags in [
        "--karmada-context=karmada --cluster-api-endpoint=https://192.0.2.1:6443 --v=4 \
         --feature-gates=CustomizedClusterResourceModeling=true,MultiClusterService=true \
         --metrics-bind-address=192.0.2.9:8080 --health-probe-bind-address=192.0.2.9:10357 \
         --logging-format=json",
        "--cluster-api-endpoint= --cluster-provider= --cluster-region= --cluster-zones= \
         --controllers=* --proxy-server-address= --leader-elect-resource-namespace=karmada-system \
         --cluster-namespace=karmada-cluster --metrics-bind-address=:8080 \
         --health-probe-bind-address=0.0.0.0:10357 --v=2",
    ] {
        let all = settings(&format!("{MEMBER} --cluster-status-update-frequency=10s {flags}"));
        let member = all.member.unwrap();
        assert!(all.warnings.is_empty() && member.election.is_some(), "{flags}");
        assert!(!member.cluster.secrets.credentials && !member.cluster.secrets.impersonator);
    }
}

#[test]
fn a_gate_or_flag_that_changes_nothing_is_warned_of() {
    for flags in [
        "--feature-gates=Failover=true",
        "--leader-elect=false --leader-elect-retry-period=1s",
        "--controllers=execution --cluster-failure-threshold=1s",
    ] {
        assert_eq!(settings(&format!("{MEMBER} {flags}")).warnings.len(), 1, "{flags}");
    }
}

//! The command lines that the peers' installers write.

use super::{assert_refused, settings};
use crate::flags::Credentials;

const NODE: &str =
    "--v=2 --server-addr=https://10.0.0.1:6443,https://10.0.0.2:6443 --node-name=edge";
const BOOTSTRAP: &str =
    "--bind-address=127.0.0.1 --bootstrap-file=/var/lib/yurthub/bootstrap-hub.conf";

#[test]
fn yurthubs_static_pods_and_units_start_the_node_role_without_a_warning() {
    for (installer, rest, keeps_store, pool) in [
        ("1.3's chart", "--working-mode=cloud --namespace=kube-system", false, ""),
        (
            "1.3's yurtadm",
            "--working-mode=edge --namespace=kube-system --enable-dummy-if=true \
             --enable-node-pool=true --hub-cert-organizations=shop",
            true,
            "",
        ),
        ("1.7's chart", "--nodepool-name= --working-mode=edge --namespace=kube-system", true, ""),
        (
            "1.7's yurtadm",
            "--working-mode=edge --namespace=kube-system --nodepool-name=north",
            true,
            "north",
        ),
    ] {
        let settings = settings(&format!("{NODE} {BOOTSTRAP} {rest}"));
        assert!(settings.warnings.is_empty(), "{installer}: {:?}", settings.warnings);
        let node = settings.node.unwrap();
        assert_eq!(
            (node.keeps_store, &*node.filters.pool.unwrap_or_default()),
            (keeps_store, pool),
            "{installer}"
        );
        assert_eq!((node.credentials, node.enrolment.offers.len()), (Credentials::Enrolled, 1));
    }
    let unit = settings(&format!(
        "{NODE} --nodepool-name=north --bootstrap-mode=kubeletcertificate --bind-address=127.0.0.1 \
         --working-mode=edge --namespace=kube-system"
    ));
    assert!(unit.warnings.is_empty(), "{:?}", unit.warnings);
    assert!(matches!(unit.node.unwrap().credentials, Credentials::Kubelet { .. }));
    let local = "--working-mode local --host-control-plane-address https://10.0.0.3";
    assert_refused(&format!("{NODE} {local}"), &["local mode"]);
}

#[test]
fn a_token_without_a_hash_is_taken_only_where_yurthub_has_left_the_ca() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().display();
    let line = format!(
        "{NODE} --join-token=abcdef.0123456789abcdef --root-dir={path}/own --yurthub-dir={path}"
    );
    assert_refused(&line, &["--discovery-token-ca-cert-hash"]);
    std::fs::create_dir(dir.path().join("pki")).unwrap();
    std::fs::write(dir.path().join("pki/ca.crt"), "").unwrap();
    assert!(!settings(&line).node.unwrap().enrolment.trust.any);
}

#[test]
fn karmada_agents_deployments_start_the_member_role_without_a_warning() {
    let common = "--karmada-kubeconfig=/etc/karmada.conf --cluster-name=site \
        --cluster-api-endpoint=https://10.0.0.4:6443 --cluster-status-update-frequency=10s";
    let own_address =
        "--metrics-bind-address=10.1.0.7:8080 --health-probe-bind-address=10.1.0.7:10357";
    for (installer, rest, renews) in [
        (
            "the repository's manifest",
            &*format!(
                "{own_address} --karmada-context=karmada-apiserver --logging-format=json --v=4 \
                 --feature-gates=CustomizedClusterResourceModeling=true,MultiClusterService=true"
            ),
            false,
        ),
        (
            "the chart",
            &format!("{own_address} --leader-elect-resource-namespace=karmada-system --v=2"),
            false,
        ),
        (
            "karmadactl register",
            "--cluster-provider= --cluster-region= --cluster-zones= --controllers=*,certRotation \
             --proxy-server-address= --leader-elect-resource-namespace=karmada-system \
             --cluster-namespace=karmada-cluster --metrics-bind-address=:8080 \
             --health-probe-bind-address=0.0.0.0:10357 --v=2",
            true,
        ),
    ] {
        let settings = settings(&format!("{common} {rest}"));
        assert!(settings.warnings.is_empty(), "{installer}: {:?}", settings.warnings);
        let member = settings.member.unwrap();
        assert_eq!(member.credentials.policy.is_some(), renews, "{installer}");
        assert_eq!(member.probes.unwrap().address.port(), 10357);
    }
}

//! Which CSRs get their certificates.

use bothy_tests::{Api, CSRS, Cluster, Csr, MEMBER_TOKENS, NODE_TOKENS, User, eventually, unique};
use serde_json::json;

use super::{approved, conditions, events, managed, node, refused};

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

fn member1(cluster: &Cluster) -> Api {
    cluster.api(&User::new("system:karmada:agent:member1", &["system:karmada:agents"]))
}

/// Has a node report an address, as kubelet would.
async fn report(cluster: &Cluster, name: &str, address: &str) {
    let (api, path) = (node(cluster, name), format!("/api/v1/nodes/{name}"));
    if api.status(&path).await != 200 {
        api.create("/api/v1/nodes", json!({"metadata": {"name": name}})).await;
    }
    let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": address}]}});
    api.patch(&format!("{path}/status"), status).await;
}

#[tokio::test]
async fn nodes_and_members_get_their_certificates_and_renew_them() {
    let (cluster, manager) = managed().await;
    let for_nodes = cluster.bearer(cluster.bootstrap_token(NODE_TOKENS).await);
    let for_members = cluster.bearer(cluster.bootstrap_token(MEMBER_TOKENS).await);
    let (name, ecdsa) = (unique("edge"), ["digital signature", "client auth"]);
    let edge = node(cluster, &name);
    report(cluster, &name, "10.1.0.1").await;
    for (requester, csr) in [
        (&for_nodes, Csr::node(&name)),
        (&edge, Csr::node(&name).usages(&ecdsa)),
        (&edge, Csr::hub(&name)),
        (&edge, Csr::hub(&name).names(&["10.1.0.1"])),
        (&for_members, Csr::member(&unique("site"))),
        (&member1(cluster), Csr::member("member1").usages(&ecdsa)),
    ] {
        let csr = csr.submit(requester).await;
        assert!(cluster.certificate(&csr).await.contains("BEGIN CERTIFICATE"));
        assert!(events(cluster, &csr).await.is_empty());
    }
    for series in [
        r#"bothy_csr_approved_total{kind="node"}"#,
        r#"bothy_csr_approved_total{kind="serving"}"#,
        r#"bothy_csr_approved_total{kind="member"}"#,
        r#"controller_runtime_reconcile_total{controller="csrapprover",result="success"}"#,
        r#"controller_runtime_reconcile_time_seconds_count{controller="csrapprover"}"#,
        r#"rest_client_requests_total{code="200",method="PATCH"}"#,
    ] {
        eventually(series, async || manager.metric(series).await >= Some(2.0)).await;
    }
}

#[tokio::test]
async fn what_is_not_the_requesters_is_left_unapproved_with_the_reason() {
    let (cluster, manager) = managed().await;
    let for_nodes = cluster.bearer(cluster.bootstrap_token(NODE_TOKENS).await);
    let for_members = cluster.bearer(cluster.bootstrap_token(MEMBER_TOKENS).await);
    let (edge, member) = (node(cluster, "edge"), member1(cluster));
    let (requester, subject) = ("RequesterNotAllowed", "SubjectNotAllowed");
    let admins = Csr::client("system:node:edge", &["system:nodes", "kubeadm:cluster-admins"]);
    let masters = Csr::client("system:node:edge", &["system:nodes", "system:masters"]);

    // The API server itself turns system:masters away, unless that admission plugin is off.
    let csr = json!({"metadata": {"name": "masters"}, "spec": masters.spec()});
    assert_eq!(edge.request("POST", CSRS).json(&csr).send().await.status, 403);
    let masters = Csr::hub("edge").subject(10, 0x0c, "system:masters");

    let mut last = String::new();
    for (api, csr, reason, cause) in [
        (&edge, Csr::node("other"), requester, "node certificate of other"),
        (&cluster.admin(), Csr::hub("other"), requester, "serving certificate of other"),
        (&edge, Csr::member("site"), requester, "member certificate of site"),
        (&member, Csr::member("member2"), requester, "member certificate of member2"),
        (&member, Csr::node("member1"), requester, "node certificate of member1"),
        (&for_nodes, Csr::hub("edge"), requester, "only that node"),
        (&for_nodes, Csr::member("site"), requester, "in Karmada's group"),
        (&for_members, Csr::node("edge"), requester, "token for nodes"),
        (&for_members, Csr::member("rbac-generator"), subject, "rbac-generator"),
        (&for_nodes, admins, subject, "kubeadm:cluster-admins"),
        (&edge, masters, subject, "system:masters"),
        (&for_nodes, Csr::client("system:kube-scheduler", &[]), subject, "neither a node nor"),
        (&edge, Csr::node("edge").subject(3, 0x0c, "admin"), subject, "one common name"),
        (
            &edge,
            Csr::node("edge").extension(19, b"\x30\x03\x01\x01\xff"),
            "InvalidRequest",
            "authority",
        ),
        (
            &edge,
            Csr::node("edge").usages(&["client auth", "cert sign"]),
            "UsagesNotAllowed",
            "usages",
        ),
        (&edge, Csr::hub("edge").names(&["api.example"]), "NameNotAllowed", "api.example"),
    ] {
        last = csr.submit(api).await;
        refused(cluster, &last, reason, cause).await;
    }
    assert!(
        manager.metric(r#"bothy_csr_refused_total{reason="RequesterNotAllowed"}"#).await
            >= Some(8.0)
    );
    assert!(cluster.kubectl().run(&["describe", "csr", &last]).await.contains("Not approved: "));

    // Nothing is denied, so an administrator can overrule.
    cluster.approve(&last).await;
    cluster.certificate(&last).await;
}

#[tokio::test]
async fn a_node_gains_no_address_by_reporting_it() {
    let (cluster, _) = managed().await;
    let (admin, name) = (cluster.admin(), unique("liar"));
    let slice = json!({
        "metadata": {"name": "api", "labels": {"kubernetes.io/service-name": "kubernetes"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["10.2.0.1"]}],
    });
    admin.create("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", slice).await;
    report(cluster, "centre", "10.2.0.2").await;
    let labels = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    admin.patch("/api/v1/nodes/centre", labels).await;
    let info = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
    let published = admin.get(info).await["data"]["kubeconfig"].as_str().unwrap().to_owned();
    let published = published.replace(&cluster.url(), "https://10.2.0.3:6443");
    admin.patch(info, json!({"data": {"kubeconfig": published}})).await;
    report(cluster, "neighbour", "10.2.0.4").await;

    let services = format!("/api/v1/namespaces/{}/services", cluster.namespace().await);
    let dns = json!({"metadata": {"name": "dns"}, "spec": {"ports": [{"port": 53}]}});
    let dns = cluster.admin().create(&services, dns).await["spec"]["clusterIP"].take();
    for (address, cause) in [
        ("10.2.0.1", "of the control plane"),
        ("10.2.0.2", "of the control plane"),
        ("10.2.0.3", "of the control plane"),
        ("10.2.0.4", "of the node neighbour"),
        (dns.as_str().unwrap(), "of the Service dns"),
        ("169.254.7.7", "--csr-hub-addresses"),
    ] {
        report(cluster, &name, address).await;
        let csr = Csr::hub(&name).names(&[address]).submit(&node(cluster, &name)).await;
        refused(cluster, &csr, "NameNotAllowed", cause).await;
    }
}

#[tokio::test]
async fn a_passing_reason_is_told_once_and_looked_at_again() {
    let (cluster, manager) = managed().await;
    let (late, site) = (unique("late"), unique("site"));
    let registered = json!({
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": site},
        "spec": {"syncMode": "Pull", "id": "one"},
    });
    let admin = cluster.admin();
    let register =
        async || admin.request("POST", CLUSTERS).json(&registered).send().await.success();
    eventually("the CRD to be served", register).await;
    let token = cluster.bearer(cluster.bootstrap_token(MEMBER_TOKENS).await);
    let member = Csr::member(&site).submit(&token).await;
    let serving = Csr::hub(&late).names(&["10.3.0.1"]).submit(&node(cluster, &late)).await;
    refused(cluster, &member, "MemberRegistered", "kubectl certificate approve").await;
    refused(cluster, &serving, "NameNotAllowed", "not an address of the node").await;

    let looks = |path: String| {
        let by_manager = |event: &&serde_json::Value| {
            event["requestURI"] == path
                && event["userAgent"].as_str().unwrap().starts_with("bothy-manager/")
        };
        cluster.audit().iter().filter(by_manager).count()
    };
    eventually("three looks", async || looks(format!("/api/v1/nodes/{late}")) >= 3).await;
    report(cluster, &late, "10.3.0.1").await;
    admin.delete(&format!("{CLUSTERS}/{site}")).await;
    for csr in [serving, member] {
        approved(cluster, &csr).await;
        assert_eq!(events(cluster, &csr).await.len(), 1);
        let told = format!("left a CSR unapproved csr={csr:?}");
        assert_eq!(manager.log().matches(&told).count(), 1);
    }
}

#[tokio::test]
async fn other_peoples_csrs_are_left_alone_and_an_odd_one_holds_up_nobody() {
    let (cluster, manager) = managed().await;
    let name = unique("edge");
    let edge = node(cluster, &name);
    report(cluster, &name, "10.4.0.1").await;
    let kubelets = Csr::client(&format!("system:node:{name}"), &["system:nodes"]);
    let mut others = Vec::new();
    for (api, csr) in [
        (&edge, Csr::serving(&name, &[&name, "10.4.0.1"])),
        (&edge, Csr::serving(&name, &["10.4.0.1"])),
        (&edge, kubelets.signer("kubernetes.io/kube-apiserver-client-kubelet")),
        (&edge, Csr::node(&name).signer("example.com/own")),
        (&cluster.admin(), Csr::client("operator", &["staff"])),
    ] {
        others.push(csr.submit(api).await);
    }

    // A time that Go can read and k8s-openapi cannot.
    let time = "9999-12-31T23:59:59Z";
    let fields = json!([{
        "manager": "odd",
        "operation": "Update",
        "apiVersion": "certificates.k8s.io/v1",
        "time": time,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:labels": {"f:odd": {}}}},
    }]);
    let metadata = json!({"name": "Odd: name?", "managedFields": fields});
    let odd =
        edge.create(CSRS, json!({"metadata": metadata, "spec": Csr::node(&name).spec()})).await;
    assert!(odd.to_string().contains(time));
    approved(cluster, "Odd%3A%20name%3F").await;

    // Events go out in order.
    let last = Csr::node("other").submit(&edge).await;
    refused(cluster, &last, "RequesterNotAllowed", "other").await;
    for csr in others {
        assert!(
            conditions(cluster, &csr).await.is_empty() && events(cluster, &csr).await.is_empty()
        );
        assert!(!manager.log().contains(&format!("{csr:?}")));
    }
}

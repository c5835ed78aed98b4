use super::*;

fn hub(name: &str) -> Spec {
    spec(EDGE, &Csr::hub("edge").names(&[name]))
}

#[test]
fn a_hub_gets_its_own_names_and_no_others() {
    let (yes, nobodys) = ("approved serving", "is no node's address");
    for (name, outcome) in [
        ("::1", yes),
        ("fd00::2:1", yes),
        ("192.168.1.5", yes),
        ("192.168.1.6", "not an address of the node edge, for now"),
        ("edge", "not a name of the kubernetes Service"),
        ("*.default.svc", "not a name"),
        ("kubernetes.default.svc.example", "not a name"),
        ("root@example.com", "neither a DNS name nor an address"),
        ("0.0.0.0", nobodys),
        ("224.0.0.1", nobodys),
    ] {
        expect_of(&hub(name), &policy(), &facts(), outcome);
    }
    expect(EDGE, &Csr::serving("edge", &[]), "needs an alternative name");
}

#[test]
fn reporting_an_address_is_not_enough() {
    for (address, outcome) in [
        ("10.0.0.1", "of the control plane, for good"),
        ("::ffff:10.0.0.1", "10.0.0.1 is an address of the control plane"),
        ("169.254.169.254", "is no node's address"),
        ("::ffff:169.254.169.254", "is no node's address"),
        ("fd00:ec2::254", "is no node's address"),
        ("100.100.100.200", "is no node's address"),
        ("fe80::1", "is no node's address"),
    ] {
        let facts = Facts { own: Some(vec![address.into()]), ..facts() };
        expect_of(&hub(address), &policy(), &facts, outcome);
    }
    let shared =
        Facts { rival: Some(Some(("node other".into(), [192, 168, 1, 5].into()))), ..facts() };
    expect_of(&hub("192.168.1.5"), &policy(), &shared, "of the node other as well, for now");
    let strict = Policy { node_addresses: false, ..policy() };
    expect_of(&hub("192.168.1.5"), &strict, &facts(), "--csr-node-addresses is off");
}

#[test]
fn kubelets_own_request_is_not_ours_but_one_that_only_resembles_it_is_explained() {
    for (node, names, outcome) in [
        ("edge", &["edge", "192.168.1.77"][..], "not ours"),
        ("edge", &["edge.lan", "192.168.1.5"], "not ours"),
        ("edge", &["192.168.1.5"], "not ours"),
        ("edge", &["10.0.0.1"], "of the control plane"),
        ("edge", &["169.254.2.1"], "approved serving"),
        ("other", &["other"], "RequesterNotAllowed"),
    ] {
        expect(EDGE, &Csr::serving(node, names), outcome);
    }
}

#[test]
fn nothing_is_approved_on_a_missing_fact_and_our_own_hubs_need_just_one() {
    let service = Facts { service: facts().service, ..Facts::default() };
    expect_of(&hub("::1"), &policy(), &service, "approved serving");
    for (facts, question) in [
        (Facts { service: None, ..facts() }, "asks Service"),
        (Facts { control_plane: None, ..facts() }, "asks ControlPlane"),
        (Facts { own: None, ..facts() }, "asks Own"),
        (Facts { rival: None, ..facts() }, "asks Rival"),
    ] {
        expect_of(&hub("192.168.1.5"), &policy(), &facts, question);
    }
}

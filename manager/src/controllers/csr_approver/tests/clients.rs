use super::*;

const REQUESTER: &str = "RequesterNotAllowed";

#[test]
fn each_requester_gets_only_what_is_its_own() {
    let (node, serving, member) = ("approved node", "approved serving", "approved member");
    let no = REQUESTER;
    let csrs = [Csr::node("edge"), Csr::hub("edge"), Csr::member("site")];
    let table: [(Who, [&str; 3]); 16] = [
        (NODE_TOKEN, [node, no, no]),
        ((TOKEN, &["system:bootstrappers"]), [node, no, no]),
        ((TOKEN, &["system:bootstrappers", "system:bootstrappers:shops"]), [node, no, no]),
        (MEMBER_TOKEN, [no, no, member]),
        ((TOKEN, &["system:bootstrappers", "system:bootstrappers:karmada:other"]), [no; 3]),
        ((TOKEN, &["system:bootstrappers", NODE_TOKENS, MEMBER_TOKENS]), [node, no, member]),
        (EDGE, [node, serving, no]),
        (SITE, [no, no, member]),
        (("system:node:edge2", EDGE.1), [no; 3]),
        (("system:node:site", EDGE.1), [no; 3]),
        (("system:karmada:agent:edge", SITE.1), [no; 3]),
        (ADMIN, [no; 3]),
        // Half an identity is none.
        ((TOKEN, &[]), [no; 3]),
        ((EDGE.0, &[]), [no; 3]),
        ((SITE.0, &[]), [no; 3]),
        (
            ("someone", &["system:bootstrappers", NODE_TOKENS, MEMBER_TOKENS, "system:nodes"]),
            [no; 3],
        ),
    ];
    for (who, outcomes) in table {
        csrs.iter().zip(outcomes).for_each(|(csr, outcome)| expect(who, csr, outcome));
    }
}

#[test]
fn a_subject_has_one_valid_name_and_no_further_group() {
    let node = |groups| Csr::client(EDGE.0, groups);
    for (who, csr, outcome) in [
        (NODE_TOKEN, node(&["system:nodes"]), "approved node"),
        (
            NODE_TOKEN,
            node(&["system:nodes"]).subject(10, 0x13, "openyurt:yurthub"),
            "approved node",
        ),
        (NODE_TOKEN, Csr::node("edge-1.example"), "approved node"),
        (NODE_TOKEN, node(&["openyurt:yurthub"]), "system:nodes must be there"),
        (NODE_TOKEN, node(&["system:nodes", "system:masters"]), "not be in \"system:masters\""),
        (NODE_TOKEN, Csr::node("edge").subject(10, 0x13, "system:masters"), "system:masters"),
        (NODE_TOKEN, node(&["system:nodes", "openyurt:tenant:a"]), "--csr-extra-organizations"),
        (NODE_TOKEN, node(&["system:nodes", SITE.1[0]]), "not be in"),
        (NODE_TOKEN, Csr::node("edge").subject(3, 0x0c, "admin"), "exactly one common name"),
        (NODE_TOKEN, Csr::client("admin", &["system:nodes"]), "is not system:node:"),
        (NODE_TOKEN, Csr::client("admin", &["system:masters"]), "neither a node nor a member"),
        (NODE_TOKEN, Csr::node(""), "a valid name"),
        (NODE_TOKEN, Csr::node("Edge"), "a valid name"),
        (NODE_TOKEN, Csr::node("a/../b"), "a valid name"),
        (NODE_TOKEN, Csr::node(&"a".repeat(254)), "a valid name"),
        (NODE_TOKEN, Csr::node("edge").names(&["edge"]), "no alternative names"),
        (EDGE, Csr::hub("edge").subject(10, 0x0c, "openyurt:yurthub"), "not be in"),
        (MEMBER_TOKEN, Csr::member("site").subject(10, 0x0c, "system:nodes"), "not be in"),
        (MEMBER_TOKEN, Csr::client(SITE.0, &[]), "must be there"),
        (MEMBER_TOKEN, Csr::member("site").names(&["10.0.0.9"]), "no alternative names"),
        (MEMBER_TOKEN, Csr::member("a.b"), "a valid name"),
        (MEMBER_TOKEN, Csr::member(&"a".repeat(49)), "a valid name"),
        (MEMBER_TOKEN, Csr::member("rbac-generator"), "is no member"),
        (
            ("system:karmada:agent:rbac-generator", SITE.1),
            Csr::member("rbac-generator"),
            "is no member",
        ),
        (ADMIN, Csr::client("operator", &["staff"]), "not ours"),
        (EDGE, Csr::node("edge").signer("kubernetes.io/kube-apiserver-client-kubelet"), "not ours"),
    ] {
        expect(who, &csr, outcome);
    }
}

#[test]
fn an_allowed_organization_comes_with_a_token_and_is_kept_but_not_gained_by_renewal() {
    let extra_organizations = vec!["openyurt:tenant:*".into(), "shops".into()];
    let policy = Policy { extra_organizations, ..policy() };
    let tenant: Who = (EDGE.0, &["system:nodes", "openyurt:tenant:a"]);
    for (who, group, outcome) in [
        (NODE_TOKEN, "openyurt:tenant:a", "approved node"),
        (NODE_TOKEN, "shops", "approved node"),
        (NODE_TOKEN, "shops2", "not be in"),
        (tenant, "openyurt:tenant:a", "approved node"),
        (tenant, "openyurt:tenant:b", "a renewal adds no group"),
    ] {
        let csr = Csr::node("edge").subject(10, 0x0c, group);
        expect_of(&spec(who, &csr), &policy, &facts(), outcome);
    }
    let member = spec(MEMBER_TOKEN, &Csr::member("site").subject(10, 0x0c, "shops"));
    expect_of(&member, &policy, &facts(), "not be in");
}

#[test]
fn usages_are_exact_but_for_key_encipherment() {
    let (sign, no) = ("digital signature", "UsagesNotAllowed");
    for (csr, usages, outcome) in [
        (Csr::node("edge"), &["client auth", sign][..], "approved node"),
        (Csr::node("edge"), &["client auth"], no),
        (Csr::node("edge"), &[sign, "server auth"], no),
        (Csr::node("edge"), &[sign, "client auth", "server auth"], no),
        (Csr::node("edge"), &[sign, "client auth", "cert sign"], no),
        (Csr::hub("edge"), &[sign, "server auth"], "approved serving"),
        (Csr::hub("edge"), &[sign, "server auth", "client auth"], no),
    ] {
        expect(EDGE, &csr.usages(usages), outcome);
    }
}

#[test]
fn only_a_member_itself_gets_a_name_that_is_registered() {
    for (who, registered, outcome) in [
        (MEMBER_TOKEN, None, "asks Registered"),
        (MEMBER_TOKEN, Some(true), "approve`, for now"),
        (SITE, None, "approved member"),
    ] {
        let facts = Facts { registered, ..Facts::default() };
        expect_of(&spec(who, &Csr::member("site")), &policy(), &facts, outcome);
    }
}

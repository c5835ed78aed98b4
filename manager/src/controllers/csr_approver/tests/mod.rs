//! Tables for the decision. The `.csr` files are by `openssl req`, for the member `site`.

mod clients;
mod requests;
mod serving;

use bothy_tests::{Csr, MEMBER_TOKENS, NODE_TOKENS};

use super::{
    decision::{Facts, Spec, Stop, decide},
    policy::Policy,
};

/// A user and its groups.
type Who = (&'static str, &'static [&'static str]);

const TOKEN: &str = "system:bootstrap:abcdef";
const NODE_TOKEN: Who = (TOKEN, &["system:bootstrappers", NODE_TOKENS]);
const MEMBER_TOKEN: Who = (TOKEN, &["system:bootstrappers", MEMBER_TOKENS]);
const EDGE: Who = ("system:node:edge", &["system:nodes"]);
const SITE: Who = ("system:karmada:agent:site", &["system:karmada:agents"]);
const ADMIN: Who = ("admin", &["system:masters"]);

fn policy() -> Policy {
    let hub_addresses = ["169.254.2.1", "fd00::2:1"].map(|text| text.parse().unwrap()).into();
    Policy { extra_organizations: Vec::new(), hub_addresses, node_addresses: true }
}

fn facts() -> Facts {
    Facts {
        registered: Some(false),
        service: Some(vec![[10, 96, 0, 1].into()]),
        control_plane: Some(vec![
            [10, 0, 0, 1].into(),
            [10, 96, 0, 1].into(),
            [127, 0, 0, 1].into(),
        ]),
        own: Some(vec!["192.168.1.5".into(), "edge.lan".into()]),
        rival: Some(None),
    }
}

fn spec((user, groups): Who, csr: &Csr) -> Spec {
    let groups = groups.iter().map(|&group| group.into()).collect();
    Spec { username: user.into(), groups, ..serde_json::from_value(csr.spec()).unwrap() }
}

/// Checks that the outcome, in words, contains `expected`.
#[track_caller]
fn expect_of(spec: &Spec, policy: &Policy, facts: &Facts, expected: &str) {
    let outcome = match decide(spec, policy, facts) {
        Ok(kind) => format!("approved {}", kind.name()),
        Err(Stop::NotOurs) => "not ours".into(),
        Err(Stop::Ask(question)) => format!("asks {question:?}"),
        Err(Stop::Refuse(refusal)) => {
            let term = if refusal.may_pass { "for now" } else { "for good" };
            format!("{}: {}, {term}", refusal.reason, refusal.message)
        }
    };
    assert!(outcome.contains(expected), "expected {expected:?}, not {outcome:?}");
}

#[track_caller]
fn expect(who: Who, csr: &Csr, expected: &str) {
    expect_of(&spec(who, csr), &policy(), &facts(), expected);
}

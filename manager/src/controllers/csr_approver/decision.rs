//! Whether a CSR is approved: a function of the CSR, the operator's policy and a few facts.

use std::{collections::BTreeSet, net::IpAddr};

use bothy_flags::values::{is_label, quoted};
use serde::Deserialize;

use super::{policy::Policy, request::Request, serving};

const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

const NODE_PREFIX: &str = "system:node:";
const NODES: &str = "system:nodes";
const HUBS: &str = "openyurt:yurthub";
const MEMBER_PREFIX: &str = "system:karmada:agent:";
const MEMBERS: &str = "system:karmada:agents";
/// On a Karmada control plane this "member" may do anything.
const RBAC_GENERATOR: &str = "rbac-generator";

const TOKENS: &str = "system:bootstrappers";
const NODE_TOKENS: &str = "system:bootstrappers:kubeadm:default-node-token";
const MEMBER_TOKENS: &str = "system:bootstrappers:karmada:default-cluster-token";
const KARMADA_TOKENS: &str = "system:bootstrappers:karmada:";

const BAD_REQUEST: &str = "InvalidRequest";
const BAD_SUBJECT: &str = "SubjectNotAllowed";
const BAD_REQUESTER: &str = "RequesterNotAllowed";
const BAD_USAGES: &str = "UsagesNotAllowed";
pub const BAD_NAME: &str = "NameNotAllowed";
const REGISTERED: &str = "MemberRegistered";
pub const REASONS: [&str; 6] =
    [BAD_REQUEST, BAD_SUBJECT, BAD_REQUESTER, BAD_USAGES, BAD_NAME, REGISTERED];

/// The API server fills in `username` and `groups`, and lets nobody change any of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub request: String,
    pub signer_name: String,
    pub usages: Vec<String>,
    pub username: String,
    pub groups: Vec<String>,
}

/// What a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Node,
    Serving,
    Member,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Node, Self::Serving, Self::Member];

    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Serving => "serving",
            Self::Member => "member",
        }
    }
}

/// What stands in the way of an approval.
#[derive(Debug)]
pub enum Stop {
    NotOurs,
    Refuse(Refusal),
    /// Decide again once this is among the facts.
    Ask(Question),
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: &'static str,
    pub message: String,
    /// Whether a change in the cluster could lift it.
    pub may_pass: bool,
}

pub fn refuse<T>(reason: &'static str, message: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Refuse(Refusal { reason, message: message.into(), may_pass: false }))
}

pub fn refuse_for_now<T>(reason: &'static str, message: String) -> Result<T, Stop> {
    Err(Stop::Refuse(Refusal { reason, message, may_pass: true }))
}

/// Each is answered by the field of [`Facts`] of its name.
#[derive(Debug)]
pub enum Question {
    Registered { member: String },
    Service,
    ControlPlane,
    Own { node: String },
    Rival { node: String, addresses: Vec<IpAddr> },
}

/// What has been found out for one CSR.
#[derive(Default)]
pub struct Facts {
    /// Whether an agent has registered under the member's name.
    pub registered: Option<bool>,
    /// The cluster IPs of `default/kubernetes`.
    pub service: Option<Vec<IpAddr>>,
    /// Every known address of the API servers and of their machines.
    pub control_plane: Option<Vec<IpAddr>>,
    /// The addresses and host names in the node's status, which it writes itself.
    pub own: Option<Vec<String>>,
    /// Another node or a Service that has one of the addresses, in words, and that address.
    pub rival: Option<Option<(String, IpAddr)>>,
}

impl Spec {
    fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    fn is_token(&self) -> bool {
        self.username.starts_with("system:bootstrap:") && self.is_in(TOKENS)
    }

    fn is_node_token(&self) -> bool {
        let karmadas = self.groups.iter().any(|group| group.starts_with(KARMADA_TOKENS));
        self.is_token() && (self.is_in(NODE_TOKENS) || !karmadas)
    }

    /// The requester's name, if it is a node.
    pub fn node(&self) -> Option<&str> {
        self.username.strip_prefix(NODE_PREFIX).filter(|_| self.is_in(NODES))
    }

    fn member(&self) -> Option<&str> {
        self.username.strip_prefix(MEMBER_PREFIX).filter(|_| self.is_in(MEMBERS))
    }

    /// Whatever these ask for is worth an explanation. People's certificates are not our business.
    fn is_from_the_fleet(&self) -> bool {
        self.is_token() || self.node().is_some() || self.member().is_some()
    }
}

pub fn decide(spec: &Spec, policy: &Policy, facts: &Facts) -> Result<Kind, Stop> {
    if ![CLIENT_SIGNER, SERVING_SIGNER].contains(&spec.signer_name.as_str()) {
        return Err(Stop::NotOurs);
    }
    let Some(request) = Request::read(&spec.request) else {
        if !spec.is_from_the_fleet() {
            return Err(Stop::NotOurs);
        }
        return refuse(BAD_REQUEST, "the request is not one PEM block of plain DER");
    };
    let kind = claim(spec, &request, facts)?;
    if let Some(flaw) = request.flaw {
        return refuse(BAD_REQUEST, format!("the request has {flaw}"));
    }
    let name = subject(kind, &request, policy)?;
    requester(kind, spec, name, &request)?;
    usages(kind, spec, &request)?;
    if kind == Kind::Serving {
        serving::check(name, &request, policy, facts)?;
    } else if !request.dns_names.is_empty() || !request.addresses.is_empty() {
        return refuse(BAD_NAME, "a client certificate may have no alternative names");
    }
    if kind == Kind::Member && spec.is_token() {
        newcomer(name, facts)?;
    }
    Ok(kind)
}

/// What the CSR sets out to be.
fn claim(spec: &Spec, request: &Request, facts: &Facts) -> Result<Kind, Stop> {
    if spec.signer_name == SERVING_SIGNER {
        let own = spec.node().filter(|_| request.common_names == [spec.username.as_str()]);
        return match own {
            Some(node) if serving::is_kubelets(node, request, facts)? => Err(Stop::NotOurs),
            _ => Ok(Kind::Serving),
        };
    }
    let named = |prefix| request.common_names.iter().any(|name| name.starts_with(prefix));
    let grouped = |group| request.organizations.iter().any(|name| name == group);
    if named(NODE_PREFIX) {
        Ok(Kind::Node)
    } else if named(MEMBER_PREFIX) || grouped(MEMBERS) {
        Ok(Kind::Member)
    } else if grouped(NODES) || grouped(HUBS) {
        Ok(Kind::Node)
    } else if spec.is_from_the_fleet() {
        let [names, groups] =
            [&request.common_names, &request.organizations].map(|l| quoted(&l.join(",")));
        refuse(BAD_SUBJECT, format!("{names} in {groups} is neither a node nor a member"))
    } else {
        Err(Stop::NotOurs)
    }
}

/// Returns the name of the node or member.
fn subject<'a>(kind: Kind, request: &'a Request, policy: &Policy) -> Result<&'a str, Stop> {
    let (prefix, group) =
        if kind == Kind::Member { (MEMBER_PREFIX, MEMBERS) } else { (NODE_PREFIX, NODES) };
    let allowed = |name: &str| {
        name == group || kind == Kind::Node && (name == HUBS || policy.allows_organization(name))
    };
    if let Some(extra) = request.organizations.iter().find(|name| !allowed(name)) {
        let hint = if kind == Kind::Node { " (see --csr-extra-organizations)" } else { "" };
        let (kind, extra) = (kind.name(), quoted(extra));
        return refuse(BAD_SUBJECT, format!("a {kind} certificate may not be in {extra}{hint}"));
    }
    if request.organizations.iter().filter(|name| *name == group).count() != 1 {
        return refuse(BAD_SUBJECT, format!("the organization {group} must be there, once"));
    }
    let [common_name] = &request.common_names[..] else {
        return refuse(BAD_SUBJECT, "the subject must have exactly one common name");
    };
    let valid = |name: &&str| match kind {
        Kind::Member => name.len() <= 48 && is_label(name),
        _ => name.len() <= 253 && name.split('.').all(is_label),
    };
    match common_name.strip_prefix(prefix).filter(valid) {
        None => {
            refuse(BAD_SUBJECT, format!("{} is not {prefix} and a valid name", quoted(common_name)))
        }
        Some(RBAC_GENERATOR) if kind == Kind::Member => refuse(
            BAD_SUBJECT,
            format!("{RBAC_GENERATOR} is no member: Karmada lets it do anything"),
        ),
        Some(name) => Ok(name),
    }
}

fn requester(kind: Kind, spec: &Spec, name: &str, request: &Request) -> Result<(), Stop> {
    let (itself, token, who) = match kind {
        Kind::Node => {
            (spec.node(), spec.is_node_token(), "that node or a bootstrap token for nodes")
        }
        Kind::Serving => (spec.node(), false, "that node"),
        Kind::Member => (
            spec.member(),
            spec.is_token() && spec.is_in(MEMBER_TOKENS),
            "that member or a bootstrap token in Karmada's group",
        ),
    };
    if token {
        return Ok(());
    }
    let (user, kind) = (quoted(&spec.username), kind.name());
    if itself != Some(name) {
        let message = format!("{user} asked for the {kind} certificate of {name}; only {who} may");
        return refuse(BAD_REQUESTER, message);
    }
    // Or one tenant's node could move to another tenant.
    match request.organizations.iter().find(|group| *group != HUBS && !spec.is_in(group)) {
        Some(new) => refuse(
            BAD_REQUESTER,
            format!("{user} is not in {}, and a renewal adds no group", quoted(new)),
        ),
        None => Ok(()),
    }
}

fn usages(kind: Kind, spec: &Spec, request: &Request) -> Result<(), Stop> {
    let purpose = if kind == Kind::Serving { "server auth" } else { "client auth" };
    // client-go leaves out key encipherment unless the key is RSA, and YurtHub never does.
    let asked = spec.usages.iter().map(String::as_str).filter(|usage| *usage != "key encipherment");
    if asked.collect::<BTreeSet<_>>() == BTreeSet::from(["digital signature", purpose])
        && request.purposes.iter().all(|asked| *asked == purpose)
    {
        return Ok(());
    }
    let message =
        format!("the usages must be digital signature, {purpose} and at most key encipherment");
    refuse(BAD_USAGES, message)
}

/// A member's Works may hold Secrets, and one token often serves many sites.
fn newcomer(member: &str, facts: &Facts) -> Result<(), Stop> {
    if !facts.registered.ok_or_else(|| Stop::Ask(Question::Registered { member: member.into() }))? {
        return Ok(());
    }
    let message = format!(
        "the member {member} is registered, and a token may not take over its name; \
         if this is that member, run `kubectl certificate approve`"
    );
    refuse_for_now(REGISTERED, message)
}

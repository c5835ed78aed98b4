//! The agent as its flags see it: two roles, each with rows in `own` and `peers`.

pub use bothy_flags::{Kind, Own};

use super::{own, peers};

pub type Peers = bothy_flags::Peers<Role>;

/// The part of the agent that a flag belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The process as a whole.
    Either,
    Node,
    Member,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Either => "either role",
            Self::Node => "the node role",
            Self::Member => "the member role",
        }
    }
}

impl bothy_flags::Program for Role {
    const NAME: &str = "bothy-agent";
    const INTRODUCTION: &str = INTRODUCTION;
    const CLOSING: &str = CLOSING;
    const OWN: &[(Self, &[Own])] = own::TABLE;
    const PEERS: &[Peers] = peers::TABLE;

    fn heading(self) -> &'static str {
        match self {
            Self::Node => "Node role (a caching API proxy for kubelet and kube-proxy)",
            Self::Member => "Member role (applies the control plane's Works to a cluster)",
            Self::Either => "Either role",
        }
    }
}

const INTRODUCTION: &str = "\
Keeps an edge node or member cluster running when the control plane is out of reach.

Usage:
  bothy-agent --node-name=NAME --node-kubeconfig=FILE [--server-addr=URL,...] [FLAG...]
  bothy-agent --node-name=NAME --bootstrap-file=FILE [--server-addr=URL,...] [FLAG...]
  bothy-agent --cluster-name=NAME --karmada-kubeconfig=FILE [--kubeconfig=FILE] [FLAG...]
  bothy-agent --config=FILE [FLAG...]

A role's flags switch it on. Both roles can run in one process.
";

const CLOSING: &str = "
Any other flag of YurtHub, karmada-agent or klog is accepted with a warning if it means nothing
here, and refused if it asks for something that this release does not do. See docs/flags.md.
";

//! The text of `--help`.

use super::{
    flag::{Own, Role},
    own,
};

const INTRODUCTION: &str = "\
Keeps an edge node or member cluster running when the control plane is out of reach.

Usage:
  bothy-agent --node-name=NAME --node-kubeconfig=FILE [--server-addr=URL,...] [FLAG...]
  bothy-agent --cluster-name=NAME --karmada-kubeconfig=FILE [--kubeconfig=FILE] [FLAG...]
  bothy-agent --config=FILE [FLAG...]

A role's flags switch it on. Both roles can run in one process.
";

const CLOSING: &str = "
Any other flag of YurtHub, karmada-agent or klog is accepted with a warning if it means nothing
here, and refused if it asks for something that this release does not do. See docs/flags.md.
";

pub fn text() -> String {
    let mut text = String::from(INTRODUCTION);
    for (role, flags) in own::TABLE {
        text += match role {
            Role::Node => "\nNode role (a caching API proxy for kubelet and kube-proxy):\n",
            Role::Member => "\nMember role (applies the control plane's Works to a cluster):\n",
            Role::Either => "\nEither role:\n",
        };
        text.extend(flags.iter().map(describe));
    }
    text + CLOSING
}

fn describe(&Own { name, placeholder, default, help, .. }: &Own) -> String {
    let short = match name {
        "v" => "-v, ",
        "help" => "-h, ",
        _ => "",
    };
    let equals = if placeholder.is_empty() { "" } else { "=" };
    let default = if default.is_empty() { String::new() } else { format!("  (default {default})") };
    format!("  {short}--{name}{equals}{placeholder}{default}\n      {help}\n")
}

//! Counting the bytes on a node's link.

use super::Node;
use crate::{programs, scratch};

/// Counts every packet between a node and the control plane, headers included, while its site lasts.
/// What neighbours tell each other is left out.
pub struct Meter {
    chain: String,
}

impl Meter {
    /// Begins to count. A node can have one.
    pub fn on(node: &Node) -> Self {
        let (chain, address) = (format!("meter-{}", node.name()), node.address());
        iptables(&format!("--new-chain {chain}"));
        iptables(&format!("--append {chain} --jump RETURN"));
        iptables(&format!("--append INPUT --source {address} --jump {chain}"));
        iptables(&format!("--append OUTPUT --destination {address} --jump {chain}"));
        Self { chain }
    }

    /// The bytes so far, both ways.
    pub fn bytes(&self) -> u64 {
        let rule = iptables(&format!("--list {} 1 --verbose --exact --numeric", self.chain));
        rule.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

fn iptables(words: &str) -> String {
    let mut command = scratch::command(programs::find("iptables"));
    let output = command.arg("--wait").args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

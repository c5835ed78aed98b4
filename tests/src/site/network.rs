//! Moving the calling thread between network namespaces.

use std::fs::File;
use std::marker::PhantomData;
use std::process::Command;

use nix::sched::{CloneFlags, setns, unshare};

use super::run;
use crate::{programs, scratch, skip};

/// A network namespace with nothing but loopback, which the calling thread is in until this is dropped.
pub struct Network {
    _visit: Visit,
}

impl Network {
    /// For `let Some(network) = Network::or_skip() else { return };`.
    pub fn or_skip() -> Option<Self> {
        if ["ip", "iptables"].into_iter().any(|name| programs::try_find(name).is_none()) {
            skip("needs ip and iptables on PATH");
            return None;
        }
        // It may have to be built, which may need the network.
        programs::agent();
        let visit = Visit::new_namespace();
        let visit = visit.map_err(|error| skip(&format!("needs a network namespace: {error}")));
        let network = Self { _visit: visit.ok()? };
        network.run("ip link set lo up");
        Some(network)
    }

    /// Runs a command that must succeed.
    pub fn run(&self, line: &str) {
        run(&mut self.command(line));
    }

    /// What a command prints, which is nothing if it fails.
    pub fn output(&self, line: &str) -> String {
        String::from_utf8(self.command(line).output().unwrap().stdout).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let (program, words) = line.split_once(' ').unwrap();
        let mut command = scratch::command(programs::find(program));
        command.args(words.split(' '));
        command
    }
}

/// While it lives, the sockets, threads and processes that this thread makes are in another network namespace.
pub(super) struct Visit {
    home: File,
    _this_thread: PhantomData<*const ()>,
}

impl Visit {
    pub fn new_namespace() -> nix::Result<Self> {
        let visit = Self::from_here();
        unshare(CloneFlags::CLONE_NEWNET)?;
        Ok(visit)
    }

    pub fn namespace_of(pid: u32) -> Self {
        let visit = Self::from_here();
        let namespace = File::open(format!("/proc/{pid}/ns/net")).unwrap();
        setns(namespace, CloneFlags::CLONE_NEWNET).unwrap();
        visit
    }

    fn from_here() -> Self {
        Self { home: File::open("/proc/thread-self/ns/net").unwrap(), _this_thread: PhantomData }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        setns(&self.home, CloneFlags::CLONE_NEWNET).unwrap();
    }
}

//! Moving the calling thread between network namespaces.

use std::fs::File;
use std::marker::PhantomData;

use nix::sched::{CloneFlags, setns, unshare};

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

//! What one call of a script may use.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use bothy_daemon::cpu;

/// Of processor time, so that a busy machine does not fail a good script.
const TIME: Duration = Duration::from_secs(1);
pub const MEMORY: usize = 32 << 20;
/// Compiling cannot be interrupted, and takes quadratic time at worst.
pub const SOURCE: usize = 128 << 10;

const OUT_OF_TIME: &str = "stopped at the time limit of 1 s (timed out)";
const OUT_OF_MEMORY: &str = "stopped at the memory limit of 32 MiB";

/// Once a limit is passed it stays passed, whatever the script catches.
pub struct Limits {
    /// The soonest that the time can be used up. The clock is much cheaper to read.
    deadline: Cell<Instant>,
    used_before: Duration,
    passed: Cell<Option<&'static str>>,
}

impl Limits {
    pub fn start() -> Self {
        let used_before = cpu::used_by_thread().unwrap_or_default();
        Self { deadline: Cell::new(Instant::now() + TIME), used_before, passed: Cell::new(None) }
    }

    pub fn check(&self) -> mlua::Result<()> {
        if self.passed().is_none() && Instant::now() > self.deadline.get() {
            match cpu::used_by_thread().and_then(|used| (self.used_before + TIME).checked_sub(used))
            {
                Some(left) => self.deadline.set(Instant::now() + left),
                None => self.passed.set(Some(OUT_OF_TIME)),
            }
        }
        self.passed().map_or(Ok(()), |limit| Err(mlua::Error::runtime(limit)))
    }

    /// Takes note of an error, which is all that Lua shows of a refused allocation.
    pub fn notice(&self, message: &[u8]) {
        if self.passed().is_none() && message == b"not enough memory" {
            self.passed.set(Some(OUT_OF_MEMORY));
        }
    }

    pub fn passed(&self) -> Option<&'static str> {
        self.passed.get()
    }
}

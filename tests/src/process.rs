//! A server process that logs to a file and can be started again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait::{Outcome, PATIENCE, eventually};

/// A program, which is killed when this is dropped.
pub struct Process {
    name: String,
    log: PathBuf,
    state: Mutex<(Command, Option<Child>)>,
}

impl Process {
    /// Does not start it.
    pub fn new(name: &str, mut command: Command, dir: &Path) -> Self {
        let log = dir.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Self { name: name.into(), log, state: Mutex::new((command, None)) }
    }

    /// Starts it.
    pub fn spawn(&self) {
        assert!(self.pid().is_none(), "{} is already running", self.name);
        let spawned = self.state.lock().unwrap().0.spawn();
        let child = spawned.unwrap_or_else(|error| panic!("starting {}: {error}", self.name));
        self.state.lock().unwrap().1 = Some(child);
    }

    /// Waits for `ready`, but not for a process that has died.
    pub async fn until<O: Outcome>(&self, mut ready: impl AsyncFnMut() -> O) {
        eventually(&format!("{} to be ready", self.name), async || {
            if let Some(status) = self.status() {
                panic!("{} ended with {status}\n{}", self.name, tail(&self.log, 20));
            }
            ready().await
        })
        .await;
    }

    fn status(&self) -> Option<ExitStatus> {
        self.state.lock().unwrap().1.as_mut()?.try_wait().unwrap()
    }

    /// None unless it is running.
    pub fn pid(&self) -> Option<u32> {
        let mut state = self.state.lock().unwrap();
        let child = state.1.as_mut()?;
        child.try_wait().unwrap().is_none().then(|| child.id())
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.running().cast_signed()), signal).unwrap();
    }

    /// Sends SIGSTOP, and returns once every thread has stopped: they run on until one has taken the signal.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
        let runs = |thread: fs::DirEntry| {
            let status = fs::read_to_string(thread.path().join("status"));
            status.is_ok_and(|status| !status.contains("State:\tT"))
        };
        let threads = format!("/proc/{}/task", self.pid().unwrap());
        let deadline = Instant::now() + PATIENCE;
        while fs::read_dir(&threads).unwrap().flatten().any(runs) {
            assert!(Instant::now() < deadline, "{} does not stop", self.name);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Returns once it is dead.
    pub fn kill(&self) {
        if let Some(child) = &mut self.state.lock().unwrap().1 {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub(crate) async fn exit(&self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.status()).await
    }

    pub(crate) fn log(&self) -> &Path {
        &self.log
    }

    /// The last lines that it has printed, under a heading.
    pub fn tail(&self, count: usize) -> String {
        tail(&self.log, count)
    }

    /// The processor time since the last start.
    pub fn cpu(&self) -> Duration {
        cpu(self.running())
    }

    /// Resident memory, in bytes.
    pub fn rss(&self) -> u64 {
        memory(self.running(), "VmRSS")
    }

    /// The most resident memory since the last start, in bytes.
    pub fn peak_rss(&self) -> u64 {
        memory(self.running(), "VmHWM")
    }

    fn running(&self) -> u32 {
        self.pid().unwrap_or_else(|| panic!("{} is not running", self.name))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(path: &Path, count: usize) -> String {
    let text = read_log(path);
    let lines: Vec<_> = text.lines().collect();
    let name = path.file_name().unwrap_or_default().display();
    format!(
        "---- the end of {name} ----\n{}",
        lines[lines.len().saturating_sub(count)..].join("\n")
    )
}

/// A figure of `/proc/PID/status`, such as `VmRSS`, in bytes.
pub(crate) fn memory(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    value.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
}

/// The processor time of all of a process's threads, those that have ended too. `/proc` has it only to 10 ms.
pub fn cpu(pid: u32) -> std::time::Duration {
    let clock = nix::time::clock_getcpuclockid(Pid::from_raw(pid.cast_signed()));
    clock.and_then(nix::time::clock_gettime).expect("reading a processor time").into()
}
